/* History, a full disk, and a disk that fails. */
#include "base/memory.h"
#include "base/random.h"
#include "tests/storage/rig.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum {
    RECORD_SIZE = 1000,
    RECORDS_PAST_A_SEGMENT = 25,
};

static enum status read_at(struct rig *rig, struct moment moment, struct delivery *delivery)
{
    struct source source;
    struct replay replay;
    struct store_consumer consumer = rig_consumer(delivery);
    assert_int_equal(source_open(&source, NULL, rig->options.directory, &rig->error), STATUS_OK);
    enum status status = source_replay(&source, moment, &consumer, 1, &replay, &rig->error);
    memory_free(replay.facts);
    source_close(&source);
    return status;
}

static void write_and_snapshot(struct rig *rig, int64_t after_ms)
{
    rig_pass_time(rig, after_ms);
    rig_write(rig, RECORDS_PAST_A_SEGMENT, RECORD_SIZE);
    rig_snapshot(rig, 2, 2);
}

static void any_moment_of_the_last_hour_can_be_read(void **state)
{
    (void)state;
    struct rig rig;
    struct delivery delivery;
    rig_prepare(&rig);
    rig_open(&rig);
    for (int i = 0; i < 30; i++)
        write_and_snapshot(&rig, 3 * MS_PER_MINUTE);
    assert_in_range(rig_stats(&rig).snapshot_count, 7, 11);
    uint64_t digest = rig_digest(&rig);
    for (uint64_t steps_back = 0; steps_back <= 20; steps_back += 4) {
        uint64_t lsn = (30 - steps_back) * RECORDS_PAST_A_SEGMENT;
        int64_t time_us = rig.clock.now_us - (int64_t)steps_back * 3 * US_PER_MINUTE;
        assert_int_equal(read_at(&rig, (struct moment){UINT64_MAX, time_us}, &delivery), STATUS_OK);
        assert_int_equal(delivery.last_lsn, lsn);
        assert_int_equal(read_at(&rig, (struct moment){lsn + 1, INT64_MAX}, &delivery), STATUS_OK);
        assert_int_equal(delivery.last_lsn, steps_back ? lsn + 1 : lsn);
    }
    uint64_t first = rig_stats(&rig).history_lsn;
    assert_int_equal(read_at(&rig, (struct moment){first - 1, INT64_MAX}, &delivery), STATUS_NOT_FOUND);
    assert_int_equal(rig_digest(&rig), digest);

    rig_pass_time(&rig, MS_PER_HOUR);
    rig_settle(&rig);
    assert_int_equal(rig_stats(&rig).snapshot_count, 1);
    assert_int_equal(rig_count_files(&rig, "*.wal"), 1);
    rig_close(&rig);
}

static void history_keeps_to_its_size(void **state)
{
    (void)state;
    struct rig rig;
    rig_prepare(&rig);
    rig.options.settings.history_max_size = 200 * KIB;
    rig_open(&rig);
    for (int i = 0; i < 10; i++)
        write_and_snapshot(&rig, 1);
    assert_in_range(rig_stats(&rig).history_size, 100 * KIB, 200 * KIB);
    store_configure(rig.store, &(struct store_settings){0});
    rig_settle(&rig);
    assert_int_equal(rig_stats(&rig).history_size, 0);
    rig_close(&rig);
}

static void a_reader_holds_the_history(void **state)
{
    (void)state;
    struct rig rig;
    struct source source;
    rig_prepare(&rig);
    rig.options.settings.history_ms = 0;
    rig_open(&rig);
    assert_int_equal(source_open(&source, NULL, rig.options.directory, &rig.error), STATUS_OK);
    write_and_snapshot(&rig, 1);
    assert_int_equal(rig_count_files(&rig, "*001.wal"), 1);
    source_close(&source);
    rig_pass_time(&rig, 2000);
    rig_settle(&rig);
    assert_int_equal(rig_count_files(&rig, "*001.wal"), 0);
    rig_close(&rig);
}

/* The real disk, with a limit on its files, short writes, and one call that fails. */
struct poor_disk {
    struct disk disk;
    struct disk real;
    const struct rig *rig;
    size_t file_limit;
    int64_t calls_to_failure; /* negative: none is to come */
};

static struct poor_disk *poor(struct disk *disk)
{
    return CONTAINER_OF(disk, struct poor_disk, disk);
}

static bool fails(struct disk *disk)
{
    return poor(disk)->calls_to_failure-- == 0;
}

static int poor_open(struct disk *disk, const char *path, enum disk_mode mode, int *handle)
{
    if (mode == DISK_CREATE && rig_count_files(poor(disk)->rig, "*") >= poor(disk)->file_limit)
        return ENOSPC;
    return fails(disk) ? EIO : poor(disk)->real.open(disk, path, mode, handle);
}

static int poor_write(struct disk *disk, int handle, uint64_t offset, struct slice bytes, size_t *done)
{
    bytes.size = MIN(bytes.size, (size_t)DISK_BLOCK_SIZE);
    return fails(disk) ? EIO : poor(disk)->real.write(disk, handle, offset, bytes, done);
}

static int poor_sync(struct disk *disk, int handle)
{
    (void)handle;
    return fails(disk) ? EIO : 0;
}

static int poor_rename(struct disk *disk, const char *from, const char *to)
{
    return fails(disk) ? EIO : poor(disk)->real.rename(disk, from, to);
}

static void prepare_on_poor_disk(struct rig *rig, struct poor_disk *disk)
{
    rig_prepare(rig);
    *disk = (struct poor_disk){rig->disk, rig->disk, rig, SIZE_MAX, -1};
    disk->disk.open = poor_open;
    disk->disk.write = poor_write;
    disk->disk.sync = poor_sync;
    disk->disk.rename = poor_rename;
    rig->options.disk = &disk->disk;
}

static size_t write_until_refused(struct rig *rig, bool only_removes)
{
    size_t count = 0;
    for (; rig_append(rig, RECORD_SIZE, only_removes) == STATUS_OK; count++)
        rig_commit(rig);
    return count;
}

static void a_full_disk_refuses_writes_and_takes_deletes(void **state)
{
    (void)state;
    struct rig rig;
    struct poor_disk disk;
    prepare_on_poor_disk(&rig, &disk);
    rig_open(&rig);
    rig_settle(&rig);
    disk.file_limit = 0;
    assert_true(write_until_refused(&rig, false) > 0);
    assert_true(rig_stats(&rig).disk_full);
    assert_true(store_wants_snapshot(rig.store));

    rig_expect_recovery(&rig, store_last_lsn(rig.store));
    assert_int_equal(rig_append(&rig, RECORD_SIZE, false), STATUS_NO_SPACE);
    assert_true(write_until_refused(&rig, true) >= 10);

    disk.file_limit = SIZE_MAX;
    rig_write(&rig, 1, RECORD_SIZE);
    assert_false(rig_stats(&rig).disk_full);
    rig_expect_recovery(&rig, store_last_lsn(rig.store));
    rig_close(&rig);
}

static void history_is_given_up_before_writes(void **state)
{
    (void)state;
    struct rig rig;
    struct poor_disk disk;
    prepare_on_poor_disk(&rig, &disk);
    rig_open(&rig);
    for (int i = 0; i < 5; i++)
        write_and_snapshot(&rig, 10 * MS_PER_MINUTE);
    uint64_t lsn = store_last_lsn(rig.store);
    disk.file_limit = rig_count_files(&rig, "*");
    assert_true(write_until_refused(&rig, false) > 4 * RECORDS_PAST_A_SEGMENT);
    rig_settle(&rig);
    assert_int_equal(rig_stats(&rig).history_lsn, lsn);
    rig_expect_recovery(&rig, store_last_lsn(rig.store));
    rig_close(&rig);
}

static void a_reservation_past_the_limit_is_refused(void **state)
{
    (void)state;
    struct rig rig;
    rig_prepare(&rig);
    rig_open(&rig);
    uint64_t held = 0;
    assert_int_equal(rig_reserve(&rig, STORE_RECORD_LIMIT + 1, false, &held), STATUS_TOO_BIG);
    assert_int_equal(rig_reserve(&rig, SIZE_MAX, false, &held), STATUS_TOO_BIG);
    assert_int_equal(held, 0);
    rig_close(&rig);
}

/* Nothing is written until the room is used up, so no saving by compression can hide a wrong charge. */
static void all_that_was_admitted_can_be_written(void **state)
{
    (void)state;
    static const size_t size_limits[] = {2, 100, 400, 5000, 30000};
    struct random random = random_seeded(test_seed());
    for (size_t i = 0; i < 2 * COUNT_OF(size_limits); i++) {
        struct rig rig;
        struct poor_disk disk;
        prepare_on_poor_disk(&rig, &disk);
        rig_open(&rig);
        disk.file_limit = 12;
        for (size_t limit = size_limits[i / 2]; limit > 0; limit /= 2) {
            while (rig_append(&rig, random_below(&random, limit), true) == STATUS_OK) {
                rig_pass_time(&rig, 2);
                if (i % 2)
                    store_flush(rig.store);
            }
        }
        rig_commit(&rig);
        rig_expect_recovery(&rig, store_last_lsn(rig.store));
        rig_close(&rig);
    }
}

static void reservations_add_up(void **state)
{
    (void)state;
    struct rig rig;
    struct poor_disk disk;
    prepare_on_poor_disk(&rig, &disk);
    rig_open(&rig);
    disk.file_limit = 0;
    uint64_t first = 0, second = 0;
    assert_int_equal(rig_reserve(&rig, RIG_SEGMENT_SIZE / 2, true, &first), STATUS_OK);
    assert_int_equal(rig_reserve(&rig, RIG_SEGMENT_SIZE / 2, true, &second), STATUS_NO_SPACE);
    store_release(rig.store, &first);
    assert_int_equal(rig_reserve(&rig, RIG_SEGMENT_SIZE / 2, true, &second), STATUS_OK);
    rig_close(&rig);
}

static void space_for_a_large_record_is_given_back(void **state)
{
    (void)state;
    struct rig rig;
    rig_prepare(&rig);
    rig_open(&rig);
    uint64_t held = 0;
    assert_int_equal(rig_reserve(&rig, 20 * RIG_SEGMENT_SIZE, false, &held), STATUS_OK);
    for (int turn = 0; turn < 4; turn++) {
        if (turn == 2) {
            assert_true(rig_stats(&rig).log_size > 20 * RIG_SEGMENT_SIZE);
            store_release(rig.store, &held);
        }
        rig_settle(&rig);
        assert_int_equal(store_poll(rig.store, &rig.error), STATUS_OK);
    }
    assert_in_range(rig_count_files(&rig, "spare-*"), 1, 3);
    rig_close(&rig);
}

static uint64_t space_of(const char *path)
{
    struct stat facts;
    assert_int_equal(stat(path, &facts), 0);
    return (uint64_t)facts.st_blocks * S_BLKSIZE;
}

/* LMDB makes its own calls, so it takes a limit from the kernel to stop it. */
static enum status snapshot_past_a_limit(struct rig *rig)
{
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){3 * MIB, before.rlim_max});
    enum status status = rig_try_snapshot(rig, 0, 6, MIB);
    setrlimit(RLIMIT_FSIZE, &before);
    return status;
}

static void a_failed_snapshot_leaves_nothing_behind(void **state)
{
    (void)state;
    struct rig rig;
    rig_prepare(&rig);
    rig_open(&rig);
    assert_int_not_equal(snapshot_past_a_limit(&rig), STATUS_OK);
    assert_int_equal(rig_count_files(&rig, "snapshots*"), 0);
    rig_snapshot(&rig, 0, 3);
    assert_int_not_equal(snapshot_past_a_limit(&rig), STATUS_OK);
    assert_contains(rig.error.text, "snapshots-1.mdb");
    assert_in_range(space_of(rig_snapshots(&rig)), 1, 200 * KIB);
    write_and_snapshot(&rig, 1);
    rig_expect_recovery(&rig, RECORDS_PAST_A_SEGMENT);
    assert_int_equal(rig.delivery.chunk_count, 3);
    assert_false(store_wants_snapshot(rig.store));
    rig_close(&rig);
}

/* Returns the last LSN that was acknowledged. */
static uint64_t work_until_failure(struct rig *rig)
{
    if (rig_try_open(rig) != STATUS_OK)
        return 0;
    uint64_t acknowledged = 0;
    for (int round = 1; round <= 4 && store_poll(rig->store, &rig->error) == STATUS_OK; round++) {
        if (rig_append(rig, 7000, false) != STATUS_OK)
            continue;
        store_flush(rig->store);
        for (enum store_thread thread = STORE_THREAD_LOG; thread <= STORE_THREAD_UPKEEP; thread++)
            store_step(rig->store, thread);
        acknowledged = store_durable_lsn(rig->store);
        if (round % 2 == 0)
            rig_try_snapshot(rig, 1, 2, 10);
    }
    if (store_poll(rig->store, &rig->error) != STATUS_OK) {
        store_append(rig->store, SLICE("never written"));
        assert_int_not_equal(store_sync(rig->store, &rig->error), STATUS_OK);
    }
    return acknowledged;
}

static void any_call_may_fail(void **state)
{
    (void)state;
    for (int64_t call = 0;; call++) {
        struct rig rig;
        struct poor_disk disk;
        prepare_on_poor_disk(&rig, &disk);
        rig.options.settings.history_ms = 0;
        disk.calls_to_failure = call;
        uint64_t acknowledged = work_until_failure(&rig);
        rig_close(&rig);
        if (disk.calls_to_failure >= 0) {
            assert_int_equal(acknowledged, 4);
            return;
        }
        rig_open(&rig);
        assert_in_range(rig.delivery.last_lsn, acknowledged, acknowledged + 1);
        rig_write(&rig, 1, RECORD_SIZE);
        rig_expect_recovery(&rig, store_last_lsn(rig.store));
        rig_close(&rig);
    }
}

static void an_old_answer_does_not_stand_beside_an_open_question(void **state)
{
    (void)state;
    struct rig rig;
    rig_prepare(&rig);
    rig_open(&rig);
    assert_false(store_space_is_fresh(rig.store));
    store_await_space(rig.store);
    assert_true(store_space_is_fresh(rig.store));
    assert_true(store_reserve_must_wait(rig.store, MIB, false));
    assert_false(store_space_is_fresh(rig.store));
    store_await_space(rig.store);
    assert_true(store_space_is_fresh(rig.store));
    rig_close(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_moment_of_the_last_hour_can_be_read),
        cmocka_unit_test(history_keeps_to_its_size),
        cmocka_unit_test(a_reader_holds_the_history),
        cmocka_unit_test(a_full_disk_refuses_writes_and_takes_deletes),
        cmocka_unit_test(history_is_given_up_before_writes),
        cmocka_unit_test(a_reservation_past_the_limit_is_refused),
        cmocka_unit_test(all_that_was_admitted_can_be_written),
        cmocka_unit_test(reservations_add_up),
        cmocka_unit_test(space_for_a_large_record_is_given_back),
        cmocka_unit_test(a_failed_snapshot_leaves_nothing_behind),
        cmocka_unit_test(any_call_may_fail),
        cmocka_unit_test(an_old_answer_does_not_stand_beside_an_open_question),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
