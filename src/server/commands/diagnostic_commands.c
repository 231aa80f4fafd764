/* SLOWLOG, MONITOR, TIME and MEMORY. */
#include "base/work.h"
#include "commands/call.h"
#include "engine/keyspace/footprint.h"
#include "server/commands/families_internal.h"
#include "server/stats/stats.h"

static void slowlog_get(struct call *call)
{
    int64_t count = 10;
    if (call->count > 1) {
        reply_error(call->reply,
                    "ERR unknown subcommand or wrong number of arguments for 'get'. Try SLOWLOG HELP.");
        return;
    }
    if (call->count && !call_integer_between(call, call->args[0], -1, INT64_MAX,
                                             "count should be greater than or equal to -1", &count))
        return;
    slowlog_reply(&call->client->server->stats->slowlog, count < 0 ? SIZE_MAX : (size_t)count, call->reply);
}

static void slowlog_length(struct call *call)
{
    reply_count(call->reply, call->client->server->stats->slowlog.entries.count);
}

static void slowlog_reset(struct call *call)
{
    slowlog_trim(&call->client->server->stats->slowlog, 0);
    reply_ok(call->reply);
}

static void monitor(struct call *call)
{
    if (!call->may_block) {
        reply_error(call->reply, "ERR MONITOR isn't allowed for DENY BLOCKING client");
        return;
    }
    linked_list_append(&call->client->server->monitors, &call->client->monitoring);
    reply_ok(call->reply);
}

static void current_time(struct call *call)
{
    int64_t time_us = system_clock.wall_us(&system_clock);
    reply_array(call->reply, 2);
    reply_bulk_integer(call->reply, time_us / US_PER_SECOND);
    reply_bulk_integer(call->reply, time_us % US_PER_SECOND);
}

/* The figure is exact, so SAMPLES is only checked. */
static void memory_usage(struct call *call)
{
    for (size_t at = 1; at < call->count; at += 2) {
        int64_t samples = -1;
        if (slice_is(call->args[at], "samples") && at + 1 < call->count &&
            !call_integer(call, call->args[at + 1], &samples))
            return;
        if (samples < 0) {
            call_syntax_error(call);
            return;
        }
    }
    struct key_info info;
    if (!transaction_find(call->transaction, call->args[0], &info))
        reply_null(call->reply);
    else if (!call_defer(call, work_of_bytes(value_rough_footprint(&info.value))))
        reply_count(call->reply, transaction_key_footprint(call->transaction, call->args[0], &info));
}

static const struct command slowlog_subcommands[] = {
    {"get", .usage = "[count]", .summary = "Returns the latest slow commands: ten, or all for -1.",
     .arity = AT_LEAST(0), .flags = ADMIN | WHILE_LOADING, .run = slowlog_get},
    {"len", .usage = "", .summary = "Returns the number of entries.", .arity = EXACTLY(0),
     .flags = ADMIN | WHILE_LOADING, .run = slowlog_length},
    {"reset", .usage = "", .summary = "Forgets all entries.", .arity = EXACTLY(0),
     .flags = ADMIN | WHILE_LOADING, .run = slowlog_reset},
    HELP_SUBCOMMAND,
    {0},
};

static const struct command memory_subcommands[] = {
    {"usage", .usage = "key [SAMPLES count]", .summary = "Returns the bytes that a key and its value take.",
     .arity = AT_LEAST(1), .keys = ONE_KEY, .run = memory_usage},
    HELP_SUBCOMMAND,
    {0},
};

static const struct command commands[] = {
    {"slowlog", .usage = "", .summary = "Reads the log of slow commands.", .arity = AT_LEAST(1),
     .subcommands = slowlog_subcommands},
    {"monitor", .usage = "", .summary = "Streams every command that the server runs.", .arity = EXACTLY(0),
     .flags = ADMIN | NO_SCRIPT | WHILE_LOADING, .run = monitor},
    {"time", .usage = "", .summary = "Returns the server's time in seconds and microseconds.",
     .arity = EXACTLY(0), .flags = FAST | WHILE_LOADING, .run = current_time},
    {"memory", .usage = "", .summary = "Reports on memory.", .arity = AT_LEAST(1),
     .subcommands = memory_subcommands},
    {0},
};

const struct command_family diagnostic_commands = {"server", commands};
