#include "structures/integers/integers_page.h"

void bitmap_fill(uint64_t *bitmap, const uint64_t *keys, size_t count)
{
    memset(bitmap, 0, BITMAP_SIZE);
    for (size_t i = 0; i < count; i++)
        bitmap_flip(bitmap, keys[i]);
}

/* Compares whole loads, as in integers_view_key: the bytes below an offset cannot change the outcome. */
size_t integers_view_search(const struct integers_view *view, size_t from, uint64_t key)
{
    if (from == view->count || key <= integers_view_key(view, from))
        return from;
    if (key > integers_view_last(view))
        return view->count;
    uint64_t target = (key - view->base) << (64 - 8 * view->width);
    const uint8_t *below = view->data + (from + 1) * view->width - 8;
    for (size_t size = view->count - 1 - from; size > 1; size -= size / 2) {
        const uint8_t *middle = below + size / 2 * view->width;
        size_t passed = -(size_t)(load_u64(middle) < target);
        below += size / 2 * view->width & passed;
        from += size / 2 & passed;
    }
    return from + 1;
}

size_t integers_view_search_above(const struct integers_view *view, size_t from, uint64_t key)
{
    return key >= integers_view_last(view) ? view->count : integers_view_search(view, from, key + 1);
}

void integers_view_unpack(const struct integers_view *view, size_t from, size_t to, uint64_t *keys)
{
    struct integers_view local = *view; /* which no store to `keys` can change */
#pragma GCC unroll 4
    for (size_t i = from; i < to; i++)
        *keys++ = integers_view_key(&local, i);
}

struct page *integers_array_create(struct heap *heap, uint32_t owner, const uint64_t *keys, size_t count)
{
    uint64_t base = keys[0];
    size_t width = integers_width_for(keys[count - 1] - base);
    struct integers_header header = {.base = base, .count = (uint16_t)count, .width = (uint8_t)width};
    struct page *page = page_create(heap, owner, PAGE_INTEGERS, sizeof header + count * width);
    /* From the end, so that the padding of each store falls on what is written next. */
    for (size_t i = count; i; i--)
        store_u64(page->bytes + sizeof header + i * width - 8, (keys[i - 1] - base) << (64 - 8 * width));
    memcpy(page->bytes, &header, sizeof header);
    return page;
}

struct page *integers_bitmap_create(struct heap *heap, uint32_t owner, uint64_t base, const uint64_t *bitmap,
                                    size_t count)
{
    struct integers_header header = {.base = base, .count = (uint16_t)count};
    struct page *page = page_create(heap, owner, PAGE_INTEGERS, sizeof header + BITMAP_SIZE);
    memcpy(page->bytes, &header, sizeof header);
    memcpy(page->bytes + sizeof header, bitmap, BITMAP_SIZE);
    return page;
}

static bool array_ascends(const struct integers_view *view)
{
    uint64_t previous = integers_view_key(view, 0);
    bool ascends = previous >= view->base;
    for (size_t i = 1; i < view->count; i++) {
        uint64_t key = integers_view_key(view, i);
        ascends &= key > previous;
        previous = key;
    }
    return ascends;
}

bool integers_page_valid(const struct page *page)
{
    if (page->size < sizeof(struct integers_header))
        return false;
    struct integers_view view = integers_view_of(page);
    size_t size = page->size - sizeof(struct integers_header);
    if (!view.width)
        return size == BITMAP_SIZE && view.base == bucket_first(view.base) && view.count >= INTEGERS_SPARSE &&
               view.count == kernel_fastest()->count(integers_view_bitmap(&view));
    return view.count && view.width <= sizeof(uint64_t) && size == view.count * view.width &&
           integers_array_fits(view.count, view.width) && array_ascends(&view);
}
