/* An exactly uniform choice of distinct ranks, for every command that picks several members. */
#pragma once

#include "base/random.h"
#include "base/threads/job.h"

/* Returns `count` distinct ranks below `population`, which is at least `count`. Every ordered choice is
 * equally likely. Time and memory are O(count). The caller frees the array with memory_free. */
uint64_t *sample_ranks(struct random *random, uint64_t population, size_t count, struct job *job);

/* The same in ascending order, for one pass over a collection, or a removal from the last rank down. */
uint64_t *sample_ranks_ascending(struct random *random, uint64_t population, size_t count, struct job *job);

enum {
    SAMPLE_SIZE_PER_RANK = 3 * sizeof(uint64_t) /* the most memory that either takes */
};
