#include "server/session/blocking.h"

#include "server/clients/answer.h"
#include "server/session/dispatch_internal.h"
#include "server/session/execute.h"

void blocking_cancel(struct client *client, const char *error)
{
    uint64_t position = client_reply_begin(client);
    size_t mark = client->output.tail.size;
    if (error)
        reply_error(&client->reply, "%s", error);
    else
        reply_null_array(&client->reply);

    execute_account(client, client->suspended, written_since(&client->reply, mark), 0);
    client_answer(client, position, 0);
    waiters_remove(client);
    client_resume(client);
}

static enum value_type type_of_key(struct server *server, const struct subscribed_name *subscribed)
{
    struct key_view view;
    transaction_begin(server->transaction, subscribed->database, server_wall_ms(server));
    enum value_type type =
        transaction_find(server->transaction, subscribed->text, &view) ? view.value.type : VALUE_NONE;
    transaction_commit(server->transaction);
    return type;
}

static void serve_key(struct server *server, struct subscribed_name *subscribed)
{
    for (struct link *link = subscribed->subscriptions.first, *next; link; link = next) {
        next = link->next;
        struct client *client = CONTAINER_OF(link, struct subscription, in_name)->client;
        if (client->closed)
            continue;
        /* A key that a job holds cannot be looked at; the retry then makes the client wait for that job. */
        bool held =
            server->jobs.running.count > 0 &&
            engine_must_wait(server->engine, subscribed->database, &subscribed->text, ACCESS_WRITE, false);
        enum value_type type = held ? client->blocking.type : type_of_key(server, subscribed);
        client->input.woken &= type == client->blocking.type;
        if (type == VALUE_NONE)
            return;
        if (type != client->blocking.type)
            continue;
        dispatch_retry(client);
        if (client->waiting.link.linked_list)
            return;
    }
}

void blocking_serve(struct server *server)
{
    for (struct link *link; (link = linked_list_pop(&server->blocking.ready));) {
        struct subscribed_name *subscribed = CONTAINER_OF(link, struct subscribed_name, ready);
        serve_key(server, subscribed);
        subscription_table_unpin(&server->blocking.keys, subscribed);
    }
}

void blocking_expire(struct server *server)
{
    for (int64_t now_ns = server->now_ns; waiters_next_timer_ns(server) <= now_ns;) {
        struct client *client = server->blocking.timers[0];
        if (client->blocking.wake_at_ns == client->blocking.timeout_at_ns) {
            blocking_cancel(client, NULL);
        } else {
            waiters_retry_now(client);
        }
        blocking_serve(server);
    }
}
