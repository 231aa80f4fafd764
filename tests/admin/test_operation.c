/* The operator's commands, against the real server. */
#include "tests/support/servers.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static struct instance *node_of(void **state)
{
    return ((struct served *)*state)->node;
}

static void config_set_takes_all_or_nothing(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "CONFIG SET MaxClients 50 zset-max-ziplist-entries 2", "OK");
    expect(client, "CONFIG GET zset-max-*-entries MAXCLIENTS maxcli*",
           "[maxclients, '50', zset-max-listpack-entries, '2', zset-max-ziplist-entries, '2']");
    expect(client, "ZADD z <pairs 3>", "3");
    expect(client, "OBJECT ENCODING z", "skiplist");
    expect(client, "CONFIG SET maxclients 60 maxmemory lots",
           "error 'maxmemory') - argument must be a memory");
    expect(client, "CONFIG SET maxclients 60 maxclients 70", "error duplicate parameter");
    expect(client, "CONFIG SET maxclients 60 nonsense 1", "error Unknown option");
    expect(client, "CONFIG SET maxclients 60 timeout", "error syntax error");
    expect(client, "CONFIG GET maxclients", "[maxclients, '50']");
    expect(client, "CONFIG REWRITE", "error without a config file");
}

static void config_moves_no_file_and_tells_no_lie(void **state)
{
    struct remote *client = served_afresh(state);
    static const char *const refused[] = {"dir", "dbfilename", "logfile", "pidfile", "unixsocket", "include"};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        expect(client, test_format("CONFIG SET %s %s", refused[i], test_directory()), "error CONFIG SET");
    expect(client, "CONFIG SET appendonly no", "error no meaning");
    expect(client, "CONFIG SET maxmemory-policy allkeys-lru", "error no meaning");
    expect(client, "CONFIG SET appendonly yes maxmemory-policy noeviction hz 100", "OK");
    expect(client, "CONFIG GET save append*", "[save, '300 1', appendonly, yes, appendfsync, always]");
    expect(client, "CONFIG SET sync everysec snapshot-interval 0", "OK");
    expect(client, "CONFIG GET save appendfsync", "[save, '', appendfsync, everysec]");
    expect(client, "CONFIG SET sync always save '60 1'", "OK");
    expect(client, "CONFIG GET snapshot-interval", "[snapshot-interval, '60']");
    expect(client, "CONFIG SET save '900 1 60 1'", "error no meaning");
    expect(client, "CONFIG SET save ''", "OK");
    expect(client, "CONFIG GET snapshot-interval appendonly", "[snapshot-interval, '0', appendonly, yes]");
}

static void config_gives_the_thresholds_that_hold(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "CONFIG SET hash-max-listpack-entries 1", "OK");
    assert_contains(node_log(((struct served *)*state)->node),
                    "Ignoring CONFIG SET hash-max-listpack-entries");
    expect(client, "CONFIG GET hash-max-listpack-*", "[*, '128', *, '64']");
    expect(client, "HSET many <pairs 128>", "128");
    expect(client, "HSET long f <bytes 64>", "1");
    expect(client, "OBJECT ENCODING many", "listpack");
    expect(client, "OBJECT ENCODING long", "listpack");
    expect(client, "HSET many one more", "1");
    expect(client, "HSET long f <bytes 65>", "0");
    expect(client, "OBJECT ENCODING many", "hashtable");
    expect(client, "OBJECT ENCODING long", "hashtable");
    assert_contains(response_text(&ask(client, "OBJECT HELP")->items[0]), "OBJECT <subcommand>");
}

static void info_counts_what_happened(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "CONFIG RESETSTAT", "OK");
    int64_t lsn = info_integer(client, "log_last_lsn"), memory = info_integer(client, "used_memory");
    expect(client, "SADD s <names 20000>", "20000");
    expect(client, "SET t v EX 100", "OK");
    expect(client, "SADD t x", "error WRONGTYPE");
    expect(client, "SADD t", "error wrong number");
    assert_contains(info_text(client, "db0"), "keys=2,expires=1,avg_ttl=");
    assert_contains(info_text(client, "cmdstat_sadd"), "calls=2,");
    assert_contains(info_text(client, "cmdstat_sadd"), "rejected_calls=1,failed_calls=1");
    assert_string_equal(info_text(client, "errorstat_WRONGTYPE"), "count=1");
    assert_int_equal(info_integer(client, "log_durable_lsn"), lsn + 2);
    assert_true(info_integer(client, "used_memory") > memory + 100000);
    assert_in_range(ask_integer(client, "MEMORY USAGE s SAMPLES 0"), 100000, 2000000);
    expect(client, "MEMORY USAGE none", "null");
    assert_int_equal(strlen(info_text(client, "run_id")), 40);
    assert_null(strstr(response_text(ask(client, "INFO")), "cmdstat_"));
    assert_string_equal(response_text(ask(client, "INFO CLUSTER nonsense")),
                        "# Cluster\r\ncluster_enabled:0\r\n");
}

static void info_counts_the_keys_that_reads_look_for(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "CONFIG RESETSTAT", "OK");
    expect(client, "SADD s <names 50000>", "50000");
    expect(client, "SET k v", "OK");
    expect(client, "INCR n", "1");
    expect(client, "MGET k none n", "[v, null, '1']");
    expect(client, "SUNIONCARD 3 s s none", "50000");
    expect(client, "EVAL_RO \"return redis.call('exists', 'k', 'none')\" 0", "1");
    assert_int_equal(info_integer(client, "keyspace_hits"), 5);
    assert_int_equal(info_integer(client, "keyspace_misses"), 3);
}

static void expect_mean_ttl(struct remote *client, int64_t seconds)
{
    const char *field = strrchr(info_text(client, "db0"), '=');
    assert_non_null(field);
    assert_in_range(strtoll(field + 1, NULL, 10), MAX(seconds - 100, 0) * 1000, seconds * 1000);
}

static void info_gives_the_mean_time_to_live(void **state)
{
    struct served *served = *state;
    struct remote *client = served_afresh(state);
    expect(client, "MSET a 1 b 2 c 3", "OK");
    expect_mean_ttl(client, 0);
    expect(client, "EXPIRE a 1000", "1");
    expect(client, "EXPIRE b 9000", "1");
    expect(client, "EXPIRE b 3000", "1");
    expect_mean_ttl(client, 2000);
    expect(client, "SAVE", "OK");
    node_crash_and_restart(served->node, &served->client);
    expect_mean_ttl(served->client, 2000);
    expect(served->client, "DEL a", "1");
    expect_mean_ttl(served->client, 3000);
}

static void save_replies_once_the_snapshot_exists(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "SADD s <names 1000>", "1000");
    assert_true(info_integer(client, "rdb_changes_since_last_save") > 0);
    post(client, "SAVE");
    post(client, "PING");
    expect_next(client, "OK");
    expect_next(client, "PONG");
    assert_int_equal(info_integer(client, "rdb_changes_since_last_save"), 0);
    assert_int_equal(info_integer(client, "snapshot_lsn"), info_integer(client, "log_last_lsn"));
    assert_int_equal(ask_integer(client, "LASTSAVE"), info_integer(client, "rdb_last_save_time"));

    expect(client, "SADD s another", "1");
    expect(client, "BGSAVE", "'Background saving started'");
    WAIT_UNTIL(info_integer(client, "rdb_bgsave_in_progress") == 0);
    assert_int_equal(info_integer(client, "snapshot_lsn"), info_integer(client, "log_last_lsn"));
}

static void slowlog_is_short_and_bounded(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "CONFIG SET slowlog-log-slower-than 0 slowlog-max-len 2", "OK");
    expect(client, "CLIENT SETNAME me", "OK");
    expect(client, "SADD s <bytes 130> <ints 40>", "41");
    struct response *words = &ask(client, "SLOWLOG GET 1")->items[0].items[3];
    assert_int_equal(words->count, 32);
    assert_contains(response_text(&words->items[2]), "... (2 more bytes)");
    assert_string_equal(response_text(&words->items[31]), "... (12 more arguments)");
    expect(client, "SLOWLOG LEN", "2");
    expect(client, "SLOWLOG GET -1",
           "[[*, *, *, [SLOWLOG, LEN], *, me], [*, *, *, [SLOWLOG, GET, '1'], *, me]]");
    expect(client, "CONFIG SET slowlog-log-slower-than -1", "OK");
    expect(client, "SLOWLOG RESET", "OK");
    expect(client, "SLOWLOG GET", "[]");
}

static void assert_monitored(struct remote *monitor, const char *line)
{
    assert_contains(response_text(next_response(monitor)), line);
}

static void monitor_and_slowlog_show_no_secret(void **state)
{
    struct remote *client = served_afresh(state), *monitor = node_connect(node_of(state));
    expect(monitor, "MONITOR", "OK");
    expect(client, "CONFIG SET slowlog-log-slower-than 0 slowlog-max-len 9 masterauth hunter2", "OK");
    expect(client, "CONFIG SET requirepass hunter2", "OK");
    expect(client, "AUTH hunter2", "OK");
    expect(client, "HELLO 2 AUTH default hunter2", "*");
    expect(client, "CONFIG SET requirepass ''", "OK");
    expect(client, "EVAL 'return redis.call(\"sadd\", \"s\", ARGV[1])' 0 '\\r\\n\\xff'", "1");
    assert_monitored(monitor, "] \"AUTH\" \"(redacted)\"");
    assert_monitored(monitor, "] \"HELLO\" \"2\" \"AUTH\" \"(redacted)\" \"(redacted)\"");
    assert_monitored(monitor, "] \"eval\" \"return redis.call(\\\"sadd");
    assert_monitored(monitor, " [0 lua] \"sadd\" \"s\" \"\\r\\n\\xff\"");

    struct buffer slowlog = {0};
    response_describe(ask(client, "SLOWLOG GET"), &slowlog);
    assert_contains((const char *)slowlog.data, "masterauth");
    assert_null(strstr((const char *)slowlog.data, "hunter2"));
    assert_null(strstr(node_log(node_of(state)), "hunter2"));
    buffer_free(&slowlog);
    remote_close(monitor);
}

static void command_finds_keys_and_arguments(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "COMMAND GETKEYS ZUNIONSTORE d 2 a b WEIGHTS 1 2", "[d, a, b]");
    expect(client, "COMMAND GETKEYS EVAL x 0", "[]");
    expect(client, "COMMAND GETKEYS MEMORY USAGE k", "[k]");
    expect(client, "COMMAND GETKEYS PING x", "error no key arguments");
    expect(client, "COMMAND GETKEYS SINTERCARD 3 a", "error Invalid arguments");
    expect(client, "COMMAND LIST FILTERBY PATTERN config|re*", "~['config|rewrite', 'config|resetstat']");
    expect(client, "COMMAND INFO nonsense config|get",
           "[null, ['config|get', -3, *, 0, 0, 0, *, *, [], []]]");
    int64_t count = ask_integer(client, "COMMAND COUNT");
    assert_int_equal(ask(client, "COMMAND")->count, count);
    assert_int_equal(ask(client, "COMMAND DOCS")->count, 2 * count);
    assert_contains(response_text(&ask(client, "SLOWLOG HELP")->items[1]), "GET [count]");
}

/* Cluster-aware proxies and clients route by these. */
static void arities_and_key_positions_are_redis_own(void **state)
{
    struct instance *redis = redis_start("");
    struct remote *oracle = node_connect(redis);
    const struct response *ours = ask(served_afresh(state), "COMMAND");
    size_t compared = 0;
    for (const struct response *row = ours->items; row < ours->items + ours->count; row++) {
        const struct response *theirs = ask(oracle, "COMMAND INFO %s", response_text(row->items))->items;
        static const size_t fields[] = {1, 3, 4, 5};
        /* ZRANK and ZREVRANK have an option more in 7.2 than in the oracle. */
        if (theirs->kind == RESPONSE_NIL || strstr("zrank zrevrank", response_text(row->items)))
            continue;
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            if (row->items[fields[i]].integer != theirs->items[fields[i]].integer)
                FAIL("%s differs in field %zu", response_text(row->items), fields[i]);
        compared++;
    }
    assert_true(compared > 100);
    remote_close(oracle);
    node_finish(redis);
}

static void assert_notified(int listener, const char *state)
{
    char message[64] = {0};
    WAIT_UNTIL(recv(listener, message, sizeof message - 1, MSG_DONTWAIT) > 0);
    assert_string_equal(message, state);
}

static void a_service_starts_from_a_file_and_reports_to_its_manager(void **state)
{
    (void)state;
    const char *directory = test_directory(), *pid_file = test_format("%s/pid", directory);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/notify", directory);
    int listener = socket(AF_UNIX, SOCK_DGRAM, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof address), 0);

    struct instance *node =
        venn_prepare(test_format("--pidfile %s --logfile %s/none/log", pid_file, directory));
    node->file = test_file("venn.conf", SLICE("save 900 1\nSAVE 60 100\nmaxclients 20\n"));
    node->environment = LIST(test_format("NOTIFY_SOCKET=%s", address.sun_path));
    node_start(node);
    assert_notified(listener, "READY=1");
    assert_int_equal(strtol((const char *)test_read(pid_file).data, NULL, 10), node->pid);
    const char *named = strstr(node_log(node), "Ignoring save,");
    assert_true(named && !strstr(named + 1, "Ignoring"));

    struct remote *client = node_connect(node);
    expect(client, "CONFIG SET maxclients 30", "OK");
    expect(client, "CONFIG REWRITE", "OK");
    expect(client, "SADD s a", "1");
    expect(client, "SHUTDOWN SAVE NOSAVE", "error syntax error");
    post(client, "SHUTDOWN NOSAVE");
    expect_closed(client);
    assert_int_equal(node_wait(node), 0);
    assert_notified(listener, "STOPPING=1");
    assert_int_not_equal(access(pid_file, F_OK), 0);
    remote_close(client);

    node_start(node);
    client = node_connect(node);
    expect(client, "CONFIG GET maxclients", "[maxclients, '30']");
    expect(client, "SMEMBERS s", "[a]");
    remote_close(client);
    node_finish(node);
    close(listener);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(config_set_takes_all_or_nothing),
        cmocka_unit_test(config_moves_no_file_and_tells_no_lie),
        cmocka_unit_test(config_gives_the_thresholds_that_hold),
        cmocka_unit_test(info_counts_what_happened),
        cmocka_unit_test(info_counts_the_keys_that_reads_look_for),
        cmocka_unit_test(info_gives_the_mean_time_to_live),
        cmocka_unit_test(save_replies_once_the_snapshot_exists),
        cmocka_unit_test(slowlog_is_short_and_bounded),
        cmocka_unit_test(monitor_and_slowlog_show_no_secret),
        cmocka_unit_test(command_finds_keys_and_arguments),
        cmocka_unit_test(arities_and_key_positions_are_redis_own),
        cmocka_unit_test(a_service_starts_from_a_file_and_reports_to_its_manager),
    };
    return cmocka_run_group_tests(tests, served_setup, served_teardown);
}
