/* The benchmark's data: the same for every contender, and in random order unless it says otherwise. */
#pragma once

#include "tools/bench/data/members.h"
#include "tools/bench/run/trial.h"

enum score_kind {
    NO_SCORES, /* a plain set */
    RANDOM_SCORES,
    EQUAL_SCORES,
    RISING_SCORES,
    DUE_TIMES,    /* Unix seconds with three decimals, within a month */
    POSTED_TIMES, /* the Unix second in which the member, a snowflake, was made */
};

enum {
    SCORE_RANGE = 1000000,
    MEMBERS_A_COMMAND = 200,
    LONG_TAILED = -1, /* sizes from 5 to 20,000, and 24 on average */
};

/* A run of `count` distinct members from `first` on, out of the sequence that `seed` names. Runs of
 * one sequence share members where they overlap. Sizes are at scale 1.
 *
 * With `each`, it is `count` keys instead: `key`0 and so on, each with a sequence of its own. */
struct collection {
    const char *key;
    enum member_kind members;
    uint64_t count;
    uint64_t range; /* of the members' numbers; 0 for the usual one of their kind, which is not scaled */
    uint64_t seed, first;
    enum score_kind scores;
    bool is_ascending;
    bool is_list;
    int each; /* the members of each key at any scale, or LONG_TAILED */
};

/* A collection for a table of rows to point at. */
#define DATA(...) (&(const struct collection){__VA_ARGS__})

/* A seeded permutation of the numbers below `bound`. */
uint64_t data_shuffle(uint64_t number, uint64_t bound, uint64_t seed);

/* The bound on the numbers of the collection's members, at the trial's scale. */
uint64_t data_range(const struct trial *trial, const struct collection *collection);

/* Appends member number `index` of the collection, where that is already scaled. */
void data_add_member(const struct trial *trial, const struct collection *collection, uint64_t index,
                     struct phrase *request);

/* Appends the name of key number `index`, for a collection of many keys. */
void data_add_key(const struct collection *collection, uint64_t index, struct phrase *request);

/* Clears the request, and begins one that adds to the collection, or to that one of its keys. */
void data_begin_addition(const struct collection *collection, uint64_t key, struct phrase *request);

/* Queues the commands that fill the collection. */
void data_queue(struct trial *trial, const struct collection *collection);
/* Sends them, a few at a time, and returns the number of members. */
uint64_t data_load(struct trial *trial, const struct collection *collection);

/* Loads the keys `key`1 to `key``count`. Each has a sequence of its own, so they overlap as `range` makes
 * them. Returns the number of members. */
uint64_t data_load_numbered(struct trial *trial, const struct collection *collection, unsigned count);

/* Drains the queue if it has grown to a size that keeps a server busy. */
void data_keep_flowing(struct trial *trial);
