#include "tests/support/servers.h"
#include "tests/support/shaped_text.h"

#include <stdlib.h>

static void test_a_few_hundred_short_fields(void **state)
{
    struct remote *client = served_afresh(state);
    for (int i = 0; i < 200; i++)
        expect(client, test_format("HSET h f%d %d", i, i), "1");
    expect(client, "OBJECT ENCODING h", "hashtable");
    expect(client, "HINCRBY h f7 1000", "1007");
    expect(client, "HPEXPIREAT h 4102444800000 FIELDS 2 f8 none", "[1, -2]");
    expect(client, "HDEL h f9 f9 none", "1");
    expect(client, "COPY h twin", "1");
    expect(client, "HSET h wide <bytes 65>", "1");
    expect(client, "HLEN h", "200");
    expect(client, "HLEN twin", "199");
    static const char *const keys[] = {"h", "twin"};
    for (size_t i = 0; i < 2; i++) {
        expect(client, test_format("HMGET %s f7 f9 f199", keys[i]), "['1007', null, '199']");
        expect(client, test_format("HPEXPIRETIME %s FIELDS 2 f8 f7", keys[i]), "[4102444800000, -1]");
        expect(client, test_format("HSCAN %s 0 MATCH f42 COUNT 1000", keys[i]), "['0', [f42, '42']]");
    }
}

static void test_fields_in_both_encodings(void **state)
{
    for (int paged = 0; paged < 2; paged++) {
        struct remote *client = served_afresh(state);
        expect(client, test_format("HSET h wide <bytes %d> a 1 '' '' a 2", 64 + paged), "3");
        expect(client, "OBJECT ENCODING h", paged ? "hashtable" : "listpack");
        expect(client, "HSTRLEN h wide", paged ? "65" : "64");
        expect(client, "HDEL h wide wide missing", "1");
        expect(client, "HMSET h b 3", "OK");
        expect(client, "HSETNX h b 4", "0");
        expect(client, "HSETNX h c 4", "1");
        expect(client, "HMGET h a missing '' b", "['2', null, '', '3']");
        expect(client, "HEXISTS h ''", "1");
        expect(client, "HKEYS h", "~[a, b, c, '']");
        expect(client, "HVALS h", "~['2', '3', '4', '']");
        expect(client, "HSCAN h 0 MATCH c COUNT 100", "['0', [c, '4']]");
        expect(client, "HDEL h a b ''", "3");
        expect(client, "HGETALL h", "[c, '4']");
        expect(client, "HELLO 3", "*");
        expect(client, "HGETALL h", "{c: '4'}");
        expect(client, "HDEL h c", "1");
        expect(client, "EXISTS h", "0");
    }
}

static void test_bad_requests_change_nothing(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "HSET h a 1 b", "error wrong number of arguments for 'hset' command");
    expect(client, "HMSET h a 1 b", "error wrong number of arguments for 'hmset' command");
    expect(client, "HINCRBY h a 1.5", "error value is not an integer or out of range");
    expect(client, "HINCRBYFLOAT h a inf", "error value is NaN or Infinity");
    expect(client, "HINCRBYFLOAT h a x", "error value is not a valid float");
    expect(client, "HRANDFIELD h 1 WITHSCORES", "error syntax error");
    expect(client, "HRANDFIELD h 9223372036854775807 WITHVALUES", "error value is out of range");
    expect(client, "HRANDFIELD h -1099511627776", "error value is out of range");
    expect(client, "HSCAN h x", "error invalid cursor");
    expect(client, "EXISTS h", "0");
    expect(client, "RPUSH h x", "1");
    static const char *const requests[] = {"HSET h a 1", "HSETNX h a 1", "HDEL h a",      "HGET h a",
                                           "HGETALL h",  "HSCAN h 0",    "HINCRBY h a 1", "HRANDFIELD h 0"};
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        expect(client, requests[i], "error WRONGTYPE");
}

static void test_increments(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "HINCRBY h n -9223372036854775808", "-9223372036854775808");
    expect(client, "HINCRBY h n -1", "error increment or decrement would overflow");
    expect(client, "HINCRBY h n 9223372036854775807", "-1");
    expect(client, "HINCRBYFLOAT h n 1.5", "'0.5'");
    expect(client, "HINCRBY h n 1", "error hash value is not an integer");
    expect(client, "HSET h text ' 1' big inf", "2");
    expect(client, "HINCRBYFLOAT h text 1", "error hash value is not a float");
    expect(client, "HINCRBYFLOAT h big 1", "error increment would produce NaN or Infinity");
    expect(client, "HGET h n", "'0.5'");
}

static void test_random_fields(void **state)
{
    enum {
        FIELDS = 400
    };
    struct remote *client = served_afresh(state);
    expect(client, "HRANDFIELD h", "null");
    expect(client, "HRANDFIELD h -3", "[]");
    expect(client, "HSET h a 1", "1");
    expect(client, "HRANDFIELD h 5 WITHVALUES", "[a, '1']");
    expect(client, "HRANDFIELD h -2 WITHVALUES", "[a, '1', a, '1']");
    expect(client, "HELLO 3", "*");
    expect(client, "HRANDFIELD h -2 WITHVALUES", "[[a, '1'], [a, '1']]");

    ask(client, "HSET many <pairs %d>", FIELDS);
    uint64_t counts[FIELDS] = {0};
    struct response *picks = ask(client, "HRANDFIELD many %d", -100 * FIELDS);
    assert_int_equal(picks->count, 100 * FIELDS);
    for (size_t i = 0; i < picks->count; i++)
        counts[strtoul((const char *)picks->items[i].text.data, NULL, 10) - 1]++;
    assert_evenly_spread(counts, FIELDS);

    bool seen[FIELDS] = {0};
    picks = ask(client, "HRANDFIELD many %d", FIELDS - 1);
    assert_int_equal(picks->count, FIELDS - 1);
    for (size_t i = 0; i < picks->count; i++) {
        bool *field = &seen[strtoul((const char *)picks->items[i].text.data, NULL, 10) - 1];
        assert_false(*field);
        *field = true;
    }
}

static void test_a_large_hash_survives_crashes(void **state)
{
    struct served *served = *state;
    struct remote *client = served_afresh(state);
    expect(client, "HSET h <pairs 30000>", "30000");
    expect(client, "HSET h <bytes 200> <bytes 5000>", "1");
    expect(client, "SAVE", "OK");
    expect(client, "HDEL h <ints 10000>", "10000");
    expect(client, "HINCRBY h n 7", "7");
    expect(client, "HSET h 30000 last", "0");
    node_crash_and_restart(served->node, &served->client);
    client = served->client;
    expect(client, "HMGET h 10000 10001 30000 n", "[null, m10001, last, '7']");
    expect(client, "HSTRLEN h <bytes 200>", "5000");
    assert_int_equal(ask(client, "HGETALL h")->count, 2 * 20002);
    assert_int_equal(ask(client, "HSCAN h 0 COUNT 1000000")->items[1].count, 2 * 20002);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_fields_in_both_encodings),
        cmocka_unit_test(test_a_few_hundred_short_fields),
        cmocka_unit_test(test_bad_requests_change_nothing),
        cmocka_unit_test(test_increments),
        cmocka_unit_test(test_random_fields),
        cmocka_unit_test(test_a_large_hash_survives_crashes),
    };
    return cmocka_run_group_tests(tests, served_setup, served_teardown);
}
