#include "structures/integers/integers_page.h"

void bitmap_fill(uint64_t *bitmap, const uint64_t *keys, size_t count)
{
    memset(bitmap, 0, BITMAP_SIZE);
    for (size_t i = 0; i < count; i++)
        bitmap_flip(bitmap, keys[i]);
}

/* Compares whole loads, as in integers_layout_key: the bytes below an offset cannot change the outcome. */
size_t integers_layout_search(const struct integers_layout *layout, size_t from, uint64_t key)
{
    if (from == layout->count || key <= integers_layout_key(layout, from))
        return from;
    if (key > integers_layout_last(layout))
        return layout->count;
    uint64_t target = (key - layout->base) << (64 - 8 * layout->width);
    const uint8_t *below = layout->data + (from + 1) * layout->width - 8;
    for (size_t size = layout->count - 1 - from; size > 1; size -= size / 2) {
        const uint8_t *middle = below + size / 2 * layout->width;
        size_t passed = -(size_t)(load_u64(middle) < target);
        below += size / 2 * layout->width & passed;
        from += size / 2 & passed;
    }
    return from + 1;
}

size_t integers_layout_search_above(const struct integers_layout *layout, size_t from, uint64_t key)
{
    return key >= integers_layout_last(layout) ? layout->count
                                               : integers_layout_search(layout, from, key + 1);
}

void integers_layout_unpack(const struct integers_layout *layout, size_t from, size_t to, uint64_t *keys)
{
    struct integers_layout local = *layout; /* which no store to `keys` can change */
#pragma GCC unroll 4
    for (size_t i = from; i < to; i++)
        *keys++ = integers_layout_key(&local, i);
}

struct page *integers_array_create(struct page_maker maker, const uint64_t *keys, size_t count)
{
    uint64_t base = keys[0];
    size_t width = integers_width_for(keys[count - 1] - base);
    struct integers_header header = {.base = base, .count = (uint16_t)count, .width = (uint8_t)width};
    struct page *page = page_make(maker, PAGE_INTEGERS, sizeof header + count * width);
    /* From the end, so that the padding of each store falls on what is written next. */
    for (size_t i = count; i; i--)
        store_u64(page->bytes + sizeof header + i * width - 8, (keys[i - 1] - base) << (64 - 8 * width));
    memcpy(page->bytes, &header, sizeof header);
    return page;
}

struct page *integers_bitmap_create(struct page_maker maker, uint64_t base, const uint64_t *bitmap,
                                    size_t count)
{
    struct integers_header header = {.base = base, .count = (uint16_t)count};
    struct page *page = page_make(maker, PAGE_INTEGERS, sizeof header + BITMAP_SIZE);
    memcpy(page->bytes, &header, sizeof header);
    memcpy(page->bytes + sizeof header, bitmap, BITMAP_SIZE);
    return page;
}

static bool array_ascends(const struct integers_layout *layout)
{
    uint64_t previous = integers_layout_key(layout, 0);
    bool ascends = previous >= layout->base;
    for (size_t i = 1; i < layout->count; i++) {
        uint64_t key = integers_layout_key(layout, i);
        ascends &= key > previous;
        previous = key;
    }
    return ascends;
}

bool integers_page_valid(const struct page *page)
{
    if (page->size < sizeof(struct integers_header))
        return false;
    struct integers_layout layout = integers_layout_of(page);
    size_t size = page->size - sizeof(struct integers_header);
    if (!layout.width)
        return size == BITMAP_SIZE && layout.base == bucket_first(layout.base) &&
               layout.count >= INTEGERS_SPARSE &&
               layout.count == kernel_fastest()->count(integers_layout_bitmap(&layout));
    return layout.count && layout.width <= sizeof(uint64_t) && size == layout.count * layout.width &&
           integers_array_fits(layout.count, layout.width) && array_ascends(&layout);
}
