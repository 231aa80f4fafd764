/* A small table of keys, for what one piece of work knows about those that it uses. It only grows. All zeros
 * is an empty one. */
#pragma once

#include "base/arena.h"

struct key_slot {
    struct slice key; /* the table's own copy */
    void *data;
    uint32_t hash;
    uint8_t database;
    bool is_used;
    uint8_t mark;
};

struct key_table {
    struct key_slot *slots; /* `capacity` of them, in no order */
    size_t capacity;
    size_t count;
    struct arena keys;
};

/* A key, with the hash by which the keyspace knows it. */
struct hashed_key {
    unsigned database;
    struct slice key;
    uint32_t hash;
};

/* NULL if it is not there. A slot stays in place until the next key is added. */
struct key_slot *key_table_find(const struct key_table *table, struct hashed_key key);
/* Finds it, or adds it with no data and a mark of 0. */
struct key_slot *key_table_add(struct key_table *table, struct hashed_key key);
/* Leaves it empty. */
void key_table_free(struct key_table *table);

#define FOR_EACH_KEY_SLOT(slot, table)                                                                       \
    for (size_t index_ = 0; index_ < (table)->capacity; index_++)                                            \
        for (struct key_slot * (slot) = &(table)->slots[index_]; (slot) && (slot)->is_used; (slot) = NULL)
