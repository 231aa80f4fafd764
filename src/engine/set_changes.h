/* Changes to sets. Each returns STATUS_WRONG_TYPE, having changed nothing, if a key that must be a set
 * holds something else. */
#pragma once

#include "engine/transaction.h"
#include "structures/kernel.h"

/* Members must not be borrowed from the set. Adding leaves their deadlines alone. */
MUST_USE enum status engine_set_add(struct transaction *transaction, struct slice key,
                                    const struct slice *members, size_t count, uint64_t *added);
MUST_USE enum status engine_set_remove(struct transaction *transaction, struct slice key,
                                       const struct slice *members, size_t count, uint64_t *removed);
