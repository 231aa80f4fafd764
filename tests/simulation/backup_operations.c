#include "tests/simulation/backup_operations.h"

#include "base/memory.h"
#include "engine/persistence/loading.h"
#include "tests/simulation/original.h"
#include "tests/simulation/tool_calls.h"
#include "tests/support/test.h"
#include "tools/backup/verbs.h"

#include <inttypes.h>

#define BACKUP FRAIL_ROOT "/backup"
#define KEPT_POINTS "2"

enum {
    EARLIER_POINTS = 4,
    FIRST_KEPT_POINT = 3,
};

struct scene {
    struct original original;
    struct random random;
    struct state points[EARLIER_POINTS + 1]; /* by number */
    uint64_t point_count;                    /* before the operation */
    struct state latest;                     /* of the original, and so of any later point */
};

static enum status run(struct scene *scene, enum exit_code (*verb)(const struct cli_call *),
                       const char *first, const char *second, struct error *error)
{
    return tool_run((struct tool_run){verb,
                                      {first, second},
                                      {.values[OPTION_KEEP] = KEPT_POINTS},
                                      scene->latest.now_ms,
                                      &scene->random},
                    error);
}

static struct scene *prepare(struct random *random, const char *backup, uint64_t point_count)
{
    struct scene *scene = memory_zeroed(1, sizeof *scene);
    struct life *life = &scene->original.life;
    struct error error;
    scene->random = random_seeded(random_next(random));
    original_open(&scene->original, random);
    scene->latest = work_and_settle(life, true);
    while (scene->point_count < point_count) {
        scene->points[++scene->point_count] = scene->latest;
        if (run(scene, run_create, life->directory, backup, &error) != STATUS_OK)
            FAIL("%s", error.text);
        scene->latest = work_and_settle(life, random_below(random, 2));
    }
    return scene;
}

static void dispose(void *context)
{
    struct scene *scene = context;
    original_close(&scene->original);
    memory_free(scene);
}

/* As its user would, who syncs nothing. */
static void make_directory(struct frail_disk *disk, const char *path)
{
    assert_int_equal(disk->disk.make_directory(&disk->disk, path), 0);
}

/* A tool writes over nothing, so its user removes the files that one has moved into place without their
 * keystone. */
static void clear_by_hand(struct frail_disk *disk, const char *path, const char *keystone)
{
    const struct frail_node *node = frail_disk_node_at(disk, path);
    if (!node || frail_directory_find(&node->directory, keystone) != NO_NODE)
        return;
    for (size_t i = node->directory.shown.count; i-- > 0;) {
        struct name name = node->directory.shown.entries[i].name;
        if (strcmp(name.text, NAME_STAGING) != 0)
            assert_true(folder_remove(&(struct folder){&disk->disk, path}, name.text));
    }
}

/* Backups. */

static enum status check_point(const struct scene *scene, const struct backup *backup,
                               const struct backup_point *point, struct error *error)
{
    struct history_range range = history_range_of_point(backup, point);
    struct engine *engine =
        engine_create(&(struct engine_options){.settings = engine_default_settings(), .seed = 1});
    struct store_consumer consumer = engine_consumer(engine);
    struct replay replay;
    enum status status = history_range_replay(&range, MOMENT_LATEST, &consumer, &replay, error);
    memory_free(replay.facts);
    if (status == STATUS_OK)
        status = expect_state(
            engine, point->number <= scene->point_count ? scene->points[point->number] : scene->latest,
            error);
    engine_destroy(engine);
    return status == STATUS_OK ? status : error_wrap(error, status, "point %" PRIu64, point->number);
}

/* It must have at least the points from `first` to `last`. */
static enum status check_backup(struct scene *scene, struct frail_disk *disk, uint64_t first, uint64_t last,
                                struct error *error)
{
    struct backup backup = {0};
    enum status status = run(scene, run_verify, BACKUP, NULL, error);
    if (status == STATUS_OK)
        status = backup_open(&backup, &disk->disk, BACKUP, BACKUP_READ, error);
    if (status == STATUS_OK &&
        (backup.catalog.first_point > first || backup.catalog.next_point <= last || backup.aside_count > 0))
        status = error_set(error, STATUS_INVALID, "a point that was reported made is gone");
    for (size_t i = 0; i < backup.point_count && status == STATUS_OK; i++)
        status = check_point(scene, &backup, &backup.points[i], error);
    backup_close(&backup);
    return status;
}

static bool has_catalog(const struct frail_disk *disk)
{
    return frail_disk_node_at(disk, BACKUP "/" NAME_CATALOG) != NULL;
}

/* It reports the point's number. */
static enum status add_point(void *context, struct attempt *attempt, struct error *error)
{
    struct scene *scene = context;
    struct backup backup = {0};
    clear_by_hand(attempt->disk, BACKUP, NAME_CATALOG);
    enum status status = run(scene, run_create, scene->original.life.directory, BACKUP, error);
    if (status == STATUS_OK)
        status = backup_open(&backup, &attempt->disk->disk, BACKUP, BACKUP_READ, error);
    if (status == STATUS_OK)
        attempt->reported = backup.catalog.next_point - 1;
    backup_close(&backup);
    return status;
}

static enum status check_added(void *context, struct frail_disk *disk, uint64_t reported, struct error *error)
{
    struct scene *scene = context;
    uint64_t last = MAX(reported, scene->point_count);
    return last == 0 && !has_catalog(disk) ? STATUS_OK : check_backup(scene, disk, 1, last, error);
}

static uint64_t count_points_and_packs(const struct frail_disk *disk)
{
    const struct frail_names *names = &frail_disk_node_at(disk, BACKUP)->directory.shown;
    uint64_t count = 0;
    for (size_t i = 0; i < names->count; i++)
        count +=
            name_parse_point(names->entries[i].name.text) || name_parse_pack(names->entries[i].name.text);
    return count;
}

/* It reports how many files are left. */
static enum status remove_points(void *scene, struct attempt *attempt, struct error *error)
{
    enum status status = run(scene, run_prune, BACKUP, NULL, error);
    attempt->reported = count_points_and_packs(attempt->disk);
    return status;
}

static enum status check_pruned(void *scene, struct frail_disk *disk, uint64_t reported, struct error *error)
{
    if (reported > 0 && count_points_and_packs(disk) > reported)
        return error_set(error, STATUS_INVALID, "files that were reported removed are back");
    return check_backup(scene, disk, FIRST_KEPT_POINT, EARLIER_POINTS, error);
}

static void *prepare_first(struct frail_disk *disk, struct random *random)
{
    (void)disk;
    return prepare(random, BACKUP, 0);
}

static void *prepare_first_in_place(struct frail_disk *disk, struct random *random)
{
    make_directory(disk, BACKUP);
    return prepare(random, BACKUP, 0);
}

static void *prepare_later(struct frail_disk *disk, struct random *random)
{
    (void)disk;
    return prepare(random, BACKUP, 1 + random_below(random, 2));
}

static void *prepare_prune(struct frail_disk *disk, struct random *random)
{
    (void)disk;
    return prepare(random, BACKUP, EARLIER_POINTS);
}

const struct operation first_point = {"a first point", prepare_first, add_point, check_added, dispose};
const struct operation first_point_in_place = {"a first point in place", prepare_first_in_place, add_point,
                                               check_added, dispose};
const struct operation later_point = {"a later point", prepare_later, add_point, check_added, dispose};
const struct operation prune = {"a prune", prepare_prune, remove_points, check_pruned, dispose};

/* Restores. The backup is on the original's machine. */

#define RESTORED_BACKUP FRAIL_PREFIX ORIGINAL_MACHINE "/backup"

static bool is_untouched(const struct frail_disk *disk)
{
    const struct frail_node *target = frail_disk_node_at(disk, FRAIL_DIRECTORY);
    return !target || target->directory.shown.count == 0;
}

static enum status restore_and_serve(void *context, struct attempt *attempt, struct error *error)
{
    struct scene *scene = context;
    enum status status = STATUS_OK;
    clear_by_hand(attempt->disk, FRAIL_DIRECTORY, NAME_CONTROL);
    if (!frail_disk_find(attempt->disk, NAME_CONTROL)) {
        status = run(scene, run_restore, RESTORED_BACKUP, FRAIL_DIRECTORY, error);
        attempt->reported |= status == STATUS_OK;
    }
    struct engine *engine;
    if (status == STATUS_OK)
        status = attempt_open_engine(attempt, &scene->original.life.clock, &engine, error);
    if (status != STATUS_OK)
        return status;
    attempt->reported = true;
    engine_destroy(engine);
    return STATUS_OK;
}

static enum status check_restored(void *context, struct frail_disk *disk, uint64_t reported,
                                  struct error *error)
{
    const struct scene *scene = context;
    if (is_untouched(disk))
        return reported ? error_set(error, STATUS_INVALID, "the restored store is gone") : STATUS_OK;
    bool has_control = frail_disk_find(disk, NAME_CONTROL) != NULL;
    struct engine *engine;
    enum status status = attempt_open_engine(&(struct attempt){disk, .random = &disk->random},
                                             &scene->original.life.clock, &engine, error);
    if (status != STATUS_OK)
        return reported || has_control ? status : STATUS_OK;
    status = has_control ? expect_state(engine, scene->points[scene->point_count], error)
                         : error_set(error, STATUS_INVALID,
                                     "a server takes a restore that was cut short for an empty store");
    engine_destroy(engine);
    return status;
}

static void *prepare_restore(struct frail_disk *disk, struct random *random)
{
    (void)disk;
    struct scene *scene = prepare(random, RESTORED_BACKUP, 2);
    /* The restore drops what has expired by the latest moment. */
    scene->latest = scene->points[scene->point_count];
    return scene;
}

static void *prepare_restore_in_place(struct frail_disk *disk, struct random *random)
{
    make_directory(disk, FRAIL_DIRECTORY);
    return prepare_restore(disk, random);
}

const struct operation restore = {"a restore", prepare_restore, restore_and_serve, check_restored, dispose};
const struct operation restore_in_place = {"a restore in place", prepare_restore_in_place, restore_and_serve,
                                           check_restored, dispose};
