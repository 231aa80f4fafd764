#include "structures/integers/integers_page.h"

/* Algebra on bitmaps is many times faster, so they may take a little more than runs would: 9 eighths to
 * become one, and 12 to stay one. */
bool integers_prefers_bitmap(size_t count, size_t runs, bool is_bitmap)
{
    size_t run_bytes = MIN(2 * count, 4 * runs);
    size_t bitmap_bytes = MIN(SUMMARY_SIZE + runs + (count - runs) / 8, BITMAP_SIZE);
    return runs > INTEGERS_MANY_RUNS ||
           ((is_bitmap || runs >= INTEGERS_FEW_RUNS) && 8 * bitmap_bytes <= (is_bitmap ? 12 : 9) * run_bytes);
}

/* The layout's data is padded with zeros. */
static struct page *create(struct page_maker maker, const struct integers_layout *layout)
{
    struct page *page = page_make(maker, PAGE_INTEGERS, integers_page_size(layout));
    struct integers_header *header = integers_header_of(page);
    *header = (struct integers_header){layout->base, layout->count, (uint16_t)layout->size, layout->width,
                                       layout->length_width};
    memcpy(header + 1, layout->data, page->size - sizeof *header);
    return page;
}

struct page *integers_runs_create(struct page_maker maker, const struct integers_layout *shape,
                                  struct runs runs)
{
    uint8_t data[INTEGERS_PAGE_BYTES + PACKED_OVERRUN];
    struct integers_layout layout = *shape;
    layout.data = data;
    packed_write(shape, runs, data);
    store_u64(data + packed_bytes(shape), 0);
    return create(maker, &layout);
}

struct page *integers_bitmap_create(struct page_maker maker, uint64_t base, const uint64_t *bitmap,
                                    size_t count, bool may_compact)
{
    const struct kernel *kernel = kernel_fastest();
    struct integers_layout layout = {(const uint8_t *)bitmap, base, (uint32_t)count, .form = FORM_BITMAP};
    uint64_t compact[SUMMARY_WORDS + INTEGERS_COMPACT_BYTES / 8 + 2];
    size_t size = may_compact ? kernel->summarize(bitmap, compact) : BITMAP_SIZE;
    if (size <= INTEGERS_COMPACT_BYTES) {
        kernel->compact(bitmap, compact);
        memset((uint8_t *)compact + SUMMARY_SIZE + size, 0, COMPACT_TAIL + 8);
        layout.data = (const uint8_t *)compact;
        layout.size = (uint32_t)size;
        layout.form = FORM_COMPACT;
    }
    return create(maker, &layout);
}

static bool compact_valid(const struct integers_layout *layout)
{
    const struct kernel *kernel = kernel_fastest();
    const uint64_t *summary = integers_layout_words(layout);
    return layout->size <= INTEGERS_MOST_COMPACT_BYTES &&
           layout->size == kernel->rank(summary, BITMAP_SIZE) &&
           layout->count == kernel->rank(summary + SUMMARY_WORDS, 8 * (size_t)layout->size) &&
           !memchr(layout->data + SUMMARY_SIZE, 0, layout->size);
}

/* Of a page with so many bytes of data before its padding. */
static bool padding_is_zero(const struct page *page, size_t bytes)
{
    uint8_t bits = 0;
    for (size_t i = sizeof(struct integers_header) + bytes; i < page->size; i++)
        bits |= page->bytes[i];
    return !bits;
}

bool integers_page_valid(const struct page *page)
{
    if (page->size < sizeof(struct integers_header))
        return false;
    struct integers_layout layout = integers_layout_of(page);
    if (page->size != integers_page_size(&layout) || !layout.count)
        return false;
    if (layout.form == FORM_RUNS)
        return packed_shape_valid(&layout) && integers_runs_fit(&layout) && packed_valid(&layout) &&
               padding_is_zero(page, packed_bytes(&layout));
    if (layout.base != bucket_first(layout.base) || layout.length_width)
        return false;
    return layout.form == FORM_BITMAP
               ? layout.count == kernel_fastest()->count(integers_layout_words(&layout))
               : compact_valid(&layout) && padding_is_zero(page, SUMMARY_SIZE + layout.size);
}
