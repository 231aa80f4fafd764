/* Which clients care about which names: watched keys, keys that are blocked on, channels, patterns.
 * All zeros but for `key` is an empty subscription table. */
#pragma once

#include "base/hash.h"
#include "base/linked_list.h"
#include "base/macros.h"

struct client;

/* A name in one database. It exists while it has subscriptions or pins. */
struct topic {
    struct topic *next_in_bucket;
    uint64_t hash;
    struct linked_list subscriptions; /* in order of arrival */
    struct link link;                 /* in the subscription table's `topics` */
    struct link ready;                /* for the subscription table's user */
    size_t pins;
    unsigned database;
    struct slice name;
};

/* One client's subscription in one topic. */
struct subscription {
    struct topic *topic;
    struct client *client;
    struct link in_topic;
    struct link in_client;
    bool key_existed; /* for WATCH */
};

struct subscription_table {
    struct hash_key key;
    struct topic **buckets;
    size_t bucket_count;
    struct linked_list topics;
};

struct topic *subscription_table_find(const struct subscription_table *subscription_table, unsigned database,
                                      struct slice name);

/* `own` is the list of the client's subscriptions in this subscription table. NULL if it has none in that
 * topic. */
struct subscription *subscription_table_subscription(const struct topic *topic, const struct client *client,
                                                     const struct linked_list *own);
/* NULL if the client had that subscription already. */
struct subscription *subscription_table_join(struct subscription_table *subscription_table, unsigned database,
                                             struct slice name, struct client *client,
                                             struct linked_list *own);
void subscription_table_leave(struct subscription_table *subscription_table,
                              struct subscription *subscription);
void subscription_table_leave_all(struct subscription_table *subscription_table, struct linked_list *own);

/* Takes away a pin, which the caller added to keep the topic while its subscriptions leave. */
void subscription_table_unpin(struct subscription_table *subscription_table, struct topic *topic);

/* It must have no topics. */
void subscription_table_free(struct subscription_table *subscription_table);
