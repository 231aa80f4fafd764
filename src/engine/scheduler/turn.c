/* The engine's part of a turn of the event loop.
 *
 * Each kind of background work gets as long as the clients were served, and at least a slice. So it keeps its
 * pace however busy the server is, and on a quiet one a client waits for a slice or two. Work with a backlog
 * gets a multiple of the clients' time. */
#include "base/time_units.h"
#include "engine/engine_internal.h"
#include "storage/store.h"

/* A long script is no reason for a long share. */
#define LONGEST_SERVED_NS (10 * NS_PER_MS)

enum {
    SWEEP_TURNS_A_SHARE = 16,
    /* While writers wait for a snapshot, its progress is looked at this often. */
    PACING_INTERVAL_MS = 1,
};

enum status engine_work(struct engine *engine, int64_t served_ns, int64_t *sleep_ms, struct error *error)
{
    enum status status = store_poll(engine->store, error);
    if (status != STATUS_OK)
        return status;
    engine_note_durable_lsn(engine);
    engine->served_ns = MIN(served_ns, LONGEST_SERVED_NS);
    uint64_t lsn_before = engine->last_lsn;
    scheduler_run_jobs(engine, engine_share_ns(engine));
    int64_t expiry_ms =
        sweep_work(engine, scheduler_share_ns(engine, engine->sweep.turns / SWEEP_TURNS_A_SHARE));
    if (engine->last_lsn != lsn_before)
        store_flush(engine->store);
    struct garbage *garbage = &engine->garbage;
    bool is_freeing = garbage_work(garbage, scheduler_share_ns(engine, garbage->count / 2)) ||
                      garbage_release(garbage, engine->space.heap);
    disk_budget_update(engine);
    int64_t reclaim_ms = reclaim_work(engine, engine_share_ns(engine));
    int64_t snapshot_ms = snapshots_work(engine, engine_share_ns(engine));
    scheduler_wake(engine);
    int64_t pacing_ms = admission_is_behind(engine) ? PACING_INTERVAL_MS : NEVER;
    *sleep_ms = is_freeing ? 0 : MIN(MIN(expiry_ms, reclaim_ms), MIN(snapshot_ms, pacing_ms));
    return STATUS_OK;
}

bool engine_is_busy(const struct engine *engine)
{
    return scheduler_is_busy(engine) || arrivals_can_go_on(engine);
}
