/* The commands for keys of any type, through the real server. */
#include "tests/support/servers.h"

static void deadlines_obey_their_conditions(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "EXPIRE k 100", "0");
    expect(client, "TTL k", "-2");
    expect(client, "SET k v", "OK");
    expect(client, "EXPIRE k 100 GT", "0");
    expect(client, "EXPIRE k 100 XX", "0");
    expect(client, "EXPIRE k 100 LT", "1");
    expect(client, "EXPIRE k 200 NX", "0");
    expect(client, "PEXPIREAT k 4102444800500 XX GT", "1");
    expect(client, "PEXPIREAT k 4102444800500 LT", "0");
    expect(client, "EXPIRETIME k", "4102444801");
    expect(client, "EXPIRE k 1 NX GT", "error not compatible");
    expect(client, "EXPIRE k 1 SOON", "error Unsupported option SOON");
    expect(client, "EXPIRE k -9223372036854775808", "error invalid expire time in 'expire'");
    expect(client, "PEXPIREAT k 9223372036854775807", "1");
    expect(client, "EXPIRETIME k", "9223372036854776");
    expect(client, "PERSIST k", "1");
    expect(client, "PERSIST k", "0");
    expect(client, "EXPIREAT k 0", "1");
    expect(client, "EXISTS k", "0");
}

static void keys_move_and_copy_with_their_deadline(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "RENAME a b", "error no such key");
    expect(client, "SADD a <names 2000>", "2000");
    expect(client, "EXPIRE a 100", "1");
    expect(client, "RENAME a a", "OK");
    expect(client, "RENAMENX a a", "0");
    expect(client, "COPY a a", "error are the same");
    expect(client, "COPY a a DB 16", "error out of range");
    expect(client, "COPY a a DB 1", "1");
    expect(client, "COPY a a DB 1", "0");
    expect(client, "SREM a m1", "1");
    expect(client, "MOVE a 1", "0");
    expect(client, "RENAME a b", "OK");
    expect(client, "MOVE b 1", "1");
    expect(client, "RANDOMKEY", "null");
    expect(client, "SWAPDB 0 x", "error invalid second DB index");
    expect(client, "SWAPDB 0 1", "OK");
    expect(client, "SDIFF a b", "[m1]");
    assert_in_range(ask_integer(client, "TTL a"), 50, 100);
    expect(client, "EXISTS a a b c", "3");
    expect(client, "UNLINK a a b c", "2");
}

static void keys_and_scan_filter(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "MSET <names 20000>", "OK");
    expect(client, "RPUSH m-list x", "1");
    expect(client, "KEYS m1999?", "~[m19991, m19993, m19995, m19997, m19999]");
    assert_int_equal(ask(client, "KEYS *")->count, 10001);
    expect(client, "SCAN 0 COUNT 9223372036854775807 TYPE LIST", "['0', [m-list]]");
    size_t seen = 0;
    const char *cursor = "0";
    do {
        struct response *batch = ask(client, "SCAN %s COUNT 700 MATCH m[0-9]*", cursor);
        cursor = test_format("%s", response_text(&batch->items[0]));
        seen += batch->items[1].count;
    } while (strcmp(cursor, "0") != 0);
    assert_int_equal(seen, 10000);
    expect(client, "FLUSHDB NOW", "error syntax");
    expect(client, "FLUSHDB ASYNC", "OK");
    expect(client, "TYPE m1", "none");
}

/* Keys are stored packed, as they are, or out of line, and a prefix may end within a symbol or a number. */
static void a_prefix_finds_keys_however_they_are_stored(void **state)
{
    struct remote *client = served_afresh(state);
    const char *stems[] = {"session:3f2b8c1e-9d4a-4b7e-8c21-5a6f0e9d",
                           "user:100",
                           "us",
                           "user:name:time:",
                           "1234567",
                           "K_Q",
                           test_format("user:%0150d", 7)};
    const char *keys[COUNT_OF(stems) * 3];
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        keys[i] = test_format("%s%zu", stems[i / 3], 1000 + i * i);
        expect(client,
               i % 3 ? test_format("SET %s %0*d", keys[i], i % 2 ? 1 : 600, 1)
                     : test_format("SADD %s 1", keys[i]),
               "*");
        /* At first the keys of the page share a prefix. */
        for (int size = 1; size <= (int)strlen(keys[i]) + 1; size++) {
            const char *prefix = test_format("%.*s", size, test_format("%sx", keys[i]));
            size_t all = 0, sets = 0;
            for (size_t other = 0; other <= i; other++) {
                bool matches = strncmp(keys[other], prefix, (size_t)size) == 0;
                all += matches;
                sets += matches && other % 3 == 0;
            }
            assert_int_equal(ask(client, "KEYS %s*", prefix)->count, all);
            assert_int_equal(ask(client, "SCAN 0 COUNT 99 TYPE set MATCH %s*", prefix)->items[1].count, sets);
        }
    }
    expect(client, "SCAN 0 COUNT 99 TYPE none", "['0', []]");
}

static void sort_takes_every_option(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "RPUSH l 10 9 2", "3");
    expect(client, "SORT l", "['2', '9', '10']");
    expect(client, "SORT_RO l ALPHA DESC LIMIT 1 5", "['2', '10']");
    expect(client, "SORT l BY nothing DESC LIMIT 0 2", "['2', '9']");
    expect(client, "MSET w10 -1 w2 1", "OK");
    expect(client, "HSET h9 name nine", "1");
    expect(client, "SORT l BY w* GET # GET h*->name", "['10', null, '9', nine, '2', null]");
    expect(client, "SORT l BY w* ALPHA", "['9', '10', '2']");
    expect(client, "SORT l BY h*->name", "error can't be converted into double");
    expect(client, "SORT_RO l STORE d", "error syntax");
    expect(client, "SORT w2", "error WRONGTYPE");
    expect(client, "SORT l GET h*->name STORE l", "3");
    expect(client, "LRANGE l 0 -1", "['', nine, '']");
    expect(client, "SORT missing STORE l", "0");
    expect(client, "EXISTS l", "0");
    expect(client, "SADD s <ints 5000>", "5000");
    expect(client, "SORT s DESC LIMIT 1 2", "['4999', '4998']");
    expect(client, "SORT s BY nothing LIMIT 1 2 STORE l", "2");
    expect(client, "LRANGE l 0 -1", "['10', '100']");
}

static struct response *carry(struct remote *from, const char *key, struct remote *to,
                              const char *words_before, const char *words_after)
{
    struct phrase request = {0};
    phrase_split(&request, words_before);
    phrase_add(&request, ask(from, "DUMP %s", key)->text);
    phrase_split(&request, words_after);
    struct response *response = remote_call(to, &request);
    phrase_free(&request);
    assert_non_null(response);
    return response;
}

static void values_travel_through_redis_and_survive_a_crash(void **state)
{
    static const char *const fills[] = {
        "SET k ''",       "SET k 300",           "SETRANGE k 20000 x",   "RPUSH k <names 3000>",
        "SADD k 1 70000", "ZADD k <pairs 3000>", "HSET k f <bytes 5000>"};
    struct served *served = *state;
    struct remote *client = served_afresh(state);
    struct instance *redis = redis_start("");
    struct remote *oracle = node_connect(redis);
    for (size_t i = 0; i < COUNT_OF(fills); i++) {
        expect(client, "DEL k", "*");
        expect(client, fills[i], "*");
        assert_string_equal(response_text(carry(client, "k", oracle, "RESTORE k 0", "REPLACE")), "OK");
        const char *restore = test_format("RESTORE back%zu 4102444800000", i);
        assert_string_equal(response_text(carry(oracle, "k", client, restore, "ABSTTL")), "OK");
        expect(client, test_format("RENAME k original%zu", i), "OK");
    }
    node_crash_and_restart(served->node, &served->client);
    struct remote *second = node_connect(served->node);
    for (size_t i = 0; i < COUNT_OF(fills); i++) {
        assert_true(slice_equal(ask(served->client, "DUMP original%zu", i)->text,
                                ask(second, "DUMP back%zu", i)->text));
        expect(second, test_format("PEXPIRETIME back%zu", i), "4102444800000");
    }
    remote_close(second);
    remote_close(oracle);
    node_finish(redis);
}

static void a_refused_restore_changes_nothing(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "SET k v", "OK");
    assert_contains(response_text(carry(client, "k", client, "RESTORE k 0", "")), "BUSYKEY");
    assert_contains(response_text(carry(client, "k", client, "RESTORE k -1", "REPLACE")), "Invalid TTL");
    assert_contains(response_text(carry(client, "k", client, "RESTORE k 0", "FREQ 1 IDLETIME 1")), "syntax");
    expect(client, "RESTORE k 0 'not a payload' REPLACE", "error version or checksum");
    expect(client, "RESTORE k 0 '\\x00\\x00\\x00\\x00\\x00\\x00\\x00\\x00\\x00\\x00\\x00' REPLACE",
           "error Bad data format");
    expect(client, "GET k", "v");
    assert_string_equal(response_text(carry(client, "k", client, "RESTORE k 1", "ABSTTL REPLACE")), "OK");
    expect(client, "DUMP k", "null");
}

static void dump_carries_the_deadlines_of_fields_or_refuses(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "HSET h a 1 b 2", "2");
    expect(client, "HPEXPIREAT h 4102444800000 FIELDS 1 a", "[1]");
    assert_string_equal(response_text(carry(client, "h", client, "RESTORE twin 0", "")), "OK");
    expect(client, "HPEXPIRETIME twin FIELDS 2 a b", "[4102444800000, -1]");
    expect(client, "SADD s a", "1");
    expect(client, "SEXPIRE s 100 MEMBERS 1 a", "[1]");
    expect(client, "DUMP s", "error cannot carry the deadlines of members");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deadlines_obey_their_conditions),
        cmocka_unit_test(keys_move_and_copy_with_their_deadline),
        cmocka_unit_test(keys_and_scan_filter),
        cmocka_unit_test(a_prefix_finds_keys_however_they_are_stored),
        cmocka_unit_test(sort_takes_every_option),
        cmocka_unit_test(values_travel_through_redis_and_survive_a_crash),
        cmocka_unit_test(a_refused_restore_changes_nothing),
        cmocka_unit_test(dump_carries_the_deadlines_of_fields_or_refuses),
    };
    return cmocka_run_group_tests(tests, served_setup, served_teardown);
}
