#include "tools/inspect/repair/list_repair_internal.h"

#include "base/memory.h"
#include "base/require.h"
#include "tools/inspect/log/effects.h"
#include "types/hash/hash.h"

/* What is known of a live element. */
struct tag {
    enum element_kind {
        ELEMENT_WANTED,
        ELEMENT_UNWANTED,
        ELEMENT_LATER,
        ELEMENT_KINDS
    } kind;
    uint64_t place; /* how many wanted elements belong before it; so of a wanted one, its index */
};

struct list_repair {
    struct value tags; /* a list, with one for each live element */
    uint64_t wanted_count;
    uint8_t *overruled;   /* for each wanted element: a later write removed or overwrote it */
    struct value pushed;  /* a hash: how often later writes added each element */
    uint64_t final_count; /* of the repaired list, but for what was pushed again */
};

static struct slice encode(uint64_t number, uint8_t room[VARINT_MAX_SIZE])
{
    return slice_of(room, (size_t)(store_varint(room, number) - room));
}

#define ENCODED(number) encode(number, (uint8_t[VARINT_MAX_SIZE]){0})

static uint64_t decode(struct slice bytes)
{
    uint64_t number;
    load_varint(bytes.data, &number);
    return number;
}

#define ENCODED_TAG(kind, place) ENCODED((place)*ELEMENT_KINDS + (kind))

static struct tag decode_tag(struct slice bytes)
{
    uint64_t number = decode(bytes);
    return (struct tag){number % ELEMENT_KINDS, number / ELEMENT_KINDS};
}

static struct tag tag_at(const struct value *tags, uint64_t index)
{
    struct text_room room;
    return decode_tag(list_get(tags, index, &room));
}

/* The place of an element that comes right after this one. */
static uint64_t place_after(struct tag tag)
{
    return tag.place + (tag.kind == ELEMENT_WANTED);
}

static void set_wanted_count(struct list_repair *repair, uint64_t count)
{
    memory_free(repair->overruled);
    repair->overruled = memory_zeroed(count + 1, 1);
    repair->wanted_count = repair->final_count = count;
}

struct list_repair *list_repair_create(const struct value *live, const struct value *wanted)
{
    struct list_repair *repair = memory_zeroed(1, sizeof *repair);
    repair->tags = value_empty(live->space, VALUE_LIST);
    repair->pushed = value_empty(live->space, VALUE_HASH);
    set_wanted_count(repair, list_count(wanted));
    uint64_t count = list_count(live), head = count_shared_elements(live, wanted, LIST_HEAD);
    uint64_t tail = count_shared_elements(live, wanted, LIST_TAIL);
    tail = MIN(tail, MIN(count, repair->wanted_count) - head);
    for (uint64_t i = 0; i < count; i++) {
        bool in_tail = count - i <= tail;
        uint64_t place = in_tail ? repair->wanted_count - (count - i) : MIN(i, head);
        list_push(&repair->tags, LIST_TAIL,
                  ENCODED_TAG(in_tail || i < head ? ELEMENT_WANTED : ELEMENT_UNWANTED, place));
    }
    return repair;
}

void list_repair_destroy(struct list_repair *repair)
{
    if (!repair)
        return;
    value_destroy(&repair->tags, NULL);
    value_destroy(&repair->pushed, NULL);
    memory_free(repair->overruled);
    memory_free(repair);
}

/* One change. */
struct step {
    struct list_repair *repair;
    const struct value *live;
    const struct value *wanted; /* NULL for an unwanted change */
    struct difference_visitor overruled;
};

static uint64_t count_pushes(const struct list_repair *repair, struct slice element)
{
    struct slice count;
    struct text_room room;
    return hash_get(&repair->pushed, element, &count, &room) ? decode(count) : 0;
}

static void note_push(const struct step *step, struct slice element)
{
    struct list_repair *repair = step->repair;
    hash_set(&repair->pushed, element, ENCODED(count_pushes(repair, element) + 1));
    repair->final_count++;
}

static void add(const struct step *step, uint64_t index, uint64_t place, struct slice element)
{
    list_insert(&step->repair->tags, index,
                ENCODED_TAG(step->wanted ? ELEMENT_LATER : ELEMENT_UNWANTED, place));
    if (step->wanted)
        note_push(step, element);
}

static void insert(const struct step *step, uint64_t index, struct slice element)
{
    const struct value *tags = &step->repair->tags;
    if (index <= list_count(tags))
        add(step, index, index ? place_after(tag_at(tags, index - 1)) : 0, element);
}

/* A later write removes or overwrites the element. Returns whether the repaired list had it. */
static bool overrule(const struct step *step, uint64_t index, struct tag tag)
{
    struct text_room rooms[2];
    struct slice live = list_get(step->live, index, &rooms[0]);
    if (tag.kind == ELEMENT_UNWANTED) {
        tell_difference(step->overruled, difference_of_elements(index, &live, NULL));
    } else if (tag.kind == ELEMENT_WANTED && !step->repair->overruled[tag.place]) {
        struct slice wanted = list_get(step->wanted, tag.place, &rooms[1]);
        if (!slice_equal(live, wanted))
            tell_difference(step->overruled, difference_of_elements(index, &live, &wanted));
        step->repair->overruled[tag.place] = true;
    }
    return tag.kind != ELEMENT_UNWANTED;
}

/* `shift` elements before these are gone from the tags already, though not from the live list. */
static void remove_run(const struct step *step, uint64_t first, uint64_t count, uint64_t shift)
{
    struct value *tags = &step->repair->tags;
    uint64_t at = first - shift;
    if (at > list_count(tags) || count > list_count(tags) - at)
        return;
    struct list_iterator iterator;
    list_iterate(tags, at, LIST_TAIL, &iterator);
    struct slice tag;
    for (uint64_t i = 0; step->wanted && i < count && list_next(&iterator, &tag); i++)
        step->repair->final_count -= overrule(step, first + i, decode_tag(tag));
    list_remove_range(tags, at, count, NULL);
}

static void overwrite(const struct step *step, uint64_t index, struct slice element)
{
    struct value *tags = &step->repair->tags;
    if (!step->wanted || index >= list_count(tags))
        return;
    struct tag tag = tag_at(tags, index);
    if (!overrule(step, index, tag)) {
        list_set(tags, index, ENCODED_TAG(ELEMENT_LATER, tag.place));
        note_push(step, element);
    }
}

static void remove_copies(const struct step *step, int64_t limit, struct slice element)
{
    bool from_head = limit >= 0;
    uint64_t most = from_head ? (uint64_t)limit : -(uint64_t)limit, removed = 0, passed = 0;
    struct list_iterator iterator;
    list_iterate_from(step->live, from_head ? LIST_HEAD : LIST_TAIL, &iterator);
    for (struct slice found; removed < most && list_next(&iterator, &found); passed++) {
        if (slice_equal(found, element)) {
            remove_run(step, from_head ? passed : list_count(step->live) - 1 - passed, 1,
                       from_head ? removed : 0);
            removed++;
        }
    }
}

/* A change that does not fit the list is passed over here, and fails when it is applied. */
static void take(struct step step, struct change change)
{
    enum effect effect = effect_of(&change)->effect;
    uint64_t length = list_count(step.live);
    uint64_t number = *change.kind->head ? (uint64_t)change_integer(&change) : 0;
    if (effect == EFFECT_PUSHES_HEAD) {
        while (change_has_more(&change))
            insert(&step, 0, change_bytes(&change));
    } else if (effect == EFFECT_PUSHES_TAIL) {
        while (change_has_more(&change))
            add(&step, list_count(&step.repair->tags), step.repair->wanted_count, change_bytes(&change));
    } else if (effect == EFFECT_INSERTS_ELEMENT) {
        insert(&step, number, change_bytes(&change));
    } else if (effect == EFFECT_SETS_ELEMENT) {
        overwrite(&step, number, change_bytes(&change));
    } else if (effect == EFFECT_REMOVES_ELEMENTS) {
        remove_copies(&step, (int64_t)number, change_bytes(&change));
    } else if (effect == EFFECT_TRIMS) {
        uint64_t end = number + (uint64_t)change_integer(&change);
        remove_run(&step, end, length - end, 0);
        remove_run(&step, 0, number, 0);
    } else {
        remove_run(&step, effect == EFFECT_POPS_HEAD ? 0 : length - number, number, 0);
    }
}

void list_repair_take_unwanted(struct list_repair *repair, const struct change *change,
                               const struct value *live)
{
    take((struct step){repair, .live = live}, *change);
}

void list_repair_take_later(struct list_repair *repair, const struct change *change, const struct value *live,
                            const struct value *wanted, struct difference_visitor overruled)
{
    take((struct step){repair, live, wanted, overruled}, *change);
}

void list_repair_invert(struct list_repair *repair)
{
    struct value inverse = value_empty(repair->tags.space, VALUE_LIST);
    struct list_iterator iterator;
    list_iterate_from(&repair->tags, LIST_HEAD, &iterator);
    uint64_t index = 0;
    for (struct slice bytes; list_next(&iterator, &bytes); index++) {
        struct tag tag = decode_tag(bytes);
        while (list_count(&inverse) < tag.place)
            list_push(&inverse, LIST_TAIL, ENCODED_TAG(ELEMENT_UNWANTED, index));
        if (tag.kind == ELEMENT_WANTED)
            list_push(&inverse, LIST_TAIL, ENCODED_TAG(ELEMENT_WANTED, index));
    }
    while (list_count(&inverse) < repair->wanted_count)
        list_push(&inverse, LIST_TAIL, ENCODED_TAG(ELEMENT_UNWANTED, index));
    set_wanted_count(repair, index);
    value_destroy(&repair->tags, NULL);
    repair->tags = inverse;
}

bool list_repair_is_empty(const struct list_repair *repair)
{
    return repair->final_count == 0;
}

/* Goes through the live and the wanted list side by side. */
struct merge {
    struct list_repair *repair;
    struct list_iterator wanted;
    uint64_t next_wanted;
    struct difference_visitor needed, overruled;
    struct value result;
};

static struct slice next_wanted(struct merge *merge)
{
    struct slice element;
    REQUIRE(list_next(&merge->wanted, &element));
    merge->next_wanted++;
    return element;
}

static void bring_back_until(struct merge *merge, uint64_t end)
{
    struct list_repair *repair = merge->repair;
    while (merge->next_wanted < end) {
        bool overruled = repair->overruled[merge->next_wanted];
        struct slice element = next_wanted(merge);
        if (overruled)
            continue;
        uint64_t pushes = count_pushes(repair, element);
        tell_difference(pushes ? merge->overruled : merge->needed,
                        difference_of_elements(list_count(&merge->result), NULL, &element));
        if (pushes)
            hash_set(&repair->pushed, element, ENCODED(pushes - 1));
        else
            list_push(&merge->result, LIST_TAIL, element);
    }
}

static void merge_element(struct merge *merge, uint64_t index, struct tag tag, struct slice live)
{
    bring_back_until(merge, tag.place);
    if (tag.kind == ELEMENT_UNWANTED) {
        tell_difference(merge->needed, difference_of_elements(index, &live, NULL));
        return;
    }
    struct slice wanted = tag.kind == ELEMENT_WANTED ? next_wanted(merge) : live;
    if (tag.kind == ELEMENT_WANTED && merge->repair->overruled[tag.place])
        wanted = live;
    if (!slice_equal(wanted, live))
        tell_difference(merge->needed, difference_of_elements(index, &live, &wanted));
    list_push(&merge->result, LIST_TAIL, wanted);
}

struct value list_repair_finish(struct list_repair *repair, const struct value *live,
                                const struct value *wanted, struct difference_visitor needed,
                                struct difference_visitor overruled)
{
    struct merge merge = {repair, .needed = needed, .overruled = overruled,
                          .result = value_empty(wanted->space, VALUE_LIST)};
    struct list_iterator elements, tags;
    list_iterate_from(wanted, LIST_HEAD, &merge.wanted);
    list_iterate_from(live, LIST_HEAD, &elements);
    list_iterate_from(&repair->tags, LIST_HEAD, &tags);
    struct slice element, tag;
    for (uint64_t index = 0; list_next(&elements, &element) && list_next(&tags, &tag); index++)
        merge_element(&merge, index, decode_tag(tag), element);
    bring_back_until(&merge, repair->wanted_count);
    return merge.result;
}
