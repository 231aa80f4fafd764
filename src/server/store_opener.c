#include "server/store_opener.h"

#include "base/background.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/require.h"
#include "engine/persistence/store_access.h"
#include "storage/full_copy_writer.h"

#include <stdio.h>

#define REPORT_INTERVAL_NS NS_PER_SECOND

struct store_opener {
    struct background_task task;
    struct notifier ended;
    char directory[PATH_MAX];
    struct replacement replacement;
    struct engine_options options;
    struct load_progress *progress;
    int64_t reported_at_ns;
    struct engine *engine;
};

static void note_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
    struct store_opener *store_opener = context;
    atomic_store_explicit(&store_opener->progress->done, done, memory_order_relaxed);
    atomic_store_explicit(&store_opener->progress->total, total, memory_order_relaxed);
    int64_t now_ns = clock_steady_ns();
    if (now_ns - store_opener->reported_at_ns < REPORT_INTERVAL_NS)
        return;
    store_opener->reported_at_ns = now_ns;
    log_notice("Loading: %s, %.0f%%", stage, 100 * (double)done / (double)MAX(total, MAX(done, 1)));
}

static enum status replace_and_open(void *context, struct error *error)
{
    struct store_opener *store_opener = context;
    const struct replacement *replacement = &store_opener->replacement;
    if (replacement->old_engine) {
        enum status status = engine_stop(replacement->old_engine, false, error);
        engine_destroy(replacement->old_engine);
        if (status != STATUS_OK)
            return status;
        replacement->put_in_force(replacement->context);
    }
    enum status status = engine_open(&store_opener->options, &store_opener->engine, error);
    if (status != STATUS_OK)
        return status;
    struct store_stats stats;
    engine_store_stats(store_opener->engine, &stats);
    full_copy_tidy(store_opener->directory, stats.file_set);
    return STATUS_OK;
}

struct store_opener *store_opener_start(const struct settings *settings, struct load_progress *progress,
                                        struct replacement replacement)
{
    struct store_opener *store_opener = memory_zeroed(1, sizeof *store_opener);
    store_opener->options = (struct engine_options){.directory = store_opener->directory,
                                                    .settings = settings->engine,
                                                    .progress = note_progress,
                                                    .progress_context = store_opener};
    snprintf(store_opener->directory, sizeof store_opener->directory, "%s", settings->dir);
    store_opener->replacement = replacement;
    store_opener->progress = progress;
    store_opener->reported_at_ns = clock_steady_ns();
    struct error error;
    REQUIRE(notifier_open(&store_opener->ended, &error) == STATUS_OK);
    background_task_start(&store_opener->task, &store_opener->ended, replace_and_open, store_opener);
    return store_opener;
}

int store_opener_fd(const struct store_opener *store_opener)
{
    return store_opener->ended.fd;
}

enum status store_opener_finish(struct store_opener *store_opener, struct engine **opened,
                                struct error *error)
{
    background_task_await(&store_opener->task);
    enum status status = store_opener->task.status;
    if (status == STATUS_OK)
        *opened = store_opener->engine;
    *error = store_opener->task.error;
    notifier_close(&store_opener->ended);
    memory_free(store_opener);
    return status;
}
