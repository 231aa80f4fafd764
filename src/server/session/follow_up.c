#include "server/session/follow_up.h"

#include "server/replication/replication.h"
#include "server/session/blocking.h"
#include "server/session/dispatch_internal.h"

NOT_INLINED static void change_role(struct server *server)
{
    bool is_demoted = server->settings.replicaof.host[0] && !replication_is_replica(server->replication);
    for (struct link *link = is_demoted ? server->clients.first : NULL, *next; link; link = next) {
        next = link->next;
        struct client *client = CONTAINER_OF(link, struct client, link);
        if (client->state == CLIENT_BLOCKED)
            blocking_cancel(client, UNBLOCKED_BY_DEMOTION);
    }
    replication_change_role(server->replication);
}

void follow_up(struct server *server)
{
    if (server->replication->role_is_due)
        change_role(server);
    if (server->blocking.ready.count > 0)
        blocking_serve(server);
}

/* Whoever must still wait joins the queue again, and so keeps its place among the others. */
void follow_up_waiting(struct server *server)
{
    struct linked_list due = {0};
    for (struct link *link; (link = linked_list_pop(&server->jobs.waiting));)
        linked_list_append(&due, link);
    server->jobs.waiting_for_log = server->jobs.retry_is_due = false;
    server->jobs.retry_at_ns = 0;
    /* Those that the job itself woke come before any who waited to change its keys. */
    follow_up(server);
    for (struct link *link; (link = linked_list_pop(&due));) {
        struct client *client = CONTAINER_OF(link, struct client, waiting.link);
        if (client->state == CLIENT_BLOCKED)
            waiters_wake_keys(client);
        else if (!client->closed)
            dispatch_retry(client);
        follow_up(server);
    }
}
