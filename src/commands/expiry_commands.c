/* The EXPIRE and TTL families. */
#include "commands/expiry_commands_internal.h"

#include "engine/changes/key_changes.h"
#include "engine/changes/member_deadlines.h"

bool time_form_named(struct slice word, struct time_form *form)
{
    bool in_seconds = slice_is(word, "ex") || slice_is(word, "exat");
    if (!in_seconds && !slice_is(word, "px") && !slice_is(word, "pxat"))
        return false;
    *form = (struct time_form){in_seconds ? MS_PER_SECOND : 1, .relative = word.size == strlen("ex")};
    return true;
}

static bool refuse_time(struct call *call)
{
    return call_refuse(call, "invalid expire time in '%s' command", call->command->name);
}

bool call_deadline(struct call *call, struct slice text, struct time_form form, int64_t least,
                   int64_t *deadline_ms)
{
    int64_t time;
    if (!call_integer(call, text, &time))
        return false;
    int64_t origin_ms = form.relative ? MAX(call->transaction->now_ms, call->replayed_at_ms) : 0;
    if (time < least || __builtin_mul_overflow(time, form.unit_ms, deadline_ms) ||
        __builtin_add_overflow(*deadline_ms, origin_ms, deadline_ms))
        return refuse_time(call);
    return true;
}

bool call_member_deadline(struct call *call, struct slice text, struct time_form form, int64_t *deadline_ms)
{
    int64_t time;
    if (!call_integer(call, text, &time))
        return false;
    if (time < 0)
        return call_refuse(call, "invalid expire time, must be >= 0");
    if (!call_deadline(call, text, form, 0, deadline_ms))
        return false;
    /* Valkey allows later ones, and they are cut back as in an RDB file. */
    if (call->replayed_at_ms)
        *deadline_ms = MIN(*deadline_ms, MEMBER_DEADLINE_MAX_MS);
    return *deadline_ms <= MEMBER_DEADLINE_MAX_MS || refuse_time(call);
}

void call_expire_key(struct call *call, struct slice key, int64_t deadline_ms)
{
    if (deadline_ms <= call->transaction->now_ms)
        engine_delete(call->transaction, key);
    else
        engine_set_deadline(call->transaction, key, deadline_ms);
}

struct conditions {
    bool nx, xx, gt, lt;
};

static bool parse_conditions(struct call *call, struct conditions *conditions)
{
    for (size_t i = 2; i < call->count; i++) {
        struct slice word = call->args[i];
        if (slice_is(word, "nx")) {
            conditions->nx = true;
        } else if (slice_is(word, "xx")) {
            conditions->xx = true;
        } else if (slice_is(word, "gt")) {
            conditions->gt = true;
        } else if (slice_is(word, "lt")) {
            conditions->lt = true;
        } else {
            return call_refuse(call, "Unsupported option %.*s", (int)MIN(word.size, KIB), word.data);
        }
    }
    if (conditions->nx && (conditions->xx || conditions->gt || conditions->lt))
        call_refuse(call, "NX and XX, GT or LT options at the same time are not compatible");
    else if (conditions->gt && conditions->lt)
        call_refuse(call, "GT and LT options at the same time are not compatible");
    else
        return true;
    return false;
}

/* Having no deadline counts as having an infinite one. */
static bool conditions_hold(struct conditions conditions, int64_t old_ms, int64_t new_ms)
{
    if (old_ms == NO_DEADLINE)
        return !conditions.xx && !conditions.gt;
    return !conditions.nx && (!conditions.gt || new_ms > old_ms) && (!conditions.lt || new_ms < old_ms);
}

static void set_deadline(struct call *call, struct time_form form)
{
    struct conditions conditions = {0};
    int64_t deadline_ms;
    if (!parse_conditions(call, &conditions) ||
        !call_deadline(call, call->args[1], form, INT64_MIN, &deadline_ms))
        return;
    struct key_view view;
    bool applies = transaction_find(call->transaction, call->args[0], &view) &&
                   conditions_hold(conditions, view.deadline_ms, deadline_ms);
    if (applies)
        call_expire_key(call, call->args[0], deadline_ms);
    reply_integer(call->reply, applies);
}

static void expire(struct call *call)
{
    set_deadline(call, IN_SECONDS);
}

static void pexpire(struct call *call)
{
    set_deadline(call, IN_MILLISECONDS);
}

static void expireat(struct call *call)
{
    set_deadline(call, AT_SECOND);
}

static void pexpireat(struct call *call)
{
    set_deadline(call, AT_MILLISECOND);
}

static void show_deadline(struct call *call, struct time_form form)
{
    struct key_view view;
    if (!transaction_find(call->transaction, call->args[0], &view)) {
        reply_integer(call->reply, -2);
    } else if (view.deadline_ms == NO_DEADLINE) {
        reply_integer(call->reply, -1);
    } else {
        uint64_t time_ms = (uint64_t)(view.deadline_ms - (form.relative ? call->transaction->now_ms : 0));
        uint64_t unit_ms = (uint64_t)form.unit_ms;
        reply_count(call->reply, (time_ms + unit_ms / 2) / unit_ms);
    }
}

static void ttl(struct call *call)
{
    show_deadline(call, IN_SECONDS);
}

static void pttl(struct call *call)
{
    show_deadline(call, IN_MILLISECONDS);
}

static void expiretime(struct call *call)
{
    show_deadline(call, AT_SECOND);
}

static void pexpiretime(struct call *call)
{
    show_deadline(call, AT_MILLISECOND);
}

static void persist(struct call *call)
{
    reply_integer(call->reply, engine_set_deadline(call->transaction, call->args[0], NO_DEADLINE));
}

static const struct command commands[] = {
    {"expire", "key seconds [NX|XX|GT|LT]", "Makes a key expire after some seconds.", AT_LEAST(2),
     WRITES | ONLY_REMOVES | FAST, ONE_KEY, .run = expire},
    {"pexpire", "key milliseconds [NX|XX|GT|LT]", "Makes a key expire after some milliseconds.", AT_LEAST(2),
     WRITES | ONLY_REMOVES | FAST, ONE_KEY, .run = pexpire},
    {"expireat", "key unix-time-seconds [NX|XX|GT|LT]", "Makes a key expire at a Unix time in seconds.",
     AT_LEAST(2), WRITES | ONLY_REMOVES | FAST, ONE_KEY, .run = expireat},
    {"pexpireat", "key unix-time-milliseconds [NX|XX|GT|LT]",
     "Makes a key expire at a Unix time in milliseconds.", AT_LEAST(2), WRITES | ONLY_REMOVES | FAST, ONE_KEY,
     .run = pexpireat},
    {"ttl", "key", "Returns the seconds that a key has left.", EXACTLY(1), FAST, ONE_KEY, .run = ttl},
    {"pttl", "key", "Returns the milliseconds that a key has left.", EXACTLY(1), FAST, ONE_KEY, .run = pttl},
    {"expiretime", "key", "Returns a key's deadline in Unix seconds.", EXACTLY(1), FAST, ONE_KEY,
     .run = expiretime},
    {"pexpiretime", "key", "Returns a key's deadline in Unix milliseconds.", EXACTLY(1), FAST, ONE_KEY,
     .run = pexpiretime},
    {"persist", "key", "Takes a key's deadline away.", EXACTLY(1), WRITES | ONLY_REMOVES | FAST, ONE_KEY,
     .run = persist},
    {0},
};

const struct command_family expiry_commands = {"generic", commands};
