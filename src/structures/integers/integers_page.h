/* One page of a set of 64-bit keys, and the choice of its form. docs/format/sets.md gives its bytes. */
#pragma once

#include "heap/page_image.h"
#include "heap/page_tree.h"
#include "structures/integers/packed_runs.h"

enum {
    /* The most that a page of runs holds. */
    INTEGERS_PAGE_RUNS = 512,
    INTEGERS_PAGE_BYTES = 1536,
    INTEGERS_PAGE_COUNT = 4 * BITMAP_BITS,
    /* A bucket with fewer runs than the first is not made a bitmap, and one with more than the second is. */
    INTEGERS_FEW_RUNS = 88,
    INTEGERS_MANY_RUNS = 384,
    /* A bitmap is made compact with up to so many bytes that are not zero, and stays so up to the second. */
    INTEGERS_COMPACT_BYTES = 1280,
    INTEGERS_MOST_COMPACT_BYTES = 1536,
};

struct integers_header {
    uint64_t base;
    uint32_t count;
    uint16_t size; /* 0 in a bitmap that is not compact */
    uint8_t width; /* 0 in both kinds of bitmap */
    uint8_t length_width;
};

static inline struct integers_header *integers_header_of(struct page *page)
{
    return (void *)page->bytes;
}

static inline struct integers_layout integers_layout_of(const struct page *page)
{
    const struct integers_header *header = (const void *)page->bytes;
    uint8_t form = header->width ? FORM_RUNS : header->size ? FORM_COMPACT : FORM_BITMAP;
    return (struct integers_layout){
        (const uint8_t *)(header + 1), header->base, header->count, header->size, form, header->width,
        header->length_width};
}

/* The first and the last key of the buckets that it has members in. */
static inline uint64_t integers_layout_low(const struct integers_layout *layout)
{
    return layout->form == FORM_RUNS ? bucket_first(packed_run(layout, 0).first) : layout->base;
}

static inline uint64_t integers_layout_high(const struct integers_layout *layout)
{
    return bucket_last(layout->form == FORM_RUNS ? packed_run(layout, layout->size - 1).first : layout->base);
}

static inline struct page_tree_item integers_item_of(struct page *page)
{
    struct integers_layout layout = integers_layout_of(page);
    return (struct page_tree_item){integers_layout_low(&layout), page, layout.count};
}

static inline uint32_t integers_page_weight(const struct page *page)
{
    struct integers_layout layout = integers_layout_of(page);
    return integers_layout_weight(&layout);
}

/* Of the page for a layout, whose data it pads to whole words. */
static inline size_t integers_page_size(const struct integers_layout *layout)
{
    size_t bytes = layout->form == FORM_RUNS     ? packed_bytes(layout)
                   : layout->form == FORM_BITMAP ? BITMAP_SIZE
                                                 : SUMMARY_SIZE + layout->size + COMPACT_TAIL;
    return sizeof(struct integers_header) + roundup(bytes, sizeof(uint64_t));
}

static inline bool integers_runs_fit(const struct integers_layout *layout)
{
    return layout->size <= INTEGERS_PAGE_RUNS && packed_bytes(layout) <= INTEGERS_PAGE_BYTES &&
           layout->count <= INTEGERS_PAGE_COUNT;
}

/* Whether a bucket of so many members in so many runs is better off as a bitmap. One that `is_bitmap` stays
 * so for longer, so that no bucket keeps changing its form. */
bool integers_prefers_bitmap(size_t count, size_t runs, bool is_bitmap);

/* The shape is that of the runs, and fits. */
struct page *integers_runs_create(struct page_maker maker, const struct integers_layout *shape,
                                  struct runs runs);
/* Compact, if it `may_compact` and that saves enough. */
struct page *integers_bitmap_create(struct page_maker maker, uint64_t base, const uint64_t *bitmap,
                                    size_t count, bool may_compact);

/* Whether a page from disk is safe to read. */
bool integers_page_valid(const struct page *page);
