#include "server/clients/push_queue.h"

#include "base/memory.h"
#include "engine/persistence/store_access.h"
#include "server/clients/client_budget.h"
#include "server/clients/client_output.h"

#define KEPT_SIZE (64 * KIB)

struct delivery {
    struct client *client;
    size_t start;
    size_t end;
};

/* In a client's backlog, followed by the message. */
struct postponed {
    uint64_t lsn;
    size_t size;
};

struct buffer *push_queue_compose(struct push_queue *queue)
{
    /* A message that got no recipient is written over. */
    queue->messages.bytes.size =
        queue->messages.count ? queue->messages.deliveries[queue->messages.count - 1].end : 0;
    queue->messages.message_start = queue->messages.bytes.size;
    return &queue->messages.bytes;
}

void push_queue_address(struct push_queue *queue, struct client *client)
{
    queue->messages.deliveries = memory_grow(queue->messages.deliveries, &queue->messages.capacity,
                                             queue->messages.count + 1, sizeof *queue->messages.deliveries);
    queue->messages.deliveries[queue->messages.count++] =
        (struct delivery){client, queue->messages.message_start, queue->messages.bytes.size};
}

static void write_message(struct client *client, struct slice message, uint64_t lsn)
{
    if (client->closed || client->state == CLIENT_LEAVING)
        return;
    uint64_t position = client_reply_begin(client);
    reply_raw(&client->reply,
              *message.data == '>' && !client->reply.resp3 ? SLICE("*") : slice_of(message.data, 1));
    reply_raw(&client->reply, slice_of(message.data + 1, message.size - 1));
    client_reply_end(client, position, lsn);
}

static void postpone(struct client *client, struct slice message, uint64_t lsn)
{
    struct push_queue *queue = &client->server->push_queue;
    struct postponed header = {lsn, message.size};
    if (!client_can_hold(client, sizeof header + message.size))
        return;
    if (!client->backlog) {
        client->backlog = memory_zeroed(1, sizeof *client->backlog);
        client->backlog->client = client;
    }
    linked_list_append(&queue->unsettled, &client->backlog->unsettled);
    buffer_append(&client->backlog->bytes, slice_of(&header, sizeof header));
    buffer_append(&client->backlog->bytes, message);
    queue->has_grown = true;
    client_budget_spend(client, message.size);
}

void push_queue_deliver(struct server *server, uint64_t lsn)
{
    struct push_queue *queue = &server->push_queue;
    bool needs_replicas =
        lsn > server->released_lsn && server->engine && lsn > engine_confirmed_lsn(server->engine);
    for (size_t i = 0; i < queue->messages.count; i++) {
        const struct delivery *delivery = &queue->messages.deliveries[i];
        struct client *client = delivery->client;
        struct slice message =
            slice_of(queue->messages.bytes.data + delivery->start, delivery->end - delivery->start);
        bool was_set_aside = i < queue->messages.pinned;
        client->pins -= was_set_aside;
        if (was_set_aside && *message.data == '>' && !client_is_subscribed(client))
            continue;
        if (*message.data == '>' && (needs_replicas || client->backlog))
            postpone(client, message, lsn);
        else
            write_message(client, message, lsn);
    }
    queue->messages.count = queue->messages.pinned = 0;
    buffer_reset(&queue->messages.bytes, KEPT_SIZE);
    if (queue->messages.capacity > KEPT_SIZE)
        push_queue_free(queue);
}

/* Moves the messages that wait for `lsn` or less to the output. None passes one that waits for more than
 * `passable_lsn`. */
static void release_backlog(struct client *client, uint64_t lsn, uint64_t passable_lsn)
{
    struct buffer backlog = client->backlog->bytes;
    client->backlog->bytes = (struct buffer){0}; /* or what is moved would count twice against the limits */
    size_t kept = 0;
    bool may_pass = true;
    int64_t next_lsn = INT64_MAX;
    for (size_t at = 0, size; at < backlog.size; at += size) {
        struct postponed header;
        memcpy(&header, backlog.data + at, sizeof header);
        size = sizeof header + header.size;
        if (may_pass && header.lsn <= lsn) {
            write_message(client, slice_of(backlog.data + at + sizeof header, header.size), header.lsn);
            continue;
        }
        may_pass = may_pass && header.lsn <= passable_lsn;
        if (header.lsn > lsn)
            next_lsn = MIN(next_lsn, (int64_t)header.lsn);
        if (kept < at)
            memmove(backlog.data + kept, backlog.data + at, size);
        kept += size;
    }
    backlog.size = kept;
    client->backlog->bytes = backlog;
    priority_queue_put(&client->server->push_queue.backlogs, &client->backlog->item, next_lsn);
    if (may_pass)
        linked_list_remove(&client->backlog->unsettled);
    if (kept == 0)
        push_queue_drop_backlog(client);
}

/* The wait for this server's own disk is short, and is not worth a change of order. */
void push_queue_release(struct server *server, bool has_moved)
{
    struct push_queue *queue = &server->push_queue;
    for (struct queue_item *due;
         (due = priority_queue_take(&queue->backlogs, (int64_t)server->released_lsn));)
        linked_list_append(&queue->unsettled, &CONTAINER_OF(due, struct message_backlog, item)->unsettled);
    if (queue->unsettled.count == 0 || !server->engine)
        return;
    uint64_t lsn_on_disk = engine_synced_lsn(server->engine);
    if (!has_moved && !queue->has_grown && lsn_on_disk == queue->lsn_on_disk)
        return;
    queue->has_grown = false;
    queue->lsn_on_disk = lsn_on_disk;
    for (struct link *link = queue->unsettled.first, *next; link; link = next) {
        next = link->next;
        struct client *client = CONTAINER_OF(link, struct message_backlog, unsettled)->client;
        server->counters.client_visits++;
        /* An overrunning script's client has half a reply. */
        if (client == server->running)
            queue->has_grown = true;
        else
            release_backlog(client, server->released_lsn, lsn_on_disk);
    }
}

void push_queue_flush(struct client *client)
{
    release_backlog(client, UINT64_MAX, UINT64_MAX);
}

void push_queue_drop_backlog(struct client *client)
{
    if (!client->backlog)
        return;
    linked_list_remove(&client->backlog->unsettled);
    priority_queue_remove(&client->server->push_queue.backlogs, &client->backlog->item);
    buffer_free(&client->backlog->bytes);
    memory_free(client->backlog);
    client->backlog = NULL;
}

void push_queue_swap(struct push_queue *queue, struct messages *other)
{
    struct messages own = queue->messages;
    for (; own.pinned < own.count; own.pinned++)
        own.deliveries[own.pinned].client->pins++;
    queue->messages = *other;
    *other = own;
}

void push_queue_free(struct push_queue *queue)
{
    buffer_free(&queue->messages.bytes);
    memory_free(queue->messages.deliveries);
    queue->messages.deliveries = NULL;
    queue->messages.count = queue->messages.capacity = 0;
}

bool push_queue_is_full(struct server *server)
{
    size_t size =
        server->push_queue.messages.bytes.size + server->push_queue.messages.count * sizeof(struct delivery);
    return size > MIN(server->settings.script_max_memory, memory_guard_buffer_room(server));
}
