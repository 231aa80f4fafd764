/* A connection's stream of bytes, for clients and for replication. Only transport_await waits.
 *
 * Users go by the flags and never by the size of a read or a write, because a class may keep bytes of its own
 * that the socket no longer shows. They read while `readable` is set, and write while `writable` is. Once a
 * flag is clear, an event of the poller sets it again.
 *
 * After a write that was not taken whole, the next one starts with the first byte that was left and offers no
 * fewer of them, though they may have moved in memory. */
#pragma once

#include "base/slice.h"
#include "server/net/poller.h"

enum {
    TRANSPORT_PIECES = 1024 /* at most, in one write */
};

/* All zeros is a closed one. It may be moved. */
struct transport {
    const struct transport_class *class;
    int socket;
    bool readable;       /* a read may give bytes, or find the end. It stays set at the end */
    bool writable;       /* a write may be taken */
    bool hung_up;        /* the peer will send nothing after what is on its way */
    bool ended;          /* and all of that has been read */
    const char *failure; /* why the connection was lost, or NULL */

    const struct poller *poller;
    epoll_data_t tag;
    bool watches_writability;
};

/* How bytes get into and out of the socket. Each function does what the call of its name describes, and keeps
 * the flags true. */
struct transport_class {
    size_t (*read)(struct transport *transport, uint8_t *target, size_t room);
    size_t (*write)(struct transport *transport, const struct slice *pieces, size_t count);
    /* Sets the flags that a socket which can be read, or written, brings back. */
    void (*notice)(struct transport *transport, bool can_read, bool can_write);
    void (*end_output)(struct transport *transport);
    void (*close)(struct transport *transport);
};

/* Takes over a non-blocking socket, whose bytes are the stream's. */
struct transport transport_plain(int socket);
/* Does nothing to a closed one. */
void transport_close(struct transport *transport);

static inline bool transport_is_open(const struct transport *transport)
{
    return transport->class != NULL;
}

/* These return how many bytes they moved, and may set `failure`. */
static inline size_t transport_read(struct transport *transport, uint8_t *target, size_t room)
{
    return transport->class->read(transport, target, room);
}
/* The pieces follow one another in the stream, and need last only until it returns. */
size_t transport_write_pieces(struct transport *transport, const struct slice *pieces, size_t count);
static inline size_t transport_write(struct transport *transport, struct slice bytes)
{
    return transport_write_pieces(transport, &bytes, 1);
}
/* Tells the peer that nothing more will be written. Reading goes on. */
void transport_end_output(struct transport *transport);

/* From now on its events come with `tag`. A refusal by the kernel sets `failure`. */
void transport_watch(struct transport *transport, const struct poller *poller, epoll_data_t tag);

enum transport_event {
    TRANSPORT_NO_INPUT,
    TRANSPORT_INPUT,  /* bytes, or their end */
    TRANSPORT_BROKEN, /* nothing more can be sent either */
};

/* Takes the events that the poller gave for it. */
enum transport_event transport_notice(struct transport *transport, uint32_t events);
/* For a user that knows only that there may have been some. */
void transport_assume_ready(struct transport *transport);

/* Asks the kernel for what the poller has not told yet. Returns whether there is input, and sets `hung_up`.
 */
bool transport_probe(struct transport *transport);

/* Off the data thread: waits until `readable`, or else `writable`, is set. False if the time runs out. */
MUST_USE bool transport_await(struct transport *transport, bool to_read, int64_t timeout_ms);
