#include "server/session/subscription_table.h"

#include "base/memory.h"
#include "base/require.h"

enum {
    LEAST_BUCKETS = 16
};

static uint64_t hash_of(const struct subscription_table *subscription_table, unsigned database,
                        struct slice name)
{
    return hash_bytes(&subscription_table->key, name) + database;
}

static struct topic **bucket_of(const struct subscription_table *subscription_table, uint64_t hash)
{
    return &subscription_table->buckets[hash & (subscription_table->bucket_count - 1)];
}

static void put_in_bucket(struct subscription_table *subscription_table, struct topic *topic)
{
    struct topic **bucket = bucket_of(subscription_table, topic->hash);
    topic->next_in_bucket = *bucket;
    *bucket = topic;
}

static void resize(struct subscription_table *subscription_table, size_t bucket_count)
{
    memory_free(subscription_table->buckets);
    subscription_table->buckets = memory_zeroed(bucket_count, sizeof *subscription_table->buckets);
    subscription_table->bucket_count = bucket_count;
    for (struct link *link = subscription_table->topics.first; link; link = link->next)
        put_in_bucket(subscription_table, CONTAINER_OF(link, struct topic, link));
}

struct topic *subscription_table_find(const struct subscription_table *subscription_table, unsigned database,
                                      struct slice name)
{
    if (subscription_table->topics.count == 0)
        return NULL;
    uint64_t hash = hash_of(subscription_table, database, name);
    for (struct topic *topic = *bucket_of(subscription_table, hash); topic; topic = topic->next_in_bucket)
        if (topic->hash == hash && topic->database == database && slice_equal(topic->name, name))
            return topic;
    return NULL;
}

static struct topic *add_topic(struct subscription_table *subscription_table, unsigned database,
                               struct slice name)
{
    if (subscription_table->topics.count == subscription_table->bucket_count)
        resize(subscription_table, MAX(2 * subscription_table->bucket_count, LEAST_BUCKETS));
    struct topic *topic = memory_allocate(sizeof *topic + name.size);
    slice_copy(topic + 1, name);
    *topic = (struct topic){.hash = hash_of(subscription_table, database, name),
                            .database = database,
                            .name = slice_of(topic + 1, name.size)};
    put_in_bucket(subscription_table, topic);
    linked_list_append(&subscription_table->topics, &topic->link);
    return topic;
}

static void drop_if_unused(struct subscription_table *subscription_table, struct topic *topic)
{
    if (topic->subscriptions.count > 0 || topic->pins > 0)
        return;
    struct topic **place = bucket_of(subscription_table, topic->hash);
    while (*place != topic)
        place = &(*place)->next_in_bucket;
    *place = topic->next_in_bucket;
    linked_list_remove(&topic->link);
    memory_free(topic);
    if (subscription_table->bucket_count > LEAST_BUCKETS &&
        subscription_table->topics.count < subscription_table->bucket_count / 8)
        resize(subscription_table, subscription_table->bucket_count / 2);
}

struct subscription *subscription_table_subscription(const struct topic *topic, const struct client *client,
                                                     const struct linked_list *own)
{
    /* Either list may be long; the shorter one is enough. */
    bool by_topic = topic->subscriptions.count <= own->count;
    for (struct link *link = by_topic ? topic->subscriptions.first : own->first; link; link = link->next) {
        struct subscription *subscription = by_topic ? CONTAINER_OF(link, struct subscription, in_topic)
                                                     : CONTAINER_OF(link, struct subscription, in_client);
        if (subscription->topic == topic && subscription->client == client)
            return subscription;
    }
    return NULL;
}

struct subscription *subscription_table_join(struct subscription_table *subscription_table, unsigned database,
                                             struct slice name, struct client *client,
                                             struct linked_list *own)
{
    struct topic *topic = subscription_table_find(subscription_table, database, name);
    if (!topic)
        topic = add_topic(subscription_table, database, name);
    else if (subscription_table_subscription(topic, client, own))
        return NULL;
    struct subscription *subscription = memory_zeroed(1, sizeof *subscription);
    subscription->topic = topic;
    subscription->client = client;
    linked_list_append(&topic->subscriptions, &subscription->in_topic);
    linked_list_append(own, &subscription->in_client);
    return subscription;
}

void subscription_table_leave(struct subscription_table *subscription_table,
                              struct subscription *subscription)
{
    linked_list_remove(&subscription->in_topic);
    linked_list_remove(&subscription->in_client);
    drop_if_unused(subscription_table, subscription->topic);
    memory_free(subscription);
}

void subscription_table_leave_all(struct subscription_table *subscription_table, struct linked_list *own)
{
    for (struct link *link; (link = linked_list_pop(own));)
        subscription_table_leave(subscription_table, CONTAINER_OF(link, struct subscription, in_client));
}

void subscription_table_unpin(struct subscription_table *subscription_table, struct topic *topic)
{
    topic->pins--;
    drop_if_unused(subscription_table, topic);
}

void subscription_table_free(struct subscription_table *subscription_table)
{
    REQUIRE(subscription_table->topics.count == 0);
    memory_free(subscription_table->buckets);
}
