/* Changes to hashes. Each fails only with STATUS_WRONG_TYPE, and then changes nothing. */
#pragma once

#include "engine/transaction.h"

/* `pairs` holds a field, its value, the next field and so on. The fields lose their deadlines. */
MUST_USE enum status engine_hash_set(struct transaction *transaction, struct slice key,
                                     const struct slice *pairs, size_t pair_count, uint64_t *added);
/* Sets one field and leaves its deadline alone, as an increment does. */
MUST_USE enum status engine_hash_update(struct transaction *transaction, struct slice key, struct slice field,
                                        struct slice value);
MUST_USE enum status engine_hash_remove(struct transaction *transaction, struct slice key,
                                        const struct slice *fields, size_t count, uint64_t *removed);
