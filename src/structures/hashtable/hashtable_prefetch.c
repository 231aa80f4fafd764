#include "structures/hashtable/hashtable_prefetch.h"

#include "structures/hashtable/hashtable_draft.h"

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
void hashtable_prefetch_each(const struct hashtable *const *tables, const struct slice *keys, size_t count)
{
    const struct directory *directories[DIRECTORY_BATCH] = {0};
    uint64_t hashes[DIRECTORY_BATCH] = {0};
    for (size_t i = 0; i < count; i++) {
        directories[i] = &tables[i]->directory;
        hashes[i] = hashtable_hash(tables[i]->heap, keys[i]);
    }
    struct directory_range ranges[DIRECTORY_BATCH];
    size_t indexes[DIRECTORY_BATCH];
    directory_lookup_batch(directories, hashes, count, ranges);
    for (size_t i = 0; i < count; i++) {
        indexes[i] = guess_index(ranges[i], (uint32_t)hashes[i]);
        prefetch_hashes(tables[i], ranges[i].page, indexes[i]);
    }
    size_t waiting = 0;
    for (size_t i = 0; i < count; i++) {
        struct hashtable_view view = hashtable_view_of(tables[i]->heap, ranges[i].page);
        size_t found = hashtable_view_search(&view, (uint32_t)hashes[i], indexes[i]);
        *prefetch_hint_of(tables[i], (uint32_t)hashes[i]) = (struct prefetch_hint){
            tables[i]->heap->table_changes, ranges[i].page, tables[i], (uint32_t)hashes[i], (uint32_t)found};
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
        struct hashtable_view view = hashtable_view_of(tables[0]->heap, ranges[i].page);
        prefetch_exact_cell(&view, indexes[i]);
    }
}

void hashtable_prefetch_keys(const struct hashtable *table, const struct slice *keys, size_t count)
{
    /* A table with one leaf is in the cache soon enough. */
    if (table->directory.height <= 1)
        return;
    const struct hashtable *tables[DIRECTORY_BATCH];
    for (size_t i = 0; i < DIRECTORY_BATCH; i++)
        tables[i] = table;
    for (size_t done = 0; done < count; done += DIRECTORY_BATCH)
        hashtable_prefetch_each(tables, keys + done, MIN(count - done, DIRECTORY_BATCH));
}
