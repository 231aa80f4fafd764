#include "types/hash/hash.h"

#include "base/memory.h"
#include "base/require.h"
#include "base/work.h"
#include "structures/short_bytes.h"

/* A flat hash is a byte that counts its fields, then each field and its value behind a byte of size; an
 * empty one has no bytes. The limits are those of Redis's listpack. */
enum {
    FLAT_FIELDS = 128,
    FLAT_TEXT = 64,
};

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
    hash->table = hashtable_empty(heap, hash->object.id, true);
    return hash;
}

uint64_t hash_count(const struct value *hash)
{
    if (hash->object)
        return hashtable_count(table_of(hash));
    return hash->flat.size ? hash->flat.data[0] : 0;
}

uint64_t hash_work(const struct value *hash, uint64_t count)
{
    uint64_t size = hash->object ? hashtable_size_estimate(table_of(hash)) : hash->flat.size;
    return count * (HASH_ENTRY_WORK + work_of_bytes(size) / MAX(hash_count(hash), 1));
}

static struct slice text_at(const uint8_t *at)
{
    return slice_of(at + 1, at[0]);
}

static size_t skip_text(struct slice flat, size_t offset)
{
    return offset + 1 + flat.data[offset];
}

/* The offset of the field, or 0 if it is missing. */
static size_t find_flat(struct slice flat, struct slice field)
{
    for (size_t at = 1; at < flat.size; at = skip_text(flat, skip_text(flat, at)))
        if (flat.data[at] == field.size && short_equal(flat.data + at + 1, field.data, field.size))
            return at;
    return 0;
}

bool hash_get(const struct value *hash, struct slice field, struct slice *value)
{
    if (hash->object)
        return hashtable_find(table_of(hash), hashtable_hash(hash->space->heap, field), field, value);
    size_t at = find_flat(hash->flat, field);
    if (at && value)
        *value = text_at(hash->flat.data + skip_text(hash->flat, at));
    return at != 0;
}

static uint8_t *write_text(uint8_t *at, struct slice text)
{
    *at = (uint8_t)text.size;
    return short_copy(at + 1, text);
}

static void append_flat(struct value *hash, struct slice field, struct slice value)
{
    uint64_t count = hash_count(hash);
    size_t size = hash->flat.size;
    size_t start = MAX(size, 1);
    uint8_t *bytes = value_splice(hash, size, 0, start - size + 1 + field.size + 1 + value.size);
    bytes[0] = (uint8_t)(count + 1);
    write_text(write_text(bytes + start, field), value);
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

bool hash_set(struct value *hash, struct slice field, struct slice value)
{
    if (!hash->object && field.size <= FLAT_TEXT && value.size <= FLAT_TEXT) {
        size_t at = find_flat(hash->flat, field);
        if (at) {
            at = skip_text(hash->flat, at);
            write_text(value_splice(hash, at + 1, hash->flat.data[at], value.size) + at, value);
            return false;
        }
        if (hash_count(hash) < FLAT_FIELDS) {
            append_flat(hash, field, value);
            return true;
        }
    }
    if (!hash->object)
        convert_to_table(hash);
    return hashtable_put(table_of(hash), hashtable_hash(hash->space->heap, field), field, value);
}

bool hash_remove(struct value *hash, struct slice field)
{
    if (hash->object)
        return hashtable_remove(table_of(hash), hashtable_hash(hash->space->heap, field), field);
    size_t at = find_flat(hash->flat, field);
    if (!at)
        return false;
    if (hash_count(hash) == 1)
        value_splice(hash, 0, hash->flat.size, 0);
    else
        value_splice(hash, at, skip_text(hash->flat, skip_text(hash->flat, at)) - at, 0)[0]--;
    return true;
}

void hash_iterate(const struct value *hash, struct hash_iterator *iterator)
{
    iterator->paged = hash->object != NULL;
    if (iterator->paged)
        hashtable_iterate(table_of(hash), 0, &iterator->table);
    else
        iterator->flat = hash->flat.size ? slice_of(hash->flat.data + 1, hash->flat.size - 1) : hash->flat;
}

static struct slice take_text(struct slice *rest)
{
    struct slice text = text_at(rest->data);
    *rest = slice_of(text.data + text.size, rest->size - 1 - text.size);
    return text;
}

bool hash_next(struct hash_iterator *iterator, struct hashtable_entry *entry)
{
    if (iterator->paged)
        return hashtable_next(&iterator->table, entry);
    if (iterator->flat.size == 0)
        return false;
    entry->key = take_text(&iterator->flat);
    entry->value = take_text(&iterator->flat);
    return true;
}

void hash_at(const struct value *hash, uint64_t rank, struct hashtable_entry *entry)
{
    REQUIRE(rank < hash_count(hash));
    if (hash->object) {
        hashtable_at(table_of(hash), rank, entry);
        return;
    }
    struct hash_iterator iterator;
    hash_iterate(hash, &iterator);
    for (uint64_t i = 0; i <= rank; i++)
        hash_next(&iterator, entry);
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
    return hash->object ? "hashtable" : "listpack";
}

static bool flat_valid(uint8_t encoding, struct slice flat)
{
    if (encoding != HASH_FLAT || flat.size == 0 || flat.data[0] == 0 || flat.data[0] > FLAT_FIELDS)
        return false;
    size_t at = 1;
    for (size_t texts = 2 * (size_t)flat.data[0]; texts > 0; texts--) {
        if (at >= flat.size || flat.data[at] > FLAT_TEXT)
            return false;
        at = skip_text(flat, at);
    }
    return at == flat.size;
}

static const char *check(const struct value *hash)
{
    if (hash->object)
        return hash->encoding == HASH_TABLE ? hashtable_check(table_of(hash)) : "a hash's encoding is wrong";
    struct slice flat = hash->flat;
    if (flat.size > 0 && !flat_valid(hash->encoding, flat))
        return "a flat hash is malformed";
    for (size_t at = 1; at < flat.size; at = skip_text(flat, skip_text(flat, at)))
        if (find_flat(flat, text_at(flat.data + at)) != at)
            return "a field is there twice";
    return NULL;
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
    struct hash_object empty = {{id}, hashtable_empty(space->heap, id, true)};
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

static bool find_element(const struct value *hash, struct element *element)
{
    return hash_get(hash, element->bytes, &element->value);
}

const struct value_class hash_class = {
    .name = "hash",
    .count = hash_count,
    .encoding_name = encoding_name,
    .flat_valid = flat_valid,
    .check = check,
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
