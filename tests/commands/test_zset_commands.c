/* What no Redis can vouch for: the pops of due members, uniform picks, and replaying logged operations. */
#include "base/clock.h"
#include "tests/support/servers.h"

#include <stdlib.h>

static const char *seconds_from_now(int64_t delay_ms)
{
    return test_format("%.3f", (double)(clock_wall_ms(&system_clock) + delay_ms) / 1000);
}

/* Adds members m<i> with scores i. */
static void add_numbered(struct remote *client, const char *key, int from, int to)
{
    struct buffer line = {0};
    buffer_printf(&line, "ZADD %s", key);
    for (int i = from; i < to; i++)
        buffer_printf(&line, " %d m%d", i, i);
    assert_int_equal(ask_integer(client, (const char *)line.data), to - from);
    buffer_free(&line);
}

static struct remote *new_waiter(void **state, const char *line, int64_t waiters)
{
    struct served *served = *state;
    struct remote *waiter = node_connect(served->node);
    post(waiter, line);
    WAIT_UNTIL(info_integer(served->client, "blocked_clients") == waiters);
    return waiter;
}

static void zpopdue_takes_only_what_is_due(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "ZPOPDUE jobs", "[]");
    expect(client, test_format("ZADD jobs -inf a 1.5 b 2 c %s later inf never", seconds_from_now(3600000)),
           "5");
    expect(client, "ZPOPDUE jobs 0", "[]");
    expect(client, "ZPOPDUE jobs", "[\"a\", \"-inf\"]");
    expect(client, "ZPOPDUE jobs 10", "[\"b\", \"1.5\", \"c\", \"2\"]");
    expect(client, "ZPOPDUE jobs 10", "[]");
    expect(client, "ZRANGE jobs 0 -1", "[later, never]");
}

static void due_pops_are_shaped_like_zpopmin_in_resp3(void **state)
{
    struct remote *client = served_afresh(state);
    add_numbered(client, "jobs", 0, 4);
    ask(client, "HELLO 3");
    post(client, "ZPOPDUE jobs");
    expect_bytes(client, SLICE("*2\r\n$2\r\nm0\r\n,0\r\n"));
    post(client, "ZPOPDUE jobs 1");
    expect_bytes(client, SLICE("*1\r\n*2\r\n$2\r\nm1\r\n,1\r\n"));
    post(client, "BZPOPDUE jobs 0");
    expect_bytes(client, SLICE("*2\r\n$2\r\nm2\r\n,2\r\n"));
    post(client, "BZPOPDUE jobs 0 5");
    expect_bytes(client, SLICE("*1\r\n*2\r\n$2\r\nm3\r\n,3\r\n"));
    expect(client, "EXISTS jobs", "0");
}

static void bad_due_pops_change_nothing(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "ZADD jobs 1 a", "1");
    expect(client, "SADD tags a", "1");
    expect(client, "ZPOPDUE jobs -1", "error must be positive");
    expect(client, "ZPOPDUE jobs 1 2", "error syntax");
    expect(client, "ZPOPDUE tags", "error WRONGTYPE");
    expect(client, "BZPOPDUE jobs -1", "error timeout is negative");
    expect(client, "BZPOPDUE jobs 0 0", "error greater than 0");
    expect(client, "BZPOPDUE jobs 0 1 2", "error syntax");
    expect(client, "BZPOPDUE tags 0", "error WRONGTYPE");
    expect(client, "ZCARD jobs", "1");
}

static void bzpopdue_times_out_and_never_waits_in_a_transaction(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "BZPOPDUE jobs 0.01", "null");
    expect(client, "ZADD jobs 1e300 far inf never", "2");
    expect(client, "BZPOPDUE jobs 0.01", "null");
    expect(client, "MULTI", "OK");
    expect(client, "BZPOPDUE jobs 0", "QUEUED");
    expect(client, "EXEC", "[null]");
}

static void an_earlier_job_wakes_one_waiter_when_it_is_due(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, test_format("ZADD jobs %s later", seconds_from_now(3600000)), "1");
    struct remote *first = new_waiter(state, "BZPOPDUE jobs 0", 1);
    struct remote *second = new_waiter(state, "BZPOPDUE jobs 0 5", 2);
    const char *due = seconds_from_now(80);
    expect(client, test_format("ZADD jobs %s soon", due), "1");
    expect_next(first, "[soon, *]");
    assert_true((double)clock_wall_ms(&system_clock) / 1000 >= strtod(due, NULL));
    expect_silence(second, 20);
    expect(client, "ZADD jobs 1 later 2 other", "1");
    expect_next(second, "[later, \"1\", other, \"2\"]");
    remote_close(first);
    remote_close(second);
}

static void blocking_pops_are_served_in_order(void **state)
{
    struct remote *client = served_afresh(state);
    struct remote *waiters[] = {new_waiter(state, "BZPOPMAX none z 0", 1), NULL, NULL};
    waiters[1] = new_waiter(state, "BZMPOP 0 2 none z MIN COUNT 2", 2);
    waiters[2] = new_waiter(state, "BZPOPMIN z 0", 3);
    add_numbered(client, "z", 0, 5);
    expect_next(waiters[0], "[z, m4, \"4\"]");
    expect_next(waiters[1], "[z, [[m0, \"0\"], [m1, \"1\"]]]");
    expect_next(waiters[2], "[z, m2, \"2\"]");
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        remote_close(waiters[i]);
}

static void random_picks_are_uniform(void **state)
{
    enum {
        MEMBERS = 200,
        EACH = 250,
        TOLERANCE = 110 /* seven standard deviations */
    };
    struct remote *client = served_afresh(state);
    add_numbered(client, "z", 0, MEMBERS);
    const struct response *picks = ask(client, "ZRANDMEMBER z %d", -MEMBERS * EACH);
    unsigned times[MEMBERS] = {0};
    for (size_t i = 0; i < picks->count; i++)
        times[strtol(response_text(&picks->items[i]) + 1, NULL, 10)]++;
    for (size_t i = 0; i < MEMBERS; i++)
        assert_in_range(times[i], EACH - TOLERANCE, EACH + TOLERANCE);
}

/* The sets are large enough for each command to run as a job. */
static void logged_operations_replay_to_the_same_data(void **state)
{
    static const char *const changes[][2] = {
        {"SADD plain m1 m7000 other", "3"},
        {"ZUNIONSTORE union 3 a b plain WEIGHTS 0.1 -3 7", "9001"},
        {"ZINTERSTORE both 2 a b AGGREGATE COUNT", "3000"},
        {"ZDIFFSTORE a 3 a plain both", "2999"},
        {"ZRANGESTORE part b +inf (3500 BYSCORE REV LIMIT 10 5000", "5000"},
        {"ZREMRANGEBYSCORE b 4000 (8000", "4000"},
        {"ZREMRANGEBYLEX both [m3 (m4", "1000"},
        {"ZREMRANGEBYRANK part 1 2", "2"},
        {"ZINTERSTORE plain 2 plain none", "0"},
    };
    static const char *const keys[] = {"a", "b", "union", "both", "part", "plain"};
    struct served *served = *state;
    struct remote *client = served_afresh(state);
    add_numbered(client, "a", 0, 6000);
    add_numbered(client, "b", 3000, 9000);
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        expect(client, changes[i][0], changes[i][1]);
    assert_int_equal(ask(client, "ZPOPMAX union 2000")->count, 4000);

    struct buffer before = {0};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        response_describe(ask(client, "ZRANGE %s 0 -1 WITHSCORES", keys[i]), &before);
    node_crash_and_restart(served->node, &served->client);
    struct buffer after = {0};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        response_describe(ask(served->client, "ZRANGE %s 0 -1 WITHSCORES", keys[i]), &after);
    assert_true(slice_equal(buffer_slice(&before), buffer_slice(&after)));
    buffer_free(&before);
    buffer_free(&after);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(zpopdue_takes_only_what_is_due),
        cmocka_unit_test(due_pops_are_shaped_like_zpopmin_in_resp3),
        cmocka_unit_test(bad_due_pops_change_nothing),
        cmocka_unit_test(bzpopdue_times_out_and_never_waits_in_a_transaction),
        cmocka_unit_test(an_earlier_job_wakes_one_waiter_when_it_is_due),
        cmocka_unit_test(blocking_pops_are_served_in_order),
        cmocka_unit_test(random_picks_are_uniform),
        cmocka_unit_test(logged_operations_replay_to_the_same_data),
    };
    return cmocka_run_group_tests(tests, served_setup, served_teardown);
}
