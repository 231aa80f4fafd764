#include "tests/server/crowd.h"

#include "base/clock.h"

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
        crowd_test(each_timeout_comes_and_none_early),
        crowd_test(another_client_can_end_the_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
