/* A client's request while it runs as a job of the engine's scheduler.
 *
 * Its reply is built aside, so a job that holds locks never waits for its reader. A long reply of one that
 * only reads goes out in pieces, and the job stands by while its reader is behind. */
#pragma once

#include "server/state/server_state.h"

struct client_work *jobs_make_spare_work(struct server *server);

/* The client's own, or else the server's. */
static inline struct client_work *jobs_work_for(struct client *client)
{
    struct client_work *work = client->work ? client->work : client->server->jobs.spare_work;
    work = work ? work : jobs_make_spare_work(client->server);
    work->client = client;
    return work;
}

/* Makes that the client's own. */
struct client_work *jobs_keep_work(struct client *client);

/* Suspends the client, and starts the job in the server's transaction, which it takes. The reply has begun at
 * `mark` in the output's tail. */
void jobs_start(struct client *client, const struct request *request, size_t mark);
/* For a job that has ended. False if it found nothing to take, and the request must be tried again. */
MUST_USE bool jobs_answer(struct client *client);

/* The client's request is tried again at that time on the steady clock, or before. */
void jobs_postpone(struct client *client, int64_t until_ns);

/* Before the engine goes: runs every job to its end, and postpones all who wait. */
void jobs_finish_all(struct server *server);

static inline struct client *client_of_work(struct work *work)
{
    return CONTAINER_OF(work, struct client_work, work)->client;
}
