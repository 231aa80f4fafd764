/* What sync-replicas holds back, from writers and from readers. A stopped process stands for a silent one. */
#include "tests/replication/group.h"

static void auto_waits_for_all_and_drops_a_silent_one(void **state)
{
    (void)state;
    struct served primary = served_start("--sync-replicas auto --replica-timeout 60");
    expect(primary.client, "SET other 1", "OK");
    struct served quick = member_start_replica(&primary, ""), slow = member_start_replica(&primary, "");
    member_await_link(&quick);
    member_await_link(&slow);
    node_freeze(slow.node);
    struct remote *writer = member_post_write(&primary, "SADD s a");
    member_await_info(&quick, "master_repl_offset", "2");
    struct remote *reader = member_post_held_read(&primary, "SCARD s"),
                  *far_reader = member_post_held_read(&quick, "SCARD s");
    expect_silence(writer, 0);
    expect(primary.client, "GET other", "\"1\"");

    expect(primary.client, "CONFIG SET replica-timeout 1", "OK");
    expect_last(writer, "1");
    expect(primary.client, "CONFIG SET replica-timeout 60", "OK");
    expect_last(reader, "1");
    expect_last(far_reader, "1");
    assert_int_equal(info_integer(primary.client, "replicas_in_step"), 1);
    assert_contains(info_text(primary.client, "last_replica_dropped"),
                    test_format("port %d", slow.node->port));
    assert_contains(node_log(primary.node), "Dropped the replica");
    node_thaw(slow.node);
    member_await_info(&primary, "replicas_in_step", "2");
    assert_same_data(&primary, &slow);
    served_finish(slow);
    served_finish(quick);
    served_finish(primary);
}

static void a_number_refuses_writes_and_holds_doubtful_ones_across_a_restart(void **state)
{
    (void)state;
    struct served primary = served_start("--sync-replicas 1");
    assert_contains(response_text(ask(primary.client, "SADD s a")), "NOREPLICAS");
    struct served replica = member_start_replica(&primary, "");
    member_await_link(&replica);
    expect(primary.client, "SET safe 1", "OK");
    node_freeze(replica.node);
    struct remote *writer = member_post_write(&primary, "SADD s a");
    member_crash(&replica);
    member_await_info(&primary, "replicas_in_step", "0");
    assert_contains(response_text(ask(primary.client, "DEL safe")), "NOREPLICAS");
    expect_silence(writer, SILENCE_MS);
    post(primary.client, "SHUTDOWN NOSAVE");
    assert_int_equal(node_wait(primary.node), 0);
    expect_closed(writer);
    remote_close(writer);
    remote_close(primary.client);

    member_revive(&primary);
    expect(primary.client, "GET safe", "\"1\"");
    struct remote *reader = member_post_held_read(&primary, "SCARD s");
    member_revive(&replica);
    expect_last(reader, "1");
    served_finish(replica);
    served_finish(primary);
}

static void a_write_that_a_failover_loses_is_never_acknowledged(void **state)
{
    (void)state;
    struct served old = served_start("--sync-replicas 1"), new = member_start_replica(&old, "");
    member_await_link(&new);
    node_freeze(new.node);
    struct remote *writer = member_post_write(&old, "SADD s lost");
    member_crash(&new);
    node_freeze(old.node);
    member_revive(&new);
    expect(new.client, "REPLICAOF NO ONE", "OK");
    expect(new.client, "SADD s kept", "1");
    expect(new.client, "SADD s also", "1");
    node_thaw(old.node);
    member_follow(&old, &new);
    expect_closed(writer);
    remote_close(writer);
    assert_same_data(&new, &old);
    served_finish(old);
    served_finish(new);
}

static void an_expiry_holds_nothing_back_while_the_replica_is_away(void **state)
{
    (void)state;
    struct served primary = served_start("--sync-replicas 1"), replica = member_start_replica(&primary, "");
    member_await_link(&replica);
    struct remote *subscriber = node_connect(primary.node), *monitor = node_connect(primary.node);
    expect(subscriber, "SUBSCRIBE news", "*");
    expect(primary.client, "SET safe 1", "OK");
    expect(primary.client, "SET brief 1 PX 500", "OK");
    member_crash(&replica);
    member_await_info(&primary, "expired_keys", "1");
    expect(monitor, "MONITOR", "OK");
    expect(primary.client, "PUBLISH news hi", "1");
    expect_last(subscriber, "[message, news, hi]");
    assert_contains(response_text(next_response(monitor)), "PUBLISH");
    remote_close(monitor);

    WAIT_UNTIL(info_integer(primary.client, "log_durable_lsn") == 3);
    node_stop(primary.node);
    remote_close(primary.client);
    member_revive(&primary);
    expect(primary.client, "MGET safe brief", "['1', null]");
    served_finish(replica);
    served_finish(primary);
}

static void a_message_that_waits_for_replicas_holds_up_no_other(void **state)
{
    (void)state;
    struct served primary = served_start("--sync-replicas 1"), replica = member_start_replica(&primary, "");
    member_await_link(&replica);
    struct remote *subscriber = node_connect(primary.node), *leaver = node_connect(primary.node);
    expect(subscriber, "SUBSCRIBE news", "*");
    expect(leaver, "SUBSCRIBE news", "*");
    node_freeze(replica.node);
    struct remote *writer = member_post_write(&primary, "SADD s a");
    post(writer, "PUBLISH news held");
    WAIT_UNTIL(strstr(response_text(ask(primary.client, "INFO commandstats")), "cmdstat_publish"));
    member_crash(&replica);

    expect(primary.client, "PUBLISH news free", "2");
    expect_next(subscriber, "[message, news, free]");
    expect(subscriber, "PING", "[pong, '']");
    expect_next(leaver, "[message, news, free]");
    post(leaver, "UNSUBSCRIBE");
    expect_silence(leaver, SILENCE_MS);
    expect_silence(subscriber, 0);
    member_revive(&replica);
    expect_last(subscriber, "[message, news, held]");
    expect_next(leaver, "[message, news, held]");
    expect_last(leaver, "[unsubscribe, news, 0]");
    remote_close(writer);
    served_finish(replica);
    served_finish(primary);
}

static void wait_ends_when_its_client_hangs_up(void **state)
{
    (void)state;
    struct served primary = served_start("");
    struct remote *waiter = member_post_held_read(&primary, "WAIT 1 0");
    remote_close(waiter);
    member_await_info(&primary, "connected_clients", "1");
    expect(primary.client, "WAIT 0 0", "0");
    assert_contains(response_text(ask(primary.client, "WAIT 1 -1")), "timeout is negative");
    served_finish(primary);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(auto_waits_for_all_and_drops_a_silent_one),
        cmocka_unit_test(a_number_refuses_writes_and_holds_doubtful_ones_across_a_restart),
        cmocka_unit_test(a_write_that_a_failover_loses_is_never_acknowledged),
        cmocka_unit_test(an_expiry_holds_nothing_back_while_the_replica_is_away),
        cmocka_unit_test(a_message_that_waits_for_replicas_holds_up_no_other),
        cmocka_unit_test(wait_ends_when_its_client_hangs_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
