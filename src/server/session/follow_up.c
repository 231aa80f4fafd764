#include "server/session/follow_up.h"

#include "server/replication/replication.h"
#include "server/session/blocking.h"
#include "server/session/dispatch_internal.h"
#include "server/session/jobs.h"
#include "server/session/pause.h"
#include "server/state/waiters.h"

NOT_INLINED static void change_role(struct server *server)
{
    struct replication *replication = server->replication;
    if (replication->role_is_due)
        replication_change_role(replication);
    for (struct link *link = replication->was_demoted ? server->clients.first : NULL, *next; link;
         link = next) {
        next = link->next;
        struct client *client = CONTAINER_OF(link, struct client, link);
        if (client->state == CLIENT_BLOCKED)
            blocking_cancel(client, UNBLOCKED_BY_DEMOTION);
    }
    replication->was_demoted = false;
}

static void serve_changes(struct server *server)
{
    if (server->replication->role_is_due || server->replication->was_demoted)
        change_role(server);
    if (pause_needs_update(server))
        pause_update(server);
    if (server->blocking.ready.count > 0)
        blocking_serve(server);
}

static void try_again(struct client *client)
{
    if (client->closed || client->state == CLIENT_BLOCKED)
        client_forget_work(client);
    if (client->state == CLIENT_BLOCKED)
        waiters_wake_keys(client);
    else if (!client->closed)
        dispatch_retry(client);
}

/* False if no client is due. */
static bool serve_next(struct server *server)
{
    struct work *work = server->engine ? scheduler_take(server->engine) : NULL;
    struct client *client = work ? client_of_work(work) : pause_take(server);
    if (work && (!client_has_job(client) || !jobs_answer(client)))
        try_again(client);
    else if (!work && client && !client->closed)
        dispatch_after_pause(client);
    return client;
}

/* Those whom a job's changes woke come before any who waited to change its keys. */
void follow_up(struct server *server)
{
    do
        serve_changes(server);
    while (serve_next(server));
}

void follow_up_postponed(struct server *server)
{
    struct jobs *jobs = &server->jobs;
    if (!jobs->retry_at_ns || server->now_ns < jobs->retry_at_ns)
        return;
    jobs->retry_at_ns = 0;
    for (size_t left = jobs->postponed.count; left > 0 && jobs->postponed.first; left--) {
        try_again(CONTAINER_OF(linked_list_pop(&jobs->postponed), struct client_work, postponed)->client);
        follow_up(server);
    }
}
