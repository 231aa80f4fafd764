#include "server/clients/connection.h"

#include "base/memory.h"
#include "server/state/waiters.h"

/* A longer request than this can only lie in the client's own input, which stays put while it waits. */
#define COPIED_REQUEST_SIZE ((size_t)2 * RESP_LINE_LIMIT)

static struct client **place_by_id(struct server *server, uint64_t id)
{
    struct client **place = &server->clients_by_id[id % ID_BUCKETS];
    while (*place && (*place)->id != id)
        place = &(*place)->next_by_id;
    return place;
}

void client_enlist(struct client *client)
{
    struct server *server = client->server;
    client->id = ++server->last_client_id;
    *place_by_id(server, client->id) = client;
    linked_list_append(&server->clients, &client->link);
}

struct client *client_find(struct server *server, uint64_t id)
{
    return *place_by_id(server, id);
}

/* It stays in the other modules' lists until it is reaped: one of them may be in the middle of a walk. */
void client_close(struct client *client)
{
    if (client->closed)
        return;
    client->closed = true;
    client_job_go_on(client);
    transport_close(&client->transport);
    linked_list_remove(&client->link);
    linked_list_remove(&client->buffering);
    *place_by_id(client->server, client->id) = client->next_by_id;
    linked_list_remove(&client->input.ready);
    linked_list_remove(&client->sending);
    linked_list_append(&client->server->dying, &client->sending);
}

struct transport client_surrender(struct client *client)
{
    struct transport transport = client->transport;
    client->transport = (struct transport){0};
    client_close(client);
    return transport;
}

void client_queue_for_sending(struct client *client)
{
    if (client->transport.writable)
        linked_list_append(&client->server->sending, &client->sending);
}

void client_leave(struct client *client)
{
    waiters_remove(client);
    client_forget_work(client);
    linked_list_remove(&client->paused);
    client->state = CLIENT_LEAVING;
    client_queue_for_sending(client);
}

bool client_needs_login(const struct client *client)
{
    return !client->authenticated && client->server->settings.requirepass[0];
}

void client_suspend(struct client *client, const struct request *request, enum client_state state)
{
    if (!client->suspended)
        client->suspended = request_copy(request, request->size <= COPIED_REQUEST_SIZE);
    client->state = state;
    if (client->transport.readable && !client->closed)
        linked_list_append(&client->server->ready, &client->input.ready);
}

void client_resume(struct client *client)
{
    client_forget_work(client);
    memory_free(client->suspended);
    client->suspended = NULL;
    client->active_at_ns = client->server->now_ns;
    if (client->state != CLIENT_LEAVING)
        client->state = CLIENT_ACTIVE;
    if (!client->closed && (client_has_unread_input(client) || client->input.bytes.size > 0))
        linked_list_append(&client->server->ready, &client->input.ready);
}

size_t client_receive(struct client *client, uint8_t *target, size_t room)
{
    struct server *server = client->server;
    size_t size = transport_read(&client->transport, target, room);
    if (client->transport.failure)
        client_close(client);
    if (size == 0)
        return 0;
    /* The sender's time counts from this read, which made room for it. The turn may have begun long ago. */
    if (client_unrun_size(client) % POURING_SIZE + size >= POURING_SIZE)
        client->input.pouring_until_ns = clock_steady_ns() + POURING_NS;
    client->active_at_ns = server->now_ns;
    server->counters.input_bytes += size;
    server->counters.reads++;
    return size;
}

void client_notice(struct client *client, uint32_t events)
{
    bool was_full = !client->transport.writable;
    enum transport_event event = transport_notice(&client->transport, events);
    if (was_full)
        client_queue_for_sending(client);
    if (event == TRANSPORT_NO_INPUT)
        return;
    if (client->state == CLIENT_DEFERRED && client->transport.hung_up)
        priority_queue_put(&client->server->deferred.timeouts, &client->deferred_reply.timeout, 0);
    /* It may not read before it has sent all that it has. */
    client_job_go_on(client);
    if ((client->state == CLIENT_BLOCKED || client->state == CLIENT_PAUSED) && client->transport.hung_up)
        client_leave(client);
    else if (client->state == CLIENT_DEFERRED && event == TRANSPORT_BROKEN)
        client_close(client);
    else
        linked_list_append(&client->server->ready, &client->input.ready);
}
