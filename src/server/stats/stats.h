/* What INFO and SLOWLOG report beyond the server's counters, and the calls that feed it. */
#pragma once

#include "server/state/server_state.h"
#include "server/stats/slowlog.h"

enum {
    RUN_ID_SIZE = 40,
    ERROR_CODE_SIZE = 32,
    ERROR_CODE_LIMIT = 128, /* scripts can make up codes without end */
    RATE_SAMPLES = 16,
};

struct error_count {
    char code[ERROR_CODE_SIZE];
    uint64_t count;
};

struct rate_sample {
    int64_t at_ns;
    struct counters counters;
};

struct server_stats {
    struct server *server;
    char run_id[RUN_ID_SIZE + 1];
    char *system;     /* its name, release and machine */
    char *executable; /* its path */
    size_t startup_memory;
    size_t peak_memory;
    struct slowlog slowlog;
    struct error_count errors[ERROR_CODE_LIMIT];
    size_t error_code_count;
    struct engine_stats at_reset;             /* the engine's totals never go back */
    struct rate_sample samples[RATE_SAMPLES]; /* newest first */
};

struct server_stats *stats_create(struct server *server);
void stats_destroy(struct server_stats *stats);

/* Call about every 100 ms. */
void stats_tick(struct server_stats *stats);

/* Shows a command that has run to SLOWLOG and MONITOR, without its secrets. */
void stats_observe(struct server_stats *stats, struct client *client, const struct request *request,
                   int64_t duration_ns, bool from_script);

/* `reply` starts with "-". */
void stats_count_error(struct server_stats *stats, struct slice reply);

/* The Unix time of the last snapshot, or of the start if there has been none. */
int64_t stats_last_save_s(const struct server *server);

/* For CONFIG RESETSTAT. */
void stats_reset_counters(struct server_stats *stats);
