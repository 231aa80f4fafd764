/* `diff`: the keys and members that differ between two sources or two moments. */
#include "engine/member_deadlines.h"
#include "tools/inspect/inquiry.h"
#include "types/elements.h"
#include "types/hash.h"
#include "types/list.h"
#include "types/string.h"
#include "types/zset.h"

enum side {
    OLD,
    NEW,
    SIDES
};

/* One side of a difference. */
struct cell {
    enum {
        CELL_NOTHING,
        CELL_WORD,
        CELL_BYTES,
        CELL_SCORE,
        CELL_DEADLINE,
        CELL_INDEX,
    } kind;
    const char *word;
    struct slice bytes;
    double score;
    int64_t number;
};

/* Each key is compared in silence until it differs. Those that do are sorted, and compared again in full. */
struct comparison {
    struct inquiry *inquiry;
    struct transaction *readers[SIDES];
    struct stored_key keys[SIDES];
    bool present[SIDES];
    struct rows *rows; /* NULL while silent */
    bool differs;
    struct ranking differing;
};

static const struct cell nothing = {.kind = CELL_NOTHING};

static struct cell of_bytes(struct slice bytes)
{
    return (struct cell){CELL_BYTES, .bytes = bytes};
}

static struct cell of_score(double score)
{
    return (struct cell){CELL_SCORE, .score = score};
}

static struct cell of_deadline(int64_t deadline_ms)
{
    return (struct cell){CELL_DEADLINE, .number = deadline_ms};
}

static void add_cell(struct rows *rows, struct cell cell)
{
    switch (cell.kind) {
    case CELL_NOTHING:
    case CELL_WORD:
        rows_word(rows, cell.word);
        break;
    case CELL_BYTES:
        rows_bytes(rows, cell.bytes);
        break;
    case CELL_SCORE:
        rows_score(rows, cell.score);
        break;
    case CELL_DEADLINE:
        rows_deadline(rows, cell.number);
        break;
    case CELL_INDEX:
        rows_integer(rows, cell.number);
        break;
    }
}

static void note(struct comparison *comparison, const char *change, const char *what, struct cell member,
                 struct cell old, struct cell new)
{
    struct rows *rows = comparison->rows;
    comparison->differs = true;
    if (!rows)
        return;
    const struct stored_key *key = &comparison->keys[comparison->present[OLD] ? OLD : NEW];
    rows_count(rows, key->database);
    rows_bytes(rows, key->name);
    rows_word(rows, change);
    rows_word(rows, what);
    add_cell(rows, member);
    add_cell(rows, old);
    add_cell(rows, new);
}

static bool is_decided(const struct comparison *comparison)
{
    return comparison->differs && !comparison->rows;
}

static const struct value *value_on(const struct comparison *comparison, enum side side)
{
    return &comparison->keys[side].view.value;
}

/* The score or value that goes with a member. */
static struct cell payload_of(enum value_type type, const struct element *element)
{
    return type == VALUE_ZSET   ? of_score(element->score)
           : type == VALUE_HASH ? of_bytes(element->value)
                                : nothing;
}

static bool find_element(const struct value *value, struct element *element)
{
    if (value->type == VALUE_ZSET)
        return zset_score(value, element->bytes, &element->score);
    if (value->type == VALUE_HASH)
        return hash_get(value, element->bytes, &element->value);
    return collection_contains(value, element->bytes);
}

static void compare_old_member(void *context, const struct element *old)
{
    struct comparison *comparison = context;
    enum value_type type = value_on(comparison, OLD)->type;
    struct cell member = of_bytes(old->bytes);
    struct element new = *old;
    if (is_decided(comparison))
        return;
    if (!find_element(value_on(comparison, NEW), &new)) {
        note(comparison, "removed", "member", member, payload_of(type, old), nothing);
        return;
    }
    if (new.score != old->score || !slice_equal(new.value, old->value))
        note(comparison, "changed", type == VALUE_ZSET ? "score" : "value", member, payload_of(type, old),
             payload_of(type, &new));
    int64_t old_ms = member_deadline_in(&comparison->keys[OLD].member_deadlines, old->bytes);
    int64_t new_ms = member_deadline_in(&comparison->keys[NEW].member_deadlines, old->bytes);
    if (old_ms != new_ms)
        note(comparison, "changed", "deadline", member, of_deadline(old_ms), of_deadline(new_ms));
}

static void compare_new_member(void *context, const struct element *new)
{
    struct comparison *comparison = context;
    const struct value *old = value_on(comparison, OLD);
    if (!collection_contains(old, new->bytes))
        note(comparison, "added", "member", of_bytes(new->bytes), nothing, payload_of(old->type, new));
}

static void compare_members(struct comparison *comparison)
{
    if (!comparison->rows && value_count(value_on(comparison, OLD)) != value_count(value_on(comparison, NEW)))
        comparison->differs = true;
    if (!is_decided(comparison))
        elements_visit(value_on(comparison, OLD), compare_old_member, comparison, NULL);
    /* With equal counts, nothing was added unless something was removed. */
    if (comparison->rows)
        elements_visit(value_on(comparison, NEW), compare_new_member, comparison, NULL);
}

static uint64_t count_shared_tail(const struct value *old, const struct value *new)
{
    struct list_iterator iterators[SIDES];
    struct slice elements[SIDES];
    list_iterate(old, list_count(old) - 1, LIST_HEAD, &iterators[OLD]);
    list_iterate(new, list_count(new) - 1, LIST_HEAD, &iterators[NEW]);
    uint64_t shared = 0;
    while (list_next(&iterators[OLD], &elements[OLD]) && list_next(&iterators[NEW], &elements[NEW]) &&
           slice_equal(elements[OLD], elements[NEW]))
        shared++;
    return shared;
}

/* Index by index, up to the tail that both share: so one edit, or pushes at one end, give only their rows. */
static void compare_lists(struct comparison *comparison)
{
    uint64_t tail = count_shared_tail(value_on(comparison, OLD), value_on(comparison, NEW));
    struct list_iterator iterators[SIDES];
    for (enum side side = OLD; side < SIDES; side++)
        list_iterate(value_on(comparison, side), 0, LIST_TAIL, &iterators[side]);
    for (uint64_t index = 0; !is_decided(comparison); index++) {
        struct cell cells[SIDES] = {nothing, nothing};
        for (enum side side = OLD; side < SIDES; side++)
            if (index + tail < list_count(value_on(comparison, side)) &&
                list_next(&iterators[side], &cells[side].bytes))
                cells[side].kind = CELL_BYTES;
        bool has_old = cells[OLD].kind != CELL_NOTHING;
        bool has_new = cells[NEW].kind != CELL_NOTHING;
        if (!has_old && !has_new)
            break;
        if (has_old != has_new || !slice_equal(cells[OLD].bytes, cells[NEW].bytes))
            note(comparison,
                 !has_old   ? "added"
                 : !has_new ? "removed"
                            : "changed",
                 "element", (struct cell){CELL_INDEX, .number = (int64_t)index}, cells[OLD], cells[NEW]);
    }
}

static void compare_strings(struct comparison *comparison)
{
    struct slice old = string_bytes(value_on(comparison, OLD), &comparison->readers[OLD]->arena, NULL);
    struct slice new = string_bytes(value_on(comparison, NEW), &comparison->readers[NEW]->arena, NULL);
    if (!slice_equal(old, new))
        note(comparison, "changed", "value", nothing, of_bytes(old), of_bytes(new));
}

static struct cell type_on(const struct comparison *comparison, enum side side)
{
    if (!comparison->present[side])
        return nothing;
    return (struct cell){CELL_WORD, .word = type_name(value_on(comparison, side)->type)};
}

static void compare_values(struct comparison *comparison)
{
    enum value_type type = value_on(comparison, OLD)->type;
    int64_t old_ms = comparison->keys[OLD].view.deadline_ms;
    int64_t new_ms = comparison->keys[NEW].view.deadline_ms;
    if (old_ms != new_ms)
        note(comparison, "changed", "deadline", nothing, of_deadline(old_ms), of_deadline(new_ms));
    if (type != value_on(comparison, NEW)->type)
        note(comparison, "changed", "type", nothing, type_on(comparison, OLD), type_on(comparison, NEW));
    else if (type == VALUE_STRING)
        compare_strings(comparison);
    else if (type == VALUE_LIST)
        compare_lists(comparison);
    else
        compare_members(comparison);
}

static void find_on_both_sides(struct comparison *comparison, unsigned database, struct slice name)
{
    comparison->differs = false;
    for (enum side side = OLD; side < SIDES; side++) {
        transaction_next_command(comparison->readers[side]);
        comparison->present[side] =
            catalog_find(comparison->readers[side], database, name, &comparison->keys[side]);
    }
}

static void sift_old_key(void *context, const struct stored_key *key)
{
    struct comparison *comparison = context;
    find_on_both_sides(comparison, key->database, key->name);
    if (comparison->present[NEW])
        compare_values(comparison);
    if (!comparison->present[NEW] || comparison->differs)
        ranking_offer_key(&comparison->differing, key);
}

/* Only for those that the walk of the old side did not meet. */
static void sift_new_key(void *context, const struct stored_key *key)
{
    struct comparison *comparison = context;
    find_on_both_sides(comparison, key->database, key->name);
    if (!comparison->present[OLD] ||
        !filter_admits_type(&comparison->inquiry->filter, value_on(comparison, OLD)->type))
        ranking_offer_key(&comparison->differing, key);
}

static void show_differences(struct comparison *comparison)
{
    struct rows rows;
    rows_begin(&rows, &comparison->inquiry->sink,
               (struct rows_layout){COLUMNS("db", "key", "change", "what", "member", "old", "new"),
                                    .abridged = true});
    comparison->rows = &rows;
    for (size_t i = 0; i < comparison->differing.count; i++) {
        const struct ranked *key = &comparison->differing.items[i];
        find_on_both_sides(comparison, key->database, key->name);
        const char *change = !comparison->present[OLD]   ? "added"
                             : !comparison->present[NEW] ? "removed"
                                                         : NULL;
        if (change || comparison->inquiry->keys_only)
            note(comparison, change ? change : "changed", "key", nothing, type_on(comparison, OLD),
                 type_on(comparison, NEW));
        else
            compare_values(comparison);
    }
    rows_end(&rows);
    comparison->rows = NULL;
}

static void compare_engines(struct inquiry *inquiry, struct engine *old, struct engine *new)
{
    struct comparison comparison = {inquiry, .readers = {catalog_reader(old), catalog_reader(new)}};
    catalog_walk(old, &inquiry->filter, &inquiry->origin.progress, sift_old_key, &comparison);
    catalog_walk(new, &inquiry->filter, &inquiry->origin.progress, sift_new_key, &comparison);
    ranking_settle(&comparison.differing);
    show_differences(&comparison);
    inquiry->differs = comparison.differing.count > 0;
    ranking_free(&comparison.differing);
    transaction_destroy(comparison.readers[OLD]);
    transaction_destroy(comparison.readers[NEW]);
}

enum status inspect_diff(struct inquiry *inquiry, struct error *error)
{
    struct origin second;
    struct loaded old = {0};
    struct loaded new = {0};
    struct origin_request first = {.until = inquiry->after, .skip_foreign = inquiry->request.skip_foreign};
    enum status status = origin_open(&second, inquiry->second_path, error);
    if (status == STATUS_OK)
        status = origin_load(&inquiry->origin, first, &old, error);
    if (status != STATUS_OK)
        goto close;
    status = origin_load(&second, inquiry->request, &new, error);
    if (status == STATUS_OK) {
        compare_engines(inquiry, old.engine, new.engine);
        engine_destroy(new.engine);
    }
    engine_destroy(old.engine);
close:
    origin_close(&second);
    return status;
}
