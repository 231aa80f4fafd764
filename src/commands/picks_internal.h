/* Replies with members picked at random. Every choice, and every order of it, is equally likely. */
#pragma once

#include "commands/entry_shape_internal.h"
#include "commands/shuffle_internal.h"
#include "types/elements.h"

/* How a type's members are picked and written to the call's reply. */
struct picker {
    enum value_type type;
    const char *payload_word; /* the option that asks for scores or values, if there is one */
    uint64_t lookup_work;     /* of finding one member by its rank */
    uint64_t (*work)(const struct value *value, uint64_t count);
    /* The members of up to TEXT_BATCH ranks. */
    void (*write_at)(struct call *call, const struct value *value, const uint64_t *ranks, size_t count,
                     enum entry_shape shape);
    /* Each member in turn, as an item of the shuffle, until the reply overflows. */
    void (*write_all)(struct call *call, const struct value *value, struct shuffle *shuffle,
                      enum entry_shape shape);
    /* Optional: the whole reply to a request with the option WEIGHTED. */
    void (*reply_weighted)(struct call *call, const struct value *value, int64_t wanted,
                           const struct picker *picker, enum entry_shape shape);
};

/* The whole of SRANDMEMBER, ZRANDMEMBER and HRANDFIELD: "key [count [payload_word] [WEIGHTED]]". */
void picks_command(struct call *call, const struct picker *picker);

/* How many picks a request's count asks for, among that many members. */
uint64_t picks_count(uint64_t size, int64_t wanted);
/* Of finding and writing that many. */
uint64_t picks_work(const struct value *value, uint64_t count, const struct picker *picker);
/* As call_defer, for picking that many. */
MUST_USE bool picks_defer(struct call *call, const struct value *value, uint64_t count,
                          const struct picker *picker);
/* Writes up to `wanted` members, without a header. A negative number allows repeats. */
void picks_reply(struct call *call, const struct value *value, int64_t wanted, const struct picker *picker,
                 enum entry_shape shape);
