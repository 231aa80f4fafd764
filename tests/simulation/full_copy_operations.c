#include "tests/simulation/full_copy_operations.h"

#include "base/memory.h"
#include "engine/persistence/loading.h"
#include "storage/common/set_aside.h"
#include "storage/store.h"
#include "tests/simulation/original.h"
#include "tests/support/test.h"

enum {
    OLD_SET = 1,
    NEW_SET = 2,
};

/* The new store's note tells which it was. */
enum way {
    WAY_REMOVE,
    WAY_SET_ASIDE,
    WAY_EMPTY,
    WAY_COUNT,
};

struct scene {
    struct original primary;
    enum way first_way;
    struct state old, copied, empty;
    size_t old_file_count;
};

/* Segments and snapshot files. */
static size_t count_files(const struct frail_disk *disk, const char *directory, uint64_t file_set)
{
    const struct frail_names *names = &frail_disk_node_at(disk, directory)->directory.shown;
    size_t count = 0;
    for (size_t i = 0; i < names->count; i++)
        count += name_parse_segment(names->entries[i].name.text, file_set) ||
                 strcmp(names->entries[i].name.text, name_of_snapshots(file_set).text) == 0;
    return count;
}

static void *prepare(struct frail_disk *disk, struct random *random, enum way way)
{
    struct scene *scene = memory_zeroed(1, sizeof *scene);
    struct life replica;
    struct error error;
    scene->first_way = way;
    original_open(&scene->primary, random);
    scene->empty = scene->primary.life.states[scene->primary.life.state_count - 1];
    scene->copied = work_and_settle(&scene->primary.life, true);
    life_begin(&replica, NULL, disk, scene->primary.commands, random_next(random));
    if (life_recover(&replica, &error) != STATUS_OK)
        FAIL("%s", error.text);
    work_and_settle(&replica, true);
    scene->old = work_and_settle(&replica, false);
    life_end(&replica);
    scene->old_file_count = count_files(disk, FRAIL_DIRECTORY, OLD_SET);
    return scene;
}

static void dispose(void *context)
{
    struct scene *scene = context;
    original_close(&scene->primary);
    memory_free(scene);
}

static uint64_t file_set_of(struct engine *engine)
{
    struct store_stats stats;
    store_stats(engine_store(engine), &stats);
    return stats.file_set;
}

/* As a server does. What it serves counts as reported. */
static enum status start(const struct scene *scene, struct attempt *attempt, struct engine **engine,
                         struct error *error)
{
    enum status status = attempt_open_engine(attempt, &scene->primary.life.clock, engine, error);
    if (status != STATUS_OK)
        return status;
    attempt->reported = file_set_of(*engine);
    full_copy_tidy(&attempt->disk->disk, FRAIL_DIRECTORY, attempt->reported);
    return STATUS_OK;
}

static enum status put_in_force(struct full_copy_writer *writer, enum way way, uint64_t seed,
                                struct error *error)
{
    uint8_t note = (uint8_t)way;
    if (way != WAY_EMPTY)
        return full_copy_put_in_force(writer, slice_of(&note, 1), way == WAY_SET_ASIDE, error);
    struct buffer root = {0};
    engine_encode_empty_root(seed, &root);
    enum status status = full_copy_put_empty_in_force(writer, buffer_slice(&root), slice_of(&note, 1), error);
    buffer_free(&root);
    return status;
}

static enum status replace(void *context, struct attempt *attempt, struct error *error)
{
    const struct scene *scene = context;
    struct engine *engine;
    enum status status = start(scene, attempt, &engine, error);
    if (status != STATUS_OK)
        return status;
    if (attempt->reported == NEW_SET) {
        engine_destroy(engine);
        return STATUS_OK;
    }
    enum way way = attempt->is_first ? scene->first_way : (enum way)random_below(attempt->random, WAY_COUNT);
    uint64_t seed = random_next(attempt->random) | 1;
    struct full_copy_writer writer;
    full_copy_begin(&writer, &attempt->disk->disk, FRAIL_DIRECTORY,
                    life_identity(&scene->primary.life, NEW_SET), seed);
    if (way != WAY_EMPTY)
        status = life_copy_to(&scene->primary.life, &writer, error);
    engine_destroy(engine);
    if (status == STATUS_OK)
        status = put_in_force(&writer, way, seed, error);
    full_copy_close(&writer);
    if (status != STATUS_OK)
        return status;
    attempt->reported = NEW_SET;
    status = start(scene, attempt, &engine, error);
    if (status == STATUS_OK)
        engine_destroy(engine);
    return status;
}

static enum status expect_exactly(struct engine *engine, struct state state, struct error *error)
{
    if (engine_last_lsn(engine) < state.lsn || store_wants_snapshot(engine_store(engine)))
        return error_set(error, STATUS_INVALID, "the store has lost a part of its files");
    return expect_state(engine, state, error);
}

static enum status check_aside(const struct scene *scene, struct frail_disk *disk, bool is_wanted,
                               struct error *error)
{
    struct folder folder = {&disk->disk, FRAIL_DIRECTORY};
    struct set_aside found;
    enum status status = set_aside_list(&folder, &found, error);
    if (status == STATUS_OK && found.count != is_wanted)
        return error_set(error, STATUS_INVALID,
                         is_wanted ? "the old store is not set aside once"
                                   : "a part of the old store seems to be set aside");
    if (status != STATUS_OK || !is_wanted)
        return status;
    char *path = folder_path(&folder, found.newest.text);
    struct engine_options options = frail_options(disk, path, &scene->primary.life.clock, &disk->random);
    struct engine *engine = NULL;
    status = count_files(disk, path, OLD_SET) == scene->old_file_count
                 ? engine_open(&options, &engine, error)
                 : error_set(error, STATUS_INVALID, "files are missing from what was set aside");
    memory_free(path);
    if (status != STATUS_OK)
        return status;
    status = expect_exactly(engine, scene->old, error);
    engine_destroy(engine);
    return status;
}

static enum status check(void *context, struct frail_disk *disk, uint64_t reported, struct error *error)
{
    const struct scene *scene = context;
    struct attempt restart = {disk, .random = &disk->random};
    struct engine *engine;
    enum status status = start(scene, &restart, &engine, error);
    if (status != STATUS_OK)
        return status;
    bool is_new = restart.reported == NEW_SET;
    enum way way = is_new ? store_first_note(engine_store(engine)).data[0] : WAY_REMOVE;
    status = expect_exactly(engine,
                            !is_new            ? scene->old
                            : way == WAY_EMPTY ? scene->empty
                                               : scene->copied,
                            error);
    engine_destroy(engine);
    if (status != STATUS_OK)
        return status;
    if (restart.reported < reported)
        return error_set(error, STATUS_INVALID, "the old store is back");
    if (count_files(disk, FRAIL_DIRECTORY, is_new ? OLD_SET : NEW_SET) > 0)
        return error_set(error, STATUS_INVALID, "files of the other store were not tidied");
    return check_aside(scene, disk, way == WAY_SET_ASIDE, error);
}

static void *prepare_to_remove(struct frail_disk *disk, struct random *random)
{
    return prepare(disk, random, WAY_REMOVE);
}

static void *prepare_to_set_aside(struct frail_disk *disk, struct random *random)
{
    return prepare(disk, random, WAY_SET_ASIDE);
}

static void *prepare_to_empty(struct frail_disk *disk, struct random *random)
{
    return prepare(disk, random, WAY_EMPTY);
}

const struct operation full_copy_that_removes = {"a full copy", prepare_to_remove, replace, check, dispose};
const struct operation full_copy_that_sets_aside = {"a full copy that sets aside", prepare_to_set_aside,
                                                    replace, check, dispose};
const struct operation empty_replacement = {"an empty replacement", prepare_to_empty, replace, check,
                                            dispose};
