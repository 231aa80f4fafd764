/* Writes the pages of a hashtable, for the table's own files.
 *
 * A draft holds entries with their whole keys, as they are stored, and is written into as many pages as it
 * takes. That is how a page splits, two merge, and a page changes its prefix or stride. The commonest changes
 * are made in place instead. Nothing here creates or destroys an overflow page. */
#pragma once

#include "structures/hashtable/hashtable.h"

enum {
    /* A page is split past either of these; its size alone may pass, if all its hashes are equal. */
    HASHTABLE_PAGE_SIZE = 2048,
    HASHTABLE_PAGE_ENTRIES = 128,
    /* Keys of one hash. Without the hash's key nobody can choose them, and among 2^32 keys the chance of
     * so many is below 2^-90. */
    HASHTABLE_MAX_COLLISIONS = 32,

    DRAFT_ENTRIES = 2 * HASHTABLE_PAGE_ENTRIES,
    DRAFT_SIZE = 24 * 1024,
};

struct draft_item {
    uint16_t offset; /* of the key, which the value follows */
    uint8_t key_size;
    bool is_packed;
    uint16_t value_size;
    uint16_t overflows;
};

struct draft {
    size_t count;
    size_t size;
    uint32_t hashes[DRAFT_ENTRIES];
    struct draft_item items[DRAFT_ENTRIES];
    uint8_t data[DRAFT_SIZE];
};

/* A cell with no value yet, for an inline key. Its bytes lie in `key` or in `room`. */
struct hashtable_cell hashtable_cell_of_key(struct slice key, struct text_room *room);

static inline uint8_t hashtable_key_mark(size_t size, bool is_packed)
{
    return (uint8_t)(size + (is_packed ? HASHTABLE_PACKED_MARK : 0));
}

static inline size_t hashtable_overflow_count(unsigned overflows)
{
    return (size_t)((overflows & HASHTABLE_KEY_OVERFLOWS) != 0) +
           ((overflows & HASHTABLE_VALUE_OVERFLOWS) != 0);
}

static inline size_t hashtable_end_size(const struct hashtable_header *header)
{
    return header->stride ? 0 : sizeof(uint16_t);
}

static inline size_t hashtable_data_start(const struct hashtable_header *header)
{
    return hashtable_hashes_start(header) + header->count * (sizeof(uint32_t) + hashtable_end_size(header));
}

static inline struct hashtable_shape hashtable_shape_of(const struct page *page)
{
    const struct hashtable_header *header = hashtable_header_of(page);
    return (struct hashtable_shape){(uint8_t)hashtable_hashes_start(header),
                                    (uint8_t)hashtable_end_size(header),
                                    (uint16_t)((page->size - hashtable_data_start(header)) / header->count)};
}

static inline void draft_start(struct draft *draft)
{
    draft->count = draft->size = 0;
}

/* Entries are added in hash order. In this file the key of a cell that is passed in is whole. */
void draft_add(struct draft *draft, uint32_t hash, struct hashtable_cell cell);
void draft_add_range(struct draft *draft, const struct hashtable_layout *layout, size_t from, size_t to);

/* Writes a draft that is not empty after the table's last page. */
void draft_append(const struct draft *draft, struct hashtable *table);
/* Writes it in the place of the cursor's page, which is destroyed. The cursor is then stale. */
void draft_replace(const struct draft *draft, struct hashtable *table, struct page_tree_cursor *cursor);

/* Changes to the cursor's page. The cell must not lie in it, and the cursor is then stale. */
void hashtable_page_insert(struct hashtable *table, struct page_tree_cursor *cursor, size_t index,
                           uint32_t hash, struct hashtable_cell cell);
/* Writes the page anew, with `cell` in the place of the entries from `from` up to `to`. */
void hashtable_page_rewrite(struct hashtable *table, struct page_tree_cursor *cursor, size_t from, size_t to,
                            uint32_t hash, struct hashtable_cell cell);
void hashtable_page_remove(struct hashtable *table, struct page_tree_cursor *cursor, size_t index);

/* The cell has the entry's own key. Returns where the page now lies, for the caller to tell the page tree, or
 * NULL if the cell does not fit and nothing has changed. */
MUST_USE struct page *hashtable_page_overwrite(struct hashtable *table, struct page *page, size_t index,
                                               struct hashtable_cell cell);
