#include "server/net/transport.h"
#include "tests/support/test.h"

#include <sys/socket.h>

struct pair {
    struct poller poller;
    struct transport near, far;
};

static void open_pair(struct pair *pair)
{
    int sockets[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, sockets), 0);
    assert_int_equal(poller_open(&pair->poller, &(struct error){0}), STATUS_OK);
    pair->near = transport_plain(sockets[0]);
    pair->far = transport_plain(sockets[1]);
    transport_watch(&pair->near, &pair->poller, (epoll_data_t){.u64 = 1});
}

static void close_pair(struct pair *pair)
{
    transport_close(&pair->near);
    transport_close(&pair->far);
    poller_close(&pair->poller);
}

static enum transport_event take_event(struct pair *pair)
{
    struct epoll_event event;
    assert_int_equal(poller_wait(&pair->poller, &event, 1, 0), 1);
    return transport_notice(&pair->near, event.events);
}

static void the_end_is_found_behind_the_last_bytes(void **state)
{
    (void)state;
    struct pair pair;
    uint8_t bytes[16];
    open_pair(&pair);
    assert_false(transport_probe(&pair.near));
    assert_int_equal(transport_write(&pair.far, SLICE("last")), 4);
    transport_end_output(&pair.far);
    assert_int_equal(take_event(&pair), TRANSPORT_INPUT);
    assert_int_equal(transport_read(&pair.near, bytes, sizeof bytes), 4);
    assert_true(pair.near.readable && pair.near.hung_up && !pair.near.ended);
    assert_int_equal(transport_read(&pair.near, bytes, sizeof bytes), 0);
    assert_true(pair.near.ended && !pair.near.failure);
    assert_int_equal(transport_write(&pair.near, SLICE("reply")), 5);
    transport_close(&pair.far);
    assert_int_equal(take_event(&pair), TRANSPORT_BROKEN);
    assert_int_equal(transport_write(&pair.near, SLICE("more")), 0);
    assert_non_null(pair.near.failure);
    close_pair(&pair);
}

static void a_full_transport_tells_when_it_has_room(void **state)
{
    (void)state;
    static uint8_t bytes[64 * KIB];
    struct pair pair;
    open_pair(&pair);
    size_t unread = 0;
    while (pair.near.writable)
        unread += transport_write(&pair.near, slice_of(bytes, sizeof bytes));
    assert_false(transport_await(&pair.near, false, 0));
    while (unread > 0) {
        assert_true(transport_await(&pair.far, true, 0));
        unread -= transport_read(&pair.far, bytes, sizeof bytes);
    }
    assert_int_equal(take_event(&pair), TRANSPORT_NO_INPUT);
    assert_true(pair.near.writable);
    close_pair(&pair);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_end_is_found_behind_the_last_bytes),
        cmocka_unit_test(a_full_transport_tells_when_it_has_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
