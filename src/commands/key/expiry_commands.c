/* The EXPIRE and TTL families. */
#include "commands/deadline_options_internal.h"

#include "engine/changes/key_changes.h"

static bool parse_conditions(struct call *call, unsigned *conditions)
{
    for (size_t i = 2; i < call->count; i++) {
        struct slice word = call->args[i];
        unsigned condition = deadline_condition_named(word);
        if (!condition)
            return call_refuse(call, "Unsupported option %.*s", (int)MIN(word.size, KIB), word.data);
        *conditions |= condition;
    }
    if (*conditions & IF_NONE && *conditions != IF_NONE)
        return call_refuse(call, "NX and XX, GT or LT options at the same time are not compatible");
    if (*conditions & IF_LATER && *conditions & IF_EARLIER)
        return call_refuse(call, "GT and LT options at the same time are not compatible");
    return true;
}

static bool parse_deadline(struct call *call, unsigned *conditions, int64_t *deadline_ms)
{
    *conditions = 0;
    return parse_conditions(call, conditions) &&
           call_deadline(call, call->args[1], call->command->deadline_form, INT64_MIN, deadline_ms);
}

static int64_t foresee_deadline(struct call *call)
{
    unsigned conditions;
    int64_t deadline_ms;
    bool applies = parse_deadline(call, &conditions, &deadline_ms) &&
                   deadline_ms > call->transaction->now_ms &&
                   deadline_conditions_hold(conditions, NO_DEADLINE, deadline_ms);
    return applies ? deadline_ms : NO_DEADLINE;
}

static void set_deadline(struct call *call)
{
    unsigned conditions;
    int64_t deadline_ms;
    if (!parse_deadline(call, &conditions, &deadline_ms))
        return;
    struct key_outline key = transaction_outline(call->transaction, call->args[0]);
    bool applies =
        key.type != VALUE_NONE && deadline_conditions_hold(conditions, key.deadline_ms, deadline_ms);
    if (applies)
        call_expire_key(call, call->args[0], deadline_ms);
    reply_integer(call->reply, applies);
}

static void show_deadline(struct call *call)
{
    enum deadline_form form = call->command->deadline_form;
    struct key_outline key = transaction_outline(call->transaction, call->args[0]);
    if (key.type == VALUE_NONE) {
        reply_integer(call->reply, -2);
    } else if (key.deadline_ms == NO_DEADLINE) {
        reply_integer(call->reply, -1);
    } else {
        uint64_t time_ms =
            (uint64_t)(key.deadline_ms - (deadline_is_relative(form) ? call->transaction->now_ms : 0));
        uint64_t unit_ms = (uint64_t)deadline_unit_ms(form);
        reply_count(call->reply, (time_ms + unit_ms / 2) / unit_ms);
    }
}

static void persist(struct call *call)
{
    reply_integer(call->reply, engine_set_deadline(call->transaction, call->args[0], NO_DEADLINE));
}

static const struct command commands[] = {
    {"expire", "key seconds [NX|XX|GT|LT]", "Makes a key expire after some seconds.", AT_LEAST(2),
     WRITES | ONLY_REMOVES | FAST, ONE_KEY, .run = set_deadline, .deadline_form = IN_SECONDS,
     .foresee_deadline = foresee_deadline},
    {"pexpire", "key milliseconds [NX|XX|GT|LT]", "Makes a key expire after some milliseconds.", AT_LEAST(2),
     WRITES | ONLY_REMOVES | FAST, ONE_KEY, .run = set_deadline, .deadline_form = IN_MILLISECONDS,
     .foresee_deadline = foresee_deadline},
    {"expireat", "key unix-time-seconds [NX|XX|GT|LT]", "Makes a key expire at a Unix time in seconds.",
     AT_LEAST(2), WRITES | ONLY_REMOVES | FAST, ONE_KEY, .run = set_deadline, .deadline_form = AT_SECOND,
     .foresee_deadline = foresee_deadline},
    {"pexpireat", "key unix-time-milliseconds [NX|XX|GT|LT]",
     "Makes a key expire at a Unix time in milliseconds.", AT_LEAST(2), WRITES | ONLY_REMOVES | FAST, ONE_KEY,
     .run = set_deadline, .deadline_form = AT_MILLISECOND, .foresee_deadline = foresee_deadline},
    {"ttl", "key", "Returns the seconds that a key has left.", EXACTLY(1), FAST, ONE_KEY,
     .run = show_deadline, .deadline_form = IN_SECONDS},
    {"pttl", "key", "Returns the milliseconds that a key has left.", EXACTLY(1), FAST, ONE_KEY,
     .run = show_deadline, .deadline_form = IN_MILLISECONDS},
    {"expiretime", "key", "Returns a key's deadline in Unix seconds.", EXACTLY(1), FAST, ONE_KEY,
     .run = show_deadline, .deadline_form = AT_SECOND},
    {"pexpiretime", "key", "Returns a key's deadline in Unix milliseconds.", EXACTLY(1), FAST, ONE_KEY,
     .run = show_deadline, .deadline_form = AT_MILLISECOND},
    {"persist", "key", "Takes a key's deadline away.", EXACTLY(1), WRITES | ONLY_REMOVES | FAST, ONE_KEY,
     .run = persist},
    {0},
};

const struct command_family expiry_commands = {"generic", commands};
