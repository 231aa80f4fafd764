/* CLIENT PAUSE, and the server's own pause. A request is known to wait when INFO counts its client. */
#include "tests/server/crowd.h"

#include "base/memory.h"
#include "server/commands/server_table.h"
#include "server/session/pause.h"

#define PAUSE_LONG "CLIENT PAUSE 3600000 WRITE"
#define NO_WRITES "\"#!lua flags=no-writes\\nreturn redis.call('get', 'k')\""

static void begin_block(struct remote *client, const char *const *lines)
{
    expect(client, "MULTI", "OK");
    for (; *lines; lines++)
        expect(client, *lines, "QUEUED");
}

static void run_block(struct remote *client, const char *const *lines)
{
    begin_block(client, lines);
    expect(client, "EXEC", "*");
}

static void expect_blocked(struct crowd *crowd, int count)
{
    WAIT_UNTIL(info_integer(crowd->admin, "blocked_clients") == count);
}

static void writes_wait_and_then_run_in_order(void **state)
{
    struct crowd *crowd = *state;
    struct remote **clients = crowd->clients;
    begin_block(clients[3], LIST("RPUSH q block"));
    expect(crowd->admin, PAUSE_LONG, "OK");
    crowd_block(crowd, 2, "RPUSH q first");
    post(clients[2], "ECHO behind");
    crowd_block(crowd, 0, "EVAL \"return redis.call('rpush', 'q', 'script')\" 0");
    crowd_block(crowd, 3, "EXEC");
    crowd_block(crowd, 4, "PUBLISH channel text");
    expect(clients[5], "MULTI", "OK");
    crowd_block(crowd, 5, "RPOP q");
    crowd_block(crowd, 1, "SET long <bytes 500000>");
    expect(crowd->admin, "DBSIZE", "0");
    assert_contains(response_text(ask(crowd->admin, "CLIENT LIST")), "flags=xb ");

    /* They come before the next request of the client that ends the pause. */
    post_bytes(crowd->admin, SLICE("CLIENT UNPAUSE\r\nLLEN q\r\n"));
    expect_bytes(crowd->admin, SLICE("+OK\r\n:3\r\n"));
    expect_next(clients[2], "1");
    expect_next(clients[2], "behind");
    expect_next(clients[0], "2");
    expect_next(clients[3], "[3]");
    expect_next(clients[1], "OK");
    expect_next(clients[4], "0");
    expect_next(clients[5], "QUEUED");
    expect(crowd->admin, "STRLEN long", "500000");
    expect(clients[5], "DISCARD", "OK");
    expect_blocked(crowd, 0);
}

static void reads_and_errors_do_not_wait(void **state)
{
    struct crowd *crowd = *state;
    struct remote *client = crowd->clients[0];
    expect(client, "SET k value", "OK");
    const char *digest = test_format("%s", response_text(ask(client, "SCRIPT LOAD " NO_WRITES)));
    expect(client, PAUSE_LONG, "OK");
    expect(client, "GET k", "value");
    expect(client, "EVAL_RO \"return redis.call('get', 'k')\" 0", "value");
    expect(client, "EVAL " NO_WRITES " 0", "value");
    begin_block(client, LIST("GET k", test_format("EVALSHA %s 0", digest)));
    expect(client, "EXEC", "[value, value]");
    expect(client, "SAVE", "OK");
    expect(client, "SET k", "error ERR wrong number of arguments");
    expect(client, "EVAL", "error ERR wrong number of arguments");
    crowd_block(crowd, 1, "EVAL \"#!lua\\nreturn 1\" 0");
    crowd_block(crowd, 2, "EVAL \"#!lua flags=no-writes,unknown\\nreturn 1\" 0");
    crowd_block(crowd, 3, "EVALSHA unknown 0");
}

/* The requests arrive with the pause, so they are held however slow the machine is. */
static void a_pause_of_all_holds_reads_until_it_runs_out(void **state)
{
    struct crowd *crowd = *state;
    int64_t began_ns = clock_steady_ns();
    crowd_freeze(crowd);
    post(crowd->admin, "CLIENT PAUSE 200");
    post(crowd->clients[0], "CLIENT UNPAUSE");
    post(crowd->clients[1], "PING");
    crowd_thaw(crowd);
    expect_next(crowd->clients[1], "PONG");
    assert_true(clock_steady_ns() - began_ns >= 200 * NS_PER_MS);
    expect_next(crowd->clients[0], "OK");
}

static void a_second_pause_neither_shortens_nor_loosens_the_first(void **state)
{
    struct crowd *crowd = *state;
    expect(crowd->admin, PAUSE_LONG, "OK");
    expect(crowd->admin, "CLIENT PAUSE 0 WRITE", "OK");
    crowd_block(crowd, 0, "SET k v");
    run_block(crowd->admin, LIST("CLIENT PAUSE 0 ALL", PAUSE_LONG));
    post(crowd->clients[1], "PING");
    expect(crowd->clients[2], "AUTH password", "error ERR");
    expect_silence(crowd->clients[1], 50);
}

static void a_request_that_is_let_go_may_pause_the_rest_again(void **state)
{
    struct crowd *crowd = *state;
    begin_block(crowd->clients[1], LIST("INCR n", PAUSE_LONG));
    expect(crowd->admin, PAUSE_LONG, "OK");
    for (size_t i = 0; i < 4; i++)
        crowd_block(crowd, i, i == 1 ? "EXEC" : "INCR n");
    expect(crowd->admin, "CLIENT UNPAUSE", "OK");
    expect_next(crowd->clients[1], "[2, OK]");
    expect(crowd->admin, "GET n", "'2'");
    expect(crowd->admin, "CLIENT UNPAUSE", "OK");
    expect_next(crowd->clients[2], "3");
    expect_next(crowd->clients[3], "4");
}

static void a_client_that_has_gone_is_forgotten(void **state)
{
    struct crowd *crowd = *state;
    const char *id = test_format("%d", (int)ask_integer(crowd->clients[1], "CLIENT ID"));
    expect(crowd->admin, PAUSE_LONG, "OK");
    for (size_t i = 0; i < 3; i++)
        crowd_block(crowd, i, "INCR n");
    crowd_hang_up(crowd, 0);
    expect_blocked(crowd, 2);
    expect(crowd->admin, test_format("CLIENT UNBLOCK %s", id), "0");
    run_block(crowd->admin, LIST(test_format("CLIENT KILL ID %s", id), "CLIENT UNPAUSE"));
    expect_next(crowd->clients[2], "1");
    expect_closed(crowd->clients[1]);
}

static void expiry_is_hidden_and_not_logged(void **state)
{
    struct crowd *crowd = *state;
    struct remote *client = crowd->admin;
    run_block(client, LIST("SET key v PX 1", "SET unread v PX 1", "SADD s brief lasting",
                           "SPEXPIRE s 1 MEMBERS 1 brief", PAUSE_LONG));
    int64_t lsn = info_integer(client, "log_last_lsn");
    expect_eventually(client, "EXISTS key", "0");
    expect(client, "SMEMBERS s", "[lasting]");
    expect(client, "KEYS *", "[s]");
    assert_int_equal(info_integer(client, "log_last_lsn"), lsn);
    crowd_block(crowd, 0, "SADD s brief");
    expect(client, "CLIENT UNPAUSE", "OK");
    expect_next(crowd->clients[0], "1");
    expect_eventually(client, "DBSIZE", "1");
    node_crash_and_restart(crowd->node, &crowd->admin);
    expect(crowd->admin, "SMEMBERS s", "~[brief, lasting]");
}

static void a_blocked_client_takes_nothing_but_may_time_out(void **state)
{
    struct crowd *crowd = *state;
    crowd_block(crowd, 0, "BZPOPDUE due 0");
    crowd_block(crowd, 1, "BLPOP q 0");
    crowd_freeze(crowd);
    post(crowd->clients[2], "BLPOP q 0.05");
    post_bytes(crowd->admin, SLICE("MULTI\r\nZADD due 1 m\r\nRPUSH q a b\r\n" PAUSE_LONG "\r\nEXEC\r\n"));
    crowd_thaw(crowd);
    expect_bytes(crowd->admin, SLICE("+OK\r\n+QUEUED\r\n+QUEUED\r\n+QUEUED\r\n*3\r\n:1\r\n:2\r\n+OK\r\n"));
    expect_bytes(crowd->clients[2], SLICE("*-1\r\n"));
    expect(crowd->admin, "ZCARD due", "1");
    crowd_block(crowd, 3, "LPOP q");
    expect(crowd->admin, "CLIENT UNPAUSE", "OK");
    expect_next(crowd->clients[0], "[m, '1']");
    expect_next(crowd->clients[1], "[q, a]");
    expect_next(crowd->clients[3], "b");
}

static void a_job_finishes_but_the_writer_behind_it_waits(void **state)
{
    struct crowd *crowd = *state = crowd_gather(venn_start_stepping(""));
    expect(crowd->admin, "SADD a <names 60000>", "60000");
    crowd_freeze(crowd);
    post(crowd->clients[0], "ZUNIONSTORE z 2 a a");
    post(crowd->clients[1], "DEL z");
    post(crowd->admin, PAUSE_LONG);
    crowd_thaw(crowd);
    expect_next(crowd->admin, "OK");
    expect_next(crowd->clients[0], "60000");
    expect_blocked(crowd, 1);
    expect(crowd->admin, "ZCARD z", "60000");
    expect(crowd->admin, "CLIENT UNPAUSE", "OK");
    expect_next(crowd->clients[1], "1");
}

static void follow(struct remote *client, const struct instance *primary)
{
    expect(client, test_format("REPLICAOF 127.0.0.1 %d", primary->port), "OK");
    WAIT_UNTIL(strcmp(info_text(client, "master_link_status"), "up") == 0);
}

static void a_write_is_judged_by_the_role_at_the_end(void **state)
{
    struct crowd *crowd = *state;
    struct served primary = served_start("");
    begin_block(crowd->clients[1], LIST("SET k v"));
    expect(crowd->clients[2], "MULTI", "OK");
    expect(crowd->admin, PAUSE_LONG, "OK");
    crowd_block(crowd, 0, "SET k v");
    crowd_block(crowd, 1, "EXEC");
    crowd_block(crowd, 2, "SET k v");
    follow(crowd->admin, primary.node);
    expect(crowd->clients[3], "SET k v", "error READONLY");
    expect_blocked(crowd, 3);
    expect(crowd->admin, "CLIENT UNPAUSE", "OK");
    expect_next(crowd->clients[0], "error READONLY");
    expect_next(crowd->clients[1], "error EXECABORT");
    expect_next(crowd->clients[2], "error READONLY");
    expect(crowd->clients[2], "EXEC", "error EXECABORT");
    served_finish(primary);
}

static void a_pause_outlasts_a_full_copy_from_a_paused_primary(void **state)
{
    struct crowd *crowd = *state;
    struct served primary = served_start("--requirepass secret");
    expect(primary.client, "AUTH secret", "OK");
    run_block(primary.client, LIST("SET kept v", "SET brief v PX 1", "CLIENT PAUSE 3600000 ALL"));
    expect(crowd->admin, "CONFIG SET masterauth secret", "OK");
    expect(crowd->admin, PAUSE_LONG, "OK");
    crowd_block(crowd, 0, "APPEND kept w");
    follow(crowd->admin, primary.node);
    expect_eventually(crowd->admin, "GET kept", "v");
    assert_contains(node_log(crowd->node), "Loaded the primary's copy");

    expect(crowd->admin, "REPLICAOF NO ONE", "OK");
    WAIT_UNTIL(strcmp(info_text(crowd->admin, "role"), "master") == 0);
    expect_eventually(crowd->admin, "EXISTS brief", "0");
    expect(crowd->admin, "DBSIZE", "2");
    expect(crowd->admin, "CLIENT UNPAUSE", "OK");
    expect_next(crowd->clients[0], "2");
    served_finish(primary);
}

static bool holds(struct client *client, const char *name)
{
    struct slice word = slice_of_text(name);
    struct request request = {
        .entry = command_table_find(client->server->commands, &word, 1), .words = &word, .count = 1};
    pause_update(client->server);
    return pause_holds(client, &request);
}

static void the_servers_own_pause_holds_only_writes_in_either_role(void **state)
{
    (void)state;
    struct server *server = memory_zeroed(1, sizeof *server);
    struct replication replication = {.pauses_writes = true};
    struct client client = {.server = server};
    server->replication = &replication;
    server->commands = server_create_command_table();
    assert_true(holds(&client, "set"));
    assert_false(holds(&client, "get") || holds(&client, "publish"));
    pause_begin(server, PAUSE_WRITES, 1);
    assert_true(holds(&client, "publish"));
    pause_end(server);
    assert_false(holds(&client, "publish"));
    replication.role.primary = (struct endpoint){"primary", 1};
    assert_true(holds(&client, "set"));
    replication = (struct replication){0};
    assert_false(holds(&client, "set"));
    command_table_destroy(server->commands);
    memory_free(server);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        crowd_test(writes_wait_and_then_run_in_order),
        crowd_test(reads_and_errors_do_not_wait),
        crowd_test(a_pause_of_all_holds_reads_until_it_runs_out),
        crowd_test(a_second_pause_neither_shortens_nor_loosens_the_first),
        crowd_test(a_request_that_is_let_go_may_pause_the_rest_again),
        crowd_test(a_client_that_has_gone_is_forgotten),
        crowd_test(expiry_is_hidden_and_not_logged),
        crowd_test(a_blocked_client_takes_nothing_but_may_time_out),
        cmocka_unit_test_teardown(a_job_finishes_but_the_writer_behind_it_waits, crowd_teardown),
        crowd_test(a_write_is_judged_by_the_role_at_the_end),
        crowd_test(a_pause_outlasts_a_full_copy_from_a_paused_primary),
        cmocka_unit_test(the_servers_own_pause_holds_only_writes_in_either_role),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
