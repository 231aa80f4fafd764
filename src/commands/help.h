/* The reply to a HELP subcommand. */
#pragma once

#include "commands/command.h"
#include "commands/reply.h"

void reply_help(struct reply *reply, const char *name, const struct command *subcommands);
