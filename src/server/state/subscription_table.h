/* Which clients care about which names: watched keys, keys that are blocked on, channels, patterns. All zeros
 * but for `key` is an empty table. */
#pragma once

#include "base/hash.h"
#include "base/linked_list.h"
#include "base/macros.h"

struct client;

/* A name in one database. It exists while it has subscriptions or pins. */
struct subscribed_name {
    struct subscribed_name *next_in_bucket;
    uint64_t hash;
    struct linked_list subscriptions; /* in order of arrival */
    struct link link;                 /* in the table's `names` */
    struct link user_link;            /* these two are for the table's user */
    struct linked_list user_list;
    size_t pins;
    unsigned database;
    struct slice text;
};

/* One client's subscription to one name. */
struct subscription {
    struct subscribed_name *name;
    struct client *client;
    struct link in_name;
    struct link in_client;
    struct link user_link; /* for the table's user. Leaving takes it out of its list */
    bool key_existed;      /* for WATCH */
};

struct subscription_table {
    struct hash_key key;
    struct subscribed_name **buckets;
    size_t bucket_count;
    struct linked_list names;
    size_t client_count; /* that have subscriptions */
};

struct subscribed_name *subscription_table_find(const struct subscription_table *table, unsigned database,
                                                struct slice name);

/* `own` is the list of the client's subscriptions in this table. NULL if it has none to that name. */
struct subscription *subscription_table_subscription(const struct subscribed_name *subscribed,
                                                     const struct client *client,
                                                     const struct linked_list *own);
/* NULL if the client had that subscription already. */
struct subscription *subscription_table_join(struct subscription_table *table, unsigned database,
                                             struct slice name, struct client *client,
                                             struct linked_list *own);
void subscription_table_leave(struct subscription_table *table, struct subscription *subscription);
void subscription_table_leave_all(struct subscription_table *table, struct linked_list *own);

/* A pin keeps a name that has no subscriptions. This adds the name if need be. */
struct subscribed_name *subscription_table_pin(struct subscription_table *table, unsigned database,
                                               struct slice text);
void subscription_table_unpin(struct subscription_table *table, struct subscribed_name *subscribed);

/* It must have no names. */
void subscription_table_free(struct subscription_table *table);
