#include "commands/deadline_options_internal.h"

#include "engine/changes/key_changes.h"
#include "engine/keyspace/member_deadlines.h"

bool deadline_form_named(struct slice word, enum deadline_form *form)
{
    static const char *const names[] = {
        [IN_SECONDS] = "ex", [IN_MILLISECONDS] = "px", [AT_SECOND] = "exat", [AT_MILLISECOND] = "pxat"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (slice_is(word, names[i])) {
            *form = (enum deadline_form)i;
            return true;
        }
    }
    return false;
}

static bool refuse_time(struct call *call)
{
    return call_refuse(call, "invalid expire time in '%s' command", call->command->name);
}

bool call_deadline(struct call *call, struct slice text, enum deadline_form form, int64_t least,
                   int64_t *deadline_ms)
{
    int64_t time;
    if (!call_integer(call, text, &time))
        return false;
    int64_t origin_ms = deadline_is_relative(form) ? MAX(call->transaction->now_ms, call->replayed_at_ms) : 0;
    if (time < least || __builtin_mul_overflow(time, deadline_unit_ms(form), deadline_ms) ||
        __builtin_add_overflow(*deadline_ms, origin_ms, deadline_ms))
        return refuse_time(call);
    return true;
}

bool call_member_deadline(struct call *call, struct slice text, enum deadline_form form, int64_t *deadline_ms)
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

bool deadline_option_starts(const struct deadline_option *option, struct slice word)
{
    enum deadline_form form;
    return deadline_form_named(word, &form) || slice_is(word, option->flag);
}

bool deadline_option_parse(struct deadline_option *option, struct call *call, size_t *at)
{
    if (option->timed || option->has_flag)
        return call_refuse(call, "Only one of EX, PX, EXAT, PXAT or %s arguments can be specified",
                           option->flag);
    enum deadline_form form;
    option->timed = deadline_form_named(call->args[*at], &form);
    option->has_flag = !option->timed;
    if (option->has_flag)
        return true;
    if (++*at == call->count)
        return call_refuse(call, "missing expire time");
    return call_member_deadline(call, call->args[*at], form, &option->deadline_ms);
}

unsigned deadline_condition_named(struct slice word)
{
    static const char *const by_bit[] = {"nx", "xx", "gt", "lt"};
    for (size_t bit = 0; bit < COUNT_OF(by_bit); bit++)
        if (slice_is(word, by_bit[bit]))
            return 1U << bit;
    return 0;
}

bool deadline_conditions_hold(unsigned conditions, int64_t old_ms, int64_t new_ms)
{
    unsigned holding = IF_NONE | IF_EARLIER;
    if (old_ms != NO_DEADLINE)
        holding = IF_ANY | (new_ms > old_ms ? IF_LATER : 0) | (new_ms < old_ms ? IF_EARLIER : 0);
    return !(conditions & ~holding);
}
