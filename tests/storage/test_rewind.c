/* Rewinding a closed store, and keeping what a rewind needs. Power cuts are in tests/simulation. */
#include "base/memory.h"
#include "storage/common/set_aside.h"
#include "storage/full_copy_writer.h"
#include "storage/log/tail_file.h"
#include "storage/rewind.h"
#include "tests/storage/rig.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SMALL = 100,
    /* Records that are written after a rewind have another size, and so other bytes. */
    OTHER = 101,
    LARGE = 3 * RIG_SEGMENT_SIZE,
};

#define OLD_NOTE SLICE("the old note")
#define NEW_NOTE SLICE("the new note")

static void begin(struct rig *rig)
{
    rig_prepare(rig);
    rig_open(rig);
    store_set_note(rig->store, OLD_NOTE, 1);
    rig_settle(rig);
}

static void write_batch(struct rig *rig, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++)
        assert_int_equal(rig_append(rig, size, false), STATUS_OK);
    rig_commit(rig);
}

static enum status try_rewind(struct rig *rig, uint64_t lsn, struct rewind *rewind)
{
    rig_close(rig);
    *rewind = (struct rewind){&rig->disk, rig->options.directory, lsn, .note = NEW_NOTE};
    return store_rewind(rewind, &rig->error);
}

static void expect_tail(const struct rig *rig, const char *aside, uint64_t shared_lsn, uint64_t last_lsn)
{
    struct folder folder = folder_at(NULL, rig_path(rig, aside));
    struct tail_reader tail;
    struct error error;
    struct delivery delivery;
    struct store_consumer consumer = rig_consumer(&delivery);
    assert_int_equal(tail_reader_open(&tail, &folder, NAME_TAIL, &error), STATUS_OK);
    delivery.last_lsn = tail.header.shared_lsn;
    assert_int_equal(delivery.last_lsn, shared_lsn);
    enum status status;
    for (struct log_record record; (status = tail_reader_next(&tail, &record, &error)) == STATUS_OK;)
        assert_int_equal(consumer.record(consumer.context, &record, &error), STATUS_OK);
    assert_int_equal(status, STATUS_NOT_FOUND);
    assert_int_equal(delivery.last_lsn, last_lsn);
    tail_reader_close(&tail);
}

/* Leaves the store open. */
static void rewind_to(struct rig *rig, uint64_t lsn, const char *aside)
{
    struct rewind rewind;
    uint64_t last_lsn = store_last_lsn(rig->store);
    if (try_rewind(rig, lsn, &rewind) != STATUS_OK)
        FAIL("%s", rig->error.text);
    assert_string_equal(rewind.aside.text, aside);
    assert_int_equal(rewind.last_lsn, last_lsn);
    assert_int_equal(rig_count_files(rig, "*.new"), 0);
    if (aside[0])
        expect_tail(rig, aside, lsn, last_lsn);
    rig_expect_recovery(rig, lsn);
    assert_true(slice_equal(store_first_note(rig->store), NEW_NOTE));
    assert_false(store_wants_snapshot(rig->store));
}

static void expect_no_rewind(struct rig *rig, uint64_t lsn, const char *text)
{
    struct rewind rewind;
    rig_close(rig);
    uint64_t digest = rig_digest(rig);
    assert_int_equal(try_rewind(rig, lsn, &rewind), STATUS_NOT_FOUND);
    assert_contains(rig->error.text, text);
    assert_int_equal(rig_digest(rig), digest);
}

static enum status replay(const struct source *source, uint64_t lsn, struct delivery *delivery,
                          struct error *error)
{
    struct store_consumer consumer = rig_consumer(delivery);
    struct replay replay;
    enum status status = source_replay(source, (struct moment){lsn, INT64_MAX}, &consumer, 1, &replay, error);
    memory_free(replay.facts);
    return status;
}

static void expect_history(struct rig *rig, uint64_t first_lsn, uint64_t last_lsn)
{
    struct source source;
    struct delivery delivery;
    assert_int_equal(source_open(&source, NULL, rig->options.directory, &rig->error), STATUS_OK);
    for (uint64_t lsn = first_lsn; lsn <= last_lsn; lsn++) {
        assert_int_equal(replay(&source, lsn, &delivery, &rig->error), STATUS_OK);
        assert_int_equal(delivery.last_lsn, lsn);
    }
    source_close(&source);
}

/* Batches of one record and of many, records in pieces, and snapshots between them. */
static uint64_t write_some_of_everything(struct rig *rig)
{
    rig_write(rig, 2, SMALL);
    write_batch(rig, 4, SMALL);
    rig_snapshot(rig, 0, 2);
    rig_write(rig, 2, LARGE);
    write_batch(rig, 5, RIG_SEGMENT_SIZE / 3);
    rig_snapshot(rig, 1, 1);
    rig_snapshot(rig, 1, 1);
    write_batch(rig, 3, 0);
    return store_last_lsn(rig->store);
}

static void any_record_can_become_the_last(void **state)
{
    (void)state;
    for (uint64_t lsn = 0, last_lsn = 1; lsn < last_lsn; lsn++) {
        struct rig rig;
        begin(&rig);
        last_lsn = write_some_of_everything(&rig);
        rewind_to(&rig, lsn, "diverged-1");
        rig_write(&rig, 3, OTHER);
        rig_expect_recovery(&rig, lsn + 3);
        rig_snapshot(&rig, 1, 2);
        rig_write(&rig, 1, LARGE + 1);
        rig_expect_recovery(&rig, lsn + 4);
        expect_history(&rig, 0, lsn + 4);
        rig_close(&rig);
    }
}

static void a_log_with_no_tail_gets_only_the_note(void **state)
{
    (void)state;
    struct rig rig;
    begin(&rig);
    rig_write(&rig, 3, SMALL);
    rewind_to(&rig, 3, "");
    assert_int_equal(rig_count_files(&rig, "diverged-*"), 0);
    rig_close(&rig);
}

static void the_tail_keeps_the_old_note_and_takes_little_space(void **state)
{
    (void)state;
    struct rig rig;
    begin(&rig);
    rig_write(&rig, 10, LARGE);
    rig_snapshot(&rig, 0, 20);
    rig_write(&rig, 5, SMALL);
    rewind_to(&rig, 13, "diverged-1");
    assert_int_equal(rig_count_files(&rig, "diverged-1/*"), 1);
    struct folder folder = folder_at(NULL, rig_path(&rig, "diverged-1"));
    struct tail_reader tail;
    assert_int_equal(tail_reader_open(&tail, &folder, NAME_TAIL, &rig.error), STATUS_OK);
    assert_true(slice_equal(slice_of(tail.header.note, tail.header.note_size), OLD_NOTE));
    assert_in_range(tail.batches.size, 0, DISK_BLOCK_SIZE + 2 * (BATCH_HEADER_SIZE + SMALL + 1));
    tail_reader_close(&tail);
    rig_close(&rig);
}

static size_t bytes_read;

static int count_read(struct disk *disk, int handle, uint64_t offset, void *bytes, size_t size, size_t *done)
{
    int code = disk_of_system().read(disk, handle, offset, bytes, size, done);
    bytes_read += *done;
    return code;
}

static void the_data_is_not_read(void **state)
{
    (void)state;
    struct rig rig;
    struct rewind rewind;
    begin(&rig);
    rig_write(&rig, 40, LARGE + 1);
    assert_int_equal(rig_try_snapshot(&rig, 0, 16, MIB / 2), STATUS_OK);
    rig_write(&rig, 2, SMALL);
    rig_snapshot(&rig, 0, 1);
    rig_close(&rig);
    rig.disk.read = count_read;
    assert_int_equal(try_rewind(&rig, 41, &rewind), STATUS_OK);
    assert_in_range(bytes_read, 1, MIB / 2);
}

static void the_dropped_snapshots_give_their_space_back(void **state)
{
    (void)state;
    struct rig rig;
    struct source source;
    begin(&rig);
    rig_write(&rig, 2, SMALL);
    rig_snapshot(&rig, 0, 2);
    rig_write(&rig, 2, SMALL);
    rig_snapshot(&rig, 2, 5);
    rewind_to(&rig, 3, "diverged-1");
    rig_settle(&rig);
    assert_int_equal(source_open(&source, NULL, rig.options.directory, &rig.error), STATUS_OK);
    assert_int_equal(source.index.blob_count, 1 + 2);
    source_close(&source);
    /* Their numbers may now be given out again. */
    rig_expect_recovery(&rig, 3);
    rig_snapshot(&rig, 1, 3);
    rig_expect_recovery(&rig, 3);
    assert_int_equal(rig.delivery.chunk_count, 4);
    rig_close(&rig);
}

static void a_store_is_rewound_again_and_further(void **state)
{
    (void)state;
    struct rig rig;
    begin(&rig);
    write_batch(&rig, 9, SMALL);
    rewind_to(&rig, 6, "diverged-1");
    rewind_to(&rig, 5, "diverged-2");
    rig_write(&rig, 2, LARGE);
    rig_snapshot(&rig, 0, 1);
    rewind_to(&rig, 5, "diverged-3");
    rewind_to(&rig, 0, "diverged-4");
    expect_tail(&rig, "diverged-1", 6, 9);
    rig_close(&rig);
}

static void a_record_that_a_crash_cut_off_is_passed_over(void **state)
{
    (void)state;
    for (uint64_t lsn = 1; lsn <= 3; lsn++) {
        struct rig rig;
        begin(&rig);
        rig_write(&rig, 2, SMALL);
        assert_int_equal(store_sync(rig.store, &rig.error), STATUS_OK);
        struct slice control = test_read(rig_path(&rig, NAME_CONTROL));
        rig_write(&rig, 1, LARGE + 1);
        uint64_t last_segment = rig_stats(&rig).segments;
        rig_close(&rig);
        assert_int_equal(unlink(rig_segment(&rig, last_segment)), 0);
        replace_content(rig_path(&rig, NAME_CONTROL), control);
        rig_expect_recovery(&rig, 2);
        rewind_to(&rig, 2, "");
        rig_write(&rig, 2, OTHER);
        rewind_to(&rig, lsn, "diverged-1");
        rig_close(&rig);
    }
}

static void what_history_does_not_reach_is_refused(void **state)
{
    (void)state;
    struct rig rig;
    rig_prepare(&rig);
    rig.options.settings.history_ms = 0;
    rig_open(&rig);
    rig_write(&rig, 3, LARGE);
    rig_snapshot(&rig, 0, 1);
    rig_write(&rig, 2, SMALL);
    expect_no_rewind(&rig, 2, "its history begins with LSN 3");
    expect_no_rewind(&rig, 6, "its log ends with LSN 5");
    rig_open(&rig);
    rewind_to(&rig, 3, "diverged-1");
    rig_close(&rig);
}

/* The store opens from its newest snapshot, and must not lose that for one that is of no use. */
static void damaged_history_is_refused(void **state)
{
    (void)state;
    struct rig rig;
    begin(&rig);
    rig_write(&rig, 1, SMALL);
    rig_snapshot(&rig, 0, 1);
    uint64_t chunk = rig_offset_of(&rig, (struct blob_key){BLOB_CHUNK, rig.delivery.chunks[0].id});
    rig_write(&rig, 4, SMALL);
    rig_snapshot(&rig, 1, 1);
    rig_close(&rig);
    flip_bit(rig_snapshots(&rig), chunk + SMALL, 0);
    expect_no_rewind(&rig, 3, "chunk");
    flip_bit(rig_snapshots(&rig), chunk + SMALL, 0);
    for (uint64_t lsn = 2; lsn <= 5; lsn += 3) {
        struct log_place place = rig_place_of(&rig, lsn);
        flip_bit(rig_segment(&rig, place.segment), place.offset, 0);
        expect_no_rewind(&rig, 3, "checksum");
        flip_bit(rig_segment(&rig, place.segment), place.offset, 0);
    }
    rig_expect_recovery(&rig, 5);
    rig_close(&rig);
}

static void an_open_store_is_not_rewound(void **state)
{
    (void)state;
    struct rig rig;
    begin(&rig);
    rig_write(&rig, 2, SMALL);
    struct rewind rewind = {.directory = rig.options.directory, .lsn = 1};
    assert_int_equal(store_rewind(&rewind, &rig.error), STATUS_BUSY);
    rig_expect_recovery(&rig, 2);
    rig_close(&rig);
}

static void files_from_before_a_rewind_are_never_served(void **state)
{
    (void)state;
    struct rig rig;
    begin(&rig);
    rig_write(&rig, 5, SMALL);
    const char *control = rig_path(&rig, NAME_CONTROL);
    struct slice old_control = test_read(control), old_segment = test_read(rig_segment(&rig, 1));
    struct log_place cut = rig_place_of(&rig, 3);
    rewind_to(&rig, 2, "diverged-1");
    rig_close(&rig);
    struct slice new_control = test_read(control), new_segment = test_read(rig_segment(&rig, 1));
    for (size_t i = cut.offset; i < new_segment.size; i++)
        assert_int_equal(new_segment.data[i], 0);

    size_t hint = (size_t)2 * DISK_BLOCK_SIZE;
    overwrite(control, hint, slice_of(old_control.data + hint, DISK_BLOCK_SIZE));
    replace_content(rig_segment(&rig, 1), old_segment);
    rig_expect_recovery(&rig, 2);
    for (size_t slot = 0; slot < 2; slot++) {
        rig_close(&rig);
        replace_content(control, new_control);
        flip_bit(control, slot * DISK_BLOCK_SIZE, 0);
        rig_expect_recovery(&rig, 2);
        assert_true(slice_equal(store_first_note(rig.store), NEW_NOTE));
    }
    rig_close(&rig);
    replace_content(control, old_control);
    assert_int_equal(rig_try_open(&rig), STATUS_DAMAGED);
    assert_contains(rig.error.text, "follows a rewind");
    replace_content(control, new_control);
    assert_int_equal(unlink(rig_segment(&rig, 2)), 0);
    assert_int_equal(rig_try_open(&rig), STATUS_DAMAGED);
    assert_contains(rig.error.text, "the log was rewound since");
}

static void a_reader_never_goes_on_into_the_new_records(void **state)
{
    (void)state;
    struct rig rig;
    struct source source;
    struct delivery delivery;
    rig_prepare(&rig);
    rig.options.settings.history_ms = 0;
    rig_open(&rig);
    rig_write(&rig, 4, LARGE);
    assert_int_equal(source_open(&source, NULL, rig.options.directory, &rig.error), STATUS_OK);
    rewind_to(&rig, 2, "diverged-1");
    rig_write(&rig, 6, LARGE + 1);
    rig_snapshot(&rig, 0, 1);
    assert_int_equal(replay(&source, UINT64_MAX, &delivery, &rig.error), STATUS_BUSY);
    assert_contains(rig.error.text, "was rewound while it was being read");
    assert_in_range(delivery.last_lsn, 0, 2);
    /* Its lock still holds the history. */
    assert_int_equal(replay(&source, 1, &delivery, &rig.error), STATUS_OK);
    source_close(&source);
    rig_close(&rig);
}

static int refuse_rename_of_rewound(struct disk *disk, const char *from, const char *to)
{
    return strstr(from, NAME_REWOUND_SEGMENT) ? EIO : disk_of_system().rename(disk, from, to);
}

static int refuse_directory(struct disk *disk, const char *path)
{
    (void)disk, (void)path;
    return ENOSPC;
}

static void a_start_finishes_what_tools_refuse(void **state)
{
    (void)state;
    struct rig rig;
    struct rewind rewind;
    struct source source;
    begin(&rig);
    rig_write(&rig, 4, SMALL);
    struct disk sound = rig.disk;
    rig.disk.rename = refuse_rename_of_rewound;
    assert_int_equal(try_rewind(&rig, 2, &rewind), STATUS_IO);
    assert_int_equal(source_open(&source, NULL, rig.options.directory, &rig.error), STATUS_BUSY);
    assert_contains(rig.error.text, "in the middle of a rewind");
    source_close(&source);

    /* The tail waits if it must, and the store does not. */
    rig.disk = sound;
    rig.disk.make_directory = refuse_directory;
    rig_expect_recovery(&rig, 2);
    rig_write(&rig, 1, OTHER);
    assert_int_equal(rig_count_files(&rig, "diverged-*"), 0);
    rig.disk = sound;
    rig_expect_recovery(&rig, 3);
    expect_tail(&rig, "diverged-1", 2, 4);
    rig_close(&rig);
}

static struct name set_whole_store_aside(struct rig *rig)
{
    struct store_stats stats = rig_stats(rig);
    struct full_copy_writer writer;
    rig_close(rig);
    full_copy_begin(&writer, &rig->disk, rig->options.directory,
                    (struct identity){stats.id, stats.file_set + 1, 1}, 1);
    snapshot_set_root(&writer.snapshot, rig->options.first_root);
    assert_int_equal(store_builder_finish(&writer.builder, &writer.snapshot, 0, &rig->error), STATUS_OK);
    assert_int_equal(full_copy_put_in_force(&writer, OLD_NOTE, true, &rig->error), STATUS_OK);
    full_copy_close(&writer);
    rig_expect_recovery(rig, 0);
    full_copy_tidy(&rig->disk, rig->options.directory, stats.file_set + 1);
    return writer.aside;
}

static void expect_listed(struct rig *rig, uint64_t count, const char *newest)
{
    struct folder folder = folder_at(NULL, rig->options.directory);
    struct set_aside found;
    assert_int_equal(set_aside_list(&folder, &found, &rig->error), STATUS_OK);
    assert_int_equal(found.count, count);
    assert_string_equal(found.newest.text, newest);
}

static void tails_and_whole_stores_share_the_numbers(void **state)
{
    (void)state;
    struct rig rig;
    begin(&rig);
    expect_listed(&rig, 0, "");
    rig_write(&rig, 4, SMALL);
    rewind_to(&rig, 3, "diverged-1");
    assert_string_equal(set_whole_store_aside(&rig).text, "diverged-2");
    rig_write(&rig, 2, SMALL);
    rewind_to(&rig, 1, "diverged-3");
    assert_string_equal(set_whole_store_aside(&rig).text, "diverged-4");
    expect_listed(&rig, 4, "diverged-4");
    expect_tail(&rig, "diverged-1", 3, 4);
    assert_int_equal(rig_count_files(&rig, "diverged-[13]/*"), 2);

    assert_int_equal(unlink(rig_path(&rig, "diverged-1/tail")), 0);
    assert_int_equal(mkdir(rig_path(&rig, "diverged-5"), S_IRWXU), 0);
    expect_listed(&rig, 3, "diverged-4");
    rig_write(&rig, 1, SMALL);
    rewind_to(&rig, 0, "diverged-5");
    rig_close(&rig);

    const char *directory = rig.options.directory;
    rig.options.directory = test_format("%s/diverged-2", directory);
    rig_expect_recovery(&rig, 3);
    rig_close(&rig);
    rig.options.directory = test_format("%s/diverged-3", directory);
    assert_int_equal(rig_try_open(&rig), STATUS_INVALID);
    assert_contains(rig.error.text, "only the writes that a failover set aside");
    assert_int_equal(rig_count_files(&rig, "*"), 1);
}

/* Keeping a store rewindable. */

static void write_snapshots(struct rig *rig, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        rig_write(rig, 2, LARGE);
        rig_snapshot(rig, 1, 1);
    }
}

static void what_a_rewind_needs_outlasts_the_settings(void **state)
{
    (void)state;
    static const struct store_settings settings[] = {
        {.history_max_size = GIB}, {MS_PER_HOUR, .history_max_size = 1}, {1, .history_max_size = GIB}};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        struct rig rig;
        rig_prepare(&rig);
        rig.options.settings = settings[i];
        rig_open(&rig);
        store_keep_rewindable(rig.store, 3);
        write_snapshots(&rig, 5);
        rig_pass_time(&rig, MS_PER_SECOND);
        rig_settle(&rig);
        assert_int_equal(rig_stats(&rig).history_lsn, 2);
        /* It goes with no further snapshot. */
        store_keep_rewindable(rig.store, 9);
        rig_settle(&rig);
        assert_int_equal(rig_stats(&rig).history_lsn, 8);
        rewind_to(&rig, 9, "diverged-1");
        rig_close(&rig);
    }
}

static void nothing_goes_before_the_first_call(void **state)
{
    (void)state;
    struct rig rig;
    begin(&rig);
    write_snapshots(&rig, 2);
    rig.options.settings.history_ms = 0;
    rig.options.stays_rewindable = true;
    rig_expect_recovery(&rig, 4);
    rig_settle(&rig);
    assert_int_equal(rig_stats(&rig).history_lsn, 0);
    store_keep_rewindable(rig.store, UINT64_MAX);
    rig_settle(&rig);
    assert_int_equal(rig_stats(&rig).history_lsn, 4);
    rig_close(&rig);
}

static void only_a_full_disk_takes_it(void **state)
{
    (void)state;
    struct rig rig;
    begin(&rig);
    store_keep_rewindable(rig.store, 1);
    store_keep_room(rig.store, INT64_MAX);
    write_snapshots(&rig, 3);
    assert_int_equal(rig_stats(&rig).history_lsn, 0);
    store_press(rig.store);
    rig_settle(&rig);
    assert_int_equal(rig_stats(&rig).history_lsn, 6);
    expect_no_rewind(&rig, 1, "its history begins with LSN 6");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_record_can_become_the_last),
        cmocka_unit_test(a_log_with_no_tail_gets_only_the_note),
        cmocka_unit_test(the_tail_keeps_the_old_note_and_takes_little_space),
        cmocka_unit_test(the_data_is_not_read),
        cmocka_unit_test(the_dropped_snapshots_give_their_space_back),
        cmocka_unit_test(a_store_is_rewound_again_and_further),
        cmocka_unit_test(a_record_that_a_crash_cut_off_is_passed_over),
        cmocka_unit_test(what_history_does_not_reach_is_refused),
        cmocka_unit_test(damaged_history_is_refused),
        cmocka_unit_test(an_open_store_is_not_rewound),
        cmocka_unit_test(files_from_before_a_rewind_are_never_served),
        cmocka_unit_test(a_reader_never_goes_on_into_the_new_records),
        cmocka_unit_test(a_start_finishes_what_tools_refuse),
        cmocka_unit_test(tails_and_whole_stores_share_the_numbers),
        cmocka_unit_test(what_a_rewind_needs_outlasts_the_settings),
        cmocka_unit_test(nothing_goes_before_the_first_call),
        cmocka_unit_test(only_a_full_disk_takes_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
