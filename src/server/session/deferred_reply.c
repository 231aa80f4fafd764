#include "server/session/deferred_reply.h"

#include "base/require.h"
#include "server/server.h"

void deferred_reply_begin(struct call *call, deferred_reply_finish *finish, uint64_t token,
                          int64_t timeout_ms)
{
    REQUIRE(call->may_block);
    struct client *client = call->client;
    client->state = CLIENT_PARKED;
    client->deferred_reply.finish = finish;
    client->deferred_reply.token = token;
    client->deferred_reply.timeout_at_ns =
        timeout_ms ? server_time_after(client->server, timeout_ms) : INT64_MAX;
    linked_list_append(&client->server->parked, &client->deferred_reply.link);
}

int64_t deferred_reply_poll(struct server *server)
{
    int64_t next_ns = INT64_MAX;
    for (struct link *link = server->parked.first, *next; link; link = next) {
        next = link->next;
        struct client *client = CONTAINER_OF(link, struct client, deferred_reply.link);
        const struct client_deferred_reply *deferred_reply = &client->deferred_reply;
        if (client->closed)
            continue;
        uint64_t position = client_reply_begin(client);
        if (deferred_reply->finish(client, deferred_reply->token,
                                   server->now_ns >= deferred_reply->timeout_at_ns)) {
            linked_list_remove(link);
            client_answer(client, position, 0);
            client_resume(client);
        } else {
            next_ns = MIN(next_ns, deferred_reply->timeout_at_ns);
        }
    }
    return next_ns;
}
