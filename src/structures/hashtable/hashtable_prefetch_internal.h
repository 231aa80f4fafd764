/* Asks for the lines of a page before it was read, for the table's own files. The page tree knows the
 * page's range and count, and the table its usual shape, so misses that would follow one another overlap.
 * A wrong guess costs only time. */
#pragma once

#include "base/prefetch.h"
#include "structures/hashtable/hashtable.h"

/* Hashes are spread evenly over a page's range. */
static inline size_t guess_index(struct page_tree_range range, uint32_t hash)
{
    return (hash - range.key) * range.count / (MIN(range.next_key, (uint64_t)UINT32_MAX + 1) - range.key);
}

/* The header, and the hashes around one. */
static inline void prefetch_hashes(const struct hashtable *table, const struct page *page, size_t index)
{
    const uint8_t *hash = page->bytes + table->shape.hashes_start + index * sizeof(uint32_t);
    prefetch_line(page->bytes);
    prefetch_line(hash - CACHE_LINE / 2);
    prefetch_line(hash + CACHE_LINE / 2);
}

/* The end of an entry of a page with `count`, and the cells around it. */
static inline void prefetch_cell(const struct hashtable *table, const struct page *page, size_t count,
                                 size_t index)
{
    struct hashtable_shape shape = table->shape;
    const uint8_t *ends = page->bytes + shape.hashes_start + count * sizeof(uint32_t);
    const uint8_t *cell = ends + count * shape.end_size + index * shape.cell_size;
    if (shape.end_size)
        prefetch_line(ends + index * shape.end_size);
    prefetch_line(cell);
    prefetch_line(cell - CACHE_LINE);
    prefetch_line(cell + CACHE_LINE);
}

static inline uint64_t *page_changed_at(struct heap *heap, const struct page *page)
{
    return &heap->pages_changed_at[heap_slot_of_address(page, HEAP_PAGE_GROUPS)];
}

/* Whatever moves a page, or adds or removes one of its entries, must call this or heap_void_hints. */
static inline void void_hints_of_page(const struct hashtable *table, const struct page *page)
{
    *page_changed_at(table->heap, page) = ++table->heap->table_changes;
}

/* NULL unless a prefetch on this thread has searched the table for what lay where the key does, and its page
 * is as it was. */
static inline const struct prefetch_hint *fresh_hint(const struct hashtable *table, struct slice key)
{
    struct heap *heap = table->heap;
    if (!heap_has_hints(heap))
        return NULL;
    const struct prefetch_hint *hint = heap_hint_for(heap, key);
    return hint->table == table && hint->good_before > heap->tables_changed_at &&
                   hint->good_before > *page_changed_at(heap, hint->page)
               ? hint
               : NULL;
}

void prefetch_page(const struct hashtable *table, const struct page *page, size_t count);
void prefetch_extent(struct page_extent extent);
