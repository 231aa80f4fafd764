#include "tools/bench/sweep/pipeline.h"

#include "base/memory.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    BURST_REQUESTS = 256,
    BURST_BYTES = 256 * KIB,
    INPUT_SIZE = 256 * KIB,
    CRLF_SIZE = 2,
};

static const char SILENCE[] = "the server did not answer";

void batch_end_request(struct batch *batch)
{
    remote_encode(batch->request.items, batch->request.count, &batch->bytes);
    phrase_clear(&batch->request);
    batch->requests++;
}

void batch_end_repetition(struct batch *batch)
{
    batch->repetitions++;
    struct burst last = batch->burst_count ? batch->bursts[batch->burst_count - 1] : (struct burst){0};
    if (batch->requests - last.requests < BURST_REQUESTS && batch->bytes.size - last.end < BURST_BYTES)
        return;
    batch->bursts =
        memory_grow(batch->bursts, &batch->burst_capacity, batch->burst_count + 1, sizeof *batch->bursts);
    batch->bursts[batch->burst_count++] = (struct burst){batch->bytes.size, batch->requests};
}

void batch_clear(struct batch *batch)
{
    batch->bytes.size = batch->requests = batch->repetitions = batch->burst_count = 0;
}

void batch_free(struct batch *batch)
{
    phrase_free(&batch->request);
    buffer_free(&batch->bytes);
    memory_free(batch->bursts);
}

static void note_error(struct tally *tally, struct slice text)
{
    if (!tally->error[0])
        snprintf(tally->error, sizeof tally->error, "%.*s", (int)text.size, (const char *)text.data);
}

/* A batch on its way, and the place in its replies. */
struct exchange {
    struct remote *client, *listener;
    const struct batch *batch;
    struct tally *tally;
    size_t replies_each; /* of a repetition; 0 if hits are not counted */
    size_t sent, replies;
    size_t items_owed; /* by the reply that has begun, however deep they lie */
    size_t bytes_owed; /* by the string that has begun */
    bool has_something;
    size_t kept; /* bytes of an unfinished line */
    uint8_t input[INPUT_SIZE];
};

static void end_item(struct exchange *exchange)
{
    if (--exchange->items_owed > 0)
        return;
    exchange->replies++;
    if (exchange->replies_each && exchange->replies % exchange->replies_each == 0) {
        exchange->tally->repetitions++;
        exchange->tally->hits += exchange->has_something;
    }
    exchange->has_something = false;
}

/* 0 for the -1 of a nil. */
static size_t leading_number(const uint8_t *text)
{
    size_t number = 0;
    for (; *text >= '0' && *text <= '9'; text++)
        number = number * 10 + (size_t)(*text - '0');
    return number;
}

/* `end` is at the line's newline. */
static void take_line(struct exchange *exchange, const uint8_t *line, const uint8_t *end)
{
    exchange->items_owed += exchange->items_owed == 0;
    switch (line[0]) {
    case RESPONSE_TEXT:
    case RESPONSE_VERBATIM:
        if (line[1] == '-')
            break;
        exchange->bytes_owed = leading_number(line + 1) + CRLF_SIZE;
        exchange->has_something |= exchange->bytes_owed > CRLF_SIZE;
        return;
    case RESPONSE_ARRAY:
    case RESPONSE_SET:
    case RESPONSE_PUSH:
    case RESPONSE_MAP:
        exchange->items_owed += leading_number(line + 1) * (line[0] == RESPONSE_MAP ? 2 : 1);
        break;
    case RESPONSE_INTEGER:
        exchange->has_something |= line[1] != '0' && line[1] != '-';
        break;
    case RESPONSE_ERROR:
        note_error(exchange->tally, slice_of(line + 1, (size_t)(end - line) - CRLF_SIZE));
        break;
    case RESPONSE_NIL:
        break;
    default:
        exchange->has_something = true;
    }
    end_item(exchange);
}

static void skip_input(struct exchange *exchange, size_t size)
{
    const uint8_t *at = exchange->input, *end = at + size;
    while (at < end) {
        if (exchange->bytes_owed > 0) {
            size_t step = MIN(exchange->bytes_owed, (size_t)(end - at));
            at += step;
            exchange->bytes_owed -= step;
            if (exchange->bytes_owed == 0)
                end_item(exchange);
            continue;
        }
        const uint8_t *newline = at;
        while (newline < end && *newline != '\n')
            newline++;
        if (newline == end)
            break;
        take_line(exchange, at, newline);
        at = newline + 1;
    }
    exchange->kept = (size_t)(end - at);
    memmove(exchange->input, at, exchange->kept);
}

/* False if the connection is lost or silent. */
static bool complete_burst(struct exchange *exchange, struct burst burst)
{
    int socket = exchange->client->socket;
    while (exchange->replies < burst.requests) {
        if (exchange->sent < burst.end) {
            ssize_t sent = send(socket, exchange->batch->bytes.data + exchange->sent,
                                burst.end - exchange->sent, MSG_NOSIGNAL | MSG_DONTWAIT);
            if (sent < 0 && errno != EAGAIN)
                return false;
            exchange->sent += (size_t)MAX(sent, 0);
        }
        struct pollfd watched[] = {{socket, exchange->sent < burst.end ? POLLIN | POLLOUT : POLLIN},
                                   {exchange->listener ? exchange->listener->socket : -1, POLLIN}};
        if (TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), exchange->client->timeout_ms)) <= 0)
            return false;
        uint8_t *room = exchange->input + exchange->kept;
        if (watched[1].revents && read(watched[1].fd, room, INPUT_SIZE - exchange->kept) <= 0)
            return false;
        if (!(watched[0].revents & ~POLLOUT))
            continue;
        ssize_t size = read(socket, room, INPUT_SIZE - exchange->kept);
        if (size <= 0)
            return false;
        skip_input(exchange, exchange->kept + (size_t)size);
    }
    return true;
}

static void complete_batch(struct exchange *exchange, size_t burst_count)
{
    const struct batch *batch = exchange->batch;
    bool is_alive = true;
    for (size_t i = 0; i < burst_count && is_alive; i++)
        is_alive = complete_burst(exchange, batch->bursts[i]);
    if (!is_alive || !complete_burst(exchange, (struct burst){batch->bytes.size, batch->requests}))
        note_error(exchange->tally, slice_of_text(SILENCE));
}

void pipeline_run(struct remote *client, struct remote *listener, const struct batch *batch,
                  struct tally *tally)
{
    complete_batch(&(struct exchange){client, listener, batch, tally, batch->requests / batch->repetitions},
                   batch->burst_count);
}

void pipeline_pour(struct remote *client, const struct batch *batch, struct tally *tally)
{
    complete_batch(&(struct exchange){client, NULL, batch, tally}, 0);
}

static void note_errors_within(const struct response *response, struct tally *tally)
{
    if (response->kind == RESPONSE_ERROR)
        note_error(tally, response->text);
    for (size_t i = 0; i < response->count; i++)
        note_errors_within(&response->items[i], tally);
}

void pipeline_check(struct trial *trial, struct remote *client, const struct batch *batch, bool only_last,
                    struct tally *tally)
{
    buffer_append(&client->output, buffer_slice(&batch->bytes));
    for (size_t i = 1; i <= batch->requests; i++) {
        const struct response *response = remote_receive(client);
        if (!response) {
            note_error(tally, slice_of_text(SILENCE));
            return;
        }
        note_errors_within(response, tally);
        if (!only_last || i % (batch->requests / batch->repetitions) == 0)
            trial_note(trial, response);
    }
}
