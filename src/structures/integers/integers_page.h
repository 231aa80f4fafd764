/* One page of a set of 64-bit keys: an array of offsets from a base, or a bitmap of one bucket.
 * docs/format/sets.md gives its bytes. */
#pragma once

#include "base/bytes.h"
#include "heap/page_image.h"
#include "structures/kernels/kernel.h"

enum {
    INTEGERS_ARRAY_COUNT = 512,
    INTEGERS_ARRAY_SIZE = 1536,
    /* A bucket becomes a bitmap at three bytes a member, not at the two that an array takes, because
     * algebra on bitmaps is many times faster. It becomes an array again at five. */
    INTEGERS_DENSE = BITMAP_SIZE / 3,
    INTEGERS_SPARSE = BITMAP_SIZE / 5,
};

struct integers_header {
    uint64_t base;
    uint16_t count;
    uint8_t width; /* of an offset, 1 to 8 bytes; 0 in a bitmap */
    uint8_t zeros[5];
};

/* An array of whole keys has a layout too, with a base of 0 and a width of 8. */
struct integers_layout {
    const uint8_t *data;
    uint64_t base;
    size_t count;
    size_t width;
};

/* Keys are integers with the sign bit flipped, so that both have the same order. */
static inline uint64_t integers_key(int64_t integer)
{
    return (uint64_t)integer ^ (uint64_t)INT64_MIN;
}

static inline int64_t integers_value(uint64_t key)
{
    return (int64_t)(key ^ (uint64_t)INT64_MIN);
}

/* A bucket is the aligned run of keys that one bitmap can hold. */
static inline uint64_t bucket_first(uint64_t key)
{
    return key & ~(uint64_t)(BITMAP_BITS - 1);
}

static inline uint64_t bucket_last(uint64_t key)
{
    return key | (BITMAP_BITS - 1);
}

/* These take a key of the bitmap's bucket. */
static inline bool bitmap_test(const uint64_t *bitmap, uint64_t key)
{
    return bitmap[key % BITMAP_BITS / 64] >> key % 64 & 1;
}

static inline void bitmap_flip(uint64_t *bitmap, uint64_t key)
{
    bitmap[key % BITMAP_BITS / 64] ^= (uint64_t)1 << key % 64;
}

/* Makes a bitmap of distinct keys of one bucket. */
void bitmap_fill(uint64_t *bitmap, const uint64_t *keys, size_t count);

static inline struct integers_layout integers_layout_of(const struct page *page)
{
    const struct integers_header *header = (const void *)page->bytes;
    return (struct integers_layout){(const uint8_t *)(header + 1), header->base, header->count,
                                    header->width};
}

static inline struct integers_layout integers_layout_of_keys(const uint64_t *keys, size_t count)
{
    return (struct integers_layout){(const uint8_t *)keys, 0, count, sizeof *keys};
}

/* NULL for an array. */
static inline const uint64_t *integers_layout_bitmap(const struct integers_layout *layout)
{
    return layout->width ? NULL : (const void *)layout->data;
}

/* For an array. It loads the eight bytes that end with the offset, and the header makes that safe. */
static inline uint64_t integers_layout_key(const struct integers_layout *layout, size_t index)
{
    return layout->base +
           (load_u64(layout->data + (index + 1) * layout->width - 8) >> (64 - 8 * layout->width));
}

/* The last key that the page covers: its last member, or the end of its bucket. */
static inline uint64_t integers_layout_last(const struct integers_layout *layout)
{
    return layout->width ? integers_layout_key(layout, layout->count - 1) : bucket_last(layout->base);
}

/* For an array: the first index from `from` on whose key is at least `key`, or the count. */
size_t integers_layout_search(const struct integers_layout *layout, size_t from, uint64_t key);
/* The same for a key above `key`. */
size_t integers_layout_search_above(const struct integers_layout *layout, size_t from, uint64_t key);
/* For an array: writes the keys from `from` up to `to`. */
void integers_layout_unpack(const struct integers_layout *layout, size_t from, size_t to, uint64_t *keys);

/* The least width that holds an offset. */
static inline size_t integers_width_for(uint64_t offset)
{
    return (size_t)(71 - __builtin_clzll(offset | 1)) / 8;
}

static inline bool integers_array_fits(size_t count, size_t width)
{
    return count <= INTEGERS_ARRAY_COUNT && count * width <= INTEGERS_ARRAY_SIZE;
}

/* From ascending keys that fit one page. */
struct page *integers_array_create(struct page_maker maker, const uint64_t *keys, size_t count);
struct page *integers_bitmap_create(struct page_maker maker, uint64_t base, const uint64_t *bitmap,
                                    size_t count);

/* Whether a page from disk is safe to read. */
bool integers_page_valid(const struct page *page);
