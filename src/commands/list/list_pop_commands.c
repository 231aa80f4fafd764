/* The commands that take elements off an end of a list, and their blocking forms. */
#include "base/require.h"
#include "commands/list/list_commands_internal.h"
#include "commands/multi_pop_internal.h"
#include "engine/changes/list_changes.h"

static uint64_t index_of_end(const struct value *list, enum list_end end)
{
    return end == LIST_HEAD ? 0 : list_count(list) - 1;
}

/* The list was just read, and that many of its elements are in the reply. */
static void take(struct call *call, struct slice key, enum list_end end, uint64_t count)
{
    if (call_hand_over(call))
        REQUIRE(engine_list_pop(call->transaction, key, end, count) == STATUS_OK);
}

static void pop_one(struct call *call, struct slice key, const struct value *list, enum list_end end)
{
    struct text_room room;
    reply_bulk(call->reply, list_get(list, index_of_end(list, end), &room));
    take(call, key, end, 1);
}

/* With `named`, the reply is the key and then the elements. */
static void pop_many(struct call *call, struct slice key, const struct value *list, enum list_end end,
                     uint64_t wanted, bool named)
{
    uint64_t count = MIN(wanted, list_count(list));
    if (call_defer(call, list_work(list, count)))
        return;
    if (named) {
        reply_array(call->reply, 2);
        reply_bulk(call->reply, key);
    }
    reply_list_range(call, list, index_of_end(list, end), count, end == LIST_HEAD ? LIST_TAIL : LIST_HEAD);
    take(call, key, end, count);
}

static void pop(struct call *call, enum list_end end)
{
    if (call->count > 2) {
        call_arity_error(call);
        return;
    }
    bool has_count = call->count == 2;
    int64_t count = 1;
    struct value list;
    if ((has_count && !call_count(call, call->args[1], &count)) ||
        !call_read(call, call->args[0], VALUE_LIST, &list))
        return;
    if (list_count(&list) == 0)
        (has_count ? reply_null_array : reply_null)(call->reply);
    else if (has_count)
        pop_many(call, call->args[0], &list, end, (uint64_t)count, false);
    else
        pop_one(call, call->args[0], &list, end);
}

static void lpop(struct call *call)
{
    pop(call, LIST_HEAD);
}

static void rpop(struct call *call)
{
    pop(call, LIST_TAIL);
}

static void blocking_pop(struct call *call, enum list_end end)
{
    struct wait wait = {.keys = call->args, .key_count = call->count - 1, .type = VALUE_LIST};
    if (!call_timeout(call, call->args[call->count - 1], &wait.timeout_ms))
        return;
    struct value list;
    const struct slice *key = multi_pop_first(call, wait, &list);
    if (!key)
        return;
    reply_array(call->reply, 2);
    reply_bulk(call->reply, *key);
    pop_one(call, *key, &list, end);
}

static void blpop(struct call *call)
{
    blocking_pop(call, LIST_HEAD);
}

static void brpop(struct call *call)
{
    blocking_pop(call, LIST_TAIL);
}

static void lmpop(struct call *call)
{
    bool blocks = call->command->flags & BLOCKS;
    struct multi_pop request;
    if (!multi_pop_parse(&request, call, blocks ? 1 : 0, "left", "right"))
        return;
    struct wait wait = {.keys = request.keys, .key_count = request.key_count, .type = VALUE_LIST};
    if (blocks && !call_timeout(call, call->args[0], &wait.timeout_ms))
        return;
    struct value list;
    const struct slice *key = multi_pop_first(call, wait, &list);
    if (key)
        pop_many(call, *key, &list, request.from_back ? LIST_TAIL : LIST_HEAD, request.count, true);
}

/* The push comes first, so that a list of one that is rotated keeps its key and its deadline. */
static void move_element(struct call *call, const struct value *source, enum list_end from, enum list_end to)
{
    struct transaction *transaction = call->transaction;
    struct text_room room;
    struct slice element =
        arena_copy(&transaction->arena, list_get(source, index_of_end(source, from), &room));
    struct value destination;
    if (!call_read(call, call->args[1], VALUE_LIST, &destination) ||
        !call_check(call, transaction_reserve(transaction, element.size, false)))
        return;
    reply_bulk(call->reply, element);
    if (!call_hand_over(call))
        return;
    uint64_t length;
    REQUIRE(engine_list_push(transaction, call->args[1], to, &element, 1, &length) == STATUS_OK);
    REQUIRE(engine_list_pop(transaction, call->args[0], from, 1) == STATUS_OK);
}

/* A blocking form has its timeout last. */
static void move(struct call *call, enum list_end from, enum list_end to)
{
    bool blocks = call->command->flags & BLOCKS;
    struct wait wait = {.keys = call->args, .key_count = 1, .type = VALUE_LIST};
    struct value source;
    if ((blocks && !call_timeout(call, call->args[call->count - 1], &wait.timeout_ms)) ||
        !call_read(call, call->args[0], VALUE_LIST, &source))
        return;
    /* Redis answers a timeout with a null array, but a null string where it may not wait at all. */
    bool nested = call->is_nested;
    if (list_count(&source) > 0)
        move_element(call, &source, from, to);
    else if (!blocks || !call_block(call, wait))
        (blocks && !nested ? reply_null_array : reply_null)(call->reply);
}

static bool parse_end(struct slice word, enum list_end *end)
{
    *end = slice_is(word, "left") ? LIST_HEAD : LIST_TAIL;
    return *end == LIST_HEAD || slice_is(word, "right");
}

static void lmove(struct call *call)
{
    enum list_end from;
    enum list_end to;
    if (parse_end(call->args[2], &from) && parse_end(call->args[3], &to))
        move(call, from, to);
    else
        call_syntax_error(call);
}

static void rpoplpush(struct call *call)
{
    move(call, LIST_TAIL, LIST_HEAD);
}

static const struct command commands[] = {
    {"blmove", "source destination LEFT|RIGHT LEFT|RIGHT timeout",
     "Does what LMOVE does, waiting for an element if there is none.", EXACTLY(5), WRITES | BLOCKS, TWO_KEYS,
     .run = lmove},
    {"blmpop", "timeout numkeys key [key ...] LEFT|RIGHT [COUNT count]",
     "Does what LMPOP does, waiting for an element if there is none.", AT_LEAST(4),
     WRITES | ONLY_REMOVES | BLOCKS, COUNTED_KEYS(1), .run = lmpop},
    {"blpop", "key [key ...] timeout", "Takes the head of the first list that has one, waiting if none does.",
     AT_LEAST(2), WRITES | ONLY_REMOVES | BLOCKS, KEY_RANGE(0, -2, 1), .run = blpop},
    {"brpop", "key [key ...] timeout", "Takes the tail of the first list that has one, waiting if none does.",
     AT_LEAST(2), WRITES | ONLY_REMOVES | BLOCKS, KEY_RANGE(0, -2, 1), .run = brpop},
    {"brpoplpush", "source destination timeout",
     "Does what RPOPLPUSH does, waiting for an element if there is none.", EXACTLY(3), WRITES | BLOCKS,
     TWO_KEYS, .run = rpoplpush},
    {"lmove", "source destination LEFT|RIGHT LEFT|RIGHT",
     "Moves an element from an end of one list to an end of another.", EXACTLY(4), WRITES, TWO_KEYS,
     .run = lmove},
    {"lmpop", "numkeys key [key ...] LEFT|RIGHT [COUNT count]",
     "Takes elements from an end of the first list that has any.", AT_LEAST(3), WRITES | ONLY_REMOVES,
     COUNTED_KEYS(0), .run = lmpop},
    {"lpop", "key [count]", "Takes elements from the head of a list.", AT_LEAST(1),
     WRITES | ONLY_REMOVES | FAST, ONE_KEY, .run = lpop},
    {"rpop", "key [count]", "Takes elements from the tail of a list.", AT_LEAST(1),
     WRITES | ONLY_REMOVES | FAST, ONE_KEY, .run = rpop},
    {"rpoplpush", "source destination", "Moves the tail of one list to the head of another.", EXACTLY(2),
     WRITES, TWO_KEYS, .run = rpoplpush},
    {0},
};

const struct command_family list_pop_commands = {"list", commands};
