#include "commands/hash/hash_field_commands_internal.h"

#include "base/number.h"
#include "base/require.h"
#include "base/work.h"
#include "commands/deadline_options_internal.h"
#include "commands/member_deadline_commands_internal.h"
#include "engine/changes/edit.h"
#include "engine/changes/hash_changes.h"
#include "engine/changes/member_deadline_changes.h"
#include "types/hash/hash.h"
#include "types/zset/zset.h"

enum {
    CHANGE_SIZE = 32, /* in the log, besides the key and the field */
};

enum presence {
    EITHER,
    MISSING,
    PRESENT,
};

struct field_request {
    struct call *call;
    bool has_values; /* each field is followed by one, as in HSETEX */
    struct value hash;
    const struct slice *words; /* of the list */
    size_t count;              /* of fields */
    enum presence of_key, of_fields;
    struct deadline_option deadline;
};

static struct slice field_at(const struct field_request *request, size_t index)
{
    return request->words[index << request->has_values];
}

static bool has_passed(const struct field_request *request)
{
    return request->deadline.timed && request->deadline.deadline_ms <= request->call->transaction->now_ms;
}

/* The parsers start at an option's name, and leave `*at` on its last word. */

static bool parse_list(struct field_request *request, size_t *at)
{
    struct call *call = request->call;
    int64_t count;
    if (request->words)
        return call_refuse(call, "FIELDS keyword specified multiple times");
    if (*at + 1 == call->count)
        return call_arity_error(call);
    if (!integer_parse(call->args[++*at], &count) || count < 1 || count > INT32_MAX)
        return call_refuse(call, "invalid number of fields");
    request->words = call->args + *at + 1;
    request->count = (size_t)count;
    *at += request->count << request->has_values;
    return *at < call->count || call_refuse(call, "wrong number of arguments");
}

static bool parse_presence(struct call *call, struct slice word, enum presence *presence)
{
    const char *prefix = word.size > strlen("nx") ? "F" : "";
    if (*presence != EITHER)
        return call_refuse(call, "Only one of %sXX or %sNX arguments can be specified", prefix, prefix);
    *presence = slice_is(word, "nx") || slice_is(word, "fnx") ? MISSING : PRESENT;
    return true;
}

static bool parse_option(struct field_request *request, size_t *at)
{
    struct call *call = request->call;
    struct slice word = call->args[*at];
    if (slice_is(word, "fields"))
        return parse_list(request, at);
    if (request->has_values && (slice_is(word, "fnx") || slice_is(word, "fxx")))
        return parse_presence(call, word, &request->of_fields);
    if (request->has_values && (slice_is(word, "nx") || slice_is(word, "xx")))
        return parse_presence(call, word, &request->of_key);
    if (deadline_option_starts(&request->deadline, word))
        return deadline_option_parse(&request->deadline, call, at);
    return call_refuse(call, "unknown argument: %.*s", SHOWN_WORD(word));
}

/* Options may come before or after the list. */
static bool parse_options(struct field_request *request)
{
    for (size_t at = 1; at < request->call->count; at++)
        if (!parse_option(request, &at))
            return false;
    return request->words || call_refuse(request->call, "missing FIELDS argument");
}

static bool read_hash(struct field_request *request)
{
    return call_read(request->call, request->call->args[0], VALUE_HASH, &request->hash);
}

static bool conditions_hold(const struct field_request *request)
{
    if (request->of_key != EITHER && (hash_count(&request->hash) > 0) != (request->of_key == PRESENT))
        return false;
    for (size_t i = 0; i < request->count && request->of_fields != EITHER; i++) {
        if (hash_contains(&request->hash, field_at(request, i)) != (request->of_fields == PRESENT))
            return false;
        job_spend(request->call->job, HASH_FIELD_WORK);
    }
    return true;
}

/* A field is logged again with its deadline, and one that keeps its deadline is a change of its own. */
static bool reserve_for_fields(const struct field_request *request)
{
    struct call *call = request->call;
    size_t size = 0;
    for (size_t i = 0; i < request->count; i++, job_spend(call->job, 1))
        size += request->deadline.has_flag ? call->args[0].size + CHANGE_SIZE : field_at(request, i).size;
    return call_check(call, transaction_reserve(call->transaction, size, false));
}

static void set_keeping_deadlines(const struct field_request *request)
{
    struct call *call = request->call;
    for (const struct slice *pair = request->words; pair < request->words + 2 * request->count; pair += 2) {
        REQUIRE(engine_hash_update(call->transaction, call->args[0], pair[0], pair[1]) == STATUS_OK);
        job_spend(call->job, HASH_FIELD_WORK + work_of_bytes(pair[0].size + pair[1].size));
    }
}

static void set_with_deadline(const struct field_request *request)
{
    struct transaction *transaction = request->call->transaction;
    struct slice key = request->call->args[0];
    struct slice *fields = arena_allocate(&transaction->arena, request->count * sizeof *fields);
    for (size_t i = 0; i < request->count; i++)
        fields[i] = field_at(request, i);
    uint64_t changed;
    if (has_passed(request)) {
        REQUIRE(engine_hash_remove(transaction, key, fields, request->count, &changed) == STATUS_OK);
        return;
    }
    REQUIRE(engine_hash_set(transaction, key, request->words, request->count, &changed) == STATUS_OK);
    if (request->deadline.timed)
        engine_set_member_deadlines(transaction, key, request->deadline.deadline_ms, fields, request->count);
}

void hsetex_command(struct call *call)
{
    struct field_request request = {call, .has_values = true, .deadline = deadline_option_or("KEEPTTL")};
    if (!parse_options(&request) || call_defer(call, call->count * HASH_FIELD_WORK) || !read_hash(&request) ||
        !reserve_for_fields(&request))
        return;
    bool applies = conditions_hold(&request);
    if (applies)
        (request.deadline.has_flag ? set_keeping_deadlines : set_with_deadline)(&request);
    reply_integer(call->reply, applies);
}

/* Replies with the values, and then removes the fields or changes their deadlines. */
static void get_and_change(const struct field_request *request, bool removes)
{
    struct call *call = request->call;
    struct transaction *transaction = call->transaction;
    if (call_defer(call, 2 * request->count * HASH_FIELD_WORK + hash_work(&request->hash, request->count)))
        return;
    /* Not a plain set, which would leave its members in the dictionary. */
    struct value taken = value_empty(transaction->space, VALUE_ZSET);
    reply_array(call->reply, request->count);
    for (size_t i = 0; i < request->count && !call->reply->overflowed; i++) {
        struct slice value = {0};
        struct text_room value_room;
        if (hash_get(&request->hash, request->words[i], &value, &value_room) &&
            (!removes || request->count == 1 || zset_set(&taken, request->words[i], (double)i)))
            reply_bulk(call->reply, value);
        else
            reply_null(call->reply);
        job_spend(call->job, HASH_FIELD_WORK + work_of_bytes(value.size));
    }
    transaction_discard(transaction, &taken);
    if (!call_hand_over(call))
        return;
    uint64_t removed;
    if (removes)
        REQUIRE(engine_hash_remove(transaction, call->args[0], request->words, request->count, &removed) ==
                STATUS_OK);
    else if (request->deadline.timed || request->deadline.has_flag)
        engine_set_member_deadlines(transaction, call->args[0], request->deadline.deadline_ms, request->words,
                                    request->count);
}

void hgetex_command(struct call *call)
{
    struct field_request request = {call, .deadline = deadline_option_or("PERSIST")};
    if (read_hash(&request) && parse_options(&request))
        get_and_change(&request, has_passed(&request));
}

void hgetdel_command(struct call *call)
{
    struct field_request request = {call, .words = call->args + 3, .count = call->count - 3};
    if (read_hash(&request) && call_member_list(call, VALUE_HASH, 1))
        get_and_change(&request, true);
}
