/* The benchmark's data: the same for every contender, and in random order unless it says otherwise. */
#pragma once

#include "tools/bench/run/trial.h"

enum member_kind {
    IDS,        /* integers below `range` */
    WIDE_IDS,   /* 63-bit integers */
    NAMES,      /* "user:" and 11 digits */
    NUMBERED,   /* "user:" and a number below `range`, in 12 digits as redis-benchmark writes it */
    UUIDS,      /* in their usual 36 characters */
    LONG_NAMES, /* 1,000 random letters */
};

enum score_kind {
    NO_SCORES, /* a plain set */
    RANDOM_SCORES,
    EQUAL_SCORES,
    RISING_SCORES,
};

enum {
    SCORE_RANGE = 1000000,
    MEMBERS_A_COMMAND = 200,
};

/* A run of `count` distinct members from `first` on, out of the sequence that `seed` names. Runs of
 * one sequence share members where they overlap. Sizes are at scale 1. */
struct collection {
    const char *key;
    enum member_kind members;
    uint64_t count;
    uint64_t range;
    uint64_t seed, first;
    enum score_kind scores;
    bool is_ascending;
};

/* A seeded permutation of the numbers below `bound`. */
uint64_t data_shuffle(uint64_t number, uint64_t bound, uint64_t seed);

/* Appends member number `index` of the collection, where that is already scaled. */
void data_add_member(const struct trial *trial, const struct collection *collection, uint64_t index,
                     struct phrase *request);

/* Queues the commands that fill the collection. */
void data_queue(struct trial *trial, const struct collection *collection);
/* Sends them, a few at a time, and returns the number of members. */
uint64_t data_load(struct trial *trial, const struct collection *collection);

/* Loads the keys `key`1 to `key``count`. Each has a sequence of its own, so they overlap as `range` makes
 * them. */
void data_load_numbered(struct trial *trial, const struct collection *collection, unsigned count);

/* Drains the queue if it has grown to a size that keeps a server busy. */
void data_keep_flowing(struct trial *trial);
