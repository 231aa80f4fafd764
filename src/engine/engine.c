#include "engine/engine.h"

#include "base/allowance.h"
#include "base/memory.h"
#include "base/threads/worker_pool.h"
#include "base/time_units.h"
#include "engine/engine_internal.h"
#include "engine/persistence/loading.h"
#include "storage/store.h"

struct engine_settings engine_default_settings(void)
{
    return (struct engine_settings){.limits = DEFAULT_ENCODING_LIMITS,
                                    .snapshot_interval_ms = 5 * MS_PER_MINUTE,
                                    .history_ms = MS_PER_HOUR,
                                    .history_max_size = GIB};
}

struct store_settings engine_store_settings(const struct engine_settings *settings)
{
    return (struct store_settings){.history_ms = settings->history_ms,
                                   .history_max_size = settings->history_max_size,
                                   .sync_every_second = settings->sync_every_second};
}

void engine_resize_workers(struct engine *engine)
{
    unsigned count = (unsigned)engine->settings.worker_count;
    if (engine->scheduler.workers)
        worker_pool_resize(engine->scheduler.workers, count ? count : MIN(allowance_cores(""), WORKER_LIMIT));
}

void engine_configure(struct engine *engine, const struct engine_settings *settings)
{
    struct store_settings old = engine_store_settings(&engine->settings),
                          new = engine_store_settings(settings);
    bool recounts_workers = settings->worker_count != engine->settings.worker_count;
    engine->settings = *settings;
    engine->space.limits = settings->limits;
    /* Each is done only for a change, as counting the cores reads files and the store wakes its threads. */
    if (recounts_workers)
        engine_resize_workers(engine);
    if (engine->store && (old.history_ms != new.history_ms || old.history_max_size != new.history_max_size ||
                          old.sync_every_second != new.sync_every_second))
        store_configure(engine->store, &new);
}

static struct transaction *create_own_transaction(struct engine *engine, enum transaction_role role)
{
    struct transaction *transaction = transaction_create(engine);
    transaction->internal->role = role;
    return transaction;
}

struct engine *engine_create(const struct engine_options *options)
{
    struct engine *engine = memory_zeroed(1, sizeof *engine);
    struct hash_key hash_key;
    if (options->seed) {
        engine->space.random = random_seeded(options->seed);
        random_fill(&engine->space.random, &hash_key, sizeof hash_key);
    } else {
        random_from_system(&engine->space.random, sizeof engine->space.random);
        random_from_system(&hash_key, sizeof hash_key);
    }
    engine_create_data(engine, hash_key);
    engine->clock = options->clock ? options->clock : &system_clock;
    engine->confirmed_lsn = UINT64_MAX;
    engine->progress = options->progress;
    engine->progress_context = options->progress_context;
    engine->replayer = create_own_transaction(engine, ROLE_REPLAY);
    engine->expiry.remover = create_own_transaction(engine, ROLE_EXPIRY);
    engine_configure(engine, &options->settings);
    return engine;
}

void engine_note_durable_lsn(struct engine *engine)
{
    engine->durable_lsn = MIN(store_durable_lsn(engine->store), engine->confirmed_lsn);
}

enum status engine_stop(struct engine *engine, bool snapshot, struct error *error)
{
    enum status status = arrivals_finish(engine, error);
    if (status != STATUS_OK)
        return status;
    snapshots_finish(engine);
    status = store_sync(engine->store, error);
    if (status == STATUS_OK && snapshot) {
        snapshots_take_last(engine);
        status = store_sync(engine->store, error);
    }
    engine_note_durable_lsn(engine);
    return status;
}

void engine_destroy(struct engine *engine)
{
    arrivals_discard(engine);
    engine_drop_data(engine);
    if (engine->store)
        store_close(engine->store);
    transaction_destroy(engine->replayer);
    transaction_destroy(engine->expiry.remover);
    buffer_free(&engine->snapshots.root);
    if (engine->scheduler.spare_job)
        job_destroy(engine->scheduler.spare_job);
    if (engine->scheduler.workers)
        worker_pool_destroy(engine->scheduler.workers);
    memory_free(engine);
}

struct store *engine_store(struct engine *engine)
{
    return engine->store;
}

void engine_listen(struct engine *engine, struct engine_listener listener)
{
    engine->listener = listener;
}

int engine_wakeup_fd(const struct engine *engine)
{
    return store_wakeup_fd(engine->store);
}

int engine_worker_fd(const struct engine *engine)
{
    return worker_pool_wakeup_fd(engine->scheduler.workers);
}

void engine_clear_worker_fd(struct engine *engine)
{
    worker_pool_clear_wakeup(engine->scheduler.workers);
}

void engine_flush_log(struct engine *engine)
{
    store_flush(engine->store);
    engine_note_durable_lsn(engine);
}

void engine_set_paused(struct engine *engine, bool paused)
{
    engine->paused = paused;
}

uint64_t engine_last_lsn(const struct engine *engine)
{
    return engine->last_lsn;
}

uint64_t engine_durable_lsn(const struct engine *engine)
{
    uint64_t lsn = engine->settings.sync_every_second ? engine->last_lsn : store_durable_lsn(engine->store);
    return MIN(lsn, engine->confirmed_lsn);
}

int64_t engine_snapshot_time_ms(const struct engine *engine)
{
    return engine->snapshots.succeeded_ms;
}

void engine_stats(const struct engine *engine, struct engine_stats *stats)
{
    const struct snapshots *snapshots = &engine->snapshots;
    struct heap_sizes heap = heap_sizes(engine->space.heap);
    struct dictionary_stats dictionary = dictionary_stats(engine->space.dictionary);
    *stats = (struct engine_stats){
        .expired_keys = engine->expiry.expired_keys,
        .expired_members = engine->expiry.expired_members,
        .masking_moves = engine->expiry.masking_moves,
        .values_to_free = garbage_count(&engine->garbage) + collector_is_pending(engine->space.dictionary),
        .dictionary_members = dictionary.texts.count,
        .dictionary_size = dictionary.footprint,
        .records_since_snapshot = snapshots->backlog.records,
        .snapshots_ended = snapshots->ended,
        .snapshot_lsn = engine->last_lsn - snapshots->backlog.records,
        .snapshot_duration_ms = snapshots->duration_ms,
        .snapshot_running = snapshots->requested || snapshots->stage != SNAPSHOT_NONE,
        .replay_ms = snapshots->backlog.replay_cost / REPLAY_UNITS_A_MS,
        .disk_full = engine->budget.full,
        .data_size = heap.live + heap.dirty,
        .data_disk_size = (uint64_t)((double)(heap.live + heap.dirty) * engine->budget.space_per_raw_byte),
        .disk_free_size = (uint64_t)engine->budget.available,
        .disk_kept_size = (uint64_t)(engine->budget.available - engine->budget.slack),
        .disk_waits = engine->budget.waits,
        .snapshot_error = snapshots->failed ? snapshots->error.text : NULL,
    };
    for (size_t i = 0; i < DATABASE_COUNT; i++) {
        const struct database *database = engine->databases[i];
        stats->databases[i].keys = hashtable_count(&database->tables[TABLE_KEYS]);
        stats->databases[i].keys_with_deadline = database->keys_with_deadline;
        stats->databases[i].mean_deadline_ms =
            (int64_t)(database->deadline_sum_ms / MAX(database->keys_with_deadline, 1));
    }
}
