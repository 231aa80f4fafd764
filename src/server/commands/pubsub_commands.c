/* Publish and subscribe, by channel and by pattern. Messages travel through the push queue. */
#include "base/glob.h"
#include "commands/call.h"
#include "server/clients/push_queue.h"
#include "server/commands/families_internal.h"

static void confirm(struct call *call, const struct slice *name, size_t leaving)
{
    const struct client *client = call->client;
    reply_push(call->reply, 3);
    reply_bulk_text(call->reply, call->command->name);
    if (name)
        reply_bulk(call->reply, *name);
    else
        reply_null(call->reply);
    reply_count(call->reply, client->channels.count + client->patterns.count - leaving);
}

static void join(struct call *call, struct subscription_table *table, struct linked_list *own)
{
    for (size_t i = 0; i < call->count; i++) {
        subscription_table_join(table, 0, call->args[i], call->client, own);
        confirm(call, &call->args[i], 0);
    }
}

static void leave(struct call *call, struct subscription_table *table, struct linked_list *own)
{
    for (size_t i = 0; i < call->count; i++) {
        const struct subscribed_name *subscribed = subscription_table_find(table, 0, call->args[i]);
        struct subscription *subscription =
            subscribed ? subscription_table_subscription(subscribed, call->client, own) : NULL;
        if (subscription)
            subscription_table_leave(table, subscription);
        confirm(call, &call->args[i], 0);
    }
    if (call->count > 0)
        return;
    if (own->count == 0)
        confirm(call, NULL, 0);
    while (own->first) {
        struct subscription *subscription = CONTAINER_OF(own->first, struct subscription, in_client);
        confirm(call, &subscription->name->text, 1);
        subscription_table_leave(table, subscription);
    }
}

static void subscribe(struct call *call)
{
    join(call, &call->client->server->channels, &call->client->channels);
}

static void psubscribe(struct call *call)
{
    join(call, &call->client->server->patterns, &call->client->patterns);
}

static void unsubscribe(struct call *call)
{
    leave(call, &call->client->server->channels, &call->client->channels);
}

static void punsubscribe(struct call *call)
{
    leave(call, &call->client->server->patterns, &call->client->patterns);
}

/* Returns how many it is sent to. */
static size_t post(struct call *call, const struct subscribed_name *subscribed, bool by_pattern)
{
    struct push_queue *queue = &call->client->server->push_queue;
    struct reply message = {.out = push_queue_compose(queue), .limit = INT64_MAX, .resp3 = true};
    reply_push(&message, by_pattern ? 4 : 3);
    reply_bulk_text(&message, by_pattern ? "pmessage" : "message");
    if (by_pattern)
        reply_bulk(&message, subscribed->text);
    reply_bulk(&message, call->args[0]);
    reply_bulk(&message, call->args[1]);
    size_t count = 0;
    for (struct link *link = subscribed->subscriptions.first; link; link = link->next) {
        struct client *client = CONTAINER_OF(link, struct subscription, in_name)->client;
        if (!client->closed) {
            push_queue_address(queue, client);
            count++;
        }
    }
    return count;
}

static void publish(struct call *call)
{
    const struct server *server = call->client->server;
    const struct subscribed_name *channel = subscription_table_find(&server->channels, 0, call->args[0]);
    size_t count = channel ? post(call, channel, false) : 0;
    for (struct link *link = server->patterns.names.first; link; link = link->next) {
        const struct subscribed_name *pattern = CONTAINER_OF(link, struct subscribed_name, link);
        if (glob_match(pattern->text, call->args[0], false))
            count += post(call, pattern, true);
    }
    reply_count(call->reply, count);
}

static void pubsub_channels(struct call *call)
{
    if (call->count > 1) {
        reply_error(call->reply,
                    "ERR unknown subcommand or wrong number of arguments for '%.*s'. Try PUBSUB HELP.",
                    (int)call->args[-1].size, call->args[-1].data);
        return;
    }
    size_t mark = reply_mark(call->reply);
    size_t count = 0;
    for (struct link *link = call->client->server->channels.names.first; link; link = link->next) {
        struct slice name = CONTAINER_OF(link, struct subscribed_name, link)->text;
        if (call->count == 0 || glob_match(call->args[0], name, false)) {
            reply_bulk(call->reply, name);
            count++;
        }
    }
    reply_array_at(call->reply, mark, count);
}

static void pubsub_numsub(struct call *call)
{
    reply_array(call->reply, 2 * call->count);
    for (size_t i = 0; i < call->count; i++) {
        const struct subscribed_name *subscribed =
            subscription_table_find(&call->client->server->channels, 0, call->args[i]);
        reply_bulk(call->reply, call->args[i]);
        reply_count(call->reply, subscribed ? subscribed->subscriptions.count : 0);
    }
}

static void pubsub_numpat(struct call *call)
{
    reply_count(call->reply, call->client->server->patterns.names.count);
}

static const struct command subcommands[] = {
    {"channels", "[pattern]", "Lists the channels that have subscribers.", AT_LEAST(0), WHILE_LOADING,
     .run = pubsub_channels},
    {"numsub", "[channel [channel ...]]", "Counts each channel's subscribers.", AT_LEAST(0), WHILE_LOADING,
     .run = pubsub_numsub},
    {"numpat", "", "Counts the patterns that have subscribers.", EXACTLY(0), WHILE_LOADING,
     .run = pubsub_numpat},
    HELP_SUBCOMMAND,
    {0},
};

enum {
    SUBSCRIPTION = NO_SCRIPT | WHILE_LOADING | WHILE_SUBSCRIBED | PUSHES
};

static const struct command commands[] = {
    {"subscribe", "channel [channel ...]", "Listens to channels.", AT_LEAST(1), SUBSCRIPTION,
     .run = subscribe},
    {"psubscribe", "pattern [pattern ...]", "Listens to the channels that match patterns.", AT_LEAST(1),
     SUBSCRIPTION, .run = psubscribe},
    {"unsubscribe", "[channel [channel ...]]", "Stops listening to some channels, or to all.", AT_LEAST(0),
     SUBSCRIPTION | UNSUBSCRIBES, .run = unsubscribe},
    {"punsubscribe", "[pattern [pattern ...]]", "Stops listening to some patterns, or to all.", AT_LEAST(0),
     SUBSCRIPTION | UNSUBSCRIBES, .run = punsubscribe},
    {"publish", "channel message", "Sends a message, once this client's earlier writes are durable.",
     EXACTLY(2), FAST | WHILE_LOADING | PUBLISHES, .run = publish},
    {"pubsub", "subcommand [argument ...]", "Looks at channels and subscribers.", AT_LEAST(1),
     .subcommands = subcommands},
    {0},
};

const struct command_family pubsub_commands = {"pubsub", commands};
