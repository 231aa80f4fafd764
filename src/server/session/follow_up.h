/* Takes up what a transaction or a job has left behind. Both calls are for between transactions. */
#pragma once

#include "server/state/server_state.h"

/* Makes the change of role that the last command asked for, and serves the blocked clients that it woke. */
void follow_up(struct server *server);
/* Tries all the clients again that wait for a key lock, a job or the log. */
void follow_up_waiting(struct server *server);
