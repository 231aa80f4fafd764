#include "server/session/client_input.h"

#include "base/log.h"
#include "base/memory.h"
#include "commands/lookups.h"
#include "server/clients/client_budget.h"
#include "server/clients/client_output.h"
#include "server/clients/handover.h"
#include "server/clients/read_ahead.h"
#include "server/session/dispatch_internal.h"
#include "server/session/follow_up.h"
#include "structures/short_bytes.h"

#include <stdlib.h>

#define PROTOCOL_ERROR "ERR Protocol error:"

enum {
    SHORTEST_WORD_SIZE = sizeof "$0\r\n\r\n" - 1,
    READ_SIZE = RESP_LINE_LIMIT,
    LONG_READ_SIZE = 4 * READ_SIZE,
    KEPT_INPUT_SIZE = 4 * READ_SIZE,
    BATCH_SIZE = 32,
    BATCH_WORDS = 1024, /* long requests gain nothing from being parsed ahead */
    TURN_NS = 500 * 1000,
};

struct input_reader {
    struct words words;
    size_t count;
    struct request requests[BATCH_SIZE];
    struct request *list[BATCH_SIZE]; /* the same */
    bool is_inline[BATCH_SIZE];
    uint8_t bytes[READ_SIZE];
};

struct input_reader *input_reader_create(void)
{
    struct input_reader *reader = memory_zeroed(1, sizeof *reader);
    for (size_t i = 0; i < BATCH_SIZE; i++)
        reader->list[i] = &reader->requests[i];
    return reader;
}

void input_reader_destroy(struct input_reader *reader)
{
    words_free(&reader->words);
    memory_free(reader);
}

static void refuse_input(struct client *client, const char *kind, const char *why)
{
    uint64_t position = client_reply_begin(client);
    reply_error(&client->reply, "%s %s", kind, why);
    client->server->counters.error_replies++;
    client_reply_end(client, position, 0);
    client_leave(client);
}

static void refuse_large_request(struct client *client)
{
    log_warning("Closed the connection from %s: its request passed client-query-buffer-limit",
                client->address);
    client->server->counters.input_limit_disconnections++;
    refuse_input(client, PROTOCOL_ERROR, "too big request");
}

/* Whether a long request that is still arriving could be run: that may take a copy, and two lists of its
 * words. */
static bool fits_in_memory(struct client *client, struct slice input)
{
    if (input.size <= KEPT_INPUT_SIZE || input.data[0] != '*')
        return true;
    uint64_t count = MIN(strtoull((const char *)input.data + 1, NULL, 10), input.size / SHORTEST_WORD_SIZE);
    return input.size + 2 * count * sizeof(struct slice) <= memory_guard_buffer_room(client->server);
}

/* The first request of a batch is the one that is due: it alone may be resumed or refused. */
static bool parse_first(struct input_reader *reader, struct client *client, struct slice input,
                        const struct resp_limits *limits, struct resp_result *result)
{
    enum resp_outcome outcome = resp_parse(input, limits, &client->input.progress, &reader->words, result);
    if (outcome == RESP_MALFORMED)
        refuse_input(client, PROTOCOL_ERROR, result->error);
    else if ((outcome == RESP_COMPLETE ? result->size : input.size) >
             client->server->settings.max_request_size)
        refuse_large_request(client);
    else if (outcome == RESP_INCOMPLETE && !fits_in_memory(client, input))
        refuse_input(client, "OOM", "the request is too large for the memory that is left");
    else
        return outcome == RESP_COMPLETE;
    return false;
}

static void parse_batch(struct input_reader *reader, struct client *client, struct slice input)
{
    const struct resp_limits limits = {client->server->settings.max_argument_size,
                                       client_needs_login(client)};
    struct resp_result result;
    words_reset(&reader->words);
    reader->count = 0;
    size_t words_before = 0;
    for (bool parsed = parse_first(reader, client, input, &limits, &result); parsed;) {
        reader->is_inline[reader->count] = input.data[0] != '*';
        reader->requests[reader->count++] =
            (struct request){.count = reader->words.count - words_before, .size = result.size};
        words_before = reader->words.count;
        input = slice_of(input.data + result.size, input.size - result.size);
        struct resp_progress progress = {0};
        parsed = input.size > 0 && reader->count < BATCH_SIZE && words_before < BATCH_WORDS &&
                 resp_parse(input, &limits, &progress, &reader->words, &result) == RESP_COMPLETE;
    }
}

/* A pipeline tends to repeat one command, so the last name is tried before the table. */
static void name_batch(struct input_reader *reader, const struct command_table *table)
{
    const struct slice *words = reader->words.items;
    const struct request *last = NULL;
    for (size_t i = 0; i < reader->count; i++) {
        struct request *request = &reader->requests[i];
        if (request->count == 0)
            continue;
        request->words = words;
        bool same = last && short_slice_equal(last->words[0], words[0]);
        const struct command_entry *entry =
            same ? last->entry : command_table_find(table, words, request->count);
        request->entry = entry;
        last = same || (entry && !entry->parent && !entry->command->subcommands) ? request : NULL;
        words += request->count;
    }
}

/* Returns the end of the requests that it has seen to. A long block is prefetched when it runs. */
static size_t prefetch_from(const struct input_reader *reader, const struct client *client, size_t index)
{
    const struct server *server = client->server;
    if (!server->engine || server->busy || client->multi.block.count >= LOOKUPS_AT_ONCE)
        return reader->count;
    return index +
           lookups_prefetch(server->engine, client->database, reader->list + index, reader->count - index);
}

/* A web page can make a browser send a request here, with commands for its body. */
static bool is_http(const struct request *request)
{
    const struct slice *words = request->words;
    if (slice_is(words[0], "post") || slice_is(words[0], "host:"))
        return true;
    struct slice version = SLICE("HTTP/");
    if (request->count != 3 || words[2].size <= version.size ||
        memcmp(words[2].data, version.data, version.size) != 0)
        return false;
    bool is_command =
        request->entry && command_arity_fits(request->entry->command, request_arg_count(request));
    return !is_command || (words[1].size > 0 && words[1].data[0] == '/');
}

static void run_request(const struct input_reader *reader, struct client *client, size_t index)
{
    const struct request *request = &reader->requests[index];
    if (request->count == 0)
        return;
    if (reader->is_inline[index] && is_http(request)) {
        log_warning("Closed the connection from %s: it sent an HTTP request", client->address);
        client_close(client);
        return;
    }
    dispatch_request(client, request, index + 1 < reader->count && request[1].entry == request->entry);
    if (!client->server->busy)
        follow_up(client->server);
}

static bool is_active(const struct client *client)
{
    return client->state == CLIENT_ACTIVE && !client->closed && client->server->stop == STOP_NOT_ASKED;
}

/* Returns how many bytes it is done with. */
static size_t run_input(struct input_reader *reader, struct client *client, struct slice input)
{
    struct server *server = client->server;
    int64_t turn_end_ns = 0;
    /* More would wait for a later turn anyway, in fresh memory that leaves the cache meanwhile. */
    uint64_t turn_end_weight = output_weight(&client->output) + OUTPUT_SEND_LIMIT;
    size_t done = 0;
    client->input.backlog = false;
    while (done < input.size) {
        parse_batch(reader, client, slice_of(input.data + done, input.size - done));
        if (reader->count == 0)
            break;
        name_batch(reader, server->commands);
        server_read_clock(server);
        if (done == 0)
            turn_end_ns = server->now_ns + TURN_NS;
        for (size_t i = 0, prefetched = 0; i < reader->count; i++) {
            if (i == prefetched)
                prefetched = prefetch_from(reader, client, i);
            run_request(reader, client, i);
            done += reader->requests[i].size;
            if (!is_active(client) || server->now_ns > turn_end_ns ||
                output_weight(&client->output) >= turn_end_weight) {
                client->input.backlog = done < input.size;
                return done;
            }
        }
    }
    return done;
}

/* What continues a long request is read straight to the end of that. */
static struct slice receive(struct input_reader *reader, struct client *client)
{
    struct buffer *earlier = &client->input.bytes;
    size_t most = earlier->size >= READ_SIZE ? LONG_READ_SIZE : READ_SIZE;
    uint8_t *room = earlier->size >= READ_SIZE ? buffer_reserve(earlier, most) : reader->bytes;
    size_t size = client_ahead_size(client) > 0 ? read_ahead_take(client, room, most)
                                                : client_receive(client, room, most);
    if (size == 0 && client->transport.ended)
        client_leave(client);
    return slice_of(room, size);
}

static void drop_finished_input(struct client *client)
{
    struct client_input *input = &client->input;
    if (input->start == 0 || (input->backlog && input->start < input->bytes.size))
        return;
    struct slice rest = slice_of(input->bytes.data + input->start, input->bytes.size - input->start);
    /* A run of long requests keeps its room, which would be copied at each step of growing again. */
    bool more_is_coming = client_has_unread_input(client);
    if (input->bytes.capacity > (more_is_coming ? MIB : KEPT_INPUT_SIZE)) {
        struct buffer smaller = {0};
        if (rest.size > 0)
            buffer_append(&smaller, rest);
        buffer_free(&input->bytes);
        input->bytes = smaller;
    } else {
        buffer_consume(&input->bytes, input->start);
    }
    input->start = 0;
}

void input_reader_serve(struct input_reader *reader, struct client *client)
{
    struct client_input *input = &client->input;
    if (!is_active(client)) {
        (client->handover.lingers ? handover_drain : read_ahead)(client);
        return;
    }
    drop_finished_input(client);
    struct slice fresh =
        client_has_unread_input(client) && !input->backlog ? receive(reader, client) : slice_of(NULL, 0);
    if (fresh.size > 0 && input->bytes.size == 0) {
        size_t done = run_input(reader, client, fresh);
        if (done < fresh.size)
            buffer_append(&input->bytes, slice_of(fresh.data + done, fresh.size - done));
    } else if (fresh.size > 0 || input->backlog) {
        if (fresh.data == reader->bytes)
            buffer_append(&input->bytes, fresh);
        else
            input->bytes.size += fresh.size;
        struct slice pending = slice_of(input->bytes.data + input->start, input->bytes.size - input->start);
        input->start += run_input(reader, client, pending);
    }
    words_reset(&reader->words);
    client_budget_spend(client, fresh.size);
    input->queued_size = 0;
    if (!is_active(client)) {
        read_ahead(client);
        return;
    }
    drop_finished_input(client);
    if (input->backlog || client_has_unread_input(client))
        linked_list_append(&client->server->ready, &input->ready);
}
