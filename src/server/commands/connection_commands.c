/* PING, ECHO, AUTH, HELLO, SELECT, RESET and QUIT. */
#include "server/clients/connection.h"
#include "server/commands/client_commands_internal.h"
#include "server/commands/families_internal.h"
#include "server/replication/replication.h"
#include "server/state/multi.h"
#include "server/state/pubsub.h"

static void ping(struct call *call)
{
    if (call->count > 1) {
        call_arity_error(call);
    } else if (client_is_subscribed(call->client) && !call->reply->resp3) {
        reply_array(call->reply, 2);
        reply_bulk(call->reply, SLICE("pong"));
        reply_bulk(call->reply, call->count ? call->args[0] : SLICE(""));
    } else if (call->count) {
        reply_bulk(call->reply, call->args[0]);
    } else {
        reply_simple(call->reply, "PONG");
    }
}

static void echo(struct call *call)
{
    reply_bulk(call->reply, call->args[0]);
}

/* The work depends on neither the password's bytes nor its length. */
static bool password_matches(const char password[SETTING_TEXT_SIZE], struct slice given)
{
    volatile size_t difference = 0;
    size_t size = 0;
    size_t inside = 1;
    for (size_t i = 0; i < SETTING_TEXT_SIZE; i++) {
        uint8_t expected = (uint8_t)password[i];
        inside &= (size_t)(expected != 0);
        size += inside;
        difference |= inside * (size_t)(expected ^ (i < given.size ? given.data[i] : 0));
    }
    return (difference | (size ^ given.size)) == 0;
}

/* There is one user, "default". Without a password it takes any, as Redis's does. */
static bool log_in(struct call *call, struct slice user, struct slice password)
{
    const char *required = call->client->server->settings.requirepass;
    bool matches = !required[0] || password_matches(required, password);
    if (!matches || !slice_equal(user, SLICE("default"))) {
        reply_error(call->reply, "WRONGPASS invalid username-password pair or user is disabled.");
        return false;
    }
    call->client->authenticated = true;
    return true;
}

static bool is_auth_secret(const struct slice *args, size_t index)
{
    (void)args;
    (void)index;
    return true;
}

static void auth(struct call *call)
{
    if (call->count > 2)
        call_syntax_error(call);
    else if (call->count == 1 && !call->client->server->settings.requirepass[0])
        reply_error(call->reply, "ERR AUTH <password> called without any password configured for the default "
                                 "user. Are you sure your configuration is correct?");
    else if (log_in(call, call->count == 2 ? call->args[0] : SLICE("default"), call->args[call->count - 1]))
        reply_ok(call->reply);
}

static void introduce_server(struct call *call)
{
    struct reply *reply = call->reply;
    reply_map(reply, 7);
    reply_bulk_text(reply, "server");
    reply_bulk_text(reply, "redis");
    reply_bulk_text(reply, "version");
    reply_bulk_text(reply, REDIS_VERSION);
    reply_bulk_text(reply, "proto");
    reply_integer(reply, reply->resp3 ? 3 : 2);
    reply_bulk_text(reply, "id");
    reply_count(reply, call->client->id);
    reply_bulk_text(reply, "mode");
    reply_bulk_text(reply, "standalone");
    reply_bulk_text(reply, "role");
    reply_bulk_text(reply, replication_is_replica(call->client->server->replication) ? "replica" : "master");
    reply_bulk_text(reply, "modules");
    reply_array(reply, 0);
}

struct hello_options {
    int64_t protocol;
    const struct slice *login; /* the user, then the password */
    const struct slice *name;
};

static bool parse_greeting(struct call *call, struct hello_options *greeting)
{
    if (call->count > 0 &&
        !call_integer_between(call, call->args[0], INT64_MIN, INT64_MAX,
                              "Protocol version is not an integer or out of range", &greeting->protocol))
        return false;
    if (greeting->protocol != 2 && greeting->protocol != 3) {
        reply_error(call->reply, "NOPROTO unsupported protocol version");
        return false;
    }
    for (size_t i = 1; i < call->count; i++) {
        struct slice option = call->args[i];
        if (slice_is(option, "auth") && i + 2 < call->count) {
            greeting->login = &call->args[i + 1];
            i += 2;
        } else if (slice_is(option, "setname") && i + 1 < call->count) {
            greeting->name = &call->args[++i];
            if (!client_check_name(call, *greeting->name))
                return false;
        } else {
            return call_refuse(call, "Syntax error in HELLO option '%.*s'", (int)option.size, option.data);
        }
    }
    return true;
}

/* It does not go by the grammar, so that a mistyped request is covered too. */
static bool is_hello_secret(const struct slice *args, size_t index)
{
    return (index > 0 && slice_is(args[index - 1], "auth")) ||
           (index > 1 && slice_is(args[index - 2], "auth"));
}

static void hello(struct call *call)
{
    struct hello_options greeting = {.protocol = call->reply->resp3 ? 3 : 2};
    if (!parse_greeting(call, &greeting) ||
        (greeting.login && !log_in(call, greeting.login[0], greeting.login[1])))
        return;
    if (client_needs_login(call->client)) {
        reply_error(call->reply,
                    "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO "
                    "<proto> AUTH <user> <pass> option can be used to authenticate the client and select the "
                    "RESP protocol version at the same time");
        return;
    }
    if (greeting.name)
        client_set_label(&call->client->name, *greeting.name);
    call->reply->resp3 = greeting.protocol == 3;
    introduce_server(call);
}

static void select_database(struct call *call)
{
    int64_t database;
    if (!call_integer_between(call, call->args[0], INT32_MIN, INT32_MAX, NULL, &database))
        return;
    if (database < 0 || database >= DATABASE_COUNT) {
        reply_error(call->reply, "ERR DB index is out of range");
        return;
    }
    call->client->database = (unsigned)database;
    if (call->transaction)
        call->transaction->database = (unsigned)database;
    reply_ok(call->reply);
}

static void reset(struct call *call)
{
    struct client *client = call->client;
    multi_discard(client);
    pubsub_leave_all(client);
    linked_list_remove(&client->monitoring);
    client_set_label(&client->name, SLICE(""));
    client->database = 0;
    client->spared = false;
    client->reply_mode = REPLIES_ON;
    client->reply.resp3 = false;
    client->authenticated = !client->server->settings.requirepass[0];
    reply_simple(call->reply, "RESET");
}

static void quit(struct call *call)
{
    reply_ok(call->reply);
    client_leave(call->client);
}

enum {
    ALWAYS = FAST | NO_SCRIPT | BEFORE_LOGIN | WHILE_LOADING | WHILE_BUSY
};

static const struct command commands[] = {
    {"ping", "[message]", "Answers PONG, or the message.", AT_LEAST(0), FAST | WHILE_SUBSCRIBED, .run = ping},
    {"echo", "message", "Answers the message.", EXACTLY(1), FAST | WHILE_LOADING, .run = echo},
    {"auth", "[username] password", "Logs in.", AT_LEAST(1), ALWAYS | WHILE_PAUSED, .run = auth,
     .is_secret = is_auth_secret},
    {"hello", "[protover [AUTH username password] [SETNAME clientname]]",
     "Chooses the protocol, logs in and describes the server.", AT_LEAST(0), ALWAYS, .run = hello,
     .is_secret = is_hello_secret},
    {"select", "index", "Chooses one of the 16 databases.", EXACTLY(1), FAST | WHILE_LOADING | SELECTS,
     .run = select_database},
    {"reset", "", "Puts the connection back as it was when new.", EXACTLY(0),
     ALWAYS | WHILE_SUBSCRIBED | NOT_QUEUED | UNSUBSCRIBES, .run = reset},
    {"quit", "", "Closes the connection once its replies are sent.", AT_LEAST(0),
     ALWAYS | WHILE_SUBSCRIBED | NOT_QUEUED, .run = quit},
    {0},
};

const struct command_family connection_commands = {"connection", commands};
