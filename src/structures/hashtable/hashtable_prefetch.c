#include "structures/hashtable/hashtable_prefetch_internal.h"

#include "structures/hashtable/hashtable_draft_internal.h"

enum {
    PREFETCHED_VALUE_SIZE = 768,
    PREFETCH_STEP = 4 * CACHE_LINE,
};

void prefetch_extent(struct page_extent extent)
{
    const uint8_t *start = extent.start;
    for (size_t at = 0; at < MIN(extent.size, HASHTABLE_PAGE_SIZE); at += PREFETCH_STEP) {
#pragma GCC unroll 4
        for (size_t line = 0; line < PREFETCH_STEP; line += CACHE_LINE)
            prefetch_line(start + at + line);
    }
}

void prefetch_page(const struct hashtable *table, const struct page *page, size_t count)
{
    struct hashtable_shape shape = table->shape;
    size_t size = shape.hashes_start + count * (sizeof(uint32_t) + shape.end_size + shape.cell_size);
    prefetch_extent((struct page_extent){page, sizeof *page + size});
}

/* Some processors drop a prefetch while many others are under way, but none drops a load. */
static inline void load_lines(struct slice bytes)
{
    const volatile uint8_t *data = bytes.data;
    for (size_t at = 0; at < bytes.size; at += CACHE_LINE)
        (void)data[at];
    if (bytes.size > 0)
        (void)data[bytes.size - 1];
}

static void prefetch_values(const struct heap *heap, const uint8_t *const *ids, size_t count)
{
    const struct page *pages[PAGE_TREE_BATCH];
    for (size_t i = 0; i < count; i++) {
        pages[i] = heap_object(heap, load_u32(ids[i]));
        prefetch_line(pages[i]);
    }
    for (size_t i = 0; i < count; i++)
        load_lines(slice_of(pages[i]->bytes, MIN(pages[i]->size, PREFETCHED_VALUE_SIZE)));
}

/* An entry whose end was asked for. */
struct awaited_end {
    const uint16_t *ends;
    const uint8_t *data;
    size_t index;
    const uint8_t **cell; /* where to tell */
};

static void prefetch_cells(const struct heap *heap, const struct awaited_end *entries, size_t count)
{
    const uint8_t *ids[PAGE_TREE_BATCH];
    struct slice long_cells[PAGE_TREE_BATCH];
    size_t overflowing = 0, long_count = 0;
    for (const struct awaited_end *entry = entries; entry < entries + count; entry++) {
        size_t index = entry->index, end = entry->ends[index];
        size_t start = index ? entry->ends[index - 1] & HASHTABLE_END_OFFSET : 0;
        const uint8_t *past = entry->data + (end & HASHTABLE_END_OFFSET);
        prefetch_line(entry->data + start);
        prefetch_line(past - 1);
        *entry->cell = entry->data + start;
        if (past - *entry->cell > CACHE_LINE + 1)
            long_cells[long_count++] = slice_of(*entry->cell, (size_t)(past - *entry->cell));
        if (end & HASHTABLE_VALUE_OVERFLOWS) {
            *entry->cell = NULL;
            ids[overflowing++] = past - sizeof(uint32_t);
        }
    }
    for (size_t i = 0; i < long_count; i++)
        load_lines(long_cells[i]);
    if (overflowing > 0)
        prefetch_values(heap, ids, overflowing);
}

static inline void note_absent(struct heap *heap, struct slice key, uint32_t hash)
{
    heap->last_absent_key = (heap->last_absent_key + 1U) % HEAP_ABSENT_KEYS;
    struct absent_key *absent = &heap->absent_keys[heap->last_absent_key];
    absent->hash = hash;
    absent->size = key.size <= sizeof absent->bytes ? (uint8_t)key.size : 0;
    short_copy(absent->bytes, slice_of(key.data, absent->size));
}

/* Each round asks for the lines that the next one reads: the hashes, the ends, the cells, and the start of
 * the values that are out of line. */
static void prefetch_each(const struct hashtable *const *tables, const struct slice *keys, size_t count,
                          struct hashtable_guesses *guesses)
{
    if (count == 0)
        return;
    struct heap *heap = tables[0]->heap;
    const struct page_tree *trees[PAGE_TREE_BATCH] = {0};
    uint64_t *hashes = guesses->hashes;
    for (size_t i = 0; i < count; i++) {
        trees[i] = &tables[i]->tree;
        hashes[i] = hashtable_hash(heap, keys[i]);
    }
    struct page_tree_range ranges[PAGE_TREE_BATCH];
    size_t indexes[PAGE_TREE_BATCH];
    page_tree_lookup_batch(trees, hashes, count, ranges);
    for (size_t i = 0; i < count; i++) {
        indexes[i] = guess_index(ranges[i], (uint32_t)hashes[i]);
        prefetch_hashes(tables[i], ranges[i].page, indexes[i]);
    }
    bool leaves_hints = heap_has_hints(heap);
    struct awaited_end awaited[PAGE_TREE_BATCH];
    size_t waiting = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t hash = (uint32_t)hashes[i];
        struct hashtable_layout layout = hashtable_layout_of(heap, ranges[i].page);
        size_t found = hashtable_layout_search(&layout, hash, indexes[i]);
        const struct page *next = ranges[i + 1 < count ? i + 1 : i].page;
        /* Whether the hash is there does not decide which lines to ask for: a needless one costs little. */
        size_t index = MIN(found, layout.count - 1);
        if (leaves_hints) {
            if (layout.hashes[index] != hash)
                note_absent(heap, keys[i], hash);
            *heap_hint_for(heap, keys[i]) = (struct prefetch_hint){heap->table_changes + 1,
                                                                   {ranges[i].page},
                                                                   tables[i],
                                                                   hash,
                                                                   (uint16_t)found,
                                                                   heap->last_absent_key,
                                                                   {next, sizeof *next + next->size}};
        }
        if (layout.ends) {
            prefetch_line(layout.ends + index);
            awaited[waiting++] = (struct awaited_end){layout.ends, layout.data, index, &guesses->cells[i]};
        } else {
            guesses->cells[i] = layout.data + index * layout.stride;
            prefetch_line(guesses->cells[i]);
            prefetch_line(guesses->cells[i] + layout.stride - 1);
        }
    }
    prefetch_cells(heap, awaited, waiting);
}

void hashtable_prefetch_each(const struct hashtable *const *tables, const struct slice *keys, size_t count)
{
    struct hashtable_guesses guesses;
    prefetch_each(tables, keys, count, &guesses);
}

void hashtable_prefetch_keys(const struct hashtable *table, const struct slice *keys, size_t count,
                             struct hashtable_guesses *guesses)
{
    const struct hashtable *tables[PAGE_TREE_BATCH];
    for (size_t i = 0; i < PAGE_TREE_BATCH; i++)
        tables[i] = table;
    prefetch_each(tables, keys, count, guesses);
}
