/* The packed and the paged form of a set, for the files that implement sets. */
#pragma once

#include "structures/integers/intset.h"
#include "types/set/set.h"

/* A packed set is its members in no order, each after one byte of length. */
enum {
    SET_PACKED_COUNT = 128,
    SET_PACKED_MEMBER = 64,
    SET_PACKED_SIZE = 1024,
    /* Whatever the setting says: each change copies a flat value whole. */
    SET_INTSET_MAX_COUNT = 16384,
};

/* Takes the member at `*position`, which is below the size. */
static inline struct slice set_packed_next(struct slice flat, size_t *position)
{
    struct slice member = slice_of(flat.data + *position + 1, flat.data[*position]);
    *position += 1 + member.size;
    return member;
}

static inline void set_intset_keys(struct intset intset, uint64_t *keys)
{
    for (size_t i = 0; i < intset.count; i++)
        keys[i] = integers_key(intset_at(intset, i));
}

/* Every member that spells an integer is in `integers`, and every other in `strings`. */
struct set_table {
    struct object object;
    struct integers integers;
    struct hashtable strings;
};

static inline struct set_table *set_table_of(const struct value *set)
{
    return CONTAINER_OF(set->object, struct set_table, object);
}

static inline struct set_table set_table_empty(struct heap *heap, uint32_t id)
{
    return (struct set_table){{id}, integers_empty(heap, id), hashtable_empty(heap, id, false)};
}

/* Registered, and empty. */
struct set_table *set_table_create(struct heap *heap);
/* Destroys its pages. */
void set_table_clear(struct set_table *table, struct job *job);

/* Makes an owning value of a table that was built in bulk, in the smallest form that holds it. */
struct value set_from_table(struct value_space *space, struct set_table *table);
