/* The list commands that take nothing off an end; those that do are in list_pop_commands.c. */
#include "commands/list/list_commands_internal.h"

#include "base/work.h"
#include "engine/changes/list_changes.h"

static bool read_list(struct call *call, struct value *list)
{
    return call_read(call, call->args[0], VALUE_LIST, list);
}

void reply_list_range(struct call *call, const struct value *list, uint64_t index, uint64_t count,
                      enum list_end toward)
{
    struct list_iterator iterator;
    reply_array(call->reply, count);
    list_iterate(list, index, toward, &iterator);
    for (struct text_batch batch; !call->reply->overflowed && list_read(&iterator, count, &batch);
         count -= batch.count) {
        size_t size = reply_bulks(call->reply, batch.texts, batch.count);
        job_spend(call->job, batch.count * LIST_ELEMENT_WORK + work_of_bytes(size));
    }
}

static void push(struct call *call, enum list_end end)
{
    uint64_t length;
    if (!call_defer(call, call->count * LIST_PUSH_WORK) &&
        call_check(call, engine_list_push(call->transaction, call->args[0], end, call->args + 1,
                                          call->count - 1, &length)))
        reply_count(call->reply, length);
}

static void push_if_present(struct call *call, enum list_end end)
{
    struct value list;
    if (!read_list(call, &list))
        return;
    if (list_count(&list) == 0)
        reply_count(call->reply, 0);
    else
        push(call, end);
}

static void lpush(struct call *call)
{
    push(call, LIST_HEAD);
}

static void rpush(struct call *call)
{
    push(call, LIST_TAIL);
}

static void lpushx(struct call *call)
{
    push_if_present(call, LIST_HEAD);
}

static void rpushx(struct call *call)
{
    push_if_present(call, LIST_TAIL);
}

static void llen(struct call *call)
{
    struct value list;
    if (read_list(call, &list))
        reply_count(call->reply, list_count(&list));
}

/* A negative position counts from the tail. The result is past the end if there is no such element. */
static uint64_t index_of(const struct value *list, int64_t position)
{
    return (uint64_t)position + (position < 0 ? list_count(list) : 0);
}

static void lindex(struct call *call)
{
    struct value list;
    int64_t position = 0;
    if (!read_list(call, &list) || (list_count(&list) > 0 && !call_integer(call, call->args[1], &position)))
        return;
    uint64_t index = index_of(&list, position);
    struct text_room room;
    if (index < list_count(&list))
        reply_bulk(call->reply, list_get(&list, index, &room));
    else
        reply_null(call->reply);
}

static void lset(struct call *call)
{
    struct value list;
    int64_t position;
    if (!read_list(call, &list))
        return;
    if (list_count(&list) == 0) {
        reply_error(call->reply, "ERR no such key");
        return;
    }
    if (!call_integer(call, call->args[1], &position))
        return;
    uint64_t index = index_of(&list, position);
    if (index >= list_count(&list))
        reply_error(call->reply, "ERR index out of range");
    else if (call_check(call, engine_list_set(call->transaction, call->args[0], index, call->args[2])))
        reply_ok(call->reply);
}

/* Reads `key start stop`, and clamps the range to the list. */
static bool read_range(struct call *call, struct value *list, uint64_t *index, uint64_t *count)
{
    int64_t start;
    int64_t stop;
    if (!call_integer(call, call->args[1], &start) || !call_integer(call, call->args[2], &stop) ||
        !read_list(call, list))
        return false;
    int64_t length = (int64_t)list_count(list);
    start = start < 0 ? MAX(start + length, 0) : start;
    stop = stop < 0 ? stop + length : MIN(stop, length - 1);
    *index = start > stop ? 0 : (uint64_t)start;
    *count = start > stop ? 0 : (uint64_t)(stop - start + 1);
    return true;
}

static void lrange(struct call *call)
{
    struct value list;
    uint64_t index;
    uint64_t count;
    if (read_range(call, &list, &index, &count) && !call_defer(call, list_work(&list, count)))
        reply_list_range(call, &list, index, count, LIST_TAIL);
}

static void ltrim(struct call *call)
{
    struct value list;
    uint64_t index;
    uint64_t count;
    if (read_range(call, &list, &index, &count) &&
        !call_defer(call, list_work(&list, list_count(&list) - count)) &&
        call_check(call, engine_list_trim(call->transaction, call->args[0], index, count)))
        reply_ok(call->reply);
}

/* A search for one element, from either end. */
struct search {
    struct sought_text sought;
    uint64_t reach; /* how many elements it may look at */
    uint64_t passed;
    struct list_iterator iterator;
};

static void search_start(struct search *search, const struct value *list, struct slice element,
                         enum list_end from, uint64_t reach)
{
    list_prepare_search(&search->sought, element);
    search->reach = MIN(reach, list_count(list));
    search->passed = 0;
    if (from == LIST_HEAD)
        list_iterate(list, 0, LIST_TAIL, &search->iterator);
    else
        list_iterate(list, list_count(list) - 1, LIST_HEAD, &search->iterator);
}

/* On a match, `passed` includes it. */
static bool search_next(struct search *search, struct job *job)
{
    bool found = false;
    while (!found && search->passed < search->reach) {
        size_t count =
            list_search(&search->iterator, search->reach - search->passed, &search->sought, &found);
        search->passed += count;
        job_spend(job, count * (LIST_ELEMENT_WORK + work_of_bytes(search->sought.text.size)));
    }
    return found;
}

/* As call_defer, for a search that ends at that many matches. Most end near where they start, however long
 * the list, so it looks there first. */
static bool defer_search(struct call *call, const struct value *list, struct slice element,
                         enum list_end from, uint64_t reach, uint64_t matches)
{
    uint64_t element_work = LIST_ELEMENT_WORK + work_of_bytes(element.size);
    uint64_t light = HEAVY_WORK / element_work, most = MIN(reach, list_count(list));
    call_note_work(call, MIN(most, light) * element_work);
    if (!call->may_become_job || most <= light)
        return false;
    struct search search;
    search_start(&search, list, element, from, light);
    while (matches > 0 && matches <= light && search_next(&search, NULL))
        matches--;
    return matches > 0 && call_defer(call, HEAVY_WORK);
}

static void linsert(struct call *call)
{
    bool after = slice_is(call->args[1], "after");
    if (!after && !slice_is(call->args[1], "before")) {
        call_syntax_error(call);
        return;
    }
    struct value list;
    if (!read_list(call, &list) || defer_search(call, &list, call->args[2], LIST_HEAD, UINT64_MAX, 1))
        return;
    uint64_t length = list_count(&list);
    struct search search;
    search_start(&search, &list, call->args[2], LIST_HEAD, length);
    if (!search_next(&search, call->job))
        reply_integer(call->reply, length > 0 ? -1 : 0);
    else if (call_check(call, engine_list_insert(call->transaction, call->args[0], search.passed - !after,
                                                 call->args[3])))
        reply_count(call->reply, length + 1);
}

static uint64_t magnitude(int64_t number)
{
    return number < 0 ? -(uint64_t)number : (uint64_t)number;
}

static uint64_t unlimited_if_zero(uint64_t limit)
{
    return limit ? limit : UINT64_MAX;
}

static void lrem(struct call *call)
{
    int64_t limit;
    struct value list;
    uint64_t removed;
    if (call_integer_between(call, call->args[1], -INT64_MAX, INT64_MAX, NULL, &limit) &&
        read_list(call, &list) &&
        !defer_search(call, &list, call->args[2], limit < 0 ? LIST_TAIL : LIST_HEAD, UINT64_MAX,
                      unlimited_if_zero(magnitude(limit))) &&
        call_check(call,
                   engine_list_remove(call->transaction, call->args[0], limit, call->args[2], &removed)))
        reply_count(call->reply, removed);
}

struct position_options {
    int64_t rank;
    int64_t count; /* -1 if not given */
    int64_t max_length;
};

static bool parse_position_option(struct call *call, size_t at, struct position_options *options)
{
    bool has_value = at + 1 < call->count;
    if (has_value && slice_is(call->args[at], "count"))
        return call_integer_between(call, call->args[at + 1], 0, INT64_MAX, "COUNT can't be negative",
                                    &options->count);
    if (has_value && slice_is(call->args[at], "maxlen"))
        return call_integer_between(call, call->args[at + 1], 0, INT64_MAX, "MAXLEN can't be negative",
                                    &options->max_length);
    if (!has_value || !slice_is(call->args[at], "rank"))
        return call_syntax_error(call);
    if (!call_integer_between(call, call->args[at + 1], -INT64_MAX, INT64_MAX, NULL, &options->rank))
        return false;
    return options->rank != 0 ||
           call_refuse(call, "RANK can't be zero: use 1 to start from the first match, 2 from the "
                             "second ... or use negative to start from the end of the list");
}

static void lpos(struct call *call)
{
    struct position_options options = {.rank = 1, .count = -1};
    for (size_t at = 2; at < call->count; at += 2)
        if (!parse_position_option(call, at, &options))
            return;
    enum list_end from = options.rank < 0 ? LIST_TAIL : LIST_HEAD;
    uint64_t reach = unlimited_if_zero((uint64_t)options.max_length);
    uint64_t skipped = magnitude(options.rank) - 1;
    uint64_t wanted = options.count == 0 ? INT64_MAX : magnitude(options.count);
    struct value list;
    if (!read_list(call, &list) || defer_search(call, &list, call->args[1], from, reach, skipped + wanted))
        return;
    struct search search;
    size_t mark = reply_mark(call->reply);
    uint64_t found = 0;
    search_start(&search, &list, call->args[1], from, reach);
    for (uint64_t match = 0; found < wanted && search_next(&search, call->job); match++) {
        if (match < skipped)
            continue;
        reply_count(call->reply, from == LIST_HEAD ? search.passed - 1 : list_count(&list) - search.passed);
        found++;
    }
    if (options.count >= 0)
        reply_array_at(call->reply, mark, found);
    else if (found == 0)
        reply_null(call->reply);
}

static const struct command commands[] = {
    {"lindex", "key index", "Returns the element at an index.", EXACTLY(2), 0, ONE_KEY, .run = lindex},
    {"linsert", "key BEFORE|AFTER pivot element",
     "Inserts an element beside the first one that equals the pivot.", EXACTLY(4), WRITES, ONE_KEY,
     .run = linsert},
    {"llen", "key", "Counts the elements of a list.", EXACTLY(1), FAST, ONE_KEY, .run = llen},
    {"lpos", "key element [RANK rank] [COUNT num-matches] [MAXLEN len]", "Finds the indexes of an element.",
     AT_LEAST(2), 0, ONE_KEY, .run = lpos},
    {"lpush", "key element [element ...]", "Adds elements at the head of a list.", AT_LEAST(2), WRITES | FAST,
     ONE_KEY, .run = lpush},
    {"lpushx", "key element [element ...]", "Adds elements at the head of a list only if it exists.",
     AT_LEAST(2), WRITES | FAST, ONE_KEY, .run = lpushx},
    {"lrange", "key start stop", "Returns the elements in a range of indexes.", EXACTLY(3), 0, ONE_KEY,
     .run = lrange},
    {"lrem", "key count element", "Removes copies of an element: from the head, from the tail, or all.",
     EXACTLY(3), WRITES | ONLY_REMOVES, ONE_KEY, .run = lrem},
    {"lset", "key index element", "Replaces the element at an index.", EXACTLY(3), WRITES, ONE_KEY,
     .run = lset},
    {"ltrim", "key start stop", "Keeps only the elements in a range of indexes.", EXACTLY(3),
     WRITES | ONLY_REMOVES, ONE_KEY, .run = ltrim},
    {"rpush", "key element [element ...]", "Adds elements at the tail of a list.", AT_LEAST(2), WRITES | FAST,
     ONE_KEY, .run = rpush},
    {"rpushx", "key element [element ...]", "Adds elements at the tail of a list only if it exists.",
     AT_LEAST(2), WRITES | FAST, ONE_KEY, .run = rpushx},
    {0},
};

const struct command_family list_commands = {"list", commands};
