/* Removes keys and members whose deadline has passed: when a command meets them, and by a sweep in
 * the background. Each removal is logged. Inside the engine only. */
#pragma once

#include "engine/keyspace/database.h"

struct expiry {
    struct transaction *remover;
    uint64_t expired_keys;
    uint64_t expired_members;

    /* The sweep. */
    unsigned database;
    size_t range;
    uint64_t entries_passed;
    int64_t rest_until_ns;
};

/* Whether nothing of the key is left at the transaction's moment. */
bool expiry_ends_key(struct transaction *transaction, struct slice key, const struct entry *entry);

/* How many members to remove or hide at a time. Each step hashes and logs the key, so a long one gets more.
 */
size_t expiry_step_size(struct slice key);

/* Removes all of the key that has expired for the transaction. False if that may not be logged, on a
 * replica or a full disk; the caller then hides it. */
MUST_USE bool expiry_remove(struct transaction *transaction, struct slice key, enum access access);

/* Sweeps for a slice, if anything is due. Returns how many milliseconds may pass until the next call. */
int64_t expiry_work(struct engine *engine);
