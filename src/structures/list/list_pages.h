/* A long list: series of elements in pages, found by rank through a page tree.
 *
 * Each page has a number and names the page before it, so a change anywhere writes that page and at
 * most its two neighbours. The struct is embedded in its owner, whose id its PAGE_LIST pages carry.
 * Indexes must be in range, and what is lent lasts until the next change. */
#pragma once

#include "heap/page_tree.h"
#include "structures/list/list_series.h"

struct list_pages {
    struct heap *heap;
    struct page_tree tree;
    uint64_t last_number;    /* the highest that any page has or names */
    uint64_t overflow_bytes; /* of the elements that are out of line */
    uint32_t owner;
};

static inline struct list_pages list_pages_empty(struct heap *heap, uint32_t owner)
{
    return (struct list_pages){.heap = heap, .owner = owner};
}

static inline struct page_owner list_pages_owner(const struct list_pages *list)
{
    return (struct page_owner){list->heap, list->owner};
}

static inline uint64_t list_pages_count(const struct list_pages *list)
{
    return list->tree.total;
}

/* Roughly the bytes of all elements, in constant time. */
uint64_t list_pages_size_estimate(const struct list_pages *list);

/* Fills an empty list with a flat list's series of `count` elements. */
void list_pages_start(struct list_pages *list, struct slice series, size_t count);
/* The element gets `index`, which may be the count. It must not lie in the list. */
void list_pages_insert(struct list_pages *list, uint64_t index, struct slice element);
void list_pages_remove_range(struct list_pages *list, uint64_t index, uint64_t count, struct job *job);
/* Removes the first `limit` elements that equal `element`, or the last. Returns how many, and sets
 * `*searched` to the number of elements in the pages that it read. */
uint64_t list_pages_remove_equal(struct list_pages *list, bool backward, struct slice element, uint64_t limit,
                                 uint64_t *searched, struct job *job);

/* The series that holds an element. `*index` becomes the element's place in it. */
struct series list_pages_find(const struct list_pages *list, uint64_t *index);

/* Reads a paged or a flat list in either direction. */
struct list_iterator {
    const struct heap *heap;
    struct series series;
    struct column_position at; /* of the next element; when going backward, just after it */
    bool backward;
    const struct list_pages *list; /* NULL for a flat list */
    struct page_tree_cursor cursor;
    struct text_room room;
};

void list_pages_iterate(const struct list_pages *list, uint64_t index, bool backward,
                        struct list_iterator *iterator);
/* `index` is that of a boundary between elements, from 0 to the count. */
void list_series_iterate(const struct heap *heap, struct series series, size_t index, bool backward,
                         struct list_iterator *iterator);
/* The element lasts until the next call. */
bool list_iterator_next(struct list_iterator *iterator, struct slice *element);
/* The next elements: at least one, and at most `most`. */
bool list_iterator_read(struct list_iterator *iterator, uint64_t most, struct text_batch *batch);
/* Passes at most `most` elements, all of one page, and returns how many. It stops after one that is sought.
 */
size_t list_iterator_search(struct list_iterator *iterator, uint64_t most, const struct sought_text *sought,
                            bool *found);

/* Fills an empty list. */
void list_pages_copy(struct list_pages *copy, const struct list_pages *list, struct job *job);
/* Leaves an empty list. */
void list_pages_destroy(struct list_pages *list, struct job *job);
/* Fills an empty list with the stored pages of its owner, which was claimed, and their overflow pages.
 * False, and the list is empty, if they do not fit together. */
MUST_USE bool list_pages_adopt(struct list_pages *list);
/* Bytes of memory, overflow pages included. */
size_t list_pages_footprint(const struct list_pages *list);
/* Returns what is broken, or NULL. */
const char *list_pages_check(const struct list_pages *list);

/* Whether a page from disk is safe to read. */
bool list_page_valid(const struct page *page);
