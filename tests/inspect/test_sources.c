/* Every verb on every kind of source, sound and damaged. */
#include "storage/common/names.h"
#include "storage/log/segment.h"
#include "tests/inspect/inspection.h"
#include "tools/harness/files.h"

#include <stdio.h>

#define DATA "SADD ids <ints 3000>; ZADD board <pairs 300>; HSET record a 1; RPUSH queue a b; SET note hello"

/* The name, time of change and checksum of each file. */
static const char *fingerprint(const char *path)
{
    return RUN_OK("find", path, "-printf", "%p %T@\n", "-type", "f", "-exec", "cksum", "{}", ";").output;
}

static const char *const lines[] = {"summary %s",   "keys %s",   "prefixes %s",
                                    "get %s board", "verify %s", "diff %1$s %1$s",
                                    "dump %s",      "report %s", "log %s --member m7"};

static void read_in_every_way(const char *path, bool has_log)
{
    const char *before = fingerprint(path);
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_int_equal(inspect(lines[i], path).status, !has_log && strncmp(lines[i], "log", 3) == 0);
    assert_string_equal(fingerprint(path), before);
}

static void directory_is_left_as_it_was(void **state)
{
    struct served *served = *state;
    perform(served->client, DATA "; SAVE; SADD ids more");
    node_crash(served->node);
    read_in_every_way(served->node->directory, true);
    assert_rows(INSPECTED("verify %s --format json", served->node->directory), "result lsn changes keys",
                "ok 6 6 5");
}

static void backup_is_read_at_each_point(void **state)
{
    struct served *served = *state;
    const char *directory = served->node->directory;
    const char *backup = test_format("%s/backup", test_directory());
    perform(served->client, DATA "; SAVE");
    RUN_OK(test_built("venn-backup"), "create", directory, backup);
    perform(served->client, "ZREMRANGEBYRANK board 0 199; DEL note");
    RUN_OK(test_built("venn-backup"), "create", directory, backup);

    read_in_every_way(backup, true);
    assert_string_equal(INSPECTED("diff %s %s", directory, backup), "");
    assert_rows(INSPECTED("get %s note --point 1 --format json", backup), "value", "hello");
    assert_rows(INSPECTED("log %s --member m7 --after-lsn 2 --format json", backup), "lsn op effect",
                "6 zremrange removed");
    assert_rows(INSPECTED("summary %s --format json", backup), "kind lsn keys", "backup 7 4");
}

static void rdb_file_of_redis_is_read(void **state)
{
    struct served *served = *state;
    struct instance *redis = redis_start("");
    struct remote *client = node_connect(redis);
    const char *path = test_format("%s/dump.rdb", redis->directory);
    perform(client, DATA "; SAVE");
    perform(served->client, DATA);
    read_in_every_way(path, false);
    assert_string_equal(INSPECTED("diff %s %s", path, served->node->directory), "");

    struct slice whole = test_read(path);
    struct outcome cut = inspect("verify %s", test_file("cut.rdb", slice_of(whole.data, whole.size / 2)));
    assert_int_equal(cut.status, 1);
    assert_contains(cut.errors, "cut.rdb");
    assert_contains(cut.errors, "offset");

    perform(client, "XADD events * a 1; SAVE");
    assert_contains(inspect("keys %s", path).errors, "events");
    assert_string_equal(INSPECTED("diff %s %s --skip-unsupported", path, served->node->directory), "");
    remote_close(client);
    node_finish(redis);
}

static void flip_bit(const char *path, long offset)
{
    FILE *file = fopen(path, "r+");
    assert_non_null(file);
    assert_int_equal(fseek(file, offset, SEEK_SET), 0);
    int byte = fgetc(file);
    assert_int_equal(fseek(file, offset, SEEK_SET), 0);
    assert_int_not_equal(fputc(byte ^ 1, file), EOF);
    assert_int_equal(fclose(file), 0);
}

static void expect_damage(const char *line, const char *directory, const char *path)
{
    struct outcome outcome = inspect(line, directory);
    assert_in_range(outcome.status, 1, 2);
    assert_contains(outcome.errors, test_format("%s at offset", path));
}

static void damaged_log_is_named_with_its_place(void **state)
{
    struct served *served = *state;
    const char *directory = served->node->directory;
    perform(served->client, DATA);
    node_crash(served->node);
    const char *path =
        test_format("%s/%s", directory, picked(INSPECTED("summary %s --format json", directory), "file"));
    flip_bit(path, SEGMENT_FIRST_OFFSET + BATCH_HEADER_SIZE);
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        expect_damage(lines[i], directory, path);
}

/* History stands in for the snapshot, so only a check of everything notices. */
static void damaged_snapshot_fails_verify(void **state)
{
    enum {
        PAGE_SIZE = 4096
    };
    struct served *served = *state;
    const char *directory = served->node->directory;
    perform(served->client, DATA);
    node_stop(served->node);
    const char *path = test_format("%s/%s", directory, name_of_snapshots(1).text);
    for (size_t offset = 2 * PAGE_SIZE, size = test_read(path).size; offset < size; offset += PAGE_SIZE)
        flip_bit(path, (long)offset + PAGE_SIZE / 2);
    expect_damage("verify %s", directory, path);
    assert_rows(INSPECTED("get %s note --format json", directory), "value", "hello");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        served_test(directory_is_left_as_it_was),   served_test(backup_is_read_at_each_point),
        served_test(rdb_file_of_redis_is_read),     served_test(damaged_log_is_named_with_its_place),
        served_test(damaged_snapshot_fails_verify),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
