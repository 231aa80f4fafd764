#include "structures/hashtable/hashtable_prefetch_internal.h"

#include "structures/hashtable/hashtable_draft_internal.h"

enum {
    PREFETCHED_VALUE_SIZE = 768
};

void prefetch_page(const struct hashtable *table, const struct page *page, size_t count)
{
    struct hashtable_shape shape = table->shape;
    size_t size = shape.hashes_start + count * (sizeof(uint32_t) + shape.end_size + shape.cell_size);
    for (size_t at = 0; at < MIN(size, HASHTABLE_PAGE_SIZE) + CACHE_LINE; at += CACHE_LINE)
        prefetch_line((const uint8_t *)page + at);
}

static void prefetch_exact_cell(const struct hashtable_layout *layout, size_t index)
{
    prefetch_line(layout->data + hashtable_layout_offset(layout, index));
    prefetch_line(layout->data + hashtable_layout_offset(layout, index + 1) - 1);
}

/* For entries whose ends were asked for. */
static void prefetch_cells(const struct heap *heap, const struct page_tree_range *ranges,
                           const size_t *indexes, size_t count)
{
    const uint8_t *ids[PAGE_TREE_BATCH];
    size_t overflowing = 0;
    for (size_t i = 0; i < count; i++) {
        struct hashtable_layout layout = hashtable_layout_of(heap, ranges[i].page);
        prefetch_exact_cell(&layout, indexes[i]);
        if (layout.ends[indexes[i]] & HASHTABLE_VALUE_OVERFLOWS)
            ids[overflowing++] =
                layout.data + hashtable_layout_offset(&layout, indexes[i] + 1) - sizeof(uint32_t);
    }
    const struct page *pages[PAGE_TREE_BATCH];
    for (size_t i = 0; i < overflowing; i++) {
        pages[i] = heap_object(heap, load_u32(ids[i]));
        prefetch_line(pages[i]);
    }
    for (size_t i = 0; i < overflowing; i++)
        for (size_t at = 0; at < MIN(pages[i]->size, PREFETCHED_VALUE_SIZE) + CACHE_LINE; at += CACHE_LINE)
            prefetch_line(pages[i]->bytes + at);
}

/* Each round asks for the lines that the next one reads: the hashes, the ends, the cells, and the start of
 * the values that are out of line. */
static void prefetch_each(const struct hashtable *const *tables, const struct slice *keys, size_t count,
                          uint64_t *hashes)
{
    const struct page_tree *trees[PAGE_TREE_BATCH] = {0};
    for (size_t i = 0; i < count; i++) {
        trees[i] = &tables[i]->tree;
        hashes[i] = hashtable_hash(tables[i]->heap, keys[i]);
    }
    struct page_tree_range ranges[PAGE_TREE_BATCH];
    size_t indexes[PAGE_TREE_BATCH];
    page_tree_lookup_batch(trees, hashes, count, ranges);
    for (size_t i = 0; i < count; i++) {
        indexes[i] = guess_index(ranges[i], (uint32_t)hashes[i]);
        prefetch_hashes(tables[i], ranges[i].page, indexes[i]);
    }
    bool leaves_hints = count > 0 && heap_has_hints(tables[0]->heap);
    size_t waiting = 0;
    for (size_t i = 0; i < count; i++) {
        struct hashtable_layout layout = hashtable_layout_of(tables[i]->heap, ranges[i].page);
        size_t found = hashtable_layout_search(&layout, (uint32_t)hashes[i], indexes[i]);
        if (leaves_hints)
            *heap_hint_for(tables[i]->heap, keys[i]) =
                (struct prefetch_hint){tables[i]->heap->table_changes + 1,
                                       {ranges[i].page},
                                       tables[i],
                                       (uint32_t)hashes[i],
                                       (uint32_t)found};
        /* Whether the hash is there is not asked: a mispredicted branch costs more than a needless line. */
        size_t index = MIN(found, layout.count - 1);
        if (layout.ends) {
            prefetch_line(layout.ends + index);
            ranges[waiting].page = ranges[i].page;
            indexes[waiting++] = index;
        } else {
            prefetch_exact_cell(&layout, index);
        }
    }
    if (waiting > 0)
        prefetch_cells(tables[0]->heap, ranges, indexes, waiting);
}

void hashtable_prefetch_each(const struct hashtable *const *tables, const struct slice *keys, size_t count)
{
    uint64_t hashes[PAGE_TREE_BATCH] = {0};
    prefetch_each(tables, keys, count, hashes);
}

void hashtable_prefetch_keys(const struct hashtable *table, const struct slice *keys, size_t count,
                             uint64_t *hashes)
{
    const struct hashtable *tables[PAGE_TREE_BATCH];
    for (size_t i = 0; i < PAGE_TREE_BATCH; i++)
        tables[i] = table;
    prefetch_each(tables, keys, count, hashes);
}
