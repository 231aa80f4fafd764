#include "types/hash/hash.h"

#include "base/memory.h"
#include "base/require.h"
#include "base/work.h"
#include "types/hash/sectioned_hash_internal.h"

struct hash_object {
    struct object object;
    struct hashtable table;
};

static struct hashtable *table_of(const struct value *hash)
{
    return &((struct hash_object *)hash->object)->table;
}

static struct hash_object *create_object(struct heap *heap)
{
    struct hash_object *hash = object_create(heap, sizeof *hash);
    hash->table = hashtable_empty(heap, hash->object.id);
    return hash;
}

uint64_t hash_count(const struct value *hash)
{
    if (hash->object)
        return hashtable_count(table_of(hash));
    return hash->encoding == HASH_SECTIONED ? sectioned_hash_count(hash) : flat_hash_count(hash);
}

uint64_t hash_work(const struct value *hash, uint64_t count)
{
    uint64_t size = hash->object ? hashtable_size_estimate(table_of(hash)) : hash->flat.size;
    return count * (HASH_ENTRY_WORK + work_of_bytes(size) / MAX(hash_count(hash), 1));
}

bool hash_get(const struct value *hash, struct slice field, struct slice *value, struct text_room *room)
{
    if (hash->encoding == HASH_SECTIONED) {
        struct value section = section_for(hash, field);
        return flat_hash_get(&section, field, value, room);
    }
    if (!hash->object)
        return flat_hash_get(hash, field, value, room);
    return hashtable_find(table_of(hash), hashtable_hash(hash->space->heap, field), field, value);
}

bool hash_contains(const struct value *hash, struct slice field)
{
    return hash_get(hash, field, NULL, NULL);
}

static void convert_to_table(struct value *hash)
{
    struct heap *heap = hash->space->heap;
    struct hash_object *paged = create_object(heap);
    struct hash_iterator iterator;
    struct hashtable_entry entry;
    for (hash_iterate(hash, &iterator); hash_next(&iterator, &entry);)
        hashtable_put(&paged->table, hashtable_hash(heap, entry.key), entry.key, entry.value);
    value_set_object(hash, HASH_TABLE, &paged->object);
}

/* Sections hold whatever a small flat hash does. */
static void convert_to_sections(struct value *hash)
{
    struct value sectioned = sectioned_hash_create(hash->space);
    struct hash_iterator iterator;
    struct hashtable_entry entry;
    for (hash_iterate(hash, &iterator); hash_next(&iterator, &entry);)
        sectioned_hash_set(&sectioned, entry.key, entry.value);
    value_set_flat(hash, HASH_SECTIONED, sectioned.flat);
    buffer_free(&sectioned.storage);
}

static enum flat_outcome set_while_flat(struct value *hash, struct slice field, struct slice value)
{
    if (hash->encoding != HASH_SECTIONED) {
        enum flat_outcome outcome = flat_hash_set(hash, field, value);
        if (outcome != FLAT_FULL)
            return outcome;
        convert_to_sections(hash);
    }
    return sectioned_hash_set(hash, field, value);
}

bool hash_set(struct value *hash, struct slice field, struct slice value)
{
    if (!hash->object) {
        enum flat_outcome outcome = set_while_flat(hash, field, value);
        if (outcome == FLAT_ADDED || outcome == FLAT_REPLACED)
            return outcome == FLAT_ADDED;
        convert_to_table(hash);
    }
    return hashtable_put(table_of(hash), hashtable_hash(hash->space->heap, field), field, value);
}

bool hash_remove(struct value *hash, struct slice field)
{
    if (!hash->object)
        return (hash->encoding == HASH_SECTIONED ? sectioned_hash_remove : flat_hash_remove)(hash, field);
    return hashtable_remove(table_of(hash), hashtable_hash(hash->space->heap, field), field);
}

void hash_iterate(const struct value *hash, struct hash_iterator *iterator)
{
    iterator->paged = hash->object != NULL;
    iterator->sections = hash->flat;
    iterator->next_section = hash->encoding == HASH_SECTIONED ? 0 : SECTION_COUNT;
    if (iterator->paged)
        hashtable_iterate(table_of(hash), 0, &iterator->table);
    else if (hash->encoding == HASH_SECTIONED)
        iterator->flat.left = 0;
    else
        flat_hash_iterate(hash, 0, &iterator->flat);
}

/* Moves on to a section that has entries, if need be. */
static inline bool has_flat_entries(struct hash_iterator *iterator)
{
    while (iterator->flat.left == 0 && iterator->next_section < SECTION_COUNT) {
        struct value section =
            section_at(&(struct value){.flat = iterator->sections}, iterator->next_section++);
        flat_hash_iterate(&section, 0, &iterator->flat);
    }
    return iterator->flat.left > 0;
}

bool hash_next(struct hash_iterator *iterator, struct hashtable_entry *entry)
{
    return iterator->paged
               ? hashtable_next(&iterator->table, entry)
               : has_flat_entries(iterator) && flat_hash_next(&iterator->flat, entry, &iterator->room);
}

bool hash_read(struct hash_iterator *iterator, unsigned parts, struct text_batch *batch)
{
    batch->count = 0;
    if (!iterator->paged) {
        if (has_flat_entries(iterator))
            flat_hash_read(&iterator->flat, parts, batch);
        return batch->count > 0;
    }
    size_t count = 0;
    for (struct slice value; count + 2 <= TEXT_BATCH && hashtable_next_value(&iterator->table, &value);) {
        if (parts & HASH_FIELDS) {
            batch->texts[count] = hashtable_passed_key(&iterator->table, &batch->rooms[count]);
            count++;
        }
        if (parts & HASH_VALUES)
            batch->texts[count++] = value;
    }
    batch->count = count;
    return count > 0;
}

void hash_at(const struct value *hash, uint64_t rank, struct hashtable_entry *entry, struct text_room *room)
{
    REQUIRE(rank < hash_count(hash));
    if (hash->object) {
        hashtable_at(table_of(hash), rank, entry);
        return;
    }
    struct value flat = *hash;
    if (hash->encoding == HASH_SECTIONED)
        for (size_t i = 0; flat = section_at(hash, i), rank >= flat_hash_count(&flat); i++)
            rank -= flat_hash_count(&flat);
    struct flat_iterator iterator;
    flat_hash_iterate(&flat, rank, &iterator);
    flat_hash_next(&iterator, entry, room);
}

uint64_t hash_scan(const struct value *hash, uint64_t cursor, size_t count, hashtable_visitor *visit,
                   void *context)
{
    if (hash->object)
        return hashtable_scan(table_of(hash), cursor, count, visit, context);
    struct hash_iterator iterator;
    struct hashtable_entry entry;
    for (hash_iterate(hash, &iterator); hash_next(&iterator, &entry);)
        visit(context, &entry);
    return 0;
}

static const char *encoding_name(const struct value *hash)
{
    return hash->object || hash->encoding == HASH_SECTIONED ? "hashtable" : "listpack";
}

static bool flat_valid(uint8_t encoding, struct slice flat)
{
    return encoding == HASH_SECTIONED ? sectioned_hash_valid(flat)
                                      : encoding == HASH_FLAT && flat_hash_valid(flat);
}

static const char *check(const struct value *hash)
{
    if (!hash->object)
        return hash->encoding == HASH_SECTIONED ? sectioned_hash_check(hash) : flat_hash_check(hash);
    return hash->encoding == HASH_TABLE ? hashtable_check(table_of(hash)) : "a hash's encoding is wrong";
}

static struct object *copy(const struct value *hash, struct job *job)
{
    struct hash_object *twin = create_object(hash->space->heap);
    hashtable_copy(&twin->table, table_of(hash), job);
    return &twin->object;
}

static struct version *freeze(const struct value *hash)
{
    return object_freeze(hash, hash->object, sizeof(struct hash_object));
}

static void destroy(struct value *hash, struct job *job)
{
    hashtable_destroy(table_of(hash), job);
}

static bool adopt_pages(struct heap *heap, struct object *object)
{
    (void)heap;
    struct hashtable *table = &((struct hash_object *)object)->table;
    return hashtable_adopt(table) && hashtable_count(table) > 0;
}

static struct object *adopt(struct value_space *space, uint8_t encoding, uint32_t id)
{
    struct hash_object empty = {{id}, hashtable_empty(space->heap, id)};
    return encoding == HASH_TABLE ? object_adopt(space->heap, &empty, sizeof empty, adopt_pages) : NULL;
}

static size_t footprint(const struct value *hash)
{
    return sizeof(struct hash_object) + hashtable_footprint(table_of(hash));
}

static size_t rough_footprint(const struct value *hash)
{
    return page_tree_rough_footprint(&table_of(hash)->tree, table_of(hash)->overflow_bytes);
}

static void prefetch(const struct value_space *space, const struct object *const *objects,
                     const struct slice *fields, size_t count)
{
    (void)space;
    const struct hashtable *tables[VALUE_PREFETCH_BATCH] = {0};
    for (size_t i = 0; i < count; i++) {
        tables[i] = &((const struct hash_object *)objects[i])->table;
        if (hashtable_count(tables[i]) == 0)
            return;
    }
    hashtable_prefetch_each(tables, fields, count);
}

static void walk_elements(const struct value *hash, struct element_walk *walk)
{
    struct hash_iterator iterator;
    hash_iterate(hash, &iterator);
    struct hashtable_entry entry;
    for (uint64_t rank = 0; walk->left > 0 && hash_next(&iterator, &entry); rank++, job_spend(walk->job, 1))
        if (rank >= walk->skipped)
            element_walk_deliver(walk, (struct element){.bytes = entry.key, .value = entry.value});
}

static bool add_element(struct value *hash, const struct element *element, struct job *job)
{
    (void)job;
    return hash_set(hash, element->bytes, element->value);
}

static bool find_element(const struct value *hash, struct element *element, struct text_room *room)
{
    return hash_get(hash, element->bytes, room ? &element->value : NULL, room);
}

const struct value_class hash_class = {
    .name = "hash",
    .count = hash_count,
    .encoding_name = encoding_name,
    .flat_valid = flat_valid,
    .check = check,
    .compact = &shared_hash_class,
    .walk = walk_elements,
    .add = add_element,
    .payload = PAYLOAD_VALUE,
    .find = find_element,
    .remove = hash_remove,
    .copy = copy,
    .freeze = freeze,
    .destroy = destroy,
    .adopt = adopt,
    .footprint = footprint,
    .rough_footprint = rough_footprint,
    .prefetch = prefetch,
};
