/* Images: pages that are made outside the heap, so that any thread can make them. They lie one after another
 * in a buffer, and the data thread copies each into a page. */
#pragma once

#include "base/buffer.h"
#include "heap/page.h"

/* Where new pages go. */
struct page_maker {
    struct page_owner owner;
    struct buffer *images; /* NULL for the heap itself */
};

/* As page_create. An image lasts until the next is made. */
struct page *page_make(struct page_maker maker, enum page_kind kind, size_t size);

/* Goes through the images from an `*offset` of 0. NULL at the end. */
const struct page *page_image_next(const struct buffer *images, size_t *offset);
struct page *page_from_image(struct page_owner owner, const struct page *image);
