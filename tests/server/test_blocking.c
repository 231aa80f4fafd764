#include "tests/server/crowd.h"

#include "base/clock.h"

#include <sys/socket.h>

static void serves_waiters_in_order_of_arrival(void **state)
{
    struct crowd *crowd = *state;
    crowd_block(crowd, 2, "BLPOP other q q 0");
    crowd_block(crowd, 0, "BLMOVE q moved LEFT LEFT 0");
    crowd_block(crowd, 1, "BLPOP q 0");
    crowd_block(crowd, 3, "BRPOP moved 0");
    post(crowd->clients[2], "ECHO after");
    expect(crowd->admin, "RPUSH q a b", "2");
    expect_next(crowd->clients[2], "[q, a]");
    expect_next(crowd->clients[2], "after");
    expect_next(crowd->clients[0], "b");
    expect_next(crowd->clients[3], "[moved, b]");
    assert_int_equal(info_integer(crowd->admin, "blocked_clients"), 1);

    /* The waiter comes before the pusher's own next command. */
    post_bytes(crowd->admin, SLICE("RPUSH q c\r\nLPOP q\r\n"));
    expect_bytes(crowd->admin, SLICE(":1\r\n$-1\r\n"));
    expect_next(crowd->clients[1], "[q, c]");
}

static void a_waiter_sees_only_whole_transactions_and_its_own_type(void **state)
{
    struct crowd *crowd = *state;
    crowd_block(crowd, 0, "BLPOP k 0");
    crowd_block(crowd, 1, "BZPOPMIN k 0");
    post_bytes(crowd->admin,
               SLICE("MULTI\r\nRPUSH k gone\r\nDEL k\r\nBLPOP k 0\r\nSET k text\r\nEXEC\r\nDEL k\r\n"));
    expect_bytes(
        crowd->admin,
        SLICE("+OK\r\n+QUEUED\r\n+QUEUED\r\n+QUEUED\r\n+QUEUED\r\n*4\r\n:1\r\n:1\r\n*-1\r\n+OK\r\n:1\r\n"));
    expect(crowd->admin, "ZADD k 1 m", "1");
    expect_next(crowd->clients[1], "[k, m, '1']");

    expect(crowd->admin, "SELECT 1", "OK");
    expect(crowd->admin, "RPUSH k swapped", "1");
    expect(crowd->admin, "SWAPDB 0 1", "OK");
    expect_next(crowd->clients[0], "[k, swapped]");
}

static void a_waiter_that_has_gone_takes_nothing(void **state)
{
    struct crowd *crowd = *state;
    crowd_block(crowd, 0, "BLPOP q 0");
    crowd_block(crowd, 1, "BLPOP q 0");
    crowd_freeze(crowd);
    post(crowd->admin, "RPUSH q a b");
    crowd_hang_up(crowd, 0);
    crowd_thaw(crowd);
    expect_next(crowd->admin, "2");
    expect_next(crowd->clients[1], "[q, a]");
    expect(crowd->admin, "LRANGE q 0 -1", "[b]");
}

/* Queues a write after the client's last request, and sends as much of it as the kernel takes at once. */
static void send_more_and_close(struct remote *client)
{
    remote_queue_line(client, "SET behind <bytes 8000000>");
    assert_true(send(client->socket, client->output.data, client->output.size, MSG_DONTWAIT) > 0);
    remote_close(client);
}

static void a_close_is_seen_behind_unread_input(void **state)
{
    static const char *const waits[][3] = {
        {"BRPOP q 0", "RPUSH q a", "LPOP q"},
        {"BLMOVE q to LEFT LEFT 0", "RPUSH q a", "LPOP q"},
        {"BLMPOP 0 1 q LEFT", "RPUSH q a", "LPOP q"},
        {"BZPOPMIN q 0", "ZADD q 1 a", "ZRANDMEMBER q"},
        {"BZPOPDUE q 0", "ZADD q 1 a", "ZRANDMEMBER q"},
        {"BZMOVE q to MIN 0", "ZADD q 1 a", "ZRANDMEMBER q"},
    };
    const char *path = test_format("%s/s", test_directory());
    struct crowd *crowd = *state = crowd_gather(venn_start(test_format("--unixsocket %s", path)));
    for (size_t i = 0; i < 4 * COUNT_OF(waits); i++) {
        const char *const *lines = waits[i / 4];
        bool in_one_turn = i & 1;
        struct remote *waiter = i & 2 ? remote_connect_unix(path) : node_connect(crowd->node);
        post(waiter, lines[0]);
        WAIT_UNTIL(info_integer(crowd->admin, "blocked_clients") == 1);
        if (in_one_turn) {
            crowd_freeze(crowd);
            post(crowd->admin, lines[1]);
        }
        send_more_and_close(waiter);
        if (in_one_turn)
            crowd_thaw(crowd);
        else
            post(crowd->admin, lines[1]);
        expect_next(crowd->admin, "1");
        WAIT_UNTIL(info_integer(crowd->admin, "blocked_clients") == 0);
        expect(crowd->admin, lines[2], "a");
        expect(crowd->admin, "FLUSHALL", "OK");
    }
}

static void a_waiter_with_a_long_pipeline_keeps_its_place(void **state)
{
    struct crowd *crowd = *state;
    crowd_block(crowd, 0, "BLPOP q 0");
    crowd_block(crowd, 1, "BLPOP q 0");
    for (int i = 0; i < 3; i++)
        post(crowd->clients[0], "APPEND behind <bytes 400000>");
    expect(crowd->admin, "RPUSH q a b", "2");
    expect_next(crowd->clients[0], "[q, a]");
    expect_next(crowd->clients[1], "[q, b]");
    for (int i = 1; i <= 3; i++)
        assert_int_equal(next_response(crowd->clients[0])->integer, i * 400000);

    expect(crowd->admin, "CONFIG SET client-query-buffer-limit 1mb", "OK");
    crowd_block(crowd, 2, "BLPOP q 0");
    for (int i = 0; i < 3; i++)
        remote_queue_line(crowd->clients[2], "APPEND behind <bytes 400000>");
    remote_flush(crowd->clients[2]);
    WAIT_UNTIL(info_integer(crowd->admin, "client_query_buffer_limit_disconnections") == 1);
    assert_int_equal(info_integer(crowd->admin, "blocked_clients"), 0);
}

static void a_pop_behind_another_wait_takes_nothing_for_one_who_has_gone(void **state)
{
    struct slow_disk disk;
    struct crowd *crowd = *state = crowd_on_slow_disk(&disk);
    expect(crowd->admin, "RPUSH q a", "1");
    slow_disk_hold(&disk);
    post_bytes(crowd->clients[0], SLICE("SAVE\r\nBLPOP q 0\r\n"));
    post_bytes(crowd->clients[1], SLICE("WAIT 1 0\r\nBLPOP q 0\r\n"));
    WAIT_UNTIL(info_integer(crowd->admin, "rdb_bgsave_in_progress") == 1);
    for (size_t i = 0; i < 2; i++) {
        send_more_and_close(crowd->clients[i]);
        crowd->clients[i] = NULL;
    }
    slow_disk_release(&disk);
    WAIT_UNTIL(info_integer(crowd->admin, "connected_clients") == CROWD_SIZE - 1);
    expect(crowd->admin, "LRANGE q 0 -1", "[a]");
}

static void a_pop_that_arrives_with_its_close_takes_nothing(void **state)
{
    struct crowd *crowd = *state;
    expect(crowd->admin, "RPUSH q a", "1");
    expect(crowd->admin, "ZADD z 1 a", "1");
    WAIT_UNTIL(info_integer(crowd->admin, "connected_clients") == CROWD_SIZE + 1);
    crowd_freeze(crowd);
    post(crowd->clients[0], "BLPOP q 0");
    crowd_hang_up(crowd, 0);
    post(crowd->clients[1], "BZPOPMIN z 0");
    send_more_and_close(crowd->clients[1]);
    crowd->clients[1] = NULL;
    crowd_thaw(crowd);
    WAIT_UNTIL(info_integer(crowd->admin, "connected_clients") == CROWD_SIZE - 1);
    expect(crowd->admin, "EXISTS q z", "2");

    /* Other commands are answered after a client has shut its own side, as netcat does. */
    crowd_freeze(crowd);
    post(crowd->clients[2], "LPOP q");
    assert_int_equal(shutdown(crowd->clients[2]->socket, SHUT_WR), 0);
    crowd_thaw(crowd);
    expect_next(crowd->clients[2], "a");
}

static void a_pop_that_waits_for_the_log_takes_nothing_for_one_who_has_gone(void **state)
{
    struct slow_disk disk;
    struct crowd *crowd = *state = crowd_on_slow_disk(&disk);
    expect(crowd->admin, "RPUSH q a", "1");
    slow_disk_hold(&disk);
    post(crowd->clients[0], "SET k <bytes 10000000>");
    WAIT_UNTIL(strstr(response_text(ask(crowd->admin, "INFO commandstats")), "cmdstat_set:"));
    post(crowd->clients[1], "BLPOP q 0");
    WAIT_UNTIL(info_integer(crowd->admin, "waiting_clients") == 1);
    send_more_and_close(crowd->clients[1]);
    crowd->clients[1] = NULL;
    slow_disk_release(&disk);
    WAIT_UNTIL(info_integer(crowd->admin, "connected_clients") == CROWD_SIZE);
    expect(crowd->admin, "LRANGE q 0 -1", "[a]");
}

static void each_timeout_comes_and_none_early(void **state)
{
    struct crowd *crowd = *state;
    crowd_block(crowd, 0, "BLPOP q 1000");
    crowd_block(crowd, 1, "BLPOP q 9000000000000000");
    int64_t started_ns = clock_steady_ns();
    for (size_t i = 2; i < CROWD_SIZE; i++)
        post(crowd->clients[i], test_format("BLMOVE q other LEFT LEFT 0.0%02zu", 5 * (CROWD_SIZE - i)));
    for (size_t i = CROWD_SIZE - 1; i >= 2; i--) {
        expect_bytes(crowd->clients[i], SLICE("*-1\r\n"));
        assert_true((clock_steady_ns() - started_ns) / 1000000 >= (int64_t)(5 * (CROWD_SIZE - i)));
    }
    assert_int_equal(info_integer(crowd->admin, "blocked_clients"), 2);
}

static void another_client_can_end_the_wait(void **state)
{
    struct crowd *crowd = *state;
    long long id = ask_integer(crowd->clients[0], "CLIENT ID");
    expect(crowd->admin, test_format("CLIENT UNBLOCK %lld", id), "0");
    crowd_block(crowd, 0, "BLPOP q 0");
    expect(crowd->admin, test_format("CLIENT UNBLOCK %lld", id), "1");
    expect_next(crowd->clients[0], "null");
    crowd_block(crowd, 0, "BLPOP q 100");
    expect(crowd->admin, test_format("CLIENT UNBLOCK %lld ERROR", id), "1");
    expect_next(crowd->clients[0], "error UNBLOCKED");
    crowd_block(crowd, 0, "BLPOP q 100");
    post_bytes(crowd->admin,
               slice_of_text(test_format("CLIENT KILL ID %lld\r\nRPUSH q a\r\nLLEN q\r\n", id)));
    expect_bytes(crowd->admin, SLICE(":1\r\n:1\r\n:1\r\n"));
    expect_closed(crowd->clients[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        crowd_test(serves_waiters_in_order_of_arrival),
        crowd_test(a_waiter_sees_only_whole_transactions_and_its_own_type),
        crowd_test(a_waiter_that_has_gone_takes_nothing),
        cmocka_unit_test_teardown(a_close_is_seen_behind_unread_input, crowd_teardown),
        crowd_test(a_waiter_with_a_long_pipeline_keeps_its_place),
        cmocka_unit_test_teardown(a_pop_behind_another_wait_takes_nothing_for_one_who_has_gone,
                                  crowd_teardown),
        cmocka_unit_test_teardown(a_pop_that_waits_for_the_log_takes_nothing_for_one_who_has_gone,
                                  crowd_teardown),
        crowd_test(a_pop_that_arrives_with_its_close_takes_nothing),
        crowd_test(each_timeout_comes_and_none_early),
        crowd_test(another_client_can_end_the_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
