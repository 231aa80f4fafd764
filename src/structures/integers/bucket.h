/* Keys, the buckets that they fall in, and the bitmap of one bucket. */
#pragma once

#include "structures/kernels/kernel.h"

#include <stdbool.h>

/* Keys are integers with the sign bit flipped, so that both have the same order. */
static inline uint64_t integers_key(int64_t integer)
{
    return (uint64_t)integer ^ (uint64_t)INT64_MIN;
}

static inline int64_t integers_value(uint64_t key)
{
    return (int64_t)(key ^ (uint64_t)INT64_MIN);
}

/* A bucket is the aligned range of keys that one bitmap can hold. */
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

/* Sets the bits from `first` through `last`, in words that may cover several buckets. */
static inline void bits_set(uint64_t *words, uint64_t first, uint64_t last)
{
    uint64_t bits = UINT64_MAX << first % 64;
    for (uint64_t i = first / 64; i < last / 64; i++, bits = UINT64_MAX)
        words[i] |= bits;
    words[last / 64] |= bits & UINT64_MAX >> (63 - last % 64);
}
