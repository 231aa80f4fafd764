#include "structures/hashtable/hashtable_page.h"

#include "structures/hashtable/hashtable_draft_internal.h"
#include "structures/text/quick_packing.h"

struct hashtable_cell hashtable_cell_of_key(struct slice key, struct text_room *room)
{
    /* Unpacking would slow a scan of short keys by half, and the page's prefix saves most of what packing
     * could. So it is for the likes of UUIDs and digests. */
    enum {
        SHORTEST_PACKED = 24,
        LEAST_SAVING = 14
    };
    struct slice packed;
    if (key.size >= SHORTEST_PACKED && text_pack_if_it_pays(key, room, &packed) &&
        packed.size + LEAST_SAVING <= key.size)
        return (struct hashtable_cell){.key = packed, .is_packed = true};
    return (struct hashtable_cell){.key = key};
}

NOT_INLINED bool hashtable_whole_key_is(const struct hashtable_layout *layout, size_t index, struct slice key)
{
    struct text_room room;
    struct hashtable_cell cell = hashtable_layout_cell(layout, index);
    return (cell.is_packed && packed_spells_uuid(layout->prefix, cell.key, key)) ||
           short_slice_equal(hashtable_cell_key(layout, cell, &room), key);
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
    if (start == end || layout->data[start] % HASHTABLE_PACKED_MARK >= end - start)
        return false;
    struct hashtable_cell cell = hashtable_layout_cell(layout, index);
    bool key_overflows = cell.overflows & HASHTABLE_KEY_OVERFLOWS;
    bool value_overflows = cell.overflows & HASHTABLE_VALUE_OVERFLOWS;
    *overflow_count += hashtable_overflow_count(cell.overflows);
    return (key_overflows
                ? cell.key.size == sizeof(uint32_t) && !cell.is_packed
                : layout->prefix.size + cell.key.size <=
                      (cell.is_packed ? UINT8_MAX - HASHTABLE_PACKED_MARK : HASHTABLE_INLINE_KEY)) &&
           (value_overflows ? cell.value.size == sizeof(uint32_t)
                            : cell.value.size <= HASHTABLE_INLINE_VALUE);
}

bool hashtable_page_valid(const struct page *page)
{
    if (page->size < sizeof(struct hashtable_header))
        return false;
    const struct hashtable_header *header = hashtable_header_of(page);
    size_t data_start = hashtable_data_start(header);
    if (header->count == 0 || header->count > HASHTABLE_PAGE_ENTRIES ||
        header->prefix_size > HASHTABLE_MAX_PREFIX || data_start > page->size)
        return false;
    struct hashtable_layout layout = hashtable_layout_of(NULL, page);
    size_t data_size = page->size - data_start;
    if (data_size > HASHTABLE_END_OFFSET || hashtable_layout_offset(&layout, layout.count) != data_size)
        return false;
    size_t overflow_count = 0;
    for (size_t i = 0; i < layout.count; i++)
        if (!cell_valid(&layout, i, data_size, &overflow_count))
            return false;
    return overflow_count == header->overflow_count && hashes_valid(&layout);
}
