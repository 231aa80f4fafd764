#include "server/state/waiters.h"

#include "base/memory.h"

/* It exists while it has waiters. */
struct waiter_queue {
    struct link link; /* in its key's list */
    struct subscribed_name *key;
    const struct command *command;
    enum value_type type;
    struct linked_list waiters; /* subscriptions, in order of arrival */
    struct queue_item retry;
    bool is_passed_over;
};

static struct waiter_queue *queue_at(struct link *link)
{
    return CONTAINER_OF(link, struct waiter_queue, link);
}

static struct waiter_queue *queue_of(const struct subscription *waiter)
{
    return CONTAINER_OF(waiter->user_link.linked_list, struct waiter_queue, waiters);
}

static struct subscription *own_waiter_at(struct link *link)
{
    return CONTAINER_OF(link, struct subscription, in_client);
}

static void mark_ready(struct blocking *blocking, struct subscribed_name *key)
{
    if (key->user_link.linked_list)
        return;
    key->pins++;
    linked_list_append(&blocking->ready, &key->user_link);
}

void waiters_key_changed(struct server *server, unsigned database, struct slice key)
{
    struct subscribed_name *found = subscription_table_find(&server->blocking.keys, database, key);
    if (found)
        mark_ready(&server->blocking, found);
}

void waiters_database_changed(struct server *server, unsigned database)
{
    for (struct link *link = server->blocking.keys.names.first; link; link = link->next) {
        struct subscribed_name *key = CONTAINER_OF(link, struct subscribed_name, link);
        if (key->database == database)
            mark_ready(&server->blocking, key);
    }
}

void waiters_wake_keys(struct client *client)
{
    for (struct link *link = client->blocking.keys.first; link; link = link->next)
        mark_ready(&client->server->blocking, own_waiter_at(link)->name);
}

void waiters_wake_due(struct server *server)
{
    struct blocking *blocking = &server->blocking;
    for (struct queue_item *due; (due = priority_queue_take(&blocking->retries, server_wall_ms(server)));)
        mark_ready(blocking, CONTAINER_OF(due, struct waiter_queue, retry)->key);
}

static struct waiter_queue *queue_for(struct subscribed_name *key, const struct command *command,
                                      enum value_type type)
{
    for (struct link *link = key->user_list.first; link; link = link->next)
        if (queue_at(link)->command == command)
            return queue_at(link);
    struct waiter_queue *queue = memory_allocate(sizeof *queue);
    *queue = (struct waiter_queue){.key = key, .command = command, .type = type};
    linked_list_append(&key->user_list, &queue->link);
    return queue;
}

static void join_queues(struct client *client, const struct command *command, const struct wait *wait)
{
    struct blocking *blocking = &client->server->blocking;
    struct client_blocking *own = &client->blocking;
    for (size_t i = 0; i < wait->key_count; i++) {
        struct subscription *waiter =
            subscription_table_join(&blocking->keys, client->database, wait->keys[i], client, &own->keys);
        if (waiter)
            linked_list_append(&queue_for(waiter->name, command, wait->type)->waiters, &waiter->user_link);
    }
    own->arrival = blocking->arrivals++;
    if (wait->timeout_ms)
        priority_queue_put(&blocking->timeouts, &own->timeout,
                           server_time_after(client->server, wait->timeout_ms));
}

void waiters_add(struct client *client, const struct command *command, const struct wait *wait)
{
    client->input.woken = false;
    if (client->blocking.keys.count == 0)
        join_queues(client, command, wait);
    for (struct link *link = client->blocking.keys.first; link; link = link->next)
        priority_queue_put(&client->server->blocking.retries, &queue_of(own_waiter_at(link))->retry,
                           wait->retry_at_ms ? wait->retry_at_ms : INT64_MAX);
}

static void leave_queue(struct blocking *blocking, struct subscription *waiter)
{
    struct waiter_queue *queue = queue_of(waiter);
    linked_list_remove(&waiter->user_link);
    if (queue->waiters.count > 0)
        return;
    priority_queue_remove(&blocking->retries, &queue->retry);
    linked_list_remove(&queue->link);
    memory_free(queue);
}

void waiters_remove(struct client *client)
{
    struct blocking *blocking = &client->server->blocking;
    if (client->blocking.keys.count == 0)
        return;
    /* It was next in line but met a key lock: the turn goes to those behind it. */
    if (client_is_waiting(client)) {
        client_forget_work(client);
        waiters_wake_keys(client);
    }
    client->input.woken = false;
    priority_queue_remove(&blocking->timeouts, &client->blocking.timeout);
    for (struct link *link = client->blocking.keys.first; link; link = link->next)
        leave_queue(blocking, own_waiter_at(link));
    subscription_table_leave_all(&blocking->keys, &client->blocking.keys);
}

struct subscribed_name *waiters_take_ready(struct server *server)
{
    struct link *ready = linked_list_pop(&server->blocking.ready);
    if (!ready)
        return NULL;
    struct subscribed_name *key = CONTAINER_OF(ready, struct subscribed_name, user_link);
    for (struct link *link = key->user_list.first; link; link = link->next)
        queue_at(link)->is_passed_over = false;
    return key;
}

struct subscription *waiters_first(struct subscribed_name *key, enum value_type type, bool any_type)
{
    struct subscription *earliest = NULL;
    for (struct link *link = key->user_list.first; link; link = link->next) {
        const struct waiter_queue *queue = queue_at(link);
        struct subscription *first = CONTAINER_OF(queue->waiters.first, struct subscription, user_link);
        struct client *client = first->client;
        client->server->counters.client_visits++;
        if (!any_type && queue->type != type)
            client->input.woken = false;
        else if (!queue->is_passed_over &&
                 (!earliest || client->blocking.arrival < earliest->client->blocking.arrival))
            earliest = first;
    }
    return earliest;
}

void waiters_pass_over(const struct subscription *waiter)
{
    queue_of(waiter)->is_passed_over = true;
}

int64_t waiters_next_timer_ns(const struct server *server)
{
    const struct blocking *blocking = &server->blocking;
    int64_t at_ns = priority_queue_least(&blocking->timeouts);
    if (blocking->retries.count == 0)
        return at_ns;
    return MIN(at_ns, priority_queue_least(&blocking->retries) * NS_PER_MS - server->wall_offset_ns);
}

void waiters_free(struct server *server)
{
    for (struct subscribed_name *key; (key = waiters_take_ready(server));)
        subscription_table_unpin(&server->blocking.keys, key);
    subscription_table_free(&server->blocking.keys);
    priority_queue_free(&server->blocking.timeouts);
    priority_queue_free(&server->blocking.retries);
}
