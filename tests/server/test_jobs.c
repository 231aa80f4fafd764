/* Heavy commands beside other clients. The server is frozen while the requests are posted, so they all
 * arrive while the first one's job is under way, however fast the machine is. */
#include "server/session/jobs.h"
#include "tests/server/crowd.h"

#define MEMBERS 60000
#define TEXT_OF(number) #number
#define TEXT(number) TEXT_OF(number)
#define ALL TEXT(MEMBERS)

static int fill_setup(void **state)
{
    crowd_setup(state);
    struct crowd *crowd = *state;
    expect(crowd->admin, "SADD a <names " ALL ">", ALL);
    expect(crowd->admin, "SUNIONSTORE b a", ALL);
    return 0;
}

#define job_test(function) cmocka_unit_test_setup_teardown(function, fill_setup, crowd_teardown)

/* Ends a frozen stretch, and checks what the server has made of it. */
static void thaw_into(struct crowd *crowd, int running, int waiting)
{
    post(crowd->admin, "INFO clients");
    crowd_thaw(crowd);
    const char *info = response_text(next_response(crowd->admin));
    assert_contains(info, test_format("running_jobs:%d\r", running));
    assert_contains(info, test_format("waiting_clients:%d\r", waiting));
}

static void expect_count(struct remote *client, const char *line, int count)
{
    expect(client, line, test_format("%d", count));
}

static void writers_of_its_keys_wait_in_order_and_others_go_on(void **state)
{
    struct crowd *crowd = *state;
    struct remote **clients = crowd->clients;
    crowd_freeze(crowd);
    post(clients[0], "SINTERSTORE both a b");
    post(clients[1], "SADD a late");
    post(clients[2], "SREM a late m1");
    post(clients[3], "DEL b");
    post(clients[4], "SISMEMBER a m1");
    post(clients[5], "SADD unrelated x");
    post_bytes(clients[6], SLICE("MULTI\r\nSADD b again\r\nSCARD both\r\nEXEC\r\n"));
    thaw_into(crowd, 1, 4);
    expect_next(clients[0], ALL);
    expect_next(clients[1], "1");
    expect_next(clients[2], "2");
    expect_next(clients[3], "1");
    expect_next(clients[4], "1");
    expect_next(clients[5], "1");
    expect_bytes(clients[6], SLICE("+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n:1\r\n:" ALL "\r\n"));
    expect(crowd->admin, "SMEMBERS b", "[again]");
}

static void a_flush_waits_for_the_job(void **state)
{
    struct crowd *crowd = *state;
    crowd_freeze(crowd);
    post(crowd->clients[0], "SUNIONSTORE either a b");
    post(crowd->clients[1], "FLUSHALL");
    thaw_into(crowd, 1, 1);
    expect_next(crowd->clients[0], ALL);
    expect_next(crowd->clients[1], "OK");
    expect(crowd->admin, "DBSIZE", "0");
}

static void a_script_with_an_undeclared_key_comes_after_the_job(void **state)
{
    struct crowd *crowd = *state;
    crowd_freeze(crowd);
    post(crowd->clients[0], "SINTERSTORE both a b");
    post(crowd->clients[1], "EVAL \"return redis.call('del', 'a')\" 0");
    crowd_thaw(crowd);
    expect_next(crowd->clients[0], ALL);
    expect_next(crowd->clients[1], "1");
    node_crash_and_restart(crowd->node, &crowd->admin);
    expect(crowd->admin, "SCARD both", ALL);
    expect(crowd->admin, "EXISTS a", "0");
}

/* The script's second step ends the job, so its first must not have seen what was there before. */
static void a_script_that_may_end_a_job_never_reads_from_before_it(void **state)
{
    struct crowd *crowd = *state;
    static const char *const requests[] = {
        "EVAL \"redis.call('sunionstore', 'seen', 'both') redis.call('sadd', 'a', 'x')\" 0\r\n",
        "MULTI\r\nSUNIONSTORE seen both\r\nEVAL \"redis.call('sadd', 'a', 'y')\" 0\r\nEXEC\r\n",
    };
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        expect(crowd->admin, "DEL both seen", "*");
        expect(crowd->admin, "SADD both old", "1");
        crowd_freeze(crowd);
        post(crowd->clients[0], "SINTERSTORE both a b");
        post_bytes(crowd->clients[1 + i], slice_of_text(requests[i]));
        crowd_thaw(crowd);
        expect_next(crowd->clients[0], ALL);
        expect_eventually(crowd->admin, "EXISTS seen", "1");
        expect(crowd->admin, "SCARD seen", ALL);
    }
    node_crash_and_restart(crowd->node, &crowd->admin);
    expect(crowd->admin, "SCARD seen", ALL);
}

static void a_script_counts_the_keys_before_a_job_or_after_it(void **state)
{
    struct crowd *crowd = *state;
    post(crowd->clients[0], "MSET <pairs " ALL ">");
    for (int64_t count = 0; count != 2 + MEMBERS;) {
        count = ask_integer(crowd->clients[1], "EVAL \"return redis.call('dbsize')\" 0");
        assert_true(count == 2 || count == 2 + MEMBERS);
    }
}

static void an_input_that_expires_meanwhile_counts_whole(void **state)
{
    struct crowd *crowd = *state;
    /* Each round is whole or empty; a stalled machine may let the deadline pass before the job starts. */
    for (int64_t count = 0; count != MEMBERS;) {
        expect(crowd->admin, "SUNIONSTORE brief a", ALL);
        post_bytes(crowd->clients[0], SLICE("PEXPIRE brief 2\r\nZINTERSTORE both 3 brief a b\r\n"));
        expect_next(crowd->clients[0], "1");
        expect_eventually(crowd->admin, "EXISTS brief", "0");
        count = next_response(crowd->clients[0])->integer;
        assert_true(count == 0 || count == MEMBERS);
    }
    node_crash_and_restart(crowd->node, &crowd->admin);
    expect(crowd->admin, "ZCARD both", ALL);
    expect(crowd->admin, "EXISTS brief", "0");
}

static void a_snapshot_and_a_disconnect_leave_the_result_whole(void **state)
{
    struct crowd *crowd = *state;
    long long id = ask_integer(crowd->clients[1], "CLIENT ID");
    crowd_freeze(crowd);
    post(crowd->clients[0], "ZUNIONSTORE scored 2 a b");
    post(crowd->clients[1], "SMEMBERS a");
    post(crowd->clients[2], "SAVE");
    post(crowd->clients[3], test_format("CLIENT KILL ID %lld", id));
    post(crowd->clients[4], "SADD a last");
    crowd_hang_up(crowd, 0);
    thaw_into(crowd, 2, 1);
    expect_closed(crowd->clients[1]);
    expect_next(crowd->clients[2], "OK");
    expect_next(crowd->clients[4], "1");
    node_crash_and_restart(crowd->node, &crowd->admin);
    expect(crowd->admin, "ZCOUNT scored 2 2", ALL);
    expect_count(crowd->admin, "SCARD a", MEMBERS + 1);
}

enum {
    ROUNDS = 4
};

static void post_rounds(struct remote *client, const char *lines)
{
    for (int i = 0; i < ROUNDS; i++)
        post_bytes(client, slice_of_text(lines));
}

static void overlapping_readers_do_not_starve_a_writer(void **state)
{
    struct crowd *crowd = *state;
    crowd_freeze(crowd);
    post_rounds(crowd->clients[0], "SINTERCARD 2 a b\r\n");
    post_rounds(crowd->clients[1], "ZINTERCARD 2 a b\r\n");
    post(crowd->clients[2], "SREM a m1");
    thaw_into(crowd, 2, 1);
    for (int i = 0; i < 2 * ROUNDS; i++)
        expect_count(crowd->clients[i % 2], NULL, i < 2 ? MEMBERS : MEMBERS - 1);
}

static void writers_in_turn_do_not_starve_a_reader(void **state)
{
    struct crowd *crowd = *state;
    crowd_freeze(crowd);
    post_rounds(crowd->clients[0], "SUNIONSTORE b a b\r\nSREM a m1\r\nINCR rounds\r\n");
    post_rounds(crowd->clients[1], "SUNIONSTORE b a b\r\nINCR rounds\r\n");
    post_bytes(crowd->clients[2], SLICE("SINTERCARD 2 a b\r\nINCR rounds\r\n"));
    thaw_into(crowd, 1, 2);
    expect_next(crowd->clients[2], ALL);
    assert_in_range(next_response(crowd->clients[2])->integer, 1, 3);
}

static void overlapping_writers_do_not_starve_a_snapshot(void **state)
{
    struct crowd *crowd = *state;
    enum {
        WRITERS = 6,
        TURNS = 100
    };
    /* LREM is in the middle of a change from its first slice to its last. */
    for (int i = 0; i < WRITERS; i++)
        expect(crowd->admin, "RPUSH list <ints " ALL ">", "*");
    for (size_t i = 0; i < WRITERS; i++)
        expect(crowd->admin, test_format("COPY list list%zu", i), "1");
    crowd_freeze(crowd);
    for (size_t i = 0; i < WRITERS; i++) {
        for (int turn = 1; turn <= TURNS; turn++)
            remote_queue_line(crowd->clients[i], test_format("LREM list%zu 0 %d", i, turn));
        post(crowd->clients[i], "INCR finished");
    }
    crowd_thaw(crowd);
    for (size_t i = 0; i < WRITERS; i++)
        expect_count(crowd->clients[i], NULL, WRITERS);
    expect(crowd->admin, "SAVE", "OK");
    expect(crowd->admin, "GET finished", "null");
    for (size_t i = 0; i < WRITERS; i++)
        crowd_hang_up(crowd, i);
}

static void only_so_many_run_at_once(void **state)
{
    struct crowd *crowd = *state;
    crowd_freeze(crowd);
    for (size_t i = 0; i < CROWD_SIZE; i++)
        post(crowd->clients[i], "SINTERCARD 2 a b");
    thaw_into(crowd, JOB_LIMIT, CROWD_SIZE - JOB_LIMIT);
    for (size_t i = 0; i < CROWD_SIZE; i++)
        expect_next(crowd->clients[i], ALL);
}

static void a_slow_reader_holds_no_key(void **state)
{
    struct crowd *crowd = *state;
    crowd_freeze(crowd);
    post(crowd->clients[0], "SRANDMEMBER a -800000");
    post(crowd->clients[1], "DEL a");
    thaw_into(crowd, 1, 1);
    expect_next(crowd->clients[1], "1");
    assert_int_equal(next_response(crowd->clients[0])->count, 800000);
}

static void a_blocked_client_is_woken_by_a_job_and_waits_for_one(void **state)
{
    struct crowd *crowd = *state;
    crowd_block(crowd, 0, "BZPOPMIN scored 0");
    expect(crowd->admin, "ZUNIONSTORE scored 2 a b", ALL);
    expect_next(crowd->clients[0], "[scored, m1, '2']");

    expect(crowd->admin, "RPUSH long <names " ALL ">", ALL);
    crowd_block(crowd, 0, "BLMOVE q long LEFT LEFT 0");
    crowd_block(crowd, 1, "BLPOP q 0");
    crowd_freeze(crowd);
    post(crowd->clients[2], "LRANGE long 0 -1");
    post(crowd->clients[3], "RPUSH q first second");
    thaw_into(crowd, 1, 1);
    assert_int_equal(next_response(crowd->clients[2])->count, MEMBERS);
    expect_next(crowd->clients[0], "first");
    expect_next(crowd->clients[1], "[q, second]");
}

static void a_pop_that_finds_only_expired_members_blocks(void **state)
{
    struct crowd *crowd = *state;
    expect(crowd->admin, "ZUNIONSTORE scored 1 a", ALL);
    assert_int_equal(ask(crowd->admin, "ZPEXPIRE scored 300 MEMBERS " ALL " <names " ALL ">")->count,
                     MEMBERS);
    crowd_freeze(crowd);
    sleep_ms(300);
    post(crowd->clients[0], "BZPOPMIN scored 0");
    crowd_thaw(crowd);
    WAIT_UNTIL(info_integer(crowd->admin, "blocked_clients") == 1);
    expect(crowd->admin, "ZADD scored 5 fresh", "1");
    expect_next(crowd->clients[0], "[scored, fresh, '5']");
}

static void a_first_request_may_be_a_job_for_its_expired_members(void **state)
{
    struct crowd *crowd = *state;
    expect(crowd->admin, "SADD a lasting", "1");
    assert_int_equal(ask(crowd->admin, "SPEXPIRE a 300 MEMBERS " ALL " <names " ALL ">")->count, MEMBERS);
    crowd_freeze(crowd);
    sleep_ms(300);
    crowd_hang_up(crowd, 0);
    crowd->clients[0] = node_connect(crowd->node);
    post(crowd->clients[0], "SMEMBERS a");
    crowd_thaw(crowd);
    expect_next(crowd->clients[0], "[lasting]");
}

static void a_long_pipeline_lets_others_in(void **state)
{
    struct crowd *crowd = *state;
    expect(crowd->admin, "SADD few <names 300>", "300");
    crowd_freeze(crowd);
    for (int i = 0; i < 1000; i++)
        remote_queue_line(crowd->clients[0], "SMEMBERS few");
    post(crowd->clients[0], "INCR order");
    post(crowd->clients[1], "INCR order");
    crowd_thaw(crowd);
    expect_next(crowd->clients[1], "1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        job_test(writers_of_its_keys_wait_in_order_and_others_go_on),
        job_test(a_flush_waits_for_the_job),
        job_test(a_script_with_an_undeclared_key_comes_after_the_job),
        job_test(a_script_that_may_end_a_job_never_reads_from_before_it),
        job_test(a_script_counts_the_keys_before_a_job_or_after_it),
        job_test(an_input_that_expires_meanwhile_counts_whole),
        job_test(a_snapshot_and_a_disconnect_leave_the_result_whole),
        job_test(overlapping_readers_do_not_starve_a_writer),
        job_test(writers_in_turn_do_not_starve_a_reader),
        job_test(overlapping_writers_do_not_starve_a_snapshot),
        job_test(only_so_many_run_at_once),
        job_test(a_slow_reader_holds_no_key),
        job_test(a_blocked_client_is_woken_by_a_job_and_waits_for_one),
        job_test(a_pop_that_finds_only_expired_members_blocks),
        job_test(a_first_request_may_be_a_job_for_its_expired_members),
        crowd_test(a_long_pipeline_lets_others_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
