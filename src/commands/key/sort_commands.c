/* SORT and SORT_RO. */
#include "commands/key_work_internal.h"
#include "commands/result_size_internal.h"
#include "commands/string_reply_internal.h"
#include "engine/changes/value_changes.h"
#include "types/elements.h"
#include "types/hash/hash.h"
#include "types/list/list.h"
#include "types/string/string.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* Patterns can name one large value any number of times, so what is copied for them has a limit. */
#define LOOKED_UP_LIMIT GIB

enum {
    ITEM_WORK = 50,
    SHORT_WEIGHT = 64, /* bytes, which need no asking for */
    COMPARISON_WORK = 2
};

struct item {
    struct slice element;
    union {
        double score;
        struct slice text; /* NULL data if its key is missing */
    };
};

struct sort {
    struct call *call;
    bool descending, alphabetic, unsorted;
    int64_t offset, limit;
    const struct slice *by, *destination;
    struct slice *gets;
    size_t get_count;

    struct item *items;
    size_t count;
    struct buffer scratch;
    struct text_room field_room;
    size_t looked_up;
};

/* The arguments that an option takes, or -1 for a word that is none. */
static int operands_of(struct slice word)
{
    if (slice_is(word, "asc") || slice_is(word, "desc") || slice_is(word, "alpha"))
        return 0;
    if (slice_is(word, "by") || slice_is(word, "get") || slice_is(word, "store"))
        return 1;
    return slice_is(word, "limit") ? 2 : -1;
}

static ptrdiff_t find_destination(const struct slice *args, size_t count)
{
    ptrdiff_t found = -1;
    for (size_t i = 1; i + 1 < count; i += 1 + (size_t)MAX(operands_of(args[i]), 0))
        if (slice_is(args[i], "store"))
            found = (ptrdiff_t)i + 1;
    return found;
}

static const uint8_t *find_star(struct slice pattern)
{
    return pattern.size ? memchr(pattern.data, '*', pattern.size) : NULL;
}

static bool has_no_pattern(const struct slice *args, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (find_star(args[i]))
            return false;
    return true;
}

static bool parse_options(struct sort *sort)
{
    struct call *call = sort->call;
    sort->gets = arena_allocate(&call->transaction->arena, call->count / 2 * sizeof *sort->gets);
    for (size_t i = 1; i < call->count; i++) {
        const struct slice *args = call->args + i;
        int operands = operands_of(args[0]);
        bool stores = slice_is(args[0], "store");
        if (operands < 0 || i + (size_t)operands >= call->count ||
            (stores && !(call->command->flags & WRITES)))
            return call_syntax_error(call);
        i += (size_t)operands;
        if (stores) {
            sort->destination = &args[1];
        } else if (slice_is(args[0], "by")) {
            sort->by = &args[1];
            sort->unsorted |= !find_star(args[1]);
        } else if (slice_is(args[0], "get")) {
            sort->gets[sort->get_count++] = args[1];
        } else if (slice_is(args[0], "alpha")) {
            sort->alphabetic = true;
        } else if (operands == 0) {
            sort->descending = slice_is(args[0], "desc");
        } else if (!call_integer(call, args[1], &sort->offset) ||
                   !call_integer(call, args[2], &sort->limit)) {
            return false;
        }
    }
    return true;
}

/* What a pattern names for an element, as a string that lasts until the next call: "#" is the element itself,
 * the first star stands for it in a key's name, and "->" after that names a field. False if there is none. */
static bool look_up(struct sort *sort, struct slice pattern, struct slice element, struct value *found)
{
    struct transaction *transaction = sort->call->transaction;
    *found = value_empty(transaction->space, VALUE_STRING);
    job_spend(sort->call->job, KEY_WORK + string_work(pattern.size + element.size));
    if (slice_equal(pattern, SLICE("#"))) {
        found->flat = element;
        return true;
    }
    const uint8_t *star = find_star(pattern), *end = pattern.data + pattern.size;
    if (!star)
        return false;
    const uint8_t *arrow = memmem(star, (size_t)(end - star), "->", 2);
    bool has_field = arrow && arrow + 2 < end;

    struct buffer *key = &sort->scratch;
    key->size = 0;
    buffer_append(key, slice_of(pattern.data, (size_t)(star - pattern.data)));
    buffer_append(key, element);
    buffer_append(key, slice_of(star + 1, (size_t)((has_field ? arrow : end) - star - 1)));
    if (!has_field)
        return transaction_glance(transaction, buffer_slice(key), VALUE_STRING, found) == STATUS_OK;
    struct value hash;
    return transaction_glance(transaction, buffer_slice(key), VALUE_HASH, &hash) == STATUS_OK &&
           hash_get(&hash, slice_of(arrow + 2, (size_t)(end - arrow - 2)), &found->flat, &sort->field_room);
}

static bool may_copy(struct sort *sort, const struct value *string)
{
    sort->looked_up += string_size(string);
    if (sort->looked_up > LOOKED_UP_LIMIT)
        return call_check(sort->call, STATUS_TOO_BIG);
    /* What is stored is also logged whole. */
    return call_afford(sort->call, sort->destination ? string_size(string) : 0, sort->looked_up);
}

/* Leaves the string in the scratch buffer, with a NUL after it. */
static struct slice flatten(struct sort *sort, const struct value *string)
{
    size_t size = string_size(string);
    sort->scratch.size = 0;
    string_read(string, 0, size + 1, buffer_extend(&sort->scratch, size + 1), sort->call->job);
    return slice_of(sort->scratch.data, size);
}

/* Laxer than a sorted set's score, as in Redis: an empty text is 0, and spaces may lead. */
static bool parse_score(struct sort *sort, const struct value *string, double *score)
{
    const char *text = (const char *)flatten(sort, string).data;
    char *end;
    errno = 0;
    *score = strtod(text, &end);
    if (*end == '\0' && errno != ERANGE && !isnan(*score))
        return true;
    return call_refuse(sort->call, "One or more scores can't be converted into double");
}

static bool weigh(struct sort *sort, struct item *item)
{
    struct value weight;
    if (!look_up(sort, sort->by ? *sort->by : SLICE("#"), item->element, &weight))
        return true;
    if (!sort->alphabetic)
        return call_afford(sort->call, 0, string_size(&weight)) && parse_score(sort, &weight, &item->score);
    struct arena *arena = &sort->call->transaction->arena;
    /* Without a pattern the weight is the element, and without a job nothing takes a flat one away, unless it
     * was unpacked into the room. */
    bool is_lent =
        sort->by && !weight.object && (sort->call->job || weight.flat.data == sort->field_room.bytes);
    if ((weight.object || (is_lent && weight.flat.size > SHORT_WEIGHT)) && !may_copy(sort, &weight))
        return false;
    struct slice text =
        is_lent ? arena_copy(arena, weight.flat) : string_bytes(&weight, arena, sort->call->job);
    item->text = text.size ? text : SLICE("");
    return true;
}

static int compare(const struct sort *sort, const struct item *a, const struct item *b)
{
    job_spend(sort->call->job, COMPARISON_WORK + (sort->alphabetic ? a->text.size : a->element.size) / KIB);
    if (!sort->alphabetic)
        return a->score == b->score ? slice_compare(a->element, b->element) : a->score < b->score ? -1 : 1;
    if (!a->text.data || !b->text.data)
        return (a->text.data != NULL) - (b->text.data != NULL);
    return slice_compare(a->text, b->text);
}

static void merge(const struct sort *sort, size_t start, size_t middle, size_t end, struct item *merged)
{
    const struct item *items = sort->items;
    size_t left = start, right = middle, at = start;
    while (left < middle && right < end) {
        int order = compare(sort, &items[left], &items[right]);
        merged[at++] = (sort->descending ? order >= 0 : order <= 0) ? items[left++] : items[right++];
    }
    for (size_t rest = left < middle ? left : right; at < end; job_spend(sort->call->job, 1))
        merged[at++] = items[rest++];
}

/* A merge sort, because qsort could not pause while it allocates and copies, nor promise to be stable. */
static bool put_in_order(struct sort *sort)
{
    for (size_t i = 0; i < sort->count; i++)
        if (!weigh(sort, &sort->items[i]))
            return false;
    struct item *spare = arena_allocate(&sort->call->transaction->arena, sort->count * sizeof *spare);
    for (size_t width = 1; width < sort->count; width *= 2) {
        for (size_t start = 0; start < sort->count; start += 2 * width)
            merge(sort, start, MIN(start + width, sort->count), MIN(start + 2 * width, sort->count), spare);
        struct item *merged = spare;
        spare = sort->items;
        sort->items = merged;
    }
    return true;
}

static void add_item(void *context, const struct element *element)
{
    struct sort *sort = context;
    sort->items[sort->count++] =
        (struct item){arena_copy(&sort->call->transaction->arena, element->bytes), .text = {0}};
}

static void collect(struct sort *sort, const struct value *source, size_t first, size_t count)
{
    sort->items = arena_allocate(&sort->call->transaction->arena, count * sizeof *sort->items);
    elements_visit_run(source, first, count, add_item, sort, sort->call->job);
}

/* Leaves just the items to be output. False if the command was refused or deferred. */
static bool choose_items(struct sort *sort, const struct value *source)
{
    size_t total = value_count(source);
    size_t first = MIN((size_t)MAX(sort->offset, 0), total);
    size_t count = sort->limit < 0 ? total - first : MIN((size_t)sort->limit, total - first);
    size_t visited = sort->unsorted && source->type != VALUE_SET ? count : total;
    uint64_t work = visited * ITEM_WORK + count * sort->get_count * KEY_WORK;
    if (call_defer(sort->call, work))
        return false;
    uint64_t text_size = visited == total || work >= HEAVY_WORK ? result_text_size(source) : 0;
    uint64_t kept = sort->destination ? count * MAX(sort->get_count, 1) * text_size : 0;
    if (!call_afford(sort->call, kept, kept + visited * (2 * sizeof(struct item) + text_size)))
        return false;
    if (!sort->unsorted) {
        collect(sort, source, 0, total);
        if (!put_in_order(sort))
            return false;
        sort->items += first;
        sort->count = count;
        return true;
    }
    bool backwards = sort->descending && source->type != VALUE_SET;
    collect(sort, source, backwards ? total - first - count : first, count);
    for (size_t i = 0; backwards && i < count / 2; i++, job_spend(sort->call->job, 1)) {
        struct item swapped = sort->items[i];
        sort->items[i] = sort->items[count - 1 - i];
        sort->items[count - 1 - i] = swapped;
    }
    return true;
}

static bool look_up_output(struct sort *sort, size_t index, struct value *found)
{
    if (sort->get_count == 0)
        return look_up(sort, SLICE("#"), sort->items[index].element, found);
    return look_up(sort, sort->gets[index % sort->get_count], sort->items[index / sort->get_count].element,
                   found);
}

static void reply_outputs(struct sort *sort, size_t count)
{
    struct call *call = sort->call;
    reply_array(call->reply, count);
    for (size_t i = 0; i < count && !call->reply->overflowed; i++) {
        struct value found;
        if (look_up_output(sort, i, &found))
            reply_string_range(call, &found, 0, string_size(&found));
        else
            reply_null(call->reply);
    }
}

static void store_outputs(struct sort *sort, size_t count)
{
    struct call *call = sort->call;
    struct value list = value_empty(call->transaction->space, VALUE_LIST);
    for (size_t i = 0; i < count; i++) {
        struct value found;
        bool exists = look_up_output(sort, i, &found);
        if (exists && !may_copy(sort, &found)) {
            value_destroy(&list, call->job);
            return;
        }
        list_push(&list, LIST_TAIL, exists ? flatten(sort, &found) : SLICE(""));
    }
    if (call_check(call, engine_install(call->transaction, *sort->destination, &list, 0)))
        reply_count(call->reply, count);
}

static void sort_command(struct call *call)
{
    struct sort sort = {.call = call, .limit = -1};
    if (!parse_options(&sort))
        return;
    /* Patterns name any number of keys, and what is stored is logged whole. */
    transaction_log_no_reads(call->transaction);
    struct key_info info;
    if (!transaction_find(call->transaction, call->args[0], &info))
        info.value = value_empty(call->transaction->space, VALUE_LIST);
    bool sortable = info.value.type != VALUE_STRING && info.value.type != VALUE_HASH;
    if (!call_check(call, sortable ? STATUS_OK : STATUS_WRONG_TYPE))
        return;
    /* A set's own order is arbitrary, so what is stored or a script sees is sorted all the same. */

    if (sort.unsorted && info.value.type == VALUE_SET && (sort.destination || call->is_nested)) {
        sort.unsorted = false;
        sort.alphabetic = true;
        sort.by = NULL;
    }
    if (choose_items(&sort, &info.value))
        (sort.destination ? store_outputs : reply_outputs)(&sort, sort.count * MAX(sort.get_count, 1));
    buffer_free(&sort.scratch);
}

static const struct command commands[] = {
    {"sort",
     "key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC|DESC] [ALPHA] "
     "[STORE destination]",
     "Sorts the elements of a list, set or sorted set.", AT_LEAST(1), WRITES | READS_FIRST | READS_DATABASE,
     .keys = {.step = 1, .find = find_destination}, .run = sort_command, .stays_within_keys = has_no_pattern},
    {"sort_ro", "key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC|DESC] [ALPHA]",
     "SORT without STORE.", AT_LEAST(1), READS_DATABASE, ONE_KEY, .run = sort_command,
     .stays_within_keys = has_no_pattern},
    {0},
};

const struct command_family sort_commands = {"generic", commands};
