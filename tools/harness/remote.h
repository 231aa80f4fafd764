/* A client's connection to a server on this machine, for tests and benchmarks. Requests queue up
 * until a flush or a receive, so a pipeline is several of the one and then as many of the other. */
#pragma once

#include "tools/harness/phrase.h"
#include "tools/harness/response.h"

struct remote {
    int socket;
    int timeout_ms;       /* for each wait */
    bool closed;          /* by the server */
    struct buffer output; /* raw bytes may be appended */
    struct buffer input;
    size_t parsed; /* bytes of `input` that are done with */
    struct arena responses;
};

/* Each returns NULL if nothing listens there. A port is one of 127.0.0.1. */
struct remote *remote_connect(int port);
struct remote *remote_connect_unix(const char *path);
/* Takes over a connected socket. */
struct remote *remote_adopt(int socket);
/* Takes NULL too. */
void remote_close(struct remote *remote);

/* Appends a request as it is sent. */
void remote_encode(const struct slice *args, size_t count, struct buffer *out);

void remote_queue(struct remote *remote, const struct slice *args, size_t count);
/* The line is read by phrase_split. */
void remote_queue_line(struct remote *remote, const char *line);

/* Queues the lines that semicolons separate, and returns their number. */
size_t remote_queue_lines(struct remote *remote, const char *lines);

/* Sends all that is queued, taking in replies meanwhile. False after a timeout or a disconnect. */
bool remote_flush(struct remote *remote);

/* Whether input is there, or arrives within the time. */
bool remote_has_input(struct remote *remote, int timeout_ms);

/* Flushes, and returns the next reply, which lasts until the next receive. NULL after a timeout, a
 * disconnect or bytes that are not RESP. */
struct response *remote_receive(struct remote *remote);

/* Flushes, and takes the next `size` bytes, or as many as come. They last until the next call. */
struct slice remote_receive_bytes(struct remote *remote, size_t size);

/* Each queues one request and receives one reply. */
struct response *remote_call(struct remote *remote, const struct phrase *request);
struct response *remote_call_line(struct remote *remote, const char *line);
