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

struct loader {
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
    struct loader *loader = context;
    atomic_store_explicit(&loader->progress->done, done, memory_order_relaxed);
    atomic_store_explicit(&loader->progress->total, total, memory_order_relaxed);
    int64_t now_ns = clock_steady_ns();
    if (now_ns - loader->reported_at_ns < REPORT_INTERVAL_NS)
        return;
    loader->reported_at_ns = now_ns;
    log_notice("Loading: %s, %.0f%%", stage, 100 * (double)done / (double)MAX(total, MAX(done, 1)));
}

static enum status replace_and_open(struct loader *loader, struct error *error)
{
    const struct replacement *replacement = &loader->replacement;
    if (replacement->old_engine) {
        enum status status = engine_stop(replacement->old_engine, false, error);
        engine_destroy(replacement->old_engine);
        if (status != STATUS_OK)
            return status;
        replacement->put_in_force(replacement->context);
    }
    enum status status = engine_open(&loader->options, &loader->engine, error);
    if (status != STATUS_OK)
        return status;
    struct store_figures figures;
    store_figures(engine_store(loader->engine), &figures);
    edition_tidy(loader->directory, figures.edition);
    return STATUS_OK;
}

static void *load(void *argument)
{
    struct loader *loader = argument;
    loader->status = replace_and_open(loader, &loader->error);
    REQUIRE(eventfd_write(loader->ended, 1) == 0);
    return NULL;
}

struct loader *loader_start(const struct settings *settings, struct load_progress *progress,
                            struct replacement replacement)
{
    struct loader *loader = memory_zeroed(1, sizeof *loader);
    loader->options = (struct engine_options){.directory = loader->directory,
                                              .settings = settings->engine,
                                              .progress = note_progress,
                                              .progress_context = loader};
    snprintf(loader->directory, sizeof loader->directory, "%s", settings->dir);
    loader->replacement = replacement;
    loader->progress = progress;
    loader->reported_at_ns = clock_steady_ns();
    loader->ended = eventfd(0, EFD_CLOEXEC);
    REQUIRE(loader->ended >= 0);
    REQUIRE(pthread_create(&loader->thread, NULL, load, loader) == 0);
    return loader;
}

int loader_fd(const struct loader *loader)
{
    return loader->ended;
}

enum status loader_finish(struct loader *loader, struct engine **opened, struct error *error)
{
    REQUIRE(pthread_join(loader->thread, NULL) == 0);
    enum status status = loader->status;
    if (status == STATUS_OK)
        *opened = loader->engine;
    *error = loader->error;
    close(loader->ended);
    memory_free(loader);
    return status;
}
