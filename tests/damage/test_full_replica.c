/* A replica whose disk is smaller than its primary's. */
#include "tests/damage/small_disk.h"

#include <unistd.h>

#define UNAWAITED "--sync-replicas 0 --replica-timeout 600"

struct pair {
    struct served primary;
    struct small_disk *replica;
};

static void add_megabytes(struct pair *pair, const char *prefix, int count)
{
    for (int i = 0; i < count; i++)
        assert_int_not_equal(contents_set_noise(pair->primary.client, test_format("%s:%d", prefix, i), MIB,
                                                &pair->replica->random)
                                 ->kind,
                             RESPONSE_ERROR);
}

/* A replica's master_repl_offset is what it has applied, which may be less than it has logged. It is asked on
 * a connection of its own, as it closes some when it loads a copy. */
static bool is_in_step(const struct pair *pair)
{
    const char *offset =
        test_format("master_repl_offset:%s\r", info_text(pair->primary.client, "master_repl_offset"));
    struct remote *client = node_connect(pair->replica->node);
    const struct response *reply = remote_call_line(client, "INFO replication");
    const char *text = reply ? response_text(reply) : "";
    bool in_step = strstr(text, "master_link_status:up") && strstr(text, offset);
    remote_close(client);
    return in_step;
}

static void expect_to_catch_up(struct pair *pair)
{
    WAIT_UNTIL(is_in_step(pair));
    expect(pair->primary.client, "SADD later a b", "2");
    expect(pair->primary.client, "SPOP later 2", "~[a, b]");
    WAIT_UNTIL(is_in_step(pair));
    small_disk_expect_same_after_restart(pair->replica);
    assert_int_equal(contents_digest(pair->replica->client), contents_digest(pair->primary.client));
    assert_int_not_equal(access(test_format("%s/diverged-1", pair->replica->node->directory), F_OK), 0);
    served_finish(pair->primary);
}

static struct pair start_pair(void **state, const char *flags)
{
    struct pair pair = {served_start(flags), *state};
    expect(pair.replica->client, test_format("REPLICAOF 127.0.0.1 %d", pair.primary.node->port), "OK");
    WAIT_UNTIL(is_in_step(&pair));
    return pair;
}

/* The replica sleeps through the writes. If it ran short in their midst, a copy might still fit. */
static void outgrow_replica(struct pair *pair, const char *prefix, int megabytes)
{
    node_freeze(pair->replica->node);
    add_megabytes(pair, prefix, megabytes);
    node_thaw(pair->replica->node);
    WAIT_UNTIL(strstr(node_log(pair->replica->node), "too little disk or memory"));
}

static void follows_again_after_a_flush(void **state)
{
    struct pair pair = start_pair(state, UNAWAITED);
    outgrow_replica(&pair, "old", 70);
    expect(pair.replica->client, "STRLEN old:0", "1048576");
    assert_int_equal(info_integer(pair.primary.client, "sync_full"), 1);
    expect(pair.primary.client, "FLUSHALL", "OK");
    expect_to_catch_up(&pair);
}

static void makes_room_for_a_copy_that_does_not_fit_beside_its_data(void **state)
{
    struct pair pair = start_pair(state, UNAWAITED);
    outgrow_replica(&pair, "old", 70);
    small_disk_take_space(pair.replica, 0);
    node_freeze(pair.replica->node);
    expect(pair.primary.client, "FLUSHALL", "OK");
    add_megabytes(&pair, "new", 25);
    node_thaw(pair.replica->node);
    WAIT_UNTIL(strstr(node_log(pair.replica->node), "It is dropped now"));
    /* It never answers from the empty store. */
    for (const char *reply = ""; strcmp(reply, "1") != 0;) {
        reply = response_text(ask(pair.replica->client, "EXISTS new:0"));
        assert_true(strstr(reply, "LOADING") || strstr(reply, "MASTERDOWN") || strcmp(reply, "1") == 0);
    }
    expect_to_catch_up(&pair);
}

static void so_does_one_that_was_away_for_longer_than_the_history(void **state)
{
    struct pair pair = start_pair(state, "--history 0 --sync-replicas auto");
    add_megabytes(&pair, "key", 36);
    WAIT_UNTIL(is_in_step(&pair));
    node_crash(pair.replica->node);
    add_megabytes(&pair, "key", 36);
    expect(pair.primary.client, "SAVE", "OK");
    WAIT_UNTIL(info_integer(pair.primary.client, "history_first_lsn") == 72);
    node_start(pair.replica->node);
    remote_close(pair.replica->client);
    pair.replica->client = node_connect(pair.replica->node);
    expect_to_catch_up(&pair);
}

static void resumes_from_the_log_when_space_returns(void **state)
{
    struct pair pair = start_pair(state, UNAWAITED);
    add_megabytes(&pair, "old", 2);
    WAIT_UNTIL(is_in_step(&pair));
    small_disk_take_space(pair.replica, 0);
    outgrow_replica(&pair, "new", 20);
    assert_int_equal(unlink(pair.replica->ballast), 0);
    WAIT_UNTIL(is_in_step(&pair));
    assert_int_equal(info_integer(pair.primary.client, "sync_full"), 1);
    expect_to_catch_up(&pair);
}

static void expect_to_go_on_alone(struct pair pair)
{
    add_megabytes(&pair, "old", 1);
    small_disk_take_space(pair.replica, 0);
    add_megabytes(&pair, "new", 8);
    WAIT_UNTIL(strstr(node_log(pair.replica->node), "Not following"));
    assert_int_equal(unlink(pair.replica->ballast), 0);
    expect_to_catch_up(&pair);
}

static void a_primary_that_waited_for_it_goes_on_alone(void **state)
{
    expect_to_go_on_alone(start_pair(state, "--sync-replicas auto"));
}

static void so_does_one_that_counted_it_for_a_majority(void **state)
{
    expect_to_go_on_alone(start_pair(state, ""));
}

static void resync_takes_a_copy(void **state)
{
    struct pair pair = start_pair(state, "");
    add_megabytes(&pair, "key", 2);
    expect(pair.replica->client, "RESYNC", "OK");
    WAIT_UNTIL(info_integer(pair.primary.client, "sync_full") == 2);
    expect_to_catch_up(&pair);
}

static void keeps_up_with_endless_writes(void **state)
{
    struct pair pair = start_pair(state, "");
    for (int round = 0; round < 10; round++)
        add_megabytes(&pair, "key", 12);
    assert_null(strstr(node_log(pair.replica->node), "Not following"));
    expect_to_catch_up(&pair);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        on_small_disk(follows_again_after_a_flush),
        on_small_disk(makes_room_for_a_copy_that_does_not_fit_beside_its_data),
        on_small_disk(so_does_one_that_was_away_for_longer_than_the_history),
        on_small_disk(resumes_from_the_log_when_space_returns),
        on_small_disk(a_primary_that_waited_for_it_goes_on_alone),
        on_small_disk(so_does_one_that_counted_it_for_a_majority),
        on_small_disk(resync_takes_a_copy),
        on_small_disk(keeps_up_with_endless_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
