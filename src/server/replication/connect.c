#include "server/replication/connect.h"

#include "base/time_units.h"
#include "commands/reply.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <unistd.h>

enum {
    LINE_LIMIT = 256
};

static enum status connect_to(struct dial *dial, const struct addrinfo *address, struct error *error)
{
    struct timeval timeout = {dial->timeout_ms / MS_PER_SECOND, dial->timeout_ms % MS_PER_SECOND * US_PER_MS};
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0 &&
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 &&
        connect(fd, address->ai_addr, address->ai_addrlen) == 0) {
        dial->socket = fd;
        return STATUS_OK;
    }
    enum status status = error_system(error, errno == EINPROGRESS ? ETIMEDOUT : errno, "cannot connect");
    if (fd >= 0)
        close(fd);
    return status;
}

static enum status connect_by_name(struct dial *dial, struct error *error)
{
    char port[sizeof "65535"];
    snprintf(port, sizeof port, "%u", (uint16_t)dial->primary.port);
    struct addrinfo *addresses;
    int code =
        getaddrinfo(dial->primary.host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    if (code != 0)
        return error_set(error, STATUS_IO, "cannot resolve the name: %s", gai_strerror(code));
    enum status status = STATUS_IO;
    for (const struct addrinfo *address = addresses; address && status != STATUS_OK;
         address = address->ai_next)
        status = connect_to(dial, address, error);
    freeaddrinfo(addresses);
    return status;
}

/* Sends the request and empties it. The answer is read by the byte, as frames follow it. */
static enum status exchange(const struct dial *dial, struct buffer *request, char line[LINE_LIMIT],
                            struct error *error)
{
    if (send(dial->socket, request->data, request->size, MSG_NOSIGNAL) != (ssize_t)request->size)
        return error_system(error, errno, "cannot send");
    request->size = 0;
    size_t size = 0;
    do {
        if (recv(dial->socket, line + size, 1, 0) != 1)
            return error_set(error, STATUS_IO, "it does not answer");
    } while (line[size] != '\n' && ++size < LINE_LIMIT - 1);
    line[size] = '\0';
    line[strcspn(line, "\r")] = '\0';
    return STATUS_OK;
}

static enum status introduce(const struct dial *dial, struct buffer *request, struct error *error)
{
    struct reply words = {.out = request, .limit = SIZE_MAX};
    char line[LINE_LIMIT] = "";
    if (dial->password[0]) {
        reply_array(&words, 2);
        reply_bulk_text(&words, "AUTH");
        reply_bulk_text(&words, dial->password);
        enum status status = exchange(dial, request, line, error);
        /* Only the error's code is told, as the rest could quote the password. */
        if (status == STATUS_OK && strcmp(line, "+OK") != 0)
            status = error_set(error, STATUS_INVALID, "it did not accept masterauth (%.*s)",
                               (int)strspn(line + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"), line + 1);
        if (status != STATUS_OK)
            return status;
    }
    introduction_write(&dial->introduction, false, &words);
    enum status status = exchange(dial, request, line, error);
    /* In a rolling upgrade the primary comes last, and release 0.1.0 takes only the port. */
    if (status == STATUS_OK && strstr(line, "wrong number of arguments")) {
        introduction_write(&dial->introduction, true, &words);
        status = exchange(dial, request, line, error);
    }
    if (status == STATUS_OK && strcmp(line, "+OK") != 0)
        return error_set(error, STATUS_INVALID, "it answered: %s", line + (line[0] == '-'));
    return status;
}

enum status dial_primary(void *context, struct error *error)
{
    struct dial *dial = context;
    struct buffer request = {0};
    dial->socket = -1;
    enum status status = connect_by_name(dial, error);
    if (status == STATUS_OK)
        status = introduce(dial, &request, error);
    if (status == STATUS_OK && fcntl(dial->socket, F_SETFL, O_NONBLOCK) != 0)
        status = error_system(error, errno, "cannot set up the connection");
    if (status != STATUS_OK && dial->socket >= 0) {
        close(dial->socket);
        dial->socket = -1;
    }
    buffer_free(&request);
    return status;
}
