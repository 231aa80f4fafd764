#include "commands/multi_pop_internal.h"

bool multi_pop_parse_count(struct call *call, size_t at, uint64_t *count)
{
    if (at + 1 < call->count && slice_is(call->args[at], "count")) {
        int64_t given;
        if (!call_integer_between(call, call->args[at + 1], 1, INT64_MAX, "count should be greater than 0",
                                  &given))
            return false;
        *count = (uint64_t)given;
        at += 2;
    }
    return at == call->count || call_syntax_error(call);
}

bool multi_pop_parse(struct multi_pop *pop, struct call *call, size_t count_at, const char *front_word,
                     const char *back_word)
{
    int64_t key_count;
    if (!call_integer_between(call, call->args[count_at], 1, INT64_MAX, "numkeys should be greater than 0",
                              &key_count))
        return false;
    if ((uint64_t)key_count >= call->count - count_at - 1)
        return call_syntax_error(call);
    size_t at = count_at + 1 + (size_t)key_count;
    bool from_back = slice_is(call->args[at], back_word);
    if (!from_back && !slice_is(call->args[at], front_word))
        return call_syntax_error(call);
    uint64_t count = 1;
    if (!multi_pop_parse_count(call, at + 1, &count))
        return false;
    *pop = (struct multi_pop){call->args + count_at + 1, (size_t)key_count, from_back, count};
    return true;
}

const struct slice *multi_pop_first(struct call *call, struct wait wait, struct value *value)
{
    for (const struct slice *key = wait.keys; key < wait.keys + wait.key_count; key++) {
        if (!call_read(call, *key, wait.type, value))
            return NULL;
        if (value_count(value) > 0)
            return key;
    }
    if (!(call->command->flags & BLOCKS) || !call_block(call, wait))
        reply_null_array(call->reply);
    return NULL;
}
