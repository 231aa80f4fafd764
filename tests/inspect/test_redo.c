/* `log` and `diff` as commands: they are replayed, and the result is compared. */
#include "tests/inspect/inspection.h"
#include "tests/support/workload.h"

#include "engine/changes/record.h"
#include <inttypes.h>
#include <stdlib.h>

enum {
    WRITES = 1200,
    HOUR_MS = 3600 * 1000,
};

/* What the workload lacks, and the edges of what it has. */
#define RARE_WRITES                                                                                          \
    "RPUSH q a b a c a; LINSERT q AFTER b x; LINSERT q BEFORE a y; LINSERT q AFTER c z; RPOP q; LREM q -1 "  \
    "a;"                                                                                                     \
    "RPUSH e a; LINSERT e AFTER a b; COPY e e DB 3; LTRIM e 1 0; ZADD wide <pairs 500>; ZREMRANGEBYRANK "    \
    "wide 5 300;"                                                                                            \
    "ZUNIONSTORE counted 2 wide wide AGGREGATE COUNT; ZINTERSTORE most 2 wide counted AGGREGATE MAX;"        \
    "COPY wide none; ZRANGESTORE none wide 1 0; PFADD bare; PFADD dense <names 4000>; SADD many <ints "      \
    "2500>;"                                                                                                 \
    "BITFIELD fields SET u8 0 1 SET u8 800 2; BITOP NOT inverse fields; MULTI; SET m 1; SELECT 2; SET m 2; " \
    "EXEC;"                                                                                                  \
    "SELECT 0"

static struct slice log_of(const struct served *source, const char *options)
{
    return COMMANDS_OF("log %s --format resp %s", source->node->directory, options);
}

static struct slice diff_of(const char *old, const char *new, const char *options)
{
    struct outcome outcome = inspect("diff %s %s --format resp %s", old, new, options);
    assert_int_equal(outcome.status, outcome.output_size > 0);
    return commands_in(outcome);
}

/* Redis 7.0 has no deadlines of members, and may print a fraction in other digits. */
static bool suits_redis(const struct phrase *request)
{
    for (size_t i = 0; i < request->count; i++)
        if (slice_is(request->items[i], "MEMBERS") || slice_is(request->items[i], "FIELDS") ||
            slice_is(request->items[i], "0.1") || slice_is(request->items[i], "LEASE"))
            return false;
    return true;
}

static void write_at_random(struct remote *client, struct workload *workload, int count, bool for_redis)
{
    struct phrase request = {0};
    for (int i = 0; i < count; i++) {
        workload_write(workload, &request);
        if (!for_redis || suits_redis(&request))
            assert_non_null(remote_call(client, &request));
    }
    phrase_free(&request);
}

static struct workload workload_with(int64_t shortest_life_ms)
{
    return (struct workload){random_seeded(test_seed()), .most_items = 200, shortest_life_ms};
}

static void assert_no_difference(const char *old, const char *new, const char *options)
{
    struct outcome outcome = inspect("diff %s %s %s", old, new, options);
    assert_string_equal(outcome.output, "");
    program_succeeded(outcome);
}

static void the_log_replays_on_redis(void **state)
{
    struct served *source = *state, redis = {.node = redis_start("")};
    struct workload workload = workload_with(HOUR_MS);
    redis.client = node_connect(redis.node);
    perform(source->client, RARE_WRITES);
    pipe_into(redis.node, log_of(source, ""));
    assert_same_holdings(source->client, redis.client);

    int64_t lsn = current_lsn(source->client);
    write_at_random(source->client, &workload, WRITES, true);
    pipe_into(redis.node, log_of(source, test_format("--after-lsn %" PRId64, lsn)));
    assert_same_holdings(source->client, redis.client);

    lsn = current_lsn(source->client);
    write_at_random(source->client, &workload, WRITES / 10, true);
    const char *directory = source->node->directory;
    pipe_into(redis.node, diff_of(directory, directory, test_format("--after-lsn %" PRId64, lsn)));
    assert_same_holdings(source->client, redis.client);
    served_finish(redis);
}

/* The deadlines pass during the writes and between the pieces, and all have passed when the data is compared.
 */
static void the_log_replays_in_pieces_while_deadlines_pass(void **state)
{
    enum {
        PIECES = 6,
        SHORTEST_LIFE_MS = 2
    };
    struct served *source = *state, target = served_start("");
    struct workload workload = workload_with(SHORTEST_LIFE_MS);
    int64_t ends[PIECES + 1] = {0};
    for (int i = 1; i <= PIECES; i++) {
        write_at_random(source->client, &workload, WRITES / PIECES, false);
        ends[i] = current_lsn(source->client);
    }
    sleep_ms(21 * SHORTEST_LIFE_MS);
    for (int i = 1; i <= PIECES; i++)
        pipe_into(target.node, log_of(source, test_format("--after-lsn %" PRId64 " --until-lsn %" PRId64,
                                                          ends[i - 1], ends[i])));
    assert_same_holdings(source->client, target.client);
    served_finish(target);
}

static void a_deadline_that_was_lifted_in_time_deletes_nothing(void **state)
{
    struct served *source = *state, target = served_start("");
    perform(source->client,
            "MULTI; SET k v PX 1; SADDEX s PX 1 MEMBERS 2 a b; RENAME s t; PERSIST k;"
            "SPEXPIRE t 9000000 MEMBERS 1 a; SET soon v EX 300; RENAME soon moved; SWAPDB 0 1; EXEC;"
            "SELECT 1");
    expect_eventually(source->client, "SCARD t", "1");
    pipe_into(target.node, log_of(source, ""));
    assert_same_holdings(source->client, target.client);
    perform(target.client, "FLUSHALL");
    pipe_into(target.node, log_of(source, "--drop-deadlines"));
    expect_all(target.client,
               "SELECT 1 => OK; TTL moved => -1; SMEMBERS t => [a]; STTL t MEMBERS 1 a => [-1]");
    served_finish(target);
}

static void every_op_is_redone(void **state)
{
    struct served *target = *state;
    for (const char *const *name = LIST("store", "backup"); *name; name++) {
        const char *source = released_source(*name);
        const char *log = INSPECTED("log %s --format json", source);
        for (unsigned op = 0; op <= UINT8_MAX; op++)
            if (change_kind_of((uint8_t)op))
                assert_contains(log, test_format("\"op\":\"%s\"", change_kind_of((uint8_t)op)->name));
        long long first = strtoll(picked(log, "lsn"), NULL, 10);
        perform(target->client, "FLUSHALL");
        pipe_into(target->node, COMMANDS_OF("dump %s --format resp --until-lsn %lld", source, first - 1));
        pipe_into(target->node, COMMANDS_OF("log %s --format resp", source));
        struct served expected = served_start("");
        pipe_into(expected.node, COMMANDS_OF("dump %s --format resp", source));
        assert_same_holdings(expected.client, target->client);
        served_finish(expected);
    }
}

static void a_transaction_is_one_block(void **state)
{
    struct served *source = *state;
    perform(source->client, "SET a 1; MULTI; SET b 2; DEL a; EXEC");
    assert_string_equal(log_of(source, "").data,
                        "*2\r\n$6\r\nSELECT\r\n$1\r\n0\r\n*3\r\n$3\r\nSET\r\n$1\r\na\r\n$1\r\n1\r\n"
                        "*1\r\n$5\r\nMULTI\r\n*3\r\n$3\r\nSET\r\n$1\r\nb\r\n$1\r\n2\r\n"
                        "*2\r\n$3\r\nDEL\r\n$1\r\na\r\n*1\r\n$4\r\nEXEC\r\n");
    assert_string_equal(log_of(source, "--op del").data,
                        "*2\r\n$6\r\nSELECT\r\n$1\r\n0\r\n*2\r\n$3\r\nDEL\r\n$1\r\na\r\n");
}

static void a_filter_spares_the_target_s_other_keys(void **state)
{
    struct served *source = *state, target = served_start("");
    struct workload workload = workload_with(HOUR_MS);
    write_at_random(source->client, &workload, WRITES / 4, false);
    perform(source->client, "FLUSHALL");
    write_at_random(source->client, &workload, WRITES / 2, false);
    for (const char *const *filter = LIST("--match ?[01]", "--db 1", "--db 0 --match s*"); *filter;
         filter++) {
        bool by_name = strstr(*filter, "--match");
        perform(target.client, "FLUSHALL; SET own 1");
        pipe_into(target.node, log_of(source, *filter));
        expect(target.client, "DEL own", "1");
        assert_no_difference(source->node->directory, target.node->directory, *filter);
        expect(target.client, by_name ? "KEYS [^s]2" : "KEYS *", "[]");
    }
    served_finish(target);
}

static void a_log_with_a_gap_is_not_replayed_across_it(void **state)
{
    struct served *source = *state;
    const char *backup = test_format("%s/backup", test_directory());
    for (int i = 0; i < 2; i++) {
        perform(source->client, "INCR n; INCR n; SAVE; INCR n");
        RUN_OK(test_built("venn-backup"), "create", source->node->directory, backup, "--no-history");
    }
    for (const char *const *line = LIST("log %s --format resp --after-lsn 2", "undo %s --lsn 3"); *line;
         line++) {
        struct outcome outcome = inspect(*line, backup);
        assert_int_equal(outcome.status, 1);
        assert_int_equal(outcome.output_size, 0);
        assert_contains(outcome.errors, "only from LSN 6");
    }
    assert_contains(inspect("log %s --format resp", backup).errors, "begin after LSN 5");
    assert_int_equal(inspect("log %s --format resp --until-lsn 3", backup).status, 1);
    assert_contains(INSPECTED("log %s --format resp --point 1", backup), "\r\n3\r\n");
    assert_contains(inspect("log %s --format resp --member m", backup).errors, "does not go with");
}

static void a_diff_turns_one_moment_into_another(void **state)
{
    enum {
        MOMENTS = 25
    };
    struct served *source = *state, target = served_start("");
    const char *directory = source->node->directory;
    struct workload workload = workload_with(HOUR_MS);
    perform(source->client, RARE_WRITES);
    write_at_random(source->client, &workload, WRITES, false);
    int64_t last = current_lsn(source->client);
    for (int64_t i = 0, from = 0, to; i < MOMENTS; i++, from = to) {
        int64_t reach = i % 4 ? 30 : last;
        to = from + (int64_t)random_below(&workload.random, (uint64_t)(2 * reach)) - reach;
        to = (to + last) % last;
        pipe_into(target.node,
                  diff_of(directory, directory,
                          test_format("--after-lsn %" PRId64 " --until-lsn %" PRId64, from, to)));
        assert_no_difference(target.node->directory, directory, test_format("--until-lsn %" PRId64, to));
    }
    served_finish(target);
}

static void a_diff_sends_only_what_differs(void **state)
{
    struct served *source = *state;
    perform(source->client, "MULTI; SADD s <ints 5000>; RPUSH l <ints 5000>; RPUSH r <ints 5000>; EXEC;"
                            "SREM s 7; LPUSH l a b; RPOP r");
    struct slice commands = diff_of(source->node->directory, source->node->directory, "--after-lsn 1");
    assert_in_range(commands.size, 1, 200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        served_test(the_log_replays_on_redis),
        served_test(the_log_replays_in_pieces_while_deadlines_pass),
        served_test(a_deadline_that_was_lifted_in_time_deletes_nothing),
        served_test(every_op_is_redone),
        served_test(a_transaction_is_one_block),
        served_test(a_filter_spares_the_target_s_other_keys),
        served_test(a_log_with_a_gap_is_not_replayed_across_it),
        served_test(a_diff_turns_one_moment_into_another),
        served_test(a_diff_sends_only_what_differs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
