/* What happens to the files of Venn 0.1.0 when this release takes them over. tests/simulation cuts the power
 * meanwhile. */
#include "base/bytes.h"
#include "base/features.h"
#include "engine/changes/op.h"
#include "engine/format1/format1.h"
#include "storage/backup/backup.h"
#include "storage/recovery/source.h"
#include "storage/rewind.h"
#include "storage/store.h"
#include "tests/released/contents.h"
#include "tests/support/in_process.h"
#include "tests/support/program.h"
#include "tests/support/released.h"
#include "tests/support/servers.h"
#include "tools/harness/files.h"

#include <inttypes.h>

#define FIRST "tests/released/0.1.0/first.txt"
#define LAST "tests/released/0.1.0/last.txt"
#define BACKUP_OK(...) RUN_OK(test_built("venn-backup"), __VA_ARGS__)

/* Soon after the store's last write. */
#define SOON_US INT64_C(1767226300000000)
#define NOISE_SIZE (64 * KIB)

enum {
    FIRST_LSN = 4,
    AT_VERSION = 8, /* of a sealed block */
    NOISES = 160,
};

static void expect_ok(enum status status, const struct error *error)
{
    if (status != STATUS_OK)
        FAIL("%s", error->text);
}

struct small_disk {
    struct disk disk;
    const char *directory;
    uint64_t size;
};

static int measure_small_disk(struct disk *disk, const char *path, uint64_t *available)
{
    const struct small_disk *small = CONTAINER_OF(disk, struct small_disk, disk);
    (void)path;
    *available = small->size - MIN(small->size, files_tree_bytes(small->directory));
    return 0;
}

static struct small_disk small_disk_with(const char *directory, uint64_t room)
{
    struct small_disk small = {disk_of_system(), directory, files_tree_bytes(directory) + room};
    small.disk.space = measure_small_disk;
    return small;
}

static int64_t soon(const struct clock *clock)
{
    (void)clock;
    return SOON_US;
}

static const struct clock soon_clock = {soon};

static struct engine_options options_for(const char *directory, struct disk *disk)
{
    return (struct engine_options){directory, engine_default_settings(), &soon_clock, disk,
                                   .without_threads = true};
}

/* Returns the digest of the data. */
static uint64_t open_and_close(struct engine_options options)
{
    struct engine *engine;
    struct error error;
    expect_ok(engine_open(&options, &engine, &error), &error);
    uint64_t digest = in_process_digest(engine, 0);
    engine_destroy(engine);
    return digest;
}

static const char *copy_of(const char *directory)
{
    const char *copy = test_directory();
    RUN_OK("cp", "-aT", directory, copy);
    return copy;
}

static uint64_t version_of(const char *directory, const char *name)
{
    return load_u64(test_read(test_format("%s/%s", directory, name)).data + AT_VERSION);
}

static void expect_restored(const char *source, const char *option, uint64_t value, const char *contents)
{
    const char *directory = test_directory();
    BACKUP_OK("restore", source, directory, option, test_format("%" PRIu64, value));
    struct served served = served_from(directory);
    expect_contents(served.client, contents);
    served_finish(served);
}

static void the_new_snapshot_shares_nothing_and_history_stays_until_it_is_old(void **state)
{
    (void)state;
    const char *directory = released_source("store");
    struct source source;
    struct error error;
    open_and_close(options_for(directory, NULL));
    expect_ok(source_open(&source, NULL, directory, &error), &error);
    const struct snapshot *newest = snapshot_at(&source.snapshots, MOMENT_LATEST), *old = newest - 1;
    assert_true(format1_is_root(old->root) && !format1_is_root(newest->root));
    assert_true(newest->chunks[0].id > old->chunks[old->chunk_count - 1].id);
    uint64_t last_lsn = newest->lsn;
    source_close(&source);
    assert_int_equal(version_of(directory, NAME_CONTROL), 2);
    expect_restored(directory, "--until-lsn", FIRST_LSN, FIRST);

    struct served served = served_from(directory);
    expect_contents(served.client, LAST);
    WAIT_UNTIL(info_integer(served.client, "history_first_lsn") == (int64_t)last_lsn);
    served_finish(served);
}

static void a_rewind_to_an_old_snapshot_converts_again(void **state)
{
    (void)state;
    const char *directory = released_source("store");
    struct error error;
    open_and_close(options_for(directory, NULL));
    expect_ok(store_rewind(&(struct rewind){.directory = directory, .lsn = FIRST_LSN}, &error), &error);
    struct served served = served_from(directory);
    WAIT_UNTIL(info_integer(served.client, "snapshot_lsn") == FIRST_LSN);
    node_crash_and_restart(served.node, &served.client);
    expect_contents(served.client, FIRST);
    served_finish(served);
}

static void a_backup_goes_on_and_keeps_its_version_until_then(void **state)
{
    (void)state;
    const char *directory = released_source("store"), *path = released_source("backup");
    BACKUP_OK("create", directory, path);
    assert_int_equal(version_of(path, NAME_CATALOG), 1);
    open_and_close(options_for(directory, NULL));
    BACKUP_OK("create", directory, path);
    assert_int_equal(version_of(path, NAME_CATALOG), 2);
    struct served served = served_from(directory);
    expect(served.client, "SET newer 1", "OK");
    expect(served.client, "DEL newer", "1");
    expect(served.client, "SAVE", "OK");
    BACKUP_OK("create", served.node->directory, path);
    served_finish(served);

    struct backup backup;
    struct error error;
    expect_ok(backup_open(&backup, NULL, path, BACKUP_READ, &error), &error);
    assert_int_equal(backup.points[backup.point_count - 1].line, 1);
    backup_close(&backup);
    BACKUP_OK("verify", path);
    expect_restored(path, "--point", 1, FIRST);
    BACKUP_OK("prune", path, "--keep", "1");
    expect_restored(path, "--point", 5, LAST);
}

static enum status take_snapshot(void *context, const struct snapshot *snapshot, unsigned thread_count,
                                 struct error *error)
{
    (void)context, (void)snapshot, (void)thread_count, (void)error;
    return STATUS_OK;
}

static enum status take_chunk(void *context, unsigned thread, size_t index, struct chunk_use use,
                              struct slice bytes, struct error *error)
{
    (void)context, (void)thread, (void)index, (void)use, (void)bytes, (void)error;
    return STATUS_OK;
}

static enum status take_end(void *context, struct error *error)
{
    (void)context, (void)error;
    return STATUS_OK;
}

static enum status take_record(void *context, const struct log_record *record, struct error *error)
{
    (void)context, (void)record, (void)error;
    return STATUS_OK;
}

/* Storage alone converts nothing, so it can stand in for 0.1.0. */
static struct store *open_unconverted(const char *directory)
{
    struct store_options options = {directory, .clock = &soon_clock, .without_threads = true,
                                    .segment_size = MIB};
    struct store_consumer consumer = {NULL, take_snapshot, take_chunk, take_end, take_record, NULL};
    struct store *store;
    struct error error;
    expect_ok(store_open(&options, &consumer, &store, &error), &error);
    return store;
}

/* Logs 10 MiB of noise, which is set under so many keys in turn. */
static const char *store_with_noise(unsigned key_count)
{
    const char *directory = released_source("store");
    struct store *store = open_unconverted(directory);
    struct random random = random_seeded(test_seed());
    struct buffer record = {0};
    struct error error;
    for (unsigned i = 0; i < NOISES; i++, record.size = 0) {
        buffer_append(&record, slice_of((uint8_t[]){OP_SET, 0, 1, (uint8_t)(i % key_count)}, 4));
        append_u32(&record, (uint32_t)(varint_size(NOISE_SIZE) + NOISE_SIZE));
        append_varint(&record, NOISE_SIZE);
        random_fill(&random, buffer_extend(&record, NOISE_SIZE), NOISE_SIZE);
        uint64_t held = 0;
        assert_int_equal(store_reserve_at_once(store, record.size, false, &held), STATUS_OK);
        store_append(store, buffer_slice(&record));
        store_release(store, &held);
        store_flush(store);
    }
    expect_ok(store_sync(store, &error), &error);
    store_close(store);
    buffer_free(&record);
    return directory;
}

static void expect_refused(struct engine_options options)
{
    const char *before = copy_of(options.directory);
    struct engine *engine;
    struct error error;
    assert_int_equal(engine_open(&options, &engine, &error), STATUS_NO_SPACE);
    assert_contains(error.text, "holds a store of Venn 0.1.0: converting it needs");
    assert_contains(error.text, "Nothing was changed");
    RUN_OK("diff", "-r", before, options.directory);
}

static void without_room_for_both_nothing_is_changed(void **state)
{
    (void)state;
    const char *directory = store_with_noise(NOISES);
    struct small_disk small = small_disk_with(directory, 5 * MIB);
    struct engine_options options = options_for(directory, &small.disk);
    expect_refused(options);
    options.settings.history_ms = 0;
    expect_refused(options);
    small.size += 10 * MIB;
    open_and_close(options);
}

static void a_conversion_that_was_cut_short_does_not_use_up_the_room(void **state)
{
    (void)state;
    const char *directory = store_with_noise(NOISES);
    struct small_disk small = small_disk_with(directory, 15 * MIB);
    struct random random = random_seeded(test_seed());
    struct store *store = open_unconverted(directory);
    store_snapshot_begin(store);
    for (unsigned i = 0; i < NOISES; i++) {
        struct buffer chunk = {0};
        random_fill(&random, buffer_extend(&chunk, NOISE_SIZE), NOISE_SIZE);
        store_snapshot_has_room(store, true);
        store_snapshot_put(store, &chunk);
    }
    store_close(store);
    assert_in_range(small.size - files_tree_bytes(directory), 0, 10 * MIB);
    open_and_close(options_for(directory, &small.disk));
    assert_in_range(files_tree_bytes(directory), 0, small.size);
}

static void a_lesser_log_is_erased_only_if_no_history_is_wanted(void **state)
{
    (void)state;
    const char *directory = store_with_noise(NOISES * 2 / 5);
    struct small_disk small = small_disk_with(directory, 3 * MIB);
    struct engine_options options = options_for(directory, &small.disk);
    expect_refused(options);
    options.settings.history_ms = 0;
    open_and_close(options);
}

static void a_log_that_has_filled_the_disk_is_erased(void **state)
{
    (void)state;
    const char *directory = store_with_noise(2);
    uint64_t digest = open_and_close(options_for(copy_of(directory), NULL));
    struct small_disk small = small_disk_with(directory, 300 * KIB);
    struct engine_options options = options_for(directory, &small.disk);
    assert_int_equal(open_and_close(options), digest);
    struct source source;
    struct error error;
    expect_ok(source_open(&source, NULL, directory, &error), &error);
    assert_int_equal(source.control.features, FEATURE_FORMAT_2);
    source_close(&source);
}

static void flip_bit(const char *path, uint64_t offset)
{
    struct slice bytes = test_read(path);
    ((uint8_t *)bytes.data)[offset] ^= 1;
    assert_true(files_write(path, bytes));
}

static void an_old_snapshot_that_has_lost_a_chunk_is_salvaged(void **state)
{
    (void)state;
    const char *directory = released_source("store"), *target = test_directory();
    struct source source;
    struct error error;
    expect_ok(source_open(&source, NULL, directory, &error), &error);
    const struct snapshot *newest = snapshot_at(&source.snapshots, MOMENT_LATEST);
    uint64_t offset = lmdb_index_offset(
        &source.index, lmdb_index_find(&source.index, (struct blob_key){BLOB_CHUNK, newest->chunks[0].id}));
    struct log_place place = newest->place;
    const char *snapshots = test_format("%s", source.index.file.path);
    source_close(&source);
    flip_bit(snapshots, offset + BLOB_HEADER_SIZE);
    /* Or the log would stand in for the snapshot. */
    flip_bit(test_format("%s/%s", directory, name_of_segment(1, place.segment).text), place.offset - 1);
    assert_contains(BACKUP_OK("salvage", directory, target).output, "lost: 40 of the 40 pages");
    BACKUP_OK("verify", target);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_new_snapshot_shares_nothing_and_history_stays_until_it_is_old),
        cmocka_unit_test(a_rewind_to_an_old_snapshot_converts_again),
        cmocka_unit_test(a_backup_goes_on_and_keeps_its_version_until_then),
        cmocka_unit_test(without_room_for_both_nothing_is_changed),
        cmocka_unit_test(a_conversion_that_was_cut_short_does_not_use_up_the_room),
        cmocka_unit_test(a_lesser_log_is_erased_only_if_no_history_is_wanted),
        cmocka_unit_test(a_log_that_has_filled_the_disk_is_erased),
        cmocka_unit_test(an_old_snapshot_that_has_lost_a_chunk_is_salvaged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
