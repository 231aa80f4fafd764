/* Replies with members picked at random. Every choice, and every order of it, is equally likely. */
#pragma once

#include "commands/call.h"

/* How many picks a request for `wanted` gets. A negative number allows repeats. */
uint64_t picks_count(const struct value *value, int64_t wanted);
/* As call_afford, for choosing them. */
MUST_USE bool picks_afford(struct call *call, const struct value *value, int64_t wanted);

/* Writes the member of a rank. `shape` is the caller's own. */
typedef void pick_writer(struct call *call, const struct value *value, uint64_t rank, unsigned shape);

/* Writes picks_count members, without a header. */
void picks_reply(struct call *call, const struct value *value, int64_t wanted, pick_writer *write,
                 unsigned shape);
