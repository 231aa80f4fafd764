/* A server that runs short of memory refuses, and lives. */
#include "base/random.h"
#include "tests/support/program.h"
#include "tests/support/servers.h"

#define SMALL_ADDRESS_SPACE "-v 200000"
#define SMALL_DATA_SEGMENT "-d 100000"

static struct served start_limited(const char *limit, const char *flags)
{
    struct instance *node = venn_start_short_of_memory(limit, flags);
    return (struct served){node, node_connect(node)};
}

static bool was_refused(const struct response *reply)
{
    if (reply->kind == RESPONSE_ERROR)
        assert_contains(response_text(reply), "OOM");
    return reply->kind == RESPONSE_ERROR;
}

/* Bytes that do not compress, so that a snapshot is as large as the data. */
static bool write_noise(struct remote *client, const char *command, int key, size_t size)
{
    static uint64_t draws;
    struct random random = random_seeded(test_seed() + ++draws);
    struct buffer noise = {0};
    random_fill(&random, buffer_extend(&noise, size), size);
    struct slice words[] = {slice_of_text(command), slice_of_text(test_format("%d", key)),
                            buffer_slice(&noise)};
    remote_queue(client, words, COUNT_OF(words));
    buffer_free(&noise);
    return !was_refused(next_response(client));
}

/* Returns the first key that was refused. */
static int fill(struct remote *client, int key)
{
    while (write_noise(client, "SET", key, 500 * KIB))
        assert_in_range(++key, 0, 1000);
    return key;
}

static void expect_saves_and_restarts(struct served *served)
{
    const char *keys = test_format("%d", (int)ask_integer(served->client, "DBSIZE"));
    node_crash_and_restart(served->node, &served->client);
    expect(served->client, "SAVE", "OK");
    node_stop(served->node);
    remote_close(served->client);
    node_start(served->node);
    served->client = node_connect(served->node);
    expect(served->client, "DBSIZE", keys);
}

static void growth_is_refused_under_a_limit_and_snapshots_still_work(void **state)
{
    struct served served = start_limited(*state, "");
    int count = fill(served.client, 0);
    assert_in_range(count, 40, 200);
    expect(served.client, "SAVE", "OK");
    /* With its history, the snapshot file comes to be several times the data. */
    for (int round = 0; round < 3; round++) {
        for (int key = 0; key < count; key++)
            ask(served.client, "DEL %d", key);
        for (int key = 0; key < count - 10; key++)
            assert_true(write_noise(served.client, "SET", key, 500 * KIB));
        expect(served.client, "SAVE", "OK");
    }
    assert_null(strstr(RUN_OK("ls", served.node->directory).output, "damaged"));
    fill(served.client, count);
    expect_saves_and_restarts(&served);
    RUN_OK(test_built("venn-inspect"), "verify", served.node->directory);
    served_finish(served);
}

/* The reply borrows the room that is kept for a snapshot, so its connection is closed while one is using it.
 */
static bool sends_long_member(const struct served *served, size_t size)
{
    struct remote *reader = node_connect(served->node);
    const struct response *reply = remote_call_line(reader, "LINDEX 0 0");
    bool is_whole = reply && reply->text.size == size;
    remote_close(reader);
    return is_whole;
}

static void room_is_kept_for_the_snapshot_of_a_long_member(void **state)
{
    (void)state;
    struct served served = start_limited("-d 200000", "");
    assert_true(write_noise(served.client, "RPUSH", 0, 32 * MIB));
    /* While a snapshot is using the room, a request may find none to arrive in, and lose its connection. */
    struct remote *writer = node_connect(served.node);
    fill(writer, 1);
    remote_close(writer);
    WAIT_UNTIL(sends_long_member(&served, 32 * MIB));
    expect(served.client, "SAVE", "OK");
    expect_saves_and_restarts(&served);
    served_finish(served);
}

static void one_command_cannot_go_far_past_maxmemory(void **state)
{
    (void)state;
    struct served served = served_start("");
    struct remote *client = served.client;
    expect(client, "SADD s <names 800000>", "800000");
    expect(client, "SADD few <names 5000>", "5000");
    expect(client, "ZUNIONSTORE z 1 s", "800000");
    expect(client, "SETRANGE sparse 500000000 x", "500000001");
    expect(client, "SAVE", "OK");
    /* Redis compresses its payloads. */
    struct served redis = {redis_start(""), NULL};
    redis.client = node_connect(redis.node);
    expect(redis.client, "SETRANGE k 10000000 x", "10000001");
    struct slice restore[] = {SLICE("RESTORE"), SLICE("to"), SLICE("0"), ask(redis.client, "DUMP k")->text};
    long long used = info_integer(client, "used_memory");
    expect(client, test_format("CONFIG SET maxmemory %lld", used + (long long)MIB), "OK");

    static const char *const lines[] = {
        "COPY z to",
        "SQUERYSTORE to 2 z few '$1 - $2'",
        "ZUNIONSTORE to 2 z few",
        "ZINTERSTORE to 2 z s",
        "ZRANGESTORE to z 0 -1",
        "ZMOVE z to BYSCORE -inf +inf",
        "SORT s ALPHA STORE to",
        "BITOP NOT to sparse",
        "SET to <bytes 10000000>",
        "EVAL 'return redis.call(\"copy\", \"z\", \"to\")' 0",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        expect(client, lines[i], "error OOM");
    remote_queue(client, restore, COUNT_OF(restore));
    expect_next(client, "error OOM");
    expect(client, "EXISTS to", "0");
    expect_eventually(client, "SINTERSTORE to s few", "5000");
    /* The result shares its members' texts with its inputs. */
    expect_eventually(client, "SUNIONSTORE to s few", "800000");
    expect_eventually(client, "ZINTERSTORE to 2 z few", "5000");
    served_finish(redis);
    served_finish(served);
}

static void expect_dropped(const struct served *served, const char *line)
{
    struct remote *client = node_connect(served->node);
    const struct response *reply = remote_call_line(client, line);
    assert_true(reply ? was_refused(reply) : client->closed);
    remote_close(client);
    expect(served->client, "PING", "PONG");
}

static void no_request_reply_or_script_takes_the_process_down(void **state)
{
    (void)state;
    struct served served = start_limited(SMALL_DATA_SEGMENT, "");
    struct remote *client = served.client;
    expect(client, "SETRANGE sparse 500000000 x", "500000001");
    expect(client, "SADD ids <ints 100000>", "100000");
    expect(client, "SET k <bytes 3000000>", "OK");
    expect_dropped(&served, "GET sparse");
    expect_dropped(&served, "SRANDMEMBER ids -16000000");
    expect_dropped(&served, "SET to <bytes 90000000>");
    expect(client, "EVAL 'local t = {} for i = 1, 200 do t[i] = (\"x\"):rep(3e6) .. i end' 0",
           "error memory");

    struct remote *idlers[40];
    for (size_t i = 0; i < COUNT_OF(idlers); i++) {
        idlers[i] = node_connect(served.node);
        post(idlers[i], "MGET k k k k");
    }
    WAIT_UNTIL(strstr(response_text(ask(client, "INFO commandstats")), "cmdstat_mget:calls=40,"));
    for (size_t i = 0; i < COUNT_OF(idlers); i++)
        remote_close(idlers[i]);

    expect_eventually(client, "COPY k twin", "1");
    expect(client, "EVAL 'for i = 1, 1e6 do redis.call(\"set\", i, ARGV[1]) end' 0 <bytes 2000>",
           "error OOM");
    expect_saves_and_restarts(&served);
    served_finish(served);
}

static void many_small_copies_in_one_block_do_not_take_the_process_down(void **state)
{
    (void)state;
    enum {
        COPIES = 4000
    };
    struct served served = start_limited(SMALL_DATA_SEGMENT, "");
    assert_true(write_noise(served.client, "RPUSH", 0, 40 * KIB));
    expect(served.client, "MULTI", "OK");
    for (int i = 1; i <= COPIES; i++)
        expect(served.client, test_format("COPY 0 %d", i), "QUEUED");
    const struct response *replies = ask(served.client, "EXEC");
    assert_false(was_refused(&replies->items[0]));
    assert_true(was_refused(&replies->items[COPIES - 1]));
    expect_saves_and_restarts(&served);
    served_finish(served);
}

/* The members would not fit twice, as they do when they are shuffled. */
static void a_whole_set_is_picked_with_little_memory(void **state)
{
    (void)state;
    struct served served = start_limited(SMALL_DATA_SEGMENT, "");
    size_t count = 0;
    for (; (int64_t)(count * 90 * KIB) < info_integer(served.client, "memory_room"); count++)
        assert_true(write_noise(served.client, "SADD", 0, 100 * KIB));
    expect(served.client, "SAVE", "OK");
    for (int round = 0; round < 10; round++)
        assert_int_equal(ask(served.client, "SRANDMEMBER 0 1000")->count, count);
    assert_int_equal(ask(served.client, "SPOP 0 1000")->count, count);
    expect(served.client, "EXISTS 0", "0");
    served_finish(served);
}

static void the_default_is_told_as_a_number_and_not_written_down(void **state)
{
    (void)state;
    struct instance *node = venn_prepare("");
    node->file = test_file("venn.conf", SLICE("maxmemory 0\n"));
    node_start(node);
    struct served served = {node, node_connect(node)};
    expect(served.client, "CONFIG GET maxmemory", "[maxmemory, '0']");
    expect(served.client, "CONFIG SET maxmemory auto", "OK");
    long long limit = info_integer(served.client, "maxmemory");
    assert_in_range(limit, MIB, info_integer(served.client, "total_system_memory"));
    expect(served.client, "CONFIG GET maxmemory", test_format("[maxmemory, '%lld']", limit));
    expect(served.client, "CONFIG REWRITE", "OK");
    assert_contains((const char *)test_read(node->file).data, "maxmemory auto\n");
    served_finish(served);
}

static void await_replication_info(const struct served *replica, const char *part)
{
    WAIT_UNTIL(strstr(response_text(ask(replica->client, "INFO replication")), part));
}

static void a_replica_stops_following_when_it_has_no_more_memory(void **state)
{
    (void)state;
    struct served replica = start_limited(SMALL_DATA_SEGMENT, "--maxmemory 1mb"), primary = served_start("");
    const char *follow = test_format("REPLICAOF 127.0.0.1 %d", primary.node->port);
    expect(replica.client, follow, "OK");
    await_replication_info(&replica, "master_link_status:up");
    for (int key = 0; key < 130; key++)
        expect(primary.client, test_format("SET %d <bytes 1000000>", key), "OK");
    await_replication_info(&replica, "master_link_error:this server has");
    assert_contains(node_log(replica.node), "no memory for more");
    assert_in_range(ask_integer(replica.client, "DBSIZE"), 40, 100);
    expect(replica.client, "SAVE", "OK");
    served_finish(replica);

    replica = start_limited(SMALL_DATA_SEGMENT, "");
    expect(replica.client, "SET own data", "OK");
    expect(replica.client, follow, "OK");
    await_replication_info(&replica, "no memory for a copy");
    expect(replica.client, "GET own", "data");
    served_finish(replica);
    served_finish(primary);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(growth_is_refused_under_a_limit_and_snapshots_still_work,
                                  SMALL_ADDRESS_SPACE),
        cmocka_unit_test_prestate(growth_is_refused_under_a_limit_and_snapshots_still_work,
                                  SMALL_DATA_SEGMENT),
        cmocka_unit_test(room_is_kept_for_the_snapshot_of_a_long_member),
        cmocka_unit_test(one_command_cannot_go_far_past_maxmemory),
        cmocka_unit_test(no_request_reply_or_script_takes_the_process_down),
        cmocka_unit_test(many_small_copies_in_one_block_do_not_take_the_process_down),
        cmocka_unit_test(a_whole_set_is_picked_with_little_memory),
        cmocka_unit_test(the_default_is_told_as_a_number_and_not_written_down),
        cmocka_unit_test(a_replica_stops_following_when_it_has_no_more_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
