#include "storage/store.h"

#include "base/features.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/require.h"
#include "base/time_units.h"
#include "storage/recovery/data_directory.h"
#include "storage/recovery/rewind_finish.h"
#include "storage/recovery/source.h"
#include "storage/snapshot/snapshotter.h"

#include <inttypes.h>

#define FIRST_SPARES_SIZE (2 * MIB)

enum {
    CONTROL_INTERVAL_MS = 500,
};

struct store {
    char *directory;
    struct folder folder;
    struct file lock;
    struct store_signal signal;
    struct control_writer control;
    struct log_space space;
    struct space_thread space_thread;
    struct wal wal;
    struct snapshotter snapshotter;
    struct background_thread upkeep;
    int64_t control_updated_ns;
    struct control opened_with;
    uint64_t timeline;
    uint64_t features;
    uint64_t erased_lsn; /* a snapshot before this one needs log that values were erased from */
};

/* Upkeep: spares, and the control file. It has a thread of its own so that no snapshot can delay it. */

static bool update_control(struct store *store)
{
    struct control_writer *control = &store->control;
    uint64_t durable_lsn = store->wal.durable_lsn;
    if (store->signal.failure != STATUS_OK ||
        (durable_lsn <= control_durable_lsn(control) && !control->note_changed))
        return false;
    struct error error;
    enum status status = control_advance(control, durable_lsn, 0, &error);
    if (status != STATUS_OK)
        store_signal_fail(&store->signal, status, &error);
    return true;
}

static bool tend_space(struct store *store)
{
    bool tended = log_space_tend(&store->space, &store->upkeep.stop);
    log_space_measure(&store->space);
    if (store->space.pressed)
        background_thread_wake(&store->snapshotter.thread);
    return tended;
}

static int upkeep_step(void *context)
{
    struct store *store = context;
    int64_t now_ns = clock_steady_ns();
    int64_t left_ms = CONTROL_INTERVAL_MS - (now_ns - store->control_updated_ns) / NS_PER_MS;
    if (left_ms <= 0) {
        store->control_updated_ns = now_ns;
        update_control(store);
        return BACKGROUND_AGAIN;
    }
    return tend_space(store) ? BACKGROUND_AGAIN : (int)left_ms;
}

/* Opening. */

static enum status create_store(const struct store *store, const struct store_options *options,
                                struct random *random, struct error *error)
{
    REQUIRE(options->first_root.size <= STORE_FIRST_ROOT_LIMIT);
    const struct clock *clock = store->wal.clock;
    struct control control = {
        .identity = {.file_set = 1, .timeline = 1},
        .created_us = clock->wall_us(clock),
        .root_size = options->first_root.size,
        .features = FEATURES_OF_NEW_STORE,
    };
    if (options->seed)
        random_fill(random, control.identity.id.bytes, STORE_ID_SIZE);
    else
        random_from_system(control.identity.id.bytes, STORE_ID_SIZE);
    slice_copy(control.root, options->first_root);
    return data_directory_create_store(&store->folder, &control, error);
}

static enum status finish_rewind(const struct store *store, struct error *error)
{
    enum status status = rewind_finish_log(&store->folder, error);
    if (status != STATUS_OK)
        return status;
    struct name aside;
    struct error trouble;
    if (rewind_finish_tail(&store->folder, &aside, &trouble) != STATUS_OK)
        log_warning("the tail of a rewind may have to wait in %s/" NAME_NEW_TAIL " for the next start: %s",
                    store->directory, trouble.text);
    else if (aside.text[0])
        log_notice("a rewind that was cut short is finished, and its tail is set aside in %s/%s",
                   store->directory, aside.text);
    return STATUS_OK;
}

/* A process that died may have left names that are not durable yet, and a restore the directory's own. */
static enum status sync_names(const struct folder *folder, struct error *error)
{
    enum status status = folder_sync_parent(folder, error);
    return status == STATUS_OK ? folder_sync(folder, error) : status;
}

static enum status open_source(const struct store *store, const struct store_options *options,
                               struct random *random, struct source *source, struct error *error)
{
    enum status status = source_open(source, store->folder.disk, store->directory, error);
    if (status != STATUS_NOT_FOUND)
        return status == STATUS_OK ? sync_names(&store->folder, error) : status;
    source_close(source);
    status = create_store(store, options, random, error);
    return status == STATUS_OK ? source_open(source, store->folder.disk, store->directory, error) : status;
}

static struct recovered_snapshots take_snapshots(struct source *source, struct replay *replay)
{
    struct recovered_snapshots found = {&source->control,   &source->index,
                                        &source->snapshots, replay->snapshot,
                                        replay->facts,      replay->healed ? &replay->damage : NULL};
    replay->facts = NULL;
    return found;
}

/* Nothing was written before this. It makes all that was replayed durable, and only then says so. */
static enum status resume(struct store *store, const struct store_options *options, struct source *source,
                          struct replay *replay, uint64_t seed, struct error *error)
{
    struct control control = source->control;
    enum status status = log_space_open(&store->space, &store->folder, store->wal.clock, &control.identity,
                                        options->segment_size, error);
    if (status == STATUS_OK)
        status = wal_open(&store->wal, &control.identity, replay->snapshot->place, &replay->end,
                          replay->reached.time_us, seed, error);
    if (status == STATUS_OK)
        status = snapshotter_open(&store->snapshotter, &store->wal, take_snapshots(source, replay), error);
    if (status != STATUS_OK)
        return status;
    data_directory_set_aside(&store->folder, &replay->end);
    log_space_measure(&store->space);
    if (replay->healed)
        log_warning("recovered everything up to LSN %" PRIu64 " from snapshot %" PRIu64 " and the log",
                    replay->end.last_lsn, replay->snapshot->number);
    control.durable_lsn = replay->end.last_lsn;
    control.snapshot = MAX(control.snapshot, replay->snapshot->number);
    if (store->space.last_erased >= replay->snapshot->place.segment)
        store->erased_lsn = replay->end.last_lsn;
    store->opened_with = control;
    store->timeline = control.identity.timeline;
    store->features = control.features;
    return control_writer_open(&store->control, &store->folder, &control, error);
}

/* What a start took that was cut short in its first snapshot, and which the next need not find free: the
 * chunks, which are collected first, their last transaction, and the log's first spares. */
static uint64_t room_of_earlier_try(const struct source *source)
{
    const struct lmdb_index *index = &source->index;
    uint64_t newest = source->snapshots.items[source->snapshots.count - 1].number, size = 0;
    for (size_t i = 0; i < index->blob_count && !index->damaged; i++)
        if (index->blobs[i].key.kind == BLOB_CHUNK &&
            index->blobs[i].key.id >> CHUNK_ID_SNAPSHOT_SHIFT > newest)
            size += index->blobs[i].piece_count * index->page_size;
    if (size == 0)
        return 0;
    uint64_t uncommitted = index->file_size - MIN(index->file_size, index->page_count * index->page_size);
    uint64_t spares = data_directory_free_placeholders(&source->folder, true);
    return size + MIN(uncommitted, SNAPSHOT_TRANSACTION_SIZE) + MIN(spares, FIRST_SPARES_SIZE);
}

static enum status check_room(const struct store_options *options, const struct store_consumer *consumer,
                              const struct source *source, struct error *error)
{
    uint64_t available;
    enum status status = folder_space(&source->folder, &available, error);
    return status == STATUS_OK
               ? options->check_room(consumer->context, available + room_of_earlier_try(source), error)
               : status;
}

static enum status recover(struct store *store, const struct store_options *options,
                           const struct store_consumer *consumer, struct error *error)
{
    uint64_t seed = options->seed;
    if (seed == 0)
        random_from_system(&seed, sizeof seed);
    struct random random = random_seeded(seed);
    struct source source = {0};
    struct replay replay = {0};
    enum status status = finish_rewind(store, error);
    if (status == STATUS_OK)
        status = open_source(store, options, &random, &source, error);
    if (status == STATUS_OK)
        status = source_replay(&source, MOMENT_LATEST, consumer,
                               options->without_threads ? 1 : STORE_LOAD_THREAD_LIMIT, &replay, error);
    if (status == STATUS_OK && !source.control.features && options->check_room)
        status = check_room(options, consumer, &source, error);
    if (status == STATUS_OK)
        status = resume(store, options, &source, &replay, random_next(&random), error);
    memory_free(replay.facts);
    source_close(&source);
    if (status != STATUS_DAMAGED)
        return status;
    struct error damage = *error;
    return error_set(
        error, status,
        "the store is damaged: %s. Nothing was changed. Restore a backup, or copy out what is left "
        "with `venn-backup salvage %s NEW_DIR`",
        damage.text, store->directory);
}

/* Each is started before any thread that wakes it. */
static enum status start_threads(struct store *store, struct error *error)
{
    enum status status = snapshotter_start(&store->snapshotter, error);
    if (status == STATUS_OK)
        status = background_thread_start(&store->upkeep, "venn-upkeep", 0, upkeep_step, store, error);
    if (status == STATUS_OK)
        status = space_thread_start(&store->space_thread, error);
    return status == STATUS_OK ? wal_start(&store->wal, error) : status;
}

enum status store_open(const struct store_options *options, const struct store_consumer *consumer,
                       struct store **opened, struct error *error)
{
    REQUIRE(options->segment_size % DISK_BLOCK_SIZE == 0 && options->segment_size != SEGMENT_FIRST_OFFSET);
    struct store *store = memory_zeroed(1, sizeof *store);
    store->directory = memory_copy_text(options->directory);
    store->folder = folder_at(options->disk, store->directory);
    store->wal.space = &store->space;
    space_thread_open(&store->space_thread, &store->space, &store->signal);
    store->wal.space_thread = &store->space_thread;
    store->wal.control = &store->control;
    store->wal.signal = &store->signal;
    store->wal.upkeep = &store->upkeep;
    store->wal.clock = options->clock ? options->clock : &system_clock;

    enum status status = store_signal_open(&store->signal, error);
    if (status == STATUS_OK)
        status = snapshot_writer_check_library(error);
    if (status == STATUS_OK)
        status = data_directory_claim(&store->folder, &store->lock, error);
    if (status == STATUS_OK)
        status = recover(store, options, consumer, error);
    if (status == STATUS_OK) {
        store_keep_rewindable(store, options->stays_rewindable ? 0 : UINT64_MAX);
        store_configure(store, &options->settings);
    }
    if (status == STATUS_OK && !options->without_threads)
        status = start_threads(store, error);
    if (status != STATUS_OK) {
        store_close(store);
        return status;
    }
    *opened = store;
    return STATUS_OK;
}

enum status store_sync(struct store *store, struct error *error)
{
    wal_flush(&store->wal);
    enum status status = wal_wait(&store->wal, store->wal.last_lsn, error);
    if (status != STATUS_OK)
        return status;
    status = control_advance(&store->control, store->wal.last_lsn, 0, error);
    if (status != STATUS_OK)
        store_signal_fail(&store->signal, status, error);
    return status;
}

uint64_t store_features(const struct store *store)
{
    return store->features;
}

enum status store_add_features(struct store *store, uint64_t features, struct error *error)
{
    enum status status = control_advance(&store->control, store->wal.durable_lsn, 0, error);
    if (status == STATUS_OK)
        status = control_add_features(&store->control, features, error);
    if (status != STATUS_OK) {
        store_signal_fail(&store->signal, status, error);
        return status;
    }
    store->features |= features;
    snapshotter_release_history(&store->snapshotter);
    return STATUS_OK;
}

void store_scrub(struct store *store)
{
    snapshotter_scrub(&store->snapshotter);
}

void store_close(struct store *store)
{
    background_thread_stop(&store->upkeep);
    space_thread_close(&store->space_thread);
    snapshotter_close(&store->snapshotter);
    wal_close(&store->wal);
    log_space_close(&store->space);
    control_writer_close(&store->control);
    store_signal_close(&store->signal);
    file_close(&store->lock);
    memory_free(store->directory);
    memory_free(store);
}

void store_configure(struct store *store, const struct store_settings *settings)
{
    store->wal.relaxed = settings->sync_every_second;
    background_thread_wake(&store->wal.thread);
    snapshotter_configure(&store->snapshotter, settings);
}

int store_wakeup_fd(const struct store *store)
{
    return store->signal.notifier.fd;
}

enum status store_poll(struct store *store, struct error *error)
{
    store_signal_clear(&store->signal);
    space_thread_poll(&store->space_thread);
    /* Spares that were just made are about to be reserved. */
    if (!store->space_thread.is_asking && store->space_thread.turns_left == 0)
        log_space_shed(&store->space, store->wal.charged);
    return store_signal_failure(&store->signal, error);
}

enum status store_reserve(struct store *store, size_t size, bool only_removes, uint64_t *held)
{
    return wal_reserve(&store->wal, size, only_removes, held);
}

bool store_reserve_must_wait(struct store *store, size_t size, bool only_removes)
{
    return wal_find_room(&store->wal, size, only_removes, 0) == STATUS_BUSY;
}

enum status store_reserve_at_once(struct store *store, size_t size, bool only_removes, uint64_t *held)
{
    enum status status;
    while ((status = store_reserve(store, size, only_removes, held)) == STATUS_BUSY && !store->space.full)
        store_await_space(store);
    return status == STATUS_BUSY ? STATUS_NO_SPACE : status;
}

void store_release(struct store *store, uint64_t *held)
{
    wal_release(&store->wal, 0, held);
}

void store_release_unused(struct store *store, uint64_t before, size_t size, uint64_t *held)
{
    uint64_t needed = before + (size ? log_space_charge(size) : 0) + (before ? 0 : LOG_BATCH_CHARGE);
    wal_release(&store->wal, MIN(needed, *held), held);
}

uint64_t store_append(struct store *store, struct slice record)
{
    REQUIRE(record.size <= STORE_RECORD_LIMIT);
    return wal_append(&store->wal, record);
}

uint64_t store_append_buffer(struct store *store, struct buffer *record)
{
    REQUIRE(record->size <= STORE_RECORD_LIMIT);
    return wal_append_buffer(&store->wal, record);
}

void store_flush(struct store *store)
{
    space_thread_end_use(&store->space_thread);
    wal_flush(&store->wal);
}

bool store_write_is_quick(const struct store *store)
{
    return wal_write_is_quick(&store->wal);
}

uint64_t store_flush_quietly(struct store *store)
{
    return wal_flush_quietly(&store->wal);
}

void store_write_log(struct store *store, uint64_t lsn)
{
    wal_write_through(&store->wal, lsn);
}

uint64_t store_last_lsn(const struct store *store)
{
    return store->wal.last_lsn;
}

uint64_t store_durable_lsn(const struct store *store)
{
    return store->wal.durable_lsn;
}

bool store_log_is_behind(const struct store *store)
{
    return wal_is_behind(&store->wal);
}

struct store_space store_space(struct store *store)
{
    return snapshotter_space(&store->snapshotter);
}

bool store_space_is_fresh(struct store *store)
{
    return space_thread_has_measured(&store->space_thread);
}

bool store_is_asking_for_space(const struct store *store)
{
    return store->space_thread.is_asking;
}

void store_await_space(struct store *store)
{
    space_thread_await(&store->space_thread);
}

void store_measure_space(struct store *store)
{
    log_space_measure(&store->space);
}

uint64_t store_space_for_chunks(uint64_t raw_size, uint64_t count)
{
    return snapshot_writer_space_for(raw_size, count);
}

uint64_t store_log_charges(const struct store *store)
{
    return store->wal.charged;
}

uint64_t store_log_room(const struct store *store)
{
    uint64_t limit = store->space.limit;
    return limit - MIN(limit, store->wal.charged + store->space.reserve);
}

void store_keep_room(struct store *store, uint64_t size)
{
    atomic_store_explicit(&store->space.kept, size, memory_order_relaxed);
}

void store_press(struct store *store)
{
    if (!atomic_exchange(&store->space.pressed, true))
        background_thread_wake(&store->snapshotter.thread);
}

void store_set_following(struct store *store, bool following)
{
    wal_flush(&store->wal);
    store->wal.following = following;
}

void store_keep_rewindable(struct store *store, uint64_t lsn)
{
    atomic_store_explicit(&store->snapshotter.file.rewindable_lsn, lsn, memory_order_relaxed);
}

void store_set_time(struct store *store, int64_t time_us)
{
    wal_set_time(&store->wal, time_us);
}

struct log_tail *store_log_tail(struct store *store)
{
    return store->wal.writer.tail;
}

struct slice store_first_note(const struct store *store)
{
    return slice_of(store->opened_with.note, store->opened_with.note_size);
}

void store_set_note(struct store *store, struct slice note, uint64_t timeline)
{
    REQUIRE(note.size <= CONTROL_NOTE_LIMIT);
    store->timeline = timeline;
    control_set_note(&store->control, note, timeline);
}

void store_snapshot_begin(struct store *store)
{
    snapshotter_begin(&store->snapshotter);
}

bool store_snapshot_has_room(struct store *store, bool wait)
{
    return snapshotter_has_room(&store->snapshotter, wait);
}

bool store_snapshot_is_behind(const struct store *store)
{
    return atomic_load_explicit(&store->snapshotter.is_behind, memory_order_relaxed);
}

uint64_t store_snapshot_put(struct store *store, struct buffer *chunk)
{
    return snapshotter_put(&store->snapshotter, chunk);
}

void store_snapshot_publish(struct store *store, struct slice root, struct chunk_changes changes)
{
    snapshotter_publish(&store->snapshotter, root, changes);
}

enum status store_snapshot_result(struct store *store, bool wait, struct error *error)
{
    return snapshotter_result(&store->snapshotter, wait, error);
}

bool store_wants_snapshot(struct store *store)
{
    return store->snapshotter.damaged || store->snapshotter.newest_lsn < store->erased_lsn ||
           (store->space.full && store->wal.last_lsn > store->snapshotter.newest_lsn);
}

bool store_step(struct store *store, enum store_thread thread)
{
    REQUIRE(!store->upkeep.started);
    if (thread == STORE_THREAD_LOG)
        return wal_write(&store->wal);
    if (thread == STORE_THREAD_SNAPSHOT)
        return snapshotter_step(&store->snapshotter);
    return space_thread_step(&store->space_thread) || update_control(store) || tend_space(store);
}

void store_stats(struct store *store, struct store_stats *stats)
{
    struct wal_stats log = wal_stats(&store->wal);
    struct snapshot_file_stats newest = snapshotter_stats(&store->snapshotter);
    *stats = (struct store_stats){
        .id = store->control.identity.id,
        .file_set = store->control.identity.file_set,
        .timeline = store->timeline,
        .features = store->features,
        .disk_full = store->space.full,
        .log_raw_bytes = log.raw_bytes,
        .log_written_bytes = log.written_bytes,
        .syncs = log.syncs,
        .sync_total_us = log.sync_total_us,
        .sync_last_us = log.sync_last_us,
        .sync_max_us = log.sync_max_us,
        .snapshot_lsn = newest.lsn,
        .snapshot_time_us = newest.time_us,
        .snapshot_size = newest.size,
        .snapshot_written_bytes = newest.written_bytes,
        .snapshot_count = newest.history.snapshot_count,
        .history_lsn = newest.history.lsn,
        .history_time_us = newest.history.time_us,
        .history_size = newest.history.size,
    };
    log_space_stats(&store->space, &stats->segments, &stats->log_size);
}
