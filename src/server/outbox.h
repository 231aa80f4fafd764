/* Messages that a command sends to clients unasked: publications and MONITOR's lines. They go out after
 * the command's own reply, once everything written up to the end of its transaction is durable. */
#pragma once

#include "base/buffer.h"

struct client;

struct outbox {
    struct buffer bytes;
    size_t message_start;
    struct delivery *deliveries;
    size_t count;
    size_t capacity;
};

/* Starts a message: append its RESP to the buffer. A leading push marker (`>`) is turned into an
 * array's for clients that speak RESP2. */
struct buffer *outbox_compose(struct outbox *outbox);
/* Adds a recipient to the message composed last. */
void outbox_address(struct outbox *outbox, struct client *client);

/* For the dispatcher, between transactions. */
void outbox_deliver(struct outbox *outbox, uint64_t lsn);
void outbox_free(struct outbox *outbox);
