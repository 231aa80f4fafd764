#include "server/net/transport.h"

#include "base/require.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define INPUT_EVENTS (EPOLLIN | EPOLLRDHUP)

static size_t moved_by(struct transport *transport, ssize_t result)
{
    if (result < 0 && errno != EAGAIN)
        transport->failure = strerror(errno);
    return (size_t)MAX(result, 0);
}

/* A short read has emptied the socket, and spares the call that would only say so. */
static size_t plain_read(struct transport *transport, uint8_t *target, size_t room)
{
    ssize_t received = recv(transport->socket, target, room, 0);
    if (received == 0)
        transport->ended = transport->hung_up = true;
    transport->readable = received == (ssize_t)room || (received >= 0 && transport->hung_up);
    return moved_by(transport, received);
}

static size_t plain_write(struct transport *transport, const struct slice *pieces, size_t count)
{
    struct iovec vector[TRANSPORT_PIECES];
    size_t size = 0;
    for (size_t i = 0; i < count; size += pieces[i++].size)
        vector[i] = (struct iovec){(void *)pieces[i].data, pieces[i].size};
    /* The kernel is quicker with one piece if it has no list to fetch. */
    ssize_t sent = count == 1
                       ? send(transport->socket, pieces->data, size, MSG_NOSIGNAL)
                       : sendmsg(transport->socket, &(struct msghdr){.msg_iov = vector, .msg_iovlen = count},
                                 MSG_NOSIGNAL);
    transport->writable = sent == (ssize_t)size;
    return moved_by(transport, sent);
}

static void plain_notice(struct transport *transport, bool can_read, bool can_write)
{
    transport->readable |= can_read;
    transport->writable |= can_write;
}

static void plain_end_output(struct transport *transport)
{
    shutdown(transport->socket, SHUT_WR);
}

static void plain_close(struct transport *transport)
{
    close(transport->socket);
}

struct transport transport_plain(int socket)
{
    static const struct transport_class plain = {plain_read, plain_write, plain_notice, plain_end_output,
                                                 plain_close};
    return (struct transport){&plain, socket, .writable = true};
}

void transport_close(struct transport *transport)
{
    if (transport_is_open(transport))
        transport->class->close(transport);
    *transport = (struct transport){0};
}

/* Most sockets never fill up, and each event for writing would cost a wakeup. */
size_t transport_write_pieces(struct transport *transport, const struct slice *pieces, size_t count)
{
    REQUIRE(count <= TRANSPORT_PIECES);
    size_t size = transport->class->write(transport, pieces, count);
    if (transport->writable || transport->watches_writability || !transport->poller || transport->failure)
        return size;
    transport->watches_writability = true;
    if (!poller_change(transport->poller, transport->socket, INPUT_EVENTS | EPOLLOUT | EPOLLET,
                       transport->tag))
        transport->failure = strerror(errno);
    return size;
}

void transport_end_output(struct transport *transport)
{
    transport->class->end_output(transport);
}

void transport_watch(struct transport *transport, const struct poller *poller, epoll_data_t tag)
{
    uint32_t events = INPUT_EVENTS | EPOLLET | (transport->watches_writability ? EPOLLOUT : 0);
    if (!(transport->poller ? poller_change : poller_add)(poller, transport->socket, events, tag))
        transport->failure = strerror(errno);
    transport->poller = poller;
    transport->tag = tag;
}

enum transport_event transport_notice(struct transport *transport, uint32_t events)
{
    bool broken = events & (EPOLLHUP | EPOLLERR);
    transport->hung_up |= broken || (events & EPOLLRDHUP);
    transport->class->notice(transport, broken || (events & INPUT_EVENTS), broken || (events & EPOLLOUT));
    if (broken)
        return TRANSPORT_BROKEN;
    return transport->readable ? TRANSPORT_INPUT : TRANSPORT_NO_INPUT;
}

void transport_assume_ready(struct transport *transport)
{
    if (transport_is_open(transport))
        transport->class->notice(transport, true, true);
}

bool transport_probe(struct transport *transport)
{
    struct pollfd watched = {.fd = transport->socket, .events = POLLIN | POLLRDHUP};
    if (poll(&watched, 1, 0) > 0) {
        transport->hung_up |= watched.revents != POLLIN;
        transport->class->notice(transport, true, false);
    }
    return transport->readable;
}

bool transport_await(struct transport *transport, bool to_read, int64_t timeout_ms)
{
    while (!(to_read ? transport->readable : transport->writable)) {
        struct pollfd watched = {.fd = transport->socket, .events = to_read ? POLLIN : POLLOUT};
        if (poll(&watched, 1, (int)MIN(timeout_ms, INT_MAX)) <= 0)
            return false;
        transport->class->notice(transport, to_read, !to_read);
    }
    return true;
}
