#include "server/store_opener.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/require.h"
#include "storage/full_copy_writer.h"
#include "storage/store.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define REPORT_INTERVAL_NS NS_PER_SECOND

struct store_opener {
    pthread_t thread;
    int ended;
    char directory[PATH_MAX];
    struct replacement replacement;
    struct engine_options options;
    struct load_progress *progress;
    int64_t reported_at_ns;
    enum status status;
    struct engine *engine;
    struct error error;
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

static enum status replace_and_open(struct store_opener *store_opener, struct error *error)
{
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
    store_stats(engine_store(store_opener->engine), &stats);
    edition_tidy(store_opener->directory, stats.edition);
    return STATUS_OK;
}

static void *load(void *argument)
{
    struct store_opener *store_opener = argument;
    store_opener->status = replace_and_open(store_opener, &store_opener->error);
    REQUIRE(eventfd_write(store_opener->ended, 1) == 0);
    return NULL;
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
    store_opener->ended = eventfd(0, EFD_CLOEXEC);
    REQUIRE(store_opener->ended >= 0);
    REQUIRE(pthread_create(&store_opener->thread, NULL, load, store_opener) == 0);
    return store_opener;
}

int store_opener_fd(const struct store_opener *store_opener)
{
    return store_opener->ended;
}

enum status store_opener_finish(struct store_opener *store_opener, struct engine **opened,
                                struct error *error)
{
    REQUIRE(pthread_join(store_opener->thread, NULL) == 0);
    enum status status = store_opener->status;
    if (status == STATUS_OK)
        *opened = store_opener->engine;
    *error = store_opener->error;
    close(store_opener->ended);
    memory_free(store_opener);
    return status;
}
