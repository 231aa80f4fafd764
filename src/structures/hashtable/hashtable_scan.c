/* Scans by cursor. */
#include "structures/hashtable/hashtable.h"

enum {
    BATCH = 32
};

/* Entries are visited in batches. So the cache misses of their overflow pages overlap, and reading a key does
 * not stall on the pieces in which it has just been written. */
struct scan {
    const struct heap *heap;
    struct hashtable_filter filter;
    hashtable_visitor *visit;
    void *context;
    size_t count;
    uint32_t overflowing; /* a bit for each entry whose value is still the id of its page */
    struct hashtable_entry entries[BATCH];
};

static inline bool admits_value(struct hashtable_filter filter, struct slice value)
{
    return !filter.value_mask || (value.data[0] & filter.value_mask) == filter.value_bits;
}

static inline bool admits_key(struct slice prefix, const struct hashtable_layout *layout,
                              struct hashtable_cell cell)
{
    if (prefix.size == 0 || (cell.overflows & HASHTABLE_KEY_OVERFLOWS))
        return true;
    struct text_room room;
    struct slice stored = hashtable_stored_key(layout, cell, &room);
    if (cell.is_packed)
        return packed_may_begin_with(stored, prefix);
    return stored.size >= prefix.size && short_equal(stored.data, prefix.data, prefix.size);
}

static void visit_batch(struct scan *scan)
{
    for (uint32_t left = scan->overflowing; left; left &= left - 1) {
        struct slice *value = &scan->entries[__builtin_ctz(left)].value;
        *value = overflow_bytes(scan->heap, load_u32(value->data));
    }
    for (size_t i = 0; i < scan->count; i++)
        if (admits_value(scan->filter, scan->entries[i].value))
            scan->visit(scan->context, &scan->entries[i]);
    scan->count = scan->overflowing = 0;
}

static inline void consider(struct scan *scan, const struct hashtable_layout *layout, size_t index)
{
    struct hashtable_cell cell = hashtable_layout_cell(layout, index);
    bool overflows = cell.overflows & HASHTABLE_VALUE_OVERFLOWS;
    if (!(overflows || admits_value(scan->filter, cell.value)) ||
        !admits_key(scan->filter.key_prefix, layout, cell))
        return;
    scan->overflowing |= (uint32_t)overflows << scan->count;
    struct hashtable_entry *entry = &scan->entries[scan->count++];
    entry->hash = layout->hashes[index];
    entry->value = cell.value;
    entry->key = hashtable_cell_key(layout, cell, &entry->room);
    if (scan->count == BATCH)
        visit_batch(scan);
}

uint64_t hashtable_scan_some(const struct hashtable *table, uint64_t cursor, size_t count,
                             struct hashtable_filter filter, hashtable_visitor *visit, void *context)
{
    if (cursor >= HASH_CURSOR_LIMIT)
        return 0;
    struct hashtable_iterator iterator;
    hashtable_iterate(table, (uint32_t)hash_of_cursor(cursor), &iterator);
    struct scan scan; /* its entries are too large to clear */
    scan.heap = table->heap;
    scan.filter = filter;
    scan.visit = visit;
    scan.context = context;
    scan.count = scan.overflowing = 0;
    for (size_t passed = 0;; passed++) {
        if (iterator.index == iterator.layout.count && !hashtable_next_page(&iterator)) {
            cursor = 0;
            break;
        }
        uint64_t previous = cursor;
        cursor = cursor_of_hash(iterator.layout.hashes[iterator.index]);
        if (passed >= MAX(count, 1) && cursor != previous)
            break;
        consider(&scan, &iterator.layout, iterator.index++);
    }
    visit_batch(&scan);
    return cursor;
}
