/* The server's own families of commands. */
#pragma once

#include "server/state/server_state.h"

extern const struct command_family connection_commands, client_commands, multi_commands, pubsub_commands;
extern const struct command_family config_commands, info_commands, introspection_commands;
extern const struct command_family diagnostic_commands, persistence_commands;
extern const struct command_family script_commands, replication_commands, failover_commands;

/* Gives the client's connection to replication, if the call introduces a replica or a peer. */
void accept_server(struct call *call, bool is_peer);

/* The HELP subcommand of any command: lists its subcommands from their rows. */
void help_subcommand(struct call *call);

#define HELP_SUBCOMMAND                                                                                      \
    {                                                                                                        \
        "help", .usage = "", .summary = "Lists the subcommands.", .arity = EXACTLY(0),                       \
                .flags = WHILE_LOADING, .run = help_subcommand                                               \
    }
