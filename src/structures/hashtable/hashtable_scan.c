/* Scans by cursor. */
#include "structures/hashtable/hashtable.h"

static inline bool admits(struct hashtable_filter filter, const struct hashtable_layout *layout, size_t index)
{
    struct hashtable_cell cell = hashtable_layout_cell(layout, index);
    if (filter.value_mask &&
        (hashtable_cell_value(layout->heap, cell).data[0] & filter.value_mask) != filter.value_bits)
        return false;
    struct slice prefix = filter.key_prefix;
    if (prefix.size == 0 || (cell.overflows & HASHTABLE_KEY_OVERFLOWS))
        return true;
    struct text_room room;
    struct slice stored = hashtable_stored_key(layout, cell, &room);
    if (cell.is_packed)
        return packed_may_begin_with(stored, prefix);
    return stored.size >= prefix.size && short_equal(stored.data, prefix.data, prefix.size);
}

uint64_t hashtable_scan_some(const struct hashtable *table, uint64_t cursor, size_t count,
                             struct hashtable_filter filter, hashtable_visitor *visit, void *context)
{
    if (cursor >= HASH_CURSOR_LIMIT)
        return 0;
    struct hashtable_iterator iterator;
    hashtable_iterate(table, (uint32_t)hash_of_cursor(cursor), &iterator);
    bool admits_all = filter.key_prefix.size == 0 && filter.value_mask == 0;
    /* Each key is put together a step ahead: reading bytes right after they were written in pieces stalls. */
    struct hashtable_entry entries[2];
    size_t admitted = 0;
    for (size_t passed = 0;; passed++) {
        if (iterator.index == iterator.layout.count && !hashtable_next_page(&iterator)) {
            cursor = 0;
            break;
        }
        size_t index = iterator.index++;
        uint64_t previous = cursor;
        cursor = cursor_of_hash(iterator.layout.hashes[index]);
        if (passed >= MAX(count, 1) && cursor != previous)
            break;
        if (!admits_all && !admits(filter, &iterator.layout, index))
            continue;
        hashtable_layout_entry(&iterator.layout, index, &entries[admitted++ % 2]);
        if (admitted > 1)
            visit(context, &entries[admitted % 2]);
    }
    if (admitted > 0)
        visit(context, &entries[(admitted - 1) % 2]);
    return cursor;
}
