/* A run of list elements: the bytes of a flat list and of a list's page. It can be read from both ends.
 * docs/format/hashes-and-lists.md gives its bytes. */
#pragma once

#include "base/bytes.h"
#include "heap/page.h"

/* An element lies between two copies of its tag. */
enum {
    LIST_INLINE_ELEMENT = 254, /* a tag up to this is the element's size */
    LIST_OVERFLOW_TAG = 255,   /* the id of an overflow page stands for the element */
    LIST_TAGS_SIZE = 2,
    LIST_MAX_CELL = LIST_INLINE_ELEMENT + LIST_TAGS_SIZE,
};

static inline size_t list_cell_size(uint8_t tag)
{
    return LIST_TAGS_SIZE + (tag == LIST_OVERFLOW_TAG ? sizeof(uint32_t) : tag);
}

static inline struct slice list_cell_element(const struct heap *heap, const uint8_t *cell)
{
    return cell[0] == LIST_OVERFLOW_TAG ? overflow_bytes(heap, load_u32(cell + 1))
                                        : slice_of(cell + 1, cell[0]);
}

/* Makes an overflow page of a long element. The result starts at `room`. */
struct slice list_cell_create(struct page_owner owner, struct slice element, uint8_t room[LIST_MAX_CELL]);

/* Where an element starts in a run of `count`; the count gives the end. Walks from the nearer end. */
size_t list_run_offset(struct slice run, size_t count, size_t index);

size_t list_run_count_equal(const struct heap *heap, struct slice run, struct slice element);
/* Of the elements that equal `element`, keeps the first `kept` and removes the next `removed`, destroying
 * their overflow pages. What is left is moved to the start, and its size returned. */
size_t list_run_remove_equal(struct page_owner owner, uint8_t *run, size_t size, struct slice element,
                             size_t kept, size_t removed);

/* Whether untrusted bytes are `count` elements, of which `overflow_count` overflow. */
bool list_run_valid(struct slice run, size_t count, size_t overflow_count);
