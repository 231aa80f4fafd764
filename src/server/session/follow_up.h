/* What a transaction leaves to be done after it. */
#pragma once

#include "server/state/server_state.h"

/* Between transactions: makes the change of role that the last one asked for, serves the clients that it
 * woke, answers the jobs that have ended, and tries again the requests whose wait is over. */
void follow_up(struct server *server);
/* Tries the postponed requests again, if it is time. */
void follow_up_postponed(struct server *server);
