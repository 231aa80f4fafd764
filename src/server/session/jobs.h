/* Heavy commands that run in slices, and the clients that wait for them.
 *
 * A job holds its keys from start to end. A command that needs a held key waits, and all that wait are
 * tried again, in order of arrival, the moment a job ends. A light command holds nothing, so it keeps
 * nobody waiting and may pass the queue. A new job may not pass a waiter that it would keep waiting.
 * So neither readers nor writers starve. */
#pragma once

#include "server/state/client.h"

enum {
    JOB_LIMIT = 8
};

/* Suspends the client (a blocked one stays blocked) and returns true if the request cannot simply run now:
 * a key is held, the log is behind, or a key has so many expired members that it takes a job. Also true for
 * a blocking pop that has waited, if its client may have gone. */
MUST_USE bool jobs_intercept(struct client *client, const struct request *request);

/* Suspends the client, and runs its request as a job as soon as it may. */
void jobs_start(struct client *client, const struct request *request);

/* Gives the next job a slice. If that ends it, `retry_is_due` is set. */
void jobs_work(struct server *server);
/* Whether those can go on who waited for the log to catch up, or for their own input to end. */
bool jobs_wait_is_over(const struct server *server);
/* Runs every job to its end, and starts no other. */
void jobs_finish_all(struct server *server);
