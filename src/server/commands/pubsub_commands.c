/* Publish and subscribe, by channel and by pattern. Messages travel through the push queue. */
#include "base/glob.h"
#include "commands/call.h"
#include "server/clients/push_queue.h"
#include "server/commands/families_internal.h"
#include "server/state/pubsub.h"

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

static void join(struct call *call, bool by_pattern)
{
    for (size_t i = 0; i < call->count; i++) {
        pubsub_join(call->client, by_pattern, call->args[i]);
        confirm(call, &call->args[i], 0);
    }
}

static void leave(struct call *call, bool by_pattern)
{
    for (size_t i = 0; i < call->count; i++) {
        pubsub_leave(call->client, by_pattern, call->args[i]);
        confirm(call, &call->args[i], 0);
    }
    if (call->count > 0)
        return;
    const struct linked_list *own = pubsub_subscriptions(call->client, by_pattern);
    if (own->count == 0)
        confirm(call, NULL, 0);
    while (own->first) {
        struct slice name = CONTAINER_OF(own->first, struct subscription, in_client)->name->text;
        confirm(call, &name, 1);
        pubsub_leave(call->client, by_pattern, name);
    }
}

static void subscribe(struct call *call)
{
    join(call, false);
}

static void psubscribe(struct call *call)
{
    join(call, true);
}

static void unsubscribe(struct call *call)
{
    leave(call, false);
}

static void punsubscribe(struct call *call)
{
    leave(call, true);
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

struct publication {
    struct call *call;
    size_t count;
};

static void post_by_pattern(void *context, const struct subscribed_name *pattern)
{
    struct publication *publication = context;
    publication->count += post(publication->call, pattern, true);
}

static void publish(struct call *call)
{
    struct server *server = call->client->server;
    const struct subscribed_name *channel =
        subscription_table_find(&server->pubsub.channels, 0, call->args[0]);
    struct publication publication = {call, channel ? post(call, channel, false) : 0};
    pubsub_visit_matches(server, call->args[0], post_by_pattern, &publication);
    reply_count(call->reply, publication.count);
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
    for (struct link *link = call->client->server->pubsub.channels.names.first; link; link = link->next) {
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
            subscription_table_find(&call->client->server->pubsub.channels, 0, call->args[i]);
        reply_bulk(call->reply, call->args[i]);
        reply_count(call->reply, subscribed ? subscribed->subscriptions.count : 0);
    }
}

static void pubsub_numpat(struct call *call)
{
    reply_count(call->reply, call->client->server->pubsub.patterns.names.count);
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
