#include "server/session/deferred_reply.h"

#include "base/require.h"
#include "server/server.h"

void parking_park(struct call *call, parking_finish *finish, uint64_t token, int64_t timeout_ms)
{
    REQUIRE(call->may_block);
    struct client *client = call->client;
    client->state = CLIENT_PARKED;
    client->parking.finish = finish;
    client->parking.token = token;
    client->parking.timeout_at_ns = timeout_ms ? server_time_after(client->server, timeout_ms) : INT64_MAX;
    chain_append(&client->server->parked, &client->parking.link);
}

int64_t parking_poll(struct server *server)
{
    int64_t next_ns = INT64_MAX;
    for (struct link *link = server->parked.first, *next; link; link = next) {
        next = link->next;
        struct client *client = CONTAINER_OF(link, struct client, parking.link);
        const struct client_parking *parking = &client->parking;
        if (client->closed)
            continue;
        uint64_t position = client_reply_begin(client);
        if (parking->finish(client, parking->token, server->now_ns >= parking->timeout_at_ns)) {
            chain_remove(link);
            client_answer(client, position, 0);
            client_resume(client);
        } else {
            next_ns = MIN(next_ns, parking->timeout_at_ns);
        }
    }
    return next_ns;
}
