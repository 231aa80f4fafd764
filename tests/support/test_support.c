/* The checks that other tests rely on must be able to fail. */
#include "tests/support/pattern.h"
#include "tests/support/program.h"
#include "tests/support/servers.h"

static void patterns_tell_replies_apart(void **state)
{
    (void)state;
    static const struct {
        const char *request, *matching, *other;
    } cases[] = {
        {"SADD s a b '' 7", "4", "\"4\""},
        {"SMEMBERS s", "~[b, '', \"7\", a]", "~[b, '', 7, a]"},
        {"SMEMBERS s", "~[a, b, *, *]", "~[a, a, *, *]"},
        {"RPUSH l <pairs 2> <bytes 3> 'a\\x00\\n'", "6", "5"},
        {"LRANGE l 0 1", "['1', m1]", "[m1, '1']"},
        {"LRANGE l 4 5", "[xxx, 'a\\x00\\x0a']", "[xxx]"},
        {"LRANGE l 9 9", "[]", "[*]"},
        {"GET absent", "null", "''"},
        {"GET s", "error WRONGTYPE", "error syntax"},
        {"HSET h f v", "1", "error 1"},
        {"HGETALL h", "[f, v]", "{f: v}"},
        {"HELLO 3", "*", "[]"},
        {"HGETALL h", "{f: v}", "{f: w}"},
    };
    struct instance *redis = redis_start("");
    struct remote *client = node_connect(redis);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct response *response = ask(client, "%s", cases[i].request);
        if (!pattern_matches(cases[i].matching, response) || pattern_matches(cases[i].other, response))
            FAIL("the patterns misjudge %s", cases[i].request);
    }
    assert_int_equal(info_integer(client, "tcp_port"), redis->port);
    node_crash_and_restart(redis, &client);
    expect(client, "DBSIZE", "0");
    remote_close(client);
    node_finish(redis);
}

static void a_program_reports_its_status_and_output(void **state)
{
    (void)state;
    struct outcome outcome = RUN("sh", "-c", "echo out; echo err >&2; exit 3");
    assert_int_equal(outcome.status, 3);
    assert_string_equal(outcome.output, "out\n");
    assert_string_equal(outcome.errors, "err\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_tell_replies_apart),
        cmocka_unit_test(a_program_reports_its_status_and_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
