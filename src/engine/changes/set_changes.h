/* Changes to sets. Each returns STATUS_WRONG_TYPE, having changed nothing, if a key that must be a set
 * holds something else. */
#pragma once

#include "engine/transaction.h"
#include "types/set/algebra/set_expression.h"

/* Members must not be borrowed from the set. Adding leaves their deadlines alone. */
MUST_USE enum status engine_set_add(struct transaction *transaction, struct slice key,
                                    const struct slice *members, size_t count, uint64_t *added);
MUST_USE enum status engine_set_remove(struct transaction *transaction, struct slice key,
                                       const struct slice *members, size_t count, uint64_t *removed);

/* Algebra over at least one key, as the log has it. */
struct set_query {
    const struct slice *keys;
    size_t key_count;
    const struct slice *text; /* an expression, whose inputs may be sorted sets too; NULL for one operator */
    enum set_operator operation; /* not a symmetric difference */
};

/* Reads the inputs of a query into an array in the transaction's arena. A missing key is an empty set. */
MUST_USE enum status transaction_read_query(struct transaction *transaction, const struct set_query *query,
                                            struct value **inputs);

struct set_algebra;

/* Replaces the destination, whatever it holds, and logs the query instead of its result. `algebra` is the
 * plan of that query, and is freed. The deadline is NO_DEADLINE or has not passed. Returns the size of the
 * result. */
uint64_t engine_set_store(struct transaction *transaction, struct slice destination,
                          const struct set_query *query, int64_t deadline_ms, struct set_algebra *algebra);
