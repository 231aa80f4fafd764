/* One end of the connection between a primary and a replica: a transport, and frames on their way
 * in and out. Each call moves a bounded number of bytes. */
#pragma once

#include "server/replication/stream/protocol.h"
#include "server/state/server_state.h"

/* All zeros is a closed one. */
struct wire {
    struct transport transport;
    int64_t heard_at_ns;
    struct buffer in;
    size_t taken;
    size_t read_size; /* it grows with the traffic, which is mostly a few small frames */
    struct buffer out;
    size_t sent;
};

/* Its events all come as SOURCE_REPLICATION, so each must be followed by transport_assume_ready. */
struct wire wire_open(struct server *server, struct transport transport);
void wire_close(struct wire *wire);

static inline bool wire_is_open(const struct wire *wire)
{
    return transport_is_open(&wire->transport);
}

/* Both fail once the connection is lost. Receiving moves the frames that were taken before. */
MUST_USE enum status wire_receive(struct wire *wire, int64_t now_ns, struct error *error);
MUST_USE enum status wire_send(struct wire *wire, struct error *error);

/* As frame_take. */
MUST_USE enum status wire_take(struct wire *wire, bool from_primary, struct stream_frame *frame,
                               struct error *error);

static inline size_t wire_unsent(const struct wire *wire)
{
    return wire->out.size - wire->sent;
}

/* Moves whole frames to the output, and leaves `frames` empty. */
void wire_adopt(struct wire *wire, struct buffer *frames);
