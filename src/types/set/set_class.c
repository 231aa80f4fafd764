/* A set as the engine sees it: whole values to check, copy, adopt and free. */
#include "base/memory.h"
#include "base/number.h"
#include "types/set/set_internal.h"

static const char *encoding_name(const struct value *set)
{
    return set->encoding == SET_INTSET ? "intset" : "hashtable";
}

static bool flat_valid(uint8_t encoding, struct slice flat)
{
    if (encoding == SET_INTSET)
        return intset_valid(flat) && intset_of(flat).count <= SET_INTSET_MAX_COUNT;
    if (encoding != SET_PACKED || flat.size > SET_PACKED_SIZE)
        return false;
    size_t position = 0;
    for (size_t count = 0; position < flat.size; count++)
        if (count == SET_PACKED_COUNT || set_packed_next(flat, &position).size > SET_PACKED_MEMBER)
            return false;
    return position == flat.size;
}

static const char *check_packed(struct slice flat)
{
    for (size_t position = 0; position < flat.size;) {
        struct slice member = set_packed_next(flat, &position);
        for (size_t later = position; later < flat.size;)
            if (slice_equal(member, set_packed_next(flat, &later)))
                return "a packed set holds a member twice";
    }
    return NULL;
}

static const char *check_table(const struct set_table *table)
{
    const char *fault = integers_check(&table->integers);
    if (!fault)
        fault = hashtable_check(&table->strings);
    if (fault)
        return fault;
    struct hashtable_iterator iterator;
    hashtable_iterate(&table->strings, 0, &iterator);
    int64_t integer;
    for (struct hashtable_entry entry; hashtable_next(&iterator, &entry);)
        if (integer_parse(entry.key, &integer))
            return "a set holds an integer among its strings";
    return NULL;
}

static const char *check(const struct value *set)
{
    if (set->object)
        return set->encoding == SET_TABLE ? check_table(set_table_of(set))
                                          : "a paged set has a flat encoding";
    if (!flat_valid(set->encoding, set->flat))
        return "a flat set is malformed";
    return set->encoding == SET_PACKED ? check_packed(set->flat) : NULL;
}

static struct object *copy(const struct value *set, struct job *job)
{
    struct heap *heap = set->space->heap;
    const struct set_table *original = set_table_of(set);
    struct set_table *table = set_table_create(heap);
    page_tree_copy(&table->integers.tree, &original->integers.tree, heap, table->object.id, job);
    hashtable_copy(&table->strings, &original->strings, job);
    return &table->object;
}

static struct version *freeze(const struct value *set)
{
    return object_freeze(set, set->object, sizeof(struct set_table));
}

static void destroy(struct value *set, struct job *job)
{
    set_table_clear(set_table_of(set), job);
}

static bool adopt_pages(struct heap *heap, struct object *object)
{
    (void)heap;
    struct set_table *table = (struct set_table *)object;
    if (integers_adopt(&table->integers) && hashtable_adopt(&table->strings))
        return true;
    page_tree_clear(&table->integers.tree, NULL);
    return false;
}

static struct object *adopt(struct value_space *space, uint8_t encoding, uint32_t id)
{
    struct set_table empty = set_table_empty(space->heap, id);
    return encoding == SET_TABLE ? object_adopt(space->heap, &empty, sizeof empty, adopt_pages) : NULL;
}

static size_t footprint(const struct value *set)
{
    const struct set_table *table = set_table_of(set);
    return sizeof *table + page_tree_footprint(&table->integers.tree) + hashtable_footprint(&table->strings);
}

static size_t rough_footprint(const struct value *set)
{
    const struct set_table *table = set_table_of(set);
    return page_tree_rough_footprint(&table->integers.tree, 0) +
           page_tree_rough_footprint(&table->strings.tree, table->strings.overflow_bytes);
}

static void prefetch(const struct object *const *objects, const struct slice *members, size_t count)
{
    const struct hashtable *tables[VALUE_PREFETCH_BATCH];
    struct slice strings[VALUE_PREFETCH_BATCH];
    size_t waiting = 0;
    for (size_t i = 0; i < count; i++) {
        const struct set_table *table = (const struct set_table *)objects[i];
        int64_t integer;
        if (integer_parse(members[i], &integer)) {
            integers_prefetch(&table->integers, integers_key(integer));
        } else if (hashtable_count(&table->strings) > 0) {
            tables[waiting] = &table->strings;
            strings[waiting++] = members[i];
        }
    }
    if (waiting > 0)
        hashtable_prefetch_each(tables, strings, waiting);
}

static void walk_elements(const struct value *set, struct element_walk *walk)
{
    struct set_iterator iterator;
    set_iterate(&iterator, set);
    struct set_entry entry;
    for (uint64_t rank = 0; walk->left > 0 && set_next(&iterator, &entry); rank++, job_spend(walk->job, 1))
        if (rank >= walk->skipped)
            element_walk_deliver(walk, (struct element){.bytes = entry.member});
}

static bool add_element(struct value *set, const struct element *element, struct job *job)
{
    (void)job;
    return set_add(set, element->bytes);
}

static bool find_element(const struct value *set, struct element *element)
{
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
    .find = find_element,
    .remove = set_remove,
    .copy = copy,
    .freeze = freeze,
    .destroy = destroy,
    .adopt = adopt,
    .footprint = footprint,
    .rough_footprint = rough_footprint,
    .prefetch = prefetch,
};
