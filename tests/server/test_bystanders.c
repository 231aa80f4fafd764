/* What a command costs must not grow with the clients that it does not concern. */
#include "tests/server/crowd.h"

#include "base/clock.h"

enum {
    BYSTANDERS = 200,
    COMMANDS = 50,
    /* For each command, over all the turns that it takes. One visit to each bystander is far more. */
    VISIT_LIMIT = 20,
};

struct scene {

    const char *bystander; /* %d is its number */
    const char *counter;   /* the field of INFO that counts those who have arrived */
    const char *command;   /* %d is its number */
    const char *reply;
};

static void gather(struct served served, struct remote *bystanders[BYSTANDERS], const char *line,
                   const char *counter)
{
    for (int i = 0; i < BYSTANDERS; i++) {
        bystanders[i] = node_connect(served.node);
        post(bystanders[i], test_format(line, i));
        ask(served.client, "PING"); /* which keeps them from outrunning the server's backlog */
    }
    WAIT_UNTIL(info_integer(served.client, counter) >= BYSTANDERS);
}

static void disperse(struct served served, struct remote *bystanders[BYSTANDERS])
{
    for (int i = 0; i < BYSTANDERS; i++)
        remote_close(bystanders[i]);
    WAIT_UNTIL(info_integer(served.client, "connected_clients") == 1);
    const char *const counters[] = {"blocked_clients", "total_blocking_keys", "clients_in_timeout_table",
                                    "pubsub_clients",  "pubsub_patterns",     "watching_clients"};
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        WAIT_UNTIL(info_integer(served.client, counters[i]) == 0);
    served_finish(served);
}

static int64_t visits(struct served served)
{
    return info_integer(served.client, "total_client_visits");
}

static void a_command_visits_few_bystanders(void **state)
{
    const struct scene *scene = *state;
    struct served served = served_start("");
    struct remote *bystanders[BYSTANDERS];

    gather(served, bystanders, scene->bystander, scene->counter);
    int64_t before = visits(served);
    for (int i = 0; i < COMMANDS; i++)
        expect(served.client, test_format(scene->command, i), scene->reply);
    assert_in_range(visits(served) - before, 1, COMMANDS * VISIT_LIMIT);
    disperse(served, bystanders);
}

static const struct scene future_jobs = {"BZPOPDUE k 0", "blocked_clients", "ZADD k 4000000000 %d", "1"};
static const struct scene another_type = {"BLPOP k 1000", "blocked_clients", "ZADD k 1 %d", "1"};
static const struct scene one_element_each = {"BLMOVE k to LEFT LEFT 0", "blocked_clients", "RPUSH k %d",
                                              "1"};
static const struct scene waits_for_replicas = {"WAIT 1 0", "blocked_clients", "SADD s %d", "1"};
static const struct scene broken_watches = {"WATCH k", "watching_clients", "SADD k %d", "1"};
static const struct scene other_patterns = {"PSUBSCRIBE room:%d:*", "pubsub_clients", "PUBLISH room:%d:a b",
                                            "1"};

static void a_member_that_becomes_due_visits_its_taker(void **state)
{
    (void)state;
    struct served served = served_start("");
    struct remote *waiters[BYSTANDERS];
    gather(served, waiters, "BZPOPDUE jobs 0", "blocked_clients");
    int64_t before = visits(served);
    double first_s = (double)clock_wall_ms(&system_clock) / 1000 + 0.1;
    struct buffer line = {0};
    buffer_printf(&line, "ZADD jobs");
    for (int i = 0; i < COMMANDS; i++)
        buffer_printf(&line, " %.3f j%d", first_s + 0.004 * i, i);
    expect(served.client, (const char *)line.data, test_format("%d", COMMANDS));
    buffer_free(&line);
    WAIT_UNTIL(ask_integer(served.client, "EXISTS jobs") == 0);
    assert_in_range(visits(served) - before, COMMANDS, COMMANDS * VISIT_LIMIT);
    assert_int_equal(info_integer(served.client, "blocked_clients"), BYSTANDERS - COMMANDS);
    disperse(served, waiters);
}

static void a_flush_visits_no_waiter(void **state)
{
    struct crowd *crowd = *state;
    for (size_t i = 0; i < CROWD_SIZE; i++)
        crowd_block(crowd, i, test_format("BLPOP q%zu 0", i));
    expect(crowd->admin, "SET k v", "OK");
    int64_t before = info_integer(crowd->admin, "total_client_visits");
    expect(crowd->admin, "FLUSHDB", "OK");
    /* The one visit is to the client whose reply waited for the log. */
    assert_in_range(info_integer(crowd->admin, "total_client_visits") - before, 0, 1);
}

static void waiters_of_different_commands_keep_their_order(void **state)
{
    struct crowd *crowd = *state;
    const char *const lines[] = {"BZPOPDUE k 0", "BZPOPMIN k 0", "BLPOP k 0",   "BZPOPDUE k 0",
                                 "BZPOPMAX k 0", "BZPOPMIN k 0", "BZPOPDUE k 0"};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        crowd_block(crowd, i, lines[i]);
    expect(crowd->admin, "ZADD k 4000000000 later", "1");
    expect_next(crowd->clients[1], "[k, later, '4000000000']");
    expect(crowd->admin, "ZADD k 1 a 2 b 3 c 4 d", "4");
    expect_next(crowd->clients[0], "[a, '1']");
    expect_next(crowd->clients[3], "[b, '2']");
    expect_next(crowd->clients[4], "[k, d, '4']");
    expect_next(crowd->clients[5], "[k, c, '3']");
    assert_int_equal(info_integer(crowd->admin, "blocked_clients"), 2);
}

static void the_time_to_try_again_outlasts_the_first_waiter(void **state)
{
    struct crowd *crowd = *state;
    long long id = ask_integer(crowd->clients[0], "CLIENT ID");
    crowd_block(crowd, 0, "BZPOPDUE k 0");
    crowd_block(crowd, 1, "BZPOPDUE k 0");

    double due_s = (double)clock_wall_ms(&system_clock) / 1000 + 0.2;
    expect(crowd->admin, test_format("ZADD k %.3f job %.3f spare", due_s, due_s + 0.001), "2");
    ask(crowd->admin, "CLIENT UNBLOCK %lld", id);
    /* On a slow machine the first has had its job by then. */
    assert_int_equal(next_response(crowd->clients[1])->count, 2);
}

/* Such a reply makes the server add up the clients' buffers. */
static int64_t visits_of_long_reply(struct served served)
{
    int64_t before = visits(served);
    ask(served.client, "GET k");
    int64_t count = visits(served) - before;
    assert_true(count > 0);
    return count;
}

static void idle_clients_are_not_added_up(void **state)
{
    (void)state;
    struct served served = served_start("--maxmemory-clients 4mb");
    struct remote *idle[BYSTANDERS];
    gather(served, idle, "PING", "total_connections_received");
    expect(served.client, "SET k <bytes 300000>", "OK");
    /* They give up their buffers after a second. */
    WAIT_UNTIL(visits_of_long_reply(served) <= VISIT_LIMIT);
    disperse(served, idle);
}

static void patterns_match_whatever_they_start_with(void **state)
{
    struct crowd *crowd = *state;
    const char *long_name = "0123456789012345678901234567890123456789";
    post(crowd->clients[0],
         test_format("PSUBSCRIBE * ?b* a[b]c* 'a\\\\*' abc abc* abd* %s %s?", long_name, long_name));
    WAIT_UNTIL(info_integer(crowd->admin, "pubsub_patterns") == 9);
    expect(crowd->admin, "PUBLISH abc m", "5");
    expect(crowd->admin, "PUBLISH a* m", "2");
    expect(crowd->admin, "PUBLISH '' m", "1");
    expect(crowd->admin, test_format("PUBLISH %s m", long_name), "2");
    expect(crowd->admin, test_format("PUBLISH %sx m", long_name), "2");
    post(crowd->clients[0], "PUNSUBSCRIBE abc *");
    expect_eventually(crowd->admin, "PUBLISH abc m", "3");
}

#define scene_test(scene)                                                                                    \
    {                                                                                                        \
#scene, a_command_visits_few_bystanders, .initial_state = (void *)&(scene)                           \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        scene_test(future_jobs),
        scene_test(another_type),
        scene_test(one_element_each),
        scene_test(waits_for_replicas),
        scene_test(broken_watches),
        scene_test(other_patterns),
        cmocka_unit_test(a_member_that_becomes_due_visits_its_taker),
        crowd_test(a_flush_visits_no_waiter),
        crowd_test(waiters_of_different_commands_keep_their_order),
        crowd_test(the_time_to_try_again_outlasts_the_first_waiter),
        cmocka_unit_test(idle_clients_are_not_added_up),
        crowd_test(patterns_match_whatever_they_start_with),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
