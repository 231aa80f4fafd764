#include "server/outbox.h"

#include "base/memory.h"
#include "server/client.h"

#define KEPT_SIZE (64 * KIB)

struct delivery {
    struct client *client;
    size_t start;
    size_t end;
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

void outbox_deliver(struct outbox *outbox, uint64_t lsn)
{
    for (size_t i = 0; i < outbox->count; i++) {
        const struct delivery *delivery = &outbox->deliveries[i];
        struct client *client = delivery->client;
        if (client->closed || client->state == CLIENT_LEAVING)
            continue;
        const uint8_t *message = outbox->bytes.data + delivery->start;
        uint64_t position = client_reply_begin(client);
        reply_raw(&client->reply,
                  *message == '>' && !client->reply.resp3 ? SLICE("*") : slice_of(message, 1));
        reply_raw(&client->reply, slice_of(message + 1, delivery->end - delivery->start - 1));
        client_reply_end(client, position, lsn);
    }
    outbox->count = 0;
    buffer_reset(&outbox->bytes, KEPT_SIZE);
    if (outbox->capacity > KEPT_SIZE)
        outbox_free(outbox);
}

void outbox_free(struct outbox *outbox)
{
    buffer_free(&outbox->bytes);
    memory_free(outbox->deliveries);
    *outbox = (struct outbox){0};
}
