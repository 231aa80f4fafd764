#include "storage/snapshot/snapshotter.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/require.h"
#include "base/time_units.h"
#include "storage/common/reserve_file.h"
#include "storage/snapshot/snapshot_upkeep_internal.h"

#include <stdlib.h>

/* Past the first the snapshot's own steps pause. Past the second writers do, whose changes add to the queue.
 */
#define QUEUE_TARGET (2 * MIB)
#define QUEUE_LIMIT (8 * MIB)
/* Another process may take the reserve file's space while it is lent, so it is risked only to free this much.
 */
#define WORTH_THE_RESERVE_FILE (4 * MIB)
#define SCRUB_STEP_SIZE (32 * MIB)

enum {
    NICENESS = 5,
    IDLE_CHECK_MS = 250,
    COLLECTION_RETRY_US = US_PER_SECOND,
    SCRUB_STEP_REST_US = 10 * US_PER_SECOND,
    SCRUB_PASS_REST_US = 10 * US_PER_MINUTE,
};

/* Called with the mutex, or before there is a thread. */
static void show_stats(struct snapshotter *snapshotter)
{
    snapshotter->stats = snapshotter->file.stats;
    snapshotter->shown_covered_length = snapshotter->covered_length;
    snapshotter->damaged = snapshotter->file.damaged;
    snapshotter->newest_lsn = snapshotter->file.stats.lsn;
}

enum status snapshotter_open(struct snapshotter *snapshotter, struct wal *wal,
                             struct recovered_snapshots found, struct error *error)
{
    pthread_mutex_init(&snapshotter->mutex, NULL);
    pthread_cond_init(&snapshotter->progressed, NULL);
    snapshotter->wal = wal;
    snapshotter->scrubbed_us = wal->clock->wall_us(wal->clock);
    enum status status = snapshot_file_open(&snapshotter->file, wal->space->folder, wal->space, found,
                                            &snapshotter->next_number, error);
    show_stats(snapshotter);
    return status;
}

static void free_chunk(struct queued_chunk *chunk)
{
    buffer_free(&chunk->bytes);
    memory_free(chunk);
}

void snapshotter_close(struct snapshotter *snapshotter)
{
    background_thread_stop(&snapshotter->thread);
    while (snapshotter->first) {
        struct queued_chunk *chunk = snapshotter->first;
        snapshotter->first = chunk->next;
        free_chunk(chunk);
    }
    snapshot_free(&snapshotter->snapshot);
    snapshot_file_close(&snapshotter->file);
}

/* The snapshot thread's side. */

static void collect(struct snapshotter *snapshotter)
{
    struct log_space *space = snapshotter->wal->space;
    pthread_mutex_lock(&snapshotter->mutex);
    struct store_settings settings = snapshotter->settings;
    bool pressed = atomic_exchange(&space->pressed, false);
    snapshotter->must_collect = false;
    snapshotter->collecting = true;
    pthread_mutex_unlock(&snapshotter->mutex);

    const struct clock *clock = snapshotter->wal->clock;
    int64_t now_us = clock->wall_us(clock);
    if (snapshotter->collection_failed && (snapshotter->file.stats.free_space >= WORTH_THE_RESERVE_FILE ||
                                           snapshotter->file.stats.space < RESERVE_FILE_SIZE))
        reserve_file_lend(snapshotter->file.folder);
    log_space_measure(space);
    struct error error;
    enum status status = snapshot_file_collect(&snapshotter->file, &settings, now_us, pressed, &error);
    reserve_file_keep(snapshotter->file.folder);
    bool failed = status != STATUS_OK && status != STATUS_BUSY;
    if (failed && !snapshotter->collection_failed)
        log_warning("old snapshots cannot be removed for now: %s", error.text);
    snapshotter->collection_failed = failed;
    snapshotter->retry_us = status == STATUS_OK ? 0 : now_us + COLLECTION_RETRY_US;
    log_space_measure(space);

    pthread_mutex_lock(&snapshotter->mutex);
    show_stats(snapshotter);
    snapshotter->squeezed |= pressed;
    snapshotter->collecting = false;
    pthread_mutex_unlock(&snapshotter->mutex);
    store_signal_post(snapshotter->wal->signal);
}

static bool collect_if_due(struct snapshotter *snapshotter, bool asked)
{
    const struct clock *clock = snapshotter->wal->clock;
    int64_t now_us = clock->wall_us(clock);
    struct log_space *space = snapshotter->wal->space;
    const struct history_stats *history = &snapshotter->file.stats.history;
    if (snapshotter->squeezed)
        space->pressed = false;
    /* A retry that lies far ahead means that the clock was set back. */
    int64_t wait_us = snapshotter->retry_us - now_us;
    bool retry = snapshotter->retry_us != 0 && (wait_us <= 0 || wait_us > COLLECTION_RETRY_US);
    bool crowded =
        snapshotter->retry_us == 0 && !snapshotter->file.damaged && history->size > log_space_slack(space);
    bool is_due = history->held_until_lsn ? snapshotter->file.rewindable_lsn >= history->held_until_lsn
                                          : crowded || now_us >= history->due_us;
    if (!asked && !retry && !space->pressed && (!is_due || snapshotter->file.keeps_history))
        return false;
    collect(snapshotter);
    return true;
}

static bool scrub_if_due(struct snapshotter *snapshotter, bool asked)
{
    const struct clock *clock = snapshotter->wal->clock;
    int64_t now_us = clock->wall_us(clock);
    int64_t rest_us = snapshotter->next_scrub_id ? SCRUB_STEP_REST_US : SCRUB_PASS_REST_US;
    if (!asked && llabs(now_us - snapshotter->scrubbed_us) < rest_us)
        return false;
    if (asked)
        snapshotter->next_scrub_id = 0;
    if (snapshotter->file.damaged ||
        !snapshot_file_scrub(&snapshotter->file, &snapshotter->next_scrub_id,
                             asked ? UINT64_MAX : SCRUB_STEP_SIZE, &snapshotter->has_begun))
        snapshotter->next_scrub_id = 0;
    snapshotter->scrubbed_us = now_us;

    pthread_mutex_lock(&snapshotter->mutex);
    show_stats(snapshotter);
    snapshotter->must_scrub &= !asked;
    pthread_mutex_unlock(&snapshotter->mutex);
    pthread_cond_signal(&snapshotter->progressed);
    return true;
}

static void write_chunk(struct snapshotter *snapshotter, struct queued_chunk *chunk)
{
    if (snapshotter->outcome == STATUS_OK) {
        snapshotter->outcome = snapshot_file_put(&snapshotter->file, chunk->id, buffer_slice(&chunk->bytes),
                                                 &snapshotter->error);
    }
    size_t size = chunk->bytes.capacity, raw_size = chunk->bytes.size;
    free_chunk(chunk);
    log_space_measure(snapshotter->wal->space);
    pthread_mutex_lock(&snapshotter->mutex);
    snapshotter->taken_size += raw_size;
    snapshotter->queued_bytes -= size;
    bool tell = snapshotter->wants_room && snapshotter->queued_bytes <= QUEUE_TARGET / 2;
    snapshotter->wants_room &= !tell;
    if (snapshotter->queued_bytes < QUEUE_LIMIT)
        tell |= atomic_exchange(&snapshotter->is_behind, false);
    pthread_mutex_unlock(&snapshotter->mutex);
    pthread_cond_signal(&snapshotter->progressed);
    if (tell)
        store_signal_post(snapshotter->wal->signal);
}

static enum status publish(struct snapshotter *snapshotter, struct error *error)
{
    struct wal *wal = snapshotter->wal;
    struct snapshot *snapshot = &snapshotter->snapshot;
    /* Even a snapshot that has failed waits, so that its mark can't be taken for the next one's. */
    struct wal_mark mark;
    enum status status = wal_wait_for_mark(wal, &mark, error);
    snapshot->place = mark.place;
    if (status != STATUS_OK || snapshotter->outcome != STATUS_OK)
        return status != STATUS_OK ? status : snapshotter->outcome;
    status = snapshot_file_publish(&snapshotter->file, snapshot, error);
    if (status != STATUS_OK)
        return status;
    snapshotter->covered_length = mark.length;
    status = control_advance(wal->control, wal->durable_lsn, snapshot->number, error);
    if (status != STATUS_OK)
        store_signal_fail(wal->signal, status, error);
    return STATUS_OK;
}

static void end_snapshot(struct snapshotter *snapshotter)
{
    snapshotter->outcome = publish(snapshotter, &snapshotter->error);
    snapshot_free(&snapshotter->snapshot);
    bool failed = snapshotter->outcome != STATUS_OK;
    /* A failure is told once its remains are gone; a success need not wait for the collection. */
    if (failed) {
        snapshot_file_abandon(&snapshotter->file, snapshotter->outcome, &snapshotter->error);
        if (snapshotter->outcome == STATUS_NO_SPACE)
            snapshotter->wal->space->pressed = true;
        collect(snapshotter);
    }
    pthread_mutex_lock(&snapshotter->mutex);
    show_stats(snapshotter);
    snapshotter->must_collect |= !failed;
    snapshotter->squeezed &= failed;
    snapshotter->taken_size = 0;
    snapshotter->has_begun = false;
    snapshotter->phase = SNAPSHOT_ENDED;
    pthread_mutex_unlock(&snapshotter->mutex);
    pthread_cond_signal(&snapshotter->progressed);
    store_signal_post(snapshotter->wal->signal);
}

/* Once the snapshot's chunks are known. That of an emptied store always is, as nothing else may be left. */
static bool is_worth_the_reserve_file(struct snapshotter *snapshotter)
{
    uint64_t shared = snapshot_file_shared_size(&snapshotter->file, &snapshotter->snapshot);
    uint64_t freed =
        snapshotter->wal->length - snapshotter->covered_length + snapshotter->file.stats.size - shared;
    return freed >= WORTH_THE_RESERVE_FILE || shared < RESERVE_FILE_SIZE;
}

bool snapshotter_step(struct snapshotter *snapshotter)
{
    /* What is owed from the last snapshot comes first, or a run of them would never be collected. */
    pthread_mutex_lock(&snapshotter->mutex);
    bool asked = snapshotter->must_collect;
    pthread_mutex_unlock(&snapshotter->mutex);
    bool may_collect = !snapshotter->file.writing && snapshotter->wal->signal->failure == STATUS_OK;
    if (may_collect && collect_if_due(snapshotter, asked))
        return true;

    pthread_mutex_lock(&snapshotter->mutex);
    bool idle = snapshotter->phase == SNAPSHOT_NONE, publishing = snapshotter->phase == SNAPSHOT_PUBLISHING;
    bool must_scrub = snapshotter->must_scrub;
    /* A snapshot that cannot fit would only let another process take the reserve file's space. So on a full
     * disk, wait until it shows whether it is small. */
    const struct log_space *space = snapshotter->wal->space;
    bool sizing = (space->full || space->available < RESERVE_FILE_SIZE) && !snapshotter->file.writing;
    bool is_small = publishing && snapshotter->queued_bytes <= 2 * RESERVE_FILE_SIZE;
    bool waits = sizing && !publishing && snapshotter->queued_bytes < QUEUE_TARGET;
    struct queued_chunk *chunk = waits ? NULL : snapshotter->first;
    if (chunk)
        snapshotter->first = chunk->next;
    pthread_mutex_unlock(&snapshotter->mutex);
    if (idle)
        return scrub_if_due(snapshotter, must_scrub);
    if (sizing && is_small && is_worth_the_reserve_file(snapshotter))
        reserve_file_lend(snapshotter->file.folder);
    if (chunk)
        write_chunk(snapshotter, chunk);
    else if (publishing)
        end_snapshot(snapshotter);
    return chunk || publishing;
}

static int thread_step(void *context)
{
    struct snapshotter *snapshotter = context;
    bool had_work = snapshotter->has_work;
    snapshotter->has_work = snapshotter_step(snapshotter);
    if (had_work && !snapshotter->has_work && !snapshotter->file.writing)
        memory_trim_thread();
    return snapshotter->has_work ? BACKGROUND_AGAIN : IDLE_CHECK_MS;
}

enum status snapshotter_start(struct snapshotter *snapshotter, struct error *error)
{
    return background_thread_start(&snapshotter->thread, "venn-snapshot", NICENESS, thread_step, snapshotter,
                                   error);
}

/* The data thread's side. */

/* Called with the mutex. */
static void wait_for_progress(struct snapshotter *snapshotter)
{
    if (snapshotter->thread.started) {
        pthread_cond_wait(&snapshotter->progressed, &snapshotter->mutex);
        return;
    }
    pthread_mutex_unlock(&snapshotter->mutex);
    snapshotter_step(snapshotter);
    pthread_mutex_lock(&snapshotter->mutex);
}

void snapshotter_configure(struct snapshotter *snapshotter, const struct store_settings *settings)
{
    pthread_mutex_lock(&snapshotter->mutex);
    snapshotter->settings = *settings;
    snapshotter->must_collect = true;
    pthread_mutex_unlock(&snapshotter->mutex);
    background_thread_wake(&snapshotter->thread);
}

void snapshotter_release_history(struct snapshotter *snapshotter)
{
    snapshotter->file.keeps_history = false;
    background_thread_wake(&snapshotter->thread);
}

static void change_phase(struct snapshotter *snapshotter, enum snapshot_phase from, enum snapshot_phase to)
{
    pthread_mutex_lock(&snapshotter->mutex);
    REQUIRE(snapshotter->phase == from);
    snapshotter->phase = to;
    pthread_mutex_unlock(&snapshotter->mutex);
}

void snapshotter_begin(struct snapshotter *snapshotter)
{
    change_phase(snapshotter, SNAPSHOT_NONE, SNAPSHOT_FILLING);
    snapshotter->has_begun = true;
    uint64_t number = snapshotter->next_number++;
    snapshotter->outcome = STATUS_OK;
    snapshotter->next_chunk_id = number << CHUNK_ID_SNAPSHOT_SHIFT;
    snapshotter->snapshot = (struct snapshot){
        .number = number, .lsn = snapshotter->wal->last_lsn, .time_us = wal_mark(snapshotter->wal)};
}

bool snapshotter_has_room(struct snapshotter *snapshotter, bool wait)
{
    pthread_mutex_lock(&snapshotter->mutex);
    while (wait && snapshotter->queued_bytes >= QUEUE_TARGET)
        wait_for_progress(snapshotter);
    bool has_room = snapshotter->queued_bytes < QUEUE_TARGET;
    snapshotter->wants_room |= !has_room;
    pthread_mutex_unlock(&snapshotter->mutex);
    return has_room;
}

uint64_t snapshotter_put(struct snapshotter *snapshotter, struct buffer *chunk)
{
    REQUIRE(chunk->size <= STORE_CHUNK_LIMIT);
    uint64_t id = snapshotter->next_chunk_id++;
    struct queued_chunk *queued = memory_allocate(sizeof *queued);
    *queued = (struct queued_chunk){.id = id, .bytes = *chunk};
    *chunk = (struct buffer){0};
    pthread_mutex_lock(&snapshotter->mutex);
    REQUIRE(snapshotter->phase == SNAPSHOT_FILLING);
    *(snapshotter->first ? &snapshotter->last->next : &snapshotter->first) = queued;
    snapshotter->last = queued;
    snapshotter->queued_bytes += queued->bytes.capacity;
    snapshotter->is_behind = snapshotter->queued_bytes >= QUEUE_LIMIT;
    pthread_mutex_unlock(&snapshotter->mutex);
    background_thread_wake(&snapshotter->thread);
    return id;
}

void snapshotter_publish(struct snapshotter *snapshotter, struct slice root, struct chunk_changes changes)
{
    REQUIRE(root.size <= STORE_ROOT_LIMIT);
    struct snapshot *snapshot = &snapshotter->snapshot;
    snapshot_set_root(snapshot, root);
    snapshot->chunks = memory_allocate((changes.count + 1) * sizeof *changes.lines);
    snapshot->chunk_count = changes.count;
    slice_copy(snapshot->chunks, slice_of(changes.lines, changes.count * sizeof *changes.lines));
    change_phase(snapshotter, SNAPSHOT_FILLING, SNAPSHOT_PUBLISHING);
    background_thread_wake(&snapshotter->thread);
}

enum status snapshotter_result(struct snapshotter *snapshotter, bool wait, struct error *error)
{
    pthread_mutex_lock(&snapshotter->mutex);
    while (wait && snapshotter->phase == SNAPSHOT_PUBLISHING)
        wait_for_progress(snapshotter);
    bool ended = snapshotter->phase == SNAPSHOT_ENDED;
    if (ended)
        snapshotter->phase = SNAPSHOT_NONE;
    pthread_mutex_unlock(&snapshotter->mutex);
    if (!ended)
        return STATUS_BUSY;
    if (snapshotter->outcome != STATUS_OK)
        *error = snapshotter->error;
    return snapshotter->outcome;
}

void snapshotter_scrub(struct snapshotter *snapshotter)
{
    pthread_mutex_lock(&snapshotter->mutex);
    REQUIRE(snapshotter->phase == SNAPSHOT_NONE);
    snapshotter->must_scrub = true;
    background_thread_wake(&snapshotter->thread);
    while (snapshotter->must_scrub)
        wait_for_progress(snapshotter);
    pthread_mutex_unlock(&snapshotter->mutex);
}

struct snapshot_file_stats snapshotter_stats(struct snapshotter *snapshotter)
{
    pthread_mutex_lock(&snapshotter->mutex);
    struct snapshot_file_stats stats = snapshotter->stats;
    pthread_mutex_unlock(&snapshotter->mutex);
    return stats;
}

struct store_space snapshotter_space(struct snapshotter *snapshotter)
{
    const struct log_space *log_space = snapshotter->wal->space;
    const struct snapshot_file_stats *stats = &snapshotter->stats;
    pthread_mutex_lock(&snapshotter->mutex);
    uint64_t reusable = stats->keeps_free_space ? stats->free_space : 0;
    bool is_stored = snapshotter->phase == SNAPSHOT_ENDED && snapshotter->outcome == STATUS_OK;
    uint64_t committed = snapshotter->taken_size - MIN(snapshotter->taken_size, SNAPSHOT_TRANSACTION_SIZE);
    struct store_space space = {
        .available = log_space->available,
        .reusable = reusable,
        .surplus = snapshotter->squeezed ? 0 : stats->history.size + stats->free_space - reusable,
        .log = snapshotter->wal->length - snapshotter->shown_covered_length,
        .snapshot = stats->space,
        .taken = is_stored ? UINT64_MAX : committed,
        .collecting = snapshotter->must_collect || snapshotter->collecting ||
                      (log_space->pressed && !snapshotter->squeezed),
    };
    pthread_mutex_unlock(&snapshotter->mutex);
    return space;
}
