#include "engine/persistence/disk_budget.h"

#include "base/log.h"
#include "engine/engine_internal.h"
#include "storage/store.h"

#include <inttypes.h>

/* A snapshot is due when the log is as large as the data, or as this if the data is smaller. */
#define LEAST_LOG_LIMIT (32 * MIB)
#define LEAST_FLOOR ((int64_t)(4 * MIB))
/* A snapshot's manifest, and LMDB's own pages. Nothing that adds data gets this last part of the floor. */
#define LAST_ROOM ((int64_t)MIB)
/* A snapshot that would free less is not worth taking, or waiting for. */
#define LEAST_GAIN ((int64_t)(256 * KIB))
#define LEAST_DEAD_RAW_SIZE (512 * KIB)
/* The disk counts as full if a write of this size would be refused. */
#define ORDINARY_WRITE ((int64_t)MIB)

enum {
    SNAPSHOT_PER_FLOOR = 8,
    /* Freeing the last of the dead pages would take rewriting this many times as much. */
    STORED_PER_DEAD = 64,
    /* The share of the slack that dead pages may take, of the free space that one compaction may, and of
     * the headroom that writes may use between two looks. */
    SHARE_DIVISOR = 4,
};

static int64_t space_for(struct heap_sizes sizes)
{
    return (int64_t)store_space_for_chunks(sizes.dirty, sizes.dirty_chunks);
}

static uint64_t usage(const struct engine *engine)
{
    return heap_dirty_size(engine->space.heap) + store_log_charges(engine->store);
}

static size_t tolerated_dead_size(struct heap_sizes heap)
{
    return MAX(heap.stored / STORED_PER_DEAD, LEAST_DEAD_RAW_SIZE);
}

/* Chunks that have no live page left, and what compaction could free of the others. */
static int64_t dead_space(const struct disk_budget *budget, struct heap_sizes heap)
{
    size_t kept = MIN(heap.stored, heap.live + tolerated_dead_size(heap));
    size_t dead = budget->stored_raw_size - MIN(budget->stored_raw_size, kept);
    return (int64_t)((double)dead * budget->space_per_raw_byte);
}

/* Between snapshots. Changed pages count as a gain, for they may compress or replace others. */
static void look_ahead(struct engine *engine, const struct store_space *space, struct heap_sizes heap)
{
    struct disk_budget *budget = &engine->budget;
    budget->space_per_raw_byte = (double)MAX(space->snapshot, 1) / (double)MAX(budget->stored_raw_size, 1);
    int64_t growth = (int64_t)space->log + space_for(heap);
    budget->gain = growth + dead_space(budget, heap);
    bool was_in_vain = engine->last_lsn == budget->started_lsn && budget->gain == budget->started_gain;
    bool helps = budget->gain >= LEAST_GAIN && !was_in_vain && !engine->snapshots.failed;
    budget->outlook = budget->slack + budget->surplus + (helps ? budget->gain : 0);
    /* That leaves writers twice what they have used, to go on with while it is taken. */
    bool is_tight = budget->slack < budget->gain + growth;
    bool is_awaited = budget->has_waiters && budget->slack + budget->surplus < budget->awaited_slack;
    budget->wants_snapshot = helps && (is_tight || is_awaited || budget->log_when_due);
}

/* Once a snapshot is due the log may grow by half its limit, and by the other half as the snapshot
 * advances. Returns what is left until the next of those steps. */
static int64_t pace_log(struct engine *engine, uint64_t log, uint64_t data_raw_size, double progress)
{
    struct disk_budget *budget = &engine->budget;
    budget->peak_raw_size = MAX(budget->peak_raw_size, data_raw_size);
    if (!budget->log_when_due) {
        budget->log_limit = MAX(budget->peak_raw_size, LEAST_LOG_LIMIT);
        if (engine->snapshots.failed)
            return INT64_MAX;
        if (log < budget->log_limit)
            return (int64_t)(budget->log_limit - log);
        budget->log_when_due = log;
    }
    return (int64_t)((double)budget->log_limit * (1 + progress) / 2) + (int64_t)budget->log_when_due -
           (int64_t)log;
}

/* What is still to be written counts twice, so that writers go on at the pace of the snapshot rather than
 * stop until its end. */
static int64_t paced_slack(const struct disk_budget *budget)
{
    return budget->slack - budget->unwritten;
}

static bool is_worth_waiting(const struct disk_budget *budget, int64_t wanted_slack)
{
    return paced_slack(budget) < wanted_slack && wanted_slack <= budget->outlook;
}

void disk_budget_update(struct engine *engine)
{
    struct disk_budget *budget = &engine->budget;
    struct store_space space = store_space(engine->store);
    struct heap_sizes heap = heap_sizes(engine->space.heap);
    bool is_cut = engine->snapshots.stage > SNAPSHOT_PREPARING;
    uint64_t uncopied = is_cut ? budget->cut.dirty - MIN(budget->cut.dirty, space.taken) : 0;
    double progress = is_cut ? 1 - (double)uncopied / (double)MAX(budget->cut.dirty, 1) : 0;
    budget->unwritten = is_cut ? (int64_t)((double)space_for(budget->cut) * (1 - progress)) : 0;
    budget->floor = LEAST_FLOOR + (int64_t)space.snapshot / SNAPSHOT_PER_FLOOR;
    int64_t kept = space_for(heap) + budget->unwritten + budget->floor;
    kept = MAX(kept - (int64_t)space.reusable, LEAST_FLOOR);
    budget->available = (int64_t)MIN(space.available, INT64_MAX / 2);
    budget->slack = budget->available - kept;
    budget->surplus = (int64_t)space.surplus;
    budget->collecting = space.collecting;
    int64_t log_headroom = pace_log(engine, space.log, heap.live + heap.dirty + uncopied, progress);
    budget->log_is_ahead = log_headroom < 0;

    budget->wants_snapshot = false;
    bool is_calm = engine->snapshots.stage == SNAPSHOT_NONE && !space.collecting;
    if (is_calm)
        look_ahead(engine, &space, heap);
    /* Deletes show only once their values are freed, and between snapshots. They may have freed anything. */
    bool is_freeing = garbage_count(&engine->garbage) > 0 || collector_is_pending(engine->space.dictionary);
    bool is_unknown = (is_freeing || !is_calm) && !engine->snapshots.failed;
    int64_t hope = is_unknown ? (int64_t)(space.log + space.snapshot) + kept : 0;
    budget->outlook = MAX(budget->outlook, budget->slack + budget->surplus + hope);

    budget->has_waiters &= budget->log_is_ahead || is_worth_waiting(budget, budget->awaited_slack);
    store_keep_room(engine->store, (uint64_t)kept);
    if (budget->surplus > 0 && budget->slack < (budget->has_waiters ? MAX(budget->awaited_slack, 0) : 0)) {
        store_press(engine->store);
        budget->collecting = true;
    }
    if (budget->full && budget->slack >= ORDINARY_WRITE) {
        budget->full = false;
        log_notice("The disk has room again");
    }
    int64_t headroom =
        budget->has_waiters ? 0 : MAX(MIN(paced_slack(budget) - budget->largest_growth, log_headroom), 0);
    budget->watermark = headroom ? usage(engine) + (uint64_t)headroom / SHARE_DIVISOR : 0;
}

/* A write takes its size twice: in the log, unless that has the room already, and in a snapshot. */
static int64_t wanted_slack(const struct engine *engine, size_t size, enum write_kind kind)
{
    size = MIN(size, STORE_RECORD_LIMIT);
    return (int64_t)(2 * size - MIN(size, store_log_room(engine->store))) -
           (kind == WRITE_ADDS ? 0 : engine->budget.floor / 2);
}

inline bool disk_budget_is_plainly_safe(const struct engine *engine, size_t size)
{
    return usage(engine) + 2 * MIN(size, STORE_RECORD_LIMIT) < engine->budget.watermark;
}

bool disk_budget_must_wait(struct engine *engine, size_t size, enum write_kind kind)
{
    struct disk_budget *budget = &engine->budget;
    if (disk_budget_is_plainly_safe(engine, size))
        return false;
    /* Nobody passes those who wait, or a large write would wait for ever. */
    if (budget->has_waiters)
        return true;
    disk_budget_update(engine);
    int64_t wanted = wanted_slack(engine, size, kind);
    if (kind == WRITE_ADDS && is_worth_waiting(budget, wanted + budget->largest_growth))
        wanted += budget->largest_growth;
    bool lacks_slack = is_worth_waiting(budget, wanted);
    if (!lacks_slack && !budget->log_is_ahead)
        return false;
    budget->has_waiters = true;
    budget->awaited_slack = lacks_slack ? wanted : INT64_MIN;
    budget->watermark = 0;
    budget->waits++;
    return true;
}

static bool has_room(const struct disk_budget *budget, int64_t size, enum write_kind kind)
{
    bool snapshot_fits = budget->slack + budget->surplus + budget->floor - LAST_ROOM >= size;
    return snapshot_fits && (kind == WRITE_REPLICATED || budget->outlook >= size);
}

bool disk_budget_would_refuse(const struct engine *engine, size_t size, enum write_kind kind)
{
    return kind != WRITE_REMOVES && !disk_budget_is_plainly_safe(engine, size) &&
           !has_room(&engine->budget, wanted_slack(engine, size, WRITE_ADDS), kind);
}

NOT_INLINED static bool admits(struct engine *engine, int64_t wanted, enum write_kind kind)
{
    struct disk_budget *budget = &engine->budget;
    disk_budget_update(engine);
    if (has_room(budget, wanted, kind))
        return true;
    if (!store_space_is_fresh(engine->store) && !budget->full)
        store_await_space(engine->store);
    disk_budget_update(engine);
    if (has_room(budget, wanted, kind))
        return true;
    if (!budget->full && !has_room(budget, ORDINARY_WRITE, kind)) {
        budget->full = true;
        log_warning("The disk is full, so writes are refused if they add data: it has %" PRId64
                    " MiB free, and the next snapshot and deletes may need %" PRId64
                    " MiB. Free some space, or delete some keys",
                    budget->available / (int64_t)MIB,
                    howmany(budget->available - budget->slack, (int64_t)MIB));
    }
    return false;
}

inline bool disk_budget_admits(struct engine *engine, size_t size, enum write_kind kind)
{
    return kind == WRITE_REMOVES || disk_budget_is_plainly_safe(engine, size) ||
           admits(engine, wanted_slack(engine, size, WRITE_ADDS), kind);
}

static int64_t space_for_growth(uint64_t size)
{
    size = MIN(size, INT64_MAX / 4);
    return (int64_t)store_space_for_chunks(size, size / CHUNK_TARGET_SIZE);
}

bool disk_budget_admits_growth(struct engine *engine, uint64_t size)
{
    return admits(engine, space_for_growth(size), WRITE_ADDS);
}

void disk_budget_note_growth(struct engine *engine, uint64_t size)
{
    engine->budget.largest_growth = MAX(engine->budget.largest_growth, space_for_growth(size));
}

size_t disk_budget_spare_raw_size(const struct engine *engine)
{
    return (size_t)MAX(engine->budget.slack + engine->budget.floor - LAST_ROOM, 0) / SHARE_DIVISOR;
}

struct compaction disk_budget_note_start(struct engine *engine)
{
    struct disk_budget *budget = &engine->budget;
    struct heap_sizes heap = heap_sizes(engine->space.heap);
    budget->started_lsn = engine->last_lsn;
    budget->started_gain = budget->gain;
    int64_t unclaimed = budget->slack + budget->surplus + budget->gain -
                        (budget->has_waiters ? MAX(budget->awaited_slack, 0) : 0);
    double dead_limit = (double)MAX(unclaimed, 0) / SHARE_DIVISOR / budget->space_per_raw_byte;
    return (struct compaction){
        .dead_limit = tolerated_dead_size(heap) + (size_t)MIN(dead_limit, (double)heap.stored),
        .dirty_limit = heap.dirty + (size_t)MAX(budget->slack + budget->floor, 0) / SHARE_DIVISOR,
    };
}

void disk_budget_note_cut(struct engine *engine)
{
    engine->budget.cut = heap_sizes(engine->space.heap);
    engine->budget.watermark = 0;
}

void disk_budget_note_end(struct engine *engine, bool stored)
{
    struct disk_budget *budget = &engine->budget;
    if (stored) {
        budget->stored_raw_size = budget->cut.stored + budget->cut.dirty;
        budget->peak_raw_size = budget->cut.live + budget->cut.dirty;
    }
    budget->largest_growth -= budget->largest_growth / SHARE_DIVISOR;
    budget->log_when_due = 0;
    budget->watermark = 0;
}
