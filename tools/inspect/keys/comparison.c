#include "tools/inspect/keys/comparison.h"

#include "engine/keyspace/member_deadlines.h"
#include "types/hash/hash.h"
#include "types/string/string.h"
#include "types/zset/zset.h"

static const struct cell nothing = {.kind = CELL_NOTHING};

static struct cell of_bytes(struct slice bytes)
{
    return (struct cell){CELL_BYTES, .bytes = bytes};
}

static struct cell of_deadline(int64_t deadline_ms)
{
    return (struct cell){CELL_DEADLINE, .number = deadline_ms};
}

static struct cell of_type(const struct stored_key *key)
{
    return key_exists(key) ? (struct cell){CELL_WORD, .word = type_name(key->info.value.type)} : nothing;
}

/* The score or value that goes with a member. */
static struct cell of_payload(enum value_type type, const struct member *member)
{
    if (!member->present || type == VALUE_SET)
        return nothing;
    return type == VALUE_ZSET ? (struct cell){CELL_SCORE, .score = member->element.score}
                              : of_bytes(member->element.value);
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

void difference_add_cells(struct rows *rows, const struct difference *difference)
{
    rows_word(rows, difference->what);
    add_cell(rows, difference->member);
    add_cell(rows, difference->old);
    add_cell(rows, difference->new);
}

static enum difference_kind kind_of(bool in_old, bool in_new)
{
    return !in_old ? DIFFERENCE_ADDED : !in_new ? DIFFERENCE_REMOVED : DIFFERENCE_CHANGED;
}

struct difference difference_of_elements(uint64_t index, const struct slice *old, const struct slice *new)
{
    struct cell position = {CELL_INDEX, .number = (int64_t)index};
    return (struct difference){
        kind_of(old != NULL, new != NULL), "element", position, old ? of_bytes(*old) : nothing,
        new ? of_bytes(*new) : nothing,    1};
}

static uint64_t count_members(const struct stored_key *key)
{
    return !key_exists(key) ? 0 : key->info.value.type == VALUE_STRING ? 1 : value_count(&key->info.value);
}

struct difference difference_of_keys(const struct stored_key *old, const struct stored_key *new)
{
    return (struct difference){
        kind_of(key_exists(old), key_exists(new)), "key", nothing, of_type(old), of_type(new),
        count_members(old) + count_members(new)};
}

static void tell_change(struct difference_visitor visitor, const char *what, struct cell member,
                        struct cell old, struct cell new)
{
    tell_difference(visitor, (struct difference){DIFFERENCE_CHANGED, what, member, old, new, 1});
}

struct member member_in(const struct stored_key *key, struct slice name, struct text_room *room)
{
    const struct value *value = &key->info.value;
    struct member member = {.element = {.bytes = name}};
    if (value->type == VALUE_ZSET)
        member.present = zset_score(value, name, &member.element.score);
    else if (value->type == VALUE_HASH)
        member.present = hash_get(value, name, &member.element.value, room);
    else if (value->type == VALUE_SET)
        member.present = collection_contains(value, name);
    if (!member.present)
        return (struct member){.element = {.bytes = name}};
    member.deadline_ms = member_deadline_in(&key->member_deadlines, name);
    return member;
}

static bool payloads_differ(const struct member *old, const struct member *new)
{
    return old->element.score != new->element.score || !slice_equal(old->element.value, new->element.value);
}

void compare_members(enum value_type type, const struct member *old, const struct member *new,
                     struct difference_visitor visitor)
{
    struct cell name = of_bytes(old->element.bytes);
    if (old->present != new->present)
        tell_difference(visitor, (struct difference){kind_of(old->present, new->present), "member", name,
                                                     of_payload(type, old), of_payload(type, new), 1});
    if (!old->present || !new->present)
        return;
    if (payloads_differ(old, new))
        tell_change(visitor, type == VALUE_ZSET ? "score" : "value", name, of_payload(type, old),
                    of_payload(type, new));
    if (old->deadline_ms != new->deadline_ms)
        tell_change(visitor, "deadline", name, of_deadline(old->deadline_ms), of_deadline(new->deadline_ms));
}

/* A pass over the members of one side, which looks each up in the other. */
struct pass {
    const struct stored_key *walked, *other;
    bool walks_new;
    bool only_missing; /* from the other side */
    member_visitor *visit;
    void *context;
};

static void pass_member(void *context, const struct element *element)
{
    const struct pass *pass = context;
    struct text_room room;
    struct member there = member_in(pass->other, element->bytes, &room);
    if (there.present && pass->only_missing)
        return;
    struct member here = {*element, true,
                          member_deadline_in(&pass->walked->member_deadlines, element->bytes)};
    if (!there.present || payloads_differ(&here, &there) || here.deadline_ms != there.deadline_ms)
        pass->visit(pass->context, pass->walks_new ? &there : &here, pass->walks_new ? &here : &there);
}

static void run_pass(struct pass pass)
{
    if (key_exists(pass.walked))
        elements_visit(&pass.walked->info.value, pass_member, &pass, NULL);
}

void visit_written_members(const struct stored_key *old, const struct stored_key *new, member_visitor *visit,
                           void *context)
{
    run_pass((struct pass){new, old, .walks_new = true, .visit = visit, .context = context});
}

void visit_removed_members(const struct stored_key *old, const struct stored_key *new, member_visitor *visit,
                           void *context)
{
    run_pass((struct pass){old, new, .only_missing = true, .visit = visit, .context = context});
}

struct typed_visitor {
    enum value_type type;
    struct difference_visitor visitor;
};

static void tell_member(void *context, const struct member *old, const struct member *new)
{
    const struct typed_visitor *typed = context;
    compare_members(typed->type, old, new, typed->visitor);
}

static void compare_collections(const struct stored_key *old, const struct stored_key *new,
                                struct difference_visitor visitor)
{
    struct typed_visitor typed = {old->info.value.type, visitor};
    run_pass((struct pass){old, new, .visit = tell_member, .context = &typed});
    run_pass((struct pass){new, old, true, true, tell_member, &typed});
}

void list_iterate_from(const struct value *list, enum list_end end, struct list_iterator *iterator)
{
    list_iterate(list, end == LIST_HEAD ? 0 : list_count(list) - 1, list_other_end(end), iterator);
}

uint64_t count_shared_elements(const struct value *old, const struct value *new, enum list_end end)
{
    struct list_iterator olds, news;
    list_iterate_from(old, end, &olds);
    list_iterate_from(new, end, &news);
    uint64_t shared = 0;
    for (struct slice a, b; list_next(&olds, &a) && list_next(&news, &b) && slice_equal(a, b);)
        shared++;
    return shared;
}

struct list_edit list_edit_at(const struct value *old, const struct value *new, enum list_end end)
{
    uint64_t shared = count_shared_elements(old, new, list_other_end(end));
    return (struct list_edit){end, list_count(old) - shared, list_count(new) - shared};
}

struct list_edit list_edit_between(const struct value *old, const struct value *new, enum list_end preferred)
{
    struct list_edit edit = list_edit_at(old, new, preferred),
                     other = list_edit_at(old, new, list_other_end(preferred));
    return other.removed < edit.removed ? other : edit;
}

/* Index by index, up to the tail that both share: so one edit, or pushes at one end, give only their rows. */
static void compare_lists(const struct value *old, const struct value *new, struct difference_visitor visitor)
{
    uint64_t tail = count_shared_elements(old, new, LIST_TAIL);
    struct list_iterator olds, news;
    list_iterate_from(old, LIST_HEAD, &olds);
    list_iterate_from(new, LIST_HEAD, &news);
    for (uint64_t index = 0; index + tail < MAX(list_count(old), list_count(new)); index++) {
        struct slice a, b;
        bool in_old = index + tail < list_count(old) && list_next(&olds, &a);
        bool in_new = index + tail < list_count(new) && list_next(&news, &b);
        if (!in_old || !in_new || !slice_equal(a, b))
            tell_difference(visitor, difference_of_elements(index, in_old ? &a : NULL, in_new ? &b : NULL));
    }
}

static void compare_strings(const struct value *old, const struct value *new,
                            struct difference_visitor visitor)
{
    struct arena arena = {0};
    struct slice a = string_bytes(old, &arena, NULL), b = string_bytes(new, &arena, NULL);
    if (!slice_equal(a, b))
        tell_change(visitor, "value", nothing, of_bytes(a), of_bytes(b));
    arena_free(&arena);
}

void compare_deadlines(int64_t old_ms, int64_t new_ms, struct difference_visitor visitor)
{
    if (old_ms != new_ms)
        tell_change(visitor, "deadline", nothing, of_deadline(old_ms), of_deadline(new_ms));
}

void compare_keys(const struct stored_key *old, const struct stored_key *new,
                  struct difference_visitor visitor)
{
    enum value_type type = old->info.value.type;
    if (!key_exists(old) || !key_exists(new)) {
        if (key_exists(old) || key_exists(new))
            tell_difference(visitor, difference_of_keys(old, new));
        return;
    }
    compare_deadlines(old->info.deadline_ms, new->info.deadline_ms, visitor);
    if (type != new->info.value.type) {
        struct difference difference = difference_of_keys(old, new);
        difference.what = "type";
        tell_difference(visitor, difference);
    } else if (type == VALUE_STRING) {
        compare_strings(&old->info.value, &new->info.value, visitor);
    } else if (type == VALUE_LIST) {
        compare_lists(&old->info.value, &new->info.value, visitor);
    } else {
        compare_collections(old, new, visitor);
    }
}

static void note_difference(void *differ, const struct difference *difference)
{
    (void)difference;
    *(bool *)differ = true;
}

static void note_member(void *differ, const struct member *old, const struct member *new)
{
    (void)old, (void)new;
    *(bool *)differ = true;
}

bool keys_differ(const struct stored_key *old, const struct stored_key *new)
{
    if (old->info.value.type != new->info.value.type || old->info.deadline_ms != new->info.deadline_ms ||
        count_members(old) != count_members(new))
        return true;
    bool differ = false;
    /* With equal counts, nothing was removed unless something was added. */
    if (type_is_collection(old->info.value.type))
        visit_written_members(old, new, note_member, &differ);
    else
        compare_keys(old, new, (struct difference_visitor){note_difference, &differ});
    return differ;
}

struct sifting {
    struct transaction *other; /* reads the side that is not walked */
    const struct filter *filter;
    struct ranking *differing;
};

static void sift_old_key(void *context, const struct stored_key *old)
{
    const struct sifting *sifting = context;
    struct stored_key new = catalog_get(sifting->other, old->database, old->name);
    if (keys_differ(old, &new))
        ranking_offer_key(sifting->differing, old);
}

/* Only for those that the walk of the old side did not meet. */
static void sift_new_key(void *context, const struct stored_key *new)
{
    const struct sifting *sifting = context;
    struct stored_key old = catalog_get(sifting->other, new->database, new->name);
    if (!key_exists(&old) || !filter_admits_type(sifting->filter, old.info.value.type))
        ranking_offer_key(sifting->differing, new);
}

void find_differing_keys(struct engine *old, struct engine *new, const struct filter *filter,
                         struct progress *progress, struct ranking *differing)
{
    struct sifting sifting = {catalog_reader(new), filter, differing};
    catalog_walk(old, filter, progress, sift_old_key, &sifting);
    transaction_destroy(sifting.other);
    sifting.other = catalog_reader(old);
    catalog_walk(new, filter, progress, sift_new_key, &sifting);
    transaction_destroy(sifting.other);
}
