#include "server/commands/client_commands_internal.h"

#include "base/memory.h"
#include "base/number.h"
#include "server/clients/connection.h"
#include "server/commands/families_internal.h"
#include "server/info/client_description.h"
#include "server/replication/replication.h"
#include "server/session/blocking.h"
#include "server/session/pause.h"

static bool is_printable_word(struct slice text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] < '!' || text.data[i] > '~')
            return false;
    return true;
}

bool client_check_name(struct call *call, struct slice name)
{
    if (is_printable_word(name))
        return true;
    return call_refuse(call, "Client names cannot contain spaces, newlines or special characters.");
}

void client_set_label(char **label, struct slice text)
{
    memory_free(*label);
    *label = text.size ? memory_allocate(text.size + 1) : NULL;
    if (*label)
        *slice_copy(*label, text) = '\0';
}

static void client_id(struct call *call)
{
    reply_count(call->reply, call->client->id);
}

static void client_setname(struct call *call)
{
    if (!client_check_name(call, call->args[0]))
        return;
    client_set_label(&call->client->name, call->args[0]);
    reply_ok(call->reply);
}

static void client_getname(struct call *call)
{
    if (call->client->name)
        reply_bulk_text(call->reply, call->client->name);
    else
        reply_null(call->reply);
}

static void client_setinfo(struct call *call)
{
    struct slice field = call->args[0];
    bool is_name = slice_is(field, "lib-name");
    if (!is_name && !slice_is(field, "lib-ver")) {
        reply_error(call->reply, "ERR Unrecognized option '%.*s'", (int)field.size, field.data);
    } else if (!is_printable_word(call->args[1])) {
        reply_error(call->reply, "ERR %.*s cannot contain spaces, newlines or special characters.",
                    (int)field.size, field.data);
    } else {
        client_set_label(is_name ? &call->client->library_name : &call->client->library_version,
                         call->args[1]);
        reply_ok(call->reply);
    }
}

static void reply_text_and_free(struct call *call, struct buffer *text)
{
    reply_verbatim(call->reply, buffer_slice(text));
    buffer_free(text);
}

static void client_info(struct call *call)
{
    struct buffer text = {0};
    client_describe(call->client, &text);
    reply_text_and_free(call, &text);
}

/* Choosing clients. */

enum client_type {
    TYPE_ANY,
    TYPE_NORMAL,
    TYPE_PUBSUB,
    TYPE_REPLICA,
    TYPE_PRIMARY,
};

struct filter {
    int64_t id; /* 0: any */
    enum client_type type;
    const struct slice *address;
    const struct slice *local_address;
    const struct client *spared;
};

static bool parse_type(struct call *call, struct slice name, enum client_type *type)
{
    static const struct {
        const char *name;
        enum client_type type;
    } types[] = {{"normal", TYPE_NORMAL},
                 {"pubsub", TYPE_PUBSUB},
                 {"replica", TYPE_REPLICA},
                 {"slave", TYPE_REPLICA},
                 {"master", TYPE_PRIMARY}};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (slice_is(name, types[i].name)) {
            *type = types[i].type;
            return true;
        }
    }
    return call_refuse(call, "Unknown client type '%.*s'", (int)name.size, name.data);
}

static bool passes(const struct filter *filter, struct client *client)
{
    enum client_type type = client_is_subscribed(client) ? TYPE_PUBSUB : TYPE_NORMAL;
    if (client == filter->spared || (filter->type != TYPE_ANY && filter->type != type) ||
        (filter->address && !slice_equal(*filter->address, slice_of_text(client->address))))
        return false;
    return !filter->local_address ||
           slice_equal(*filter->local_address, slice_of_text(client_local_address(client)));
}

static void list_by_id(struct call *call)
{
    struct buffer text = {0};
    for (size_t i = 1; i < call->count && text.size <= call->reply->limit; i++) {
        int64_t id;
        if (!call_integer_between(call, call->args[i], INT64_MIN, INT64_MAX, "Invalid client ID", &id)) {
            buffer_free(&text);
            return;
        }
        struct client *client = client_find(call->client->server, (uint64_t)id);
        if (client)
            client_describe(client, &text);
    }
    reply_text_and_free(call, &text);
}

static void client_list(struct call *call)
{
    struct filter filter = {0};
    if (call->count >= 2 && slice_is(call->args[0], "id")) {
        list_by_id(call);
        return;
    }
    if (call->count > 0 && (call->count != 2 || !slice_is(call->args[0], "type"))) {
        call_syntax_error(call);
        return;
    }
    if (call->count > 0 && !parse_type(call, call->args[1], &filter.type))
        return;
    struct buffer text = {0};
    for (struct link *link = call->client->server->clients.first; link; link = link->next)
        if (passes(&filter, CONTAINER_OF(link, struct client, link)))
            client_describe(CONTAINER_OF(link, struct client, link), &text);
    reply_text_and_free(call, &text);
}

static bool parse_condition(struct call *call, struct slice name, const struct slice *value,
                            struct filter *filter)
{
    if (slice_is(name, "id"))
        return call_integer_between(call, *value, 1, INT64_MAX, "client-id should be greater than 0",
                                    &filter->id);
    if (slice_is(name, "type"))
        return parse_type(call, *value, &filter->type);
    if (slice_is(name, "addr")) {
        filter->address = value;
    } else if (slice_is(name, "laddr")) {
        filter->local_address = value;
    } else if (slice_is(name, "skipme") && (slice_is(*value, "yes") || slice_is(*value, "no"))) {
        filter->spared = slice_is(*value, "yes") ? call->client : NULL;
    } else if (!slice_is(name, "user")) {
        return call_syntax_error(call);
    } else if (!slice_equal(*value, SLICE("default"))) {
        return call_refuse(call, "No such user '%.*s'", (int)value->size, value->data);
    }
    return true;
}

static bool kill_if_chosen(const struct client *caller, const struct filter *filter, struct client *client)
{
    if (!client || !passes(filter, client))
        return false;
    (client == caller ? client_leave : client_close)(client);
    return true;
}

static size_t kill_clients(struct client *caller, const struct filter *filter)
{
    struct server *server = caller->server;
    if (filter->id)
        return kill_if_chosen(caller, filter, client_find(server, (uint64_t)filter->id));
    if (!filter->address && !filter->local_address &&
        (filter->type == TYPE_REPLICA || filter->type == TYPE_PRIMARY))
        return replication_hang_up(server->replication, filter->type == TYPE_PRIMARY);
    size_t count = 0;
    for (struct link *link = server->clients.first, *next; link; link = next) {
        next = link->next;
        count += kill_if_chosen(caller, filter, CONTAINER_OF(link, struct client, link));
    }
    return count;
}

static void client_kill(struct call *call)
{
    if (call->count == 1) {
        if (kill_clients(call->client, &(struct filter){.address = call->args}))
            reply_ok(call->reply);
        else
            reply_error(call->reply, "ERR No such client");
        return;
    }
    struct filter filter = {.spared = call->client};
    for (size_t i = 0; i + 1 < call->count; i += 2)
        if (!parse_condition(call, call->args[i], &call->args[i + 1], &filter))
            return;
    if (call->count % 2)
        call_syntax_error(call);
    else
        reply_count(call->reply, kill_clients(call->client, &filter));
}

static void client_unblock(struct call *call)
{
    bool with_error = call->count == 2 && slice_is(call->args[1], "error");
    int64_t id;
    if (call->count > 2) {
        call_syntax_error(call);
    } else if (call->count == 2 && !with_error && !slice_is(call->args[1], "timeout")) {
        reply_error(call->reply, "ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR");
    } else if (call_integer(call, call->args[0], &id)) {
        struct client *client = client_find(call->client->server, (uint64_t)id);
        bool blocked = client && client->state == CLIENT_BLOCKED;
        if (blocked)
            blocking_cancel(client, with_error ? "UNBLOCKED client unblocked via CLIENT UNBLOCK" : NULL);
        reply_count(call->reply, blocked);
    }
}

static void client_pause(struct call *call)
{
    struct server *server = call->client->server;
    bool only_writes = call->count == 2 && slice_is(call->args[1], "write");
    int64_t duration_ms;
    if (call->count > 2) {
        reply_error(call->reply,
                    "ERR unknown subcommand or wrong number of arguments for 'pause'. Try CLIENT HELP.");
    } else if (call->count == 2 && !only_writes && !slice_is(call->args[1], "all")) {
        reply_error(call->reply, "ERR CLIENT PAUSE mode must be WRITE or ALL");
    } else if (!integer_parse(call->args[0], &duration_ms)) {
        reply_error(call->reply, "ERR timeout is not an integer or out of range");
    } else if (duration_ms < 0 || duration_ms > INT64_MAX - server_wall_ms(server)) {
        reply_error(call->reply, "ERR timeout is %s", duration_ms < 0 ? "negative" : "out of range");
    } else {
        pause_begin(server, only_writes ? PAUSE_WRITES : PAUSE_ALL, duration_ms);
        reply_ok(call->reply);
    }
}

static void client_unpause(struct call *call)
{
    pause_end(call->client->server);
    reply_ok(call->reply);
}

static void client_reply(struct call *call)
{
    enum reply_mode *mode = &call->client->reply_mode;
    if (slice_is(call->args[0], "on")) {
        *mode = REPLIES_ON;
    } else if (slice_is(call->args[0], "off")) {
        *mode = REPLIES_OFF;
    } else if (slice_is(call->args[0], "skip")) {
        *mode = *mode == REPLIES_OFF ? REPLIES_OFF : REPLIES_SKIP_NEXT;
    } else {
        call_syntax_error(call);
        return;
    }
    reply_ok(call->reply);
}

static void client_no_evict(struct call *call)
{
    bool on = slice_is(call->args[0], "on");
    if (!on && !slice_is(call->args[0], "off")) {
        call_syntax_error(call);
        return;
    }
    call->client->spared = on;
    reply_ok(call->reply);
}

enum {
    COMMON = NO_SCRIPT | WHILE_LOADING
};

static const struct command subcommands[] = {
    {"id", "", "Answers the connection's number.", EXACTLY(0), COMMON, .run = client_id},
    {"setname", "connection-name", "Names the connection.", EXACTLY(1), COMMON, .run = client_setname},
    {"getname", "", "Answers the connection's name.", EXACTLY(0), COMMON, .run = client_getname},
    {"setinfo", "LIB-NAME|LIB-VER value", "Notes the client library's name or version.", EXACTLY(2), COMMON,
     .run = client_setinfo},
    {"info", "", "Describes the connection.", EXACTLY(0), COMMON, .run = client_info},
    {"list", "[TYPE NORMAL|MASTER|REPLICA|PUBSUB] [ID client-id [client-id ...]]", "Describes connections.",
     AT_LEAST(0), COMMON | ADMIN, .run = client_list},
    {"kill",
     "[ID client-id] [TYPE NORMAL|MASTER|REPLICA|PUBSUB] [USER username] [ADDR ip:port] [LADDR ip:port] "
     "[SKIPME YES|NO]",
     "Closes the connections that meet every condition.", AT_LEAST(1), COMMON | ADMIN, .run = client_kill},
    {"unblock", "client-id [TIMEOUT|ERROR]", "Ends another connection's blocking command.", AT_LEAST(1),
     COMMON | ADMIN, .run = client_unblock},
    {"pause", "timeout [WRITE|ALL]",
     "Makes all requests, or those that may write, wait for that many milliseconds.", AT_LEAST(1),
     COMMON | ADMIN, .run = client_pause},
    {"unpause", "", "Ends the pause that CLIENT PAUSE began.", EXACTLY(0), COMMON | ADMIN,
     .run = client_unpause},
    {"reply", "ON|OFF|SKIP", "Turns replies on or off, or skips the next one.", EXACTLY(1), COMMON,
     .run = client_reply},
    {"no-evict", "ON|OFF", "Spares the connection when clients' buffers pass maxmemory-clients.", EXACTLY(1),
     COMMON | ADMIN, .run = client_no_evict},
    HELP_SUBCOMMAND,
    {0},
};

static const struct command commands[] = {
    {"client", "subcommand [argument ...]", "Looks at and manages connections.", AT_LEAST(1),
     .subcommands = subcommands},
    {0},
};

const struct command_family client_commands = {"connection", commands};
