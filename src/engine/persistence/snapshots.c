#include "engine/persistence/snapshots.h"

#include "base/log.h"
#include "base/time_units.h"
#include "engine/engine_internal.h"
#include "engine/keyspace/root.h"
#include "heap/heap_snapshot.h"
#include "storage/store.h"

enum {
    REPLAY_COST_LIMIT = 3 * MS_PER_SECOND * REPLAY_UNITS_A_MS,
    /* A unit of replay stands for about a byte of log. A snapshot may write this much more than that. */
    BYTES_A_REPLAY_UNIT = 4,
    RETRY_MS = 2000,
    GARBAGE_SLICES = 2000,
    LONGEST_SLEEP_MS = 1000,
};

static uint64_t put_chunk(void *store, struct buffer *chunk)
{
    return store_snapshot_put(store, chunk);
}

static bool is_time(struct engine *engine)
{
    const struct snapshots *snapshots = &engine->snapshots;
    /* The store would finish that first anyway, and the budget needs to see what it has freed. */
    if (engine->budget.collecting)
        return false;
    if (snapshots->requested)
        return true;
    bool wanted = engine->budget.wants_snapshot || store_wants_snapshot(engine->store) || snapshots->failed;
    if (!wanted && snapshots->backlog.records == 0)
        return false;
    int64_t rested_ms = (clock_steady_ns() - snapshots->ended_ns) / NS_PER_MS;
    int64_t interval_ms = engine->settings.snapshot_interval_ms;
    uint64_t cost = snapshots->backlog.replay_cost;
    if (snapshots->failed)
        return rested_ms >= RETRY_MS;
    return wanted || (interval_ms && rested_ms >= interval_ms) ||
           (cost >= REPLAY_COST_LIMIT && heap_dirty_size(engine->space.heap) <= cost * BYTES_A_REPLAY_UNIT);
}

static void start(struct engine *engine)
{
    struct snapshots *snapshots = &engine->snapshots;
    snapshots->compaction = disk_budget_note_start(engine);
    snapshots->stage = SNAPSHOT_PREPARING;
    snapshots->started_ns = clock_steady_ns();
}

static void cut_log(struct engine *engine)
{
    store_snapshot_begin(engine->store);
    engine->snapshots.requested = false;
}

static void cut_data(struct engine *engine)
{
    struct snapshots *snapshots = &engine->snapshots;
    struct root root = root_of(engine);
    root_encode(&root, &snapshots->root);
    disk_budget_note_cut(engine);
    heap_snapshot_begin(engine->space.heap, (struct chunk_sink){engine->store, put_chunk});
    snapshots->covered = snapshots->backlog;
    snapshots->cut_lsn = 0;
    snapshots->stage = SNAPSHOT_COPYING;
}

void snapshots_note_applied(struct engine *engine)
{
    if (engine->snapshots.cut_lsn == engine->last_lsn)
        cut_data(engine);
}

/* A replica's log may be ahead of its data, and must not stop for that to catch up. Returns whether the data
 * was cut. */
static bool try_to_cut(struct engine *engine)
{
    struct snapshots *snapshots = &engine->snapshots;
    snapshots->awaits_jobs = !engine->arrivals.first && !key_locks_allow_cut(engine);
    if (snapshots->awaits_jobs)
        return false;
    cut_log(engine);
    if (engine->arrivals.first)
        snapshots->cut_lsn = store_last_lsn(engine->store);
    else
        cut_data(engine);
    return !snapshots->cut_lsn;
}

static void publish(struct engine *engine)
{
    store_snapshot_publish(engine->store, buffer_slice(&engine->snapshots.root),
                           heap_snapshot_changes(engine->space.heap));
    buffer_free(&engine->snapshots.root);
    engine->snapshots.stage = SNAPSHOT_PUBLISHING;
}

/* Returns whether it has ended. */
static bool collect_result(struct engine *engine, bool wait)
{
    struct snapshots *snapshots = &engine->snapshots;
    struct error error;
    enum status status = store_snapshot_result(engine->store, wait, &error);
    if (status == STATUS_BUSY)
        return false;
    heap_snapshot_end(engine->space.heap, status == STATUS_OK);
    disk_budget_note_end(engine, status == STATUS_OK);
    if (status == STATUS_DAMAGED)
        heap_forget_chunks(engine->space.heap);
    if (status == STATUS_OK) {
        snapshots->backlog.records -= snapshots->covered.records;
        snapshots->backlog.replay_cost -= snapshots->covered.replay_cost;
        snapshots->succeeded_ms = clock_wall_ms(engine->clock);
        if (snapshots->failed)
            log_notice("Snapshots work again");
    } else {
        if (!snapshots->failed || strcmp(error.text, snapshots->error.text) != 0)
            log_warning("A snapshot failed, and will be tried again. The log still has every write. %s",
                        error.text);
        snapshots->error = error;
    }
    snapshots->failed = status != STATUS_OK;
    snapshots->ended_ns = clock_steady_ns();
    snapshots->duration_ms = (snapshots->ended_ns - snapshots->started_ns) / NS_PER_MS;
    snapshots->ended++;
    snapshots->stage = SNAPSHOT_NONE;
    return true;
}

/* Returns false if the snapshot must wait for a job or for the store. */
static bool step(struct engine *engine, bool wait)
{
    switch (engine->snapshots.stage) {
    case SNAPSHOT_PREPARING:
        return !engine->snapshots.cut_lsn &&
               (heap_compact_step(engine->space.heap, engine->snapshots.compaction) || try_to_cut(engine));
    case SNAPSHOT_COPYING:
        if (!store_snapshot_has_room(engine->store, wait))
            return false;
        if (heap_snapshot_step(engine->space.heap))
            publish(engine);
        return true;
    case SNAPSHOT_PUBLISHING:
        return collect_result(engine, wait);
    default:
        return false;
    }
}

/* What was deleted should not be stored, unless deleting never stops. */
static bool waits_for_garbage(struct engine *engine)
{
    struct snapshots *snapshots = &engine->snapshots;
    const struct dictionary *dictionary = engine->space.dictionary;
    if (!engine->garbage.job && !snapshots->has_collected && !collector_is_running(dictionary)) {
        reclaim_begin(engine, GARBAGE_MUCH);
        snapshots->has_collected = true;
    }
    if ((engine->garbage.job || collector_is_running(dictionary)) &&
        snapshots->waited_for_garbage++ < GARBAGE_SLICES)
        return true;
    snapshots->waited_for_garbage = 0;
    snapshots->has_collected = false;
    return false;
}

int64_t snapshots_work(struct engine *engine, int64_t share_ns)
{
    struct snapshots *snapshots = &engine->snapshots;
    if (snapshots->stage == SNAPSHOT_NONE) {
        if (!is_time(engine))
            return LONGEST_SLEEP_MS;
        if (waits_for_garbage(engine))
            return 0;
        start(engine);
    }
    int64_t stop_ns = clock_steady_ns() + share_ns;
    while (step(engine, false))
        if (snapshots->stage == SNAPSHOT_NONE || clock_steady_ns() >= stop_ns)
            return 0;
    return snapshots->stage == SNAPSHOT_PREPARING ? 1 : LONGEST_SLEEP_MS;
}

uint64_t engine_request_snapshot(struct engine *engine)
{
    struct snapshots *snapshots = &engine->snapshots;
    snapshots->requested = true;
    return snapshots->ended + (snapshots->stage > SNAPSHOT_PREPARING || snapshots->cut_lsn ? 2 : 1);
}

static void run_to_end(struct engine *engine, const char *stage)
{
    while (step(engine, true))
        if (stage && engine->progress && engine->snapshots.stage == SNAPSHOT_COPYING)
            engine->progress(engine->progress_context, stage, store_space(engine->store).taken,
                             engine->budget.cut.dirty);
}

void snapshots_finish(struct engine *engine)
{
    key_locks_clear_all(engine);
    engine->snapshots.awaits_jobs = false;
    /* The server may be stopping in the middle of a script, half of whose changes a cut would keep. */
    if (engine->snapshots.stage == SNAPSHOT_PREPARING)
        engine->snapshots.stage = SNAPSHOT_NONE;
    run_to_end(engine, NULL);
}

enum status snapshots_take(struct engine *engine, const char *stage, struct error *error)
{
    snapshots_finish(engine);
    garbage_finish(&engine->garbage);
    disk_budget_update(engine);
    reclaim_finish(engine, GARBAGE_MUCH);
    disk_budget_update(engine);
    start(engine);
    run_to_end(engine, stage);
    return engine->snapshots.failed ? error_set(error, STATUS_IO, "%s", engine->snapshots.error.text)
                                    : STATUS_OK;
}

void snapshots_take_last(struct engine *engine)
{
    struct error error;
    store_scrub(engine->store);
    /* One that finds a shared chunk damaged fails, and the next shares none. */
    for (int tries = 2; tries > 0; tries--)
        if ((!engine->snapshots.backlog.records && !store_wants_snapshot(engine->store)) ||
            snapshots_take(engine, NULL, &error) == STATUS_OK)
            return;
}
