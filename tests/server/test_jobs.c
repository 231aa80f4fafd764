/* Heavy commands beside other clients. The server is frozen while the requests are posted, so they all
 * arrive in one turn, and it is the stepping server, so the first one's job is under way for all of that
 * turn. A client's later requests may be left for another turn, so each posts only one that must be in it. */
#include "engine/scheduler/scheduler.h"
#include "tests/server/crowd.h"
#include "tests/support/program.h"

#include <stdio.h>

#define MEMBERS 60000
#define TEXT_OF(number) #number
#define TEXT(number) TEXT_OF(number)
#define ALL TEXT(MEMBERS)

/* Has the sets `a` and `b`. Loading a copy costs far less than adding their members for each test. */
static const char *filled_store(void)
{
    static const char *directory;
    if (directory)
        return directory;
    struct served served = served_start("");
    expect(served.client, "SADD a <names " ALL ">", ALL);
    expect(served.client, "SUNIONSTORE b a", ALL);
    node_stop(served.node);
    directory = test_directory();
    assert_int_equal(rename(served.node->directory, directory), 0);
    served_finish(served);
    return directory;
}

static int fill_setup(void **state)
{
    struct instance *node = venn_prepare_stepping("");
    RUN_OK("cp", "-aT", filled_store(), node->directory);
    node_start(node);
    *state = crowd_gather(node);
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

/* Leaves the block queued. */
static void queue_block(struct remote *client, const char *const *lines)
{
    expect(client, "MULTI", "OK");
    for (; *lines; lines++)
        expect(client, *lines, "QUEUED");
}

static void a_store_keeps_only_the_users_of_its_destination_waiting(void **state)
{
    struct crowd *crowd = *state;
    struct remote **clients = crowd->clients;
    expect(crowd->admin, "SADD both old", "1");
    queue_block(clients[6], LIST("SADD b again", "SREM both late m1"));
    crowd_freeze(crowd);
    post(clients[0], "SINTERSTORE both a b");
    post(clients[1], "SCARD both");
    post(clients[2], "SREM a m1");
    post(clients[3], "DEL b");
    /* This reader may know of those two writes, which came after the job. */
    post(clients[4], "SCARD both");
    post(clients[5], "SADD both late");
    post(clients[6], "EXEC");
    thaw_into(crowd, 1, 3);
    expect_next(clients[0], ALL);
    for (size_t i = 1; i <= 5; i++)
        expect_next(clients[i], i == 4 ? ALL : "1");
    expect_next(clients[6], "[1, 2]");
    node_crash_and_restart(crowd->node, &crowd->admin);
    expect(crowd->admin, "SMEMBERS b", "[again]");
    expect_count(crowd->admin, "SCARD both", MEMBERS - 1);
}

static void a_long_bitop_leaves_its_destination_readable(void **state)
{
    struct crowd *crowd = *state;
    expect(crowd->admin, "SETRANGE bits 23999999 x", "24000000");
    expect(crowd->admin, "SETRANGE result 99999 x", "100000");
    crowd_freeze(crowd);
    post(crowd->clients[0], "BITOP OR result bits bits");
    post(crowd->clients[1], "STRLEN result");
    thaw_into(crowd, 1, 0);
    expect_next(crowd->clients[0], "24000000");
    expect_next(crowd->clients[1], "100000");
    expect(crowd->admin, "BITPOS result 1", "191999993");
}

static void no_writer_waits_for_a_heavy_command_that_reads_its_key(void **state)
{
    static const char *const cases[][2] = {
        {"SUNIONCARD 2 a b", ALL},
        {"ZUNIONSTORE result 2 a b", ALL},
        {"SQUERYSTORE result 2 a b $1&$2", ALL},
        {"COPY a result REPLACE", "1"},
        {"COPY a result DB 1", "1"},
        {"COPY a a DB 1", "1"},
        {"SORT a ALPHA STORE result", ALL},
        {"SORT a BY weight:* GET name:* STORE result", ALL},
    };
    struct crowd *crowd = *state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        crowd_freeze(crowd);
        post(crowd->clients[0], cases[i][0]);
        post(crowd->clients[1], "SADD a late");
        post(crowd->clients[2], "SET name:m1 late");
        thaw_into(crowd, 1, 0);
        expect_next(crowd->clients[0], cases[i][1]);
        expect_next(crowd->clients[1], "1");
        expect_next(crowd->clients[2], "OK");
        expect(crowd->admin, "SREM a late", "1");
        expect(crowd->admin, "DEL name:m1", "1");
    }
    expect(crowd->admin, "LPOS result late", "null");
    node_crash_and_restart(crowd->node, &crowd->admin);
    expect(crowd->admin, "SELECT 1", "OK");
    expect(crowd->admin, "SCARD result", ALL);
}

static void keys_sees_one_moment_and_keeps_nobody_waiting(void **state)
{
    struct crowd *crowd = *state;
    expect(crowd->admin, "MSET <pairs " ALL ">", "OK");
    crowd_freeze(crowd);
    post(crowd->clients[0], "KEYS *");
    post(crowd->clients[1], "SET late 1");
    post(crowd->clients[2], "FLUSHALL");
    thaw_into(crowd, 1, 0);
    assert_int_equal(next_response(crowd->clients[0])->count, MEMBERS + 2);
    WAIT_UNTIL(info_integer(crowd->admin, "mem_views") == 0);
}

static void a_block_is_one_job_and_one_record(void **state)
{
    struct crowd *crowd = *state;
    struct remote **clients = crowd->clients;
    expect(clients[4], "SUBSCRIBE news", "[subscribe, news, 1]");
    queue_block(clients[0], LIST("INCR before", "PUBLISH news begun", "SUNIONSTORE either a b",
                                 "SREM either m1", "SELECT 1", "INCR after"));
    int64_t lsn = info_integer(crowd->admin, "master_repl_offset");
    crowd_freeze(crowd);
    post(clients[0], "EXEC");
    post(clients[1], "GET before");
    post(clients[2], "SCARD a");
    post(clients[3], "PUBLISH news other");
    thaw_into(crowd, 1, 1);
    expect_next(clients[0], "[1, 1, " ALL ", 1, OK, 1]");
    expect_next(clients[1], "'1'");
    expect_next(clients[2], ALL);
    expect_next(clients[4], "[message, news, other]");
    expect_next(clients[4], "[message, news, begun]");
    assert_int_equal(info_integer(crowd->admin, "master_repl_offset"), lsn + 1);
    node_crash_and_restart(crowd->node, &crowd->admin);
    expect_count(crowd->admin, "SCARD either", MEMBERS - 1);
}

static void the_inputs_of_a_block_may_change_if_its_record_allows(void **state)
{
    struct crowd *crowd = *state;
    const struct {
        const char *const *lines;
        const char *replies;
        int waiting;
    } cases[] = {
        {LIST("SUNIONCARD 2 a b", "SCARD a"), "[" ALL ", " ALL "]", 0},
        {LIST("INCR hits", "SUNIONCARD 2 a b"), "[1, " ALL "]", 0},
        /* Or a replica could show the later write without this one. */
        {LIST("SUNIONCARD 2 a b", "INCR hits"), "[" ALL ", 2]", 1},
        {LIST("ZUNIONSTORE result 2 a b", "ZRANGE result 0 0", "DEL result"), "[" ALL ", [m1], 1]", 0},
        {LIST("DEL result", "SUNIONSTORE result a b", "SCARD a"), "[0, " ALL ", " ALL "]", 0},
        {LIST("SUNIONSTORE kept a b", "EXPIRE hits 1000"), "[" ALL ", 1]", 1},
        {LIST("SUNIONSTORE result a b", "UNLINK result"), "[" ALL ", 1]", 1},
        {LIST("SADD result x", "SUNIONSTORE result a b", "UNLINK result"), "[1, " ALL ", 1]", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        queue_block(crowd->clients[0], cases[i].lines);
        crowd_freeze(crowd);
        post(crowd->clients[0], "EXEC");
        post(crowd->clients[1], "SADD a late");
        thaw_into(crowd, 1, cases[i].waiting);
        expect_next(crowd->clients[0], cases[i].replies);
        expect_next(crowd->clients[1], "1");
        expect(crowd->admin, "SREM a late", "1");
    }
    node_crash_and_restart(crowd->node, &crowd->admin);
    expect(crowd->admin, "SCARD kept", ALL);
    expect(crowd->admin, "EXISTS result", "0");
}

static void the_deadline_of_a_result_is_logged_ahead_with_it(void **state)
{
    struct crowd *crowd = *state;
    const struct {
        const char *const *lines;
        const char *replies, *deadline;
        bool may_wait; /* the writer of an input */
    } cases[] = {
        {LIST("ZUNIONSTORE k 2 a b", "EXPIREAT k 4000000001", "ZRANGE k 0 0"), "[" ALL ", 1, [m1]]",
         "4000000001", false},
        {LIST("SUNIONSTORE k a b", "SCARD k", "EXPIREAT k 4000000002 NX"), "[" ALL ", " ALL ", 1]",
         "4000000002", false},
        {LIST("INCR n", "ZINTERSTORE k 2 a b", "PEXPIREAT k 4000000003000"), "[1, " ALL ", 1]", "4000000003",
         false},
        {LIST("SUNIONSTORE k a b", "EXPIREAT k 4000000004 XX"), "[" ALL ", 0]", "-1", true},
        {LIST("SUNIONSTORE k a b", "SELECT 1", "EXPIRE k 1000", "SELECT 0"), "[" ALL ", OK, 0, OK]", "-1",
         true},
        {LIST("SUNIONSTORE k a b", "EXPIRE k 0"), "[" ALL ", 1]", "-2", true},
        /* A replay would take a deadline for a missing key as damage. */
        {LIST("ZDIFFSTORE k 2 a b", "EXPIRE k 1000"), "[0, 0]", "-2", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct remote *client = crowd->clients[0], *writer = crowd->clients[1];
        queue_block(client, cases[i].lines);
        crowd_freeze(crowd);
        post(client, "EXEC");
        post(writer, "SADD a late");
        if (cases[i].may_wait)
            crowd_thaw(crowd);
        else
            thaw_into(crowd, 1, 0);
        expect_next(client, cases[i].replies);
        expect_next(writer, "1");
        expect(crowd->admin, "SREM a late", "1");
        expect(crowd->admin, "EXPIRETIME k", cases[i].deadline);
        expect(crowd->admin, test_format("COPY k k%zu", i), "*");
    }
    node_crash_and_restart(crowd->node, &crowd->admin);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect(crowd->admin, test_format("EXPIRETIME k%zu", i), cases[i].deadline);
    expect(crowd->admin, "ZCARD k0", ALL);
}

static void a_deadline_that_is_logged_is_set_after_too_long_a_reply(void **state)
{
    struct crowd *crowd = *state;
    expect(crowd->admin, "CONFIG SET client-output-buffer-limit 'normal 50kb 0 0'", "OK");
    queue_block(crowd->clients[0], LIST("SUNIONSTORE k a b", "SMEMBERS k", "EXPIREAT k 4000000000"));
    assert_int_equal(ask(crowd->clients[0], "EXEC")->items[1].kind, RESPONSE_ERROR);
    expect(crowd->admin, "EXPIRETIME k", "4000000000");
    node_crash_and_restart(crowd->node, &crowd->admin);
    expect(crowd->admin, "EXPIRETIME k", "4000000000");
}

static void a_watched_key_that_a_job_changes_stops_the_block(void **state)
{
    struct crowd *crowd = *state;
    expect(crowd->clients[1], "WATCH either", "OK");
    queue_block(crowd->clients[1], LIST("SINTERCARD 2 a b"));
    crowd_freeze(crowd);
    post(crowd->clients[0], "SUNIONSTORE either a b");
    post(crowd->clients[1], "EXEC");
    thaw_into(crowd, 1, 1);
    expect_next(crowd->clients[1], "null");
}

static void a_block_that_becomes_a_job_halfway_locks_what_it_watched(void **state)
{
    struct crowd *crowd = *state;
    const char *const openings[] = {"PING", "GET other", "SET other 1"};
    struct remote *writer = crowd->clients[COUNT_OF(openings)];
    for (size_t i = 0; i < COUNT_OF(openings); i++) {
        /* A second block of the same shape would be a job from its start. */
        struct remote *client = crowd->clients[0];
        expect(client, "WATCH version", "OK");
        queue_block(client, LIST(openings[i], "SINTERCARD 2 a b", "INCR done"));
        crowd_freeze(crowd);
        post(client, "EXEC");
        post(writer, "INCR version");
        post(writer, "GET done");
        thaw_into(crowd, 1, 1);
        assert_int_equal(next_response(client)->count, 3);
        expect_next(writer, test_format("%zu", i + 1));
        expect_next(writer, test_format("'%zu'", i + 1));
    }
}

static void a_waiter_holds_up_no_heavy_read(void **state)
{
    struct crowd *crowd = *state;
    expect(crowd->admin, "SUNIONSTORE filled a", ALL);
    queue_block(crowd->clients[0], LIST("INCR n", "ZUNIONSTORE scored 2 filled b", "INCR n"));
    crowd_freeze(crowd);
    post(crowd->clients[0], "EXEC");
    post(crowd->clients[4], "SMOVE filled a m2");
    post(crowd->clients[5], "KEYS *");
    post(crowd->clients[3], "SINTERCARD 2 a b");
    thaw_into(crowd, 2, 2);
}

static void a_request_is_a_job_for_its_bytes(void **state)
{
    struct crowd *crowd = *state;
    int64_t before = info_integer(crowd->admin, "total_jobs");
    expect(crowd->admin, "SADD long <bytes 1000000>", "1");
    expect(crowd->admin, "ZADD longer 1 <bytes 1000000>", "1");
    queue_block(crowd->admin, LIST("SET short 1", "HSET longest field <bytes 1000000>"));
    expect(crowd->admin, "EXEC", "[OK, 1]");
    assert_int_equal(info_integer(crowd->admin, "total_jobs"), before + 3);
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
    thaw_into(crowd, 2, 0);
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

static void each_reader_sees_the_moment_of_its_start(void **state)
{
    struct crowd *crowd = *state;
    crowd_freeze(crowd);
    post_rounds(crowd->clients[0], "SINTERCARD 2 a b\r\n");
    post_rounds(crowd->clients[1], "ZINTERCARD 2 a b\r\n");
    post(crowd->clients[2], "SREM a m1");
    thaw_into(crowd, 2, 0);
    for (int i = 0; i < 2 * ROUNDS; i++)
        expect_count(crowd->clients[i % 2], NULL, i < 2 ? MEMBERS : MEMBERS - 1);
}

static void writers_in_turn_do_not_starve_a_reader(void **state)
{
    struct crowd *crowd = *state;
    crowd_freeze(crowd);
    for (size_t i = 0; i < 2; i++) {
        for (int round = 0; round < ROUNDS; round++) {
            remote_queue_line(crowd->clients[i], "SUNIONSTORE b a b");
            remote_queue_line(crowd->clients[i], test_format("SADD b round:%zu:%d", i, round));
        }
        post(crowd->clients[i], "PING");
    }
    post(crowd->clients[2], "SUNIONCARD 2 a b");
    thaw_into(crowd, 1, 2);
    /* The count tells how many rounds came before the reader began. It may end after any number of them. */
    assert_in_range(next_response(crowd->clients[2])->integer, MEMBERS, MEMBERS + 2);
}

enum {
    WRITERS = 6,
    LEAST_COPIES = 4, /* of each element in a list */
};

/* Asks for a snapshot just as each writer begins on `turns` LREMs, which are in the middle of a change from
 * their first slice to their last. Returns whether it was cut while all of them had more to do. */
static bool is_cut_among_writers(struct crowd *crowd, int turns)
{
    /* The lists are long and of unequal lengths, so that the writers do not all end a turn at once. */
    expect(crowd->admin, "DEL list", "*");
    for (int copies = 1; copies < LEAST_COPIES + WRITERS; copies++) {
        expect(crowd->admin, "RPUSH list <ints " ALL ">", "*");
        if (copies >= LEAST_COPIES)
            expect(crowd->admin, test_format("COPY list list%d REPLACE", copies - LEAST_COPIES), "1");
    }
    expect(crowd->admin, "SAVE", "OK");
    int64_t first_lsn = info_integer(crowd->admin, "log_last_lsn");
    crowd_freeze(crowd);
    for (size_t i = 0; i < WRITERS; i++) {
        for (int turn = 1; turn <= turns; turn++)
            remote_queue_line(crowd->clients[i], test_format("LREM list%zu 0 %d", i, turn));
        assert_true(remote_flush(crowd->clients[i]));
    }
    post(crowd->admin, "SAVE");
    crowd_thaw(crowd);
    expect_next(crowd->admin, "OK");
    int64_t before_cut = info_integer(crowd->admin, "snapshot_lsn") - first_lsn;
    for (int i = 0; i < WRITERS * turns; i++)
        expect_count(crowd->clients[i % WRITERS], NULL, LEAST_COPIES + i % WRITERS);
    return before_cut < WRITERS * turns / 2;
}

static void overlapping_writers_do_not_starve_a_snapshot(void **state)
{
    struct crowd *crowd = *state;
    /* A snapshot compacts before its cut. One that is starved waits for the writers, however long they go
     * on. */
    for (int turns = 20; !is_cut_among_writers(crowd, turns); turns *= 4)
        assert_in_range(turns, 0, 100);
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

/* As from a program that connects anew for each. */
static void blocks_with_a_light_opening_take_their_turns_too(void **state)
{
    struct crowd *crowd = *state;
    for (size_t i = 0; i < CROWD_SIZE; i++)
        queue_block(crowd->clients[i],
                    LIST(test_format("DEL k%zu", i), test_format("SUNIONSTORE k%zu a b", i)));
    struct remote *other = node_connect(crowd->node);
    queue_block(other, LIST("SET other 1", "INFO clients"));
    crowd_freeze(crowd);
    for (size_t i = 0; i < CROWD_SIZE; i++)
        post(crowd->clients[i], "EXEC");
    /* One of another shape does not wait. */
    post(other, "EXEC");
    crowd_thaw(crowd);
    const char *info = response_text(&next_response(other)->items[1]);
    assert_contains(info, test_format("running_jobs:%d\r", JOB_LIMIT));
    assert_contains(info, test_format("waiting_clients:%d\r", CROWD_SIZE - JOB_LIMIT));
    for (size_t i = 0; i < CROWD_SIZE; i++)
        expect_next(crowd->clients[i], "[0, " ALL "]");
    remote_close(other);
}

static void long_blocks_of_fast_commands_take_their_turns_too(void **state)
{
    struct crowd *crowd = *state;
    for (size_t i = 0; i < CROWD_SIZE; i++) {
        queue_block(crowd->clients[i], LIST("SCARD a", "SMISMEMBER a <names 15000>"));
        for (int more = 0; more < 300; more++)
            expect(crowd->clients[i], "SCARD a", "QUEUED");
    }
    crowd_freeze(crowd);
    for (size_t i = 0; i < CROWD_SIZE; i++)
        post(crowd->clients[i], "EXEC");
    thaw_into(crowd, JOB_LIMIT, CROWD_SIZE - JOB_LIMIT);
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
    post(crowd->clients[2], "LREM long 0 m1");
    post(crowd->clients[3], "RPUSH q first second");
    thaw_into(crowd, 1, 1);
    expect_next(crowd->clients[2], "1");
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
        job_test(a_store_keeps_only_the_users_of_its_destination_waiting),
        job_test(a_long_bitop_leaves_its_destination_readable),
        job_test(no_writer_waits_for_a_heavy_command_that_reads_its_key),
        job_test(keys_sees_one_moment_and_keeps_nobody_waiting),
        job_test(a_block_is_one_job_and_one_record),
        job_test(the_inputs_of_a_block_may_change_if_its_record_allows),
        job_test(the_deadline_of_a_result_is_logged_ahead_with_it),
        job_test(a_deadline_that_is_logged_is_set_after_too_long_a_reply),
        job_test(a_watched_key_that_a_job_changes_stops_the_block),
        job_test(a_block_that_becomes_a_job_halfway_locks_what_it_watched),
        job_test(a_waiter_holds_up_no_heavy_read),
        job_test(a_request_is_a_job_for_its_bytes),

        job_test(a_flush_waits_for_the_job),
        job_test(a_script_with_an_undeclared_key_comes_after_the_job),
        job_test(a_script_that_may_end_a_job_never_reads_from_before_it),
        job_test(a_script_counts_the_keys_before_a_job_or_after_it),
        job_test(an_input_that_expires_meanwhile_counts_whole),
        job_test(a_snapshot_and_a_disconnect_leave_the_result_whole),
        job_test(each_reader_sees_the_moment_of_its_start),
        job_test(writers_in_turn_do_not_starve_a_reader),
        job_test(overlapping_writers_do_not_starve_a_snapshot),
        job_test(only_so_many_run_at_once),
        job_test(blocks_with_a_light_opening_take_their_turns_too),
        job_test(long_blocks_of_fast_commands_take_their_turns_too),
        job_test(a_blocked_client_is_woken_by_a_job_and_waits_for_one),
        job_test(a_pop_that_finds_only_expired_members_blocks),
        job_test(a_first_request_may_be_a_job_for_its_expired_members),
        crowd_test(a_long_pipeline_lets_others_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
