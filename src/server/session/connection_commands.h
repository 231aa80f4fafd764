/* PING, ECHO, AUTH, HELLO, SELECT, RESET and QUIT. */
#pragma once

#include "commands/command.h"

extern const struct command_family connection_commands;
