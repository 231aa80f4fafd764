#include "server/config/setting_table.h"

#include "base/require.h"
#include "base/threads/worker_pool.h"
#include "server/config/setting_types_internal.h"

#define FIELD(member) offsetof(struct settings, member), sizeof(((struct settings *)0)->member)
#define NOT_EMPTY .least = 1

_Static_assert(sizeof(size_t) == sizeof(int64_t), "the encoding limits are read as 64-bit numbers");

const struct setting setting_table[] = {
    {{"dir"},
     &path_setting,
     FIELD(dir),
     NOT_EMPTY,
     .flags = SETTING_FIXED,
     .initial = "./venn-data",
     .help = "The data directory. It is created if it is missing."},
    {{"bind"},
     &addresses_setting,
     FIELD(bind),
     NOT_EMPTY,
     .flags = SETTING_FIXED,
     .initial = "127.0.0.1",
     .help = "IPv4 and IPv6 addresses to listen on. `*` and `::*` are all of each; one that starts with `-` "
             "may be unavailable."},
    {{"port"},
     &integer_setting,
     FIELD(port),
     .most = UINT16_MAX,
     .flags = SETTING_FIXED,
     .initial = "6379",
     .help = "The TCP port, or 0 for none."},
    {{"tcp-backlog"},
     &integer_setting,
     FIELD(tcp_backlog),
     .most = INT_MAX,
     .flags = SETTING_FIXED,
     .initial = "4096",
     .help = "Connections that may wait to be accepted."},
    {{"unixsocket"},
     &path_setting,
     FIELD(unixsocket),
     .flags = SETTING_FIXED,
     .help = "A Unix socket to listen on."},
    {{"unixsocketperm"},
     &mode_setting,
     FIELD(unixsocket_mode),
     .most = 0777,
     .flags = SETTING_FIXED,
     .initial = "700",
     .help = "The permissions of that socket, in octal."},
    {{"requirepass"},
     &text_setting,
     FIELD(requirepass),
     .flags = SETTING_SECRET,
     .help = "The password for AUTH. Without one, only loopback and Unix-socket clients are served."},
    {{"logfile"},
     &path_setting,
     FIELD(logfile),
     .flags = SETTING_FIXED,
     .help = "A file to append the log to, in place of standard error."},
    {{"pidfile"},
     &path_setting,
     FIELD(pidfile),
     .flags = SETTING_FIXED,
     .help = "A file that holds the process id while the server is ready."},

    {{"sync"},
     &sync_setting,
     FIELD(engine.sync_every_second),
     .help = "`always` holds each reply until its writes are on disk. With `everysec` a crash can lose the "
             "last second of writes."},
    {{"snapshot-interval"},
     &duration_setting,
     FIELD(engine.snapshot_interval_ms),
     .most = INT_MAX,
     .help = "Time between snapshots while the data changes, or 0 for none by the clock."},
    {{"history"},
     &duration_setting,
     FIELD(engine.history_ms),
     .most = INT_MAX,
     .help = "How far back the data can be rewound, or 0 to keep no history."},
    {{"history-max-size"},
     &size_setting,
     FIELD(engine.history_max_size),
     .most = INT64_MAX,
     .help = "The most disk space that history may take."},

    {{"maxmemory"},
     &max_memory_setting,
     FIELD(max_memory),
     .most = INT64_MAX,
     .initial = "auto",
     .help = "Past this, commands that add data are refused; nothing is evicted. `auto` is what the process "
             "may use, less a margin. 0 is no limit of any kind."},
    {{"worker-threads"},
     &integer_setting,
     FIELD(engine.worker_count),
     .most = WORKER_LIMIT,
     .initial = "0",
     .help = "The threads that compute heavy commands. 0 is one for each core that the process may use."},
    {{"maxclients"},
     &integer_setting,
     FIELD(max_clients),
     .least = 1,
     .most = INT_MAX,
     .initial = "10000",
     .help = "The most connections at one time."},
    {{"timeout"},
     &duration_setting,
     FIELD(idle_timeout_ms),
     .most = INT_MAX,
     .initial = "0",
     .help = "Closes a connection that has been idle this long, or 0 for never."},
    {{"tcp-keepalive"},
     &duration_setting,
     FIELD(keepalive_ms),
     .most = INT16_MAX,
     .initial = "300",
     .help = "Silence after which a new connection's peer is probed, or 0 for never."},
    {{"proto-max-bulk-len"},
     &size_setting,
     FIELD(max_argument_size),
     .least = MIB,
     .most = 512 * MIB,
     .initial = "512mb",
     .help = "The largest argument."},
    {{"maxmemory-clients"},
     &size_setting,
     FIELD(max_client_memory),
     .most = INT64_MAX,
     .initial = "2gb",
     .help = "The most that all clients' buffers may hold together, or 0 for no limit. Past it the largest "
             "are closed."},
    {{"client-query-buffer-limit"},
     &size_setting,
     FIELD(max_request_size),
     .least = MIB,
     .most = INT64_MAX,
     .initial = "1gb",
     .help = "The largest request, and the most that one MULTI may queue."},
    {{"client-output-buffer-limit"},
     &output_limits_setting,
     FIELD(output_limits),
     .most = INT_MAX,
     .initial = "normal 1gb 0 0 replica 256mb 64mb 60 pubsub 32mb 8mb 60",
     .help =
         "Drops a client of that class (`normal`, `replica` or `pubsub`) whose unsent output passes HARD, "
         "or stays past SOFT for DURATION. 0 turns either off."},

    {{"set-max-intset-entries"},
     &size_setting,
     FIELD(engine.limits.set_intset_entries),
     .most = INT64_MAX,
     .help = "The most members of a set that is kept as an intset. Above 16384 it acts as 16384."},
    {{"zset-max-listpack-entries", "zset-max-ziplist-entries"},
     &size_setting,
     FIELD(engine.limits.zset_ziplist_entries),
     .most = INT64_MAX,
     .help = "The most members of a sorted set that is kept as a ziplist, which also ends at 128 KiB."},
    {{"zset-max-listpack-value", "zset-max-ziplist-value"},
     &size_setting,
     FIELD(engine.limits.zset_ziplist_value),
     .most = INT64_MAX,
     .help = "The longest member of a sorted set that is kept as a ziplist. Above 127 it acts as 127."},

    {{"slowlog-log-slower-than"},
     &integer_setting,
     FIELD(slowlog_threshold_us),
     .least = -1,
     .most = INT64_MAX,
     .initial = "10000",
     .help = "Microseconds from which a command goes in SLOWLOG, or -1 for none."},
    {{"slowlog-max-len"},
     &integer_setting,
     FIELD(slowlog_max_length),
     .most = INT_MAX,
     .initial = "128",
     .help = "The entries that SLOWLOG keeps."},
    {{"busy-reply-threshold", "lua-time-limit"},
     &integer_setting,
     FIELD(script_busy_ms),
     .most = INT_MAX,
     .initial = "5000",
     .help = "Milliseconds that a script runs before other clients get BUSY and may kill it, or 0 for ever."},
    {{"script-max-memory"},
     &size_setting,
     FIELD(script_max_memory),
     .least = MIB,
     .most = INT64_MAX,
     .initial = "256mb",
     .help = "The most memory that Lua may hold."},

    {{"replicaof", "slaveof"},
     &endpoint_setting,
     FIELD(replicaof),
     .least = 1,
     .most = UINT16_MAX,
     .flags = SETTING_FIXED,
     .help = "The primary to follow. The REPLICAOF command changes it."},
    {{"masterauth", "primaryauth"},
     &text_setting,
     FIELD(masterauth),
     .flags = SETTING_SECRET,
     .help = "The primary's password."},
    {{"sync-replicas"},
     &sync_replicas_setting,
     FIELD(sync_replicas),
     .most = INT16_MAX,
     .initial = "majority",
     .help = "Who must have a write on disk before its reply: a `majority` of the group, which no failover "
             "can lose; with `auto` the replicas that are caught up; or that many replicas."},
    {{"min-replicas-to-write", "min-slaves-to-write"},
     &integer_setting,
     FIELD(min_replicas),
     .most = INT_MAX,
     .initial = "0",
     .help = "Writes are refused while fewer replicas are in step and have answered lately."},
    {{"min-replicas-max-lag", "min-slaves-max-lag"},
     &duration_setting,
     FIELD(min_replicas_lag_ms),
     .most = INT_MAX,
     .initial = "10",
     .help = "How lately those replicas must have answered. With 0, none is required."},
    {{"replica-timeout"},
     &duration_setting,
     FIELD(replica_timeout_ms),
     .least = 1,
     .most = INT_MAX,
     .initial = "5",
     .help = "How long a replica or a primary may be silent before the other drops it."},
    {{"replica-priority", "slave-priority"},
     &integer_setting,
     FIELD(replica_priority),
     .most = INT_MAX,
     .initial = "100",
     .help = "Sentinel promotes the replica with the lowest, and never one with 0."},
    {{"replica-serve-stale-data", "slave-serve-stale-data"},
     &yes_no_setting,
     FIELD(serves_stale_data),
     .initial = "yes",
     .help = "With `no`, a replica whose link is down answers reads with MASTERDOWN."},
    {{"replica-announce-ip", "slave-announce-ip"},
     &host_setting,
     FIELD(announced.host),
     .help =
         "The address that the primary lists for this replica, in place of the one that it connects from."},
    {{"replica-announce-port", "slave-announce-port"},
     &integer_setting,
     FIELD(announced.port),
     .most = UINT16_MAX,
     .initial = "0",
     .help = "The port that the primary lists for this replica, or 0 for `port`."},
    {{"replica-announced", "slave-announced"},
     &yes_no_setting,
     FIELD(is_announced),
     .initial = "yes",
     .help = "With `no`, Sentinel does not name this replica to its clients."},
    {.names = {NULL}},
};

const struct setting *setting_find(struct slice name)
{
    for (const struct setting *setting = setting_table; setting->names[0]; setting++)
        for (size_t i = 0; i < SETTING_NAME_LIMIT && setting->names[i]; i++)
            if (slice_is(name, setting->names[i]))
                return setting;
    return NULL;
}

/* Returns the number of words, which may be more than were stored. */
static size_t split_at_spaces(struct slice text, struct slice words[SETTING_WORD_LIMIT])
{
    size_t count = 0;
    for (size_t start = 0, end = 0; end <= text.size; end++) {
        if (end < text.size && text.data[end] != ' ')
            continue;
        if (end > start && count++ < SETTING_WORD_LIMIT)
            words[count - 1] = slice_of(text.data + start, end - start);
        start = end + 1;
    }
    return count;
}

enum status setting_parse(const struct setting *setting, struct setting_value value,
                          struct settings *settings, struct error *error)
{
    struct slice words[SETTING_WORD_LIMIT] = {0};
    if (setting->type->many_words && value.count == 1) {
        size_t count = split_at_spaces(value.words[0], words);
        value = (struct setting_value){words, MAX(count, 1)};
    }
    if (value.count == 0)
        return error_set(error, STATUS_INVALID, "needs a value");
    if (value.count > (setting->type->many_words ? SETTING_WORD_LIMIT : 1))
        return error_set(error, STATUS_INVALID, "too many values; put a value with spaces in quotes");
    return setting->type->parse(setting, value, (char *)settings + setting->offset, error);
}

void setting_format(const struct setting *setting, const struct settings *settings, struct buffer *out)
{
    setting->type->format((const char *)settings + setting->offset, out);
}

void setting_format_default(const struct setting *setting, struct buffer *out)
{
    if (!setting->initial)
        setting_format(setting, &(struct settings){.engine = engine_default_settings()}, out);
    buffer_printf(out, "%s", setting->initial ? setting->initial : "");
}

bool setting_equal(const struct setting *setting, const struct settings *a, const struct settings *b)
{
    return memcmp((const char *)a + setting->offset, (const char *)b + setting->offset, setting->size) == 0;
}

void settings_set_defaults(struct settings *settings)
{
    *settings = (struct settings){.engine = engine_default_settings()};
    for (const struct setting *setting = setting_table; setting->names[0]; setting++) {
        if (!setting->initial)
            continue;
        struct slice initial = slice_of_text(setting->initial);
        struct error error;
        REQUIRE(setting_parse(setting, (struct setting_value){&initial, 1}, settings, &error) == STATUS_OK);
    }
}
