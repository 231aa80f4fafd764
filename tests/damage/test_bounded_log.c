/* The disk under steady load: the log stays bounded, and there is always room for a snapshot. */
#include "tests/damage/small_disk.h"
#include "tests/support/program.h"
#include "tools/harness/files.h"

/* What docs/disk.md promises beyond a multiple of the data and history-max-size. */
#define DISK_ALLOWANCE (200 * MIB)

enum {
    DISK_PER_DATA = 6,
    BATCH_SIZE = 512 * 1024,
};

/* Writes that each put `size` bytes of noise in one of `count` places. */
struct load {
    const char *command; /* a line, to which the place and the noise are added */
    size_t count;
    size_t size;
    struct random *random;
    size_t written;
    uint64_t peak; /* of the directory's size */
};

/* Returns how many were refused. Each place is written once before they are chosen at random. */
static size_t write_batch(struct served served, struct load *load)
{
    size_t writes = howmany(BATCH_SIZE, load->size), refused = 0;
    struct phrase request = {0};
    struct buffer noise = {0};
    buffer_extend(&noise, load->size);
    for (size_t i = 0; i < writes; i++, load->written++) {
        phrase_clear(&request);
        phrase_split(&request, load->command);
        phrase_add_format(&request, "k%zu",
                          load->written < load->count ? load->written
                                                      : random_below(load->random, load->count));
        random_fill(load->random, noise.data, noise.size);
        phrase_add(&request, buffer_slice(&noise));
        remote_queue(served.client, request.items, request.count);
    }
    for (size_t i = 0; i < writes; i++)
        refused += next_response(served.client)->kind == RESPONSE_ERROR;
    load->peak = MAX(load->peak, files_tree_bytes(served.node->directory));
    buffer_free(&noise);
    phrase_free(&request);
    return refused;
}

static void write_unrefused(struct served served, struct load *load, size_t total)
{
    for (size_t end = load->written + total / load->size; load->written < end;)
        if (write_batch(served, load) > 0)
            FAIL("refused after %zu MiB:\n%s", load->written * load->size / MIB, node_log(served.node));
}

static struct served served_on(const struct small_disk *disk)
{
    return (struct served){disk->node, disk->client};
}

static void expect_endless_writes(struct small_disk *disk, struct load load)
{
    load.random = &disk->random;
    write_unrefused(served_on(disk), &load, 2 * SMALL_DISK_SIZE);
    expect(disk->client, "SAVE", "OK");
    assert_null(strstr(node_log(disk->node), "A snapshot failed"));
    assert_contains(node_log(disk->node), "history has shrunk");
    small_disk_expect_same_after_restart(disk);
}

static void rewriting_a_little_data_never_fills_the_disk(void **state)
{
    expect_endless_writes(*state, (struct load){"SET", .count = 2000, .size = 2000});
}

static void nor_does_data_that_takes_more_than_half_of_it(void **state)
{
    expect_endless_writes(*state, (struct load){"HSET hash", .count = 4500, .size = 8000});
}

static void nor_do_writes_that_are_each_a_large_part_of_it(void **state)
{
    expect_endless_writes(*state, (struct load){"SET", .count = 2, .size = 7 * MIB});
}

static void nor_do_scripts(void **state)
{
    expect_endless_writes(*state, (struct load){"EVAL \"for i = 1, 4 do redis.call('SET', KEYS[1] .. i, "
                                                "ARGV[1]:sub(i * 5000 - 4999, i * 5000)) end\" 1",
                                                .count = 1000, .size = 20000});
}

/* A few bytes of log make megabytes of changed pages. */
static void nor_do_writes_that_change_far_more_than_they_log(void **state)
{
    struct small_disk *disk = *state;
    struct load load = {"HSET source", .count = 3000, .size = 2000, .random = &disk->random};
    write_unrefused(served_on(disk), &load, 6 * MIB);
    for (int i = 0; i < 40; i++)
        expect(disk->client, test_format("COPY source copy:%d REPLACE", i % 4), "1");
    for (int i = 4; answers(disk->client, test_format("COPY source copy:%d", i), "1"); i++)
        assert_in_range(i, 4, SMALL_DISK_SIZE / (6 * MIB));
    assert_contains(response_text(ask(disk->client, "COPY source last")), DISK_REFUSAL);
    expect(disk->client, "SAVE", "OK");
    assert_null(strstr(node_log(disk->node), "A snapshot failed"));
}

/* Each writes 4 MB, of the 16 MB that they share. */
static void post_copying_scripts(struct small_disk *disk, int count)
{
    struct load load = {"HSET source", .count = 40, .size = 100000, .random = &disk->random};
    write_unrefused(served_on(disk), &load, 4 * MIB);
    for (int i = 0; i < count; i++)
        post(disk->client, test_format("EVAL \"for i, value in ipairs(redis.call('HVALS', 'source')) do "
                                       "redis.call('SET', ARGV[1] .. i, value) end\" 0 %d:",
                                       i % 4));
}

static void expect_no_errors(struct small_disk *disk, int count)
{
    for (int i = 0; i < count; i++)
        assert_int_not_equal(next_response(disk->client)->kind, RESPONSE_ERROR);
}

/* Nothing in these requests tells how much they will write, and they cannot wait once they have begun. */
static void nor_do_scripts_and_blocks_that_write_what_they_read(void **state)
{
    struct small_disk *disk = *state;
    post_copying_scripts(disk, 60);
    expect_no_errors(disk, 60);
    /* Writers wait only for as much room as recent writes took, and the first block takes more. */
    expect(disk->client, "SAVE", "OK");
    for (int i = 0; i < 30; i++) {
        expect(disk->client, "MULTI", "OK");
        for (int copy = 0; copy < 3; copy++)
            expect(disk->client, test_format("COPY source copy:%d REPLACE", copy), "QUEUED");
        expect(disk->client, "EXEC", "[1, 1, 1]");
    }
}

static void a_backup_does_not_take_removed_history_for_damage(void **state)
{
    struct small_disk *disk = *state;
    const char *backup = test_format("%s/backup", test_directory());
    post_copying_scripts(disk, 100);
    for (int i = 0; i < 15; i++) {
        struct outcome outcome = RUN(test_built("venn-backup"), "create", disk->node->directory, backup);
        if (outcome.status != 0)
            assert_contains(outcome.errors, "is short of space");
    }
    expect_no_errors(disk, 100);
    RUN_OK(test_built("venn-backup"), "create", disk->node->directory, backup);
    RUN_OK(test_built("venn-backup"), "verify", backup);
}

static void data_that_outgrows_the_disk_leaves_room_to_delete_it(void **state)
{
    struct small_disk *disk = *state;
    struct load load = {"SET", .count = SIZE_MAX, .size = 2000, .random = &disk->random};
    while (write_batch(served_on(disk), &load) == 0)
        continue;
    size_t keys = (size_t)ask_integer(disk->client, "DBSIZE");
    assert_in_range(keys * load.size, SMALL_DISK_SIZE * 2 / 3, SMALL_DISK_SIZE);
    assert_int_equal(info_integer(disk->client, "disk_full"), 1);
    expect(disk->client, "SAVE", "OK");

    /* No chunk dies whole, so only compaction can free their space. */
    for (size_t i = 0; i < keys; i += 4)
        remote_queue_line(disk->client, test_format("DEL k%zu", i));
    for (size_t i = 0; i < keys; i += 4)
        assert_int_equal(next_response(disk->client)->kind, RESPONSE_INTEGER);
    write_unrefused(served_on(disk), &load, keys * load.size / 8);
    assert_null(strstr(node_log(disk->node), "A snapshot failed"));
    small_disk_expect_same_after_restart(disk);
}

static void a_write_right_after_a_flush_waits_for_the_space(void **state)
{
    struct small_disk *disk = *state;
    while (small_disk_add_noise(disk, LARGE_NOISE))
        continue;
    post(disk->client, "FLUSHALL");
    post(disk->client, "SET large <bytes 2000000>");
    expect_next(disk->client, "OK");
    expect_next(disk->client, "OK");
}

static void a_write_that_can_never_fit_costs_no_history(void **state)
{
    struct small_disk *disk = *state;
    assert_true(small_disk_add_noise(disk, LARGE_NOISE));
    expect(disk->client, "SAVE", "OK");
    assert_false(small_disk_add_noise(disk, SMALL_DISK_SIZE));
    assert_true(small_disk_add_noise(disk, LARGE_NOISE));
    expect(disk->client, "SAVE", "OK");
    assert_int_equal(info_integer(disk->client, "history_first_lsn"), 0);
    assert_int_equal(info_integer(disk->client, "disk_full"), 0);
}

static void on_a_large_disk_the_files_keep_to_their_bound(void **state)
{
    (void)state;
    const size_t history_size = 50 * MIB;
    struct served served = served_start(test_format("--history-max-size %zu", history_size));
    struct random random = random_seeded(test_seed());
    struct load load = {"SET", .count = 100, .size = 20000, .random = &random};
    uint64_t bound = DISK_PER_DATA * load.count * load.size + history_size + DISK_ALLOWANCE;
    write_unrefused(served, &load, bound + 20 * MIB);
    assert_in_range(load.peak, 0, bound);
    assert_contains(node_log(served.node), "as more would pass history-max-size");
    served_finish(served);
}

static void a_flush_of_more_than_history_holds_can_still_be_rewound(void **state)
{
    (void)state;
    struct served served = served_start("--history-max-size 1mb");
    struct random random = random_seeded(test_seed());
    struct load load = {"SET", .count = SIZE_MAX, .size = 100000, .random = &random};
    expect(served.client, "SET zeros <bytes 30000000>", "OK");
    write_unrefused(served, &load, 10 * MIB);
    expect(served.client, "SAVE", "OK");
    int64_t lsn = info_integer(served.client, "log_last_lsn"),
            saves = info_integer(served.client, "rdb_saves");
    expect(served.client, "FLUSHALL", "OK");
    load = (struct load){"SET", .count = 10, .size = 100000, .random = &random};
    write_unrefused(served, &load, 36 * MIB);
    assert_int_equal(info_integer(served.client, "rdb_saves") +
                         info_integer(served.client, "rdb_bgsave_in_progress"),
                     saves);
    assert_in_range(info_integer(served.client, "history_first_lsn"), 0, lsn);
    served_finish(served);
}

/* Each of these logs a few bytes, and takes milliseconds to replay. */
static void costly_operations_bring_a_snapshot(void **state)
{
    (void)state;
    static const char *const operations[][2] = {
        {"HSET from f1 <bytes 10000000> f2 <bytes 10000000>", "COPY from to REPLACE"},
        {"SET from <bytes 20000000>", "COPY from to REPLACE"},
        {"ZADD from 1 <bytes 10000000> 2 <bytes 10000001>", "SQUERYSTORE to 1 from $1"},
        {"ZADD from 1 <bytes 10000000> 2 <bytes 10000001>", "ZRANGESTORE to from 0 -1"},
        {"RPUSH from <bytes 10000000> <bytes 10000001>", "COPY from to REPLACE"},
    };
    struct served served = served_start("");
    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        expect(served.client, "FLUSHALL", "OK");
        assert_int_not_equal(ask(served.client, "%s", operations[i][0])->kind, RESPONSE_ERROR);
        expect(served.client, "SAVE", "OK");
        for (int count = 0; count < 4; count++)
            assert_int_not_equal(ask(served.client, "%s", operations[i][1])->kind, RESPONSE_ERROR);
        /* No machine fills new memory faster than 5 GB a second on one core. */
        assert_in_range(info_integer(served.client, "log_replay_ms"), 16, 1000);
    }
    int64_t saves = info_integer(served.client, "rdb_saves");
    while (info_integer(served.client, "rdb_saves") == saves &&
           !info_integer(served.client, "rdb_bgsave_in_progress")) {
        assert_in_range(info_integer(served.client, "log_replay_ms"), 0, 6000);
        ask(served.client, "%s", operations[COUNT_OF(operations) - 1][1]);
    }
    served_finish(served);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        on_small_disk(rewriting_a_little_data_never_fills_the_disk),
        on_small_disk(nor_does_data_that_takes_more_than_half_of_it),
        on_small_disk(nor_do_writes_that_are_each_a_large_part_of_it),
        on_small_disk(nor_do_scripts),
        on_small_disk(nor_do_writes_that_change_far_more_than_they_log),
        on_small_disk(nor_do_scripts_and_blocks_that_write_what_they_read),
        on_small_disk(a_backup_does_not_take_removed_history_for_damage),
        on_small_disk(data_that_outgrows_the_disk_leaves_room_to_delete_it),
        on_small_disk(a_write_right_after_a_flush_waits_for_the_space),
        on_small_disk(a_write_that_can_never_fit_costs_no_history),
        cmocka_unit_test(on_a_large_disk_the_files_keep_to_their_bound),
        cmocka_unit_test(a_flush_of_more_than_history_holds_can_still_be_rewound),
        cmocka_unit_test(costly_operations_bring_a_snapshot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
