#include "structures/hashtable/hashtable_page.h"

#include "structures/hashtable/hashtable_draft.h"

void hashtable_view_entry(const struct hashtable_view *view, size_t index, struct hashtable_entry *entry)
{
    struct hashtable_cell cell = hashtable_view_cell(view, index);
    entry->hash = view->hashes[index];
    entry->value = hashtable_cell_value(view->heap, cell);
    if (cell.blobs & HASHTABLE_KEY_IS_BLOB) {
        entry->key = blob_bytes(view->heap, load_u32(cell.key.data));
    } else if (view->prefix.size == 0) {
        entry->key = cell.key;
    } else {
        short_copy(short_copy(entry->room, view->prefix), cell.key);
        entry->key = slice_of(entry->room, view->prefix.size + cell.key.size);
    }
}

bool hashtable_view_keys_equal(const struct hashtable_view *view, size_t index,
                               const struct hashtable_view *other, size_t other_index)
{
    struct hashtable_cell a = hashtable_view_cell(view, index);
    struct hashtable_cell b = hashtable_view_cell(other, other_index);
    if (view->prefix.size == other->prefix.size && !((a.blobs | b.blobs) & HASHTABLE_KEY_IS_BLOB))
        return a.key.size == b.key.size && short_equal(a.key.data, b.key.data, a.key.size) &&
               short_equal(view->prefix.data, other->prefix.data, view->prefix.size);
    struct hashtable_entry entry;
    hashtable_view_entry(other, other_index, &entry);
    return hashtable_view_key_is(view, index, entry.key);
}

size_t hashtable_bisect(const uint32_t *hashes, size_t count, uint32_t hash)
{
    const uint32_t *base = hashes;
    while (count > 1) {
        size_t half = count / 2;
        base += base[half - 1] < hash ? half : 0;
        count -= half;
    }
    return (size_t)(base - hashes) + (count > 0 && *base < hash);
}

static bool hashes_valid(const struct hashtable_view *view)
{
    unsigned faults = 0;
    for (size_t i = 1; i < view->count; i++)
        faults |= view->hashes[i - 1] > view->hashes[i];
    for (size_t i = HASHTABLE_MAX_COLLISIONS; i < view->count; i++)
        faults |= view->hashes[i - HASHTABLE_MAX_COLLISIONS] == view->hashes[i];
    return !faults;
}

static bool cell_valid(const struct hashtable_view *view, size_t index, size_t data_size, size_t *blob_count)
{
    size_t start = hashtable_view_offset(view, index);
    size_t end = hashtable_view_offset(view, index + 1);
    if (start > end || end > data_size)
        return false;
    if (view->has_values && (start == end || view->data[start] >= end - start))
        return false;
    struct hashtable_cell cell = hashtable_view_cell(view, index);
    bool key_is_blob = cell.blobs & HASHTABLE_KEY_IS_BLOB;
    bool value_is_blob = cell.blobs & HASHTABLE_VALUE_IS_BLOB;
    *blob_count += hashtable_blobs_in(cell.blobs);
    return (key_is_blob ? cell.key.size == sizeof(uint32_t)
                        : view->prefix.size + cell.key.size <= HASHTABLE_INLINE_KEY) &&
           (value_is_blob ? cell.value.size == sizeof(uint32_t) : cell.value.size <= HASHTABLE_INLINE_VALUE);
}

bool hashtable_page_valid(const struct page *page)
{
    if (page->size < sizeof(struct hashtable_header))
        return false;
    const struct hashtable_header *header = hashtable_header_of(page);
    bool uniform = header->flags & HASHTABLE_UNIFORM;
    size_t data_start = hashtable_data_start(header);
    if (header->count == 0 || header->count > HASHTABLE_PAGE_ENTRIES ||
        header->prefix_size > HASHTABLE_MAX_PREFIX || (!uniform && header->stride != 0) ||
        (header->flags & ~(HASHTABLE_HAS_VALUES | HASHTABLE_UNIFORM)) || data_start > page->size)
        return false;
    struct hashtable_view view = hashtable_view_of(NULL, page);
    size_t data_size = page->size - data_start;
    if (data_size > HASHTABLE_END_OFFSET || hashtable_view_offset(&view, view.count) != data_size)
        return false;
    /* Bare keys of one size are all as valid as the first. */
    size_t distinct = uniform && !view.has_values ? 1 : view.count;
    size_t blob_count = 0;
    for (size_t i = 0; i < distinct; i++)
        if (!cell_valid(&view, i, data_size, &blob_count))
            return false;
    return blob_count == header->blob_count && hashes_valid(&view);
}
