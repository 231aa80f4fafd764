/* The event loop. In one turn it waits for events, gives each client that has input a bounded share, hands
 * the new records to the log, sends the replies that may be sent, and does one slice of a job and one of
 * the engine's own work. Replies go out before the slices, so a light command waits for one of each. */
#pragma once

#include "server/server.h"

struct loop;

/* Listens, and takes over SIGTERM, SIGINT and SIGHUP. Call before any other thread exists. */
MUST_USE enum status loop_create(struct server *server, struct loop **created, struct error *error);
void loop_destroy(struct loop *loop);

/* Serves, from the loading of the store until `server->stop` is set. False, with the reason logged, if the
 * store could not be opened or has failed. */
MUST_USE bool loop_run(struct loop *loop);

/* A turn inside a script's transaction: no sleep, no jobs and nothing that touches the data. */
void loop_turn_while_busy(struct loop *loop);

void loop_watch_client(struct loop *loop, struct client *client);
/* For a client whose socket has filled up. */
void loop_watch_writability(struct loop *loop, struct client *client);
/* For a socket that stays open. */
void loop_forget(struct loop *loop, int fd);
/* For replication's sockets and wakeups: any event on one sets `stirred`. */
void loop_watch_replication(struct loop *loop, int fd);

/* Whether another thread is in a sync of the loop's, so that the engine must stay. */
bool loop_is_in_store(const struct loop *loop);
/* Starts the store opener again, for a server that has given up its engine. */
void loop_load(struct loop *loop, struct replacement replacement);
