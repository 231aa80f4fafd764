/* Moves and leases on a real server: errors, waiters, watches, jobs and crashes. test_zset_move_model.c has
 * their results. */
#include "base/clock.h"
#include "tests/support/servers.h"

#include <stdlib.h>

static struct remote *new_waiter(void **state, const char *line)
{
    struct served *served = *state;
    int64_t before = info_integer(served->client, "blocked_clients");
    struct remote *waiter = node_connect(served->node);
    post(waiter, line);
    WAIT_UNTIL(info_integer(served->client, "blocked_clients") == before + 1);
    return waiter;
}

static void expect_last(struct remote *waiter, const char *pattern)
{
    expect_next(waiter, pattern);
    remote_close(waiter);
}

static void bad_requests_change_nothing(void **state)
{
    static const char *const refusals[][2] = {
        {"ZMOVE z to LEFT", "syntax"},
        {"ZMOVE z to MIN 2", "syntax"},
        {"ZMOVE z to MIN COUNT", "syntax"},
        {"ZMOVE z to MAX COUNT 0", "greater than 0"},
        {"ZMOVE z to MAX COUNT 1 COUNT 1", "syntax"},
        {"ZMOVE z to BYSCORE 1", "syntax"},
        {"ZMOVE z to BYSCORE 1 x", "not a float"},
        {"ZMOVE z to BYSCORE 0 5 COUNT -1", "greater than 0"},
        {"ZMOVE z s MIN", "WRONGTYPE"},
        {"ZMOVE z s BYSCORE 7 8", "WRONGTYPE"},
        {"ZMOVE s z MIN", "WRONGTYPE"},
        {"BZMOVE z to BYSCORE 0 5 0", "syntax"},
        {"BZMOVE z to MIN -1", "timeout is negative"},
        {"BZMOVE z to MIN COUNT 1", "syntax"},
        {"BZMOVE z s MIN 0", "WRONGTYPE"},
        {"BZMOVE s z MIN 0", "WRONGTYPE"},
        {"ZMOVEMEMBER z to NX XX MEMBERS 1 a", "not compatible"},
        {"ZMOVEMEMBER z to NX XX NX", "not compatible"},
        {"ZMOVEMEMBER z to NX NX NX", "MEMBERS is missing"},
        {"ZMOVEMEMBER z to GT MEMBERS 1 a", "MEMBERS is missing"},
        {"ZMOVEMEMBER z to MEMBERS 2 a", "must match"},
        {"ZMOVEMEMBER z to MEMBERS 0 a", "positive integer"},
        {"ZMOVEMEMBER z s MEMBERS 1 a", "WRONGTYPE"},
        {"ZMOVEMEMBER s z MEMBERS 1 a", "WRONGTYPE"},
        {"ZPOPDUE z LEASE", "syntax"},
        {"ZPOPDUE z LEASE 5 1", "syntax"},
        {"ZPOPDUE z 1 LEAST 5", "syntax"},
        {"ZPOPDUE z LEASE 0", "greater than 0"},
        {"ZPOPDUE z 1 LEASE -1", "greater than 0"},
        {"ZPOPDUE z LEASE inf", "out of range"},
        {"ZPOPDUE s LEASE 5", "WRONGTYPE"},
        {"BZPOPDUE z 0 LEASE soon", "not a float"},
        {"BZPOPDUE z 0 0 LEASE 5", "greater than 0"},
        {"BZPOPDUE z LEASE 5", "timeout is not a float"},
    };
    struct remote *client = served_afresh(state);
    expect(client, "ZADD z 1 a", "1");
    expect(client, "SADD s a", "1");
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        expect(client, refusals[i][0], test_format("error %s", refusals[i][1]));
    expect(client, "ZMOVE none s MIN", "null");
    expect(client, "ZMOVEMEMBER none s MEMBERS 1 a", "null");
    expect(client, "ZPOPDUE z 0 LEASE 5", "[]");
    expect(client, "ZRANGE z 0 -1 WITHSCORES", "[a, '1']");
    expect(client, "DBSIZE", "2");
}

static void replies_in_resp3(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "ZADD z 1 a 2 b 3 c", "3");
    ask(client, "HELLO 3");
    post(client, "ZPOPDUE z LEASE 1000");
    expect_bytes(client, SLICE("*2\r\n$1\r\na\r\n,1\r\n"));
    post(client, "ZPOPDUE z 1 LEASE 1000");
    expect_bytes(client, SLICE("*1\r\n*2\r\n$1\r\nb\r\n,2\r\n"));
    post(client, "ZMOVE z to MIN");
    expect_bytes(client, SLICE("*1\r\n*2\r\n$1\r\nc\r\n,3\r\n"));
    post(client, "ZRANDMEMBER to 1 WEIGHTED WITHSCORES");
    expect_bytes(client, SLICE("*1\r\n*2\r\n$1\r\nc\r\n,3\r\n"));
    post(client, "ZMOVEMEMBER z to MEMBERS 1 c");
    expect_bytes(client, SLICE("_\r\n"));
}

static void keys_keep_their_own_deadlines(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "ZADD z 1 a", "1");
    expect(client, "EXPIREAT z 4000000000", "1");
    expect(client, "ZMOVE z z MIN", "[[a, '1']]");
    expect(client, "ZPOPDUE z LEASE 5", "[a, '1']");
    expect(client, "ZADD other 2 b", "1");
    expect(client, "ZMOVE other z MIN", "[[b, '2']]");
    expect(client, "EXPIRETIME z", "4000000000");
    expect(client, "ZMOVE z other MAX COUNT 5", "[[a, *], [b, '2']]");
    expect(client, "EXPIRETIME z", "-2");
    expect(client, "EXPIRETIME other", "-1");
}

static void a_move_serves_the_waiters_of_its_destination(void **state)
{
    struct remote *client = served_afresh(state);
    struct remote *last = new_waiter(state, "BZPOPDUE third 0");
    struct remote *middle = new_waiter(state, "BZMOVE second third MAX 0");
    struct remote *looker = new_waiter(state, "BZMOVE first first MIN 0");
    struct remote *refused = new_waiter(state, "BZMOVE first text MIN 0");
    struct remote *front = new_waiter(state, "BZMOVE first second MIN 0 COUNT 2");
    expect(client, "SET text v", "OK");
    expect(client, "ZADD start 1 a 2 b 3 c", "3");
    expect(client, "ZMOVEMEMBER start first MEMBERS 3 c b a", "[[c, '3'], [b, '2'], [a, '1']]");
    expect_last(looker, "[[a, '1']]");
    expect_last(refused, "error WRONGTYPE");
    expect_last(front, "[[a, '1'], [b, '2']]");
    expect_last(middle, "[[b, '2']]");
    expect_last(last, "[b, '2']");
    expect(client, "ZRANGE first 0 -1", "[c]");
    expect(client, "ZRANGE second 0 -1", "[a]");
    expect(client, "BZMOVE third first MIN 0.01", "null");
    expect(client, "EVAL \"return redis.call('BZMOVE', 'third', 'first', 'MIN', 0)\" 0", "null");
}

static void only_a_change_breaks_a_watch(void **state)
{
    static const char *const cases[][3] = {
        {"from", "ZMOVE from to MIN", "null"},
        {"to", "ZMOVE from to MIN", "null"},
        {"to", "ZMOVEMEMBER from to MEMBERS 1 a", "null"},
        {"from", "ZPOPDUE from LEASE 100", "null"},
        {"from", "ZMOVE from from MIN", "[]"},
        {"from to", "ZMOVE from to BYSCORE 5 6", "[]"},
        {"from to", "ZMOVEMEMBER from to XX MEMBERS 1 a", "[]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct remote *client = served_afresh(state);
        expect(client, "ZADD from 1 a", "1");
        expect(client, test_format("WATCH %s", cases[i][0]), "OK");
        assert_int_not_equal(ask(client, "%s", cases[i][1])->kind, RESPONSE_ERROR);
        expect(client, "MULTI", "OK");
        expect(client, "EXEC", cases[i][2]);
    }
}

/* The job's score tells each waiter when the lease before its own ended. */
static void a_job_goes_from_waiter_to_waiter_as_their_leases_end(void **state)
{
    static const int64_t leases_ms[] = {60, 1, 25, 3600000};
    struct remote *client = served_afresh(state), *waiters[COUNT_OF(leases_ms)];
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        waiters[i] =
            new_waiter(state, test_format("BZPOPDUE jobs 0 LEASE %.3f", (double)leases_ms[i] / 1000));
    struct remote *unserved = new_waiter(state, "BZPOPDUE jobs 0");
    int64_t earliest_ms = clock_wall_ms(&system_clock);
    expect(client, test_format("ZADD jobs %.3f job", (double)earliest_ms / 1000), "1");
    for (size_t i = 0; i < COUNT_OF(waiters); i++) {
        const struct response *reply = next_response(waiters[i]);
        assert_string_equal(response_text(&reply->items[0]), "job");
        int64_t due_ms = (int64_t)(strtod(response_text(&reply->items[1]), NULL) * 1000 + 0.5);
        assert_in_range(due_ms, earliest_ms, clock_wall_ms(&system_clock));
        earliest_ms = due_ms + leases_ms[i];
        remote_close(waiters[i]);
    }
    expect(client, "ZREM jobs job", "1");
    expect(client, "ZADD jobs 1 next", "1");
    expect_last(unserved, "[next, '1']");
}

static void a_shorter_lease_wakes_waiters_sooner(void **state)
{
    struct remote *client = served_afresh(state);
    struct remote *slow = new_waiter(state, "BZPOPDUE jobs 0 LEASE 3600");
    struct remote *quick = new_waiter(state, "BZPOPDUE jobs 0 5 LEASE 0.02");
    struct remote *heir = new_waiter(state, "BZPOPDUE jobs 0 5");
    expect(client, "ZADD jobs 1 a 2 b", "2");
    expect_last(slow, "[a, '1']");
    expect_last(quick, "[b, '2']");
    expect_last(heir, "[b, *]");
    expect(client, "ZRANGE jobs 0 -1", "[a]");
}

static void a_full_server_leases_but_does_not_move(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "ZADD jobs 1 a", "1");
    expect(client, "CONFIG SET maxmemory 1", "OK");
    expect(client, "ZMOVE jobs to MIN", "error OOM");
    expect(client, "ZPOPDUE jobs LEASE 100", "[a, '1']");
    expect(client, "ZREM jobs a", "1");
    expect(client, "CONFIG SET maxmemory 0", "OK");
}

static void heavy_ones_are_jobs_and_survive_a_crash(void **state)
{
    static const struct {
        const char *line;
        size_t count;
    } heavy[] = {
        {"ZRANDMEMBER a -5000 WEIGHTED", 5000},
        {"ZRANDMEMBER a 7000 WEIGHTED", 6000},
        {"ZMOVE a b MAX COUNT 1000", 1000},
        {"ZMOVE a b BYSCORE (1000 3000", 2000},
        {"ZMOVEMEMBER a b MEMBERS 1500 <names 1500>", 1000},
        {"BZMOVE b c MIN 0 COUNT 2500", 2500},
        {"ZPOPDUE a 1500 LEASE 3600", 3000},
    };
    struct served *served = *state;
    struct remote *client = served_afresh(state);
    expect(client, "ZADD a <pairs 6000>", "6000");
    ask(client, "ZEXPIREAT a 4000000000 MEMBERS 2000 <names 2000>");
    for (size_t i = 0; i < COUNT_OF(heavy); i++) {
        int64_t jobs = info_integer(client, "total_jobs");
        assert_int_equal(ask(client, "%s", heavy[i].line)->count, heavy[i].count);
        assert_int_equal(info_integer(client, "total_jobs"), jobs + 1);
    }
    const char *leased_until = test_format("'%s'", response_text(ask(client, "ZSCORE a m4500")));
    node_crash_and_restart(served->node, &served->client);
    client = served->client;
    expect(client, "ZCOUNT a 4501 5000", "500");
    expect(client, test_format("ZCOUNT a %s %s", leased_until, leased_until), "1500");
    expect(client, "ZCARD a", "2000");
    expect(client, "ZCARD b", "1500");
    expect(client, "ZCOUNT c 1 2500", "2500");
    expect(client, "ZEXPIRETIME c MEMBERS 3 m1 m2000 m2001", "[4000000000, 4000000000, -1]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_requests_change_nothing),
        cmocka_unit_test(replies_in_resp3),
        cmocka_unit_test(keys_keep_their_own_deadlines),
        cmocka_unit_test(a_move_serves_the_waiters_of_its_destination),
        cmocka_unit_test(only_a_change_breaks_a_watch),
        cmocka_unit_test(a_job_goes_from_waiter_to_waiter_as_their_leases_end),
        cmocka_unit_test(a_shorter_lease_wakes_waiters_sooner),
        cmocka_unit_test(a_full_server_leases_but_does_not_move),
        cmocka_unit_test(heavy_ones_are_jobs_and_survive_a_crash),
    };
    return cmocka_run_group_tests(tests, served_setup, served_teardown);
}
