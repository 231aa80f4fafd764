/* Messages that a command sends to clients unasked: publications and MONITOR's lines. They go out after the
 * command's own reply, and wait for the same writes as that reply does.
 *
 * A wait for replicas may have no end. A publication that has one waits outside its subscriber's output, so
 * that it holds up neither the subscriber's replies nor what others publish. */
#pragma once

#include "base/buffer.h"
#include "base/linked_list.h"

struct client;
struct server;

/* A client's publications that wait outside its output. It exists only while there are any. */
struct message_backlog {
    struct link link;
    struct client *client;
    struct buffer bytes;
};

struct push_queue {
    struct buffer bytes;
    size_t message_start;
    struct delivery *deliveries;
    size_t count;
    size_t capacity;

    struct linked_list backlogs;
    bool has_news;        /* a message was added to one since the last release */
    uint64_t lsn_on_disk; /* at that release */
};

/* Starts a message: append its RESP to the buffer. A leading push marker (`>`) is turned into an
 * array's for clients that speak RESP2. */
struct buffer *push_queue_compose(struct push_queue *push_queue);
/* Adds a recipient to the message composed last. */
void push_queue_address(struct push_queue *push_queue, struct client *client);

/* Between transactions. The messages are sent once replies that wait for `lsn` are. */
void push_queue_deliver(struct server *server, uint64_t lsn);
/* Call before sending, with the server's `released_lsn` up to date; `has_moved` says that it has changed. */
void push_queue_release(struct server *server, bool has_moved);
/* Puts the client's waiting publications in its output, so that its next reply comes after them. */
void push_queue_flush(struct client *client);

size_t push_queue_backlog_size(const struct client *client);
void push_queue_drop_backlog(struct client *client);

/* Frees what the messages of one command took. */
void push_queue_free(struct push_queue *push_queue);
