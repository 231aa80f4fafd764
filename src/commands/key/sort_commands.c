/* SORT and SORT_RO. */
#include "base/number.h"
#include "base/require.h"
#include "commands/key/sort_order_internal.h"
#include "commands/key_work_internal.h"
#include "commands/result_size_internal.h"
#include "commands/string_reply_internal.h"
#include "engine/changes/value_changes.h"
#include "types/element_list.h"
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
    ITEM_WORK = 8,
    SHORT_WEIGHT = 64, /* bytes, which need no asking for */
};

/* What follows BY or GET: "#" is the element itself, the first star stands for it in a key's name, and "->"
 * after that names a field. Anything else names nothing. */
struct pattern {
    bool is_element, has_star;
    struct slice before, after, field;
};

struct sort {
    struct call *call;
    bool descending, alphabetic, unsorted;
    int64_t offset, limit;
    const struct slice *destination;
    struct pattern by;
    struct pattern *gets; /* at least one */
    size_t get_count;

    struct weighted *items;
    size_t count;
    const struct sort_item *order; /* of those to be output; NULL if they are in order */
    struct buffer scratch;
    struct text_room *field_room;
    size_t looked_up;
};

static const struct pattern the_element = {.is_element = true};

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

static struct pattern parse_pattern(struct slice text)
{
    const uint8_t *star = find_star(text);
    if (!star)
        return (struct pattern){.is_element = slice_equal(text, SLICE("#"))};
    const uint8_t *end = text.data + text.size, *arrow = memmem(star, (size_t)(end - star), "->", 2);
    bool has_field = arrow && arrow + 2 < end;
    return (struct pattern){
        .has_star = true,
        .before = slice_of(text.data, (size_t)(star - text.data)),
        .after = slice_of(star + 1, (size_t)((has_field ? arrow : end) - star - 1)),
        .field = has_field ? slice_of(arrow + 2, (size_t)(end - arrow - 2)) : SLICE(""),
    };
}

static bool parse_options(struct sort *sort)
{
    struct call *call = sort->call;
    sort->gets = arena_allocate(&call->transaction->arena, (call->count / 2 + 1) * sizeof *sort->gets);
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
            sort->by = parse_pattern(args[1]);
            sort->unsorted |= !sort->by.has_star;
        } else if (slice_is(args[0], "get")) {
            sort->gets[sort->get_count++] = parse_pattern(args[1]);
        } else if (slice_is(args[0], "alpha")) {
            sort->alphabetic = true;
        } else if (operands == 0) {
            sort->descending = slice_is(args[0], "desc");
        } else if (!call_integer(call, args[1], &sort->offset) ||
                   !call_integer(call, args[2], &sort->limit)) {
            return false;
        }
    }
    if (sort->get_count == 0)
        sort->gets[sort->get_count++] = the_element;
    return true;
}

static struct slice element_at(const struct sort *sort, size_t rank)
{
    return sort->items[sort->order ? sort->order[rank].value : rank].element;
}

static size_t lookup_work(const struct pattern *pattern)
{
    return pattern->has_star ? KEY_WORK : 1;
}

static size_t key_size(const struct pattern *pattern, struct slice element)
{
    return pattern->before.size + element.size + pattern->after.size;
}

static struct slice write_key(uint8_t *room, const struct pattern *pattern, struct slice element)
{
    short_copy(short_copy(short_copy(room, pattern->before), element), pattern->after);
    return slice_of(room, key_size(pattern, element));
}

/* Call before the lookups for each rank, so that the cache misses of the next few overlap. */
static void prefetch_ahead(struct sort *sort, const struct pattern *pattern, size_t rank)
{
    enum {
        USUAL_KEY_SIZE = 128
    };
    if (!pattern->has_star || rank % VALUE_PREFETCH_BATCH != 0)
        return;
    uint8_t rooms[VALUE_PREFETCH_BATCH][USUAL_KEY_SIZE];
    struct slice keys[VALUE_PREFETCH_BATCH];
    size_t count = 0;
    for (size_t end = MIN(rank + VALUE_PREFETCH_BATCH, sort->count); rank < end; rank++) {
        struct slice element = element_at(sort, rank);
        if (key_size(pattern, element) <= USUAL_KEY_SIZE) {
            keys[count] = write_key(rooms[count], pattern, element);
            count++;
        }
    }
    if (count > 1)
        transaction_prefetch(sort->call->transaction, keys, count);
}

/* What a pattern names for an element, as a string that lasts until the next call. False if there is none. */
static bool look_up(struct sort *sort, const struct pattern *pattern, struct slice element,
                    struct value *found)
{
    struct transaction *transaction = sort->call->transaction;
    *found = (struct value){transaction->space, VALUE_STRING, .flat = element};
    size_t size = key_size(pattern, element);
    job_spend(sort->call->job, lookup_work(pattern) + string_work(size + pattern->field.size));
    if (!pattern->has_star)
        return pattern->is_element;

    sort->scratch.size = 0;
    struct slice key = write_key(buffer_reserve(&sort->scratch, size), pattern, element);
    if (pattern->field.size == 0)
        return transaction_glance(transaction, key, VALUE_STRING, found) == STATUS_OK;
    struct value hash;
    return transaction_glance(transaction, key, VALUE_HASH, &hash) == STATUS_OK &&
           hash_get(&hash, pattern->field, &found->flat, sort->field_room);
}

static bool may_copy(struct sort *sort, const struct value *string)
{
    sort->looked_up += string_size(string);
    if (sort->looked_up > LOOKED_UP_LIMIT)
        return call_check(sort->call, STATUS_TOO_BIG);
    /* What is stored is also listed and logged whole, and the list is not part of the data until its end. */
    return sort->destination ? call_afford(sort->call, sort->looked_up, 2 * sort->looked_up)
                             : call_afford(sort->call, 0, sort->looked_up);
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
    int64_t integer;
    if (string_integer(string, &integer)) {
        *score = (double)integer;
        return true;
    }
    if (!call_afford(sort->call, 0, string_size(string)))
        return false;
    const char *text = (const char *)flatten(sort, string).data;
    char *end;
    errno = 0;
    *score = strtod(text, &end);
    if (*end == '\0' && errno != ERANGE && !isnan(*score))
        return true;
    return call_refuse(sort->call, "One or more scores can't be converted into double");
}

static bool weigh(struct sort *sort, struct weighted *item)
{
    struct value weight;
    if (!look_up(sort, &sort->by, item->element, &weight))
        return true;
    if (!sort->alphabetic)
        return parse_score(sort, &weight, &item->score);
    struct arena *arena = &sort->call->transaction->arena;
    /* Without a pattern the weight is the element, and without a job nothing takes a flat one away, unless it
     * was unpacked into the room. */
    bool is_lent = sort->by.has_star && !weight.object &&
                   (sort->call->job || weight.flat.data == sort->field_room->bytes);
    if ((weight.object || (is_lent && weight.flat.size > SHORT_WEIGHT)) && !may_copy(sort, &weight))
        return false;
    struct slice text =
        is_lent ? arena_copy(arena, weight.flat) : string_bytes(&weight, arena, sort->call->job);
    item->text = text.size ? text : SLICE("");
    return true;
}

static bool put_in_order(struct sort *sort, size_t first, size_t count)
{
    for (size_t i = 0; i < sort->count; i++) {
        prefetch_ahead(sort, &sort->by, i);
        if (!weigh(sort, &sort->items[i]))
            return false;
    }
    struct ordering ordering = {sort->items, sort->count, sort->descending, sort->alphabetic,
                                sort->call->job};
    sort->order = sort_order(&ordering, first, first + count, &sort->call->transaction->arena);
    sort->count = count;
    return true;
}

static void add_item(void *context, const struct element *element)
{
    struct sort *sort = context;
    sort->items[sort->count++] =
        (struct weighted){arena_copy(&sort->call->transaction->arena, element->bytes), .text = {0}};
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
    uint64_t output_work = 0;
    for (size_t i = 0; i < sort->get_count; i++)
        output_work += lookup_work(&sort->gets[i]) + (sort->destination ? LIST_PUSH_WORK : 0);
    uint64_t work = visited * (ITEM_WORK + lookup_work(&sort->by)) + count * output_work;
    if (call_defer(sort->call, work))
        return false;
    uint64_t text_size = visited == total || work >= HEAVY_WORK ? result_text_size(source) : 0;
    uint64_t kept = sort->destination ? count * sort->get_count * text_size : 0;
    if (!call_afford(sort->call, kept,
                     2 * kept +
                         visited * (sizeof(struct weighted) + 2 * sizeof(struct sort_item) + text_size)))
        return false;
    if (!sort->unsorted) {
        collect(sort, source, 0, total);
        return put_in_order(sort, first, count);
    }
    bool backwards = sort->descending && source->type != VALUE_SET;
    collect(sort, source, backwards ? total - first - count : first, count);
    for (size_t i = 0; backwards && i < count / 2; i++, job_spend(sort->call->job, 1)) {
        struct weighted swapped = sort->items[i];
        sort->items[i] = sort->items[count - 1 - i];
        sort->items[count - 1 - i] = swapped;
    }
    return true;
}

static bool look_up_output(struct sort *sort, size_t rank, const struct pattern *pattern, struct value *found)
{
    prefetch_ahead(sort, pattern, rank);
    return look_up(sort, pattern, element_at(sort, rank), found);
}

static void reply_outputs(struct sort *sort)
{
    struct call *call = sort->call;
    reply_array(call->reply, sort->count * sort->get_count);
    for (size_t rank = 0; rank < sort->count && !call->reply->overflowed; rank++) {
        for (size_t i = 0; i < sort->get_count && !call->reply->overflowed; i++) {
            struct value found;
            if (!look_up_output(sort, rank, &sort->gets[i], &found))
                reply_null(call->reply);
            else if (string_size(&found) <= STRING_FLAT_MAX)
                reply_bulk(call->reply, found.flat);
            else
                reply_string_range(call, &found, 0, string_size(&found));
        }
    }
}

static bool list_outputs(struct sort *sort, struct buffer *list)
{
    for (size_t rank = 0; rank < sort->count; rank++) {
        for (size_t i = 0; i < sort->get_count; i++) {
            struct value found;
            bool exists = look_up_output(sort, rank, &sort->gets[i], &found);
            if (exists && !may_copy(sort, &found))
                return false;
            struct slice bytes = !exists ? SLICE("") : found.object ? flatten(sort, &found) : found.flat;
            element_list_add_bytes(list, bytes, sort->call->job);
        }
    }
    return true;
}

static void store_outputs(struct sort *sort)
{
    struct call *call = sort->call;
    struct buffer elements = {0};
    if (list_outputs(sort, &elements)) {
        struct value list = value_empty(call->transaction->space, VALUE_LIST);
        REQUIRE(elements_fill(&list, buffer_slice(&elements), call->job));
        if (call_check(call, engine_install_listed(call->transaction, *sort->destination, &list,
                                                   buffer_slice(&elements), 0)))
            reply_count(call->reply, sort->count * sort->get_count);
    }
    buffer_free(&elements);
}

static void sort_command(struct call *call)
{
    struct text_room field_room;
    struct sort sort = {.call = call, .limit = -1, .by = the_element, .field_room = &field_room};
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
        sort.by = the_element;
    }
    if (choose_items(&sort, &info.value))
        (sort.destination ? store_outputs : reply_outputs)(&sort);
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
