/* The hashtable pages of format 1. Their hashes are not needed, as every key is hashed again. */
#include "base/bytes.h"
#include "engine/format1/old_values_internal.h"

enum {
    HAS_VALUES = 1,
    IS_UNIFORM = 2,
    END_MASK = 0x3fff,
    KEY_OVERFLOWS = 0x4000,
    VALUE_OVERFLOWS = 0x8000,
    INLINE_KEY_LIMIT = 128,
};

struct table_walk {
    struct old_pages *pages;
    bool has_values;
    old_cell_visitor *visit;
    void *context;
};

static bool visit_value(const struct table_walk *walk, struct slice key, struct slice value, unsigned flags)
{
    if (!(flags & VALUE_OVERFLOWS))
        return walk->visit(walk->context, key, &value);
    struct old_page *overflow = old_pages_take_overflow(walk->pages, value);
    if (overflow)
        value = old_page_bytes(overflow);
    bool fits = walk->visit(walk->context, key, overflow ? &value : NULL);
    old_pages_release(walk->pages, overflow);
    return fits && overflow;
}

static bool visit_cell(const struct table_walk *walk, struct slice prefix, struct slice cell, unsigned flags)
{
    struct reader reader = reader_of(cell);
    struct slice key = read_bytes(&reader, walk->has_values ? read_u8(&reader) : cell.size);
    if (reader.failed)
        return false;
    if (flags & KEY_OVERFLOWS) {
        struct old_page *overflow = old_pages_take_overflow(walk->pages, key);
        bool fits = overflow && visit_value(walk, old_page_bytes(overflow), reader.rest, flags);
        old_pages_release(walk->pages, overflow);
        return fits;
    }
    uint8_t whole[INLINE_KEY_LIMIT];
    if (prefix.size + key.size > sizeof whole)
        return false;
    slice_copy(slice_copy(whole, prefix), key);
    return visit_value(walk, slice_of(whole, prefix.size + key.size), reader.rest, flags);
}

static bool visit_page(const struct table_walk *walk, struct slice bytes)
{
    struct reader reader = reader_of(bytes);
    size_t count = read_u16(&reader);
    size_t stride = read_u16(&reader);
    size_t prefix_size = read_u8(&reader);
    unsigned flags = read_u8(&reader);
    read_u16(&reader);
    struct slice prefix =
        slice_of(read_bytes(&reader, roundup(prefix_size, sizeof(uint32_t))).data, prefix_size);
    read_bytes(&reader, count * sizeof(uint32_t));
    struct reader ends = reader_of(read_bytes(&reader, flags & IS_UNIFORM ? 0 : count * sizeof(uint16_t)));
    if (reader.failed || (bool)(flags & HAS_VALUES) != walk->has_values)
        return false;
    bool is_whole = true;
    for (size_t i = 0, start = 0; i < count; i++) {
        unsigned stored_end = flags & IS_UNIFORM ? 0 : read_u16(&ends);
        size_t end = flags & IS_UNIFORM ? start + stride : stored_end & END_MASK;
        struct slice cell = read_bytes(&reader, end - start);
        if (reader.failed)
            return false;
        is_whole &= visit_cell(walk, prefix, cell, stored_end);
        start = end;
    }
    return is_whole && reader_finished(&reader);
}

bool old_table_visit(struct old_pages *pages, uint32_t owner, bool has_values, old_cell_visitor *visit,
                     void *context)
{
    struct table_walk walk = {pages, has_values, visit, context};
    struct old_run run = old_pages_take(pages, owner, OLD_HASHTABLE);
    bool is_whole = true;
    for (size_t i = 0; i < run.count; i++) {
        is_whole &= visit_page(&walk, old_page_bytes(&run.pages[i]));
        old_pages_release(pages, &run.pages[i]);
    }
    return is_whole;
}
