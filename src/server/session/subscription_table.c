#include "server/session/subscription_table.h"

#include "base/memory.h"
#include "base/require.h"

enum {
    LEAST_BUCKETS = 16
};

static uint64_t hash_of(const struct registry *registry, unsigned database, struct slice name)
{
    return hash_bytes(&registry->key, name) + database;
}

static struct topic **bucket_of(const struct registry *registry, uint64_t hash)
{
    return &registry->buckets[hash & (registry->bucket_count - 1)];
}

static void put_in_bucket(struct registry *registry, struct topic *topic)
{
    struct topic **bucket = bucket_of(registry, topic->hash);
    topic->next_in_bucket = *bucket;
    *bucket = topic;
}

static void resize(struct registry *registry, size_t bucket_count)
{
    memory_free(registry->buckets);
    registry->buckets = memory_zeroed(bucket_count, sizeof *registry->buckets);
    registry->bucket_count = bucket_count;
    for (struct link *link = registry->topics.first; link; link = link->next)
        put_in_bucket(registry, CONTAINER_OF(link, struct topic, link));
}

struct topic *registry_find(const struct registry *registry, unsigned database, struct slice name)
{
    if (registry->topics.count == 0)
        return NULL;
    uint64_t hash = hash_of(registry, database, name);
    for (struct topic *topic = *bucket_of(registry, hash); topic; topic = topic->next_in_bucket)
        if (topic->hash == hash && topic->database == database && slice_equal(topic->name, name))
            return topic;
    return NULL;
}

static struct topic *add_topic(struct registry *registry, unsigned database, struct slice name)
{
    if (registry->topics.count == registry->bucket_count)
        resize(registry, MAX(2 * registry->bucket_count, LEAST_BUCKETS));
    struct topic *topic = memory_allocate(sizeof *topic + name.size);
    slice_copy(topic + 1, name);
    *topic = (struct topic){.hash = hash_of(registry, database, name),
                            .database = database,
                            .name = slice_of(topic + 1, name.size)};
    put_in_bucket(registry, topic);
    chain_append(&registry->topics, &topic->link);
    return topic;
}

static void drop_if_unused(struct registry *registry, struct topic *topic)
{
    if (topic->interests.count > 0 || topic->pins > 0)
        return;
    struct topic **place = bucket_of(registry, topic->hash);
    while (*place != topic)
        place = &(*place)->next_in_bucket;
    *place = topic->next_in_bucket;
    chain_remove(&topic->link);
    memory_free(topic);
    if (registry->bucket_count > LEAST_BUCKETS && registry->topics.count < registry->bucket_count / 8)
        resize(registry, registry->bucket_count / 2);
}

struct interest *registry_interest(const struct topic *topic, const struct client *client,
                                   const struct chain *own)
{
    /* Either chain may be long; the shorter one is enough. */
    bool by_topic = topic->interests.count <= own->count;
    for (struct link *link = by_topic ? topic->interests.first : own->first; link; link = link->next) {
        struct interest *interest = by_topic ? CONTAINER_OF(link, struct interest, in_topic)
                                             : CONTAINER_OF(link, struct interest, in_client);
        if (interest->topic == topic && interest->client == client)
            return interest;
    }
    return NULL;
}

struct interest *registry_join(struct registry *registry, unsigned database, struct slice name,
                               struct client *client, struct chain *own)
{
    struct topic *topic = registry_find(registry, database, name);
    if (!topic)
        topic = add_topic(registry, database, name);
    else if (registry_interest(topic, client, own))
        return NULL;
    struct interest *interest = memory_zeroed(1, sizeof *interest);
    interest->topic = topic;
    interest->client = client;
    chain_append(&topic->interests, &interest->in_topic);
    chain_append(own, &interest->in_client);
    return interest;
}

void registry_leave(struct registry *registry, struct interest *interest)
{
    chain_remove(&interest->in_topic);
    chain_remove(&interest->in_client);
    drop_if_unused(registry, interest->topic);
    memory_free(interest);
}

void registry_leave_all(struct registry *registry, struct chain *own)
{
    for (struct link *link; (link = chain_pop(own));)
        registry_leave(registry, CONTAINER_OF(link, struct interest, in_client));
}

void registry_unpin(struct registry *registry, struct topic *topic)
{
    topic->pins--;
    drop_if_unused(registry, topic);
}

void registry_free(struct registry *registry)
{
    REQUIRE(registry->topics.count == 0);
    memory_free(registry->buckets);
}
