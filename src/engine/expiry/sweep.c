#include "engine/expiry/sweep.h"

#include "base/time_units.h"
#include "engine/engine_internal.h"
#include "engine/expiry/due.h"

enum {
    KEYS_A_STEP = 32,
    /* After a sweep comes a rest of twenty times what passing its entries took, or the least rest. */
    REST_NS_AN_ENTRY = 100,
    LEAST_REST_NS = 10 * NS_PER_MS,
    /* The wall clock may jump toward a deadline. */
    LONGEST_SLEEP_MS = 1000,
    LONG_AGO = 0,
};

/* Takes a step on some of the due keys in the sweep's range. Returns whether that changed anything. */
static bool sweep_range(struct transaction *remover, struct database *database, struct sweep *sweep)
{
    struct slice due[KEYS_A_STEP];
    size_t count = 0;
    int64_t earliest_ms = NEVER;
    struct hashtable_iterator iterator;
    struct slice stored;
    hashtable_iterate(&database->tables[TABLE_KEYS], (uint32_t)sweep->range << DUE_RANGE_SHIFT, &iterator);
    while (count < KEYS_A_STEP && hashtable_next_value(&iterator, &stored) &&
           hashtable_passed_hash(&iterator) >> DUE_RANGE_SHIFT == sweep->range) {
        int64_t due_ms = stored_entry_due_ms(stored);
        struct text_room room;
        struct slice key = due_ms <= remover->now_ms ? hashtable_passed_key(&iterator, &room) : SLICE("");
        if (due_ms <= remover->now_ms && !transaction_meets_lock(remover, key))
            due[count++] = arena_copy(&remover->arena, key);
        else
            earliest_ms = MIN(earliest_ms, due_ms);
        sweep->entries_passed++;
    }
    database->range_due_ms[sweep->range] = earliest_ms;
    bool changed = false;
    bool more = count == KEYS_A_STEP;
    for (size_t i = 0; i < count; i++) {
        uint64_t members_before = remover->engine->expiry.expired_members;
        enum step step = expiry_remove_some(remover, due[i]);
        changed |= step == STEP_DONE;
        /* A key that lost members has put its next deadline in the range by itself. */
        more |= step == STEP_NO_SPACE;
        if (remover->engine->expiry.expired_members - members_before >= MEMBERS_A_STEP) {
            more = true;
            break;
        }
    }
    if (more)
        database->range_due_ms[sweep->range] = LONG_AGO;
    return changed;
}

/* Sweeps on in one database. Returns whether it got to the end. */
static bool sweep_database(struct engine *engine, int64_t now_ms, int64_t stop_ns)
{
    struct sweep *sweep = &engine->sweep;
    struct database *database = engine->databases[sweep->database];
    if (database->due_ms > now_ms)
        return true;
    while (sweep->range < DUE_RANGES) {
        if (database->range_due_ms[sweep->range] > now_ms) {
            sweep->range++;
            continue;
        }
        transaction_begin(engine->expiry.remover, sweep->database, now_ms);
        sweep->range += !sweep_range(engine->expiry.remover, database, sweep);
        transaction_commit(engine->expiry.remover);
        if (clock_steady_ns() >= stop_ns)
            return false;
    }
    database->due_ms = NEVER;
    for (size_t i = 0; i < DUE_RANGES; i++)
        database->due_ms = MIN(database->due_ms, database->range_due_ms[i]);
    return true;
}

static int64_t earliest_due_ms(const struct engine *engine)
{
    int64_t due_ms = NEVER;
    for (size_t i = 0; i < DATABASE_COUNT; i++)
        due_ms = MIN(due_ms, engine->databases[i]->due_ms);
    return due_ms;
}

int64_t sweep_work(struct engine *engine, int64_t share_ns)
{
    struct sweep *sweep = &engine->sweep;
    int64_t due_ms = earliest_due_ms(engine);
    engine->member_due_ms = engine->has_member_deadlines ? MAX(engine->member_due_ms, due_ms) : NEVER;
    if (due_ms == NEVER || engine->following || engine->paused)
        return NEVER;
    int64_t now_ms = clock_wall_ms(engine->clock);
    if (due_ms > now_ms)
        return MIN(due_ms - now_ms, LONGEST_SLEEP_MS);
    int64_t now_ns = clock_steady_ns();
    if (now_ns < sweep->rest_until_ns && !engine->scheduler.pauses)
        return (sweep->rest_until_ns - now_ns) / NS_PER_MS + 1;
    if (admission_must_wait(engine, &(struct cost){.intent = INTENT_REMOVE}))
        return LEAST_REST_NS / NS_PER_MS;

    for (; sweep->database < DATABASE_COUNT; sweep->database++, sweep->range = 0)
        if (!sweep_database(engine, now_ms, now_ns + share_ns)) {
            sweep->turns++;
            return 0;
        }
    sweep->turns = 0;
    sweep->rest_until_ns = now_ns + MAX((int64_t)sweep->entries_passed * REST_NS_AN_ENTRY, LEAST_REST_NS);
    sweep->database = 0;
    sweep->entries_passed = 0;
    return 0;
}
