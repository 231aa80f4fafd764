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

static enum value_type type_of_key(struct server *server, const struct subscribed_name *key)
{
    struct key_info info;

    enum value_type type =
        transaction_find(server->transaction, key->text, &info) ? info.value.type : VALUE_NONE;
    transaction_commit(server->transaction);
    return type;
}

/* A locked key cannot be looked at. Trying its first waiter then makes that one wait for the lock. */
static struct subscription *next_waiter(struct server *server, struct subscribed_name *key)
{
    if (key->subscriptions.count == 0)
        return NULL;
    transaction_begin(server->transaction, key->database, server_wall_ms(server));
    bool is_locked = transaction_meets_lock(server->transaction, key->text);
    return waiters_first(key, is_locked ? VALUE_NONE : type_of_key(server, key), is_locked);
}

static void serve_key(struct server *server, struct subscribed_name *key)
{
    for (struct subscription *waiter; (waiter = next_waiter(server, key));) {
        struct client *client = waiter->client;
        if (client->closed) {
            waiters_remove(client);
            continue;
        }
        dispatch_retry(client);
        if (client_is_waiting(client))
            return;
        if (client->blocking.keys.count > 0)
            waiters_pass_over(waiter);
    }
}

void blocking_serve(struct server *server)
{
    for (struct subscribed_name *key; (key = waiters_take_ready(server));) {
        serve_key(server, key);
        subscription_table_unpin(&server->blocking.keys, key);
    }
}

void blocking_expire(struct server *server)
{
    int64_t now_ns = server->now_ns;
    waiters_wake_due(server);
    blocking_serve(server);
    for (struct queue_item *due; (due = priority_queue_take(&server->blocking.timeouts, now_ns));) {
        blocking_cancel(CONTAINER_OF(due, struct client, blocking.timeout), NULL);
        blocking_serve(server);
    }
}
