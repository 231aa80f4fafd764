/* Deadlines are absolute, and a replay that happens after them must still give what the clients saw. */
#include "tests/support/servers.h"

enum {
    SHORT_LIFE_MS = 400
};

/* Returns false if the machine was so slow that something has expired on the way. */
static bool set_deadlines(struct remote *client)
{
    static const char *const requests[] = {
        "SET far v PXAT 9000000000123",
        "SET relative v EX 100000",
        "SADD short a",
        "PEXPIRE short %d",
        "SADD short b",
        "SET saved v PX %d",
        "PERSIST saved",
        "SET extended v PX %d",
        "PEXPIREAT extended 9000000000456",
        "SADD source a b",
        "PEXPIRE source %d",
        "SUNIONSTORE copy source",
        "SADD members stays goes saved",
        "SPEXPIRE members %d MEMBERS 2 goes saved",
        "SPERSIST members MEMBERS 1 saved",
        "SUNIONSTORE before members",
    };
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        remote_queue_line(client, test_format(requests[i], SHORT_LIFE_MS));
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        assert_int_not_equal(next_response(client)->kind, RESPONSE_ERROR);
    /* Its deadline is the earliest. */
    return answers(client, "SCARD short", "2");
}

static void check_deadlines(struct remote *client, int64_t relative_deadline)
{
    expect(client, "PEXPIRETIME far", "9000000000123");
    assert_int_equal(ask_integer(client, "PEXPIRETIME relative"), relative_deadline);
    expect(client, "EXISTS short source", "0");
    expect(client, "PTTL saved", "-1");
    expect(client, "PEXPIRETIME extended", "9000000000456");
    expect(client, "SMEMBERS copy", "~[a, b]");
    expect(client, "SMEMBERS members", "~[stays, saved]");
    expect(client, "SMEMBERS before", "~[stays, goes, saved]");
}

static void outlive_deadlines(struct served *served, bool with_snapshot)
{
    while (!set_deadlines(served->client))
        expect(served->client, "FLUSHALL", "OK");
    int64_t relative_deadline = ask_integer(served->client, "PEXPIRETIME relative");
    if (with_snapshot)
        expect(served->client, "SAVE", "OK");
    node_crash(served->node);
    sleep_ms(SHORT_LIFE_MS + 1);
    node_start(served->node);
    remote_close(served->client);
    served->client = node_connect(served->node);
    check_deadlines(served->client, relative_deadline);

    /* What is written over an expired key must not inherit its members or its deadline. */
    expect(served->client, "SADD short c", "1");
    node_crash_and_restart(served->node, &served->client);
    expect(served->client, "SMEMBERS short", "[c]");
    expect(served->client, "PTTL short", "-1");
    expect(served->client, "DEL short", "1");
    check_deadlines(served->client, relative_deadline);
}

static void deadlines_hold_through_the_log(void **state)
{
    outlive_deadlines(*state, false);
}

static void deadlines_hold_through_a_snapshot(void **state)
{
    outlive_deadlines(*state, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        served_test(deadlines_hold_through_the_log),
        served_test(deadlines_hold_through_a_snapshot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
