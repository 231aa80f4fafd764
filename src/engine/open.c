/* Opening a store: recovering it, converting it if it is old, and making room first if its disk is too full
 * for a snapshot. */
#include "base/log.h"
#include "base/time_units.h"
#include "engine/engine_internal.h"
#include "engine/persistence/conversion.h"
#include "engine/persistence/loading.h"
#include "engine/persistence/stuck_store.h"
#include "storage/store.h"

#include "base/threads/worker_pool.h"
#include <inttypes.h>

static enum status open_store(struct engine *engine, const struct engine_options *options,
                              struct store_consumer consumer, struct error *error)
{
    struct buffer first_root = {0};
    root_encode(&(struct root){.hash_key = engine->space.heap->hash_key, .id_limit = 1}, &first_root);
    struct store_options store_options = {.directory = options->directory,
                                          .settings = engine_store_settings(&options->settings),
                                          .first_root = buffer_slice(&first_root),
                                          .clock = options->clock,
                                          .disk = options->disk,
                                          .seed = options->seed,
                                          .without_threads = options->without_threads,
                                          .segment_size = options->segment_size,
                                          .stays_rewindable = options->stays_rewindable,
                                          .check_room = conversion_check_room};
    struct store *store = NULL;
    enum status status = store_open(&store_options, &consumer, &store, error);
    buffer_free(&first_root);
    if (status != STATUS_OK)
        return status;
    engine->store = store;
    engine->replayed_erased = false;
    engine->last_lsn = engine->durable_lsn = store_last_lsn(store);
    engine->snapshots.ended_ns = clock_steady_ns();
    struct store_stats stats;
    store_stats(store, &stats);
    engine->snapshots.succeeded_ms = stats.snapshot_time_us / US_PER_MS;
    engine->budget.space_per_raw_byte = 1;
    disk_budget_update(engine);
    return conversion_finish(engine, options->directory, error);
}

static enum status prepare_for_jobs(struct engine *engine, const struct engine_options *options,
                                    struct error *error)
{
    if (options->without_threads) {
        engine->scheduler.pauses = &engine->space.random;
        return STATUS_OK;
    }
    enum status status = worker_pool_create(&engine->scheduler.workers, error);
    engine_resize_workers(engine);
    return status;
}

/* Why a store of Venn 0.1.0 was refused. */
struct shortage {
    uint64_t need;        /* 0 unless it was for lack of room */
    bool log_is_at_fault; /* that since its last snapshot is far larger than a new one would be */
};

static enum status open_engine(const struct engine_options *options, struct engine **opened,
                               struct shortage *shortage, struct error *error)
{
    struct engine *engine = engine_create(options);
    enum status status = prepare_for_jobs(engine, options, error);
    if (status == STATUS_OK)
        status = open_store(engine, options, engine_consumer(engine), error);
    *shortage = (struct shortage){engine->lacked_room, engine->loaded_log_size >= 2 * engine->lacked_room};
    if (status == STATUS_OK)
        *opened = engine;
    else
        engine_destroy(engine);
    return status;
}

static enum status make_room(const struct engine_options *options, uint64_t need, struct error *error)
{
    enum status status = stuck_store_make_room(options, need, error);
    if (status == STATUS_OK)
        log_warning(
            "The disk had no room for a snapshot, so the log has given up spare space and writes that "
            "were overwritten later. All the data is there, but its history may not be");
    return status;
}

/* Making room costs the history and the way back to Venn 0.1.0. So it is only for one who keeps no history,
 * or whom that release has left stuck behind a log that it could not replace. */
static enum status convert_on_full_disk(const struct engine_options *options, struct engine **opened,
                                        struct shortage shortage, struct error *error)
{
    struct error lack = *error;
    bool may_erase = options->settings.history_ms == 0 || shortage.log_is_at_fault;
    enum status status = may_erase ? make_room(options, shortage.need, error) : STATUS_NO_SPACE;
    if (status != STATUS_NO_SPACE)
        return status == STATUS_OK ? open_engine(options, opened, &shortage, error) : status;
    return error_set(
        error, status,
        "%s holds a store of Venn 0.1.0: %s. Nothing was changed. Free some space, or convert it onto "
        "another disk with `venn-backup restore %s NEW_DIR`",
        options->directory, lack.text, options->directory);
}

enum status engine_open(const struct engine_options *options, struct engine **opened, struct error *error)
{
    struct shortage shortage;
    enum status status = open_engine(options, opened, &shortage, error);
    if (status != STATUS_OK)
        return shortage.need ? convert_on_full_disk(options, opened, shortage, error) : status;
    uint64_t need = stuck_store_need(*opened);
    if (need == 0)
        return STATUS_OK;
    engine_destroy(*opened);
    *opened = NULL;
    if (make_room(options, need, error) != STATUS_OK)
        log_warning("The disk has no room for a snapshot, and the log cannot give it: %s. Free %" PRIu64
                    " MiB there, or move the data with `venn-backup restore %s NEW_DIR`",
                    error->text, howmany(need, MIB), options->directory);
    return open_engine(options, opened, &shortage, error);
}
