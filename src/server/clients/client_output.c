#include "server/clients/client_output.h"

#include "base/log.h"
#include "base/number.h"
#include "server/clients/client_budget.h"
#include "types/string/string.h"

/* The end of a loan may free all the pages of its string in one go. */
#define LENT_LIMIT (16 * MIB)

const struct output_limit *client_output_limit(const struct client *client)
{
    static const struct output_limit before_login = {.hard = 256 * KIB};
    if (client_needs_login(client))
        return &before_login;
    return &client->server->settings
                .output_limits[client_only_listens(client) ? OUTPUT_PUBSUB : OUTPUT_NORMAL];
}

void client_note_past_limit(struct client *client)
{
    struct counters *counters = &client->server->counters;
    bool past_budget = client->handover.passed_budget;
    log_warning("Closed the connection from %s: its unsent replies passed %s", client->address,
                past_budget ? "maxmemory-clients" : "client-output-buffer-limit, or the memory that is left");
    ++*(past_budget ? &counters->evicted_clients : &counters->output_limit_disconnections);
}

void client_close_past_output_limit(struct client *client)
{
    client_note_past_limit(client);
    client_close(client);
}

static inline uint64_t begin_reply_within(struct client *client, size_t room)
{
    const struct output *output = &client->output;
    uint64_t hard = client_output_limit(client)->hard;
    uint64_t last_position = hard && hard <= INT64_MAX ? output->sent_position + hard : INT64_MAX;
    client->reply.limit =
        MIN(last_position - MIN(last_position, output->tail_position), output->tail.size + room);
    return output_end(output);
}

NOT_INLINED static uint64_t begin_reply_in_scarce_memory(struct client *client)
{
    return begin_reply_within(client, memory_guard_buffer_room(client->server));
}

inline uint64_t client_reply_begin(struct client *client)
{
    const struct server *server = client->server;
    if (!server->memory.ample_room || server->jobs.count > 0)
        return begin_reply_in_scarce_memory(client);
    return begin_reply_within(client, server->memory.ample_room);
}

void client_reply_end(struct client *client, uint64_t position, uint64_t lsn)
{
    struct server *server = client->server;
    if (client->closed)
        return;
    if (client->reply.overflowed) {
        client_close_past_output_limit(client);
    } else if (lsn > server->released_lsn) {
        output_hold(&client->output, position, lsn);
        if (!client->held.place)
            priority_queue_put(&server->held, &client->held, (int64_t)lsn);
    } else {
        client_queue_for_sending(client);
    }
    output_settle(&client->output);
    client_budget_spend(client, output_end(&client->output) - position);
}

/* A loan counts as unsent output all at once, whereas a job keeps only a window ahead of its reader. So a
 * longer one is made only if all clients could have as much. Excerpts stay within the window, where
 * clients_sweep copies those that linger. */
static bool has_room_for_loan(const struct client *client, const struct value *string, size_t size)
{
    const struct server *server = client->server;
    uint64_t unsent = output_unsent(&client->output) + size, budget = server->settings.max_client_memory;
    uint64_t soft = client_output_limit(client)->soft;
    if (string_size(string) > LENT_LIMIT)
        return false;
    if (output_is_excerpt(string, size))
        return unsent <= STREAM_WINDOW;
    return size <= STREAM_WINDOW || (unsent <= LENT_LIMIT && (!soft || unsent <= soft) &&
                                     (!budget || unsent * (server->buffering.count + 1) <= budget / 2));
}

bool client_lend(struct reply *reply, const struct value *string, size_t offset, size_t size)
{
    struct client *client = reply->context;
    size_t framing = sizeof "$\r\n\r\n" + INTEGER_TEXT_SIZE;
    if (reply != &client->reply || client->reply_mode != REPLIES_ON ||
        reply->out->size + framing + size > reply->limit || !has_room_for_loan(client, string, size))
        return false;
    buffer_printf(reply->out, "$%zu\r\n", size);
    output_lend(&client->output, string, offset, size);
    buffer_append(reply->out, SLICE("\r\n"));
    return true;
}

bool client_can_hold(struct client *client, size_t size)
{
    uint64_t hard = client_output_limit(client)->hard;
    if (!client->closed && hard && output_unsent(&client->output) + client_backlog_size(client) + size > hard)
        client_close_past_output_limit(client);
    return !client->closed;
}
