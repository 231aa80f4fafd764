#include "server/session/blocking.h"

#include "base/memory.h"
#include "server/server.h"
#include "server/session/dispatch.h"

/* A retry goes by the wall clock, which may jump: it is looked at again at least this often. */
#define LONGEST_RETRY_MS 1000

/* The timers are a binary heap, earliest first. */

static void place_timer(struct blocking *blocking, size_t index, struct client *client)
{
    blocking->timers[index] = client;
    client->blocking.timer = index + 1;
}

static int64_t timer_at(const struct blocking *blocking, size_t index)
{
    return blocking->timers[index]->blocking.wake_at_ns;
}

/* Puts the client in the vacant place `index`, or as far up or down from it as its time requires. */
static void settle_timer(struct blocking *blocking, size_t index, struct client *client)
{
    int64_t at_ns = client->blocking.wake_at_ns;
    for (; index > 0 && timer_at(blocking, (index - 1) / 2) > at_ns; index = (index - 1) / 2)
        place_timer(blocking, index, blocking->timers[(index - 1) / 2]);
    for (size_t child; (child = 2 * index + 1) < blocking->timer_count; index = child) {
        if (child + 1 < blocking->timer_count && timer_at(blocking, child + 1) < timer_at(blocking, child))
            child++;
        if (timer_at(blocking, child) >= at_ns)
            break;
        place_timer(blocking, index, blocking->timers[child]);
    }
    place_timer(blocking, index, client);
}

/* INT64_MAX takes the timer away. */
static void set_timer(struct client *client, int64_t at_ns)
{
    struct blocking *blocking = &client->server->blocking;
    if (client->blocking.timer) {
        struct client *last = blocking->timers[--blocking->timer_count];
        if (last != client)
            settle_timer(blocking, client->blocking.timer - 1, last);
        client->blocking.timer = 0;
    }
    client->blocking.wake_at_ns = at_ns;
    if (at_ns == INT64_MAX)
        return;
    blocking->timers = memory_grow(blocking->timers, &blocking->timer_capacity, blocking->timer_count + 1,
                                   sizeof *blocking->timers);
    settle_timer(blocking, blocking->timer_count++, client);
}

int64_t blocking_next_timer_ns(const struct server *server)
{
    return server->blocking.timer_count > 0 ? timer_at(&server->blocking, 0) : INT64_MAX;
}

static void mark_ready(struct blocking *blocking, struct topic *topic)
{
    if (topic->ready.linked_list)
        return;
    topic->pins++;
    linked_list_append(&blocking->ready, &topic->ready);
}

void blocking_key_changed(struct server *server, unsigned database, struct slice key)
{
    struct topic *topic = subscription_table_find(&server->blocking.keys, database, key);
    if (topic)
        mark_ready(&server->blocking, topic);
}

void blocking_database_changed(struct server *server, unsigned database)
{
    for (struct link *link = server->blocking.keys.topics.first; link; link = link->next) {
        struct topic *topic = CONTAINER_OF(link, struct topic, link);
        if (topic->database == database)
            mark_ready(&server->blocking, topic);
    }
}

void blocking_wake_keys(struct client *client)
{
    for (struct link *link = client->blocking.keys.first; link; link = link->next)
        mark_ready(&client->server->blocking, CONTAINER_OF(link, struct subscription, in_client)->topic);
}

void blocking_enter(struct client *client, const struct request *request, const struct wait *wait)
{
    struct server *server = client->server;
    struct client_blocking *own = &client->blocking;
    if (client->input.hung_up) {
        client_leave(client);
        return;
    }
    client->input.woken = false;
    if (client->state != CLIENT_BLOCKED) {
        for (size_t i = 0; i < wait->key_count; i++)
            subscription_table_join(&server->blocking.keys, client->database, wait->keys[i], client,
                                    &own->keys);
        own->type = wait->type;
        own->timeout_at_ns = wait->timeout_ms ? server_time_after(server, wait->timeout_ms) : INT64_MAX;
        server->blocking.client_count++;
    }
    client_suspend(client, request, CLIENT_BLOCKED);
    int64_t retry_at_ns = INT64_MAX;
    if (wait->retry_at_ms) {
        int64_t now_ms = server_wall_ms(server);
        int64_t retry_at_ms = MIN(MAX(wait->retry_at_ms, now_ms), now_ms + LONGEST_RETRY_MS);
        retry_at_ns = MAX(retry_at_ms * NS_PER_MS - server->wall_offset_ns, server->now_ns + 1);
    }
    set_timer(client, MIN(own->timeout_at_ns, retry_at_ns));
}

void blocking_leave(struct client *client)
{
    struct blocking *blocking = &client->server->blocking;
    if (client->blocking.keys.count == 0)
        return;
    /* It was next in line but met a hold: the turn goes to those behind it. */
    if (client->waiting.link.linked_list) {
        linked_list_remove(&client->waiting.link);
        blocking_wake_keys(client);
    }
    client->input.woken = false;
    set_timer(client, INT64_MAX);
    subscription_table_leave_all(&blocking->keys, &client->blocking.keys);
    blocking->client_count--;
}

void blocking_cancel(struct client *client, const char *error)
{
    uint64_t position = client_reply_begin(client);
    size_t mark = client->output.tail.size;
    if (error)
        reply_error(&client->reply, "%s", error);
    else
        reply_null_array(&client->reply);
    const struct buffer *out = &client->output.tail;
    dispatch_account(client, client->suspended,
                     slice_of(out->size > mark ? out->data + mark : NULL, out->size - mark), 0);
    client_answer(client, position, 0);
    blocking_leave(client);
    client_resume(client);
}

static enum value_type type_of_key(struct server *server, const struct topic *topic)
{
    struct key_view view;
    transaction_begin(server->transaction, topic->database, server_wall_ms(server));
    enum value_type type =
        transaction_find(server->transaction, topic->name, &view) ? view.value.type : VALUE_NONE;
    transaction_commit(server->transaction);
    return type;
}

static void serve_key(struct server *server, struct topic *topic)
{
    for (struct link *link = topic->subscriptions.first, *next; link; link = next) {
        next = link->next;
        struct client *client = CONTAINER_OF(link, struct subscription, in_topic)->client;
        if (client->closed)
            continue;
        /* A key that a job holds cannot be looked at; the retry then makes the client wait for that job. */
        bool held = server->jobs.running.count > 0 &&
                    engine_must_wait(server->engine, topic->database, &topic->name, ACCESS_WRITE, false);
        enum value_type type = held ? client->blocking.type : type_of_key(server, topic);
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
        struct topic *topic = CONTAINER_OF(link, struct topic, ready);
        serve_key(server, topic);
        subscription_table_unpin(&server->blocking.keys, topic);
    }
}

void blocking_expire(struct server *server)
{
    for (int64_t now_ns = server->now_ns; blocking_next_timer_ns(server) <= now_ns;) {
        struct client *client = server->blocking.timers[0];
        if (client->blocking.wake_at_ns == client->blocking.timeout_at_ns) {
            blocking_cancel(client, NULL);
        } else {
            set_timer(client, client->blocking.timeout_at_ns);
            blocking_wake_keys(client);
        }
        dispatch_follow_up(server);
    }
}

void blocking_free(struct server *server)
{
    for (struct link *link; (link = linked_list_pop(&server->blocking.ready));)
        subscription_table_unpin(&server->blocking.keys, CONTAINER_OF(link, struct topic, ready));
    subscription_table_free(&server->blocking.keys);
    memory_free(server->blocking.timers);
}
