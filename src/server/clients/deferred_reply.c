#include "server/clients/deferred_reply.h"

#include "base/require.h"
#include "server/clients/answer.h"

void deferred_reply_begin(struct call *call, deferred_reply_finish *finish, uint64_t token,
                          int64_t timeout_ms)
{
    REQUIRE(call->may_block);
    struct client *client = call->client;
    client->state = CLIENT_DEFERRED;
    client->deferred_reply.finish = finish;
    client->deferred_reply.token = token;
    client->deferred_reply.timeout_at_ns =
        timeout_ms ? server_time_after(client->server, timeout_ms) : INT64_MAX;
    linked_list_append(&client->server->deferred, &client->deferred_reply.link);
}

int64_t deferred_reply_poll(struct server *server)
{
    int64_t next_ns = INT64_MAX;
    for (struct link *link = server->deferred.first, *next; link; link = next) {
        next = link->next;
        struct client *client = CONTAINER_OF(link, struct client, deferred_reply.link);
        const struct client_deferred_reply *own = &client->deferred_reply;
        if (client->closed)
            continue;
        uint64_t position = client_reply_begin(client);
        if (own->finish(client, own->token, server->now_ns >= own->timeout_at_ns)) {
            linked_list_remove(link);
            client_answer(client, position, 0);
            client_resume(client);
        } else {
            next_ns = MIN(next_ns, own->timeout_at_ns);
        }
    }
    return next_ns;
}
