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

/* Whether so many of the key's members have expired that reading it takes a job. Nobody may be changing the
 * key. */
bool expiry_is_heavy(struct transaction *transaction, unsigned database, struct slice key);

/* Removes all of the key that has expired for the transaction. False if that may not be logged, on a replica,
 * on a full disk or during a pause; the caller then masks it. With `must_log` only the first is an obstacle,
 * as the transaction was admitted and has reserved for its keys. */
MUST_USE bool expiry_remove(struct transaction *transaction, struct slice key, bool must_log);

enum step {
    STEP_NOTHING_DUE,
    STEP_DONE,
    STEP_NO_SPACE,
};

/* For the sweep: removes the key or some of its members, in the remover's record. */
enum step expiry_remove_some(struct transaction *remover, struct slice key);
