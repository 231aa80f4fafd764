#include "server/replication/stream/wire.h"

#define FIRST_READ_SIZE (8 * KIB)
#define STEP_SIZE (512 * KIB)
#define KEPT_SIZE (4 * MIB)

struct wire wire_open(struct server *server, struct transport transport)
{
    transport_watch(&transport, &server->poller, (epoll_data_t){.u64 = SOURCE_REPLICATION});
    transport_assume_ready(&transport);
    return (struct wire){transport, .heard_at_ns = server->now_ns, .read_size = FIRST_READ_SIZE};
}

void wire_close(struct wire *wire)
{
    transport_close(&wire->transport);
    buffer_free(&wire->in);
    buffer_free(&wire->out);
    *wire = (struct wire){0};
}

/* Moves what is left to the front only when that is less than what it frees. */
static void drop_used(struct buffer *buffer, size_t *used)
{
    if (*used == buffer->size)
        buffer_reset(buffer, KEPT_SIZE);
    else if (*used >= buffer->size - *used)
        buffer_consume(buffer, *used);
    else
        return;
    *used = 0;
}

static enum status check_connection(const struct wire *wire, struct error *error)
{
    if (wire->transport.ended)
        return error_set(error, STATUS_IO, "the other side closed the connection");
    if (wire->transport.failure)
        return error_set(error, STATUS_IO, "the connection was lost: %s", wire->transport.failure);
    return STATUS_OK;
}

enum status wire_receive(struct wire *wire, int64_t now_ns, struct error *error)
{
    if (!wire->transport.readable)
        return STATUS_OK;
    drop_used(&wire->in, &wire->taken);
    size_t size =
        transport_read(&wire->transport, buffer_reserve(&wire->in, wire->read_size), wire->read_size);
    if (size == wire->read_size)
        wire->read_size = MIN(8 * size, STEP_SIZE);
    if (size == 0)
        return check_connection(wire, error);
    wire->in.size += size;
    wire->heard_at_ns = now_ns;
    return STATUS_OK;
}

enum status wire_send(struct wire *wire, struct error *error)
{
    size_t size = MIN(wire_unsent(wire), STEP_SIZE);
    if (size == 0 || !wire->transport.writable)
        return STATUS_OK;
    wire->sent += transport_write(&wire->transport, slice_of(wire->out.data + wire->sent, size));
    drop_used(&wire->out, &wire->sent);
    return check_connection(wire, error);
}

enum status wire_take(struct wire *wire, bool from_primary, struct stream_frame *frame, struct error *error)
{
    if (wire->taken == wire->in.size)
        return STATUS_BUSY;
    struct slice input = slice_of(wire->in.data + wire->taken, wire->in.size - wire->taken);
    enum status status = frame_take(&input, from_primary, frame, error);
    wire->taken = wire->in.size - input.size;
    return status;
}

void wire_adopt(struct wire *wire, struct buffer *frames)
{
    if (wire->out.size == 0) {
        struct buffer empty = wire->out;
        wire->out = *frames;
        *frames = empty;
    } else {
        buffer_append(&wire->out, buffer_slice(frames));
    }
    buffer_reset(frames, KEPT_SIZE);
}
