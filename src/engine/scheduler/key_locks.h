/* The keys that jobs hold. Inside the engine only; engine/transaction.h has the public side. */
#pragma once

#include "engine/transaction.h"

struct hold {
    struct slice key;
    uint32_t hash;
    uint8_t database;
    bool writes;
};

/* One job's. */
struct hold_list {
    struct hold *keys;
    size_t count;
    size_t capacity;
    bool sorted;
    bool listed;
    uint16_t databases_read; /* held whole */
    uint16_t databases_written;
};

/* The transactions that hold anything. They are few. */
struct holds {
    struct transaction **holders;
    size_t count;
    size_t capacity;
};

bool holds_cover(struct engine *engine, unsigned database, struct slice key);

/* Runs to their end the other jobs that stand in the way of `access`. A NULL key is the whole database. */
void holds_clear_way(struct transaction *transaction, unsigned database, const struct slice *key,
                     enum access access);

void holds_finish_all(struct engine *engine);

/* Whether some job is between its first change and its commit, where no snapshot may cut. */
bool holds_mid_change(const struct engine *engine);

void holds_release(struct transaction *transaction);
