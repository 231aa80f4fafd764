#include "types/hash/sectioned_hash_internal.h"

#include <xxhash.h>

enum {
    /* The count comes first, and then where each section ends. */
    HEADER_SIZE = (1 + SECTION_COUNT) * sizeof(uint16_t),
    /* Each change copies the value whole. */
    MOST_FIELDS = 512,
    MOST_BYTES = 24 * KIB,
};

static size_t end_at(size_t index)
{
    return (1 + index) * sizeof(uint16_t);
}

/* `index` may be SECTION_COUNT. */
static size_t start_of(struct slice flat, size_t index)
{
    return index ? load_u16(flat.data + end_at(index - 1)) : HEADER_SIZE;
}

/* The hash has no key: whoever crowds one section only makes the value a table sooner. */
static size_t index_for(struct slice field)
{
    return XXH3_64bits(field.data, field.size) % SECTION_COUNT;
}

struct value sectioned_hash_create(struct value_space *space)
{
    uint8_t header[HEADER_SIZE] = {0};
    for (size_t i = 0; i < SECTION_COUNT; i++)
        store_u16(header + end_at(i), HEADER_SIZE);
    struct value hash = value_empty(space, VALUE_HASH);
    value_set_flat(&hash, HASH_SECTIONED, slice_of(header, sizeof header));
    return hash;
}

size_t sectioned_hash_count(const struct value *hash)
{
    return load_u16(hash->flat.data);
}

struct value section_at(const struct value *hash, size_t index)
{
    size_t start = start_of(hash->flat, index);
    return (struct value){.type = VALUE_HASH,
                          .flat = slice_of(hash->flat.data + start, start_of(hash->flat, index + 1) - start)};
}

struct value section_for(const struct value *hash, struct slice field)
{
    return section_at(hash, index_for(field));
}

static void replace_section(struct value *hash, size_t index, struct slice section, size_t count)
{
    size_t start = start_of(hash->flat, index), old_size = start_of(hash->flat, index + 1) - start;
    uint8_t *bytes = value_splice(hash, start, old_size, section.size);
    slice_copy(bytes + start, section);
    store_u16(bytes, (uint16_t)count);
    for (size_t i = index; i < SECTION_COUNT; i++)
        store_u16(bytes + end_at(i), (uint16_t)(load_u16(bytes + end_at(i)) + section.size - old_size));
}

enum flat_outcome sectioned_hash_set(struct value *hash, struct slice field, struct slice value)
{
    size_t index = index_for(field);
    struct value section = section_at(hash, index);
    size_t other_bytes = hash->flat.size - section.flat.size;
    enum flat_outcome outcome = flat_hash_set(&section, field, value);
    size_t count = sectioned_hash_count(hash) + (outcome == FLAT_ADDED);
    if (count > MOST_FIELDS || other_bytes + section.flat.size > MOST_BYTES)
        outcome = FLAT_FULL;
    if (outcome == FLAT_ADDED || outcome == FLAT_REPLACED)
        replace_section(hash, index, section.flat, count);
    buffer_free(&section.storage);
    return outcome;
}

bool sectioned_hash_remove(struct value *hash, struct slice field)
{
    size_t index = index_for(field);
    struct value section = section_at(hash, index);
    if (!flat_hash_remove(&section, field))
        return false;
    replace_section(hash, index, section.flat, sectioned_hash_count(hash) - 1);
    buffer_free(&section.storage);
    return true;
}

/* It may have no fields. */
static bool is_well_formed(struct slice flat)
{
    if (flat.size < HEADER_SIZE || flat.size > MOST_BYTES || start_of(flat, SECTION_COUNT) != flat.size)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        size_t start = start_of(flat, i), end = start_of(flat, i + 1);
        if (end < start || end > flat.size ||
            (end > start && !flat_hash_valid(slice_of(flat.data + start, end - start))))
            return false;
        count += end > start ? flat.data[start] : 0;
    }
    return count == load_u16(flat.data) && count <= MOST_FIELDS;
}

bool sectioned_hash_valid(struct slice flat)
{
    return is_well_formed(flat) && load_u16(flat.data) > 0;
}

const char *sectioned_hash_check(const struct value *hash)
{
    if (!is_well_formed(hash->flat))
        return "a sectioned hash is malformed";
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        struct value section = section_at(hash, i);
        const char *fault = flat_hash_check(&section);
        if (fault)
            return fault;
        struct flat_iterator iterator;
        struct text_room room;
        flat_hash_iterate(&section, 0, &iterator);
        for (struct hashtable_entry entry; flat_hash_next(&iterator, &entry, &room);)
            if (index_for(entry.key) != i)
                return "a field is in the wrong section";
    }
    return NULL;
}
