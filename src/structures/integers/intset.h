/* A small set of integers as flat bytes: one byte of width (2, 4 or 8), then the integers in ascending
 * order. No bytes at all is an empty set. The bytes need no alignment. */
#pragma once

#include "base/bytes.h"

struct intset {
    const uint8_t *members;
    size_t count;
    size_t width;
};

static inline struct intset intset_of(struct slice bytes)
{
    if (!bytes.size)
        return (struct intset){0};
    return (struct intset){bytes.data + 1, (bytes.size - 1) >> __builtin_ctz(bytes.data[0]), bytes.data[0]};
}

static inline int64_t intset_at(struct intset set, size_t index)
{
    const uint8_t *at = set.members + index * set.width;
    return set.width == 2 ? (int16_t)load_u16(at) : set.width == 4 ? (int32_t)load_u32(at) : load_i64(at);
}

/* Where the member of an index starts among the bytes; the count gives their size. */
static inline size_t intset_offset(size_t width, size_t index)
{
    return 1 + index * width;
}

/* Sets `index` to where the integer is, or would go. */
bool intset_find(struct intset set, int64_t integer, size_t *index);

/* The least width that holds the integer. */
size_t intset_width_for(int64_t integer);
/* Writes one member into bytes whose width holds it. */
void intset_store(uint8_t *bytes, size_t index, int64_t integer);
/* Rewrites `count` members in place at a greater width, for which the bytes have room. */
void intset_widen(uint8_t *bytes, size_t count, size_t width);

/* Whether untrusted bytes are an intset. */
bool intset_valid(struct slice bytes);
