#include "server/state/pubsub.h"

#include "base/glob.h"

static struct subscription_table *table_of(struct pubsub *pubsub, bool by_pattern)
{
    return by_pattern ? &pubsub->patterns : &pubsub->channels;
}

static void file_pattern(struct pubsub *pubsub, struct subscribed_name *pattern)
{
    struct slice text = pattern->text;
    size_t size = 0;
    while (size < MIN(text.size, PATTERN_PREFIX_LIMIT) && !strchr("*?[\\", text.data[size]))
        size++;
    struct subscribed_name *prefix = subscription_table_pin(&pubsub->prefixes, 0, slice_of(text.data, size));
    linked_list_append(&prefix->user_list, &pattern->user_link);
    pubsub->patterns_by_prefix_size[size]++;
}

static void unfile_pattern(struct pubsub *pubsub, struct subscribed_name *pattern)
{
    struct subscribed_name *prefix =
        CONTAINER_OF(pattern->user_link.linked_list, struct subscribed_name, user_list);
    linked_list_remove(&pattern->user_link);
    pubsub->patterns_by_prefix_size[prefix->text.size]--;
    subscription_table_unpin(&pubsub->prefixes, prefix);
}

void pubsub_join(struct client *client, bool by_pattern, struct slice name)
{
    struct pubsub *pubsub = &client->server->pubsub;
    pubsub->client_count += !client_is_subscribed(client);
    struct subscription *joined = subscription_table_join(table_of(pubsub, by_pattern), 0, name, client,
                                                          pubsub_subscriptions(client, by_pattern));
    if (by_pattern && joined && joined->name->subscriptions.count == 1)
        file_pattern(pubsub, joined->name);
}

static void leave(struct subscription *subscription, bool by_pattern)
{
    struct client *client = subscription->client;
    struct pubsub *pubsub = &client->server->pubsub;
    if (by_pattern && subscription->name->subscriptions.count == 1)
        unfile_pattern(pubsub, subscription->name);
    subscription_table_leave(table_of(pubsub, by_pattern), subscription);
    pubsub->client_count -= !client_is_subscribed(client);
}

void pubsub_leave(struct client *client, bool by_pattern, struct slice name)
{
    const struct subscribed_name *found =
        subscription_table_find(table_of(&client->server->pubsub, by_pattern), 0, name);
    struct subscription *subscription =
        found ? subscription_table_subscription(found, client, pubsub_subscriptions(client, by_pattern))
              : NULL;
    if (subscription)
        leave(subscription, by_pattern);
}

void pubsub_leave_all(struct client *client)
{
    while (client->channels.first)
        leave(CONTAINER_OF(client->channels.first, struct subscription, in_client), false);
    while (client->patterns.first)
        leave(CONTAINER_OF(client->patterns.first, struct subscription, in_client), true);
}

void pubsub_visit_matches(struct server *server, struct slice channel, pattern_visitor *visit, void *context)
{
    const struct pubsub *pubsub = &server->pubsub;
    if (pubsub->patterns.names.count == 0)
        return;
    for (size_t size = 0; size <= MIN(channel.size, PATTERN_PREFIX_LIMIT); size++) {
        const struct subscribed_name *prefix =
            pubsub->patterns_by_prefix_size[size]
                ? subscription_table_find(&pubsub->prefixes, 0, slice_of(channel.data, size))
                : NULL;
        for (struct link *link = prefix ? prefix->user_list.first : NULL; link; link = link->next) {
            const struct subscribed_name *pattern = CONTAINER_OF(link, struct subscribed_name, user_link);
            server->counters.client_visits++;
            if (glob_match(pattern->text, channel, false))
                visit(context, pattern);
        }
    }
}

void pubsub_free(struct server *server)
{
    subscription_table_free(&server->pubsub.channels);
    subscription_table_free(&server->pubsub.patterns);
    subscription_table_free(&server->pubsub.prefixes);
}
