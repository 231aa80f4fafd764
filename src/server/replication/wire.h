/* One end of the connection between a primary and a replica: a non-blocking socket, and frames on their way
 * in and out. Each call moves a bounded number of bytes. */
#pragma once

#include "server/replication/protocol.h"

struct wire {
    int socket;    /* -1 if there is none */
    bool readable; /* these two are guesses, which an event or a tick renews */
    bool writable;
    int64_t heard_at_ns;
    struct buffer in;
    size_t taken;
    struct buffer out;
    size_t sent;
};

struct wire wire_open(int socket, int64_t now_ns);
void wire_close(struct wire *wire);

/* Both fail once the connection is lost. Receiving moves the frames that were taken before. */
MUST_USE enum status wire_receive(struct wire *wire, int64_t now_ns, struct error *error);
MUST_USE enum status wire_send(struct wire *wire, struct error *error);

/* As frame_take. */
MUST_USE enum status wire_take(struct wire *wire, bool from_primary, struct frame *frame,
                               struct error *error);

static inline size_t wire_unsent(const struct wire *wire)
{
    return wire->out.size - wire->sent;
}

/* Moves whole frames to the output, and leaves `frames` empty. */
void wire_adopt(struct wire *wire, struct buffer *frames);
