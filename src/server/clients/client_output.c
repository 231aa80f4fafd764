#include "server/clients/client_output.h"

#include "base/log.h"
#include "server/clients/client_budget.h"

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

bool client_can_hold(struct client *client, size_t size)
{
    uint64_t hard = client_output_limit(client)->hard;
    if (!client->closed && hard && output_unsent(&client->output) + client_backlog_size(client) + size > hard)
        client_close_past_output_limit(client);
    return !client->closed;
}
