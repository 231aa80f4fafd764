#include "structures/hashtable/hashtable_page.h"

#include "structures/hashtable/hashtable_draft_internal.h"

void hashtable_layout_entry(const struct hashtable_layout *layout, size_t index,
                            struct hashtable_entry *entry)
{
    struct hashtable_cell cell = hashtable_layout_cell(layout, index);
    entry->hash = layout->hashes[index];
    entry->value = hashtable_cell_value(layout->heap, cell);
    if (cell.overflows & HASHTABLE_KEY_OVERFLOWS) {
        entry->key = overflow_bytes(layout->heap, load_u32(cell.key.data));
    } else if (layout->prefix.size == 0) {
        entry->key = cell.key;
    } else {
        short_copy(short_copy(entry->room, layout->prefix), cell.key);
        entry->key = slice_of(entry->room, layout->prefix.size + cell.key.size);
    }
}

bool hashtable_layout_keys_equal(const struct hashtable_layout *layout, size_t index,
                                 const struct hashtable_layout *other, size_t other_index)
{
    struct hashtable_cell a = hashtable_layout_cell(layout, index);
    struct hashtable_cell b = hashtable_layout_cell(other, other_index);
    if (layout->prefix.size == other->prefix.size && !((a.overflows | b.overflows) & HASHTABLE_KEY_OVERFLOWS))
        return short_slice_equal(a.key, b.key) &&
               short_equal(layout->prefix.data, other->prefix.data, layout->prefix.size);
    struct hashtable_entry entry;
    hashtable_layout_entry(other, other_index, &entry);
    return hashtable_layout_key_is(layout, index, entry.key);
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

static bool hashes_valid(const struct hashtable_layout *layout)
{
    unsigned faults = 0;
    for (size_t i = 1; i < layout->count; i++)
        faults |= layout->hashes[i - 1] > layout->hashes[i];
    for (size_t i = HASHTABLE_MAX_COLLISIONS; i < layout->count; i++)
        faults |= layout->hashes[i - HASHTABLE_MAX_COLLISIONS] == layout->hashes[i];
    return !faults;
}

static bool cell_valid(const struct hashtable_layout *layout, size_t index, size_t data_size,
                       size_t *overflow_count)
{
    size_t start = hashtable_layout_offset(layout, index);
    size_t end = hashtable_layout_offset(layout, index + 1);
    if (start > end || end > data_size)
        return false;
    if (layout->has_values && (start == end || layout->data[start] >= end - start))
        return false;
    struct hashtable_cell cell = hashtable_layout_cell(layout, index);
    bool key_overflows = cell.overflows & HASHTABLE_KEY_OVERFLOWS;
    bool value_overflows = cell.overflows & HASHTABLE_VALUE_OVERFLOWS;
    *overflow_count += hashtable_overflow_count(cell.overflows);
    return (key_overflows ? cell.key.size == sizeof(uint32_t)
                          : layout->prefix.size + cell.key.size <= HASHTABLE_INLINE_KEY) &&
           (value_overflows ? cell.value.size == sizeof(uint32_t)
                            : cell.value.size <= HASHTABLE_INLINE_VALUE);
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
    struct hashtable_layout layout = hashtable_layout_of(NULL, page);
    size_t data_size = page->size - data_start;
    if (data_size > HASHTABLE_END_OFFSET || hashtable_layout_offset(&layout, layout.count) != data_size)
        return false;
    /* Bare keys of one size are all as valid as the first. */
    size_t distinct = uniform && !layout.has_values ? 1 : layout.count;
    size_t overflow_count = 0;
    for (size_t i = 0; i < distinct; i++)
        if (!cell_valid(&layout, i, data_size, &overflow_count))
            return false;
    return overflow_count == header->overflow_count && hashes_valid(&layout);
}
