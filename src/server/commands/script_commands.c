/* EVAL, EVALSHA and SCRIPT. */

#include "server/commands/families_internal.h"
#include "server/script/script.h"
#include "server/stats/monitor.h"

static struct scripting *scripting_for(const struct call *call)
{
    return call->client->server->scripting;
}

static bool read_key_count(struct call *call, int64_t *key_count)
{
    if (!call_integer(call, call->args[1], key_count))
        return false;
    if (*key_count > (int64_t)call->count - 2)
        reply_error(call->reply, "ERR Number of keys can't be greater than number of args");
    else if (*key_count < 0)
        reply_error(call->reply, "ERR Number of keys can't be negative");
    else
        return true;
    return false;
}

static void eval(struct call *call)
{
    monitor_show_script(call);
    int64_t key_count;
    if (!read_key_count(call, &key_count))
        return;
    const struct script *script = scripting_add(scripting_for(call), call->args[0], false, call->reply);
    if (script)
        scripting_run(call, script, (size_t)key_count);
}

static void evalsha(struct call *call)
{
    monitor_show_script(call);
    int64_t key_count = 0;
    if (call->args[0].size == DIGEST_SIZE && !read_key_count(call, &key_count))
        return;
    const struct script *script = scripting_find(scripting_for(call), call->args[0]);
    if (script)
        scripting_run(call, script, (size_t)key_count);
    else
        reply_error(call->reply, "NOSCRIPT No matching script. Please use EVAL.");
}

static bool source_declares_no_writes(struct client *client, struct slice source)
{
    (void)client;
    return scripting_source_only_reads(source);
}

static bool digest_declares_no_writes(struct client *client, struct slice digest)
{
    return scripting_digest_only_reads(client->server->scripting, digest);
}

static void script_load(struct call *call)
{
    const struct script *script = scripting_add(scripting_for(call), call->args[0], true, call->reply);
    if (script)
        reply_bulk_text(call->reply, script_digest_of(script));
}

static void script_exists(struct call *call)
{
    struct scripting *scripting = scripting_for(call);
    reply_array(call->reply, call->count);
    for (size_t i = 0; i < call->count; i++)
        reply_integer(call->reply, scripting_find(scripting, call->args[i]) != NULL);
}

static void script_flush(struct call *call)
{
    if (call->count > 1 ||
        (call->count && !slice_is(call->args[0], "sync") && !slice_is(call->args[0], "async"))) {
        reply_error(call->reply, "ERR SCRIPT FLUSH only support SYNC|ASYNC option");
        return;
    }
    scripting_flush(scripting_for(call));
    reply_ok(call->reply);
}

static void script_kill(struct call *call)
{
    enum status status = scripting_kill(scripting_for(call));
    if (status == STATUS_NOT_FOUND) {
        reply_error(call->reply, "NOTBUSY No scripts in execution right now.");
    } else if (status == STATUS_BUSY) {
        reply_error(call->reply,
                    "UNKILLABLE Sorry the script already executed write commands against the "
                    "dataset. You can either wait the script termination or kill the server in a "
                    "hard way using the SHUTDOWN NOSAVE command.");
    } else {
        reply_ok(call->reply);
    }
}

static const struct command subcommands[] = {
    {"load", .usage = "script", .summary = "Compiles a script, keeps it and returns its SHA-1.",
     .arity = EXACTLY(1), .flags = NO_SCRIPT | WHILE_STALE, .run = script_load},
    {"exists", .usage = "sha1 [sha1 ...]", .summary = "Tells which of the scripts are kept.",
     .arity = AT_LEAST(1), .flags = NO_SCRIPT, .run = script_exists},
    {"flush", .usage = "[ASYNC|SYNC]", .summary = "Forgets all scripts.", .arity = AT_LEAST(0),
     .flags = NO_SCRIPT, .run = script_flush},
    {"kill", .usage = "", .summary = "Stops a script that has overrun, unless it has written.",
     .arity = EXACTLY(0), .flags = NO_SCRIPT | WHILE_BUSY, .run = script_kill},
    HELP_SUBCOMMAND,
    {0},
};

#define KEYS_AND_ARGUMENTS " numkeys [key [key ...]] [arg [arg ...]]"

static const struct command commands[] = {
    {"eval", .usage = "script" KEYS_AND_ARGUMENTS, .summary = "Runs a Lua script as one transaction.",
     .arity = AT_LEAST(2), .flags = NO_SCRIPT | RUNS_SCRIPT | MAY_WRITE, .keys = COUNTED_KEYS(1), .run = eval,
     .declares_no_writes = source_declares_no_writes},
    {"evalsha", .usage = "sha1" KEYS_AND_ARGUMENTS, .summary = "Runs a script that the server has kept.",
     .arity = AT_LEAST(2), .flags = NO_SCRIPT | RUNS_SCRIPT | MAY_WRITE, .keys = COUNTED_KEYS(1),
     .run = evalsha, .declares_no_writes = digest_declares_no_writes},
    {"eval_ro", .usage = "script" KEYS_AND_ARGUMENTS, .summary = "Runs a Lua script that may not write.",
     .arity = AT_LEAST(2), .flags = NO_SCRIPT | RUNS_SCRIPT, .keys = COUNTED_KEYS(1), .run = eval},
    {"evalsha_ro", .usage = "sha1" KEYS_AND_ARGUMENTS, .summary = "Runs a kept script that may not write.",
     .arity = AT_LEAST(2), .flags = NO_SCRIPT | RUNS_SCRIPT, .keys = COUNTED_KEYS(1), .run = evalsha},
    {"script", .usage = "", .summary = "Manages scripts.", .arity = AT_LEAST(1), .subcommands = subcommands},
    {0},
};

const struct command_family script_commands = {"scripting", commands};
