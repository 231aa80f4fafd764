/* The arguments that LMPOP, ZMPOP and their blocking forms share:
 *
 *     numkeys key [key ...] direction [COUNT count] */
#pragma once

#include "commands/call.h"

struct multi_pop {
    const struct slice *keys; /* a run of the call's arguments */
    size_t key_count;
    bool from_back; /* the direction was `back_word` */
    uint64_t count;
};

/* `numkeys` is the argument at `count_at`. The words are lower case: "left" and "right", or "min" and
 * "max". A blocking form parses its timeout afterwards, as Redis does. */
MUST_USE bool multi_pop_parse(struct multi_pop *pop, struct call *call, size_t count_at,
                              const char *front_word, const char *back_word);
