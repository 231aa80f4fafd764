/* One page of a long list, for the list's own files: a header, then a series that is never empty. */
#pragma once

#include "structures/list/list_pages.h"

struct list_header {
    uint64_t number;
    uint64_t previous; /* in the first page, a number that no page has */
    uint32_t count;
    uint32_t overflow_count;
};

static inline struct list_header *list_header_of(const struct page *page)
{
    return (void *)page->bytes;
}

static inline struct slice list_bytes_of(const struct page *page)
{
    return slice_of(page->bytes + sizeof(struct list_header), page->size - sizeof(struct list_header));
}

static inline struct series list_series_of(const struct page *page)
{
    return series_of(list_bytes_of(page), list_header_of(page)->count);
}
