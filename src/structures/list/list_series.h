/* What a flat list and a list's page share: their elements are one series. docs/format/hashes-and-lists.md
 * gives their bytes. */
#pragma once

#include "structures/text/series.h"

enum {
    LIST_SERIES_MAX_COUNT = 512,
    LIST_SERIES_MAX_SIZE = 8192,
    /* A longer element lies in an overflow page. Any two shorter ones fit one series. */
    LIST_INLINE_ELEMENT = 2000,
};

struct list_item_room {
    union {
        struct text_room packed;
        uint8_t plain[1 + LIST_INLINE_ELEMENT];
    };
};

/* Makes an overflow page of a long element. The result lies in `room`. */
struct slice list_item_create(struct page_owner owner, struct slice element, struct list_item_room *room);

size_t list_series_count_equal(const struct series *series, const struct heap *heap,
                               const struct sought_text *sought);
/* Of the elements that equal the one sought, keeps the first `kept` and removes the next `removed`, which
 * exist, destroying their overflow pages. Returns the new size. */
size_t list_series_remove_equal(struct page_owner owner, uint8_t *bytes, size_t size, size_t count,
                                const struct sought_text *sought, size_t kept, size_t removed);

/* Whether untrusted bytes are `count` elements, of which `overflow_count` overflow. */
bool list_series_valid(struct slice bytes, size_t count, size_t overflow_count);
