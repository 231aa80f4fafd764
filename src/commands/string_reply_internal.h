/* Replies with a string's bytes, which may lie in many pages. */
#pragma once

#include "commands/call.h"

/* A bulk string of `size` bytes from `offset`. A job pauses on the way. */
void reply_string_range(struct call *call, const struct value *string, size_t offset, size_t size);
void reply_string(struct call *call, const struct value *string);
