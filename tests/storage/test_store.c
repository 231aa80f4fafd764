/* Round trips through the log and through snapshots, with and without threads. */
#include "base/memory.h"
#include "base/random.h"
#include "tests/storage/rig.h"

#include <sys/stat.h>

static void a_new_store_is_private_small_and_locked(void **state)
{
    (void)state;
    struct rig rig, second;
    rig_prepare(&rig);
    rig.options.segment_size = 0;
    rig_open(&rig);
    rig_settle(&rig);
    struct stat facts;
    assert_int_equal(stat(rig.options.directory, &facts), 0);
    assert_int_equal(facts.st_mode & ACCESSPERMS, S_IRWXU);
    assert_in_range(rig_stats(&rig).log_size, 1, 2 * MIB);

    rig_prepare(&second);
    second.options.directory = rig.options.directory;
    assert_int_equal(rig_try_open(&second), STATUS_BUSY);
    assert_contains(second.error.text, "in use");

    struct store_id id = rig_stats(&rig).id;
    rig_expect_recovery(&rig, 0);
    assert_true(store_id_equal(rig_stats(&rig).id, id));
    rig_close(&rig);
}

static void records_of_any_size_come_back(void **state)
{
    (void)state;
    static const size_t sizes[] = {
        0, 1, 127, 128, 4000, RIG_SEGMENT_SIZE, BATCH_RAW_LIMIT - 1, BATCH_RAW_LIMIT + 1};
    static const size_t segment_sizes[] = {0, 4 * RIG_SEGMENT_SIZE};
    for (size_t s = 0; s < COUNT_OF(segment_sizes); s++) {
        struct rig rig;
        rig_prepare(&rig);
        rig.options.segment_size = segment_sizes[s];
        rig_open(&rig);
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            rig_write(&rig, 2, sizes[i]);
            rig_expect_recovery(&rig, 2 * (i + 1));
            assert_int_equal(rig.delivery.last_size, sizes[i]);
        }
        rig_close(&rig);
    }
}

static void one_flush_may_hold_more_than_a_batch(void **state)
{
    (void)state;
    struct rig rig;
    rig_prepare(&rig);
    rig.options.segment_size = 0;
    rig_open(&rig);
    for (size_t i = 0; i < 3 * BATCH_RECORD_LIMIT; i++)
        assert_int_equal(rig_append(&rig, i % 2, false), STATUS_OK);
    assert_false(store_log_is_behind(rig.store));
    assert_int_equal(rig_append(&rig, 9 * MIB, false), STATUS_OK);
    assert_true(store_log_is_behind(rig.store));
    assert_int_equal(store_durable_lsn(rig.store), 0);
    rig_commit(&rig);
    assert_false(store_log_is_behind(rig.store));
    rig_expect_recovery(&rig, 3 * BATCH_RECORD_LIMIT + 1);
    rig_close(&rig);
}

static void times_never_go_back(void **state)
{
    (void)state;
    struct rig rig;
    rig_prepare(&rig);
    rig_open(&rig);
    rig_pass_time(&rig, 5);
    int64_t latest_us = rig.clock.now_us;
    rig_write(&rig, 1, 10);
    rig_pass_time(&rig, -MS_PER_HOUR);
    rig_write(&rig, 1, 10);
    rig_expect_recovery(&rig, 2);
    rig_write(&rig, 1, 10);
    rig_expect_recovery(&rig, 3);
    assert_int_equal(rig.delivery.last_time_us, latest_us);
    rig_close(&rig);
}

static void segments_grow_with_the_write_rate_and_shrink_again(void **state)
{
    (void)state;
    struct rig rig;
    rig_prepare(&rig);
    rig.options.segment_size = 0;
    rig.options.settings.history_ms = 0;
    rig_open(&rig);
    while (rig_stats(&rig).segments < 6) {
        rig_write(&rig, 1, 200 * KIB);
        rig_settle(&rig);
    }
    assert_true(test_read(rig_segment(&rig, 6)).size >= 2 * MIB);
    for (bool shrunk = false; !shrunk;) {
        rig_pass_time(&rig, MS_PER_HOUR);
        rig_write(&rig, 2, MIB);
        rig_snapshot(&rig, 0, 0);
        shrunk = rig_stats(&rig).log_size <= 4 * MIB;
        assert_in_range(store_last_lsn(rig.store), 0, 200);
    }
    rig_close(&rig);
}

static void a_snapshot_writes_only_its_new_chunks(void **state)
{
    (void)state;
    struct rig rig;
    rig_prepare(&rig);
    rig_open(&rig);
    rig_write(&rig, 3, 100);
    rig_snapshot(&rig, 0, 200);
    uint64_t full_size = rig_stats(&rig).snapshot_written_bytes;
    rig_write(&rig, 3, 100);
    rig_snapshot(&rig, 2, 2);
    assert_in_range(rig_stats(&rig).snapshot_written_bytes, 1, full_size / 50);
    struct chunk_use expected[200];
    memcpy(expected, rig.delivery.chunks, sizeof expected);
    rig_write(&rig, 1, 100);
    rig_expect_recovery(&rig, 7);
    assert_int_equal(rig.delivery.snapshot_lsn, 6);
    assert_int_equal(rig.delivery.chunk_count, 200);
    assert_memory_equal(rig.delivery.chunks, expected, sizeof expected);
    rig_close(&rig);
}

static void chunks_of_any_size_come_back(void **state)
{
    (void)state;
    static const size_t sizes[] = {0, 1, 4047, 4048, 4049, 5 * MIB};
    struct rig rig;
    rig_prepare(&rig);
    rig_open(&rig);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        assert_int_equal(rig_try_snapshot(&rig, 0, 2, sizes[i]), STATUS_OK);
    rig_expect_recovery(&rig, 0);
    assert_int_equal(rig.delivery.chunk_count, 2 * COUNT_OF(sizes));
    rig_close(&rig);
}

static void a_snapshot_waits_for_the_log(void **state)
{
    (void)state;
    struct rig rig;
    rig_prepare(&rig);
    rig_open(&rig);
    assert_int_equal(rig_append(&rig, 10, false), STATUS_OK);
    assert_int_equal(rig_try_snapshot(&rig, 0, 1, 10), STATUS_OK);
    assert_int_equal(store_durable_lsn(rig.store), 1);
    rig_close(&rig);
}

/* Every index along the way also proves that nothing LMDB does is taken for damage. */
static void the_files_level_off_under_churn(void **state)
{
    (void)state;
    struct random random = random_seeded(test_seed());
    struct rig rig;
    rig_prepare(&rig);
    rig.options.settings.history_ms = 0;
    rig_open(&rig);
    rig_snapshot(&rig, 0, 150);
    for (int64_t round = test_setting("VENN_CHURN_ROUNDS", 30); round > 0; round--) {
        size_t changed = random_below(&random, 4) ? random_below(&random, 10) : 150;
        rig_write(&rig, 2, 5000);
        assert_int_equal(rig_try_snapshot(&rig, changed, changed, random_below(&random, 12000)), STATUS_OK);
        rig_settle(&rig);
        assert_false(store_wants_snapshot(rig.store));
    }
    assert_int_equal(rig_stats(&rig).segments, 1);
    assert_in_range(test_read(rig_snapshots(&rig)).size, 1, 3 * 150 * 12000);
    rig_expect_recovery(&rig, store_last_lsn(rig.store));
    rig_close(&rig);
}

struct visitor {
    const char *directory;
    atomic_bool stop;
    _Atomic uint64_t acknowledged;
    atomic_uint visits;
    struct error error;
    enum status status;
};

static enum status visit(struct visitor *visitor)
{
    uint64_t acknowledged = visitor->acknowledged;
    struct source source;
    struct replay replay = {0};
    struct delivery delivery;
    struct store_consumer consumer = rig_consumer(&delivery);
    enum status status = source_open(&source, NULL, visitor->directory, &visitor->error);
    if (status == STATUS_OK)
        status = source_replay(&source, MOMENT_LATEST, &consumer, 2, &replay, &visitor->error);
    if (status == STATUS_OK && (replay.healed || source.index.damaged || delivery.last_lsn < acknowledged))
        status = error_set(&visitor->error, STATUS_DAMAGED, "a live store looked damaged or stale");
    memory_free(replay.facts);
    source_close(&source);
    return status;
}

static void *keep_visiting(void *context)
{
    struct visitor *visitor = context;
    while (!visitor->stop && visitor->status == STATUS_OK) {
        visitor->status = visit(visitor);
        visitor->visits++;
        /* The server trims only while nobody is looking. */
        nanosleep(&(struct timespec){.tv_nsec = 3000000}, NULL);
    }
    return NULL;
}

static void write_beside_a_reader(bool sync_every_second, int rounds)
{
    struct random random = random_seeded(test_seed());
    struct rig rig;
    rig_prepare(&rig);
    rig.options.without_threads = false;
    rig.options.disk = NULL;
    rig.options.segment_size = 8 * RIG_SEGMENT_SIZE;
    rig.options.settings = (struct store_settings){.sync_every_second = sync_every_second};
    rig_open(&rig);
    struct visitor visitor = {.directory = rig.options.directory};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, keep_visiting, &visitor), 0);
    for (int round = 1; round <= rounds; round++) {
        for (uint64_t i = random_below(&random, 40); i > 0; i--) {
            assert_int_equal(rig_append(&rig, random_below(&random, 1000), false), STATUS_OK);
            if (i % 8 == 0)
                store_flush(rig.store);
        }
        if (round % 10 == 0)
            rig_snapshot(&rig, 10, 11);
        if (!sync_every_second || round == rounds)
            rig_commit(&rig);
        visitor.acknowledged = store_durable_lsn(rig.store);
    }
    WAIT_UNTIL(visitor.visits > 0);
    visitor.stop = true;
    pthread_join(thread, NULL);
    if (visitor.status != STATUS_OK)
        FAIL("%s", visitor.error.text);
    WAIT_UNTIL((rig_pass_time(&rig, 100), rig_stats(&rig).snapshot_count == 1));
    assert_int_equal(rig_append(&rig, 10, false), STATUS_OK);
    assert_int_equal(store_sync(rig.store, &rig.error), STATUS_OK);
    rig_expect_recovery(&rig, store_last_lsn(rig.store));
    rig_close(&rig);
}

static void a_reader_sees_all_acknowledged_writes_of_a_running_store(void **state)
{
    (void)state;
    write_beside_a_reader(false, 150);
}

static void a_log_that_nobody_waits_for_becomes_durable(void **state)
{
    (void)state;
    write_beside_a_reader(true, 45);
}

/* A reader's disk, so slow that the snapshot of a store commits again after every few reads. */
struct overtaken_disk {
    struct disk disk;
    struct store *store;
    unsigned reads;
    unsigned commits_left;
};

static void put_commit_of_noise(struct store *store)
{
    struct buffer chunk = {0};
    struct random random = random_seeded(1);
    random_fill(&random, buffer_extend(&chunk, 2 * MIB), 2 * MIB);
    store_snapshot_put(store, &chunk);
    assert_true(store_step(store, STORE_THREAD_SNAPSHOT));
}

static int read_overtaken(struct disk *disk, int handle, uint64_t offset, void *bytes, size_t size,
                          size_t *done)
{
    struct overtaken_disk *overtaken = CONTAINER_OF(disk, struct overtaken_disk, disk);
    if (++overtaken->reads % 8 == 0 && overtaken->commits_left > 0) {
        overtaken->commits_left--;
        put_commit_of_noise(overtaken->store);
    }
    return disk_of_system().read(disk, handle, offset, bytes, size, done);
}

static void a_reader_does_not_wait_for_a_long_snapshot(void **state)
{
    (void)state;
    struct rig rig;
    rig_prepare(&rig);
    rig_open(&rig);
    assert_int_equal(rig_try_snapshot(&rig, 0, 40, 600 * KIB), STATUS_OK);
    store_snapshot_begin(rig.store);
    rig_settle(&rig);
    put_commit_of_noise(rig.store);

    struct overtaken_disk disk = {disk_of_system(), rig.store, .commits_left = 30};
    disk.disk.read = read_overtaken;
    struct source source;
    assert_int_equal(source_open(&source, &disk.disk, rig.options.directory, &rig.error), STATUS_OK);
    assert_in_range(disk.commits_left, 10, 26);
    assert_false(source.index.damaged);

    disk.commits_left = 0;
    struct delivery delivery;
    struct store_consumer consumer = rig_consumer(&delivery);
    struct replay replay;
    assert_int_equal(source_replay(&source, MOMENT_LATEST, &consumer, 1, &replay, &rig.error), STATUS_OK);
    assert_int_equal(delivery.chunk_count, 40);
    memory_free(replay.facts);
    source_close(&source);
    rig_close(&rig);
}

/* Or a write that comes before the result is asked for would find the snapshot's space taken twice. */
static void a_snapshot_that_has_ended_has_all_its_space(void **state)
{
    (void)state;
    struct rig rig;
    rig_prepare(&rig);
    rig_open(&rig);
    store_snapshot_begin(rig.store);
    struct buffer chunk = {0};
    memset(buffer_extend(&chunk, KIB), 1, KIB);
    struct chunk_use use = {store_snapshot_put(rig.store, &chunk), 1};
    assert_int_equal(store_space(rig.store).taken, 0);
    store_snapshot_publish(rig.store, SLICE("root"), (struct chunk_changes){&use, 1, 0});
    rig_settle(&rig);
    assert_true(store_space(rig.store).taken >= KIB);
    assert_int_equal(store_snapshot_result(rig.store, false, &rig.error), STATUS_OK);
    assert_int_equal(store_space(rig.store).taken, 0);
    rig_close(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_store_is_private_small_and_locked),
        cmocka_unit_test(records_of_any_size_come_back),
        cmocka_unit_test(one_flush_may_hold_more_than_a_batch),
        cmocka_unit_test(times_never_go_back),
        cmocka_unit_test(segments_grow_with_the_write_rate_and_shrink_again),
        cmocka_unit_test(a_snapshot_writes_only_its_new_chunks),
        cmocka_unit_test(chunks_of_any_size_come_back),
        cmocka_unit_test(a_snapshot_waits_for_the_log),
        cmocka_unit_test(the_files_level_off_under_churn),
        cmocka_unit_test(a_reader_sees_all_acknowledged_writes_of_a_running_store),
        cmocka_unit_test(a_reader_does_not_wait_for_a_long_snapshot),
        cmocka_unit_test(a_snapshot_that_has_ended_has_all_its_space),
        cmocka_unit_test(a_log_that_nobody_waits_for_becomes_durable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
