/* The event loop. In one turn it waits for events, gives each client that has input a bounded share, hands
 * the new records to the log, sends the replies that may be sent, and does one slice of a job and one of
 * the engine's own work. Replies go out before the slices, so a light command waits for one of each. */
#pragma once

#include "server/state/server_state.h"

/* Listens, and takes over SIGTERM, SIGINT and SIGHUP. Call before any other thread exists. */
MUST_USE enum status loop_create(struct server *server, struct loop **created, struct error *error);
void loop_destroy(struct loop *loop);

/* Serves, from the loading of the store until `server->stop` is set. False, with the reason logged, if the
 * store could not be opened or has failed. */
MUST_USE bool loop_run(struct loop *loop);

/* A turn inside a script's transaction: no sleep, no jobs and nothing that touches the data. */
void loop_turn_while_busy(struct loop *loop);
