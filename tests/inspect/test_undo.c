/* `undo` and `reapply`, case by case. test_undo_model.c has the random ones. */
#include "base/clock.h"
#include "tests/inspect/inspection.h"
#include "tests/support/holdings.h"
#include "tests/support/parting.h"

#include <inttypes.h>
#include <stdlib.h>

#define FAR "4102444800000"
#define FARTHER "4102444900000"

struct undo_case {
    const char *before, *mistake, *later;
    const char *outcome;   /* for expect_all */
    int left;              /* as the note counts */
    const char *meanwhile; /* between the tool and the pipe */
};

/* Like perform, but a request "WAIT key" waits until the key has expired. */
static void play(struct remote *client, const char *lines)
{
    for (const char *wait; lines && (wait = strstr(lines, "WAIT ")); lines = strchr(wait, ';') + 1) {
        perform(client, test_format("%.*s", (int)MAX(wait - lines - 2, 0), lines));
        expect_eventually(client, test_format("EXISTS %.*s", (int)strcspn(wait + 5, ";"), wait + 5), "0");
    }
    perform(client, lines ? lines : "");
    perform(client, "SELECT 0");
}

static void expect_outcome(struct served *target, const char *line, const struct undo_case *each)
{
    struct outcome first = program_succeeded(inspect("%s", line));
    if (!strstr(first.errors, test_format(" %d left", each->left)))
        FAIL("after %s and %s: %s", each->mistake, each->later, first.errors);
    play(target->client, each->meanwhile);
    for (int run = 0; run < (each->meanwhile ? 2 : 3); run++) {
        pipe_into(target->node, run < 2 ? commands_in(first) : COMMANDS_OF("%s", line));
        expect_all(target->client, each->outcome);
        expect_all(target->client, "SELECT 0 => OK; KEYS venn-* => []");
    }
}

/* Each is undone three times: by the same commands twice, and then by new ones. */
static void try_cases(void **state, const struct undo_case *cases, size_t count)
{
    struct served *served = *state;
    for (const struct undo_case *each = cases; each < cases + count; each++) {
        perform(served->client, "FLUSHALL");
        play(served->client, each->before);
        int64_t first = current_lsn(served->client) + 1;
        play(served->client, each->mistake);
        int64_t last = current_lsn(served->client);
        play(served->client, each->later);
        expect_outcome(
            served, test_format("undo %s --lsn %" PRId64 "-%" PRId64, served->node->directory, first, last),
            each);
    }
}

static void later_writes_stand(void **state)
{
    static const struct undo_case cases[] = {
        {"SADD k a b", "SREM k a", "SADD k new", "SMEMBERS k => ~[a, b, new]", .left = 0},
        {"SADD k a b", "SREM k a", "SADD k a; SREM k a", "SMEMBERS k => [b]", .left = 1},
        {"SADD k a b; SET t 1; SELECT 3; HSET h f 1", "FLUSHALL", "SADD k new; SET t 2",
         "SMEMBERS k => ~[a, b, new]; GET t => '2'; SELECT 3 => OK; HGET h f => '1'", .left = 1},
        {"HSET h f 1 g 1", "HSET h f bad g bad", "HSET h f bad", "HMGET h f g => [bad, '1']", .left = 1},
        {"ZADD z <pairs 500>", "ZREMRANGEBYRANK z 0 299", "ZADD z 7 m2; ZREMRANGEBYRANK z 1 150",
         "ZCARD z => 350; ZMSCORE z m1 m2 m301 => ['1', '7', null]", .left = 1},
        {"ZADD z <pairs 500>; ZEXPIREAT z 4000000000 MEMBERS 1 m2; ZADD to 9 m1", "ZMOVE z to MIN COUNT 300",
         "ZADD to 1 new",
         "ZCARD z => 500; ZEXPIRETIME z MEMBERS 1 m2 => [4000000000]; "
         "ZRANGE to 0 -1 WITHSCORES => [new, '1', m1, '9']",
         .left = 0},
        {"ZADD z 1 a 2 b", "ZMOVEMEMBER z to MEMBERS 1 b; ZPOPDUE z LEASE 100", "",
         "ZRANGE z 0 -1 WITHSCORES => [a, '1', b, '2']; EXISTS to => 0", .left = 0},
        {"SADD k a b; SADD o b c", "SINTERSTORE k o", "SADD k d", "SMEMBERS k => ~[a, b, d]", .left = 0},
        {"SADD k a b", "SREM k a", "DEL k; SADD k c", "SMEMBERS k => [c]", .left = 1},
        {"SADD k a b", "SREM k a", "RENAME k r", "EXISTS k => 0; SMEMBERS r => [b]", .left = 1},
        {"SADD k a b", "SREM k a", "SREM k b", "SMEMBERS k => [a]", .left = 0},
        {"SADD k a b", "DEL k", "HSET k f 1", "HKEYS k => [f]", .left = 2},
        {"RPUSH k a; SADD o x y", "SUNIONSTORE k o", "SREM k x", "LRANGE k 0 -1 => [a]", .left = 0},
        {"SADD a 1; ZADD b 2 x", "RENAME a b", "", "SMEMBERS a => ['1']; ZSCORE b x => '2'", .left = 0},
        {"SADD k a; SELECT 1; SADD k b; SET t 1", "SWAPDB 0 1", "SADD k new",
         "SMEMBERS k => ~[a, new]; EXISTS t => 0; SELECT 1 => OK; SMEMBERS k => [b]; GET t => '1'",
         .left = 0},
        {"SET t good", "SET t bad", "APPEND t !", "GET t => 'bad!'", .left = 1},
        {"SET t <bytes 3000000>; SADD k <ints 3000>", "SETBIT t 1 0; APPEND t x; SET k <bytes 70000>", "",
         "STRLEN t => 3000000; SCARD k => 3000", .left = 0},
    };
    try_cases(state, cases, COUNT_OF(cases));
}

static void lists_keep_their_order(void **state)
{
    static const struct undo_case cases[] = {
        {"RPUSH q a b", "DEL q", "RPUSH q c d; LPUSH q z", "LRANGE q 0 -1 => [z, a, b, c, d]", .left = 0},
        {"RPUSH q a b c d", "LPOP q 2", "LPOP q; RPUSH q e", "LRANGE q 0 -1 => [a, b, d, e]", .left = 0},
        {"RPUSH q a b", "RPOP q", "RPUSH q b c", "LRANGE q 0 -1 => [a, b, c]", .left = 1},
        {"RPUSH q a", "RPUSH q x y", "LPOP q 2; RPUSH q b", "LRANGE q 0 -1 => [b]", .left = 1},
        {"RPUSH q x", "RPUSH q x x", "", "LRANGE q 0 -1 => [x]", .left = 0},
        {"RPUSH q a b c", "LSET q 0 x; LSET q 1 y", "LSET q 1 y", "LRANGE q 0 -1 => [a, y, c]", .left = 1},
        {"RPUSH q a b; RPUSH p c", "LMOVE q p LEFT RIGHT", "RPUSH p d",
         "LRANGE q 0 -1 => [a, b]; LRANGE p 0 -1 => [c, d]", .left = 0},
        {"RPUSH q <ints 5000>", "LTRIM q 2000 2999", "RPUSH q z",
         "LLEN q => 5001; LRANGE q -2 -1 => ['5000', z]", .left = 0},
    };
    try_cases(state, cases, COUNT_OF(cases));
}

static void deadlines_come_back_and_expiry_is_no_write(void **state)
{
    static const struct undo_case cases[] = {
        {"SADD k a b; PEXPIREAT k " FAR "; SPEXPIREAT k " FARTHER " MEMBERS 1 a", "DEL k", "SADD k new",
         "PEXPIRETIME k => " FAR "; SPEXPIRETIME k MEMBERS 3 a b new => [" FARTHER ", -1, -1]", .left = 0},
        {"SET n 1", "PEXPIREAT n " FAR, "INCR n", "GET n => '2'; TTL n => -1", .left = 0},
        {"SET t good", "SET t bad", "PEXPIREAT t " FAR, "GET t => good; PEXPIRETIME t => " FAR, .left = 0},
        {"ZADD z 1 a", "ZPEXPIREAT z " FAR " MEMBERS 1 a", "ZINCRBY z 1 a",
         "ZSCORE z a => '2'; ZTTL z MEMBERS 1 a => [-1]", .left = 0},
        {"SADD k a", "PEXPIRE k 1", "WAIT k; SADD k new", "SMEMBERS k => ~[a, new]; TTL k => -1", .left = 0},
        {"SADD k a", "SPEXPIRE k 1 MEMBERS 1 a", "WAIT k;", "STTL k MEMBERS 1 a => [-1]", .left = 0},
        {"SET t good", "SET t bad PX 1", "WAIT t;", "GET t => good", .left = 0},
        {"SADD k a b", "SREM k a", "PEXPIRE k 1; WAIT k;", "EXISTS k => 0", .left = 0},
    };
    try_cases(state, cases, COUNT_OF(cases));
}

/* The deadline must pass only after the later writes. If it came too soon, the case is tried with a later
 * one. */
static void deadlines_that_have_passed_destroy_no_later_write(void **state)
{
    static const struct undo_case cases[] = {
        {"SADD k a; PEXPIREAT k %s", "DEL k", "SADD k new", "SMEMBERS k => [new]; TTL k => -1", .left = 0},
        {"SADD k a; PEXPIREAT k %s", "DEL k", "SADD k new; PEXPIREAT k " FAR, "SMEMBERS k => ~[a, new]",
         .left = 1},
        {"SADD k a; PEXPIREAT k %s", "PERSIST k", "SET other 1", "EXISTS k => 0", .left = 0},
        {"SADD k a; PEXPIREAT k %s", "PERSIST k", "SADD k new", "SMEMBERS k => ~[a, new]; TTL k => -1",
         .left = 0},
        {"ZADD k 1 a 1 b; ZPEXPIREAT k %s MEMBERS 2 a b", "ZPERSIST k MEMBERS 2 a b", "ZINCRBY k 1 a",
         "ZRANGE k 0 -1 WITHSCORES => [a, '2']", .left = 1},
        {"SADD k a", "PEXPIREAT k %s", "SADD k new", "SMEMBERS k => ~[a, new]; TTL k => -1", .left = 0},
        {"RPUSH k a b", "PEXPIREAT k %s", "LPOP k; RPUSH k new", "LRANGE k 0 -1 => [b, new]", .left = 0},
        {"SET k a", "PEXPIREAT k %s", "APPEND k b", "GET k => ab", .left = 0},
    };
    struct served *served = *state;
    for (const struct undo_case *each = cases; each < cases + COUNT_OF(cases); each++) {
        int64_t lsn, life_ms = 40;
        do {
            life_ms *= 2;
            perform(served->client, "FLUSHALL");
            const char *deadline = test_format("%" PRId64, clock_wall_ms(&system_clock) + life_ms);
            perform(served->client, test_format("SET clock 1 PXAT %s", deadline));
            perform(served->client, test_format(each->before, deadline));
            perform(served->client, test_format(each->mistake, deadline));
            lsn = current_lsn(served->client);
            perform(served->client, each->later);
        } while (!answers(served->client, "EXISTS clock", "1"));
        play(served->client, "WAIT clock;");
        expect_outcome(served, test_format("undo %s --lsn %" PRId64, served->node->directory, lsn), each);
    }
}

static void writes_on_the_way_stand(void **state)
{
    static const struct undo_case cases[] = {
        {"SADD k a; SET t 1; RPUSH q a; HSET h f 1 g 1; ZADD z 1 a 1 b", "FLUSHALL", "",
         "SMEMBERS k => ~[a, new]; GET t => '2'; LRANGE q 0 -1 => [a, new]; HMGET h f g => ['2', '1'];"
         "ZMSCORE z a b => ['2', '1']",
         .meanwhile = "SADD k new; SET t 2; RPUSH q new; HSET h f 2; ZADD z 2 a"},
        {"SADD k a", "DEL k", "", "GET k => new", .meanwhile = "SET k new"},
        {"SADD k a b", "SREM k a", "", "EXISTS k => 0", .meanwhile = "DEL k"},
        {"SET t good", "SET t bad; SET u bad", "", "MGET t u => [new, new]", .meanwhile = "MSET t new u new"},
        {"SET t good", "SET t bad", "", "GET t => good; PEXPIRETIME t => " FAR,
         .meanwhile = "PEXPIREAT t " FAR},
        {"HSET h f 1 g 1", "HSET h f x g x i x j x", "", "HMGET h f g i j => [new, '1', new, null]",
         .meanwhile = "HSET h f new i new"},
        {"SADD k a", "SADD k x; PEXPIREAT k " FAR, "", "SCARD k => 2; PEXPIRETIME k => " FARTHER,
         .meanwhile = "SPEXPIREAT k " FAR " MEMBERS 1 x; PEXPIREAT k " FARTHER},
        {"RPUSH q a b", "RPUSH q x y", "", "LRANGE q 0 -1 => [b, c, d]", .meanwhile = "LPOP q; RPUSH q c d"},
        {"RPUSH q a b", "LPUSH q x y", "", "LRANGE q 0 -1 => [d, c, a]", .meanwhile = "RPOP q; LPUSH q c d"},
        {"RPUSH q a b", "RPUSH q x y", "", "LRANGE q 0 -1 => [a, b, new, y]", .meanwhile = "LSET q 2 new"},
        {"RPUSH q a b c d", "RPOP q", "RPUSH q e", "LRANGE q 0 -1 => [a, b, c, d, e, f]",
         .meanwhile = "RPUSH q f"},
        {"RPUSH q a b c d e f g", "LREM q 1 c", "LPOP q", "LRANGE q 0 -1 => [b, c, d, e, f, g, h]",
         .meanwhile = "RPUSH q h"},
        {"RPUSH q a b c d e f g h i", "LSET q 3 x", "LPOP q", "LRANGE q 0 -1 => [c, d, e, f, g, h, i, j]",
         .meanwhile = "LPOP q; RPUSH q j"},
        {"LPUSH q a", "DEL q", "LPUSH q b; RPOP q", "LRANGE q 0 -1 => [c, a]", .meanwhile = "LPUSH q c"},
    };
    try_cases(state, cases, COUNT_OF(cases));
}

static void an_interrupted_undo_is_finished_by_the_next(void **state)
{
    struct served *served = *state, original = served_start("");
    const char *data =
        "MULTI; SADD s <ints 2500>; PEXPIREAT s " FAR "; RPUSH l <ints 2500>; HSET h <pairs 1500>;"
        "SADD typed <ints 1500>; SET t 1; EXEC";
    perform(original.client, data);
    for (size_t count = 0, cut = 0, size = 1; cut < size; count++) {
        perform(served->client, "FLUSHALL");
        perform(served->client, data);
        perform(served->client, "MULTI; DEL s l t; ZADD t <pairs 1500>; SET typed 1; HSET h <ints 3000>;"
                                "SADD extra <ints 1500>; EXEC");
        const char *line =
            test_format("undo %s --lsn %" PRId64, served->node->directory, current_lsn(served->client));
        struct slice commands = COMMANDS_OF("%s", line);
        size = commands.size;
        cut = 0;
        for (size_t i = 0; i < count; i++)
            cut += command_size(slice_of(commands.data + cut, size - cut));
        pipe_into(served->node, slice_of(commands.data, cut));
        pipe_into(served->node, COMMANDS_OF("%s", line));
        assert_same_holdings(original.client, served->client);
        perform(served->client, "SAVE");
    }
    served_finish(original);
}

/* The same commands, for a script in which the Nth write that adds data is refused, as on a full disk. */
static struct slice refusing_write(struct remote *client, struct slice commands, int number)
{
    const char *text = test_format("%.*s", (int)commands.size, (const char *)commands.data);
    char *script;
    size_t size = strtoul(strstr(text, "LOAD\r\n$") + strlen("LOAD\r\n$"), &script, 10);
    struct phrase load = {0};
    phrase_split(&load, "SCRIPT LOAD");
    phrase_add_format(&load,
                      "local left, adds = %d, {SET = 1, SADD = 1, LPUSH = 1, RPUSH = 1, LMOVE = 1, COPY = 1} "
                      "local redis = setmetatable({call = function(name, ...) "
                      "  left = left - (adds[name] or 0) "
                      "  if adds[name] and left <= 0 then error({err = 'MISCONF no room'}) end "
                      "  return redis.call(name, ...) "
                      "end}, {__index = redis}) %.*s",
                      number, (int)size + 2, script);
    const char *name = response_text(remote_call(client, &load));
    for (char *at = script; (at = strstr(at, "EVALSHA\r\n$40\r\n"));)
        at = mempcpy(at + strlen("EVALSHA\r\n$40\r\n"), name, strlen(name));
    phrase_free(&load);
    return slice_of_text(text);
}

static void a_refused_write_leaves_its_key_as_it_was(void **state)
{
    static const struct undo_case cases[] = {
        {"RPUSH k a b c", "DEL k", "RPUSH k d e", "LRANGE k 0 -1 => [a, b, c, d, e]", .left = 0},
        {"RPUSH k a b c d", "RPUSH k x", "RPUSH k e f", "LRANGE k 0 -1 => [a, b, c, d, e, f]", .left = 0},
        {"RPUSH k a", "RPUSH k x", "", "LRANGE k 0 -1 => [a, b, c]", .meanwhile = "RPUSH k b c"},
        {"RPUSH k <ints 1500>", "DEL k", "RPUSH k y z", "LRANGE k 1499 -1 => ['1500', y, z]", .left = 0},
        {"SET k good", "SET k bad", "", "GET k => good", .left = 0},
        {"SADD k a", "SET k bad", "", "SMEMBERS k => [a]", .left = 0},
    };
    struct served *served = *state;
    struct remote *client = served->client;
    for (const struct undo_case *each = cases; each < cases + COUNT_OF(cases); each++) {
        perform(client, test_format("FLUSHALL; %s; %s", each->before, each->mistake));
        const char *line =
            test_format("undo %s --lsn %" PRId64, served->node->directory, current_lsn(client));
        perform(client, each->later);
        struct slice commands = COMMANDS_OF("%s", line);
        play(client, each->meanwhile);
        int number = 0;
        struct outcome outcome;
        do {
            struct buffer texts[2] = {0};
            holdings_describe(client, &texts[0]);
            outcome = try_pipe_into(served->node, refusing_write(client, commands, ++number));
            holdings_describe(client, &texts[1]);
            if (outcome.status != 0) {
                assert_contains(outcome.errors, "MISCONF no room");
                holdings_expect_equal(&texts[0], &texts[1]);
            }
            buffer_free(&texts[0]);
            buffer_free(&texts[1]);
        } while (outcome.status != 0);
        assert_true(number > 1);
        expect_all(client, each->outcome);
        expect(client, "DBSIZE", "1");
    }
}

static void pushes_that_filled_the_memory_are_undone(void **state)
{
    struct served *served = *state;
    perform(served->client, "RPUSH q a b; RPUSH q <ints 5000>; CONFIG SET maxmemory 1");
    pipe_into(served->node, COMMANDS_OF("undo %s --lsn 2", served->node->directory));
    expect_all(served->client, "LRANGE q 0 -1 => [a, b]; DBSIZE => 1");
}

static void every_op_is_undone(void **state)
{
    (void)state;
    const char *store = released_source("store");
    long long start = strtoll(picked(INSPECTED("log %s --format json", store), "lsn"), NULL, 10) - 1;
    struct served served = served_from(released_source("store")), original = served_start("");
    pipe_into(original.node, COMMANDS_OF("dump %s --format resp --until-lsn %lld", store, start));
    pipe_into(served.node, COMMANDS_OF("undo %s --after-lsn %lld", served.node->directory, start));
    assert_same_holdings(original.client, served.client);
    served_finish(served);
    served_finish(original);
}

static const char *preview(const struct served *served, const char *options)
{
    return picked(INSPECTED("undo %s --format json %s", served->node->directory, options),
                  "db key action what member from to later_lsn");
}

static void writes_are_chosen_and_previewed(void **state)
{
    struct served *served = *state;
    const char *directory = served->node->directory;
    perform(served->client,
            "MULTI; SADD s a b; HSET h f 1; RPUSH l a b; SELECT 1; SET t 1; EXEC; SELECT 0;"
            "MULTI; SREM s a b; HSET h f 2; LPOP l; SELECT 1; DEL t; EXEC; SELECT 0; SADD s b");
    assert_string_equal(
        preview(served, "--lsn 2"),
        "0 s leave member b null null 3|0 h change value f 2 1 null|0 l add element 0 null a null|"
        "0 s add member a null null null|1 t add key null null string null");
    assert_string_equal(preview(served, "--lsn 2 --db 1"), "1 t add key null null string null");
    assert_string_equal(preview(served, "--lsn 2-3 --match s"), "0 s add member a null null null");
    assert_string_equal(preview(served, "--after-lsn 1 --type hash"), "0 h change value f 2 1 null");
    assert_contains(inspect("undo %s --lsn 2", directory).errors, "LSN 2-2: 4 to change, 1 left");

    const char *first = picked(INSPECTED("log %s --format json --until-lsn 1 --op sadd", directory), "time");
    const char *second = picked(INSPECTED("log %s --format json --op srem", directory), "time");
    assert_string_equal(preview(served, test_format("--after %s --until %s", first, second)),
                        preview(served, "--lsn 2"));
    assert_string_equal(preview(served, "--after 2h"), preview(served, "--lsn 1-3"));
    assert_contains(inspect("undo %s --after now", directory).errors, "no such write");

    const char *backup = test_format("%s/backup", test_directory());
    RUN_OK(test_built("venn-backup"), "create", directory, backup);
    perform(served->client, "SAVE; HSET h f 3");
    RUN_OK(test_built("venn-backup"), "create", directory, backup);
    assert_string_equal(INSPECTED("undo %s --lsn 2 --format csv", backup),
                        INSPECTED("undo %s --lsn 2 --format csv", directory));
}

static void a_wrong_range_gives_no_commands(void **state)
{
    static const struct {
        const char *options, *message;
        int status;
    } cases[] = {
        {"", "say which writes", 2},
        {"--until 1m", "say which writes", 2},
        {"--lsn 0", "--lsn takes", 2},
        {"--lsn 2-1", "--lsn takes", 2},
        {"--lsn 1-", "--lsn takes", 2},
        {"--lsn -1", "--lsn takes", 2},
        {"--lsn 1,2", "--lsn takes", 2},
        {"--lsn 1 --after 1m", "not both", 2},
        {"--lsn 3", "ends at LSN 2", 1},
        {"--lsn 1-3", "ends at LSN 2", 1},
        {"--lsn 9", "outside the history", 1},
        {"--after 5m --until 10m", "ends before it begins", 2},
        {"--after-lsn 2 --until-lsn 1", "ends before it begins", 2},
    };
    struct served *served = *state;
    perform(served->client, "SADD k a; SADD k b");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome outcome = inspect("undo %s %s", served->node->directory, cases[i].options);
        assert_contains(outcome.errors, cases[i].message);
        assert_int_equal(outcome.status, cases[i].status);
        assert_int_equal(outcome.output_size, 0);
    }
}

/* Here the mistake is what the old primary wrote, and it is to be made again: from its whole store, and from
 * a tail. */
static void diverged_writes_yield_to_the_primary_s(void **state)
{
    static const struct undo_case cases[] = {
        {"SADD s a b; SET n 5; SET t 1; HSET h f 1; SADD gone a",
         "SADD s x y; SREM s a; INCR n; INCR n; SET t 2; HSET h f 2 g 2; DEL gone; SELECT 4; SET fresh 1 "
         "PXAT " FAR,
         "SADD s new y; SREM s y; INCR n; HSET h f 1; SADD gone new",
         "SMEMBERS s => ~[b, x, new]; MGET n t => ['6', '2']; HMGET h f g => ['1', '2']; SMEMBERS gone => "
         "[new];"
         "SELECT 4 => OK; PEXPIRETIME fresh => " FAR,
         .left = 3},
        {"RPUSH q a b c; RPUSH drained a", "LPOP q 2; RPUSH q retried lost; LPOP drained",
         "RPUSH q retried new; LPOP q; RPUSH drained new",
         "LRANGE q 0 -1 => [c, lost, retried, new]; LRANGE drained 0 -1 => [new]", .left = 2},
        {"SADD k a; PEXPIREAT k " FAR, "PEXPIRE k 1; WAIT k; SADD k x", "PEXPIREAT k " FARTHER,
         "SMEMBERS k => [a]; PEXPIRETIME k => " FARTHER, .left = 3},
    };
    struct served *primary = *state;
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        const struct undo_case *each = &cases[i / 2];
        perform(primary->client, "FLUSHALL");
        play(primary->client, each->before);
        int64_t shared = current_lsn(primary->client);
        struct served old = served_part_from(primary);
        play(old.client, each->mistake);
        play(primary->client, each->later);
        const char *diverged = i % 2 ? served_rewind(&old, shared) : old.node->directory;
        const char *line = test_format("reapply %s %s", diverged, primary->node->directory);
        assert_contains(inspect("%s", line).errors, test_format("both share is %" PRId64 "\n", shared));
        expect_outcome(primary, line, each);
        served_finish(old);
    }
}

static void reapplying_needs_the_history_of_both(void **state)
{
    struct served *primary = *state, stranger = served_start("");
    const char *backup = test_format("%s/backup", test_directory());
    perform(primary->client, "SET a 1");
    struct served old = served_part_from(primary);
    perform(old.client, "SET a old; SET same 1; SET b old");
    perform(primary->client, "SET a new; SAVE; SET same 1; SET b new");
    RUN_OK(test_built("venn-backup"), "create", primary->node->directory, backup, "--no-history");
    struct outcome outcome = inspect("reapply %s %s", old.node->directory, backup);
    assert_contains(outcome.errors, "do not both reach back");
    assert_int_equal(outcome.status, 1);
    assert_int_equal(outcome.output_size, 0);
    assert_contains(inspect("reapply %s %s", old.node->directory, stranger.node->directory).errors,
                    "different stores");
    served_finish(old);
    served_finish(stranger);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        served_test(later_writes_stand),
        served_test(lists_keep_their_order),
        served_test(deadlines_come_back_and_expiry_is_no_write),
        served_test(deadlines_that_have_passed_destroy_no_later_write),
        served_test(writes_on_the_way_stand),
        served_test(an_interrupted_undo_is_finished_by_the_next),
        served_test(a_refused_write_leaves_its_key_as_it_was),
        served_test(pushes_that_filled_the_memory_are_undone),
        cmocka_unit_test(every_op_is_undone),
        served_test(writes_are_chosen_and_previewed),
        served_test(a_wrong_range_gives_no_commands),
        served_test(diverged_writes_yield_to_the_primary_s),
        served_test(reapplying_needs_the_history_of_both),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
