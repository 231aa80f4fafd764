#include "tests/server/crowd.h"

static void delivers_by_channel_and_by_pattern(void **state)
{
    struct crowd *crowd = *state;
    struct remote *admin = crowd->admin, *old = crowd->clients[0], *new = crowd->clients[1];
    expect(old, "SUBSCRIBE news news sport", "[subscribe, news, 1]");
    expect_next(old, "[subscribe, news, 1]");
    expect_next(old, "[subscribe, sport, 2]");
    expect(old, "PSUBSCRIBE n*", "[psubscribe, 'n*', 3]");
    expect(new, "HELLO 3", "*");
    expect(new, "PSUBSCRIBE n*", "[psubscribe, 'n*', 1]");

    expect(admin, "PUBLISH news hi", "3");
    expect_bytes(old, SLICE("*3\r\n$7\r\nmessage\r\n$4\r\nnews\r\n$2\r\nhi\r\n"));
    expect_next(old, "[pmessage, 'n*', news, hi]");
    expect_bytes(new, SLICE(">4\r\n$8\r\npmessage\r\n$2\r\nn*\r\n$4\r\nnews\r\n$2\r\nhi\r\n"));
    expect(admin, "PUBSUB CHANNELS", "~[news, sport]");
    expect(admin, "PUBSUB CHANNELS s*", "[sport]");
    expect(admin, "PUBSUB NUMSUB news none", "[news, 1, none, 0]");
    expect(admin, "PUBSUB NUMPAT", "1");

    expect(old, "GET k", "error Can't execute 'get'");
    expect(old, "PING", "[pong, '']");
    expect(new, "GET k", "null");
    expect(old, "UNSUBSCRIBE", "[unsubscribe, news, 2]");
    expect_next(old, "[unsubscribe, sport, 1]");
    expect(old, "UNSUBSCRIBE", "[unsubscribe, null, 1]");
    expect(old, "PUNSUBSCRIBE n*", "[punsubscribe, 'n*', 0]");
    expect(old, "PING", "PONG");
    crowd_hang_up(crowd, 1);
    expect_eventually(admin, "PUBSUB NUMPAT", "0");
}

static void keeps_track_of_many_channels(void **state)
{
    struct crowd *crowd = *state;
    post(crowd->clients[0], "SUBSCRIBE <names 5000>");
    for (int i = 1; i <= 5000; i++)
        assert_int_equal(next_response(crowd->clients[0])->items[2].integer, i);
    post(crowd->clients[0], "UNSUBSCRIBE <names 4999>");
    for (int i = 4999; i >= 1; i--)
        assert_int_equal(next_response(crowd->clients[0])->items[2].integer, i);
    expect(crowd->admin, "PUBLISH m4999 x", "0");
    expect(crowd->admin, "PUBLISH m5000 x", "1");
    expect_next(crowd->clients[0], "[message, m5000, x]");
}

static void a_message_to_oneself_follows_the_whole_reply(void **state)
{
    struct remote *client = ((struct crowd *)*state)->admin;
    expect(client, "HELLO 3", "*");
    expect(client, "SUBSCRIBE me", "*");
    expect(client, "MULTI", "OK");
    expect(client, "PUBLISH me hi", "QUEUED");
    expect(client, "PING", "QUEUED");
    expect(client, "EXEC", "[1, PONG]");
    expect_next(client, "[message, me, hi]");
}

static void a_message_waits_for_the_writes_before_it(void **state)
{
    struct slow_disk disk;
    struct crowd *crowd = *state = crowd_on_slow_disk(&disk);
    struct remote *subscriber = crowd->clients[0];
    expect(subscriber, "SUBSCRIBE done", "*");

    slow_disk_hold(&disk);
    post_bytes(crowd->clients[1], SLICE("MULTI\r\nSADD s a\r\nPUBLISH done first\r\nEXEC\r\n"));
    expect_bytes(crowd->clients[1], SLICE("+OK\r\n+QUEUED\r\n+QUEUED\r\n"));
    WAIT_UNTIL(info_integer(crowd->admin, "log_last_lsn") == 1);
    expect(crowd->admin, "PUBLISH done second", "1");
    expect_silence(subscriber, 50);
    slow_disk_release(&disk);
    expect_next(subscriber, "[message, done, first]");
    expect_next(subscriber, "[message, done, second]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        crowd_test(delivers_by_channel_and_by_pattern),
        crowd_test(keeps_track_of_many_channels),
        crowd_test(a_message_to_oneself_follows_the_whole_reply),
        cmocka_unit_test_teardown(a_message_waits_for_the_writes_before_it, crowd_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
