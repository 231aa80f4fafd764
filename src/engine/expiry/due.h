/* What of a key has expired at a transaction's moment. Inside the engine only. */
#pragma once

#include "engine/keyspace/database.h"

enum {
    MEMBERS_A_STEP = 128
};

static inline bool deadline_has_passed(int64_t deadline_ms, int64_t now_ms)
{
    return deadline_ms != NO_DEADLINE && deadline_ms <= now_ms;
}

/* Masked ones included. */
uint64_t expiry_due_count(struct transaction *transaction, struct slice key);
uint64_t expiry_masked_count(struct transaction *transaction, struct slice key);

/* Whether nothing of the key is left. */
bool expiry_ends_key(struct transaction *transaction, struct slice key, const struct entry *entry);

/* How many members to remove or mask at a time. Each step hashes and logs the key, so a long one gets more.
 */
size_t expiry_step_size(struct slice key);
