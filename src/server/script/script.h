/* Lua scripts: EVAL, EVALSHA and SCRIPT. A script runs inside its caller's transaction, so its changes are
 * one log record. */
#pragma once

#include "commands/command.h"

struct server;

struct scripting *scripting_create(struct server *server);
void scripting_destroy(struct scripting *scripting);

/* Whether the messages that wait for the running script's end have taken all the memory that it may use. */
bool scripting_push_queue_is_full(struct server *server);

struct scripting_stats {
    size_t memory; /* all that Lua holds */
    size_t script_count;
    uint64_t evicted;
};

struct scripting_stats scripting_stats(const struct scripting *scripting);

extern const struct command_family script_commands;
