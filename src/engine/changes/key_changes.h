/* Changes to whole keys and databases. Those that return a bool say whether they did anything. */
#pragma once

#include "engine/transaction.h"

bool engine_delete(struct transaction *transaction, struct slice key);

/* NO_DEADLINE makes the key persistent. A deadline that has passed is the caller's to turn into a delete. */
bool engine_set_deadline(struct transaction *transaction, struct slice key, int64_t deadline_ms);

/* Both replace the target, which is not the source itself, and carry all deadlines along. */
bool engine_move(struct transaction *transaction, struct slice key, unsigned target_database,
                 struct slice target);
bool engine_copy(struct transaction *transaction, struct slice key, unsigned target_database,
                 struct slice target);

/* Empties the transaction's database at once; the memory is freed in the background. */
void engine_flush(struct transaction *transaction);
void engine_swap_databases(struct transaction *transaction, unsigned first, unsigned second);
