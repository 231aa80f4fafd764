#include "structures/hashtable_prefetch.h"

#include "structures/hashtable_draft.h"

enum {
    BATCH = 32
};

void prefetch_page(const struct hashtable *table, const struct page *page, size_t count)
{
    struct hashtable_shape shape = table->shape;
    size_t size = shape.hashes_start + count * (sizeof(uint32_t) + shape.end_size + shape.cell_size);
    for (size_t at = 0; at < MIN(size, HASHTABLE_PAGE_SIZE) + CACHE_LINE; at += CACHE_LINE)
        prefetch_line((const uint8_t *)page + at);
}

static void prefetch_exact_cell(const struct hashtable_view *view, size_t index)
{
    prefetch_line(view->data + hashtable_view_offset(view, index));
    prefetch_line(view->data + hashtable_view_offset(view, index + 1) - 1);
}

/* Each round asks for the lines that the next one reads: the hashes, the ends, the cells. */
static void prefetch_batch(const struct hashtable *table, const uint32_t *hashes, size_t count)
{
    const struct page *pages[BATCH];
    size_t indexes[BATCH];
    for (size_t i = 0; i < count; i++) {
        struct directory_range range = directory_lookup(&table->directory, hashes[i]);
        pages[i] = range.page;
        indexes[i] = guess_index(range, hashes[i]);
        prefetch_hashes(table, range.page, indexes[i]);
    }
    size_t waiting = 0;
    for (size_t i = 0; i < count; i++) {
        struct hashtable_view view = hashtable_view_of(table->heap, pages[i]);
        size_t index = hashtable_view_search(&view, hashes[i], indexes[i]);
        if (index == view.count || view.hashes[index] != hashes[i])
            continue;
        if (view.ends) {
            prefetch_line(view.ends + index);
            pages[waiting] = pages[i];
            indexes[waiting++] = index;
        } else {
            prefetch_exact_cell(&view, index);
        }
    }
    for (size_t i = 0; i < waiting; i++) {
        struct hashtable_view view = hashtable_view_of(table->heap, pages[i]);
        prefetch_exact_cell(&view, indexes[i]);
    }
}

/* A table this small is in the cache soon enough. */
static bool is_small(const struct hashtable *table)
{
    return table->directory.height <= 1;
}

void hashtable_prefetch(const struct hashtable *table, const uint32_t *hashes, size_t count)
{
    for (size_t done = 0; done < count && !is_small(table); done += BATCH)
        prefetch_batch(table, hashes + done, MIN(count - done, BATCH));
}

void hashtable_prefetch_keys(const struct hashtable *table, const struct slice *keys, size_t count)
{
    for (size_t done = 0; done < count && !is_small(table); done += BATCH) {
        uint32_t hashes[BATCH];
        size_t batch = MIN(count - done, BATCH);
        for (size_t i = 0; i < batch; i++)
            hashes[i] = hashtable_hash(table->heap, keys[done + i]);
        prefetch_batch(table, hashes, batch);
    }
}
