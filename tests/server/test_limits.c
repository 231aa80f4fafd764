#include "tests/server/crowd.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* Lets the server's address space grow by no more than `extra`, with only the other limits to save it. */
static void cap_memory(const struct crowd *crowd, size_t extra)
{
    expect(crowd->admin, "CONFIG SET maxmemory 0", "OK");
    char pages[64];
    FILE *file = fopen(test_format("/proc/%d/statm", crowd->node->pid), "r");
    assert_non_null(file);
    assert_non_null(fgets(pages, sizeof pages, file));
    fclose(file);
    rlim_t cap = strtoul(pages, NULL, 10) * (size_t)getpagesize() + extra;
    assert_int_equal(prlimit(crowd->node->pid, RLIMIT_AS, &(struct rlimit){cap, cap}, NULL), 0);
}

/* A new store fills its spare log segments meanwhile, from a buffer that counts while it lasts. */
static void await_memory_below(const struct crowd *crowd, int64_t bound)
{
    WAIT_UNTIL(info_integer(crowd->admin, "used_memory") < bound);
}

static void a_declared_length_takes_no_memory(void **state)
{
    struct crowd *crowd = *state;
    cap_memory(crowd, 256 * MIB);
    int64_t before = info_integer(crowd->admin, "used_memory");
    crowd_freeze(crowd);
    for (size_t i = 0; i < CROWD_SIZE; i++)
        post_bytes(crowd->clients[i], SLICE("*16777216\r\n$4\r\nSADD\r\n$536870912\r\nabc"));
    crowd_thaw(crowd);
    await_memory_below(crowd, before + (int64_t)(256 * KIB));
    expect(crowd->admin, "SADD s a", "1");
    expect(crowd->admin, "SRANDMEMBER s -1099511627776", "error ERR");
}

static void requests_are_bounded(void **state)
{
    struct crowd *crowd = *state;
    struct remote **clients = crowd->clients;
    cap_memory(crowd, 256 * MIB);
    expect(clients[0], "SET k <bytes 1048576>", "OK");
    post_bytes(clients[0], SLICE("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$1048577\r\n"));
    expect_next(clients[0], "error Protocol error: invalid bulk length");
    post_bytes(clients[1], SLICE("*16777217\r\n"));
    expect_next(clients[1], "error Protocol error: invalid multibulk length");
    post_bytes(clients[2], slice_of_text(test_format("%065536d", 0)));
    expect_next(clients[2], "error Protocol error: too big inline request");

    remote_queue_line(clients[3], "RPUSH list <bytes 1000000> <bytes 1000000> <bytes 1000000>");
    remote_flush(clients[3]);
    WAIT_UNTIL(info_integer(crowd->admin, "client_query_buffer_limit_disconnections") == 1);

    expect(clients[4], "MULTI", "OK");
    expect(clients[4], "RPUSH list <bytes 1000000> <bytes 1000000>", "QUEUED");
    expect(clients[4], "RPUSH list <bytes 1000000>", "error larger than client-query-buffer-limit");
    expect(clients[4], "EXEC", "error EXECABORT");
    expect(clients[4], "EXISTS list", "0");
}

static void a_client_that_does_not_read_is_dropped(void **state)
{
    struct crowd *crowd = *state;
    struct remote **clients = crowd->clients;
    cap_memory(crowd, 512 * MIB);
    expect(crowd->admin, "CONFIG SET client-output-buffer-limit 'normal 4mb 0 0 pubsub 1mb 0 0'", "OK");
    expect(crowd->admin, "SET k <bytes 1000000>", "OK");
    expect(crowd->admin, "SADD s <bytes 1000>", "1");
    for (int i = 0; i < 10; i++)
        assert_int_equal(ask(clients[0], "GET k")->text.size, 1000000);

    for (int i = 0; i < 2000; i++)
        remote_queue_line(clients[0], "GET k");
    post(clients[0], "PING");
    post(clients[1], "SRANDMEMBER s -2000000");
    expect_closed(clients[1]);
    expect(clients[2], "SUBSCRIBE news", "*");
    expect_eventually(crowd->admin, "PUBLISH news <bytes 500000>", "0");
    WAIT_UNTIL(info_integer(crowd->admin, "client_output_buffer_limit_disconnections") == 3);
}

static void the_sum_of_replies_is_bounded_within_one_turn(void **state)
{
    struct crowd *crowd = *state;
    struct remote **clients = crowd->clients;
    expect(crowd->admin, "SET k <bytes 1000000>", "OK");
    expect(clients[0], "CLIENT NO-EVICT ON", "OK");
    int64_t before = info_integer(crowd->admin, "used_memory");
    crowd_freeze(crowd);
    for (size_t i = 0; i < CROWD_SIZE; i++)
        post(clients[i],
             "EVAL \"local t = {redis.call('get', 'k')} for i = 2, 20 do t[i] = t[1] end return t\" 0");
    post(crowd->admin, "INFO memory");
    crowd_thaw(crowd);
    const char *used = strstr(response_text(next_response(crowd->admin)), "used_memory:");
    assert_non_null(used);
    assert_true(strtoll(strchr(used, ':') + 1, NULL, 10) < before + (int64_t)(128 * MIB));
    assert_true(info_integer(crowd->admin, "evicted_clients") >= CROWD_SIZE / 2);
    assert_int_equal(next_response(clients[0])->count, 20);
}

static void the_sum_of_requests_is_bounded(void **state)
{
    struct crowd *crowd = *state;
    struct remote **clients = crowd->clients;
    expect(clients[0], "MULTI", "OK");
    expect(clients[0], "SET k <bytes 3000000>", "QUEUED");
    post_bytes(clients[1], slice_of_text(test_format("*2\r\n$4\r\nECHO\r\n$2000000\r\n%01999999d", 0)));
    expect_closed(clients[0]);
    post_bytes(clients[1], SLICE("0\r\n"));
    assert_int_equal(next_response(clients[1])->text.size, 2000000);
    assert_int_equal(info_integer(crowd->admin, "evicted_clients"), 1);
}

/* The sum is checked now and then, so some of these end at a check. */
static void a_request_does_not_count_twice_as_it_is_queued(void **state)
{
    struct remote *client = ((struct crowd *)*state)->clients[0];
    for (int size = 2500000; size < 3000000; size += 50000) {
        expect(client, "MULTI", "OK");
        expect(client, test_format("SET k <bytes %d>", size), "QUEUED");
        expect(client, "DISCARD", "OK");
    }
}

static void the_soft_output_limit_allows_a_burst(void **state)
{
    struct crowd *crowd = *state;
    struct remote **clients = crowd->clients;
    expect(crowd->admin, "CONFIG SET client-output-buffer-limit 'normal 0 1mb 600'", "OK");
    expect(crowd->admin, "SET k <bytes 20000000>", "OK");
    assert_int_equal(ask(clients[0], "GET k")->text.size, 20000000);
    expect(crowd->admin, "CONFIG SET client-output-buffer-limit 'normal 0 1mb 1'", "OK");
    post(clients[1], "GET k");
    WAIT_UNTIL(info_integer(crowd->admin, "client_output_buffer_limit_disconnections") == 1);
    expect(clients[0], "PING", "PONG");
}

static void a_long_pipeline_need_not_be_read_while_it_is_sent(void **state)
{
    struct remote *client = ((struct crowd *)*state)->admin;
    expect(client, "SET k <bytes 30000>", "OK");
    for (int i = 0; i < 1000; i++) {
        remote_queue_line(client, "GET k");
        remote_queue_line(client, "INCR n");
    }
    post(client, "PING");
    expect_eventually(((struct crowd *)*state)->clients[0], "GET n", "'1000'");
    for (int i = 1; i <= 1000; i++) {
        assert_int_equal(next_response(client)->text.size, 30000);
        assert_int_equal(next_response(client)->integer, i);
    }
}

static void writers_pause_while_the_log_is_behind(void **state)
{
    struct slow_disk disk;
    struct crowd *crowd = *state = crowd_on_slow_disk(&disk);
    expect(crowd->admin, "SET other 1", "OK");
    slow_disk_hold(&disk);
    post(crowd->clients[0], "SET k <bytes 10000000>");
    WAIT_UNTIL(strstr(info_text(crowd->admin, "cmdstat_set"), "calls=2,"));
    post(crowd->clients[1], "SET later 1");
    WAIT_UNTIL(info_integer(crowd->admin, "waiting_clients") == 1);
    expect(crowd->admin, "MGET other later", "['1', null]");
    slow_disk_release(&disk);
    expect_next(crowd->clients[0], "OK");
    expect_next(crowd->clients[1], "OK");
}

static void others_go_on_during_save(void **state)
{
    struct slow_disk disk;
    struct crowd *crowd = *state = crowd_on_slow_disk(&disk);
    expect(crowd->admin, "SADD s a", "1");
    slow_disk_hold(&disk);
    post(crowd->clients[0], "SAVE");
    WAIT_UNTIL(info_integer(crowd->admin, "rdb_bgsave_in_progress") == 1);
    expect(crowd->admin, "SMEMBERS s", "[a]");
    expect_silence(crowd->clients[0], 20);
    slow_disk_release(&disk);
    expect_next(crowd->clients[0], "OK");
}

static void maxmemory_refuses_growth_only(void **state)
{
    struct crowd *crowd = *state;
    struct remote *client = crowd->clients[0];
    expect(client, "SADD s a b", "2");
    expect(client, "MULTI", "OK");
    expect(client, "SADD s c", "QUEUED");
    expect(crowd->admin, "CONFIG SET maxmemory 1", "OK");
    expect(client, "EXEC", "error EXECABORT Transaction discarded because of: OOM");
    expect(client, "SADD s c", "error OOM");
    expect(client, "EVAL \"return redis.call('sadd', 's', 'c')\" 0", "error OOM");
    expect(client, "EVAL \"#!lua\\nreturn 1\" 0", "error OOM");
    expect(client, "EVAL \"#!lua flags=allow-oom\\nreturn redis.call('sadd', 't', 'c')\" 0", "1");
    expect(client, "SREM s a", "1");
    expect(client, "SMEMBERS s", "[b]");
    expect(crowd->admin, "CONFIG SET maxmemory 0", "OK");
    expect(client, "SADD s c", "1");
}

static void expect_newcomer(struct instance *node, const char *pattern)
{
    struct remote *client = node_connect(node);
    expect(client, "PING", pattern);
    remote_close(client);
}

static void thousands_of_clients_cost_little_up_to_maxclients(void **state)
{
    enum {
        COUNT = 2000
    };
    struct crowd *crowd = *state;
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}), 0);
    expect(crowd->admin, test_format("CONFIG SET maxclients %d", COUNT + CROWD_SIZE + 1), "OK");
    int64_t before = info_integer(crowd->admin, "used_memory");
    struct remote *clients[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        clients[i] = node_connect(crowd->node);
        expect(clients[i], "PING", "PONG");
    }
    await_memory_below(crowd, before + (int64_t)(COUNT * KIB));
    expect_newcomer(crowd->node, "error max number of clients reached");
    for (size_t i = 0; i < COUNT; i++)
        remote_close(clients[i]);
    WAIT_UNTIL(info_integer(crowd->admin, "connected_clients") == CROWD_SIZE + 1);
    expect_newcomer(crowd->node, "PONG");
}

static void connections_wait_while_there_is_no_descriptor(void **state)
{
    struct crowd *crowd = *state;
    struct rlimit usual;
    assert_int_equal(prlimit(crowd->node->pid, RLIMIT_NOFILE, NULL, &usual), 0);
    assert_int_equal(prlimit(crowd->node->pid, RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max}, NULL), 0);
    struct remote *client = node_connect(crowd->node);
    post(client, "PING");
    WAIT_UNTIL(strstr(node_log(crowd->node), "Cannot accept connections"));
    expect(crowd->admin, "PING", "PONG");
    assert_int_equal(prlimit(crowd->node->pid, RLIMIT_NOFILE, &usual, NULL), 0);
    expect_next(client, "PONG");
    remote_close(client);
}

static void clients_leave_descriptors_for_the_store(void **state)
{
    struct instance *node = venn_prepare_limited(test_format("-n %d", 34 + CROWD_SIZE), "");
    node_start(node);
    struct crowd *crowd = *state = crowd_gather(node);
    expect_newcomer(node, "error max number of clients reached");
    expect(crowd->admin, "SADD s a", "1");
    expect(crowd->admin, "SAVE", "OK");
    assert_contains(node_log(node), "fewer than maxclients");
}

static void only_idle_clients_time_out(void **state)
{
    struct crowd *crowd = *state;
    crowd_block(crowd, 0, "BLPOP q 0");
    expect(crowd->clients[1], "SUBSCRIBE news", "*");
    expect(crowd->admin, "CONFIG SET timeout 1", "OK");
    expect_closed(crowd->admin);
    /* Until this is answered, a new connection may time out too. */
    do {
        remote_close(crowd->admin);
        crowd->admin = node_connect(crowd->node);
    } while (!remote_call_line(crowd->admin, "CONFIG SET timeout 0"));
    expect(crowd->admin, "PUBLISH news still", "1");
    expect(crowd->admin, "RPUSH q still", "1");
    expect_next(crowd->clients[0], "[q, still]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        crowd_test(a_declared_length_takes_no_memory),
        crowd_test_with(requests_are_bounded, "--proto-max-bulk-len 1mb --client-query-buffer-limit 2mb"),
        crowd_test(a_client_that_does_not_read_is_dropped),
        crowd_test_with(the_sum_of_replies_is_bounded_within_one_turn, "--maxmemory-clients 50mb"),
        crowd_test_with(the_sum_of_requests_is_bounded, "--maxmemory-clients 4mb"),
        crowd_test_with(a_request_does_not_count_twice_as_it_is_queued, "--maxmemory-clients 4mb"),
        crowd_test(the_soft_output_limit_allows_a_burst),
        crowd_test(a_long_pipeline_need_not_be_read_while_it_is_sent),
        cmocka_unit_test_teardown(writers_pause_while_the_log_is_behind, crowd_teardown),
        cmocka_unit_test_teardown(others_go_on_during_save, crowd_teardown),
        crowd_test(maxmemory_refuses_growth_only),
        crowd_test(thousands_of_clients_cost_little_up_to_maxclients),
        crowd_test(connections_wait_while_there_is_no_descriptor),
        cmocka_unit_test_teardown(clients_leave_descriptors_for_the_store, crowd_teardown),
        crowd_test(only_idle_clients_time_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
