/* The string commands that work on part of a string, or on the number that it spells. */
#pragma once

#include "commands/call.h"

void incr_command(struct call *call);
void decr_command(struct call *call);
void incrby_command(struct call *call);
void decrby_command(struct call *call);
void incrbyfloat_command(struct call *call);

void append_command(struct call *call);
void setrange_command(struct call *call);
void getrange_command(struct call *call);
void strlen_command(struct call *call);

/* Turns an inclusive range, whose negative ends count from `size`, into one within `size`, as GETRANGE
 * and the bit commands do. False if it is empty. */
bool string_clamp_range(int64_t *first, int64_t *last, int64_t size);
