#include "heap/block_table.h"

enum {
    BLOCK_WORK = 16
};

static size_t block_count(size_t capacity)
{
    return howmany(capacity, BLOCK_ITEMS);
}

static size_t block_size(size_t capacity, size_t item_size)
{
    return MIN(capacity, BLOCK_ITEMS) * item_size;
}

static size_t list_size(size_t capacity)
{
    return capacity > BLOCK_ITEMS ? block_count(capacity) * sizeof(void *) : 0;
}

void *block_table_touch(struct block_table *table, struct page_owner owner, size_t index, size_t item_size)
{
    void **block = &table->root;
    if (table->capacity > BLOCK_ITEMS) {
        table->root = node_touch(owner, table->root, list_size(table->capacity));
        block = (void **)table->root + index / BLOCK_ITEMS;
    }
    size_t size = block_size(table->capacity, item_size);
    *block = *block ? node_touch(owner, *block, size) : node_resize(owner, NULL, 0, size);
    return (uint8_t *)*block + index % BLOCK_ITEMS * item_size;
}

static void free_blocks_from(const struct block_table *table, struct page_owner owner, size_t first,
                             size_t item_size, struct job *job)
{
    for (size_t i = first; i < block_count(table->capacity); i++, job_spend(job, BLOCK_WORK))
        node_free(owner, block_table_block(table, i * BLOCK_ITEMS), block_size(table->capacity, item_size));
}

void block_table_resize(struct block_table *table, struct page_owner owner, size_t capacity, size_t item_size)
{
    free_blocks_from(table, owner, block_count(capacity), item_size, NULL);
    void *first = block_table_block(table, 0);
    size_t old_size = block_size(table->capacity, item_size), size = block_size(capacity, item_size);
    if (first && size != old_size)
        first = node_resize(owner, first, old_size, size);
    void **list = table->capacity > BLOCK_ITEMS ? table->root : NULL;
    if (capacity > BLOCK_ITEMS) {
        list = node_resize(owner, list, list_size(table->capacity), list_size(capacity));
        list[0] = first;
        *table = (struct block_table){list, capacity};
    } else {
        node_free(owner, list, list_size(table->capacity));
        *table = (struct block_table){first, capacity};
    }
}

void block_table_clear(struct block_table *table, struct page_owner owner, size_t item_size, struct job *job)
{
    free_blocks_from(table, owner, 0, item_size, job);
    if (table->capacity > BLOCK_ITEMS)
        node_free(owner, table->root, list_size(table->capacity));
    *table = (struct block_table){0};
}

size_t block_table_footprint(const struct block_table *table, size_t item_size)
{
    size_t size = list_size(table->capacity);
    for (size_t index = 0; index < table->capacity; index += BLOCK_ITEMS)
        size += block_table_block(table, index) ? block_size(table->capacity, item_size) : 0;
    return size;
}
