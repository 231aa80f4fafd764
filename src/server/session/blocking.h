/* Serves the clients that wait for a key to have something to take. Those of a key that has changed run their
 * commands again, in order of arrival, for as long as it has something for them. */
#pragma once

#include "server/state/waiters.h"

/* Ends the wait with `error`, or as a timeout does if that is NULL. */
void blocking_cancel(struct client *client, const char *error);

/* Both are for between transactions. */
void blocking_serve(struct server *server);
/* Acts on the timeouts and retries that are due. */
void blocking_expire(struct server *server);
