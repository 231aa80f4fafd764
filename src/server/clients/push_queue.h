/* Messages that a command sends to clients unasked: publications and MONITOR's lines. They go out after the
 * command's own reply, and wait for the same writes as that reply does.
 *
 * A wait for replicas may have no end. A publication that has one waits outside its subscriber's output, so
 * that it holds up neither the subscriber's replies nor what others publish. */
#pragma once

#include "server/state/server_state.h"

/* Starts a message: append its RESP to the buffer. A leading push marker (`>`) is turned into an
 * array's for clients that speak RESP2. */
struct buffer *push_queue_compose(struct push_queue *queue);
/* Adds a recipient to the message composed last. */
void push_queue_address(struct push_queue *queue, struct client *client);

/* Between transactions. The messages are sent once replies that wait for `lsn` are. */
void push_queue_deliver(struct server *server, uint64_t lsn);
/* Call before sending, with the server's `released_lsn` up to date; `has_moved` says that it has changed. */
void push_queue_release(struct server *server, bool has_moved);
/* Puts the client's waiting publications in its output, so that its next reply comes after them. */
void push_queue_flush(struct client *client);

/* Whether the messages that wait for the running script's end have taken all the memory that it may use. */
bool push_queue_is_full(struct server *server);

void push_queue_drop_backlog(struct client *client);

/* A job has messages of its own, which are the queue's only while it runs. */
void push_queue_swap(struct push_queue *queue, struct messages *other);

/* Frees what the messages of one command took. */
void push_queue_free(struct push_queue *queue);
