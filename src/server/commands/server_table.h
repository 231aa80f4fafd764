/* Every command that the server has: those of src/commands, and its own. */
#pragma once

#include "commands/table.h"

struct command_table *server_create_command_table(void);
