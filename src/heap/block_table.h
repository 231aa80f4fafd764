/* An array that versions (heap/version.h) can share, because a change copies one block of it and the list of
 * blocks. A short one is a single block with no list. A block comes to exist, filled with zeros, when one of
 * its items is touched.
 *
 * Every call is given the same `item_size`. All zeros is a table with no capacity. */
#pragma once

#include "base/threads/job.h"
#include "heap/node.h"

enum {
    BLOCK_ITEMS = 256
};

struct block_table {
    void *root;
    size_t capacity;
};

static inline uint8_t *block_table_block(const struct block_table *table, size_t index)
{
    return table->capacity <= BLOCK_ITEMS ? table->root : ((void **)table->root)[index / BLOCK_ITEMS];
}

/* The item's block must exist. */
static inline void *block_table_at(const struct block_table *table, size_t index, size_t item_size)
{
    return block_table_block(table, index) + index % BLOCK_ITEMS * item_size;
}

/* NULL if the item is past the capacity, or its block does not exist. */
static inline void *block_table_find(const struct block_table *table, size_t index, size_t item_size)
{
    return index < table->capacity && block_table_block(table, index)
               ? block_table_at(table, index, item_size)
               : NULL;
}

/* An item below the capacity, for changing. */
void *block_table_touch(struct block_table *table, struct page_owner owner, size_t index, size_t item_size);
/* Keeps the leading items. The capacity is not 0. */
void block_table_resize(struct block_table *table, struct page_owner owner, size_t capacity,
                        size_t item_size);
void block_table_clear(struct block_table *table, struct page_owner owner, size_t item_size, struct job *job);
/* Bytes of memory. */
size_t block_table_footprint(const struct block_table *table, size_t item_size);
