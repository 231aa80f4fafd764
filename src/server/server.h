/* The server as a whole. docs/architecture.md has the order of its folders. */
#pragma once

#include "server/config/settings.h"

/* Serves until told to stop. Returns the exit status, having logged the reason for a failure. */
int server_run(const struct settings *settings);
