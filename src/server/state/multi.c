#include "server/state/multi.h"

#include "server/state/server_state.h"

bool multi_queue(struct client *client, const struct request *request)
{
    struct client_multi *multi = &client->multi;
    if (multi->refused)
        return true;
    size_t overhead = sizeof *request + request->count * sizeof(struct slice);
    multi->size += overhead + request->size;
    client->server->buffered_since_check += overhead;
    if (multi->size > client->server->settings.max_request_size) {
        block_free(&multi->block);
        multi->size = 0;
        return false;
    }
    block_add(&multi->block, request);
    client->input.queued_size += request->size;
    multi->needs_fresh_data |= !runs_while_stale(request->entry->command->flags);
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
    block_free(&client->multi.block);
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

void multi_visit_keys(const struct client *client, access_visitor *visit, void *context)
{
    const struct client_multi *multi = &client->multi;
    for (struct link *link = multi->watches.first; link; link = link->next) {
        const struct subscribed_name *name = CONTAINER_OF(link, struct subscription, in_client)->name;
        visit(context, name->database, &name->text, ACCESS_READ);
    }
    block_visit_keys(&multi->block, multi->database, visit, context);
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
void multi_database_changed(struct server *server, unsigned database)
{
    for (struct link *link = server->watches.names.first; link; link = link->next) {
        const struct subscribed_name *subscribed = CONTAINER_OF(link, struct subscribed_name, link);
        if (subscribed->database == database)
            break_watches(subscribed, true);
    }
}
