#include "engine/scheduler/key_locks.h"

#include "base/memory.h"
#include "base/require.h"
#include "engine/engine_internal.h"

#include <stdlib.h>

enum lock_mode {
    LOCK_MODE_NONE,
    LOCK_MODE_READ,
    LOCK_MODE_WRITE,
};

static int compare_holds(const void *first, const void *second)
{
    const struct hold *a = first;
    const struct hold *b = second;
    return (a->hash > b->hash) - (a->hash < b->hash);
}

/* The index of the first hold with at least that hash. */
static size_t search(struct hold_list *list, uint32_t hash)
{
    if (!list->sorted && list->count)
        qsort(list->keys, list->count, sizeof *list->keys, compare_holds);
    list->sorted = true;
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (list->keys[middle].hash < hash)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static enum lock_mode lock_mode_on(const struct transaction *holder, unsigned database,
                                   const struct slice *key)
{
    struct hold_list *list = &holder->internal->holds;
    enum lock_mode lock_mode = list->databases_written >> database & 1 ? LOCK_MODE_WRITE
                               : list->databases_read >> database & 1  ? LOCK_MODE_READ
                                                                       : LOCK_MODE_NONE;
    uint32_t hash = key ? hashtable_hash(holder->space->heap, *key) : 0;
    for (size_t i = search(list, hash); i < list->count && (!key || list->keys[i].hash == hash); i++) {
        const struct hold *hold = &list->keys[i];
        if (hold->database == database && (!key || slice_equal(hold->key, *key)))
            lock_mode = MAX(lock_mode, hold->writes ? LOCK_MODE_WRITE : LOCK_MODE_READ);
    }
    return lock_mode;
}

/* A key that a job will write may be read until the job starts to change things: the reader comes first.
 * One that roams cannot, as its next key may force the job to finish before it. */
static bool stands_in_way(const struct transaction *holder, enum lock_mode lock_mode, enum access access,
                          bool roams)
{
    return access == ACCESS_WRITE ? lock_mode != LOCK_MODE_NONE
                                  : lock_mode == LOCK_MODE_WRITE && (roams || holder->internal->changing);
}

/* Reading a key whose time has come changes it. */
static bool is_due(struct engine *engine, unsigned database, struct slice key)
{
    const struct hashtable_place *place = engine_seek(engine, database, key);
    return place->found && stored_entry_due_ms(place->value) <= clock_wall_ms(engine->clock);
}

bool engine_must_wait(struct engine *engine, unsigned database, const struct slice *key, enum access access,
                      bool as_job)
{
    /* Jobs that overlap in their changes would never leave a snapshot a moment to cut at. */
    if (as_job && access == ACCESS_WRITE && engine->snapshots.stage == SNAPSHOT_PREPARING &&
        holds_mid_change(engine))
        return true;
    for (size_t i = 0; i < engine->holds.count; i++) {
        const struct transaction *holder = engine->holds.holders[i];
        enum lock_mode lock_mode = lock_mode_on(holder, database, key);
        if (lock_mode == LOCK_MODE_NONE)
            continue;
        /* A job that holds a whole database meets keys that nobody checked, so it shares it with no other. */
        bool whole = !key || holder->internal->holds.databases_read >> database & 1;
        if (stands_in_way(holder, lock_mode, access, false) ||
            (as_job && (whole || lock_mode == LOCK_MODE_WRITE)) || (key && is_due(engine, database, *key)))
            return true;
    }
    return false;
}

void transaction_hold(struct transaction *transaction, unsigned database, const struct slice *key,
                      enum access access)
{
    struct holds *holds = &transaction->engine->holds;
    struct hold_list *list = &transaction->internal->holds;
    if (!list->listed) {
        holds->holders =
            memory_grow(holds->holders, &holds->capacity, holds->count + 1, sizeof *holds->holders);
        holds->holders[holds->count++] = transaction;
        list->listed = true;
    }
    if (!key) {
        list->databases_read |= (uint16_t)(1U << database);
        list->databases_written |= (uint16_t)((access == ACCESS_WRITE) << database);
        return;
    }
    list->keys = memory_grow(list->keys, &list->capacity, list->count + 1, sizeof *list->keys);
    list->keys[list->count++] = (struct hold){*key, hashtable_hash(transaction->space->heap, *key),
                                              (uint8_t)database, access == ACCESS_WRITE};
    list->sorted = false;
}

void holds_release(struct transaction *transaction)
{
    struct holds *holds = &transaction->engine->holds;
    for (size_t i = 0; i < holds->count; i++)
        if (holds->holders[i] == transaction)
            holds->holders[i] = holds->holders[--holds->count];
    memory_free(transaction->internal->holds.keys);
    transaction->internal->holds = (struct hold_list){0};
}

bool holds_cover(struct engine *engine, unsigned database, struct slice key)
{
    for (size_t i = 0; i < engine->holds.count; i++)
        if (lock_mode_on(engine->holds.holders[i], database, &key) != LOCK_MODE_NONE)
            return true;
    return false;
}

/* The job's record is logged before the transaction's. That order is right even if the transaction
 * has read or changed things already: had any of them concerned the job, it would have been finished then. */
void holds_clear_way(struct transaction *transaction, unsigned database, const struct slice *key,
                     enum access access)
{
    struct holds *holds = &transaction->engine->holds;
    for (size_t i = 0; i < holds->count;) {
        struct transaction *holder = holds->holders[i++];
        if (holder == transaction ||
            !stands_in_way(holder, lock_mode_on(holder, database, key), access, transaction->roams))
            continue;
        job_finish(holder->job);
        REQUIRE(!holder->internal->holds.listed);
        i = 0;
    }
}

void holds_finish_all(struct engine *engine)
{
    while (engine->holds.count)
        job_finish(engine->holds.holders[0]->job);
}

bool holds_mid_change(const struct engine *engine)
{
    for (size_t i = 0; i < engine->holds.count; i++)
        if (engine->holds.holders[i]->internal->changing)
            return true;
    return false;
}
