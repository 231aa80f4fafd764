/* The server's settings. One table (setting_table.h) drives the flags, the configuration file, CONFIG,
 * --help and the manual. The struct owns nothing, so it may be copied. An empty text means "not set". */
#pragma once

#include "base/status.h"
#include "engine/engine.h"
#include "engine/replica/role.h"

#include <limits.h>

enum {
    SETTING_TEXT_SIZE = 1024,
    SYNC_REPLICAS_AUTO = -1,
    SYNC_REPLICAS_MAJORITY = -2,
};

#define MAX_MEMORY_AUTO UINT64_MAX

/* A client is dropped once its unsent output passes `hard`, or stays past `soft` for `soft_ms`.
 * Zero turns either off. */
struct output_limit {
    uint64_t hard;
    uint64_t soft;
    int64_t soft_ms;
};

enum output_class {
    OUTPUT_NORMAL,
    OUTPUT_REPLICA,
    OUTPUT_PUBSUB, /* subscribers and monitors */
    OUTPUT_CLASS_COUNT,
};

struct settings {
    char config_file[PATH_MAX]; /* absolute */

    /* These are fixed once the server has started. */
    char dir[PATH_MAX];
    char logfile[PATH_MAX];
    char pidfile[PATH_MAX];
    /* Addresses, separated by single spaces. "*" and "::*" are all of IPv4 and of IPv6, and one that
     * starts with "-" may be unavailable. */
    char bind[SETTING_TEXT_SIZE];
    int64_t port; /* 0: no TCP */
    int64_t tcp_backlog;
    char unixsocket[PATH_MAX];
    int64_t unixsocket_mode;

    char requirepass[SETTING_TEXT_SIZE];
    int64_t idle_timeout_ms; /* 0: none */
    int64_t keepalive_ms;    /* 0: none */

    int64_t max_clients;
    uint64_t max_memory;        /* or MAX_MEMORY_AUTO; 0: no limit. memory_guard.h has the one that applies */
    uint64_t max_argument_size; /* proto-max-bulk-len */
    uint64_t max_client_memory; /* maxmemory-clients; 0: no limit */
    uint64_t max_request_size;  /* client-query-buffer-limit: one request, and all that one MULTI queues */
    struct output_limit output_limits[OUTPUT_CLASS_COUNT];

    int64_t slowlog_threshold_us; /* negative: nothing is logged */
    int64_t slowlog_max_length;
    int64_t script_busy_ms; /* 0: a script never makes the server answer BUSY */
    uint64_t script_max_memory;

    struct endpoint replicaof;
    bool has_replicaof_flag; /* which hides what the file says */
    char masterauth[SETTING_TEXT_SIZE];
    int64_t sync_replicas; /* or SYNC_REPLICAS_AUTO or SYNC_REPLICAS_MAJORITY */
    int64_t min_replicas;
    int64_t min_replicas_lag_ms;
    int64_t replica_timeout_ms;
    int64_t replica_priority;
    bool serves_stale_data;
    struct endpoint announced; /* by a replica; either part may be missing */
    bool is_announced;

    struct engine_settings engine;
};

void settings_set_defaults(struct settings *settings);

enum startup {
    STARTUP_SERVE,
    STARTUP_EXIT_SUCCESS, /* --help or --version was answered */
    STARTUP_EXIT_FAILURE, /* the reason is on standard error */
};

/* Fills `settings` from the defaults, then "[FILE] [--name value]...". If there is a log file, standard
 * error goes there from now on. Logs the directives that have no meaning here. */
MUST_USE enum startup settings_from_command_line(struct settings *settings, int count, char **line);
