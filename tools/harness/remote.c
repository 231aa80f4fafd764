#include "tools/harness/remote.h"

#include "base/memory.h"
#include "base/number.h"
#include "base/require.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    DEFAULT_TIMEOUT_MS = 60000,
    READ_SIZE = 64 * KIB,
};

struct remote *remote_adopt(int socket)
{
    struct remote *remote = memory_zeroed(1, sizeof *remote);
    remote->socket = socket;
    remote->timeout_ms = DEFAULT_TIMEOUT_MS;
    return remote;
}

static struct remote *connect_to(const struct sockaddr *address, socklen_t size)
{
    int descriptor = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(descriptor >= 0);
    if (connect(descriptor, address, size) == 0)
        return remote_adopt(descriptor);
    close(descriptor);
    return NULL;
}

struct remote *remote_connect(int port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct remote *remote = connect_to((struct sockaddr *)&address, sizeof address);
    if (remote)
        setsockopt(remote->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return remote;
}

struct remote *remote_connect_unix(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    return connect_to((struct sockaddr *)&address, sizeof address);
}

void remote_close(struct remote *remote)
{
    if (!remote)
        return;
    close(remote->socket);
    buffer_free(&remote->output);
    buffer_free(&remote->input);
    arena_free(&remote->responses);
    memory_free(remote);
}

static void append_header(uint8_t marker, size_t size, struct buffer *out)
{
    uint8_t room[INTEGER_TEXT_SIZE];
    buffer_append_byte(out, marker);
    buffer_append(out, integer_format((int64_t)size, room));
    buffer_append(out, SLICE("\r\n"));
}

void remote_encode(const struct slice *args, size_t count, struct buffer *out)
{
    append_header(RESPONSE_ARRAY, count, out);
    for (size_t i = 0; i < count; i++) {
        append_header(RESPONSE_TEXT, args[i].size, out);
        buffer_append(out, args[i]);
        buffer_append(out, SLICE("\r\n"));
    }
}

void remote_queue(struct remote *remote, const struct slice *args, size_t count)
{
    remote_encode(args, count, &remote->output);
}

void remote_queue_line(struct remote *remote, const char *line)
{
    struct phrase phrase = {0};
    phrase_split(&phrase, line);
    remote_queue(remote, phrase.items, phrase.count);
    phrase_free(&phrase);
}

size_t remote_queue_lines(struct remote *remote, const char *lines)
{
    size_t count = 0;
    char *copy = memory_copy_text(lines);
    for (char *rest = copy; rest; count++)
        remote_queue_line(remote, strsep(&rest, ";"));
    memory_free(copy);
    return count;
}

/* Returns the events that came, or 0 after a timeout. */
static int wait_for(const struct remote *remote, short events, int timeout_ms)
{
    struct pollfd watch = {.fd = remote->socket, .events = events};
    return TEMP_FAILURE_RETRY(poll(&watch, 1, timeout_ms)) > 0 ? watch.revents : 0;
}

static bool read_more(struct remote *remote, int timeout_ms)
{
    if (remote->closed || !wait_for(remote, POLLIN, timeout_ms))
        return false;
    if (remote->parsed >= remote->input.size / 2 && remote->parsed > 0) {
        buffer_consume(&remote->input, remote->parsed);
        remote->parsed = 0;
    }
    ssize_t size = read(remote->socket, buffer_reserve(&remote->input, READ_SIZE), READ_SIZE);
    remote->closed = size <= 0;
    if (size > 0)
        remote->input.size += (size_t)size;
    return size > 0;
}

bool remote_flush(struct remote *remote)
{
    struct slice rest = buffer_slice(&remote->output);
    remote->output.size = 0;
    while (rest.size > 0) {
        ssize_t sent = send(remote->socket, rest.data, rest.size, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent >= 0) {
            rest = slice_of(rest.data + sent, rest.size - (size_t)sent);
            continue;
        }
        int events = errno == EAGAIN ? wait_for(remote, POLLIN | POLLOUT, remote->timeout_ms) : 0;
        if (!events || ((events & POLLIN) && !read_more(remote, 0)))
            return false;
    }
    return true;
}

static size_t unparsed(const struct remote *remote)
{
    return remote->input.size - remote->parsed;
}

bool remote_has_input(struct remote *remote, int timeout_ms)
{
    return unparsed(remote) > 0 || read_more(remote, timeout_ms);
}

static struct slice take_bytes(struct remote *remote, size_t size)
{
    while (unparsed(remote) < size)
        if (!read_more(remote, remote->timeout_ms))
            size = unparsed(remote);
    remote->parsed += size;
    return slice_of(size ? remote->input.data + remote->parsed - size : NULL, size);
}

static struct slice take_line(struct remote *remote)
{
    do {
        if (unparsed(remote) == 0)
            continue;
        const uint8_t *start = remote->input.data + remote->parsed;
        const uint8_t *end = memchr(start, '\n', unparsed(remote));
        if (end)
            return take_bytes(remote, (size_t)(end + 1 - start));
    } while (read_more(remote, remote->timeout_ms));
    return SLICE("");
}

/* Keeps `bytes`, less the CRLF that must end them, as the response's text. */
static bool keep_text(struct remote *remote, struct slice bytes, struct response *response)
{
    if (bytes.size < 2 || memcmp(bytes.data + bytes.size - 2, "\r\n", 2) != 0)
        return false;
    uint8_t *copy = arena_allocate(&remote->responses, bytes.size - 1);
    *slice_copy(copy, slice_of(bytes.data, bytes.size - 2)) = '\0';
    response->text = slice_of(copy, bytes.size - 2);
    return true;
}

static bool parse(struct remote *remote, struct response *response)
{
    struct slice line = take_line(remote);
    if (line.size < 3 || line.data[line.size - 2] != '\r')
        return false;
    *response = (struct response){.kind = line.data[0], .marker = (char)line.data[0], .text = SLICE("")};
    if (strchr("+-:_,#(", response->marker)) {
        response->integer = response->kind == RESPONSE_BOOLEAN && line.data[1] == 't';
        return keep_text(remote, slice_of(line.data + 1, line.size - 1), response) &&
               (response->kind != RESPONSE_INTEGER || integer_parse(response->text, &response->integer));
    }
    int64_t size;
    if (!integer_parse(slice_of(line.data + 1, line.size - 3), &size) || size < -1)
        return false;
    if (size == -1) {
        response->kind = RESPONSE_NIL;
        return true;
    }
    if (response->kind == RESPONSE_TEXT || response->kind == RESPONSE_VERBATIM)
        return keep_text(remote, take_bytes(remote, (size_t)size + 2), response) &&
               response->text.size == (size_t)size;
    if (!response_is_aggregate(response))
        return false;
    response->count = (size_t)size * (response->kind == RESPONSE_MAP ? 2 : 1);
    response->items = arena_allocate(&remote->responses, response->count * sizeof *response);
    for (size_t i = 0; i < response->count; i++)
        if (!parse(remote, &response->items[i]))
            return false;
    return true;
}

struct response *remote_receive(struct remote *remote)
{
    /* A server that has hung up may have said why first, so a failed flush is not the end. */
    remote_flush(remote);
    arena_reset(&remote->responses);
    struct response *response = arena_allocate(&remote->responses, sizeof *response);
    return parse(remote, response) ? response : NULL;
}

struct slice remote_receive_bytes(struct remote *remote, size_t size)
{
    remote_flush(remote);
    return take_bytes(remote, size);
}

struct response *remote_call(struct remote *remote, const struct phrase *request)
{
    remote_queue(remote, request->items, request->count);
    return remote_receive(remote);
}

struct response *remote_call_line(struct remote *remote, const char *line)
{
    remote_queue_line(remote, line);
    return remote_receive(remote);
}
