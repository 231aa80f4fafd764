/* Who is in a group, and what its primary does when members come, stall and go. */
#include "tests/replication/group.h"
#include "tests/support/program.h"
#include "tools/harness/files.h"

static void await_members(struct served *primary, int64_t count)
{
    WAIT_UNTIL(info_integer(primary->client, "group_members") == count);
}

static void a_frozen_replica_holds_up_no_group_of_three(void **state)
{
    (void)state;
    struct served members[3];
    group_start(members, 3, "--replica-timeout 600");
    expect(members[0].client, "CONFIG GET sync-replicas", "[sync-replicas, majority]");
    assert_contains(node_log(members[0].node), test_format("127.0.0.1 port %d", members[2].node->port));
    node_freeze(members[1].node);
    expect(members[0].client, "SADD s a", "1");
    expect_eventually(members[2].client, "SMEMBERS s", "[a]");

    node_freeze(members[2].node);
    struct remote *writer = member_post_write(&members[0], "SADD s b");
    struct remote *reader = member_post_held_read(&members[0], "SCARD s");
    expect_silence(writer, 0);
    node_thaw(members[1].node);
    expect_last(writer, "1");
    expect_last(reader, "2");
    node_thaw(members[2].node);
    group_finish(members, 3);
}

static void a_replica_of_five_shows_only_what_a_majority_has(void **state)
{
    (void)state;
    struct served members[5];
    group_start(members, 5, "--replica-timeout 600");
    for (size_t i = 2; i < 5; i++)
        node_freeze(members[i].node);
    struct remote *writer = member_post_write(&members[0], "SADD s a");
    member_await_info(&members[1], "log_durable_lsn", "1");
    member_crash(&members[1]);
    member_revive(&members[1]);
    struct remote *reader = member_post_held_read(&members[1], "SCARD s");
    for (size_t i = 2; i < 5; i++)
        node_thaw(members[i].node);
    expect_last(reader, "1");
    expect_last(writer, "1");
    group_finish(members, 5);
}

static void a_vanished_replica_of_two_stops_writes_until_it_is_forgotten(void **state)
{
    (void)state;
    struct served members[2], *primary = &members[0];
    group_start(members, 2, "");
    expect(primary->client, "SET safe 1", "OK");
    expect(members[1].client, "GROUP FORGET", "error only a primary");
    expect(primary->client, "GROUP FORGET", "0");
    node_freeze(members[1].node);
    struct remote *writer = member_post_write(primary, "SADD s a");
    member_crash(&members[1]);
    member_await_info(primary, "group_status", "no-majority");
    assert_contains(info_text(primary->client, "member1"), "in_step=0");
    expect(primary->client, "DEL safe", "error GROUP FORGET");
    assert_contains(node_log(primary->node), "run GROUP FORGET");
    expect(primary->client, "GET safe", "'1'");
    expect_silence(writer, 0);

    expect(primary->client, "GROUP FORGET", "1");
    expect_last(writer, "1");
    expect(primary->client, "SADD s b", "1");
    member_revive(&members[1]);
    assert_same_data(primary, &members[1]);
    await_members(primary, 2);
    assert_int_equal(info_integer(primary->client, "sync_full"), 1);
    group_finish(members, 2);
}

static void the_group_outlasts_a_restart_of_its_primary(void **state)
{
    (void)state;
    struct served members[2];
    group_start(members, 2, "--sync everysec");
    member_crash(&members[1]);
    member_crash(&members[0]);
    member_revive(&members[0]);
    struct remote *writer = node_connect(members[0].node);
    expect(members[0].client, "CONFIG SET replica-timeout 600", "OK");
    expect(writer, "SADD s a", "error NOREPLICAS");
    member_revive(&members[1]);
    expect_eventually(writer, "SADD s a", "1");
    remote_close(writer);
    group_finish(members, 2);
}

static void a_replica_that_stops_cleanly_leaves_and_is_not_promotable(void **state)
{
    (void)state;
    struct served members[2], *primary = &members[0], *replica = &members[1];
    group_start(members, 2, "");
    node_stop(replica->node);
    remote_close(replica->client);
    expect(primary->client, "SADD s a", "1");
    assert_int_equal(info_integer(primary->client, "group_members"), 1);

    member_crash(primary);
    member_revive(replica);
    assert_int_equal(info_integer(replica->client, "slave_priority"), 0);
    expect(replica->client, "REPLICAOF NO ONE", "error GROUP TAKEOVER");
    expect(replica->client, "SADD s b", "error READONLY");
    member_follow(replica, primary);
    member_revive(primary);
    assert_same_data(primary, replica);
    assert_int_equal(info_integer(replica->client, "slave_priority"), 100);
    group_finish(members, 2);
}

static void a_replica_of_priority_0_is_outside(void **state)
{
    (void)state;
    struct served members[2], *primary = &members[0];
    group_start(members, 2, "--replica-priority 0 --replica-timeout 600");
    assert_string_equal(info_text(members[1].client, "group_status"), "outside");
    expect(primary->client, "FAILOVER", "error requires a promotable replica");
    expect(members[1].client, "CONFIG SET replica-priority 1", "OK");
    await_members(primary, 2);
    expect(members[1].client, "CONFIG SET replica-priority 0", "OK");
    await_members(primary, 1);
    node_freeze(members[1].node);
    expect(primary->client, "SADD s a", "1");
    node_thaw(members[1].node);

    /* It can still be promoted by hand, as safely as any. */
    expect(members[1].client, "REPLICAOF NO ONE", "OK");
    expect(members[1].client, "SADD s a b", "1");
    member_await_info(primary, "role", "slave");
    assert_same_data(&members[1], primary);
    group_finish(members, 2);
}

static void a_wiped_replica_is_a_new_member_in_the_place_of_the_old(void **state)
{
    (void)state;
    struct served members[3], *wiped = &members[2];
    group_start(members, 3, "--replica-timeout 600");
    node_freeze(members[1].node);
    expect(members[0].client, "SADD s a", "1");
    node_thaw(members[1].node);
    member_crash(wiped);
    files_remove_tree(wiped->node->directory);
    member_revive(wiped);
    assert_same_data(&members[0], wiped);
    assert_int_equal(info_integer(members[0].client, "group_members"), 3);

    member_crash(wiped);
    expect_eventually(members[0].client, "GROUP FORGET", "1");
    await_members(&members[0], 2);
    expect(members[0].client, "SADD s b", "1");
    group_finish(members, 3);
}

static void a_copy_of_the_primary_takes_over_only_in_its_place(void **state)
{
    (void)state;
    struct served members[2], *primary = &members[0];
    group_start(members, 2, "");
    expect(primary->client, "SADD s a", "1");
    node_stop(primary->node);
    remote_close(primary->client);
    struct served copy = {venn_prepare("--replica-timeout 1"), NULL};
    RUN_OK("cp", "-aT", primary->node->directory, copy.node->directory);
    member_revive(&copy);
    expect(copy.client, "SADD s b", "error NOREPLICAS");
    expect(copy.client, "SMEMBERS s", "[a]");
    node_stop(copy.node);

    /* By now the copy lacks a write, which it takes from the replica. */
    member_revive(primary);
    expect(primary->client, "SADD s c", "1");
    member_crash(primary);
    files_remove_tree(primary->node->directory);
    RUN_OK("mv", copy.node->directory, primary->node->directory);
    member_revive(primary);
    expect_eventually(primary->client, "SADD s c", "0");
    assert_same_data(primary, &members[1]);
    served_finish(copy);
    group_finish(members, 2);
}

static void another_setting_dissolves_the_group(void **state)
{
    (void)state;
    struct served members[2], *primary = &members[0];
    group_start(members, 2, "--replica-timeout 600");
    node_freeze(members[1].node);
    struct remote *writer = member_post_write(primary, "SADD s a");
    expect(primary->client, "CONFIG SET sync-replicas 0", "OK");
    expect_last(writer, "1");
    node_thaw(members[1].node);
    member_await_info(&members[1], "group_status", "none");
    expect(primary->client, "CONFIG SET sync-replicas MAJORITY", "OK");
    member_await_info(&members[1], "group_status", "member");
    expect(primary->client, "CONFIG SET sync-replicas most", "error majority, auto or a number");
    group_finish(members, 2);
}

static void min_replicas_counts_those_that_have_answered_lately(void **state)
{
    (void)state;
    struct served members[3], *primary = &members[0];
    group_start(members, 3, "--replica-timeout 600 --min-replicas-to-write 2 --min-slaves-max-lag 600");
    expect(primary->client, "SADD s a", "1");
    assert_int_equal(info_integer(primary->client, "min_slaves_good_slaves"), 2);
    node_freeze(members[1].node);
    expect(primary->client, "CONFIG SET min-replicas-max-lag 1", "OK");
    member_await_info(primary, "min_slaves_good_slaves", "1");
    expect_eventually(primary->client, "SADD s a", "error NOREPLICAS Not enough good replicas");
    expect(primary->client, "CONFIG SET min-replicas-max-lag 0", "OK");
    expect(primary->client, "SADD s b", "1");
    node_thaw(members[1].node);
    group_finish(members, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frozen_replica_holds_up_no_group_of_three),
        cmocka_unit_test(a_replica_of_five_shows_only_what_a_majority_has),
        cmocka_unit_test(a_vanished_replica_of_two_stops_writes_until_it_is_forgotten),
        cmocka_unit_test(the_group_outlasts_a_restart_of_its_primary),
        cmocka_unit_test(a_replica_that_stops_cleanly_leaves_and_is_not_promotable),
        cmocka_unit_test(a_replica_of_priority_0_is_outside),
        cmocka_unit_test(a_wiped_replica_is_a_new_member_in_the_place_of_the_old),
        cmocka_unit_test(a_copy_of_the_primary_takes_over_only_in_its_place),
        cmocka_unit_test(another_setting_dissolves_the_group),
        cmocka_unit_test(min_replicas_counts_those_that_have_answered_lately),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
