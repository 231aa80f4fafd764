/* Changes to sets. Each returns STATUS_WRONG_TYPE, having changed nothing, if a key that must be a set
 * holds something else. */
#pragma once

#include "engine/transaction.h"
#include "structures/kernels/kernel.h"

/* Members must not be borrowed from the set. Adding leaves their deadlines alone. */
MUST_USE enum status engine_set_add(struct transaction *transaction, struct slice key,
                                    const struct slice *members, size_t count, uint64_t *added);
MUST_USE enum status engine_set_remove(struct transaction *transaction, struct slice key,
                                       const struct slice *members, size_t count, uint64_t *removed);

/* Reads the inputs of algebra into an array in the transaction's arena. A missing key is an empty set. */
MUST_USE enum status transaction_read_sets(struct transaction *transaction, const struct slice *keys,
                                           size_t count, bool or_sorted, struct value **inputs);

/* Both replace the destination, whatever it holds, and log the operation instead of its result. There is
 * at least one key. A symmetric difference takes an expression, whose inputs may be sorted sets too; one
 * that does not parse gives STATUS_INVALID. */
MUST_USE enum status engine_set_store(struct transaction *transaction, struct slice destination,
                                      enum set_operator operation, const struct slice *keys, size_t count,
                                      uint64_t *size);
MUST_USE enum status engine_set_store_query(struct transaction *transaction, struct slice destination,
                                            struct slice expression, const struct slice *keys, size_t count,
                                            uint64_t *size);
