/* After a pass the engine rests for a multiple of the time that it took, so that a workload which keeps
 * dropping members that other sets still have loses little to fruitless ones. */
#include "engine/scheduler/reclaim.h"

#include "base/time_units.h"
#include "engine/engine_internal.h"

enum {
    WORK_A_MS = 100000,
    STEP_WORK = 4000,
    REST_WITH_MUCH = 10,
    REST_WITH_LITTLE = 100,
    LEAST_REST_WITH_LITTLE_MS = 1000,
    /* A small dictionary is searched in no time. Without a rest, the members of a result that is stored again
     * and again would be freed and added each time. */
    SMALL_DICTIONARY_SIZE = 2 * MIB,
    LEAST_REST_WHILE_SMALL_MS = 50,
    HURRY_NS = 2 * NS_PER_MS,
};

void reclaim_begin(struct engine *engine, enum garbage_level level)
{
    struct dictionary *dictionary = engine->space.dictionary;
    if (collector_is_running(dictionary) || collector_level(dictionary) < level)
        return;
    engine->reclaim.snapshots_before = engine->snapshots.ended;
    collector_begin(dictionary, engine->store ? disk_budget_spare_raw_size(engine) : SIZE_MAX);
}

static void run_to_end(struct dictionary *dictionary)
{
    while (collector_step(dictionary, STEP_WORK)) {
    }
}

void reclaim_finish(struct engine *engine, enum garbage_level level)
{
    /* One that is running does not find what was dropped after it began. */
    run_to_end(engine->space.dictionary);
    reclaim_begin(engine, level);
    run_to_end(engine->space.dictionary);
}

static int64_t rest_left_ms(const struct engine *engine, enum garbage_level level)
{
    if (level == GARBAGE_NONE)
        return NEVER;
    /* On a full disk, passes and snapshots take turns to make room for each other. */
    if (collector_ran_short(engine->space.dictionary) &&
        engine->reclaim.snapshots_before != engine->snapshots.ended)
        return 0;
    int64_t work = (int64_t)collector_work(engine->space.dictionary);
    int64_t rest_ms = level <= GARBAGE_LITTLE
                          ? MAX(work * REST_WITH_LITTLE / WORK_A_MS, LEAST_REST_WITH_LITTLE_MS)
                      : level == GARBAGE_MUCH ? work * REST_WITH_MUCH / WORK_A_MS
                                              : 0;
    int64_t rested_ms = clock_wall_ms(engine->clock) - engine->reclaim.ended_ms;
    if (rest_ms < LEAST_REST_WHILE_SMALL_MS && rested_ms < LEAST_REST_WHILE_SMALL_MS &&
        dictionary_stats(engine->space.dictionary).footprint < SMALL_DICTIONARY_SIZE)
        rest_ms = LEAST_REST_WHILE_SMALL_MS;
    /* The clock may have been set back. */
    return rested_ms < 0 ? 0 : MAX(rest_ms - rested_ms, 0);
}

static void run_for(struct engine *engine, int64_t share_ns)
{
    int64_t stop_ns = clock_steady_ns() + share_ns;
    while (collector_step(engine->space.dictionary, STEP_WORK))
        if (clock_steady_ns() >= stop_ns)
            return;
    engine->reclaim.ended_ms = clock_wall_ms(engine->clock);
}

bool engine_hurry_collector(struct engine *engine)
{
    reclaim_begin(engine, GARBAGE_LITTLE);
    if (!collector_is_running(engine->space.dictionary))
        return false;
    run_for(engine, engine->scheduler.pauses ? 0 : HURRY_NS);
    return true;
}

int64_t reclaim_work(struct engine *engine, int64_t share_ns)
{
    struct dictionary *dictionary = engine->space.dictionary;
    if (!collector_is_running(dictionary)) {
        int64_t left_ms = rest_left_ms(engine, collector_level(dictionary));
        if (left_ms > 0)
            return left_ms;
        reclaim_begin(engine, GARBAGE_SUSPECTED);
    }
    run_for(engine, share_ns);
    return 0;
}
