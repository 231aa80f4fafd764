#include "server/replication/stream/handshake.h"

#include "commands/reply.h"
#include "server/net/connect.h"
#include "server/replication/stream/protocol.h"

enum {
    LINE_LIMIT = 256
};

static enum status send_whole(struct handshake *handshake, struct slice bytes, struct error *error)
{
    struct transport *transport = &handshake->transport;
    for (size_t sent = 0; sent < bytes.size;) {
        if (!transport_await(transport, false, handshake->timeout_ms))
            return error_set(error, STATUS_IO, "it does not answer");
        sent += transport_write(transport, slice_of(bytes.data + sent, bytes.size - sent));
        if (transport->failure)
            return error_set(error, STATUS_IO, "cannot send: %s", transport->failure);
    }
    return STATUS_OK;
}

/* Sends the request and empties it. The answer is read by the byte, as frames follow it. */
static enum status exchange(struct handshake *handshake, struct buffer *request, char line[LINE_LIMIT],
                            struct error *error)
{
    struct transport *transport = &handshake->transport;
    enum status status = send_whole(handshake, buffer_slice(request), error);
    if (status != STATUS_OK)
        return status;
    request->size = 0;
    size_t size = 0;
    while (size < LINE_LIMIT - 1 && (size == 0 || line[size - 1] != '\n')) {
        if (transport->ended || transport->failure ||
            !transport_await(transport, true, handshake->timeout_ms))
            return error_set(error, STATUS_IO, "it does not answer");
        size += transport_read(transport, (uint8_t *)line + size, 1);
    }
    line[size] = '\0';
    line[strcspn(line, "\r\n")] = '\0';
    return STATUS_OK;
}

static enum status introduce(struct handshake *handshake, struct buffer *request, struct error *error)
{
    struct reply words = {.out = request, .limit = SIZE_MAX};
    char line[LINE_LIMIT] = "";
    if (handshake->password[0]) {
        reply_array(&words, 2);
        reply_bulk_text(&words, "AUTH");
        reply_bulk_text(&words, handshake->password);
        enum status status = exchange(handshake, request, line, error);
        /* ERR is from a server that needs no password, as one member of a group may. Of other errors only the
         * code is told, as the rest could quote the password. */
        if (status == STATUS_OK && strcmp(line, "+OK") != 0 && strncmp(line, "-ERR ", strlen("-ERR ")) != 0)
            status = error_set(error, STATUS_INVALID, "it did not accept masterauth (%.*s)",
                               (int)strspn(line + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"), line + 1);
        if (status != STATUS_OK)
            return status;
    }
    introduction_write(&handshake->introduction, handshake->form, &words);
    enum status status = exchange(handshake, request, line, error);
    /* That release counts the arguments before it looks at the version. */
    if (status == STATUS_OK && strstr(line, "wrong number of arguments"))
        return error_set(error, STATUS_INVALID,
                         "it is Venn 0.1.0 and speaks version 1 of the stream, not %d as Venn " VENN_VERSION
                         " does: upgrade it",
                         STREAM_VERSION);
    if (status == STATUS_OK && strncmp(line, "-NOAUTH", strlen("-NOAUTH")) == 0)
        return error_set(error, STATUS_INVALID, "it answered NOAUTH: set masterauth here to its password");
    if (status == STATUS_OK && strcmp(line, "+OK") != 0)
        return error_set(error, STATUS_INVALID, "it answered: %s", line + (line[0] == '-'));
    return status;
}

enum status handshake_run(void *context, struct error *error)
{
    struct handshake *handshake = context;
    struct buffer request = {0};
    enum status status = connect_to_host(handshake->target.host, (uint16_t)handshake->target.port,
                                         handshake->timeout_ms, &handshake->transport, error);
    if (status == STATUS_OK)
        status = introduce(handshake, &request, error);
    if (status != STATUS_OK)
        transport_close(&handshake->transport);
    buffer_free(&request);
    return status;
}
