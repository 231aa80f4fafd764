/* A replica and its primary: copying, resuming, promotion, and the refusals that protect a replica's data. */
#include "base/random.h"
#include "tests/replication/group.h"
#include "tests/support/program.h"
#include "tools/harness/files.h"

#include <unistd.h>

static void write_every_kind(struct remote *client, const char *prefix)
{
    static const char *const lines[] = {
        "SADD %s:ids <ints 30000>",
        "SADD %s:names <names 20000>",
        "SPOP %s:names 5",
        "SUNIONSTORE %1$s:all %1$s:ids %1$s:names",
        "ZADD %s:board <pairs 5000>",
        "ZUNIONSTORE %1$s:sum 2 %1$s:board %1$s:names WEIGHTS 0.1 3",
        "RPUSH %s:list <names 300>",
        "HSET %s:hash <pairs 300>",
        "SET %s:text <bytes 700000> EX 1000",
        "COPY %1$s:hash %1$s:twin",
        "RENAME %1$s:list %1$s:queue",
        "SEXPIRE %s:names 1000 MEMBERS 2 m1 m2",
        "INCRBYFLOAT %s:float 0.1",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_int_not_equal(ask(client, lines[i], prefix)->kind, RESPONSE_ERROR);
}

/* Bytes that do not compress, so that the log grows by as much. */
static void write_noise(struct remote *client, const char *key, size_t size)
{
    struct random random = random_seeded(test_seed() + size);
    struct buffer noise = {0};
    random_fill(&random, buffer_extend(&noise, size), size);
    remote_queue(client, (struct slice[]){SLICE("SET"), slice_of_text(key), buffer_slice(&noise)}, 3);
    buffer_free(&noise);
    expect_next(client, "OK");
}

static void copies_then_follows_and_refuses_writes(void **state)
{
    (void)state;
    struct served primary = served_start("");
    write_every_kind(primary.client, "before");
    write_noise(primary.client, "noise", 9 * MIB);
    struct served replica = member_start_replica(&primary, "");
    assert_same_data(&primary, &replica);
    write_every_kind(primary.client, "after");
    expect(primary.client, "SWAPDB 0 1", "OK");
    expect(primary.client, "SWAPDB 1 0", "OK");
    expect(primary.client, "WAIT 1 0", "1");
    expect(replica.client, "SCARD after:all", "49995");
    assert_same_data(&primary, &replica);

    assert_contains(response_text(ask(replica.client, "SADD s a")), "READONLY");
    assert_contains(response_text(ask(replica.client, "EVAL 'return redis.call(\"DEL\",\"noise\")' 0")),
                    "READONLY");
    assert_contains(response_text(ask(replica.client, "WAIT 0 0")), "WAIT cannot be used with replica");
    const struct response *role = ask(replica.client, "ROLE");
    assert_string_equal(response_text(&role->items[0]), "slave");
    assert_string_equal(response_text(&role->items[3]), "connected");
    assert_int_equal(ask(primary.client, "ROLE")->items[2].count, 1);
    assert_contains(info_text(primary.client, "slave0"),
                    test_format("ip=127.0.0.1,port=%d,state=online", replica.node->port));
    expect(primary.client, "WAIT 2 30", "1");
    expect(primary.client, "WAITAOF 1 1 0", "[1, 1]");
    assert_int_equal(info_integer(primary.client, "sync_full"), 1);
    served_finish(replica);
    served_finish(primary);
}

static void resumes_from_the_disk_after_either_side_restarts(void **state)
{
    (void)state;
    struct served primary = served_start("--sync-replicas auto"), replica = served_start("");
    member_follow(&replica, &primary);
    member_await_link(&replica);
    expect(primary.client, "SADD s a", "1");
    member_crash(&replica);
    write_every_kind(primary.client, "missed");
    write_noise(primary.client, "noise", 3 * MIB);
    member_crash(&primary);
    member_revive(&replica);
    expect(replica.client, "SMEMBERS s", "[a]");
    assert_string_equal(info_text(replica.client, "role"), "slave");
    member_revive(&primary);
    assert_same_data(&primary, &replica);
    expect(primary.client, "CLIENT KILL TYPE replica", "1");
    expect(primary.client, "SADD s b", "1");
    assert_same_data(&primary, &replica);
    assert_int_equal(info_integer(primary.client, "sync_full"), 0);
    assert_int_equal(info_integer(primary.client, "sync_partial_ok"), 2);
    served_finish(replica);
    served_finish(primary);
}

static void a_stopped_replica_pins_nothing_and_is_copied_again(void **state)
{
    (void)state;
    struct served primary = served_start("--history 0 --sync-replicas 0 --replica-timeout 60");
    struct served replica = member_start_replica(&primary, "");
    member_await_link(&replica);
    node_freeze(replica.node);
    for (size_t i = 0; i < 64; i++)
        write_noise(primary.client, "noise", MIB + i);
    expect(primary.client, "SAVE", "OK");
    WAIT_UNTIL(info_integer(primary.client, "used_memory") <= (int64_t)(24 * MIB));
    WAIT_UNTIL(info_integer(primary.client, "history_first_lsn") == 64);
    node_thaw(replica.node);
    assert_same_data(&primary, &replica);
    assert_int_equal(info_integer(primary.client, "sync_full"), 2);
    assert_int_not_equal(access(test_format("%s/snapshots-2.mdb", replica.node->directory), F_OK), 0);
    served_finish(replica);
    served_finish(primary);
}

static void hides_what_has_expired_until_it_is_promoted(void **state)
{
    (void)state;
    struct served primary = served_start(""), replica = member_start_replica(&primary, "");
    member_await_link(&replica);
    expect(primary.client, "SADD s a b", "2");
    expect(primary.client, "SET k v PX 300", "OK");
    expect(primary.client, "SPEXPIRE s 300 MEMBERS 1 a", "[1]");
    member_crash(&primary);
    expect_eventually(replica.client, "SMEMBERS s", "[b]");
    expect(replica.client, "EXISTS k", "0");
    expect(replica.client, "REPLICAOF NO ONE", "OK");
    expect(replica.client, "SADD s a", "1");
    expect_eventually(replica.client, "DBSIZE", "1");
    assert_int_equal(info_integer(replica.client, "timeline"), 2);
    /* The flag that made it a replica is still on its command line. */
    member_crash(&replica);
    member_revive(&replica);
    expect(replica.client, "SADD s c", "1");
    served_finish(replica);
    served_finish(primary);
}

static void a_returning_primary_sets_its_diverged_writes_aside(void **state)
{
    (void)state;
    struct served old = served_start("--sync-replicas auto"),
                  new = member_start_replica(&old, "--sync-replicas auto");
    member_await_link(&new);
    expect(old.client, "SADD s shared", "1");
    expect(new.client, "REPLICAOF NO ONE", "OK");
    expect(old.client, "SADD s orphan", "1");
    expect(new.client, "SADD s heir", "1");
    struct remote *waiter = node_connect(old.node);
    post(waiter, "BLPOP queue 0");
    member_await_info(&old, "blocked_clients", "1");
    member_follow(&old, &new);
    assert_contains(response_text(next_response(waiter)), "UNBLOCKED");
    remote_close(waiter);
    assert_same_data(&new, &old);
    const char *aside = test_format("%s/diverged-1", old.node->directory);
    assert_contains(node_log(old.node), "after LSN 1 are not on the primary");
    assert_contains(RUN_OK(test_built("venn-inspect"), "log", aside).output, "orphan");
    assert_int_equal(info_integer(new.client, "sync_full"), 0);

    /* With nothing diverged, changing places again needs no copy. */
    expect(old.client, "REPLICAOF NO ONE", "OK");
    member_follow(&new, &old);
    expect(old.client, "SADD s again", "1");
    assert_same_data(&old, &new);
    assert_int_equal(info_integer(old.client, "sync_partial_ok"), 1);
    served_finish(new);
    served_finish(old);
}

static void refuses_a_primary_that_comes_back_older_or_empty(void **state)
{
    (void)state;
    struct served primary = served_start("--sync-replicas auto"),
                  replica = member_start_replica(&primary, "");
    member_await_link(&replica);
    const char *directory = primary.node->directory, *older = test_format("%s/older", test_directory());
    expect(primary.client, "SADD s a", "1");
    member_crash(&primary);
    RUN_OK("cp", "-r", directory, older);
    member_revive(&primary);
    member_await_info(&primary, "replicas_in_step", "1");
    expect(primary.client, "SADD s b", "1");

    member_crash(&primary);
    files_remove_tree(directory);
    RUN_OK("mv", older, directory);
    member_revive(&primary);

    expect(primary.client, "SADD s c", "1");
    member_await_info(&replica, "master_link_error", "has lost the writes after LSN 1");

    member_crash(&primary);
    files_remove_tree(directory);
    member_revive(&primary);
    member_await_info(&replica, "master_link_error", "another store, which is empty");
    expect(replica.client, "SMEMBERS s", "~[a, b]");

    expect(replica.client, "RESYNC", "OK");
    assert_same_data(&primary, &replica);
    const char *aside = test_format("%s/diverged-1", replica.node->directory);
    assert_contains(RUN_OK(test_built("venn-inspect"), "dump", aside, "--format", "json").output, "\"b\"");
    served_finish(replica);
    served_finish(primary);
}

static void needs_the_primarys_password(void **state)
{
    (void)state;
    struct served primary = served_start("--requirepass right-secret");
    struct served replica = member_start_replica(&primary, "--masterauth wrong-secret");
    member_await_info(&replica, "master_link_error", "WRONGPASS");
    expect(replica.client, "CONFIG SET masterauth \"\"", "OK");
    member_await_info(&replica, "master_link_error", "set masterauth");
    expect(replica.client, "CONFIG SET masterauth right-secret", "OK");
    member_await_link(&replica);
    assert_null(strstr(node_log(replica.node), "secret"));
    assert_contains(response_text(ask(replica.client, "REPLICAOF 127.0.0.1 70000")), "Invalid master port");
    served_finish(replica);
    served_finish(primary);
}

/* Each round moves one member from one set to the other and stores their union, so any half-applied or
 * reordered record shows as a wrong count. */
static void readers_see_whole_records_during_heavy_ones(void **state)
{
    (void)state;
    struct served primary = served_start(""), replica = member_start_replica(&primary, "");
    expect(primary.client, "SADD a <names 40000>", "40000");
    expect(primary.client, "SUNIONSTORE all a b", "40000");
    assert_same_data(&primary, &replica);
    struct remote *other = node_connect(replica.node);
    for (int round = 1; round <= 30; round++) {
        post(other, "SUNIONCARD 2 a b");
        post(primary.client, test_format("SMOVE a b m%d", round));
        post(primary.client, "SUNIONSTORE all a b");
        if (round % 10 == 0)
            expect(replica.client, "SAVE", "OK");
        expect(replica.client, "SINTERCARD 2 all all", "40000");
        expect_next(other, "40000");
        expect_next(primary.client, "1");
        expect_next(primary.client, "40000");
    }
    remote_close(other);
    member_crash(&replica);
    member_revive(&replica);
    assert_same_data(&primary, &replica);
    served_finish(replica);
    served_finish(primary);
}

static void moves_and_leases_outlive_their_primary(void **state)
{
    (void)state;
    struct served members[3];
    group_start(members, COUNT_OF(members), "");
    struct remote *client = members[0].client;
    expect(client, "ZADD new <pairs 9000>", "9000");
    ask(client, "ZEXPIREAT new 4000000000 MEMBERS 100 <names 100>");
    assert_int_equal(ask(client, "ZMOVE new jobs MIN COUNT 6000")->count, 6000);
    assert_int_equal(ask(client, "ZPOPDUE jobs 5999 LEASE 3600")->count, 2 * 5999);
    expect(client, "ZPOPDUE jobs LEASE 0.2", "[m6000, '6000']");
    assert_same_data(&members[0], &members[1]);
    member_crash(&members[0]);
    client = members[1].client;
    expect(client, "REPLICAOF NO ONE", "OK");
    expect_eventually(client, "ZPOPDUE jobs 10 LEASE 3600", "[m6000, *]");
    expect(client, "ZCARD jobs", "6000");
    expect(client, "ZEXPIRETIME jobs MEMBERS 1 m100", "[4000000000]");
    group_finish(members, COUNT_OF(members));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_then_follows_and_refuses_writes),
        cmocka_unit_test(resumes_from_the_disk_after_either_side_restarts),
        cmocka_unit_test(a_stopped_replica_pins_nothing_and_is_copied_again),
        cmocka_unit_test(hides_what_has_expired_until_it_is_promoted),
        cmocka_unit_test(a_returning_primary_sets_its_diverged_writes_aside),
        cmocka_unit_test(refuses_a_primary_that_comes_back_older_or_empty),
        cmocka_unit_test(needs_the_primarys_password),
        cmocka_unit_test(readers_see_whole_records_during_heavy_ones),
        cmocka_unit_test(moves_and_leases_outlive_their_primary),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
