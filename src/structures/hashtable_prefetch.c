#include "structures/hashtable_prefetch.h"

#include "structures/hashtable_draft.h"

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
static void prefetch_batch(const struct hashtable *table, const uint64_t *hashes, size_t count)
{
    struct directory_range ranges[DIRECTORY_BATCH];
    size_t indexes[DIRECTORY_BATCH];
    directory_lookup_batch(&table->directory, hashes, count, ranges);
    for (size_t i = 0; i < count; i++) {
        indexes[i] = guess_index(ranges[i], (uint32_t)hashes[i]);
        prefetch_hashes(table, ranges[i].page, indexes[i]);
    }
    size_t waiting = 0;
    for (size_t i = 0; i < count; i++) {
        struct hashtable_view view = hashtable_view_of(table->heap, ranges[i].page);
        size_t found = hashtable_view_search(&view, (uint32_t)hashes[i], indexes[i]);
        *sighting_of(table, (uint32_t)hashes[i]) = (struct sighting){
            table->heap->table_changes, ranges[i].page, table, (uint32_t)hashes[i], (uint32_t)found};
        /* Whether the hash is there is not asked: a mispredicted branch costs more than a needless line. */
        size_t index = MIN(found, view.count - 1);
        if (view.ends) {
            prefetch_line(view.ends + index);
            ranges[waiting].page = ranges[i].page;
            indexes[waiting++] = index;
        } else {
            prefetch_exact_cell(&view, index);
        }
    }
    for (size_t i = 0; i < waiting; i++) {
        struct hashtable_view view = hashtable_view_of(table->heap, ranges[i].page);
        prefetch_exact_cell(&view, indexes[i]);
    }
}

void hashtable_prefetch_keys(const struct hashtable *table, const struct slice *keys, size_t count)
{
    /* A table with one leaf is in the cache soon enough. */
    if (table->directory.height <= 1)
        return;
    for (size_t done = 0; done < count; done += DIRECTORY_BATCH) {
        uint64_t hashes[DIRECTORY_BATCH];
        size_t batch = MIN(count - done, DIRECTORY_BATCH);
        for (size_t i = 0; i < batch; i++)
            hashes[i] = hashtable_hash(table->heap, keys[done + i]);
        prefetch_batch(table, hashes, batch);
    }
}
