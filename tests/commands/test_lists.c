#include "tests/support/servers.h"

static void test_editing_in_both_encodings(void **state)
{
    for (int paged = 0; paged < 2; paged++) {
        struct remote *client = served_afresh(state);
        expect(client, "LPUSHX l a", "0");
        expect(client, test_format("RPUSH l <bytes %d> a b a c a", 254 + paged), "6");
        expect(client, "OBJECT ENCODING l", paged ? "quicklist" : "listpack");
        expect(client, "LSET l -6 ''", "OK");
        expect(client, "LINSERT l BEFORE a x", "7");
        expect(client, "LINSERT l after c y", "8");
        expect(client, "LINSERT l after z y", "-1");
        expect(client, "LRANGE l -9223372036854775808 9223372036854775807", "['', x, a, b, a, c, y, a]");
        expect(client, "LRANGE l 0 -9", "[]");
        expect(client, "LINDEX l -9", "null");
        expect(client, "LINDEX l -9223372036854775808", "null");
        expect(client, "LPOS l a RANK -2", "4");
        expect(client, "LPOS l a COUNT 0", "[2, 4, 7]");
        expect(client, "LPOS l a RANK 2 COUNT 5 MAXLEN 7", "[4]");
        expect(client, "LPOS l a MAXLEN 2", "null");
        expect(client, "LREM l -2 a", "2");
        expect(client, "LTRIM l 1 -2", "OK");
        expect(client, "LPOP l 0", "[]");
        expect(client, "RPOP l 2", "[c, b]");
        expect(client, "LMPOP 2 missing l LEFT COUNT 9", "[l, [x, a]]");
        expect(client, "EXISTS l", "0");
    }
}

static void test_bad_requests_change_nothing(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "LSET l x v", "error no such key");
    expect(client, "LINDEX l x", "null");
    expect(client, "RPUSH l a", "1");
    expect(client, "HSET h a 1", "1");
    expect(client, "LSET l 1 v", "error index out of range");
    expect(client, "LINDEX l x", "error not an integer");
    expect(client, "LINSERT l beside a v", "error syntax error");
    expect(client, "LPOP l -1", "error must be positive");
    expect(client, "LPOP l 1 1", "error wrong number of arguments for 'lpop' command");
    expect(client, "LPOS l a RANK 0", "error RANK can't be zero");
    expect(client, "LPOS l a COUNT -1", "error COUNT can't be negative");
    expect(client, "LPOS l a MAXLEN", "error syntax error");
    expect(client, "LMPOP 0 l LEFT", "error numkeys should be greater than 0");
    expect(client, "LMPOP 9223372036854775807 l LEFT", "error syntax error");
    expect(client, "LMPOP 1 l LEFT COUNT 0", "error count should be greater than 0");
    expect(client, "LMPOP 1 l LEFT COUNT 1 COUNT 1", "error syntax error");
    expect(client, "LMOVE l m UP LEFT", "error syntax error");
    expect(client, "LMOVE l h LEFT LEFT", "error WRONGTYPE");
    expect(client, "BLPOP h l 0", "error WRONGTYPE");
    expect(client, "BLPOP l -1", "error timeout is negative");
    expect(client, "LRANGE l 0 -1", "[a]");
}

static void test_rotating_keeps_the_key(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "RPUSH l a", "1");
    expect(client, "PEXPIREAT l 99999999999999", "1");
    expect(client, "RPOPLPUSH l l", "a");
    expect(client, "PEXPIRETIME l", "99999999999999");
    expect(client, "RPUSH l b c", "3");
    expect(client, "LMOVE l l LEFT RIGHT", "a");
    expect(client, "LMOVE l l RIGHT RIGHT", "a");
    expect(client, "LRANGE l 0 -1", "[b, c, a]");
}

static void test_the_two_kinds_of_nothing(void **state)
{
    struct remote *client = served_afresh(state);
    post_bytes(client,
               SLICE("LPOP l\r\nLPOP l 1\r\nLMPOP 1 l LEFT\r\nRPOPLPUSH l m\r\nBRPOPLPUSH l m 0.001\r\n"));
    expect_bytes(client, SLICE("$-1\r\n*-1\r\n*-1\r\n$-1\r\n*-1\r\n"));
    post_bytes(client, SLICE("MULTI\r\nBLPOP l 0\r\nBRPOPLPUSH l m 0\r\nEXEC\r\n"));
    expect_bytes(client, SLICE("+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n*-1\r\n$-1\r\n"));
}

static void test_waiters_are_served_in_order(void **state)
{
    struct remote *client = served_afresh(state);
    static const char *const requests[] = {"BRPOP other l 0", "BLMOVE l m LEFT LEFT 0", "BLPOP m 0",
                                           "BLMPOP 0 1 l RIGHT COUNT 9"};
    static const char *const replies[] = {"[l, d]", "a", "[m, a]", "[l, [c, b]]"};
    struct remote *waiters[COUNT_OF(requests)];
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        waiters[i] = node_connect(((struct served *)*state)->node);
        post(waiters[i], requests[i]);
        WAIT_UNTIL(info_integer(client, "blocked_clients") == (int64_t)i + 1);
    }
    expect(client, "RPUSH l a b c d", "4");
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        expect_next(waiters[i], replies[i]);
        remote_close(waiters[i]);
    }
    expect(client, "EXISTS l m", "0");
}

static void test_a_long_list_survives_crashes(void **state)
{
    struct served *served = *state;
    struct remote *client = served_afresh(state);
    expect(client, "RPUSH l <ints 40000> <ints 40000>", "80000");
    expect(client, "SAVE", "OK");
    expect(client, "LPOS l 39999 COUNT 0", "[39998, 79998]");
    expect(client, "LINSERT l AFTER 30000 <bytes 3000>", "80001");
    expect(client, "LREM l 0 35000", "2");
    expect(client, "LREM l -1 20000", "1");
    expect(client, "LTRIM l 15000 -2", "OK");
    assert_int_equal(ask(client, "RPOP l 15000")->count, 15000);
    expect(client, "LSET l 1 second", "OK");
    expect(client, "LMOVE l m LEFT RIGHT", "'15001'");
    expect(client, "LPUSH l first", "49997");
    for (int snapshot = 0; snapshot < 2; snapshot++) {
        node_crash_and_restart(served->node, &served->client);
        client = served->client;
        expect(client, "LRANGE l 0 2", "[first, second, '15003']");
        expect(client, "LPOS l <bytes 3000>", "15000");
        expect(client, "LPOS l 20000 COUNT 0", "[4999]");
        expect(client, "LINDEX l -1", "'24998'");
        expect(client, "LRANGE m 0 -1", "['15001']");
        assert_int_equal(ask(client, "LRANGE l 0 -1")->count, 49997);
        expect(client, "SAVE", "OK");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_editing_in_both_encodings),
        cmocka_unit_test(test_bad_requests_change_nothing),
        cmocka_unit_test(test_rotating_keeps_the_key),
        cmocka_unit_test(test_the_two_kinds_of_nothing),
        cmocka_unit_test(test_waiters_are_served_in_order),
        cmocka_unit_test(test_a_long_list_survives_crashes),
    };
    return cmocka_run_group_tests(tests, served_setup, served_teardown);
}
