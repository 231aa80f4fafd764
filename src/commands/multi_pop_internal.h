/* Popping from the first of several keys. LMPOP, ZMPOP and their blocking forms share their arguments:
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

/* For a request that ends with "[COUNT count]" at `at`. Leaves `count` alone if the option is absent. */
MUST_USE bool multi_pop_parse_count(struct call *call, size_t at, uint64_t *count);

/* Reads the first of the wait's keys that holds anything, and returns that key. NULL if the handler has
 * nothing more to do: it has replied or, if its row has BLOCKS, it may be waiting. */
const struct slice *multi_pop_first(struct call *call, struct wait wait, struct value *value);
