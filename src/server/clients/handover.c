#include "server/clients/handover.h"

#include "server/clients/client_budget.h"

enum {
    SHORT_REPLY_SIZE = 256,
    DRAIN_SIZE = 64 * 1024,
};

/* A job builds its reply aside. */
static bool is_within_budget(const struct client *client, const struct reply *reply)
{
    return client_budget_allows(client, reply == &client->reply ? 0 : reply->out->size);
}

bool handover_accept(struct reply *reply)
{
    struct client *client = reply->context;
    if (!is_within_budget(client, reply)) {
        client->handover.passed_budget = true;
        return false;
    }
    client->handover.promised = true;
    return !client->closed;
}

bool handover_is_open(const struct client *client)
{
    return !client->closed && !client->reply.overflowed && !client->handover.passed_limit;
}

static void allow(struct reply *reply, size_t size)
{
    reply->limit = reply->out->size + size;
}

void handover_force(struct client *client, struct slice result)
{
    struct reply *reply = &client->reply;
    client->handover.promised = true;
    if (reply->out->size + result.size > reply->limit) {
        client->handover.passed_limit = true;
        allow(reply, result.size);
    }
    reply_raw(reply, result);
}

bool handover_admit(struct client *client, struct reply *reply, unsigned flags, bool follows_read)
{
    struct client_handover *own = &client->handover;
    bool is_refused = own->passed_limit && (flags & ONLY_REMOVES);
    own->promised |= is_refused || (follows_read && (flags & (WRITES | MAY_WRITE)));
    if (is_refused)
        reply_error(reply, "ERR nothing was removed, as an earlier reply was too large to be sent");
    return !is_refused;
}

void handover_contain(struct client *client, struct reply *reply, size_t mark)
{
    if (reply->out->size - mark > SHORT_REPLY_SIZE && !is_within_budget(client, reply))
        reply->overflowed = client->handover.passed_budget = true;
    if (reply->overflowed) {
        client->handover.passed_limit = true;
        reply->overflowed = false;
        reply->out->size = mark;
        allow(reply, SHORT_REPLY_SIZE);
        reply_error(reply, "ERR the reply is too large for the client's output buffer");
    }
    if (client->handover.passed_limit)
        allow(reply, SHORT_REPLY_SIZE);
}

bool handover_end_answer(struct client *client, uint64_t position)
{
    struct client_handover *own = &client->handover;
    struct output *output = &client->output;
    if (client->reply.overflowed) {
        own->passed_limit = true;
        client->reply.overflowed = false;
        output->tail.size = position - output->tail_position;
    } else if (own->promised) {
        own->owed_position = output_end(output);
    }
    own->promised = false;
    return own->passed_limit;
}

void handover_linger(struct client *client)
{
    client->handover.lingers = true;
    client->active_at_ns = client->server->now_ns;
    client_leave(client);
    linked_list_append(&client->server->ready, &client->input.ready);
}

void handover_drain(struct client *client)
{
    if (client->closed || !client->transport.readable || client->handover.input_ended)
        return;
    uint8_t bytes[DRAIN_SIZE];
    int64_t active_at_ns = client->active_at_ns; /* only reading its replies keeps it open */
    client_receive(client, bytes, sizeof bytes);
    client->active_at_ns = active_at_ns;
    if (client->closed || !client->transport.readable)
        return;
    client->handover.input_ended = client->transport.ended;
    if (client->transport.ended)
        client_leave(client);
    else
        linked_list_append(&client->server->ready, &client->input.ready);
}
