/* Replies with members picked at random. Every choice, and every order of it, is equally likely. */
#pragma once

#include "commands/shuffle_internal.h"

/* How many picks a request for `wanted` gets. A negative number allows repeats. */
uint64_t picks_count(const struct value *value, int64_t wanted);
/* As call_afford, for choosing them. */
MUST_USE bool picks_afford(struct call *call, const struct value *value, int64_t wanted);

/* How a type writes its members to the call's reply. `shape` is its own. */
struct pick_writer {
    void (*write_at)(struct call *call, const struct value *value, uint64_t rank, unsigned shape);
    /* Each member in turn, as an item of the shuffle, until the reply overflows. */
    void (*write_all)(struct call *call, const struct value *value, struct shuffle *shuffle, unsigned shape);
};

/* Writes picks_count members, without a header. */
void picks_reply(struct call *call, const struct value *value, int64_t wanted,
                 const struct pick_writer *writer, unsigned shape);
