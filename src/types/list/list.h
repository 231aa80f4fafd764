/* The list type. Flat while it is small, then a sequence of packed pages.
 *
 * Indexes count from 0 at the head and must be in range. What a list lends lasts until it next changes.
 * An element that is passed in must not lie in the list that it changes. */
#pragma once

#include "structures/list/list_pages.h"
#include "types/value.h"

/* Stored on disk. */
enum list_encoding {
    LIST_FLAT = 0,
    LIST_PAGED = 1,
};

/* Stored on disk. */
enum list_end {
    LIST_HEAD = 0,
    LIST_TAIL = 1,
};

/* In job_spend's units, apart from the bytes: passing an element, and pushing one. */
enum {
    LIST_ELEMENT_WORK = 2,
    LIST_PUSH_WORK = 8
};

uint64_t list_count(const struct value *list);
/* Roughly what reading `count` of its elements takes, in job_spend's units. */
uint64_t list_work(const struct value *list, uint64_t count);
/* The result lies in the list or in `room`. */
struct slice list_get(const struct value *list, uint64_t index, struct text_room *room);

void list_push(struct value *list, enum list_end end, struct slice element);
/* The element gets `index`, which may be the count. */
void list_insert(struct value *list, uint64_t index, struct slice element);
void list_set(struct value *list, uint64_t index, struct slice element);
void list_remove_range(struct value *list, uint64_t index, uint64_t count, struct job *job);
/* Removes the first `limit` elements that equal `element`, as seen from `end`. Returns how many, and
 * sets `*searched` to about how many elements it looked at. */
uint64_t list_remove_equal(struct value *list, enum list_end end, struct slice element, uint64_t limit,
                           uint64_t *searched, struct job *job);

/* Starts at `index`, or yields nothing if there is no such element, and moves toward `toward`. Read it
 * with list_next. */
void list_iterate(const struct value *list, uint64_t index, enum list_end toward,
                  struct list_iterator *iterator);
/* The element lasts until the next call. */
bool list_next(struct list_iterator *iterator, struct slice *element);
/* The next elements, at least one and at most `most`, which is faster than one at a time. */
bool list_read(struct list_iterator *iterator, uint64_t most, struct text_batch *batch);
/* For a search. The element is borrowed. */
void list_prepare_search(struct sought_text *sought, struct slice element);
/* Passes some elements without unpacking them, at most `most`, and returns how many: none only at the end. It
 * stops after one that is sought. */
size_t list_search(struct list_iterator *iterator, uint64_t most, const struct sought_text *sought,
                   bool *found);
