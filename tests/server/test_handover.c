/* A command that removes what it returns loses nothing to a limit on its reply. */
#include "tests/server/crowd.h"

#include <poll.h>
#include <sys/socket.h>

#define SMALL_LIMIT "--client-output-buffer-limit 'normal 50kb 0 0'"
#define LARGE "<bytes 60000>"

enum {
    LARGE_SIZE = 60000,
    MANY = 30000
};

static const struct taker {
    const char *fill, *count; /* the second counts what the first has stored */
    const char *takes[12];
    const char *blocking_takes[6];
} takers[] = {
    {"ZADD k 1 " LARGE,
     "ZCOUNT k 1 1",
     {"ZPOPMIN k", "ZPOPMAX k 5", "ZMPOP 1 k MIN", "ZPOPDUE k", "ZPOPDUE k LEASE 100", "ZMOVE k to MIN",
      ("ZMOVEMEMBER k to MEMBERS 1 " LARGE)},
     {"BZPOPMIN k 0", "BZPOPMAX k 0", "BZMPOP 0 1 k MAX", "BZPOPDUE k 0", "BZMOVE k to MAX 0"}},
    {"ZADD k <pairs 30000>",
     "ZCOUNT k 1 30000",
     {"ZPOPMIN k 20000", "ZPOPMAX k 30000", "ZMPOP 1 k MAX COUNT 20000", "ZPOPDUE k 20000",
      "ZPOPDUE k 20000 LEASE 100", "ZMOVE k to BYSCORE 1 20000"},
     {"BZMPOP 0 1 k MIN COUNT 20000", "BZPOPDUE k 0 20000", "BZPOPDUE k 0 20000 LEASE 100",
      "BZMOVE k to MIN 0 COUNT 20000"}},
    {"RPUSH k " LARGE,
     "LLEN k",
     {"LPOP k", "RPOP k 2", "LMPOP 1 k LEFT", "LMOVE k to LEFT LEFT", "RPOPLPUSH k to"},
     {"BLPOP k 0", "BRPOP k 0", "BLMPOP 0 1 k RIGHT", "BLMOVE k to LEFT LEFT 0", "BRPOPLPUSH k to 0"}},
    {"RPUSH k <names 30000>", "LLEN k", {"LPOP k 20000"}, {"BLMPOP 0 1 k LEFT COUNT 20000"}},
    {"SADD k " LARGE, "SCARD k", {"SPOP k", "SPOP k 1"}, {0}},
    {"SADD k <names 30000>", "SCARD k", {"SPOP k 20000", "SPOP k 30000"}, {0}},
    {"APPEND k " LARGE, "STRLEN k", {"GETDEL k", "GETSET k v", "SET k v GET", "GETEX k PXAT 1"}, {0}},
    {"HSET k f " LARGE, "HLEN k", {"HGETDEL k FIELDS 1 f", "HGETEX k PXAT 1 FIELDS 1 f"}, {0}},
};

static struct remote *fresh_client(struct crowd *crowd)
{
    remote_close(crowd->clients[0]);
    return crowd->clients[0] = node_connect(crowd->node);
}

static void take_in_vain(struct crowd *crowd, const struct taker *taker, const char *take, bool in_multi)
{
    int64_t size = ask_integer(crowd->admin, taker->count);
    struct remote *client = fresh_client(crowd);
    if (in_multi) {
        expect(client, "MULTI", "OK");
        expect(client, take, "QUEUED");
    }
    post(client, in_multi ? "EXEC" : take);
    expect_closed(client);
    if (ask_integer(crowd->admin, taker->count) != size)
        FAIL("%s took something", take);
}

static void a_reply_that_does_not_fit_takes_nothing(void **state)
{
    struct crowd *crowd = *state;
    for (const struct taker *taker = takers; taker < takers + COUNT_OF(takers); taker++) {
        for (const char *const *take = taker->blocking_takes; *take; take++) {
            expect(crowd->admin, "FLUSHALL", "OK");
            struct remote *client = fresh_client(crowd);
            crowd_block(crowd, 0, *take);
            int64_t size = ask_integer(crowd->admin, taker->fill);
            expect_closed(client);
            assert_int_equal(ask_integer(crowd->admin, taker->count), size);
            take_in_vain(crowd, taker, *take, false);
        }
        expect(crowd->admin, "FLUSHALL", "OK");
        ask_integer(crowd->admin, taker->fill);
        for (const char *const *take = taker->takes; *take; take++) {
            take_in_vain(crowd, taker, *take, false);
            take_in_vain(crowd, taker, *take, true);
        }
    }
}

static void send_without_reading(struct remote *client)
{
    for (size_t sent = 0; sent < client->output.size;) {
        assert_int_equal(poll(&(struct pollfd){client->socket, POLLOUT, 0}, 1, client->timeout_ms), 1);
        ssize_t size = send(client->socket, client->output.data + sent, client->output.size - sent,
                            MSG_NOSIGNAL | MSG_DONTWAIT);
        assert_true(size > 0);
        sent += (size_t)size;
    }
    client->output.size = 0;
}

static void a_pipeline_gets_all_that_it_took(void **state)
{
    struct crowd *crowd = *state;
    struct remote *client = crowd->clients[0];
    expect(crowd->admin, "RPUSH k <names 30000>", "30000");
    expect(crowd->admin, "SET large " LARGE, "OK");
    remote_queue_line(client, "LPOP k 10");
    for (int i = 0; i < MANY; i++)
        remote_queue_line(client, i % 1000 == 999 ? "GET large" : "LPOP k");
    /* More than the kernel holds, so the client cannot read until the server has taken this in. */
    remote_queue_line(client, "SET unrun <bytes 30000000>");
    send_without_reading(client);
    size_t received = next_response(client)->count;
    for (const struct response *reply; (reply = remote_receive(client));)
        assert_string_equal(reply->text.data, test_format("m%zu", ++received));
    assert_true(client->closed);
    assert_int_equal(ask_integer(crowd->admin, "LLEN k"), MANY - received);
    assert_in_range(received, 11, 10 + 999);
    expect(crowd->admin, "EXISTS unrun", "0");
    assert_int_equal(info_integer(crowd->admin, "client_output_buffer_limit_disconnections"), 1);
    crowd_hang_up(crowd, 0);
    WAIT_UNTIL(info_integer(crowd->admin, "connected_clients") == CROWD_SIZE);
}

static void so_does_one_whose_earlier_replies_were_sent_but_not_read(void **state)
{
    struct crowd *crowd = *state;
    struct remote *client = crowd->clients[0];
    expect(crowd->admin, "RPUSH k first second", "2");
    expect(crowd->admin, "SET large " LARGE, "OK");
    post(client, "LPOP k");
    WAIT_UNTIL(poll(&(struct pollfd){client->socket, POLLIN, 0}, 1, 0) == 1);
    remote_queue_line(client, "GET large");
    remote_queue_line(client, "SET unrun <bytes 30000000>");
    send_without_reading(client);
    expect_next(client, "first");
    expect_closed(client);
}

static void a_transaction_gets_all_that_it_took(void **state)
{
    struct crowd *crowd = *state;
    struct remote *client = crowd->clients[0];
    expect(crowd->admin, "RPUSH k first " LARGE " last", "3");
    expect(client, "MULTI", "OK");
    static const char *const block[] = {"LPOP k", "LPOP k", "RPOP k", "LRANGE k 0 -1", "INCR n"};
    for (size_t i = 0; i < COUNT_OF(block); i++)
        expect(client, block[i], "QUEUED");
    const struct response *replies = ask(client, "EXEC");
    assert_int_equal(replies->count, COUNT_OF(block));
    assert_string_equal(replies->items[0].text.data, "first");
    assert_int_equal(replies->items[1].kind, RESPONSE_ERROR);
    assert_int_equal(replies->items[2].kind, RESPONSE_ERROR);
    assert_int_equal(replies->items[3].kind, RESPONSE_ERROR);
    assert_int_equal(replies->items[4].integer, 1);
    expect_closed(client);
    expect(crowd->admin, "LLEN k", "2");
}

/* Returns the reply to EXEC. `next` is sent along with it. */
static const struct response *read_and_remove(struct crowd *crowd, const char *read, const char *remove,
                                              const char *next)
{
    struct remote *client = fresh_client(crowd);
    expect(client, "MULTI", "OK");
    expect(client, read, "QUEUED");
    expect(client, remove, "QUEUED");
    remote_queue_line(client, "EXEC");
    post(client, next);
    return next_response(client);
}

static void a_transaction_removes_only_what_it_can_return(void **state)
{
    struct crowd *crowd = *state;
    static const char *const blocks[][3] = {
        {"RPUSH k <bytes 3000000>", "LRANGE k 0 -1", "DEL k"},
        {"RPUSH k <bytes 3000000>", "LRANGE k 0 9", "LTRIM k 10 -1"},
        {"ZADD k 1 <bytes 3000000>", "ZRANGEBYSCORE k 0 5", "ZREMRANGEBYSCORE k 0 5"},
    };
    expect(crowd->admin, "CLIENT NO-EVICT ON", "OK");
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        expect(crowd->admin, blocks[i][0], "1");
        const struct response *replies = read_and_remove(crowd, blocks[i][1], blocks[i][2], "PING");
        assert_contains(response_text(&replies->items[0]), "too large");
        assert_contains(response_text(&replies->items[1]), "nothing was removed");
        expect_closed(crowd->clients[0]);
        expect(crowd->admin, "DEL k", "1");
    }
}

static void what_was_read_and_removed_outlasts_a_later_reply(void **state)
{
    struct crowd *crowd = *state;
    expect(crowd->admin, "MSET k only large " LARGE, "OK");
    assert_string_equal(read_and_remove(crowd, "GET k", "SET k new", "GET large")->items[0].text.data,
                        "only");
    expect_closed(crowd->clients[0]);

    struct remote *client = fresh_client(crowd);
    post(client, "EVAL \"local v = redis.call('GET', 'large') redis.call('DEL', 'large') return v\" 0");
    assert_int_equal(next_response(client)->text.size, LARGE_SIZE);
    expect_closed(client);
}

static void a_script_gets_and_gives_all_that_it_took(void **state)
{
    struct crowd *crowd = *state;
    struct remote *client = crowd->clients[0];
    expect(crowd->admin, "RPUSH k " LARGE " " LARGE, "2");
    remote_queue_line(client, "EVAL \"return redis.call('LPOP', 'k')\" 0");
    post(client, "EVAL \"return redis.call('LPOP', 'k')\" 0");
    assert_int_equal(next_response(client)->text.size, LARGE_SIZE);
    expect_closed(client);
    expect(crowd->admin, "LLEN k", "1");

    /* The reply fits in the script's memory as text, and not as Lua's values. */
    expect(crowd->admin, "ZADD z <pairs 30000>", "30000");
    expect(crowd->admin, "CONFIG SET script-max-memory 2mb", "OK");
    expect(crowd->admin, "EVAL \"return #redis.call('ZPOPMIN', 'z', 30000)\" 0", "error script-max-memory");
    expect(crowd->admin, "ZCARD z", "30000");
    expect(crowd->admin, "EVAL \"return redis.call('ZPOPMIN', 'z')\" 0", "[m1, '1']");
}

static void a_reply_past_all_clients_memory_takes_nothing(void **state)
{
    struct crowd *crowd = *state;
    static const struct taker taker = {.count = "STRLEN k"};
    expect(crowd->admin, "SETRANGE k 2999999 x", "3000000");
    take_in_vain(crowd, &taker, "GETDEL k", false);
    take_in_vain(crowd, &taker, "GETDEL k", true);
    assert_int_equal(info_integer(crowd->admin, "evicted_clients"), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        crowd_test_with(a_reply_that_does_not_fit_takes_nothing, SMALL_LIMIT),
        crowd_test_with(a_pipeline_gets_all_that_it_took, SMALL_LIMIT),
        crowd_test_with(so_does_one_whose_earlier_replies_were_sent_but_not_read, SMALL_LIMIT),
        crowd_test_with(a_transaction_gets_all_that_it_took, SMALL_LIMIT),
        crowd_test_with(a_transaction_removes_only_what_it_can_return, SMALL_LIMIT),
        crowd_test_with(a_transaction_removes_only_what_it_can_return, "--maxmemory-clients 2mb"),
        crowd_test_with(what_was_read_and_removed_outlasts_a_later_reply, SMALL_LIMIT),
        crowd_test_with(a_script_gets_and_gives_all_that_it_took, SMALL_LIMIT),
        crowd_test_with(a_reply_past_all_clients_memory_takes_nothing, "--maxmemory-clients 2mb"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
