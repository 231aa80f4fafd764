#include "engine/keyspace/key_table.h"

#include "base/macros.h"
#include "base/memory.h"

enum {
    LEAST_CAPACITY = 8
};

/* The key's slot, or the unused one where it belongs. */
static struct key_slot *probe(const struct key_table *table, struct hashed_key key)
{
    for (size_t at = key.hash + key.database;; at++) {
        struct key_slot *slot = &table->slots[at & (table->capacity - 1)];
        if (!slot->is_used ||
            (slot->hash == key.hash && slot->database == key.database && slice_equal(slot->key, key.key)))
            return slot;
    }
}

struct key_slot *key_table_find(const struct key_table *table, struct hashed_key key)
{
    struct key_slot *slot = table->count ? probe(table, key) : NULL;
    return slot && slot->is_used ? slot : NULL;
}

static void grow(struct key_table *table)
{
    struct key_table old = *table;
    table->capacity = MAX(2 * old.capacity, LEAST_CAPACITY);
    table->slots = memory_zeroed(table->capacity, sizeof *table->slots);
    FOR_EACH_KEY_SLOT (slot, &old)
        *probe(table, (struct hashed_key){slot->database, slot->key, slot->hash}) = *slot;
    memory_free(old.slots);
}

struct key_slot *key_table_add(struct key_table *table, struct hashed_key key)
{
    if (4 * table->count >= 3 * table->capacity)
        grow(table);
    struct key_slot *slot = probe(table, key);
    if (!slot->is_used) {
        *slot = (struct key_slot){arena_copy(&table->keys, key.key), .hash = key.hash,
                                  .database = (uint8_t)key.database, .is_used = true};
        table->count++;
    }
    return slot;
}

void key_table_free(struct key_table *table)
{
    memory_free(table->slots);
    arena_free(&table->keys);
    *table = (struct key_table){0};
}
