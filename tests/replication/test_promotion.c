/* Promotions and planned switches between real servers. A stopped process stands for one that is cut off. */
#include "tests/replication/group.h"
#include "tests/support/program.h"

#define PATIENT "--replica-timeout 600"

static void promote_as_sentinel_does(struct served *replica)
{
    expect(replica->client, "MULTI", "OK");
    expect(replica->client, "SLAVEOF NO ONE", "QUEUED");
    expect(replica->client, "CLIENT KILL TYPE pubsub", "QUEUED");
    expect(replica->client, "EXEC", "[OK, 0]");
}

static void await_following(struct served *replica, struct served *primary)
{
    member_await_info(replica, "master_port", test_format("%d", primary->node->port));
    assert_same_data(primary, replica);
}

static void a_lagging_candidate_takes_what_it_lacks(void **state)
{
    (void)state;
    struct served members[3], *lagging = &members[1];
    group_start(members, 3, "");
    member_crash(lagging);
    expect(members[0].client, "SADD s <names 5000>", "5000");
    member_crash(&members[0]);
    member_revive(lagging);
    expect(lagging->client, "REPLICAOF NO ONE", "OK");
    expect(lagging->client, "SADD s new m1", "1");
    expect(lagging->client, "SCARD s", "5001");
    await_following(&members[2], lagging);

    member_revive(&members[0]);
    await_following(&members[0], lagging);
    assert_int_equal(info_integer(lagging->client, "sync_full"), 0);
    group_finish(members, 3);
}

static void so_does_one_that_needs_a_full_copy(void **state)
{
    (void)state;
    struct served members[3], *lagging = &members[1], *donor = &members[2];
    group_start(members, 3, "--history 0");
    member_crash(lagging);
    expect(members[0].client, "SADD s <names 5000>", "5000");
    member_crash(&members[0]);
    expect(donor->client, "RESYNC", "OK");
    member_revive(&members[0]);
    member_await_info(&members[0], "sync_full", "1");
    assert_same_data(&members[0], donor);
    member_crash(&members[0]);
    member_revive(lagging);
    expect(lagging->client, "REPLICAOF NO ONE", "OK");
    expect(lagging->client, "SADD s new m1", "1");
    assert_int_equal(info_integer(donor->client, "sync_full"), 1);
    group_finish(members, 3);
}

static void a_candidate_waits_for_a_majority(void **state)
{
    (void)state;
    struct served members[3], *candidate = &members[1];
    group_start(members, 3, "");
    member_crash(candidate);
    expect(members[0].client, "SADD s a", "1");
    member_crash(&members[0]);
    member_crash(&members[2]);
    member_revive(candidate);
    promote_as_sentinel_does(candidate);
    member_await_info(candidate, "promotion_error", test_format("port %d", members[2].node->port));
    assert_string_equal(info_text(candidate->client, "role"), "slave");
    expect(candidate->client, "SADD s b", "error READONLY");
    member_revive(&members[2]);
    member_await_info(candidate, "role", "master");
    expect(candidate->client, "SADD s a b", "1");
    group_finish(members, 3);
}

static void a_takeover_goes_on_with_what_can_be_reached(void **state)
{
    (void)state;
    struct served members[5], *candidate = &members[1];
    group_start(members, 5, "");
    member_crash(candidate);
    expect(members[0].client, "SADD s a", "1");
    expect(members[0].client, "WAIT 3 0", "3");
    member_crash(&members[0]);
    member_crash(&members[3]);
    member_crash(&members[4]);
    member_revive(candidate);
    expect(candidate->client, "REPLICAOF NO ONE", "error GROUP TAKEOVER");
    expect(candidate->client, "GROUP TAKEOVER", "OK");
    expect(candidate->client, "SADD s a b", "1");
    await_following(&members[2], candidate);
    assert_int_equal(info_integer(candidate->client, "group_members"), 2);
    group_finish(members, 5);
}

static void a_frozen_primary_acknowledges_nothing_and_sets_only_its_tail_aside(void **state)
{
    (void)state;
    struct served members[2], *old = &members[0], *new = &members[1];
    group_start(members, 2, "--history 0");
    expect(old->client, "SADD s shared", "1");
    node_freeze(new->node);
    struct remote *writer = member_post_write(old, "SADD s orphan"), *waiter = node_connect(old->node);
    post(waiter, "BLPOP queue 0");
    member_await_info(old, "blocked_clients", "1");
    expect(old->client, "BGSAVE", "*");
    member_await_info(old, "rdb_changes_since_last_save", "0");
    member_crash(new);
    node_freeze(old->node);
    member_revive(new);
    expect(new->client, "REPLICAOF NO ONE", "OK");
    expect(new->client, "SADD s heir", "1");

    node_thaw(old->node);
    expect_closed(writer);
    remote_close(writer);
    expect_last(waiter, "error UNBLOCKED");
    await_following(old, new);
    expect(old->client, "SMEMBERS s", "~[shared, heir]");
    assert_int_equal(info_integer(new->client, "sync_full"), 0);
    assert_string_equal(info_text(old->client, "last_set_aside"), "diverged-1");
    const char *tail =
        RUN_OK(test_built("venn-inspect"), "log", test_format("%s/diverged-1", old->node->directory)).output;
    assert_contains(tail, "orphan");
    assert_null(strstr(tail, "shared"));
    group_finish(members, 2);
}

static void two_promotions_at_once_leave_one_primary(void **state)
{
    (void)state;
    struct served members[3];
    group_start(members, 3, "");
    expect(members[0].client, "SADD s a", "1");
    member_crash(&members[0]);
    post(members[1].client, "REPLICAOF NO ONE");
    post(members[2].client, "REPLICAOF NO ONE");
    next_response(members[1].client);
    next_response(members[2].client);
    size_t winner = 0;
    WAIT_UNTIL(answers(members[winner = winner % 2 + 1].client, "SADD s a", "0"));
    await_following(&members[3 - winner], &members[winner]);
    group_finish(members, 3);
}

/* Keeps a pipeline of writes and short-lived keys going on `from` until it is a replica. Each write is either
 * acknowledged or refused, and the new primary has exactly the first kind. */
static void switch_under_load(struct served *from, struct served *to, struct served *asked,
                              const char *command)
{
    struct remote *writer = node_connect(from->node);
    int64_t copies = info_integer(to->client, "sync_full"), count = ask_integer(writer, "INCR count");
    for (int round = 0, refusals = 0; refusals == 0; round++) {
        for (int i = 0; i < 20; i++)
            post(writer, i % 2 ? "INCR count" : test_format("SET brief:%d 1 PX 1", i));
        if (round == 5)
            post(asked->client, command);
        for (int i = 0; i < 20; i++) {
            const struct response *reply = next_response(writer);
            if (reply->kind == RESPONSE_ERROR)
                assert_contains(response_text(reply), "READONLY");
            refusals += reply->kind == RESPONSE_ERROR;
            count += reply->kind == RESPONSE_INTEGER;
        }
    }
    remote_close(writer);
    expect_next(asked->client, "OK");
    member_await_info(to, "role", "master");
    assert_int_equal(ask_integer(to->client, "INCR count"), count + 1);
    expect_eventually(to->client, "DBSIZE", "1");
    await_following(from, to);
    assert_int_equal(info_integer(to->client, "sync_full"), copies);
    assert_int_equal(info_integer(from->client, "set_aside"), 0);
}

static void fail_over_in_turn(size_t count, const char *flags)
{
    struct served members[3];
    group_start(members, count, flags);
    for (size_t turn = 0; turn < 3; turn++) {
        struct served *from = &members[turn % count], *to = &members[(turn + 1) % count];
        switch_under_load(from, to, from, test_format("FAILOVER TO 127.0.0.1 %d", to->node->port));
        assert_string_equal(info_text(from->client, "master_failover_state"), "no-failover");
        if (count == 3)
            await_following(&members[(turn + 2) % count], to);
    }
    group_finish(members, count);
}

static void failover_under_load_loses_nothing(void **state)
{
    (void)state;
    fail_over_in_turn(2, PATIENT);
    fail_over_in_turn(3, PATIENT);
    fail_over_in_turn(3, PATIENT " --sync-replicas 0");
}

static void nor_does_a_promotion_beside_a_live_primary(void **state)
{
    (void)state;
    struct served members[3];
    group_start(members, 3, PATIENT);
    node_freeze(members[2].node);
    switch_under_load(&members[0], &members[1], &members[1], "REPLICAOF NO ONE");
    node_thaw(members[2].node);
    await_following(&members[2], &members[1]);
    group_finish(members, 3);
}

static void failover_can_time_out_or_be_aborted(void **state)
{
    (void)state;
    struct served members[3], *primary = &members[0];
    group_start(members, 3, PATIENT);
    const char *failover = test_format("FAILOVER TO 127.0.0.1 %d", members[1].node->port);
    static const char *const refusals[][2] = {
        {"FAILOVER ABORT", "error No failover in progress"},
        {"FAILOVER TIMEOUT 0", "error greater than 0"},
        {"FAILOVER TIMEOUT", "error syntax"},
        {"FAILOVER ABORT TIMEOUT 1", "error syntax"},
        {"FAILOVER FORCE", "error requires both a timeout and target"},
        {"FAILOVER TO 127.0.0.1 1", "error is not a replica"},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        expect(primary->client, refusals[i][0], refusals[i][1]);
    expect(members[1].client, "FAILOVER", "error not valid when server is a replica");
    node_freeze(members[1].node);
    expect(primary->client, "SADD s a", "1");
    expect(primary->client, test_format("%s TIMEOUT 20", failover), "OK");
    expect(primary->client, "SADD s b", "1");

    expect(primary->client, failover, "OK");
    assert_string_equal(info_text(primary->client, "master_failover_state"), "waiting-for-sync");
    expect(primary->client, "FAILOVER", "error already in progress");
    expect(primary->client, "REPLICAOF NO ONE", "error while failing over");
    struct remote *writer = member_post_held_read(primary, "SADD s c");
    expect(primary->client, "SCARD s", "2");
    expect(primary->client, "FAILOVER ABORT", "OK");
    expect_last(writer, "1");

    expect(primary->client, "FAILOVER", "OK");
    node_thaw(members[1].node);
    member_await_info(primary, "role", "slave");
    member_await_link(primary);
    expect(primary->client, "SCARD s", "3");
    group_finish(members, 3);
}

/* It has every write, so only its silence tells that it cannot take over. */
static void a_frozen_replica_is_not_asked_to_take_over(void **state)
{
    (void)state;
    struct served members[3], *primary = &members[0];
    group_start(members, 3, PATIENT);
    node_freeze(members[1].node);
    /* By the second reply, the primary has read all that the replica had sent. */
    expect(primary->client, "PING", "PONG");
    expect(primary->client, "PING", "PONG");
    expect(primary->client, test_format("FAILOVER TO 127.0.0.1 %d TIMEOUT 20", members[1].node->port), "OK");
    member_await_info(primary, "master_failover_state", "no-failover");
    expect(primary->client, "FAILOVER", "OK");
    await_following(primary, &members[2]);
    assert_int_equal(info_integer(primary->client, "replicas_dropped"), 0);
    node_thaw(members[1].node);
    await_following(&members[1], &members[2]);
    group_finish(members, 3);
}

/* Returns whether a light write was acknowledged during the switch, which takes a block that outlasts the
 * first pause. */
static bool switch_beside_heavy_block(struct served *from, struct served *to, bool asks_replica, int stores)
{
    struct remote *heavy = node_connect(from->node);
    int64_t jobs = info_integer(from->client, "total_jobs");
    expect(heavy, "MULTI", "OK");
    for (int i = 0; i < stores; i++)
        expect(heavy, "ZUNIONSTORE all 2 a b", "QUEUED");
    post(heavy, "EXEC");
    WAIT_UNTIL(info_integer(from->client, "total_jobs") > jobs);
    struct remote *asker = node_connect(asks_replica ? to->node : from->node);
    post(asker, asks_replica ? "REPLICAOF NO ONE" : "FAILOVER");
    WAIT_UNTIL(strcmp(info_text(from->client, "master_failover_state"), "no-failover") != 0 ||
               strcmp(info_text(from->client, "role"), "slave") == 0);
    bool has_passed = answers(from->client, "SET light 1", "OK");
    assert_int_not_equal(next_response(heavy)->kind, RESPONSE_ERROR);
    remote_close(heavy);
    expect_last(asker, "OK");
    member_await_info(from, "role", "slave");
    member_await_link(from);
    expect(to->client, "ZCARD all", "40000");
    expect(to->client, "DEL light all", has_passed ? "2" : "1");
    assert_int_equal(info_integer(from->client, "set_aside"), 0);
    return has_passed;
}

static void light_writes_go_on_while_a_switch_waits_for_heavy_ones(void **state)
{
    (void)state;
    struct served members[2];
    group_start(members, 2, PATIENT);
    expect(members[0].client, "SADD a <names 40000>", "40000");
    expect(members[0].client, "COPY a b", "1");
    size_t turn = 0;
    int stores = 8;
    for (int asks_replica = 0; asks_replica < 2; turn++) {
        if (switch_beside_heavy_block(&members[turn % 2], &members[1 - turn % 2], asks_replica, stores))
            asks_replica++;
        else
            assert_in_range(stores *= 2, 0, 1024);
    }
    group_finish(members, 2);
}

static void a_ring_of_replicas_names_its_way_out(void **state)
{
    (void)state;
    struct served members[2];
    group_start(members, 2, "");
    member_follow(&members[0], &members[1]);
    member_await_info(&members[0], "master_link_error", "promote one with REPLICAOF NO ONE");
    expect(members[1].client, "REPLICAOF NO ONE", "OK");
    await_following(&members[0], &members[1]);
    group_finish(members, 2);
}

static void give_file(struct served *member)
{
    member->node->file = test_format("%s/venn.conf", member->node->root);
    RUN_OK("touch", member->node->file);
    member_revive(member);
}

static void a_rewritten_file_does_not_undo_a_later_switch(void **state)
{
    (void)state;
    struct served members[2] = {{venn_prepare(""), NULL}}, *first = &members[0], *second = &members[1];
    give_file(first);
    members[1] =
        (struct served){venn_prepare(test_format("--replicaof 127.0.0.1 %d", first->node->port)), NULL};
    give_file(second);
    member_await_link(second);
    /* The file of one, and the flag of the other, name a server that is no primary any more. */
    for (size_t turn = 0; turn < 3; turn++) {
        struct served *old = &members[turn % 2], *new = &members[1 - turn % 2];
        expect(new->client, "REPLICAOF NO ONE", "OK");
        await_following(old, new);
        expect(old->client, "CONFIG REWRITE", "OK");
        if (new == second)
            expect(new->client, "CONFIG REWRITE", "OK");
        member_crash(new);
        member_revive(new);
        assert_string_equal(info_text(new->client, "role"), "master");
        expect_eventually(new->client, "SET key 1", "OK");
        member_await_link(old);
    }
    group_finish(members, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lagging_candidate_takes_what_it_lacks),
        cmocka_unit_test(so_does_one_that_needs_a_full_copy),
        cmocka_unit_test(a_candidate_waits_for_a_majority),
        cmocka_unit_test(a_takeover_goes_on_with_what_can_be_reached),
        cmocka_unit_test(a_frozen_primary_acknowledges_nothing_and_sets_only_its_tail_aside),
        cmocka_unit_test(two_promotions_at_once_leave_one_primary),
        cmocka_unit_test(failover_under_load_loses_nothing),
        cmocka_unit_test(nor_does_a_promotion_beside_a_live_primary),
        cmocka_unit_test(failover_can_time_out_or_be_aborted),
        cmocka_unit_test(a_frozen_replica_is_not_asked_to_take_over),
        cmocka_unit_test(light_writes_go_on_while_a_switch_waits_for_heavy_ones),
        cmocka_unit_test(a_ring_of_replicas_names_its_way_out),
        cmocka_unit_test(a_rewritten_file_does_not_undo_a_later_switch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
