/* Changes to lists. Each fails with STATUS_WRONG_TYPE, or with STATUS_INVALID for a position that the
 * list does not have, and then changes nothing. An element must not lie in a stored value. */
#pragma once

#include "engine/transaction.h"
#include "types/list/list.h"

/* Pushes one element after another, and sets `*length` to the list's. */
MUST_USE enum status engine_list_push(struct transaction *transaction, struct slice key, enum list_end end,
                                      const struct slice *elements, size_t count, uint64_t *length);
MUST_USE enum status engine_list_pop(struct transaction *transaction, struct slice key, enum list_end end,
                                     uint64_t count);
/* The element gets `index`, which may be the length. */
MUST_USE enum status engine_list_insert(struct transaction *transaction, struct slice key, uint64_t index,
                                        struct slice element);
MUST_USE enum status engine_list_set(struct transaction *transaction, struct slice key, uint64_t index,
                                     struct slice element);
/* Keeps only the `count` elements from `index` on. */
MUST_USE enum status engine_list_trim(struct transaction *transaction, struct slice key, uint64_t index,
                                      uint64_t count);
/* `limit` is LREM's: from the head, from the tail if negative, and all if 0. */
MUST_USE enum status engine_list_remove(struct transaction *transaction, struct slice key, int64_t limit,
                                        struct slice element, uint64_t *removed);
