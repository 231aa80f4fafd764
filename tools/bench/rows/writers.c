#include "tools/bench/rows/writers.h"

#include "base/clock.h"
#include "base/require.h"
#include "base/time_units.h"
#include "tools/bench/data/data.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    SPARSENESS = 30, /* one in so many numbers is a member */
    ENDING_LINES = 3,
    INPUT_SIZE = 256,
};

struct writer {
    struct remote *remote;
    size_t lines_due;
};

struct writing {
    const struct trial *trial;
    struct buffer requests; /* of all the writes, which have one size */
    size_t write_size, reply_lines;
    size_t sent; /* bytes */
};

static struct writing prepare_writing(const struct trial *trial, struct writers writers)
{
    struct buffer requests = {0};
    struct phrase request = {0}, ending = {0};
    if (writers.ending)
        phrase_split(&ending, writers.ending);
    for (uint64_t i = 0; i < writers.count; i++) {
        phrase_clear(&request);
        phrase_split(&request, "SADD set");
        members_add(NUMBERED, data_shuffle(i, writers.count * SPARSENESS, (uint64_t)trial->round), &request);
        remote_encode(request.items, request.count, &requests);
        if (writers.ending)
            remote_encode(ending.items, ending.count, &requests);
    }
    phrase_free(&request);
    phrase_free(&ending);
    return (struct writing){trial, requests, requests.size / writers.count,
                            writers.ending ? 1 + ENDING_LINES : 1};
}

static void send_next(struct writing *writing, struct writer *writer)
{
    if (writing->sent == writing->requests.size)
        return;
    if (send(writer->remote->socket, writing->requests.data + writing->sent, writing->write_size,
             MSG_NOSIGNAL) != (ssize_t)writing->write_size)
        trial_fail(writing->trial, "it took no more requests");
    writing->sent += writing->write_size;
    writer->lines_due = writing->reply_lines;
}

/* Returns whether the write has all its replies. */
static bool receive_some(const struct writing *writing, struct writer *writer)
{
    char input[INPUT_SIZE];
    ssize_t size = recv(writer->remote->socket, input, sizeof input, 0);
    if (size <= 0)
        trial_fail(writing->trial, "it closed a connection");
    for (ssize_t i = 0; i < size; i++) {
        if (input[i] == RESPONSE_ERROR)
            trial_fail(writing->trial, "a write failed: %.*s", (int)(size - i), input + i);
        writer->lines_due -= input[i] == '\n';
    }
    return writer->lines_due == 0;
}

double writers_run(const struct trial *trial, struct writers writers)
{
    REQUIRE(writers.clients <= MOST_WRITERS && writers.count > 0);
    struct writing writing = prepare_writing(trial, writers);
    struct writer clients[MOST_WRITERS];
    int poller = epoll_create1(EPOLL_CLOEXEC);
    for (struct writer *writer = clients; writer < clients + writers.clients; writer++) {
        *writer = (struct writer){trial_connect(trial)};
        REQUIRE(epoll_ctl(poller, EPOLL_CTL_ADD, writer->remote->socket,
                          &(struct epoll_event){EPOLLIN, {.ptr = writer}}) == 0);
    }
    int64_t start_ns = clock_steady_ns();
    for (size_t i = 0; i < writers.clients; i++)
        send_next(&writing, &clients[i]);
    for (uint64_t done = 0; done < writers.count;) {
        struct epoll_event events[MOST_WRITERS];
        int ready =
            (int)TEMP_FAILURE_RETRY(epoll_wait(poller, events, MOST_WRITERS, trial->client->timeout_ms));
        if (ready <= 0)
            trial_fail(trial, "the server did not answer");
        for (int i = 0; i < ready; i++) {
            if (!receive_some(&writing, events[i].data.ptr))
                continue;
            done++;
            send_next(&writing, events[i].data.ptr);
        }
    }
    double took_ms = milliseconds_since(start_ns);
    for (size_t i = 0; i < writers.clients; i++)
        remote_close(clients[i].remote);
    close(poller);
    buffer_free(&writing.requests);
    return (double)writers.count * MS_PER_SECOND / took_ms;
}
