#include "server/replication/wire.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#define STEP_SIZE (512 * KIB)
#define KEPT_SIZE (4 * MIB)

struct wire wire_open(int socket, int64_t now_ns)
{
    return (struct wire){socket, .readable = true, .writable = true, .heard_at_ns = now_ns};
}

void wire_close(struct wire *wire)
{
    if (wire->socket >= 0)
        close(wire->socket);
    buffer_free(&wire->in);
    buffer_free(&wire->out);
    *wire = (struct wire){.socket = -1};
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

enum status wire_receive(struct wire *wire, int64_t now_ns, struct error *error)
{
    if (!wire->readable)
        return STATUS_OK;
    drop_used(&wire->in, &wire->taken);
    ssize_t size = recv(wire->socket, buffer_reserve(&wire->in, STEP_SIZE), STEP_SIZE, 0);
    if (size == 0)
        return error_set(error, STATUS_IO, "the other side closed the connection");
    if (size < 0 && errno != EAGAIN)
        return error_system(error, errno, "the connection was lost");
    wire->readable = size == (ssize_t)STEP_SIZE;
    if (size > 0) {
        wire->in.size += (size_t)size;
        wire->heard_at_ns = now_ns;
    }
    return STATUS_OK;
}

enum status wire_send(struct wire *wire, struct error *error)
{
    size_t size = MIN(wire_unsent(wire), STEP_SIZE);
    if (size == 0 || !wire->writable)
        return STATUS_OK;
    ssize_t sent = send(wire->socket, wire->out.data + wire->sent, size, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN)
        return error_system(error, errno, "the connection was lost");
    wire->writable = sent == (ssize_t)size;
    wire->sent += (size_t)MAX(sent, 0);
    drop_used(&wire->out, &wire->sent);
    return STATUS_OK;
}

enum status wire_take(struct wire *wire, bool from_primary, struct frame *frame, struct error *error)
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
