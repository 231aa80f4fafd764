/* A real server on a small disk, which a ballast file fills. The disk is a shim's, or else the file system
 * in VENN_SMALL_DISK, as `make full-disk` arranges. */
#include "base/memory.h"
#include "tests/damage/contents.h"
#include "tests/support/servers.h"
#include "tools/harness/files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define DISK_SIZE (24 * MIB)
#define REFUSAL "MISCONF"

enum {
    SMALL_NOISE = 20 * 1024,
    LARGE_NOISE = 1024 * 1024,
};

struct small_disk {
    struct instance *node;
    struct remote *client;
    struct random random;
    const char *environment[5];
    const char *ballast;
    int noises;
};

static int set_up(void **state)
{
    struct small_disk *disk = *state = memory_zeroed(1, sizeof *disk);
    struct instance *node = disk->node = venn_prepare("");
    const char *mount = getenv("VENN_SMALL_DISK");
    if (mount) {
        memory_free(node->directory);
        node->directory = memory_copy_text(test_format("%s/data", mount));
    } else {
        disk->environment[0] = test_format("LD_PRELOAD=%s", test_built("tests/damage/small_disk_shim.so"));
        disk->environment[1] = "ASAN_OPTIONS=verify_asan_link_order=0";
        disk->environment[2] = test_format("VENN_DISK_DIRECTORY=%s", node->directory);
        disk->environment[3] = test_format("VENN_DISK_BYTES=%zu", DISK_SIZE);
        node->environment = disk->environment;
    }
    disk->ballast = test_format("%s/ballast", node->directory);
    disk->random = random_seeded(test_seed());
    node_start(node);
    disk->client = node_connect(node);
    return 0;
}

static int tear_down(void **state)
{
    struct small_disk *disk = *state;
    remote_close(disk->client);
    instance_kill(disk->node);
    files_remove_tree(disk->node->directory);
    instance_destroy(disk->node);
    memory_free(disk);
    return 0;
}

static void take_free_space(const struct small_disk *disk)
{
    int descriptor = open(disk->ballast, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    off_t size = lseek(descriptor, 0, SEEK_END);
    for (off_t step = MIB; step >= (off_t)(4 * KIB); step /= 2)
        while (files_tree_bytes(disk->node->directory) + (uint64_t)step <= DISK_SIZE + 4 * KIB &&
               posix_fallocate(descriptor, size, step) == 0)
            size += step;
    close(descriptor);
}

static bool add_noise(struct small_disk *disk, size_t size)
{
    const struct response *reply =
        contents_set_noise(disk->client, test_format("noise:%d", disk->noises), size, &disk->random);
    if (reply->kind == RESPONSE_ERROR) {
        assert_contains(response_text(reply), REFUSAL);
        return false;
    }
    disk->noises++;
    return true;
}

/* Takes whatever the server frees, until nothing is left for the smallest write. */
static void fill(struct small_disk *disk)
{
    for (size_t size = SMALL_NOISE; size > 0; size /= 4) {
        do
            take_free_space(disk);
        while (add_noise(disk, size) || (take_free_space(disk), add_noise(disk, size)));
    }
    assert_int_equal(info_integer(disk->client, "disk_full"), 1);
}

static void expect_same_after_restart(struct small_disk *disk)
{
    uint64_t digest = contents_digest(disk->client);
    node_crash_and_restart(disk->node, &disk->client);
    assert_int_equal(contents_digest(disk->client), digest);
}

static void expect_refusal(struct small_disk *disk, const char *line)
{
    assert_contains(response_text(ask(disk->client, "%s", line)), REFUSAL);
}

static void writes_are_refused_before_they_are_applied(void **state)
{
    struct small_disk *disk = *state;
    struct remote *client = disk->client;
    expect(client, "SADD s a b c d", "4");
    fill(disk);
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

    expect_same_after_restart(disk);
    expect_refusal(disk, "SADD s <names 100>");
    expect(disk->client, "SREM s c", "1");
    assert_int_equal(unlink(disk->ballast), 0);
    expect(disk->client, "SADD s <names 100>", "100");
    assert_int_equal(info_integer(disk->client, "disk_full"), 0);
    expect_same_after_restart(disk);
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
    fill(disk);
    expect(client, "DEL deleted", "1");
    expect(client, "SREM set <names 10000>", "10000");
    expect(client, "ZREMRANGEBYRANK ranked 0 89999", "90000");
    expect(client, "LTRIM list 0 9", "OK");
    expect(client, "DEL <names 10000>", "5000");
    expect_same_after_restart(disk);
}

static void an_emptied_store_takes_writes_again(void **state)
{
    struct small_disk *disk = *state;
    while (add_noise(disk, LARGE_NOISE)) {
    }
    fill(disk);
    expect(disk->client, "FLUSHALL", "OK");
    WAIT_UNTIL(add_noise(disk, LARGE_NOISE));
    expect_same_after_restart(disk);
}

/* Removals that free nothing use the reserve up, but cannot take the last way out. */
static void a_flush_works_after_the_reserve_is_spent(void **state)
{
    struct small_disk *disk = *state;
    expect(disk->client, "SADD set <names 300000>", "300000");
    fill(disk);
    for (int count = 1000; count > 0; count /= 10)
        while (ask(disk->client, "SPOP set %d", count)->kind != RESPONSE_ERROR)
            take_free_space(disk);
    assert_true(ask_integer(disk->client, "SCARD set") > 0);
    expect(disk->client, "FLUSHALL", "OK");
    expect_same_after_restart(disk);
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
    fill(disk);
    expect_eventually(disk->client, "SCARD deleted", "2");
    expect(disk->client, "SMEMBERS read", "~[lasting, other]");
    expect(disk->client, "EXISTS key", "0");
    ask(disk->client, "SREM shrunk other");
    expect(disk->client, "DEL deleted", "1");
    expect_same_after_restart(disk);
}

static void history_is_given_up_before_writes(void **state)
{
    struct small_disk *disk = *state;
    for (int i = 0; i < 3; i++) {
        disk->noises = 0;
        assert_true(add_noise(disk, LARGE_NOISE));
        expect(disk->client, "SAVE", "OK");
    }
    assert_int_equal(info_integer(disk->client, "history_first_lsn"), 0);
    take_free_space(disk);
    while (!strstr(node_log(disk->node), "history before the newest snapshot is given up"))
        assert_true(add_noise(disk, SMALL_NOISE));
    /* The old log went at once. Old snapshots go in the background, and the next megabyte may need both. */
    WAIT_UNTIL(info_integer(disk->client, "history_first_lsn") > 0);
    for (size_t written = 0; written < MIB; written += SMALL_NOISE)
        assert_true(add_noise(disk, SMALL_NOISE));
    expect_same_after_restart(disk);
}

static void a_failed_snapshot_is_reported_and_tried_again(void **state)
{
    struct small_disk *disk = *state;
    expect(disk->client, "SADD s a", "1");
    expect(disk->client, "SAVE", "OK");
    for (int i = 0; i < 6; i++)
        assert_true(add_noise(disk, LARGE_NOISE));
    take_free_space(disk);
    struct stat ballast, snapshots;
    assert_int_equal(stat(disk->ballast, &ballast), 0);
    assert_int_equal(truncate(disk->ballast, ballast.st_size - (off_t)(3 * MIB)), 0);

    assert_int_equal(ask(disk->client, "SAVE")->kind, RESPONSE_ERROR);
    assert_string_equal(info_text(disk->client, "rdb_last_bgsave_status"), "err");
    assert_contains(info_text(disk->client, "snapshot_last_error"), "No space left");
    assert_contains(node_log(disk->node), "A snapshot failed");
    assert_int_equal(stat(test_format("%s/snapshots-1.mdb", disk->node->directory), &snapshots), 0);
    assert_in_range(snapshots.st_blocks * DEV_BSIZE, 0, 128 * KIB);

    assert_int_equal(unlink(disk->ballast), 0);
    WAIT_UNTIL(strcmp(info_text(disk->client, "rdb_last_bgsave_status"), "ok") == 0);
    assert_int_equal(info_integer(disk->client, "rdb_changes_since_last_save"), 0);
    expect_same_after_restart(disk);
}

#define on_small_disk(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        on_small_disk(writes_are_refused_before_they_are_applied),
        on_small_disk(large_deletes_go_on),
        on_small_disk(an_emptied_store_takes_writes_again),
        on_small_disk(a_flush_works_after_the_reserve_is_spent),
        on_small_disk(more_expires_than_the_reserve_can_log),
        on_small_disk(history_is_given_up_before_writes),
        on_small_disk(a_failed_snapshot_is_reported_and_tried_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
