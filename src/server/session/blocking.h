/* Clients that wait for a key to have something to take.
 *
 * A change only marks its key as ready. After the whole transaction, the clients that wait for that key
 * run their commands again, in order of arrival, for as long as the key is there. */
#pragma once

#include "commands/call.h"
#include "server/session/client.h"

/* After a handler's call_block. A client that was blocked already keeps its place and its timeout. */
void blocking_enter(struct client *client, const struct request *request, const struct wait *wait);
/* Forgets what the client waited for, if anything. Its state is the caller's to change. */
void blocking_leave(struct client *client);
/* Ends the wait with `error`, or as a timeout does if that is NULL. */
void blocking_cancel(struct client *client, const char *error);

/* These only take notes, for blocking_serve. */
void blocking_key_changed(struct server *server, unsigned database, struct slice key);
void blocking_database_changed(struct server *server, unsigned database);
void blocking_wake_keys(struct client *client);

/* Between transactions. */
void blocking_serve(struct server *server);
/* Acts on the timeouts and retries that are due. */
void blocking_expire(struct server *server);
/* When the next one is, on the steady clock, or INT64_MAX. */
int64_t blocking_next_timer_ns(const struct server *server);

/* No client may be blocked. */
void blocking_free(struct server *server);
