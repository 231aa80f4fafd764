/* What the operator's commands keep between calls, and the hooks that feed it. */
#pragma once

#include "server/info/slowlog.h"
#include "server/server.h"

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

struct admin {
    struct server *server;
    char run_id[RUN_ID_SIZE + 1];
    size_t startup_memory;
    size_t peak_memory;
    struct slowlog slowlog;
    struct error_count errors[ERROR_CODE_LIMIT];
    size_t error_code_count;
    struct engine_stats at_reset;             /* the engine's totals never go back */
    struct rate_sample samples[RATE_SAMPLES]; /* newest first */
};

struct admin *admin_create(struct server *server);
void admin_destroy(struct admin *admin);

/* Call about every 100 ms. */
void admin_tick(struct admin *admin);

/* Shows a command that has run to SLOWLOG and MONITOR, without its secrets. */
void admin_observe(struct admin *admin, struct client *client, const struct request *request,
                   int64_t duration_ns, bool from_script);

/* Shows MONITOR a script that is about to run, so that it comes before its own commands. */
void admin_announce_script(const struct call *call);

/* `reply` starts with "-". */
void admin_count_error(struct admin *admin, struct slice reply);

/* The Unix time of the last snapshot, or of the start if there has been none. */
int64_t admin_last_save_s(const struct server *server, const struct engine_stats *stats);

/* For CONFIG RESETSTAT. */
void admin_reset_counters(struct admin *admin);

/* The HELP subcommand of any command: lists its subcommands from their rows. */
void admin_reply_help(struct call *call);

#define HELP_SUBCOMMAND                                                                                      \
    {                                                                                                        \
        "help", .usage = "", .summary = "Lists the subcommands.", .arity = EXACTLY(0),                       \
                .flags = WHILE_LOADING, .run = admin_reply_help                                              \
    }

extern const struct command_family config_commands, info_commands, introspection_commands;
extern const struct command_family diagnostic_commands, persistence_commands;
