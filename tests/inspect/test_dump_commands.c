/* `dump` and `get` as commands, and what those do to a target that has data of its own. */
#include "tests/inspect/inspection.h"

#define EVERY_TYPE                                                                                           \
    "SADD ids <ints 30000>; SADD names <names 3000> '' '\\x00\\xff\\r\\n'; ZADD board <pairs 3000>;"         \
    "ZADD board 0.5 half inf top -inf bottom; RPUSH queue <names 3000> '' m1; HSET record <pairs 1500>;"     \
    "SET '' ''; SET big <bytes 300000>; SETBIT bits 1000000 1; PFADD visitors <names 5000>;"                 \
    "SADD s a b; ZADD z 1 a 2 b; HSET h a 1 b 2; RPUSH l a b; SET t text; EXPIRE queue 500; EXPIRE z 500;"   \
    "SELECT 9; SET '\\xfe key' 7 PXAT 9223372036854775000; SELECT 0"

#define MEMBER_DEADLINES                                                                                     \
    "SPEXPIRE names 900000 MEMBERS 3000 <names 3000>; SPEXPIRE names 800000 MEMBERS 1 '';"                   \
    "ZEXPIRE board 700 MEMBERS 1 top; HEXPIRE record 600 FIELDS 2 1 2; HEXPIRE h 600 FIELDS 1 a"

static const char *const modes[] = {"", "--merge", "--replace"};

static struct slice dump_of(const struct served *source, const char *options)
{
    return COMMANDS_OF("dump %s --format resp %s", source->node->directory, options);
}

static struct slice part_of(struct slice commands, size_t first, size_t end)
{
    return slice_of(commands.data + first, end - first);
}

static size_t largest_command(struct slice commands)
{
    size_t largest = 0;
    for (size_t at = 0, size; at < commands.size; at += size) {
        size = command_size(part_of(commands, at, commands.size));
        largest = MAX(largest, size);
    }
    return largest;
}

static void every_mode_fills_an_empty_server_exactly(void **state)
{
    struct served *source = *state, target = served_start("");
    perform(source->client, EVERY_TYPE ";" MEMBER_DEADLINES "; ZADD board 0.1 tenth 1e-320 tiny");
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        struct slice dump = dump_of(source, modes[i]);
        assert_true(largest_command(dump) < 80 * KIB);
        perform(target.client, "FLUSHALL");
        for (int run = 0; run < 2; run++) {
            pipe_into(target.node, dump);
            assert_string_equal(INSPECTED("diff %s %s", source->node->directory, target.node->directory), "");
        }
    }
    expect_all(target.client,
               "SCARD ids => 30000; SELECT 9 => OK; PEXPIRETIME '\\xfe key' => 9223372036854775000");
    served_finish(target);
}

static void every_mode_fills_redis(void **state)
{
    struct served *source = *state, redis = {.node = redis_start("")};
    redis.client = node_connect(redis.node);
    perform(source->client, EVERY_TYPE);
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        perform(redis.client, "FLUSHALL");
        pipe_into(redis.node, dump_of(source, modes[i]));
        assert_same_holdings(source->client, redis.client);
    }
    /* It has no command for these deadlines, and gets all the rest. */
    perform(source->client, "SEXPIRE ids 900 MEMBERS 1 7; ZEXPIRE z 900 MEMBERS 1 a");
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        perform(redis.client, "FLUSHALL");
        assert_int_equal(try_pipe_into(redis.node, dump_of(source, modes[i])).status, 1);
        expect_all(redis.client, "SCARD ids => 30000; ZCARD z => 2; PERSIST z => 1; PERSIST ids => 0");
    }
    served_finish(redis);
}

static void a_dump_of_the_past_keeps_the_writes_since(void **state)
{
    struct served *served = *state;
    perform(served->client, "SADD k a b; SREM k a; SADD k new");
    pipe_into(served->node, dump_of(served, "--until-lsn 1"));
    expect(served->client, "SMEMBERS k", "~[b, new]");
    pipe_into(served->node, COMMANDS_OF("get %s k --until-lsn 1 --format resp", served->node->directory));
    expect(served->client, "SMEMBERS k", "~[b, new]");
    pipe_into(served->node,
              COMMANDS_OF("get %s k --until-lsn 1 --format resp --merge", served->node->directory));
    expect(served->client, "SMEMBERS k", "~[a, b, new]");
    pipe_into(served->node, dump_of(served, "--until-lsn 1 --replace"));
    expect(served->client, "SMEMBERS k", "~[a, b]");
}

static void keys_that_the_target_has_are_not_written(void **state)
{
    struct served *source = *state, target = served_start("");
    perform(source->client, EVERY_TYPE ";" MEMBER_DEADLINES);
    perform(target.client,
            "SET ids x EX 900; SADD names m1; ZADD board 9 m1; RPUSH queue x; HSET record 1 x;"
            "SADD '' x; SET big x; SET bits x; SET visitors x; SADD s x; ZADD z 9 a; HSET h a x;"
            "RPUSH l x; SET t x; SELECT 9; SET '\\xfe key' x; SELECT 0");
    int64_t before = current_lsn(target.client);
    pipe_into(target.node, dump_of(source, ""));
    assert_int_equal(current_lsn(target.client), before);

    pipe_into(target.node, dump_of(source, "--merge"));
    expect_all(
        target.client,
        "GET ids => x; SCARD names => 3002; STTL names MEMBERS 1 m1 => [-1]; SPERSIST names MEMBERS 1 m2 => "
        "[1];"
        "ZMSCORE board m1 m2 => ['9', '2']; LRANGE queue 0 -1 => [x]; TTL queue => -1; HMGET record 1 2 => "
        "[x, m2];"
        "HPERSIST record FIELDS 2 1 2 => [-1, 1]; SMEMBERS '' => [x]; GET big => x; SMEMBERS s => ~[a, b, x];"
        "ZRANGE z 0 -1 => [b, a]; TTL z => -1; HMGET h a b => [x, '2']; LRANGE l 0 -1 => [x]; GET t => x");

    perform(target.client, "SET untouched 1");
    pipe_into(target.node, dump_of(source, "--replace"));
    expect(target.client, "DEL untouched", "1");
    assert_same_holdings(source->client, target.client);
    served_finish(target);
}

/* The pipe is cut after each command in turn. */
static void a_large_key_appears_whole_or_not_at_all(void **state)
{
    struct served *source = *state, target = served_start("");
    perform(source->client, "SADD k <ints 2500>; SEXPIRE k 9000 MEMBERS 1 7");
    for (const char *const *mode = LIST("", "--replace"); *mode; mode++) {
        struct slice dump = dump_of(source, *mode);
        for (size_t cut = 0; cut < dump.size; cut += command_size(part_of(dump, cut, dump.size))) {
            perform(target.client, **mode ? "FLUSHALL; SADD k old" : "FLUSHALL");
            pipe_into(target.node, part_of(dump, 0, cut));
            expect(target.client, "SCARD k", **mode ? "1" : "0");
            expect(target.client,
                   "EVAL \"for _, key in ipairs(redis.call('KEYS', '*')) do "
                   "if key ~= 'k' and redis.call('TTL', key) < 0 then return key end end return 0\" 0",
                   "0");
            pipe_into(target.node, dump);
            assert_same_holdings(source->client, target.client);

            perform(target.client, "FLUSHALL");
            pipe_into(target.node, part_of(dump, 0, cut));
            perform(target.client, "SADD k mine");
            pipe_into(target.node, part_of(dump, cut, dump.size));
            expect(target.client, "SCARD k", **mode ? "2500" : "1");
            expect(target.client, "DBSIZE", "1");
        }
    }
    served_finish(target);
}

static void a_key_that_lost_a_part_is_refused(void **state)
{
    struct served *source = *state, target = served_start("");
    perform(source->client, "RPUSH k <ints 2500>");
    perform(target.client, "SET k old");
    struct slice dump = dump_of(source, "--replace");
    size_t second = find_command(dump, "1500");
    pipe_into(target.node, part_of(dump, 0, second));
    second += command_size(part_of(dump, second, dump.size));
    assert_contains(try_pipe_into(target.node, part_of(dump, second, dump.size)).errors, "incomplete");
    expect_all(target.client, "GET k => old; DBSIZE => 1");
    served_finish(target);
}

static void an_element_may_be_larger_than_a_script_s_memory(void **state)
{
    struct served *source = *state, target = served_start("--script-max-memory 4mb");
    perform(source->client, "RPUSH k a <bytes 6000000> b; SET s <bytes 6000000>");
    pipe_into(target.node, dump_of(source, ""));
    assert_string_equal(INSPECTED("diff %s %s", source->node->directory, target.node->directory), "");
    served_finish(target);
}

static void what_has_expired_stays_away(void **state)
{
    struct served *served = *state;
    perform(served->client, "MULTI; SADD cart:1 a; SET other 1; SADD cart:2 b; PEXPIRE cart:2 20;"
                            "SADDEX cart:3 PX 20 MEMBERS 1 c; EXEC");
    expect_eventually(served->client, "EXISTS cart:2 cart:3", "0");
    perform(served->client, "FLUSHALL");
    const char *options = "--until-lsn 1 --match cart:*";
    assert_contains(inspect("dump %s --format resp %s", served->node->directory, options).errors,
                    "--drop-deadlines");
    pipe_into(served->node, dump_of(served, options));
    expect(served->client, "KEYS *", "[cart:1]");
    perform(served->client, "SADD cart:2 new; SADD cart:3 new");
    pipe_into(served->node, dump_of(served, test_format("%s --merge", options)));
    expect(served->client, "SUNION cart:2 cart:3", "[new]");
    pipe_into(served->node, dump_of(served, test_format("%s --merge --drop-deadlines", options)));
    expect_all(served->client, "SUNION cart:2 cart:3 => ~[b, c, new]; TTL cart:2 => -1");
}

static void the_modes_need_resp_and_exclude_each_other(void **state)
{
    (void)state;
    assert_contains(inspect("dump none --merge").errors, "--merge needs --format resp");
    assert_contains(inspect("get none k --format resp --merge --replace").errors, "not both");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        served_test(every_mode_fills_an_empty_server_exactly),
        served_test(every_mode_fills_redis),
        served_test(a_dump_of_the_past_keeps_the_writes_since),
        served_test(keys_that_the_target_has_are_not_written),
        served_test(a_large_key_appears_whole_or_not_at_all),
        served_test(a_key_that_lost_a_part_is_refused),
        served_test(an_element_may_be_larger_than_a_script_s_memory),
        served_test(what_has_expired_stays_away),
        cmocka_unit_test(the_modes_need_resp_and_exclude_each_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
