/* Union, intersection and difference of sorted sets, in which a plain set takes part with score 1.
 *
 * The result depends only on the inputs' members and scores, never on their encodings, the hash key
 * or how the job splits the work among its workers, so an operation can be logged and replayed. Scores are
 * combined from the smallest input to the largest, which is the order of Redis and so gives its rounding.
 * Whatever would be NaN is 0. */
#pragma once

#include "types/zset/zset_draft_internal.h"

enum zset_operation {
    ZSET_UNION,
    ZSET_INTERSECTION,
    ZSET_DIFFERENCE, /* the first input without the others; it has no weights or aggregate */
};

/* Stored on disk. */
enum zset_aggregate {
    AGGREGATE_SUM = 0,
    AGGREGATE_MIN = 1,
    AGGREGATE_MAX = 2,
    AGGREGATE_COUNT = 3, /* the sum of the weights */
    AGGREGATE_LIMIT,
};

struct zset_input {
    struct value value; /* a set or a sorted set */
    double weight;
};

struct zset_algebra {
    enum zset_operation operation;
    enum zset_aggregate aggregate;
    struct zset_input *inputs;
    size_t count;       /* at least 1 */
    bool may_use_table; /* it may take zset_algebra_table_size more bytes, to be faster */
};

/* An estimate in job_spend's units. */
uint64_t zset_algebra_work(const struct zset_algebra *algebra);

/* About the memory of the hash table that would speed up an intersection or a difference, if one would. */
uint64_t zset_algebra_table_size(const struct zset_algebra *algebra, struct job *job);

/* A sorted draft for the caller to free, which borrows from the inputs. */
struct zset_draft zset_algebra_run(const struct zset_algebra *algebra, struct job *job);

/* An owning value with `count` members of a sorted set from rank `first` on. */
struct value zset_copy_ranks(const struct value *zset, uint64_t first, uint64_t count, struct job *job);

/* The size of an intersection, or `limit` if that is smaller. */
uint64_t zset_intersection_count(const struct zset_algebra *algebra, uint64_t limit, struct job *job);
/* It stops at the first member of the result. */
bool zset_algebra_is_empty(const struct zset_algebra *algebra, struct job *job);
