#include "server/session/push_queue.h"

#include "base/memory.h"
#include "server/replication/replication.h"
#include "server/session/client_budget.h"
#include "storage/store.h"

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

struct buffer *outbox_compose(struct outbox *outbox)
{
    /* A message that got no recipient is written over. */
    outbox->bytes.size = outbox->count ? outbox->deliveries[outbox->count - 1].end : 0;
    outbox->message_start = outbox->bytes.size;
    return &outbox->bytes;
}

void outbox_address(struct outbox *outbox, struct client *client)
{
    outbox->deliveries =
        memory_grow(outbox->deliveries, &outbox->capacity, outbox->count + 1, sizeof *outbox->deliveries);
    outbox->deliveries[outbox->count++] =
        (struct delivery){client, outbox->message_start, outbox->bytes.size};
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
    struct outbox *outbox = &client->server->outbox;
    struct postponed header = {lsn, message.size};
    if (!client_can_hold(client, sizeof header + message.size))
        return;
    if (!client->backlog) {
        client->backlog = memory_zeroed(1, sizeof *client->backlog);
        client->backlog->client = client;
        chain_append(&outbox->backlogs, &client->backlog->link);
    }
    buffer_append(&client->backlog->bytes, slice_of(&header, sizeof header));
    buffer_append(&client->backlog->bytes, message);
    outbox->has_news = true;
    client_budget_spend(client->server, message.size);
}

void outbox_deliver(struct server *server, uint64_t lsn)
{
    struct outbox *outbox = &server->outbox;
    bool needs_replicas = lsn > server->released_lsn && lsn > server->replication->confirmed_lsn;
    for (size_t i = 0; i < outbox->count; i++) {
        const struct delivery *delivery = &outbox->deliveries[i];
        struct client *client = delivery->client;
        struct slice message =
            slice_of(outbox->bytes.data + delivery->start, delivery->end - delivery->start);
        if (*message.data == '>' && (needs_replicas || client->backlog))
            postpone(client, message, lsn);
        else
            write_message(client, message, lsn);
    }
    outbox->count = 0;
    buffer_reset(&outbox->bytes, KEPT_SIZE);
    if (outbox->capacity > KEPT_SIZE)
        outbox_free(outbox);
}

/* Moves the messages that wait for `lsn` or less to the output. None passes one that waits for more than
 * `passable_lsn`. */
static void release_backlog(struct client *client, uint64_t lsn, uint64_t passable_lsn)
{
    struct buffer backlog = client->backlog->bytes;
    client->backlog->bytes = (struct buffer){0}; /* or what is moved would count twice against the limits */
    size_t kept = 0;
    bool may_pass = true;
    for (size_t at = 0, size; at < backlog.size; at += size) {
        struct postponed header;
        memcpy(&header, backlog.data + at, sizeof header);
        size = sizeof header + header.size;
        if (may_pass && header.lsn <= lsn) {
            write_message(client, slice_of(backlog.data + at + sizeof header, header.size), header.lsn);
            continue;
        }
        may_pass = may_pass && header.lsn <= passable_lsn;
        if (kept < at)
            memmove(backlog.data + kept, backlog.data + at, size);
        kept += size;
    }
    backlog.size = kept;
    client->backlog->bytes = backlog;
    if (kept == 0)
        outbox_drop_backlog(client);
}

/* The wait for this server's own disk is short, and is not worth a change of order. */
void outbox_release(struct server *server, bool has_moved)
{
    struct outbox *outbox = &server->outbox;
    if (outbox->backlogs.count == 0 || !server->engine)
        return;
    uint64_t lsn_on_disk = store_durable_lsn(engine_store(server->engine));
    if (!has_moved && !outbox->has_news && lsn_on_disk == outbox->lsn_on_disk)
        return;
    outbox->has_news = false;
    outbox->lsn_on_disk = lsn_on_disk;
    for (struct link *link = outbox->backlogs.first, *next; link; link = next) {
        next = link->next;
        struct client *client = CONTAINER_OF(link, struct message_backlog, link)->client;
        /* An overrunning script's client has half a reply. */
        if (client == server->running)
            outbox->has_news = true;
        else
            release_backlog(client, server->released_lsn, lsn_on_disk);
    }
}

void outbox_flush(struct client *client)
{
    release_backlog(client, UINT64_MAX, UINT64_MAX);
}

size_t outbox_backlog_size(const struct client *client)
{
    return client->backlog ? client->backlog->bytes.size : 0;
}

void outbox_drop_backlog(struct client *client)
{
    if (!client->backlog)
        return;
    chain_remove(&client->backlog->link);
    buffer_free(&client->backlog->bytes);
    memory_free(client->backlog);
    client->backlog = NULL;
}

void outbox_free(struct outbox *outbox)
{
    buffer_free(&outbox->bytes);
    memory_free(outbox->deliveries);
    outbox->deliveries = NULL;
    outbox->count = outbox->capacity = 0;
}
