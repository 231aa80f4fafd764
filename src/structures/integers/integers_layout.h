/* How to read the members of a page of integers, or of an intset. They have one of three forms:
 *
 * - *Packed runs* (packed_runs.h) cover any range, and suit keys that are sparse or consecutive.
 * - A *bitmap* covers one bucket.
 * - A *compact bitmap* leaves out the bytes of a bitmap that are zero. A *summary*, with a bit for each
 *   byte, comes before the others and tells which they are. */
#pragma once

#include "base/bytes.h"
#include "structures/integers/runs.h"

enum integers_form {
    FORM_RUNS,
    FORM_BITMAP,
    FORM_COMPACT,
};

struct integers_layout {
    const uint8_t *data;
    uint64_t base;
    uint32_t count;       /* of members */
    uint32_t size;        /* how many packed runs there are, or bytes after a summary */
    uint8_t form;         /* enum integers_form */
    uint8_t width;        /* bits of a packed run */
    uint8_t length_width; /* the lowest of those, which hold its length less one */
};

enum {
    /* A bitmap takes about as long to read as so many runs. */
    INTEGERS_BITMAP_WEIGHT = 64
};

/* How long it takes to read, in runs. */
static inline uint32_t integers_layout_weight(const struct integers_layout *layout)
{
    return layout->form == FORM_RUNS ? layout->size : INTEGERS_BITMAP_WEIGHT;
}

/* Of distinct keys in ascending order. */
static inline struct integers_layout integers_layout_of_keys(const uint64_t *keys, size_t count)
{
    return (struct integers_layout){
        (const uint8_t *)keys, 0, (uint32_t)count, (uint32_t)count, FORM_RUNS, 64, 0};
}

/* A bitmap's words, or the summary of a compact one. */
static inline const uint64_t *integers_layout_words(const struct integers_layout *layout)
{
    return (const void *)layout->data;
}

/* Whether a compact bitmap stores the byte of a key in its bucket, and where it has or would have it. */
static inline bool compact_has_byte(const struct integers_layout *layout, uint64_t key)
{
    return bitmap_test(integers_layout_words(layout), key % BITMAP_BITS / 8);
}

static inline size_t compact_offset(const struct integers_layout *layout, uint64_t key)
{
    return SUMMARY_SIZE + kernel_fastest()->rank(integers_layout_words(layout), key % BITMAP_BITS / 8);
}

bool integers_layout_contains(const struct integers_layout *layout, uint64_t key);
/* The key of a rank below the count. */
uint64_t integers_layout_at(const struct integers_layout *layout, size_t rank);

/* These are for both kinds of bitmap. */

uint64_t integers_layout_word(const struct integers_layout *layout, size_t index);
/* The whole bitmap. A compact one is expanded into `room`. */
const uint64_t *integers_layout_bitmap(const struct integers_layout *layout, uint64_t *room);
/* Sets its bits in another bitmap. */
void integers_layout_mark(const struct integers_layout *layout, uint64_t *bitmap);
