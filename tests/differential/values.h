/* Random arguments. A climate lasts for some hundreds of requests and decides what members look like
 * and how many there are, so that values settle in each encoding and then cross into others. */
#pragma once

#include "base/random.h"
#include "tools/harness/phrase.h"

/* Every key starts with this, and no other argument does. */
#define KEY_PREFIX "k:"
#define ESTIMATE_PREFIX KEY_PREFIX "estimate"

struct values {
    struct random random;
    uint64_t universe;     /* how many different members there are */
    uint64_t bulk;         /* the most in one request */
    unsigned member_kinds; /* a bit each */
    uint64_t score_range;
    bool is_careful; /* give only valid values for now */
};

/* The first few climates are fixed, so that a short run meets every encoding. */
void values_change_climate(struct values *values, size_t number);

/* Appends one value of the kind with that name. */
void values_add(struct values *values, struct slice name, struct phrase *request);

/* Drops, adds or replaces an argument. Keys stay as they are. */
void values_spoil(struct values *values, struct phrase *request);
