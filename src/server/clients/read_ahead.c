#include "server/clients/read_ahead.h"

#include "base/log.h"
#include "server/clients/client_budget.h"

/* More than the kernels of both sides hold: whoever sends this much more had not closed before. */
#define IN_FLIGHT_LIMIT (64 * MIB)
#define READ_SIZE (64 * KIB)

static bool has_room(const struct client *client)
{
    const struct client_input *input = &client->input;
    uint64_t limit = client->server->settings.max_request_size;
    if (client->state == CLIENT_BLOCKED && input->woken)
        limit = MIN(limit, input->ahead_when_woken + IN_FLIGHT_LIMIT);
    else if (client->state != CLIENT_BLOCKED && client->state != CLIENT_DEFERRED)
        limit = MIN(limit, IN_FLIGHT_LIMIT);
    return client_ahead_size(client) <= limit;
}

static void read_once(struct client *client)
{
    struct client_input *input = &client->input;
    if (input->ahead_start >= client_ahead_size(client)) {
        buffer_consume(&input->ahead, input->ahead_start);
        input->ahead_start = 0;
    }
    uint8_t bytes[READ_SIZE];
    size_t size = client_receive(client, bytes, sizeof bytes);
    if (size == 0)
        return;
    buffer_append(&input->ahead, slice_of(bytes, size));
    if (client->state == CLIENT_BLOCKED &&
        client_ahead_size(client) > client->server->settings.max_request_size) {
        log_warning("Closed the connection from %s: what it sent while blocked passed "
                    "client-query-buffer-limit",
                    client->address);
        client->server->counters.input_limit_disconnections++;
        client_close(client);
    }
    client_budget_spend(client, size);
}

static bool wants_more(const struct client *client)
{
    bool waits = client->state != CLIENT_ACTIVE && client->state != CLIENT_LEAVING && !client->closed;
    return waits && (client->last_command->command->flags & BLOCKS) && client->transport.readable &&
           !client->transport.hung_up && has_room(client);
}

void read_ahead(struct client *client)
{
    if (wants_more(client))
        read_once(client);
    if (wants_more(client))
        linked_list_append(&client->server->ready, &client->input.ready);
}

size_t read_ahead_take(struct client *client, uint8_t *target, size_t size)
{
    struct client_input *input = &client->input;
    size = MIN(size, client_ahead_size(client));
    memcpy(target, input->ahead.data + input->ahead_start, size);
    input->ahead_start += size;
    if (input->ahead_start == input->ahead.size) {
        buffer_free(&input->ahead);
        input->ahead_start = 0;
    }
    return size;
}

enum presence read_ahead_check(struct client *client)
{
    struct client_input *input = &client->input;
    bool has_input = !client->closed && transport_probe(&client->transport);
    if (client->closed || client->transport.hung_up)
        return CLIENT_GONE;
    if (client->state == CLIENT_BLOCKED && !input->woken) {
        input->woken = true;
        input->ahead_when_woken = client_ahead_size(client);
    }
    if (has_input && has_room(client))
        read_once(client);
    if (client->closed || client->transport.hung_up)
        return CLIENT_GONE;
    bool pours = client->server->now_ns < input->pouring_until_ns &&
                 client_unrun_size(client) >= POURING_SIZE / 2 && has_room(client);
    return pours ? CLIENT_STILL_SENDING : CLIENT_PRESENT;
}
