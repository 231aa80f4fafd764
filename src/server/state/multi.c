#include "server/state/multi.h"

#include "base/memory.h"
#include "server/state/server_state.h"

static void drop_queue(struct client_multi *multi)
{
    for (size_t i = 0; i < multi->count; i++)
        memory_free(multi->queue[i]);
    memory_free(multi->queue);
    multi->queue = NULL;
    multi->count = multi->capacity = multi->size = 0;
}

bool multi_queue(struct client *client, const struct request *request)
{
    struct client_multi *multi = &client->multi;
    if (multi->refused)
        return true;
    size_t overhead = sizeof *request + request->count * sizeof(struct slice);
    multi->size += overhead + request->size;
    client->server->buffered_since_check += overhead;
    if (multi->size > client->server->settings.max_request_size) {
        drop_queue(multi);
        return false;
    }
    multi->queue = memory_grow(multi->queue, &multi->capacity, multi->count + 1, sizeof *multi->queue);
    multi->queue[multi->count++] = request_copy(request, true);
    unsigned flags = request->entry->command->flags;
    multi->flags |= flags;
    if ((flags & (WRITES | ONLY_REMOVES)) == WRITES)
        multi->memory_size += request_memory_size(request);
    multi->needs_fresh_data |= !runs_while_stale(flags);
    multi->grows |= (flags & (WRITES | ONLY_REMOVES)) == WRITES;
    if (flags & WRITES)
        multi->log_size += request_log_size(request);
    return true;
}

void multi_unwatch(struct client *client)
{
    subscription_table_leave_all(&client->server->watches, &client->multi.watches);
    client->multi.watch_broken = false;
}

void multi_discard(struct client *client)
{
    multi_unwatch(client);
    drop_queue(&client->multi);
    client->multi = (struct client_multi){0};
}

void multi_abort(struct client *client, const char *why)
{
    multi_discard(client);
    const char *plain_code = "ERR ";
    if (strncmp(why, plain_code, strlen(plain_code)) == 0)
        why += strlen(plain_code);
    reply_error(&client->reply, "EXECABORT Transaction discarded because of: %s", why);
}

/* A key's own list has the watches that are not broken yet. */
static void break_watches(const struct subscribed_name *key, bool only_if_existed)
{
    for (struct link *link = key->user_list.first, *next; link; link = next) {
        next = link->next;
        const struct subscription *subscription = CONTAINER_OF(link, struct subscription, user_link);
        subscription->client->server->counters.client_visits++;
        if (subscription->key_existed || !only_if_existed) {
            subscription->client->multi.watch_broken = true;
            linked_list_remove(link);
        }
    }
}

/* Reclaiming a key that had expired before it was watched changes nothing. */
void multi_key_changed(struct server *server, unsigned database, struct slice key, bool expired)
{
    const struct subscribed_name *subscribed = subscription_table_find(&server->watches, database, key);
    if (subscribed)
        break_watches(subscribed, expired);
}

/* A key that a swap brings in is noticed by EXEC. */
void multi_database_changing(struct server *server, unsigned database)
{
    for (struct link *link = server->watches.names.first; link; link = link->next) {
        const struct subscribed_name *subscribed = CONTAINER_OF(link, struct subscribed_name, link);
        if (subscribed->database == database)
            break_watches(subscribed, true);
    }
}
