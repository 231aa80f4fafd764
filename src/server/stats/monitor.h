/* The lines that MONITOR's clients get. */
#pragma once

#include "server/state/server_state.h"

/* Shows a command that has run, without its secrets. */
void monitor_show(struct server *server, const struct client *client, const struct request *request,
                  bool from_script);
/* Shows a script that is about to run, so that it comes before its own commands. */
void monitor_show_script(const struct call *call);
