#include "tests/simulation/conversion_operation.h"

#include "base/memory.h"
#include "engine/format1/format1.h"
#include "engine/persistence/loading.h"
#include "storage/recovery/source.h"
#include "tests/simulation/original.h"
#include "tests/support/released.h"
#include "tests/support/test.h"

/* Soon after the store's last write, so that none of its history is due to go. */
#define NOW_US INT64_C(1767226300000000)

enum {
    EARLY_LSN = 4 /* between its two snapshots */
};

struct scene {
    struct clock clock;
    struct state early, last;
};

static int64_t fixed_time(const struct clock *clock)
{
    (void)clock;
    return NOW_US;
}

static void expect_ok(enum status status, const struct error *error)
{
    if (status != STATUS_OK)
        FAIL("%s", error->text);
}

struct import {
    struct folder from, to;
};

static void import_file(void *context, const char *name)
{
    const struct import *import = context;
    struct buffer bytes = {0};
    struct error error;
    struct file file;
    uint64_t size;
    if (name[0] == '.')
        return;
    expect_ok(file_open(&file, &import->from, name, DISK_READ, &error), &error);
    expect_ok(file_size(&file, &size, &error), &error);
    expect_ok(file_read(&file, 0, buffer_extend(&bytes, size), size, &error), &error);
    expect_ok(folder_publish(&import->to, "imported", name, buffer_slice(&bytes), &error), &error);
    file_close(&file);
    buffer_free(&bytes);
}

static enum status read_state(const struct source *source, uint64_t lsn, struct state *state,
                              struct error *error)
{
    struct engine *engine =
        engine_create(&(struct engine_options){.settings = engine_default_settings(), .seed = 1});
    struct store_consumer consumer = engine_consumer(engine);
    struct replay replay;
    enum status status = source_replay(source, (struct moment){lsn, INT64_MAX}, &consumer, 1, &replay, error);
    if (status == STATUS_OK)
        *state = (struct state){replay.reached.lsn, 0, in_process_digest(engine, 0)};
    memory_free(replay.facts);
    engine_destroy(engine);
    return status;
}

static void *prepare(struct frail_disk *disk, struct random *random)
{
    static const char *released;
    (void)random;
    struct scene *scene = memory_zeroed(1, sizeof *scene);
    struct disk system = disk_of_system();
    released = released ? released : released_source("store");
    struct import import = {{&system, released}, {&disk->disk, FRAIL_DIRECTORY}};
    struct source source;
    struct error error;
    scene->clock.wall_us = fixed_time;
    assert_int_equal(disk->disk.make_directory(&disk->disk, FRAIL_DIRECTORY), 0);
    expect_ok(folder_sync_parent(&import.to, &error), &error);
    expect_ok(folder_list(&import.from, import_file, &import, &error), &error);
    expect_ok(source_open(&source, &disk->disk, FRAIL_DIRECTORY, &error), &error);
    expect_ok(read_state(&source, EARLY_LSN, &scene->early, &error), &error);
    expect_ok(read_state(&source, UINT64_MAX, &scene->last, &error), &error);
    source_close(&source);
    return scene;
}

static enum status start(void *context, struct attempt *attempt, struct error *error)
{
    const struct scene *scene = context;
    struct engine *engine;
    enum status status = attempt_open_engine(attempt, &scene->clock, &engine, error);
    if (status != STATUS_OK)
        return status;
    attempt->reported = true;
    status = engine_last_lsn(engine) == scene->last.lsn
                 ? expect_state(engine, scene->last, error)
                 : error_set(error, STATUS_INVALID, "records are lost");
    engine_destroy(engine);
    return status;
}

static enum status check_files(const struct scene *scene, const struct source *source, bool was_served,
                               struct error *error)
{
    if (was_served && !source->control.features)
        return error_set(error, STATUS_INVALID, "Venn 0.1.0 could open a store that was served");
    if (source->control.features && format1_is_root(snapshot_at(&source->snapshots, MOMENT_LATEST)->root))
        return error_set(error, STATUS_INVALID, "the store is marked before it is converted");
    struct state early;
    enum status status = read_state(source, EARLY_LSN, &early, error);
    if (status == STATUS_OK && early.digest != scene->early.digest)
        return error_set(error, STATUS_INVALID, "the history has changed");
    return status;
}

static enum status check(void *scene, struct frail_disk *disk, uint64_t reported, struct error *error)
{
    struct source source;
    enum status status = source_open(&source, &disk->disk, FRAIL_DIRECTORY, error);
    if (status == STATUS_OK)
        status = check_files(scene, &source, reported, error);
    source_close(&source);
    return status == STATUS_OK ? start(scene, &(struct attempt){disk, .random = &disk->random}, error)
                               : status;
}

const struct operation conversion = {"a conversion", prepare, start, check, memory_free};
