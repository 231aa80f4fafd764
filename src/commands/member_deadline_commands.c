/* Deadlines of members and fields: the SEXPIRE, ZEXPIRE and HEXPIRE families, and SADDEX. */
#include "commands/member_deadline_commands_internal.h"

#include "base/number.h"
#include "base/require.h"
#include "commands/deadline_options_internal.h"
#include "engine/changes/edit.h"
#include "engine/changes/member_deadline_changes.h"
#include "engine/changes/set_changes.h"
#include "types/set/set.h"
#include "types/zset/zset.h"

enum {
    MEMBER_WORK = 60,
};

enum answer {
    ANSWER_ABSENT = -2,
    ANSWER_NO_DEADLINE = -1,
    ANSWER_NOT_MET = 0,
    ANSWER_DONE = 1,
    ANSWER_DELETED = 2,
};

struct spelling {
    const char *keyword;
    const char *plural;
    const char *count_name;
    const char *count_name_in_camel_case;
};

static const struct spelling of_members = {"MEMBERS", "members", "nummembers", "numMembers"};
static const struct spelling of_fields = {"FIELDS", "fields", "numfields", "numFields"};

struct named_members {
    struct call *call;
    const struct spelling *spelling;
    struct value value;
    const struct slice *members;
    size_t count;
};

static const struct spelling *spelling_of(enum value_type type)
{
    return type == VALUE_HASH ? &of_fields : &of_members;
}

static bool open_members(struct call *call, struct named_members *named)
{
    *named = (struct named_members){.call = call, .spelling = spelling_of(call->command->value_type)};
    return !call_defer(call, call->count * MEMBER_WORK) &&
           call_read(call, call->args[0], call->command->value_type, &named->value);
}

bool call_member_list(struct call *call, enum value_type type, size_t at)
{
    const struct spelling *spelling = spelling_of(type);
    int64_t count;
    if (at + 1 >= call->count || !slice_is(call->args[at], spelling->keyword))
        return call_refuse(call, "Mandatory argument %s is missing or not at the right position",
                           spelling->keyword);
    if (!integer_parse(call->args[at + 1], &count) || count < 1)
        return call_refuse(call, "Number of %s must be a positive integer", spelling->plural);
    return (uint64_t)count == call->count - at - 2 ||
           call_refuse(call, "The `%s` parameter must match the number of arguments", spelling->count_name);
}

static bool parse_list(struct named_members *named, size_t at)
{
    struct call *call = named->call;
    if (!call_member_list(call, call->command->value_type, at))
        return false;
    named->members = call->args + at + 2;
    named->count = call->count - at - 2;
    return true;
}

/* A setter's condition may come before or after its list. */
static bool parse_condition_and_list(struct named_members *named, unsigned *condition)
{
    struct call *call = named->call;
    *condition = 0;
    for (size_t at = 2; at < call->count; at++) {
        struct slice word = call->args[at];
        int64_t count;
        if (deadline_condition_named(word)) {
            if (*condition)
                return call_refuse(call, "Multiple condition flags specified");
            *condition = deadline_condition_named(word);
        } else if (named->members || !slice_is(word, named->spelling->keyword)) {
            return call_refuse(call, "unknown argument: %.*s", SHOWN_WORD(word));
        } else if (++at == call->count || !integer_parse(call->args[at], &count) || count < 1) {
            return call_refuse(call, "Parameter `%s` should be greater than 0",
                               named->spelling->count_name_in_camel_case);
        } else if ((uint64_t)count >= call->count - at) {
            return call_refuse(call, "wrong number of arguments");
        } else {
            named->members = call->args + at + 1;
            named->count = (size_t)count;
            at += named->count;
        }
    }
    return true;
}

/* Gives the members a deadline, or removes them if it has passed. `persists` takes theirs away instead. */
static void change_deadlines(struct named_members *named, unsigned condition, int64_t deadline_ms,
                             bool persists)
{
    struct call *call = named->call;
    struct transaction *transaction = call->transaction;
    struct value deadlines = condition ? transaction_member_deadlines(transaction, call->args[0])
                                       : value_empty(transaction->space, VALUE_ZSET);
    bool removes = !persists && deadline_ms <= transaction->now_ms;
    struct slice *chosen = arena_allocate(&transaction->arena, named->count * sizeof *chosen);
    size_t count = 0;
    /* A member that is named again is judged as the first mention left it. A plain set of those would leave
     * them in the dictionary. */
    struct value seen = value_empty(transaction->space, VALUE_ZSET);
    reply_array(call->reply, named->count);
    for (size_t i = 0; i < named->count; i++) {
        struct slice member = named->members[i];
        bool again = count > 0 && zset_contains(&seen, member);
        enum answer answer = removes ? ANSWER_DELETED : ANSWER_DONE;
        if ((again && removes) || !collection_contains(&named->value, member))
            answer = ANSWER_ABSENT;
        else if (!deadline_conditions_hold(
                     condition, again ? deadline_ms : member_deadline_in(&deadlines, member), deadline_ms))
            answer = persists ? ANSWER_NO_DEADLINE : ANSWER_NOT_MET;
        else if (!again && (i + 1 == named->count || zset_set(&seen, member, (double)i)))
            chosen[count++] = member;
        reply_integer(call->reply, answer);
        job_spend(call->job, MEMBER_WORK);
    }
    transaction_discard(transaction, &seen);
    if (removes)
        engine_remove_members(transaction, call->args[0], chosen, count);
    else if (count)
        engine_set_member_deadlines(transaction, call->args[0], deadline_ms, chosen, count);
}

static void expire(struct call *call)
{
    struct named_members named;
    int64_t deadline_ms = 0;
    unsigned condition;
    if (open_members(call, &named) &&
        call_member_deadline(call, call->args[1], call->command->deadline_form, &deadline_ms) &&
        parse_condition_and_list(&named, &condition))
        change_deadlines(&named, condition, deadline_ms, false);
}

static void persist(struct call *call)
{
    struct named_members named;
    if (open_members(call, &named) && parse_list(&named, 1))
        change_deadlines(&named, IF_ANY, NO_DEADLINE, true);
}

static void tell(struct call *call)
{
    struct named_members named;
    if (!open_members(call, &named) || !parse_list(&named, 1))
        return;
    struct value deadlines = transaction_member_deadlines(call->transaction, call->args[0]);
    enum deadline_form form = call->command->deadline_form;
    int64_t origin_ms = deadline_is_relative(form) ? call->transaction->now_ms : 0;
    reply_array(call->reply, named.count);
    for (size_t i = 0; i < named.count; i++) {
        int64_t deadline_ms = member_deadline_in(&deadlines, named.members[i]);
        if (!collection_contains(&named.value, named.members[i]))
            reply_integer(call->reply, ANSWER_ABSENT);
        else if (deadline_ms == NO_DEADLINE)
            reply_integer(call->reply, ANSWER_NO_DEADLINE);
        else
            reply_integer(call->reply, howmany(deadline_ms - origin_ms, deadline_unit_ms(form)));
        job_spend(call->job, MEMBER_WORK);
    }
}

struct addition {
    bool only_new;
    bool only_present;
    struct deadline_option deadline;
};

static bool parse_addition(struct named_members *named, struct addition *addition)
{
    struct call *call = named->call;
    size_t at = 1;
    for (; at + 1 < call->count; at++) {
        struct slice word = call->args[at];
        if (slice_is(word, "mnx") || slice_is(word, "mxx")) {
            if (addition->only_new || addition->only_present)
                return call_refuse(call, "Only one of MXX or MNX arguments can be specified");
            addition->only_new = slice_is(word, "mnx");
            addition->only_present = !addition->only_new;
        } else if (!deadline_option_starts(&addition->deadline, word)) {
            break;
        } else if (!deadline_option_parse(&addition->deadline, call, &at)) {
            return false;
        }
    }
    return parse_list(named, at);
}

/* They are logged once as members and once with their deadline. */
static bool reserve_for_members(const struct named_members *named)
{
    size_t size = 0;
    for (size_t i = 0; i < named->count; i++, job_spend(named->call->job, 1))
        size += named->members[i].size;
    return call_check(named->call, transaction_reserve(named->call->transaction, size, false));
}

static void saddex(struct call *call)
{
    struct named_members named;
    struct addition addition = {.deadline = deadline_option_or("KEEPTTL")};
    if (!open_members(call, &named) || !parse_addition(&named, &addition) || !reserve_for_members(&named))
        return;
    for (size_t i = 0; i < named.count && (addition.only_new || addition.only_present); i++) {
        job_spend(call->job, MEMBER_WORK);
        if (set_contains(&named.value, named.members[i]) != addition.only_present) {
            reply_integer(call->reply, 0);
            return;
        }
    }
    struct transaction *transaction = call->transaction;
    bool removes = addition.deadline.timed && addition.deadline.deadline_ms <= transaction->now_ms;
    uint64_t changed;
    REQUIRE((removes ? engine_set_remove : engine_set_add)(transaction, call->args[0], named.members,
                                                           named.count, &changed) == STATUS_OK);
    if (!removes && !addition.deadline.has_flag)
        engine_set_member_deadlines(transaction, call->args[0], addition.deadline.deadline_ms, named.members,
                                    named.count);
    reply_integer(call->reply, 1);
}

/* clang-format off */
#define SETTER(name, type, form, time, list, summary) \
    {name, "key " time " [NX|XX|GT|LT] " list, summary, AT_LEAST(5), WRITES | FAST | MEMBER_LAST, ONE_KEY, .run = expire, \
     .value_type = (type), .deadline_form = (form)}
#define GETTER(name, type, form, list, summary) \
    {name, "key " list, summary, AT_LEAST(4), FAST | MEMBER_LAST, ONE_KEY, .run = tell, .value_type = (type), .deadline_form = (form)}

#define DEADLINE_ROWS(letter, type, list, things) \
    SETTER(letter "expire", type, IN_SECONDS, "seconds", list, "Makes " things " expire after some seconds."), \
    SETTER(letter "pexpire", type, IN_MILLISECONDS, "milliseconds", list, "Makes " things " expire after some milliseconds."), \
    SETTER(letter "expireat", type, AT_SECOND, "unix-time-seconds", list, "Makes " things " expire at a Unix time in seconds."), \
    SETTER(letter "pexpireat", type, AT_MILLISECOND, "unix-time-milliseconds", list, "Makes " things " expire at a Unix time in milliseconds."), \
    GETTER(letter "ttl", type, IN_SECONDS, list, "Returns the seconds that " things " have left."), \
    GETTER(letter "pttl", type, IN_MILLISECONDS, list, "Returns the milliseconds that " things " have left."), \
    GETTER(letter "expiretime", type, AT_SECOND, list, "Returns when " things " expire, as Unix times in seconds."), \
    GETTER(letter "pexpiretime", type, AT_MILLISECOND, list, "Returns when " things " expire, as Unix times in milliseconds."), \
    {letter "persist", "key " list, "Takes away the deadlines of " things ".", AT_LEAST(4), WRITES | FAST | MEMBER_LAST, ONE_KEY, \
     .run = persist, .value_type = (type)}
/* clang-format on */

#define MEMBER_LIST "MEMBERS nummembers member [member ...]"

const struct command_family set_deadline_commands = {
    "set",
    (const struct command[]){
        DEADLINE_ROWS("s", VALUE_SET, MEMBER_LIST, "members of a set"),
        {"saddex", "key [MNX|MXX] [" TIME_USAGE "|KEEPTTL] " MEMBER_LIST,
         "Adds members to a set and sets their deadline.", AT_LEAST(4), WRITES | FAST | MEMBER_LAST, ONE_KEY,
         .run = saddex, .value_type = VALUE_SET},
        {0},
    },
};

const struct command_family zset_deadline_commands = {
    "sorted-set",
    (const struct command[]){DEADLINE_ROWS("z", VALUE_ZSET, MEMBER_LIST, "members of a sorted set"), {0}},
};

const struct command_family hash_deadline_commands = {
    "hash",
    (const struct command[]){
        DEADLINE_ROWS("h", VALUE_HASH, "FIELDS numfields field [field ...]", "fields of a hash"), {0}},
};
