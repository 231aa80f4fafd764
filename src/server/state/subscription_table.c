#include "server/state/subscription_table.h"

#include "base/memory.h"
#include "base/require.h"

enum {
    LEAST_BUCKETS = 16
};

static uint64_t hash_of(const struct subscription_table *table, unsigned database, struct slice name)
{
    return hash_bytes(&table->key, name) + database;
}

static struct subscribed_name **bucket_of(const struct subscription_table *table, uint64_t hash)
{
    return &table->buckets[hash & (table->bucket_count - 1)];
}

static void put_in_bucket(struct subscription_table *table, struct subscribed_name *subscribed)
{
    struct subscribed_name **bucket = bucket_of(table, subscribed->hash);
    subscribed->next_in_bucket = *bucket;
    *bucket = subscribed;
}

static void resize(struct subscription_table *table, size_t bucket_count)
{
    memory_free(table->buckets);
    table->buckets = memory_zeroed(bucket_count, sizeof *table->buckets);
    table->bucket_count = bucket_count;
    for (struct link *link = table->names.first; link; link = link->next)
        put_in_bucket(table, CONTAINER_OF(link, struct subscribed_name, link));
}

struct subscribed_name *subscription_table_find(const struct subscription_table *table, unsigned database,
                                                struct slice name)
{
    if (table->names.count == 0)
        return NULL;
    uint64_t hash = hash_of(table, database, name);
    for (struct subscribed_name *subscribed = *bucket_of(table, hash); subscribed;
         subscribed = subscribed->next_in_bucket)
        if (subscribed->hash == hash && subscribed->database == database &&
            slice_equal(subscribed->text, name))
            return subscribed;
    return NULL;
}

static struct subscribed_name *add_name(struct subscription_table *table, unsigned database,
                                        struct slice name)
{
    if (table->names.count == table->bucket_count)
        resize(table, MAX(2 * table->bucket_count, LEAST_BUCKETS));
    struct subscribed_name *subscribed = memory_allocate(sizeof *subscribed + name.size);
    slice_copy(subscribed + 1, name);
    *subscribed = (struct subscribed_name){.hash = hash_of(table, database, name),
                                           .database = database,
                                           .text = slice_of(subscribed + 1, name.size)};
    put_in_bucket(table, subscribed);
    linked_list_append(&table->names, &subscribed->link);
    return subscribed;
}

static void drop_if_unused(struct subscription_table *table, struct subscribed_name *subscribed)
{
    if (subscribed->subscriptions.count > 0 || subscribed->pins > 0)
        return;
    struct subscribed_name **place = bucket_of(table, subscribed->hash);
    while (*place != subscribed)
        place = &(*place)->next_in_bucket;
    *place = subscribed->next_in_bucket;
    linked_list_remove(&subscribed->link);
    memory_free(subscribed);
    if (table->bucket_count > LEAST_BUCKETS && table->names.count < table->bucket_count / 8)
        resize(table, table->bucket_count / 2);
}

struct subscription *subscription_table_subscription(const struct subscribed_name *subscribed,
                                                     const struct client *client,
                                                     const struct linked_list *own)
{
    /* Either list may be long; the shorter one is enough. */
    bool by_name = subscribed->subscriptions.count <= own->count;
    for (struct link *link = by_name ? subscribed->subscriptions.first : own->first; link;
         link = link->next) {
        struct subscription *subscription = by_name ? CONTAINER_OF(link, struct subscription, in_name)
                                                    : CONTAINER_OF(link, struct subscription, in_client);
        if (subscription->name == subscribed && subscription->client == client)
            return subscription;
    }
    return NULL;
}

struct subscription *subscription_table_join(struct subscription_table *table, unsigned database,
                                             struct slice name, struct client *client,
                                             struct linked_list *own)
{
    struct subscribed_name *subscribed = subscription_table_find(table, database, name);
    if (!subscribed)
        subscribed = add_name(table, database, name);
    else if (subscription_table_subscription(subscribed, client, own))
        return NULL;
    struct subscription *subscription = memory_zeroed(1, sizeof *subscription);
    subscription->name = subscribed;
    subscription->client = client;
    linked_list_append(&subscribed->subscriptions, &subscription->in_name);
    table->client_count += own->count == 0;
    linked_list_append(own, &subscription->in_client);
    return subscription;
}

void subscription_table_leave(struct subscription_table *table, struct subscription *subscription)
{
    linked_list_remove(&subscription->in_name);
    table->client_count -= subscription->in_client.linked_list->count == 1;
    linked_list_remove(&subscription->in_client);
    linked_list_remove(&subscription->user_link);
    drop_if_unused(table, subscription->name);
    memory_free(subscription);
}

void subscription_table_leave_all(struct subscription_table *table, struct linked_list *own)
{
    for (struct link *link = own->first, *next; link; link = next) {
        next = link->next;
        subscription_table_leave(table, CONTAINER_OF(link, struct subscription, in_client));
    }
}

struct subscribed_name *subscription_table_pin(struct subscription_table *table, unsigned database,
                                               struct slice text)
{
    struct subscribed_name *subscribed = subscription_table_find(table, database, text);
    if (!subscribed)
        subscribed = add_name(table, database, text);
    subscribed->pins++;
    return subscribed;
}

void subscription_table_unpin(struct subscription_table *table, struct subscribed_name *subscribed)
{
    subscribed->pins--;
    drop_if_unused(table, subscribed);
}

void subscription_table_free(struct subscription_table *table)
{
    REQUIRE(table->names.count == 0);
    memory_free(table->buckets);
}
