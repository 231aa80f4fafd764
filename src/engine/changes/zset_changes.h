/* Changes to sorted sets. Each returns STATUS_WRONG_TYPE, having changed nothing, if a key that must be
 * a sorted set holds something else. Members that are passed in must not be borrowed from the set. */
#pragma once

#include "engine/transaction.h"
#include "types/zset/zset_algebra.h"

enum zadd_flag {
    ZADD_ONLY_NEW = 1 << 0,
    ZADD_ONLY_EXISTING = 1 << 1,
    ZADD_ONLY_GREATER = 1 << 2,
    ZADD_ONLY_LESS = 1 << 3,
    ZADD_INCREMENT = 1 << 4, /* for a single entry */
};

struct zadd_outcome {
    uint64_t added;
    uint64_t updated;
    bool accepted; /* an entry met the conditions */
    double score;  /* the last such one's */
};

/* Leaves members' deadlines alone. STATUS_INVALID, and no change, if an increment would give NaN. */
MUST_USE enum status engine_zset_add(struct transaction *transaction, struct slice key,
                                     const struct zset_entry *entries, size_t count, unsigned flags,
                                     struct zadd_outcome *outcome);

MUST_USE enum status engine_zset_remove(struct transaction *transaction, struct slice key,
                                        const struct slice *members, size_t count, uint64_t *removed);

/* STATUS_INVALID, and no change, unless all those ranks exist. If there are none, the key is not looked at.
 */
MUST_USE enum status engine_zset_remove_ranks(struct transaction *transaction, struct slice key,
                                              uint64_t first, uint64_t count);

/* Gives the algebra an input of weight 1 for each key, which may also hold a plain set. They are in the
 * transaction's arena, and borrowed like any value that is read. */
MUST_USE enum status engine_zset_read_inputs(struct transaction *transaction, const struct slice *keys,
                                             size_t count, struct zset_algebra *algebra);

/* Both replace a destination of any type, which may be a source, and delete it if the result is empty. */

/* The algebra's inputs were read from `keys`. Returns the size of the result. */
uint64_t engine_zset_store(struct transaction *transaction, struct slice destination,
                           const struct zset_algebra *algebra, const struct slice *keys);
/* STATUS_INVALID, and no change, unless all those ranks exist. */
MUST_USE enum status engine_zset_store_ranks(struct transaction *transaction, struct slice destination,
                                             struct slice source, uint64_t first, uint64_t count);
