#include "server/clients/deferred_reply.h"

#include "base/memory.h"
#include "server/clients/answer.h"

struct deferral_queue {
    struct link link;
    struct deferral kind; /* its target is unused */
    struct linked_list clients;
};

static struct deferral_queue *queue_for(struct deferred_replies *deferred, const struct deferral *deferral)
{
    for (struct link *link = deferred->queues.first; link; link = link->next) {
        struct deferral_queue *queue = CONTAINER_OF(link, struct deferral_queue, link);
        if (queue->kind.finish == deferral->finish && queue->kind.variant == deferral->variant)
            return queue;
    }
    struct deferral_queue *queue = memory_allocate(sizeof *queue);
    *queue = (struct deferral_queue){.kind = *deferral};
    linked_list_append(&deferred->queues, &queue->link);
    return queue;
}

void deferred_reply_begin(struct call *call, struct deferral deferral, int64_t timeout_ms)
{
    REQUIRE(call->may_block);
    struct client *client = call->client;
    struct deferred_replies *deferred = &client->server->deferred;
    struct client_deferred_reply *own = &client->deferred_reply;
    client->state = CLIENT_DEFERRED;
    own->deferral = deferral;
    own->timeout_at_ns = timeout_ms ? server_time_after(client->server, timeout_ms) : INT64_MAX;
    priority_queue_put(&deferred->timeouts, &own->timeout, own->timeout_at_ns);
    linked_list_append(&queue_for(deferred, &deferral)->clients, &own->link);
    deferred->count++;
}

void deferred_reply_forget(struct client *client)
{
    struct client_deferred_reply *own = &client->deferred_reply;
    client->server->deferred.count -= own->link.linked_list != NULL;
    linked_list_remove(&own->link);
    priority_queue_remove(&client->server->deferred.timeouts, &own->timeout);
}

/* Returns whether it has left its queue. */
static bool try_to_finish(struct client *client)
{
    struct server *server = client->server;
    struct client_deferred_reply *own = &client->deferred_reply;
    server->counters.client_visits++;
    if (client->closed) {
        deferred_reply_forget(client);
        return true;
    }
    uint64_t position = client_reply_begin(client);
    if (!own->deferral.finish(client, &own->deferral, server->now_ns >= own->timeout_at_ns))
        return false;
    deferred_reply_forget(client);
    client_answer(client, position, 0);
    client_resume(client);
    return true;
}

int64_t deferred_reply_poll(struct server *server)
{
    struct deferred_replies *deferred = &server->deferred;
    for (struct queue_item *due; (due = priority_queue_take(&deferred->timeouts, server->now_ns));)
        try_to_finish(CONTAINER_OF(due, struct client, deferred_reply.timeout));
    for (struct link *link = deferred->queues.first, *next; link; link = next) {
        next = link->next;
        struct deferral_queue *queue = CONTAINER_OF(link, struct deferral_queue, link);
        while (queue->clients.first &&
               try_to_finish(CONTAINER_OF(queue->clients.first, struct client, deferred_reply.link)))
            continue;
        if (queue->clients.count == 0) {
            linked_list_remove(link);
            memory_free(queue);
        }
    }
    return priority_queue_least(&deferred->timeouts);
}

void deferred_reply_free(struct server *server)
{
    for (struct link *link; (link = linked_list_pop(&server->deferred.queues));)
        memory_free(CONTAINER_OF(link, struct deferral_queue, link));
    priority_queue_free(&server->deferred.timeouts);
}
