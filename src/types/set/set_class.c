/* A set as the engine sees it: whole values to check, copy, adopt and free. */
#include "base/memory.h"
#include "types/set/set_internal.h"

enum {
    NEAR_KEYS = 64
};

static const char *encoding_name(const struct value *set)
{
    return set->encoding == SET_INTSET ? "intset" : "hashtable";
}

static bool flat_valid(uint8_t encoding, struct slice flat)
{
    if (encoding == SET_INTSET)
        return intset_valid(flat);
    return encoding == SET_PACKED && set_packed_valid(flat);
}

static const char *check(const struct value *set)
{
    if (set->object)
        return set->encoding == SET_TABLE ? set_table_check(set_table_of(set), set->space->dictionary)
                                          : "a paged set has a flat encoding";
    if (!flat_valid(set->encoding, set->flat))
        return "a flat set is malformed";
    return set->encoding == SET_PACKED ? set_packed_check(set->flat) : NULL;
}

static struct object *copy(const struct value *set, struct job *job)
{
    struct heap *heap = set->space->heap;
    const struct set_table *original = set_table_of(set);
    struct set_table *table = set_table_create(heap);
    integers_copy(&table->integers, &original->integers, job);
    set_table_hold(table, set->space->dictionary, job);
    return &table->object;
}

static struct version *freeze(const struct value *set)
{
    return object_freeze(set, set->object, sizeof(struct set_table));
}

static void hold_frozen(const struct value *set, const struct value *frozen, struct key_holder *holder)
{
    if (set_uses_dictionary(set))
        collector_hold(set->space->dictionary, holder, &set_table_of(frozen)->integers,
                       &set_table_of(set)->holder);
}

static void destroy(struct value *set, struct job *job)
{
    set_table_clear(set_table_of(set), set->space->dictionary, job);
}

static bool adopt_pages(struct heap *heap, struct object *object)
{
    (void)heap;
    return integers_adopt(&((struct set_table *)object)->integers);
}

static struct object *adopt(struct value_space *space, uint8_t encoding, uint32_t id)
{
    struct set_table empty = {{id}, .integers = integers_empty(space->heap, id)};
    struct object *object =
        encoding == SET_TABLE ? object_adopt(space->heap, &empty, sizeof empty, adopt_pages) : NULL;
    struct set_table *table = (struct set_table *)object;
    if (!object || set_table_hold_stored(table, space->dictionary))
        return object;
    page_tree_clear(&table->integers.tree, NULL);
    memory_free(object);
    return NULL;
}

static size_t footprint(const struct value *set)
{
    return sizeof(struct set_table) + page_tree_footprint(&set_table_of(set)->integers.tree);
}

static size_t rough_footprint(const struct value *set)
{
    return page_tree_rough_footprint(&set_table_of(set)->integers.tree, 0);
}

static size_t shared_footprint(const struct value *set)
{
    return dictionary_share(set->space->dictionary, set_table_of(set)->texts);
}

static void prefetch(const struct value_space *space, const struct object *const *objects,
                     const struct slice *members, size_t count)
{
    _Static_assert((int)VALUE_PREFETCH_BATCH <= DICTIONARY_BATCH, "the dictionary takes a whole batch");
    const struct set_table *tables[VALUE_PREFETCH_BATCH];
    struct slice texts[VALUE_PREFETCH_BATCH];
    uint64_t keys[VALUE_PREFETCH_BATCH];
    size_t waiting = 0;
    uint64_t previous = 0;
    for (size_t i = 0; i < count; i++) {
        const struct set_table *table = (const struct set_table *)objects[i];
        uint64_t key;
        if (member_is_integer(members[i], &key)) {
            /* Ids that are added in order lie together. */
            if (i == 0 || objects[i] != objects[i - 1] || key - previous >= NEAR_KEYS)
                integers_prefetch(&table->integers, key);
            previous = key;
        } else if (table->texts.count) {
            tables[waiting] = table;
            texts[waiting++] = members[i];
        }
    }
    if (waiting == 0)
        return;
    dictionary_prefetch_texts(space->dictionary, texts, waiting, keys);
    for (size_t i = 0; i < waiting; i++)
        if (keys[i] != NO_TEXT_KEY)
            integers_prefetch(&tables[i]->integers, keys[i]);
}

static void walk_elements(const struct value *set, struct element_walk *walk)
{
    struct set_iterator iterator;
    if (walk->skipped >= set_count(set))
        return;
    set_iterate_from(&iterator, set, walk->skipped);
    for (struct text_batch batch; walk->left > 0 && set_read(&iterator, &batch);)
        for (size_t i = 0; i < batch.count && walk->left > 0; i++)
            element_walk_deliver(walk, (struct element){.bytes = batch.texts[i]});
}

static bool add_element(struct value *set, const struct element *element, struct job *job)
{
    (void)job;
    return set_add(set, element->bytes);
}

static bool find_element(const struct value *set, struct element *element, struct text_room *room)
{
    (void)room;
    return set_contains(set, element->bytes);
}

const struct value_class set_class = {
    .name = "set",
    .count = set_count,
    .encoding_name = encoding_name,
    .flat_valid = flat_valid,
    .check = check,
    .walk = walk_elements,
    .add = add_element,
    .fill = set_fill,
    .is_worth_filling = set_is_worth_filling,
    .find = find_element,
    .remove = set_remove,
    .copy = copy,
    .freeze = freeze,
    .hold_frozen = hold_frozen,
    .destroy = destroy,
    .adopt = adopt,
    .footprint = footprint,
    .rough_footprint = rough_footprint,
    .shared_footprint = shared_footprint,
    .prefetch = prefetch,
};
