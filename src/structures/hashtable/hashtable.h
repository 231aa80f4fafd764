/* The paged hashtable: byte strings as keys, each with a value.
 *
 * Each page owns a range of a 32-bit keyed hash and keeps its entries in the order of that hash, which it
 * stores. The table grows by splitting one page and shrinks by merging two, so nothing is ever rehashed.
 * Entries of equal hash lie in one page, in no particular order. Keys such as UUIDs are packed, and a page
 * stores the prefix that its keys share only once, so a key that is read out is put together in a `struct
 * hashtable_entry`. Values are kept as they are.
 *
 * A table is embedded in its owner, whose id its PAGE_HASHTABLE pages carry. Whatever it lends (values,
 * entries, places, iterators) lasts until the table next changes. The `hash` of a key is always
 * hashtable_hash of it. */
#pragma once

#include "heap/page_tree.h"
#include "structures/hashtable/hashtable_page.h"
#include "structures/scan_cursor.h"

/* How the page that was written last is laid out. Its peers are much alike, so this tells roughly where an
 * entry lies before its page was read. It guides prefetching and nothing else. */
struct hashtable_shape {
    uint8_t hashes_start;
    uint8_t end_size;
    uint16_t cell_size; /* the mean */
};

struct hashtable {
    struct heap *heap;
    struct page_tree tree;
    uint64_t overflow_bytes; /* of all the keys and values that are out of line */
    uint32_t owner;
    struct hashtable_shape shape;
};

static inline struct hashtable hashtable_empty(struct heap *heap, uint32_t owner)
{
    return (struct hashtable){.heap = heap, .owner = owner};
}

static inline struct page_owner hashtable_owner(const struct hashtable *table)
{
    return (struct page_owner){table->heap, table->owner};
}

static inline uint64_t hashtable_count(const struct hashtable *table)
{
    return table->tree.total;
}

/* Roughly the bytes of all keys and values, in constant time: for telling heavy work from light. */
uint64_t hashtable_size_estimate(const struct hashtable *table);

static inline uint32_t hashtable_hash(const struct heap *heap, struct slice key)
{
    return (uint32_t)(hash_bytes(&heap->hash_key, key) >> 32);
}

/* `value` may be NULL. */
bool hashtable_find(const struct hashtable *table, uint32_t hash, struct slice key, struct slice *value);
/* Adds the key or overwrites its value. True if it is new. */
bool hashtable_put(struct hashtable *table, uint32_t hash, struct slice key, struct slice value);
bool hashtable_remove(struct hashtable *table, uint32_t hash, struct slice key);

/* The same in two steps, for a caller that looks before it writes. */
struct hashtable_place {
    bool found;
    struct slice value; /* if found */

    /* The table's own. */
    uint32_t hash;
    size_t index;
    bool has_path;           /* if not, the cursor has only its page */
    struct page_extent next; /* as the hint gave it, or of no size */
    struct page_tree_cursor cursor;
};

/* Returns `place->found`. A key that was prefetched from the same bytes is seldom hashed again.
 */
bool hashtable_seek(const struct hashtable *table, struct slice key, struct hashtable_place *place);
/* Gives the key that was sought the value `head` followed by `tail`. All three may lie in the table
 * itself. A value that keeps its size is overwritten in place, and one that stays in its overflow page
 * leaves the table's own page clean, unless a version shares it. */
void hashtable_store(struct hashtable *table, struct hashtable_place *place, struct slice key,
                     struct slice head, struct slice tail);
/* Removes an entry that was found. */
void hashtable_erase(struct hashtable *table, struct hashtable_place *place);

/* Starts loading what the lookups of up to PAGE_TREE_BATCH keys will touch, overlapping the misses. Each key
 * is in its own table, which must not be empty. */
void hashtable_prefetch_each(const struct hashtable *const *tables, const struct slice *keys, size_t count);

/* What a prefetch has learnt of its keys. */
struct hashtable_guesses {
    uint64_t hashes[PAGE_TREE_BATCH];
    const uint8_t *cells[PAGE_TREE_BATCH]; /* the table's own */
};

/* The same in one table. */
void hashtable_prefetch_keys(const struct hashtable *table, const struct slice *keys, size_t count,
                             struct hashtable_guesses *guesses);

/* The start of a value, for deciding what else to prefetch, or NULL for one that is out of line. It may be
 * another key's, as it is if the key is missing. */
static inline const uint8_t *hashtable_guessed_value(const struct hashtable_guesses *guesses, size_t index)
{
    const uint8_t *cell = guesses->cells[index];
    return cell ? cell + 1 + (*cell >= HASHTABLE_PACKED_MARK ? *cell - HASHTABLE_PACKED_MARK : *cell) : NULL;
}

/* The entry of a rank below the count, in hash order. */
void hashtable_at(const struct hashtable *table, uint64_t rank, struct hashtable_entry *entry);

/* Goes through a table in hash order. Its fields are the table's own. */
struct hashtable_iterator {
    const struct hashtable *table;
    struct hashtable_layout layout; /* the current page; no entries in an empty table or past the end */
    size_t index;                   /* of the next entry */
    struct page_tree_cursor cursor;
};

/* Stands before the first entry whose hash is at least `from_hash`. */
void hashtable_iterate(const struct hashtable *table, uint32_t from_hash,
                       struct hashtable_iterator *iterator);
/* For the two that follow: moves to the start of the next page, which is never empty. False past the end. */
bool hashtable_next_page(struct hashtable_iterator *iterator);

static inline bool hashtable_next(struct hashtable_iterator *iterator, struct hashtable_entry *entry)
{
    if (iterator->index == iterator->layout.count && !hashtable_next_page(iterator))
        return false;
    hashtable_layout_entry(&iterator->layout, iterator->index++, entry);
    return true;
}

/* The same for a caller that needs few of the keys, which take time to unpack. */
static inline bool hashtable_next_value(struct hashtable_iterator *iterator, struct slice *value)
{
    if (iterator->index == iterator->layout.count && !hashtable_next_page(iterator))
        return false;
    *value = hashtable_cell_value(iterator->layout.heap,
                                  hashtable_layout_cell(&iterator->layout, iterator->index++));
    return true;
}

/* Of the entry that the iterator has just passed. The key lies in `room` or in an overflow page. */
static inline struct slice hashtable_passed_key(const struct hashtable_iterator *iterator,
                                                struct text_room *room)
{
    return hashtable_cell_key(&iterator->layout,
                              hashtable_layout_cell(&iterator->layout, iterator->index - 1), room);
}

static inline uint32_t hashtable_passed_hash(const struct hashtable_iterator *iterator)
{
    return iterator->layout.hashes[iterator->index - 1];
}

/* The visitor must not change the table. The entry lasts for the call. */
typedef void hashtable_visitor(void *context, const struct hashtable_entry *entry);

/* Lets a scan pass over entries without putting them together. All zeros admits every entry. */
struct hashtable_filter {
    struct slice key_prefix; /* some keys that lack it are admitted too */
    uint8_t value_mask;      /* unless this is 0, these bits of a value's first byte ... */
    uint8_t value_bits;      /* ... must be those */
};

/* Passes `count` entries from `cursor` (0 to start), and any more that share the last one's cursor, and
 * visits those that the filter admits. Returns the next cursor, which is below HASH_CURSOR_LIMIT, or 0 at the
 * end. However the table changes between calls, a scan passes each key that was there throughout, and none
 * twice. */
uint64_t hashtable_scan_some(const struct hashtable *table, uint64_t cursor, size_t count,
                             struct hashtable_filter filter, hashtable_visitor *visit, void *context);

static inline uint64_t hashtable_scan(const struct hashtable *table, uint64_t cursor, size_t count,
                                      hashtable_visitor *visit, void *context)
{
    return hashtable_scan_some(table, cursor, count, (struct hashtable_filter){0}, visit, context);
}

/* Fills an empty table. */
void hashtable_copy(struct hashtable *copy, const struct hashtable *table, struct job *job);
/* Leaves an empty table. */
void hashtable_destroy(struct hashtable *table, struct job *job);

/* Fills an empty table with the stored pages of its owner, which was claimed, and their overflow pages.
 * Having no pages is fine. False, and the table is empty, if they do not fit together. */
MUST_USE bool hashtable_adopt(struct hashtable *table);
/* Forgets the pages without destroying them, for an owner whose own adoption fails afterwards. */
void hashtable_abandon(struct hashtable *table);

/* Bytes of memory, overflow pages included. */
size_t hashtable_footprint(const struct hashtable *table);
/* The same for one entry, if its key shared no prefix with its neighbours. */
size_t hashtable_entry_footprint(struct slice key, size_t value_size);
/* Checks every invariant, the hashes included. Returns what is broken, or NULL. */
const char *hashtable_check(const struct hashtable *table);
