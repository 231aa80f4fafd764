#include "server/store_opener.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/require.h"
#include "base/threads/background.h"
#include "engine/persistence/store_access.h"
#include "storage/full_copy_writer.h"

#include <stdio.h>

#define REPORT_INTERVAL_NS NS_PER_SECOND

struct store_opener {
    struct background_task task;
    struct notifier ended;
    char directory[PATH_MAX];
    struct engine *old_engine;
    struct replacement replacement;
    struct engine_options options;
    struct load_progress *progress;
    int64_t reported_at_ns;
    struct engine *engine;
};

static void note_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
    struct store_opener *opener = context;
    atomic_store_explicit(&opener->progress->done, done, memory_order_relaxed);
    atomic_store_explicit(&opener->progress->total, total, memory_order_relaxed);
    int64_t now_ns = clock_steady_ns();
    if (now_ns - opener->reported_at_ns < REPORT_INTERVAL_NS)
        return;
    opener->reported_at_ns = now_ns;
    log_notice("Loading: %s, %.0f%%", stage, 100 * (double)done / (double)MAX(total, MAX(done, 1)));
}

enum status store_replace_and_open(const struct engine_options *options, struct engine *old_engine,
                                   struct replacement replacement, struct engine **opened,
                                   struct error *error)
{
    if (old_engine) {
        enum status status = engine_stop(old_engine, false, error);
        engine_destroy(old_engine);
        if (status != STATUS_OK)
            return status;
        replacement.put_in_force(replacement.context);
    }
    /* A server that may have records to take back keeps their history until replication has its engine. */
    struct engine_options own = *options;
    struct role role;
    role_peek(options->disk, options->directory, &role);
    own.stays_rewindable = role.confirmed_lsn != UINT64_MAX;
    enum status status = engine_open(&own, opened, error);
    if (status != STATUS_OK)
        return status;
    struct store_stats stats;
    engine_store_stats(*opened, &stats);
    full_copy_tidy(options->disk, options->directory, stats.file_set);
    return STATUS_OK;
}

static enum status replace_and_open(void *context, struct error *error)
{
    struct store_opener *opener = context;
    return store_replace_and_open(&opener->options, opener->old_engine, opener->replacement, &opener->engine,
                                  error);
}

struct store_opener *store_opener_start(const struct settings *settings, struct load_progress *progress,
                                        struct engine *old_engine, struct replacement replacement)
{
    struct store_opener *opener = memory_zeroed(1, sizeof *opener);
    opener->options = (struct engine_options){.directory = opener->directory,
                                              .settings = settings->engine,

                                              .progress = note_progress,
                                              .progress_context = opener};
    snprintf(opener->directory, sizeof opener->directory, "%s", settings->dir);
    opener->old_engine = old_engine;
    opener->replacement = replacement;
    opener->progress = progress;
    opener->reported_at_ns = clock_steady_ns();
    struct error error;
    REQUIRE(notifier_open(&opener->ended, &error) == STATUS_OK);
    background_task_start(&opener->task, &opener->ended, replace_and_open, opener);
    return opener;
}

int store_opener_fd(const struct store_opener *opener)
{
    return opener->ended.fd;
}

enum status store_opener_finish(struct store_opener *opener, struct engine **opened, struct error *error)
{
    background_task_await(&opener->task);
    enum status status = opener->task.status;
    if (status == STATUS_OK)
        *opened = opener->engine;
    *error = opener->task.error;
    notifier_close(&opener->ended);
    memory_free(opener);
    return status;
}
