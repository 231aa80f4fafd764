/* Removes keys and members whose deadline has passed, when a command or the sweep meets them. Each removal is
 * logged. Inside the engine only. */
#pragma once

#include "engine/keyspace/database.h"

struct expiry {
    struct transaction *remover;
    uint64_t expired_keys;
    uint64_t expired_members;
    uint64_t masking_moves;
};

/* Removes all of the key that has expired for the transaction. False if that may not be logged, on a
 * replica or a full disk; the caller then masks it. */
MUST_USE bool expiry_remove(struct transaction *transaction, struct slice key, enum access access);

enum step {
    STEP_NOTHING_DUE,
    STEP_DONE,
    STEP_NO_SPACE,
};

/* For the sweep: removes the key or some of its members, in the remover's record. */
enum step expiry_remove_some(struct transaction *remover, struct slice key);
