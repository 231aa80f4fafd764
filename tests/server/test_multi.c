#include "tests/support/servers.h"

static void runs_a_block_past_a_failing_command(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "EXEC", "error EXEC without MULTI");
    expect(client, "DISCARD", "error DISCARD without MULTI");
    expect(client, "MULTI", "OK");
    expect(client, "MULTI", "error can not be nested");
    expect(client, "WATCH k", "error WATCH inside MULTI");
    expect(client, "SET k v", "QUEUED");
    expect(client, "SADD k m", "QUEUED");
    expect(client, "SELECT 2", "QUEUED");
    expect(client, "SADD k m", "QUEUED");
    const struct response *replies = ask(client, "EXEC");
    assert_int_equal(replies->count, 4);
    assert_int_equal(replies->items[1].kind, RESPONSE_ERROR);
    expect(client, "TYPE k", "set");
}

static void a_refused_command_aborts_the_block(void **state)
{
    static const char *const refused[] = {"NOPE", "GET", "SAVE"};
    struct remote *client = served_afresh(state);
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        expect(client, "MULTI", "OK");
        expect(client, "SET a 1", "QUEUED");
        expect(client, refused[i], "error ERR");
        expect(client, "SET b 1", "QUEUED");
        expect(client, "EXEC", "error EXECABORT Transaction discarded because of previous errors.");
    }
    expect(client, "MULTI", "OK");
    expect(client, "SET a 1", "QUEUED");
    expect(client, "EXEC now", "error EXECABORT Transaction discarded because of: wrong number of arguments");
    expect(client, "DBSIZE", "0");
}

static void expect_watch(struct remote *client, bool holds)
{
    expect(client, "MULTI", "OK");
    expect(client, "PING", "QUEUED");
    expect(client, "EXEC", holds ? "[PONG]" : "null");
}

static void only_a_real_change_breaks_a_watch(void **state)
{
    static const struct {
        const char *key, *meanwhile;
        bool holds;
    } cases[] = {
        {"s", "SADD s new", false},   {"s", "SADD s old", true},       {"s", "SREM s absent", true},
        {"s", "EXPIRE s 100", false}, {"s", "PERSIST s", true},        {"s", "RENAME s t", false},
        {"t", "RENAME s t", false},   {"s", "SUNIONSTORE s s", false}, {"s", "FLUSHALL", false},
        {"none", "FLUSHALL", true},   {"none", "DEL none", true},      {"s", "SWAPDB 0 1", false},
        {"far", "SWAPDB 0 1", false}, {"none", "SWAPDB 0 1", true},    {"s", "SWAPDB 1 2", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct remote *client = served_afresh(state);
        expect(client, "SADD s old", "1");
        expect(client, "SADD far x", "1");
        expect(client, "MOVE far 1", "1");
        expect(client, test_format("WATCH %s %s", cases[i].key, cases[i].key), "OK");
        assert_int_not_equal(ask(client, "%s", cases[i].meanwhile)->kind, RESPONSE_ERROR);
        expect_watch(client, cases[i].holds);
        expect_watch(client, true);
    }
}

static void expiry_breaks_a_watch_only_if_it_comes_after(void **state)
{
    struct remote *client = served_afresh(state);
    int life_ms = 25;
    do {
        expect(client, "UNWATCH", "OK");
        expect(client, test_format("SET k v PX %d", life_ms *= 2), "OK");
        expect(client, "WATCH k", "OK");
    } while (!answers(client, "EXISTS k", "1"));
    expect_eventually(client, "DBSIZE", "0");
    expect_watch(client, false);

    expect(client, "SET k v PX 1", "OK");
    sleep_ms(2);
    expect(client, "WATCH k", "OK");
    expect_eventually(client, "DBSIZE", "0");
    expect_watch(client, true);
}

static void unwatch_and_discard_forget_the_keys(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "WATCH k", "OK");
    expect(client, "INCR k", "1");
    expect(client, "UNWATCH", "OK");
    expect_watch(client, true);
    expect(client, "WATCH k", "OK");
    expect(client, "MULTI", "OK");
    expect(client, "INCR k", "QUEUED");
    expect(client, "DISCARD", "OK");
    expect(client, "INCR k", "2");
    expect_watch(client, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_a_block_past_a_failing_command),
        cmocka_unit_test(a_refused_command_aborts_the_block),
        cmocka_unit_test(only_a_real_change_breaks_a_watch),
        cmocka_unit_test(expiry_breaks_a_watch_only_if_it_comes_after),
        cmocka_unit_test(unwatch_and_discard_forget_the_keys),
    };
    return cmocka_run_group_tests(tests, served_setup, served_teardown);
}
