/* A disk that another program, or the data itself, has filled. */
#include "base/clock.h"
#include "tests/damage/small_disk.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

static void expect_refusal(struct small_disk *disk, const char *line)
{
    assert_contains(response_text(ask(disk->client, "%s", line)), DISK_REFUSAL);
}

/* Also uses up the room that the log has prepared, but for a few hundred kilobytes. Deadlines count as
 * removals, and each logs its key. */
static void fill_disk_and_log(struct small_disk *disk)
{
    struct buffer key = {0};
    random_fill(&disk->random, buffer_extend(&key, 100 * KIB), 100 * KIB);
    struct slice words[] = {SLICE("SET"), buffer_slice(&key), SLICE("1")};
    remote_queue(disk->client, words, COUNT_OF(words));
    expect_next(disk->client, "OK");
    small_disk_fill(disk);
    words[0] = SLICE("EXPIRE");
    int seconds = 10000;
    do {
        small_disk_take_space(disk, 0);
        words[2] = slice_of_text(test_format("%d", ++seconds));
        remote_queue(disk->client, words, COUNT_OF(words));
    } while (next_response(disk->client)->kind != RESPONSE_ERROR);
    buffer_free(&key);
}

static void writes_are_refused_before_they_are_applied(void **state)
{
    struct small_disk *disk = *state;
    struct remote *client = disk->client;
    expect(client, "SADD s a b c d", "4");
    small_disk_fill(disk);
    uint64_t digest = contents_digest(client);
    expect_refusal(disk, "SADD s <names 100>");
    expect_refusal(disk, "EVAL \"return redis.call('SADD', 's', ARGV[1])\" 0 <bytes 500>");
    expect(client, "MULTI", "OK");
    expect(client, "SREM s a", "QUEUED");
    expect(client, "SADD s <names 100>", "QUEUED");
    expect_refusal(disk, "EXEC");
    assert_int_equal(contents_digest(client), digest);
    assert_contains(node_log(disk->node), "writes are refused");

    expect(client, "MULTI", "OK");
    expect(client, "SREM s a", "QUEUED");
    expect(client, "SCARD s", "QUEUED");
    expect(client, "EXEC", "[1, 3]");
    expect(client, "EVAL \"return redis.call('SREM', 's', 'b')\" 0", "1");

    small_disk_expect_same_after_restart(disk);
    expect_refusal(disk, "SADD s <names 100>");
    expect(disk->client, "SREM s c", "1");
    assert_int_equal(unlink(disk->ballast), 0);
    expect(disk->client, "SADD s <names 100>", "100");
    assert_int_equal(info_integer(disk->client, "disk_full"), 0);
    small_disk_expect_same_after_restart(disk);
}

static void large_deletes_go_on(void **state)
{
    struct small_disk *disk = *state;
    struct remote *client = disk->client;
    expect(client, "SADD deleted <names 100000>", "100000");
    expect(client, "SADD set <names 20000>", "20000");
    expect(client, "ZADD ranked <pairs 100000>", "100000");
    expect(client, "RPUSH list <names 100000>", "100000");
    expect(client, "MSET <names 10000>", "OK");
    small_disk_fill(disk);
    expect(client, "DEL deleted", "1");
    expect(client, "SREM set <names 10000>", "10000");
    expect(client, "ZREMRANGEBYRANK ranked 0 89999", "90000");
    expect(client, "LTRIM list 0 9", "OK");
    expect(client, "DEL <names 10000>", "5000");
    small_disk_expect_same_after_restart(disk);
}

/* The two sets share every page of the dictionary, so only rewriting those pages frees anything. */
static void the_strings_of_a_deleted_set_are_freed(void **state)
{
    struct small_disk *disk = *state;
    expect(
        disk->client,
        "EVAL \"for i = 1, 60000 do redis.call('SADD', KEYS[1 + i % 2], redis.sha1hex(i)) end\" 2 gone kept",
        "null");
    expect(disk->client, "SAVE", "OK");
    int64_t full = info_integer(disk->client, "snapshot_bytes");
    do
        small_disk_take_space(disk, 3 * MIB / 2);
    while (small_disk_add_noise(disk, 1) ||
           (small_disk_take_space(disk, 3 * MIB / 2), small_disk_add_noise(disk, 1)));
    expect(disk->client, "DEL gone", "1");
    WAIT_UNTIL(info_integer(disk->client, "dictionary_members") == 30000);
    WAIT_UNTIL(info_integer(disk->client, "snapshot_bytes") < full);
    small_disk_expect_same_after_restart(disk);
}

static void an_emptied_store_takes_writes_again(void **state)
{
    struct small_disk *disk = *state;
    while (small_disk_add_noise(disk, LARGE_NOISE)) {
    }
    small_disk_fill(disk);
    expect(disk->client, "FLUSHALL", "OK");
    WAIT_UNTIL(small_disk_add_noise(disk, LARGE_NOISE));
    small_disk_expect_same_after_restart(disk);
}

/* They would free little, and the other program would take what they left of it. */
static void small_snapshots_leave_the_reserve_file_alone(void **state)
{
    struct small_disk *disk = *state;
    for (int i = 0; i < 8; i++)
        assert_true(small_disk_add_noise(disk, LARGE_NOISE));
    expect(disk->client, "CONFIG SET history 0", "OK");
    expect(disk->client, "SAVE", "OK");
    assert_true(small_disk_add_noise(disk, 100 * KIB));
    small_disk_fill(disk);
    ask(disk->client, "SAVE");
    struct stat reserve_file;
    assert_int_equal(stat(test_format("%s/margin", disk->node->directory), &reserve_file), 0);
    assert_int_equal(reserve_file.st_size, 256 * KIB);
}

/* Removals that free nothing use the reserve up, but cannot take the last way out. */
static void a_flush_works_after_the_reserve_is_spent(void **state)
{
    struct small_disk *disk = *state;
    expect(disk->client, "SADD set <names 300000>", "300000");
    expect(disk->client, "ZADD jobs 1 job", "1");
    fill_disk_and_log(disk);
    expect(disk->client, "ZMOVE jobs taken MIN COUNT 100", "error MISCONF");
    expect(disk->client, "ZPOPDUE jobs LEASE 100", "[job, '1']");
    for (int count = 1000; count > 0; count /= 10)
        while (ask(disk->client, "SPOP set %d", count)->kind != RESPONSE_ERROR)
            small_disk_take_space(disk, 0);
    assert_true(ask_integer(disk->client, "SCARD set") > 0);
    expect(disk->client, "FLUSHALL", "OK");
    small_disk_expect_same_after_restart(disk);
}

static void more_expires_than_the_reserve_can_log(void **state)
{
    struct small_disk *disk = *state;
    const char *keys[] = {"read", "shrunk", "deleted"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        expect(disk->client, test_format("SADD %s lasting other", keys[i]), "2");
    expect(disk->client, "SET key value PX 1200", "OK");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        expect(
            disk->client,
            test_format("EVAL \"for i = 1, 30000 do redis.call('SADDEX', KEYS[1], 'PX', 1200, 'MEMBERS', 1, "
                        "redis.sha1hex(i)) end\" 1 %s",
                        keys[i]),
            "null");
    fill_disk_and_log(disk);
    expect_eventually(disk->client, "SCARD deleted", "2");
    expect(disk->client, "SMEMBERS read", "~[lasting, other]");
    expect(disk->client, "EXISTS key", "0");
    ask(disk->client, "SREM shrunk other");
    expect(disk->client, "DEL deleted", "1");
    small_disk_expect_same_after_restart(disk);
}

/* Each of these reads would log a removal, and all of them together more than the reserve holds. */
static void a_script_may_write_and_then_read_more_expired_keys_than_can_be_logged(void **state)
{
    struct small_disk *disk = *state;
    struct remote *client = disk->client;
    const char *for_each_key = "for i = 1, 30000 do local key = redis.sha1hex(i) .. redis.sha1hex(-i)";
    int64_t deadline_ms = clock_wall_ms(&system_clock) + 2000;
    expect(client, "SADD s a b", "2");
    expect(client,
           test_format("EVAL \"%s redis.call('SET', key, 1, 'PXAT', ARGV[1]) end\" 0 %" PRId64, for_each_key,
                       deadline_ms),
           "null");
    fill_disk_and_log(disk);
    /* So that the script finds the keys before the sweep does. */
    node_freeze(disk->node);
    post(client, test_format("EVAL \"redis.pcall('SREM', 's', 'a') local found = 0 "
                             "%s found = found + redis.call('EXISTS', key) end return found\" 0",
                             for_each_key));
    WAIT_UNTIL(clock_wall_ms(&system_clock) > deadline_ms);
    node_thaw(disk->node);
    expect_next(client, "0");
    small_disk_expect_same_after_restart(disk);
}

static void history_is_given_up_before_writes(void **state)
{
    struct small_disk *disk = *state;
    for (int i = 0; i < 6; i++) {
        disk->noises = 0;
        assert_true(small_disk_add_noise(disk, LARGE_NOISE));
        expect(disk->client, "SAVE", "OK");
    }
    assert_int_equal(info_integer(disk->client, "history_first_lsn"), 0);
    /* Or the ballast could also take the history that the server gives up as it sees the space go. */
    node_freeze(disk->node);
    small_disk_take_space(disk, 0);
    node_thaw(disk->node);
    while (!strstr(node_log(disk->node), "as the disk is short of space"))
        assert_true(small_disk_add_noise(disk, SMALL_NOISE));
    for (size_t written = 0; written < MIB; written += SMALL_NOISE)
        assert_true(small_disk_add_noise(disk, SMALL_NOISE));
    assert_true(info_integer(disk->client, "history_first_lsn") > 0);
    small_disk_expect_same_after_restart(disk);
}

static void a_failed_snapshot_is_reported_and_tried_again(void **state)
{
    struct small_disk *disk = *state;
    expect(disk->client, "SADD s a", "1");
    expect(disk->client, "SAVE", "OK");
    /* Copies, so that the log has no megabytes that it could give back. */
    assert_true(small_disk_add_noise(disk, 60 * KIB));
    for (int i = 0; i < 100; i++)
        expect(disk->client, test_format("COPY noise:0 copy:%d", i), "1");
    /* A server that saw the space go would take its snapshot in time. */
    node_freeze(disk->node);
    small_disk_take_space(disk, 2 * MIB);
    node_thaw(disk->node);

    assert_int_equal(ask(disk->client, "SAVE")->kind, RESPONSE_ERROR);
    assert_string_equal(info_text(disk->client, "rdb_last_bgsave_status"), "err");
    assert_contains(info_text(disk->client, "snapshot_last_error"), "No space left");
    assert_contains(node_log(disk->node), "A snapshot failed");
    struct stat snapshots;
    assert_int_equal(stat(test_format("%s/snapshots-1.mdb", disk->node->directory), &snapshots), 0);
    assert_in_range(snapshots.st_blocks * DEV_BSIZE, 0, 128 * KIB);

    assert_int_equal(unlink(disk->ballast), 0);
    WAIT_UNTIL(strcmp(info_text(disk->client, "rdb_last_bgsave_status"), "ok") == 0);
    assert_int_equal(info_integer(disk->client, "rdb_changes_since_last_save"), 0);
    small_disk_expect_same_after_restart(disk);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        on_small_disk(writes_are_refused_before_they_are_applied),
        on_small_disk(large_deletes_go_on),
        on_small_disk(the_strings_of_a_deleted_set_are_freed),
        on_small_disk(an_emptied_store_takes_writes_again),
        on_small_disk(small_snapshots_leave_the_reserve_file_alone),
        on_small_disk(a_flush_works_after_the_reserve_is_spent),
        on_small_disk(more_expires_than_the_reserve_can_log),
        on_small_disk(a_script_may_write_and_then_read_more_expired_keys_than_can_be_logged),
        on_small_disk(history_is_given_up_before_writes),
        on_small_disk(a_failed_snapshot_is_reported_and_tried_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
