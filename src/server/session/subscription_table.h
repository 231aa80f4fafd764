/* Which clients care about which names: watched keys, keys that are blocked on, channels, patterns.
 * All zeros but for `key` is an empty registry. */
#pragma once

#include "base/hash.h"
#include "base/linked_list.h"
#include "base/macros.h"

struct client;

/* A name in one database. It exists while it has interests or pins. */
struct topic {
    struct topic *next_in_bucket;
    uint64_t hash;
    struct chain interests; /* in order of arrival */
    struct link link;       /* in the registry's `topics` */
    struct link ready;      /* for the registry's user */
    size_t pins;
    unsigned database;
    struct slice name;
};

/* One client's interest in one topic. */
struct interest {
    struct topic *topic;
    struct client *client;
    struct link in_topic;
    struct link in_client;
    bool key_existed; /* for WATCH */
};

struct registry {
    struct hash_key key;
    struct topic **buckets;
    size_t bucket_count;
    struct chain topics;
};

struct topic *registry_find(const struct registry *registry, unsigned database, struct slice name);

/* `own` is the chain of the client's interests in this registry. NULL if it has none in that topic. */
struct interest *registry_interest(const struct topic *topic, const struct client *client,
                                   const struct chain *own);
/* NULL if the client had that interest already. */
struct interest *registry_join(struct registry *registry, unsigned database, struct slice name,
                               struct client *client, struct chain *own);
void registry_leave(struct registry *registry, struct interest *interest);
void registry_leave_all(struct registry *registry, struct chain *own);

/* Takes away a pin, which the caller added to keep the topic while its interests leave. */
void registry_unpin(struct registry *registry, struct topic *topic);

/* It must have no topics. */
void registry_free(struct registry *registry);
