/* The nodes of the levels, for their two files. */
#pragma once

#include "structures/skiplist/skiplist_levels.h"

enum {
    FANOUT = 32
};

union level_target {
    struct level_node *node;
    uint32_t leaf;
};

/* Columns, so that a search reads only keys, and a rank one number a level. */
struct level_node {
    struct level_place place;
    uint32_t count;
    uint32_t height;             /* 0: its links lead to leaves */
    uint64_t keys[FANOUT];       /* UINT64_MAX past the count */
    uint64_t starts[FANOUT + 1]; /* the sum of the spans before each link, and then of all */
    union level_target targets[FANOUT];
    uint64_t heads[FANOUT]; /* the text_head of the first member below, or 0 if that is not known */
};

/* A text's first eight bytes, as a number that is in their order. */
static inline uint64_t text_head(struct slice text)
{
    return __builtin_bswap64(head_of(text));
}
