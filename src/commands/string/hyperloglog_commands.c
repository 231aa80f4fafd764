/* PFADD, PFCOUNT and PFMERGE. */
#include "commands/call.h"
#include "engine/changes/string_changes.h"

enum {
    ELEMENT_WORK = 30 /* a sparse one is searched from its start */
};

static bool check(struct call *call, enum status status)
{
    if (status == STATUS_INVALID)
        reply_error(call->reply, "WRONGTYPE Key is not a valid HyperLogLog string value.");
    else if (status == STATUS_DAMAGED)
        reply_error(call->reply, "INVALIDOBJ Corrupted HLL object detected");
    else
        return call_check(call, status);
    return false;
}

static void pfadd(struct call *call)
{
    bool changed;
    if (!call_defer(call, call->count * ELEMENT_WORK) &&
        check(call, engine_hyperloglog_add(call->transaction, call->args[0], call->args + 1, call->count - 1,
                                           &changed)))
        reply_integer(call->reply, changed);
}

static void pfcount(struct call *call)
{
    uint64_t estimate;
    if (!call_defer(call, call->count * HYPERLOGLOG_PASS_WORK) &&
        check(call, transaction_hyperloglog_count(call->transaction, call->args, call->count, &estimate)))
        reply_count(call->reply, estimate);
}

static void pfmerge(struct call *call)
{
    if (!call_defer(call, call->count * HYPERLOGLOG_PASS_WORK) &&
        check(call,
              engine_hyperloglog_merge(call->transaction, call->args[0], call->args + 1, call->count - 1)))
        reply_ok(call->reply);
}

static const struct command commands[] = {
    {"pfadd", "key [element [element ...]]", "Adds elements to a HyperLogLog.", AT_LEAST(1), WRITES | FAST,
     ONE_KEY, .run = pfadd},
    {"pfcount", "key [key ...]", "Estimates how many different elements some HyperLogLogs have seen.",
     AT_LEAST(1), 0, ALL_KEYS, .run = pfcount},
    {"pfmerge", "destkey [sourcekey [sourcekey ...]]", "Adds HyperLogLogs to another.", AT_LEAST(1),
     WRITES | STORES_FIRST, ALL_KEYS, .run = pfmerge},
    {0},
};

const struct command_family hyperloglog_commands = {"hyperloglog", commands};
