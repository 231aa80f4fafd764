/* What a server says and serves while its role changes, its link is down or its store is loading. */
#include "base/random.h"
#include "tests/replication/group.h"
#include "tests/support/holdings.h"
#include "tests/support/slow_disk.h"

#include <unistd.h>

static void expect_role(struct remote *client, bool replica)
{
    assert_string_equal(info_text(client, "role"), replica ? "slave" : "master");
    assert_string_equal(response_text(&ask(client, "ROLE")->items[0]), replica ? "slave" : "master");
    assert_string_equal(response_text(&ask(client, "HELLO")->items[11]), replica ? "replica" : "master");
}

static void expect_role_while_loading(struct served *member, const struct slow_disk *disk, bool replica)
{
    member_crash(member);
    slow_disk_hold(disk);
    instance_launch(member->node);
    WAIT_UNTIL((member->client = remote_connect(member->node->port)) != NULL);
    expect_role(member->client, replica);
    assert_int_equal(info_integer(member->client, "loading"), 1);
    slow_disk_release(disk);
    member_await_info(member, "loading", "0");
    expect_role(member->client, replica);
}

static void the_role_is_right_from_the_first_reply(void **state)
{
    (void)state;
    struct served primary = served_start(""), replica = served_start("");
    struct slow_disk disk;
    slow_disk_attach(&disk, replica.node, 0);
    member_follow(&replica, &primary);
    member_await_link(&replica);
    expect_role_while_loading(&replica, &disk, true);

    phrase_split(&replica.node->flags, test_format("--replicaof 127.0.0.1 %d", primary.node->port));
    member_crash(&replica);
    member_revive(&replica);
    expect(replica.client, "REPLICAOF NO ONE", "OK");
    expect_role_while_loading(&replica, &disk, false);
    served_finish(replica);
    served_finish(primary);
}

static void the_role_stays_while_a_full_copy_loads(void **state)
{
    (void)state;
    struct served primary = served_start(""), replica = {venn_prepare("--replica-serve-stale-data no"), NULL};
    struct slow_disk disk;
    slow_disk_attach(&disk, replica.node, 30000);
    member_revive(&replica);
    expect(primary.client, "SET k v", "OK");
    member_follow(&replica, &primary);
    for (const struct response *value; (value = ask(replica.client, "GET k"))->kind == RESPONSE_ERROR ||
                                       strcmp(response_text(value), "v") != 0;) {
        assert_contains(response_text(value), "MASTERDOWN");
        expect_role(replica.client, true);
    }
    served_finish(replica);
    served_finish(primary);
}

static void a_replica_can_refuse_to_serve_stale_data(void **state)
{
    (void)state;
    struct served primary = served_start("");
    struct served replica = member_start_replica(&primary, "--slave-serve-stale-data no");
    struct remote *client = replica.client, *queuer = node_connect(replica.node);
    expect(primary.client, "SET k v", "OK");
    member_await_link(&replica);
    expect(primary.client, "WAIT 1 0", "1");
    expect(client, "GET k", "v");
    expect(queuer, "MULTI", "OK");
    expect(queuer, "GET k", "QUEUED");
    member_crash(&primary);
    member_await_info(&replica, "master_link_status", "down");

    expect(queuer, "EXEC", "error EXECABORT Transaction discarded because of: MASTERDOWN");
    static const char *const replies[][2] = {
        {"GET k", "error MASTERDOWN Link with MASTER is down"},
        {"DBSIZE", "error MASTERDOWN"},
        {"PING", "error MASTERDOWN"},
        {"SET k w", "error READONLY"},
        {"BLPOP q 0", "error READONLY"},
        {"ECHO hi", "hi"},
        {"PUBLISH news hi", "0"},
        {"MULTI", "OK"},
        {"GET k", "error MASTERDOWN"},
        {"EXEC", "error EXECABORT"},
        {"EVAL 'return 1' 0", "error MASTERDOWN"},
        {"EVAL_RO '#!lua flags=no-writes\\nreturn 1' 0", "error MASTERDOWN"},
        {"EVAL '#!lua flags=no-writes,allow-stale\\nreturn redis.call(\"echo\", 1)' 0", "'1'"},
        {"EVAL '#!lua flags=no-writes,allow-stale\\nreturn redis.call(\"get\", \"k\")' 0",
         "error stale replica"},
        {"CONFIG SET replica-serve-stale-data yes", "OK"},
        {"GET k", "v"},
        {"CONFIG SET replica-serve-stale-data no", "OK"},
        /* As Sentinel promotes. */
        {"MULTI", "OK"},
        {"SLAVEOF NO ONE", "QUEUED"},
        {"CLIENT KILL TYPE pubsub", "QUEUED"},
        {"EXEC", "[OK, 0]"},
    };
    for (size_t i = 0; i < COUNT_OF(replies); i++)
        expect(client, replies[i][0], replies[i][1]);
    expect_eventually(client, "GET k", "v");
    remote_close(queuer);
    served_finish(replica);
    served_finish(primary);
}

/* Each has 2,000 members, of which 1,000 expire. */
static const struct {
    const char *fill, *expire, *count, *write;
} kinds[] = {
    {"SADD s <names 2000>", "SPEXPIRE s %d MEMBERS 1000 <names 1000>", "SCARD s", "SADD s m1"},
    {"ZADD z <pairs 2000>", "ZPEXPIRE z %d MEMBERS 1000 <names 1000>", "ZCARD z", "ZADD z 1 m1"},
    {"HSET h <pairs 2000>", "HPEXPIRE h %d FIELDS 1000 <ints 1000>", "HLEN h", "HSET h 1 again"},
};

static void a_promotion_may_share_a_turn_with_writes_beside_expired_members(void **state)
{
    (void)state;
    struct served primary = served_start(""), replica = member_start_replica(&primary, "");
    struct remote *writers[COUNT_OF(kinds)];
    member_await_link(&replica);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        writers[i] = node_connect(replica.node);
        expect(writers[i], "PING", "PONG");
        expect(primary.client, kinds[i].fill, "2000");
    }
    expect(primary.client, "SET k v PX 500", "OK");
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        assert_int_equal(ask(primary.client, kinds[i].expire, 500)->count, 1000);
    expect(primary.client, "SET last v PX 500", "OK");
    member_crash(&primary);
    expect_eventually(replica.client, "EXISTS last", "0");

    node_freeze(replica.node);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        post(writers[i], kinds[i].write);
    post(replica.client, "REPLICAOF NO ONE");
    node_thaw(replica.node);
    expect_next(replica.client, "OK");
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const struct response *reply = next_response(writers[i]);
        if (reply->kind == RESPONSE_ERROR) {
            assert_contains(response_text(reply), "READONLY");
            expect(writers[i], kinds[i].write, "1");
        }
        expect(writers[i], kinds[i].count, "1001");
        remote_close(writers[i]);
    }
    expect(replica.client, "SET k w NX", "OK");
    member_crash(&replica);
    member_revive(&replica);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        expect(replica.client, kinds[i].count, "1001");
    served_finish(replica);
    served_finish(primary);
}

static void post_at_random(struct remote *client, struct random *random)
{
    static const char *const others[] = {
        "SUNIONSTORE all s z",
        "ZUNIONSTORE sum 2 s z",
        "BZPOPMIN z 0.005",
        "BLPOP q 0.005",
        "SET k v PX 1",
        "APPEND k v",
        "COPY h twin REPLACE",
        "KEYS *",
        "SMEMBERS s",
        "BGSAVE",
        "WAIT 1 5",
        "EVAL 'redis.call(\"hlen\", \"h\") return redis.call(\"sadd\", \"s\", 1)' 0",
    };
    size_t kind = random_below(random, COUNT_OF(kinds));
    const char *choices[] = {kinds[kind].fill, test_format(kinds[kind].expire, 2), kinds[kind].count,
                             kinds[kind].write, others[random_below(random, COUNT_OF(others))]};
    post(client, choices[random_below(random, COUNT_OF(choices))]);
}

/* The primary that it is told to follow is not there, so its data stays. */
static void changes_of_role_among_any_commands_leave_a_log_that_replays(void **state)
{
    (void)state;
    struct random random = random_seeded(test_seed());
    struct served member = served_start("");
    int port, reservation = port_reserve(&port);
    struct remote *clients[6];
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        clients[i] = node_connect(member.node);
    for (int64_t round = 0; round < 2 * test_setting("VENN_ROUNDS", 60); round++) {
        const char *change = round % 2 ? "REPLICAOF NO ONE" : test_format("REPLICAOF 127.0.0.1 %d", port);
        size_t changer = random_below(&random, COUNT_OF(clients));
        bool in_block = random_below(&random, 2);
        node_freeze(member.node);
        for (size_t i = 0; i < COUNT_OF(clients); i++) {
            if (i == changer && in_block)
                post(clients[i], "MULTI");
            if (i == changer)
                post(clients[i], change);
            if (i == changer && in_block) {
                post(clients[i], kinds[round % 3].count);
                post(clients[i], "EXEC");
            }
            post_at_random(clients[i], &random);
            post(clients[i], "ECHO end");
        }
        node_thaw(member.node);
        for (size_t i = 0; i < COUNT_OF(clients); i++)
            while (strcmp(response_text(next_response(clients[i])), "end") != 0)
                continue;
        expect_role(member.client, round % 2 == 0);
    }
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        remote_close(clients[i]);
    close(reservation);

    expect(member.client, "SET last v PX 10", "OK");
    expect_eventually(member.client, "EXISTS last", "0");
    struct buffer before = {0}, after = {0};
    holdings_describe(member.client, &before);
    member_crash(&member);
    member_revive(&member);
    holdings_describe(member.client, &after);
    holdings_expect_equal(&before, &after);
    served_finish(member);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_role_is_right_from_the_first_reply),
        cmocka_unit_test(the_role_stays_while_a_full_copy_loads),
        cmocka_unit_test(a_replica_can_refuse_to_serve_stale_data),
        cmocka_unit_test(a_promotion_may_share_a_turn_with_writes_beside_expired_members),
        cmocka_unit_test(changes_of_role_among_any_commands_leave_a_log_that_replays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
