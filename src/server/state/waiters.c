#include "server/state/waiters.h"

#include "base/memory.h"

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

int64_t waiters_next_timer_ns(const struct server *server)
{
    return server->blocking.timer_count > 0 ? timer_at(&server->blocking, 0) : INT64_MAX;
}

static void mark_ready(struct blocking *blocking, struct subscribed_name *subscribed)
{
    if (subscribed->ready.linked_list)
        return;
    subscribed->pins++;
    linked_list_append(&blocking->ready, &subscribed->ready);
}

void waiters_key_changed(struct server *server, unsigned database, struct slice key)
{
    struct subscribed_name *subscribed = subscription_table_find(&server->blocking.keys, database, key);
    if (subscribed)
        mark_ready(&server->blocking, subscribed);
}

void waiters_database_changed(struct server *server, unsigned database)
{
    for (struct link *link = server->blocking.keys.names.first; link; link = link->next) {
        struct subscribed_name *subscribed = CONTAINER_OF(link, struct subscribed_name, link);
        if (subscribed->database == database)
            mark_ready(&server->blocking, subscribed);
    }
}

void waiters_wake_keys(struct client *client)
{
    for (struct link *link = client->blocking.keys.first; link; link = link->next)
        mark_ready(&client->server->blocking, CONTAINER_OF(link, struct subscription, in_client)->name);
}

void waiters_add(struct client *client, const struct wait *wait)
{
    struct server *server = client->server;
    struct client_blocking *own = &client->blocking;

    client->input.woken = false;
    if (client->state != CLIENT_BLOCKED) {
        for (size_t i = 0; i < wait->key_count; i++)
            subscription_table_join(&server->blocking.keys, client->database, wait->keys[i], client,
                                    &own->keys);
        own->type = wait->type;
        own->timeout_at_ns = wait->timeout_ms ? server_time_after(server, wait->timeout_ms) : INT64_MAX;
        server->blocking.client_count++;
    }

    int64_t retry_at_ns = INT64_MAX;
    if (wait->retry_at_ms) {
        int64_t now_ms = server_wall_ms(server);
        int64_t retry_at_ms = MIN(MAX(wait->retry_at_ms, now_ms), now_ms + LONGEST_RETRY_MS);
        retry_at_ns = MAX(retry_at_ms * NS_PER_MS - server->wall_offset_ns, server->now_ns + 1);
    }
    set_timer(client, MIN(own->timeout_at_ns, retry_at_ns));
}

void waiters_remove(struct client *client)
{
    struct blocking *blocking = &client->server->blocking;
    if (client->blocking.keys.count == 0)
        return;
    /* It was next in line but met a key lock: the turn goes to those behind it. */
    if (client->waiting.link.linked_list) {
        linked_list_remove(&client->waiting.link);
        waiters_wake_keys(client);
    }
    client->input.woken = false;
    set_timer(client, INT64_MAX);
    subscription_table_leave_all(&blocking->keys, &client->blocking.keys);
    blocking->client_count--;
}

void waiters_free(struct server *server)
{
    for (struct link *link; (link = linked_list_pop(&server->blocking.ready));)
        subscription_table_unpin(&server->blocking.keys, CONTAINER_OF(link, struct subscribed_name, ready));
    subscription_table_free(&server->blocking.keys);
    memory_free(server->blocking.timers);
}

void waiters_retry_now(struct client *client)
{
    set_timer(client, client->blocking.timeout_at_ns);
    waiters_wake_keys(client);
}
