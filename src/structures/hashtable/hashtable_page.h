/* Reads one page of a hashtable. docs/format/hashtable.md gives its bytes. */
#pragma once

#include "base/bytes.h"
#include "heap/page.h"
#include "structures/short_bytes.h"
#include "structures/text/packing.h"

enum {
    /* Anything longer lives in an overflow page. */
    HASHTABLE_INLINE_KEY = 128,
    HASHTABLE_INLINE_VALUE = 320,
    /* A value that shrinks keeps its overflow page down to here, or one near the limit would move at every
     * change. */
    HASHTABLE_RETURNING_VALUE = HASHTABLE_INLINE_VALUE / 4,

    HASHTABLE_MAX_PREFIX = 32,
    HASHTABLE_WINDOW = 16, /* hashes that a search compares at once */

    /* The parts of an entry's 16-bit end. */
    HASHTABLE_END_OFFSET = 0x3fff,
    HASHTABLE_KEY_OVERFLOWS = 0x4000,
    HASHTABLE_VALUE_OVERFLOWS = 0x8000,

    /* A cell's first byte is the size of its key, plus this if the key is packed. */
    HASHTABLE_PACKED_MARK = HASHTABLE_INLINE_KEY + 1,
};

/* The prefix follows, so that it is loaded with the header; then the hashes, the ends and the cells. */
struct hashtable_header {
    uint16_t stride; /* not 0 if every cell has that size and none overflows: there are then no ends */
    uint16_t overflow_count;
    uint8_t count;
    uint8_t prefix_size;
};

/* Where the parts of a page lie. */
struct hashtable_layout {
    const uint32_t *hashes; /* ascending */
    size_t count;

    const struct heap *heap;
    const uint16_t *ends; /* NULL if there is a stride */
    const uint8_t *data;
    struct slice prefix;
    size_t stride;
};

/* `key` may point into `room`, so a copy of the struct still depends on the original. */
struct hashtable_entry {
    struct slice key;
    struct slice value;
    uint32_t hash;
    struct text_room room;
};

/* An entry as it is stored. A part that overflows is the id of its overflow page. */
struct hashtable_cell {
    struct slice key; /* without the page's prefix */
    struct slice value;
    unsigned overflows; /* HASHTABLE_KEY_OVERFLOWS, HASHTABLE_VALUE_OVERFLOWS */
    bool is_packed;     /* the key */
};

static inline const struct hashtable_header *hashtable_header_of(const struct page *page)
{
    return (const void *)page->bytes;
}

static inline size_t hashtable_hashes_start(const struct hashtable_header *header)
{
    return roundup(sizeof *header + header->prefix_size, sizeof(uint32_t));
}

static inline struct hashtable_layout hashtable_layout_of(const struct heap *heap, const struct page *page)
{
    const struct hashtable_header *header = hashtable_header_of(page);
    const uint32_t *hashes = (const void *)(page->bytes + hashtable_hashes_start(header));
    const uint16_t *ends = (const void *)(hashes + header->count);
    bool uniform = header->stride != 0;

    return (struct hashtable_layout){.hashes = hashes,
                                     .count = header->count,
                                     .heap = heap,
                                     .ends = uniform ? NULL : ends,
                                     .data = (const uint8_t *)(uniform ? ends : ends + header->count),
                                     .prefix = slice_of(header + 1, header->prefix_size),
                                     .stride = header->stride};
}

/* Where an entry starts in `data`; the count gives the end of the last. */
static inline size_t hashtable_layout_offset(const struct hashtable_layout *layout, size_t index)
{
    if (!layout->ends)
        return index * layout->stride;
    return index ? layout->ends[index - 1] & HASHTABLE_END_OFFSET : 0;
}

static inline struct hashtable_cell hashtable_layout_cell(const struct hashtable_layout *layout, size_t index)
{
    const uint8_t *start = layout->data + hashtable_layout_offset(layout, index);
    const uint8_t *end = layout->data + hashtable_layout_offset(layout, index + 1);
    bool is_packed = *start >= HASHTABLE_PACKED_MARK;
    size_t key_size = *start++ - (is_packed ? (size_t)HASHTABLE_PACKED_MARK : 0);
    return (struct hashtable_cell){
        slice_of(start, key_size), slice_of(start + key_size, (size_t)(end - start) - key_size),
        layout->ends ? layout->ends[index] & ~(unsigned)HASHTABLE_END_OFFSET : 0, is_packed};
}

static inline struct slice hashtable_cell_value(const struct heap *heap, struct hashtable_cell cell)
{
    return cell.overflows & HASHTABLE_VALUE_OVERFLOWS ? overflow_bytes(heap, load_u32(cell.value.data))
                                                      : cell.value;
}

/* An inline key as it is stored, with the page's prefix. It lies in the page or in `room`. */
static inline struct slice hashtable_stored_key(const struct hashtable_layout *layout,
                                                struct hashtable_cell cell, struct text_room *room)
{
    if (layout->prefix.size == 0)
        return cell.key;
    short_copy(short_copy(room->bytes, layout->prefix), cell.key);
    return slice_of(room->bytes, layout->prefix.size + cell.key.size);
}

/* The result lies in `room` or in an overflow page. */
static inline struct slice hashtable_cell_key(const struct hashtable_layout *layout,
                                              struct hashtable_cell cell, struct text_room *room)
{
    if (cell.overflows & HASHTABLE_KEY_OVERFLOWS)
        return overflow_bytes(layout->heap, load_u32(cell.key.data));
    if (!cell.is_packed)
        return hashtable_stored_key(layout, cell, room);
    struct text_room packed;
    return text_unpack(hashtable_stored_key(layout, cell, &packed), room);
}

__attribute__((always_inline)) static inline void
hashtable_layout_entry(const struct hashtable_layout *layout, size_t index, struct hashtable_entry *entry)
{
    struct hashtable_cell cell = hashtable_layout_cell(layout, index);
    entry->hash = layout->hashes[index];
    entry->value = hashtable_cell_value(layout->heap, cell);
    entry->key = hashtable_cell_key(layout, cell, &entry->room);
}

/* Puts the stored key together to compare it. Unpacking that is faster than packing the one that is sought.
 */
bool hashtable_whole_key_is(const struct hashtable_layout *layout, size_t index, struct slice key);

static inline bool hashtable_layout_key_is(const struct hashtable_layout *layout, size_t index,
                                           struct slice key)
{
    const uint8_t *cell = layout->data + hashtable_layout_offset(layout, index);
    if (*cell >= HASHTABLE_PACKED_MARK || (layout->ends && layout->ends[index] & HASHTABLE_KEY_OVERFLOWS))
        return hashtable_whole_key_is(layout, index, key);
    size_t shared = layout->prefix.size;
    if (key.size != shared + *cell)
        return false;
    return key.size == 0 || (short_equal(key.data + shared, cell + 1, *cell) &&
                             short_equal(key.data, layout->prefix.data, shared));
}

/* The index of the first hash that is at least `hash`. */
size_t hashtable_bisect(const uint32_t *hashes, size_t count, uint32_t hash);

/* The same for a page, and faster when `guess` is near it. */
static inline size_t hashtable_layout_search(const struct hashtable_layout *layout, uint32_t hash,
                                             size_t guess)
{
    if (layout->count < HASHTABLE_WINDOW)
        return hashtable_bisect(layout->hashes, layout->count, hash);
    size_t start =
        MIN(MAX(guess, HASHTABLE_WINDOW / 2) - HASHTABLE_WINDOW / 2, layout->count - HASHTABLE_WINDOW);
    const uint32_t *window = layout->hashes + start;
    uint32_t below = 0;
    /* The compiler makes vector comparisons of this. */
#pragma GCC unroll 4
    for (size_t i = 0; i < HASHTABLE_WINDOW; i++)
        below += window[i] < hash;
    if (below == 0)
        return hashtable_bisect(layout->hashes, start, hash);
    if (below < HASHTABLE_WINDOW)
        return start + below;
    start += HASHTABLE_WINDOW;
    return start + hashtable_bisect(layout->hashes + start, layout->count - start, hash);
}

/* Whether a page from disk is safe to read. */
bool hashtable_page_valid(const struct page *page);
