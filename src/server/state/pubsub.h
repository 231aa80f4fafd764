/* Who listens to which channels and patterns. A pattern is filed under the literal bytes that it starts with,
 * so that a channel is tried only against those that could match it. */
#pragma once

#include "server/state/server_state.h"

/* These say nothing to the client. Joining again, and leaving what it has not joined, do nothing. */
void pubsub_join(struct client *client, bool by_pattern, struct slice name);
void pubsub_leave(struct client *client, bool by_pattern, struct slice name);
void pubsub_leave_all(struct client *client);

typedef void pattern_visitor(void *context, const struct subscribed_name *pattern);
void pubsub_visit_matches(struct server *server, struct slice channel, pattern_visitor *visit, void *context);

/* Nobody may be subscribed. */
void pubsub_free(struct server *server);

static inline struct linked_list *pubsub_subscriptions(struct client *client, bool by_pattern)
{
    return by_pattern ? &client->patterns : &client->channels;
}
