#include "server/config/foreign_directives.h"

#include "base/glob.h"
#include "base/number.h"
#include "base/time_units.h"

static const char no_tls[] = "Venn has no TLS; put a TLS proxy in front of it and remove this";
static const char no_users[] = "Venn has no ACL users; use requirepass and remove this";

/* The first match decides. `harmless` lists the values with which it asks for
 * nothing. */
static const struct {
    const char *pattern;
    const char *reason;
    const char *harmless[4];
} refused[] = {
    {"tls-port", no_tls, {"0"}},
    {"tls-replication", no_tls, {"no"}},
    {"tls-cluster", no_tls, {"no"}},
    {"tls-*", no_tls, {NULL}},
    {"aclfile", no_users, {""}},
    {"masteruser", no_users, {"", "default"}},
    {"primaryuser", no_users, {"", "default"}},
    {"user", no_users, {NULL}},
    {"rename-command", "Venn cannot rename or hide commands; use requirepass and remove this", {NULL}},
    {"loadmodule", "Venn has no modules", {NULL}},
    {"cluster-enabled", "Venn has no cluster mode; shard with a proxy", {"no"}},
    {"locale-collate", "SORT ALPHA and scripts compare bytes here, whatever the locale", {"", "C", "POSIX"}},
    {"import-mode", "Venn cannot suspend expiry, so keys would go in the middle of the import", {"no"}},
};

/* An application would notice that these are ignored, unless they have the value that is true here. */
static const struct {
    const char *pattern;
    const char *consequence;
} noticeable[] = {
    {"notify-keyspace-events", "no keyspace event is ever published"},
    {"maxmemory-policy", "nothing is evicted, and past maxmemory writes are refused"},
    {"*-read-only", "a replica refuses every write"},
    {"databases", "there are always 16"},
    {"protected-mode", "without requirepass only loopback and Unix-socket clients are served"},
    {"daemonize", "the server stays in the foreground"},
};

/* Patterns, separated by spaces. */
static const char tuning[] =
    "hash-max-listpack-* hash-max-ziplist-* list-max-listpack-size list-max-ziplist-* list-compress-depth "
    "set-max-listpack-* hll-sparse-max-bytes stream-node-max-* lazyfree-lazy-* activerehashing "
    "activedefrag active-defrag-* active-expire-effort hz dynamic-hz jemalloc-bg-thread rdbcompression "
    "sanitize-dump-payload auto-aof-rewrite-*";

static const char ignored[] =
    "acl-pubsub-default acllog-max-len always-show-logo aof-* aof_rewrite_cpulist appenddirname "
    "appendfilename appendfsync appendonly array-* availability-zone bgsave[-_]cpulist bind-source-addr "
    "bio[-_]cpulist cluster-* commandlog-* crash-log-enabled crash-memcheck-enabled daemonize databases "
    "dbfilename disable-thp dual-channel-replication-enabled enable-debug-command enable-module-command "
    "enable-protected-configs extended-redis-compatibility gopher-enabled hash-seed "
    "hide-user-data-from-log ignore-warnings io-threads io-threads-do-reads "
    "key-memory-histograms latency-monitor-threshold latency-tracking latency-tracking-info-percentiles "
    "lfu-decay-time lfu-log-factor log-format log-timestamp-format loglevel lookahead "
    "lua-replicate-commands max-new-connections-per-cycle max-new-tls-connections-per-cycle "
    "maxmemory-eviction-tenacity maxmemory-policy maxmemory-samples "
    "mptcp no-appendfsync-on-rewrite notify-keyspace-events "
    "oom-score-adj oom-score-adj-values prefetch-batch-max-size proc-title-template "
    "propagation-error-behavior protected-mode rdb-* rdbchecksum rdma-* repl-* "
    "replica-full-sync-buffer-limit replica-ignore-* replica-lazy-flush replica-read-only "
    "save server[-_]cpulist set-proc-title shutdown-on-sigint "
    "shutdown-on-sigterm shutdown-timeout slave-ignore-maxmemory slave-lazy-flush "
    "slave-read-only slot-migration-max-failover-repl-bytes slowlog-entry-max-* "
    "socket-mark-id stop-writes-on-bgsave-error stream-idmp-* supervised syslog-enabled syslog-facility "
    "syslog-ident tracking-table-max-keys unixsocketgroup vset-force-single-threaded-execution";

/* What is always true here, in Redis's terms. */
static const struct {
    const char *name, *value;
} fixed[] = {
    {"maxmemory-policy", "noeviction"},
    {"protected-mode", "yes"},
    {"cluster-enabled", "no"},
    {"daemonize", "no"},
    {"notify-keyspace-events", ""},
    {"replica-read-only", "yes"},
    {"slave-read-only", "yes"},
    {"latency-monitor-threshold", "0"},
    {"latency-tracking", "no"},
    {"hash-max-listpack-entries", "128"},
    {"hash-max-ziplist-entries", "128"},
    {"hash-max-listpack-value", "64"},
    {"hash-max-ziplist-value", "64"},
    {"set-max-listpack-entries", "0"},
    {"set-max-listpack-value", "0"},
    {"list-compress-depth", "0"},
    {"hll-sparse-max-bytes", "3000"},
    {"sanitize-dump-payload", "yes"},
    {"activedefrag", "no"},
    {"lazyfree-lazy-expire", "yes"},
    {"lazyfree-lazy-server-del", "yes"},
    {"lazyfree-lazy-user-del", "yes"},
    {"lazyfree-lazy-user-flush", "yes"},
};

static bool is_one_of(struct slice word, const char *const *words)
{
    for (; *words; words++)
        if (slice_is(word, *words))
            return true;
    return false;
}

/* Redis's CONFIG REWRITE adds "user default on nopass ~* &* +@all", which restricts nothing. */
static bool is_open_default_user(struct setting_value value)
{
    static const char *const grants[] = {"on",    "nopass", "sanitize-payload", "~*", "&*", "alldbs",
                                         "+@all", NULL};
    if (value.count < 2 || !slice_is(value.words[0], "default") ||
        !slice_is(value.words[value.count - 1], "+@all"))
        return false;
    for (size_t i = 1; i < value.count; i++)
        if (!is_one_of(value.words[i], grants))
            return false;
    return true;
}

enum foreign_kind foreign_classify(struct slice name, struct setting_value value, const char **reason)
{
    if (slice_is(name, "user") && is_open_default_user(value))
        return FOREIGN_IGNORED;
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        if (!glob_match_any(refused[i].pattern, name))
            continue;
        *reason = refused[i].reason;
        bool harmless = value.count == 1 && is_one_of(value.words[0], refused[i].harmless);
        return harmless ? FOREIGN_IGNORED : FOREIGN_REFUSED;
    }
    if (glob_match_any(tuning, name))
        return FOREIGN_TUNING;
    return glob_match_any(ignored, name) ? FOREIGN_IGNORED : FOREIGN_UNKNOWN;
}

bool foreign_is_known(struct slice name)
{
    const char *reason;
    return foreign_classify(name, (struct setting_value){0}, &reason) != FOREIGN_UNKNOWN;
}

void foreign_describe(const struct settings *settings,
                      void (*visit)(void *context, const char *name, const char *value), void *context)
{
    char save[INTEGER_TEXT_SIZE + sizeof " 1"] = "", databases[INTEGER_TEXT_SIZE];
    int64_t interval_ms = settings->engine.snapshot_interval_ms;
    if (interval_ms)
        memcpy(save + integer_format(MAX(interval_ms / MS_PER_SECOND, 1), (uint8_t *)save).size, " 1",
               sizeof " 1");
    databases[integer_format(DATABASE_COUNT, (uint8_t *)databases).size] = '\0';

    visit(context, "save", save);
    visit(context, "appendonly", "yes");
    visit(context, "appendfsync", settings->engine.sync_every_second ? "everysec" : "always");
    visit(context, "databases", databases);
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        visit(context, fixed[i].name, fixed[i].value);
}

struct comparison {
    struct slice name, value;
    bool holds;
};

static void compare(void *context, const char *name, const char *value)
{
    struct comparison *comparison = context;
    comparison->holds |= slice_is(comparison->name, name) && slice_is(comparison->value, value);
}

bool foreign_holds(const struct settings *settings, struct slice name, struct slice value)
{
    struct comparison comparison = {name, value, false};
    foreign_describe(settings, compare, &comparison);
    return comparison.holds;
}

const char *foreign_consequence(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(noticeable); i++)
        if (glob_match_any(noticeable[i].pattern, name))
            return noticeable[i].consequence;
    return NULL;
}
