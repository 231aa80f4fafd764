#include "tools/bench/run/scenario.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/time_units.h"
#include "tools/bench/run/samples.h"
#include "tools/bench/run/workload.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

/* One thread drives all the clients, to leave the cores to the server. It moves a little for each in
 * turn and builds no reply, so that one client's long request or reply does not delay the others. */

enum {
    USUAL_DURATION_MS = 2000,
    TRANSFER_SIZE = 64 * KIB,
    SERIAL_DIGITS = sizeof SERIAL - 1,
};

struct client {
    const struct trial *server;
    struct remote *remote; /* its output is one burst, which stays there */
    size_t burst_requests;
    size_t *serials; /* their offsets in the burst */
    size_t serial_count, serial_capacity;
    int64_t period_ns; /* 0 without a rate */
    bool is_timed;
    uint64_t started, answered; /* bursts */
    int64_t started_ns;         /* of the latest */
    size_t unsent;              /* bytes of the latest */
    size_t values_due;          /* of the oldest unanswered one, at any depth */
    size_t text_due;            /* bytes of the bulk string that is arriving */
};

struct play {
    struct client *clients;
    size_t count, capacity;
    uint64_t *serial;
    int64_t start_ns, duration_ns;
    int64_t last_reply_ns;
    struct samples waits;
};

static void find_serials(struct client *client)
{
    struct slice burst = buffer_slice(&client->remote->output);
    const uint8_t *end = burst.data + burst.size;
    for (const uint8_t *at = burst.data; (at = memmem(at, (size_t)(end - at), SERIAL, SERIAL_DIGITS));
         at += SERIAL_DIGITS) {
        client->serials = memory_grow(client->serials, &client->serial_capacity, client->serial_count + 1,
                                      sizeof *client->serials);
        client->serials[client->serial_count++] = (size_t)(at - burst.data);
    }
}

static void add_client(struct play *play, const struct client_group *group, const struct trial *server,
                       bool is_timed)
{
    struct client client = {server, trial_connect(server), .is_timed = is_timed,
                            .period_ns = group->per_second ? NS_PER_SECOND / group->per_second : 0};
    const char *requests = group->for_peers && !server->is_venn ? group->for_peers : group->requests;
    for (unsigned i = 0; i < MAX(group->pipeline, 1); i++)
        client.burst_requests += remote_queue_lines(client.remote, requests);
    if (group->ending)
        client.burst_requests += remote_queue_lines(client.remote, group->ending);
    client.values_due = client.burst_requests;
    find_serials(&client);
    play->clients = memory_grow(play->clients, &play->capacity, play->count + 1, sizeof client);
    play->clients[play->count++] = client;
}

static void start_burst(struct play *play, struct client *client, int64_t now_ns)
{
    for (size_t i = 0; i < client->serial_count; i++) {
        uint8_t *digits = client->remote->output.data + client->serials[i];
        uint64_t rest = ++*play->serial;
        for (size_t place = SERIAL_DIGITS; place-- > 0; rest /= 10)
            digits[place] = (uint8_t)('0' + rest % 10);
    }
    client->unsent = client->remote->output.size;
    client->started_ns = now_ns;
    client->started++;
}

static void send_some(struct client *client)
{
    const struct buffer *burst = &client->remote->output;
    ssize_t sent = send(client->remote->socket, burst->data + burst->size - client->unsent,
                        MIN(client->unsent, TRANSFER_SIZE), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && errno != EAGAIN)
        trial_fail(client->server, "it took no more requests");
    client->unsent -= (size_t)MAX(sent, 0);
}

static int64_t scheduled_ns(const struct play *play, const struct client *client, uint64_t burst)
{
    return play->start_ns + (int64_t)burst * client->period_ns;
}

static void finish_burst(struct play *play, struct client *client)
{
    if (client->is_timed) {
        int64_t due_ns =
            client->period_ns ? scheduled_ns(play, client, client->answered) : client->started_ns;
        samples_add(&play->waits, milliseconds_since(due_ns));
        play->last_reply_ns = clock_steady_ns();
    }
    client->answered++;
    client->values_due = client->burst_requests;
}

/* Takes the line that starts a RESP2 value. */
static void take_header(struct client *client, const char *line, size_t size)
{
    if (*line == RESPONSE_ERROR)
        trial_fail(client->server, "%.*s", (int)size, line);
    long length = *line == RESPONSE_ARRAY || *line == RESPONSE_TEXT ? strtol(line + 1, NULL, 10) : -1;
    client->values_due--;
    if (length >= 0 && *line == RESPONSE_ARRAY)
        client->values_due += (size_t)length;
    else if (length >= 0)
        client->text_due = (size_t)length + strlen("\r\n");
}

static void receive_some(struct play *play, struct client *client)
{
    struct buffer *input = &client->remote->input;
    ssize_t size = recv(client->remote->socket, buffer_reserve(input, TRANSFER_SIZE), TRANSFER_SIZE, 0);
    if (size <= 0)
        trial_fail(client->server, "it closed a connection");
    input->size += (size_t)size;
    size_t at = 0;
    while (at < input->size) {
        const char *rest = (const char *)input->data + at, *line_end;
        size_t taken = MIN(client->text_due, input->size - at);
        if (taken > 0) {
            client->text_due -= taken;
        } else if ((line_end = memchr(rest, '\n', input->size - at))) {
            taken = (size_t)(line_end + 1 - rest);
            take_header(client, rest, taken);
        } else {
            break;
        }
        at += taken;
        if (client->values_due == 0 && client->text_due == 0)
            finish_burst(play, client);
    }
    buffer_consume(input, at);
}

/* When the client's next burst is due. INT64_MAX if that depends on the server, or if there is none. */
static int64_t next_burst_ns(const struct play *play, const struct client *client, int64_t now_ns)
{
    if (client->unsent > 0 || (!client->period_ns && client->answered < client->started))
        return INT64_MAX;
    int64_t due_ns = client->period_ns ? scheduled_ns(play, client, client->started) : now_ns;
    int64_t end_ns = play->start_ns + play->duration_ns * (client->is_timed ? 1 : 2);
    return due_ns < end_ns || client->started == 0 ? due_ns : INT64_MAX;
}

/* Sends what is due, and takes what comes until more is. False once all is answered and nothing will be due.
 */
static bool take_turn(struct play *play, struct pollfd *sockets)
{
    int64_t now_ns = clock_steady_ns(), wake_ns = now_ns + NS_PER_SECOND;
    bool is_timing = false, is_waiting = false;
    /* The timed clients come first, so the others know whether they are still needed. */
    for (size_t i = 0; i < play->count; i++) {
        struct client *client = &play->clients[i];
        bool is_needed = client->is_timed || is_timing;
        if (is_needed && next_burst_ns(play, client, now_ns) <= now_ns)
            start_burst(play, client, now_ns);
        if (client->unsent > 0)
            send_some(client);
        int64_t due_ns = is_needed ? next_burst_ns(play, client, now_ns) : INT64_MAX;
        wake_ns = MIN(wake_ns, due_ns);
        is_waiting |= client->answered < client->started;
        is_timing |= client->is_timed && (client->answered < client->started || due_ns != INT64_MAX);
        sockets[i] = (struct pollfd){client->remote->socket, client->unsent ? POLLIN | POLLOUT : POLLIN};
    }
    if (!is_timing && !is_waiting)
        return false;
    int64_t rest_ns = MAX(wake_ns - clock_steady_ns(), 0);
    ppoll(sockets, play->count, &(struct timespec){rest_ns / NS_PER_SECOND, rest_ns % NS_PER_SECOND}, NULL);
    for (size_t i = 0; i < play->count; i++)
        if (sockets[i].revents & ~POLLOUT)
            receive_some(play, &play->clients[i]);
    return true;
}

struct waits scenario_play(const struct scenario *scenario, struct trial *trial)
{
    uint64_t duration_ms = scenario->duration_ms ? scenario->duration_ms : USUAL_DURATION_MS;
    struct play play = {.serial = &trial->serial,
                        .duration_ns =
                            (int64_t)MIN(duration_ms, trial_scaled(trial, duration_ms)) * NS_PER_MS};
    for (const struct client_group *group = scenario->groups; group->requests; group++)
        for (unsigned i = 0; i < MAX(group->clients, 1); i++)
            add_client(&play, group, group->is_on_replica ? trial->replica : trial,
                       group == scenario->groups);
    struct pollfd *sockets = memory_zeroed(play.count, sizeof *sockets);
    play.start_ns = clock_steady_ns();
    while (take_turn(&play, sockets))
        continue;
    struct waits waits = {samples_median(&play.waits), samples_percentile(&play.waits, 99),
                          samples_percentile(&play.waits, 100), play.waits.count,
                          (double)play.waits.count * NS_PER_SECOND /
                              (double)(play.last_reply_ns - play.start_ns)};
    for (size_t i = 0; i < play.count; i++) {
        remote_close(play.clients[i].remote);
        memory_free(play.clients[i].serials);
    }
    samples_free(&play.waits);
    memory_free(play.clients);
    memory_free(sockets);
    return waits;
}

void scenario_measure_p99(struct trial *trial)
{
    trial_record(trial, trial->rows[0].name, scenario_play(trial->argument, trial).p99_ms);
}
