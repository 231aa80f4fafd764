/* Stands in for the CRoaring library: a bitmap is one word, and so holds only the integers below 64. */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum {
    BITS = 64
};

static uint64_t *create(uint64_t bits)
{
    uint64_t *bitmap = malloc(sizeof *bitmap);
    if (!bitmap)
        abort();
    *bitmap = bits;
    return bitmap;
}

uint64_t *roaring_bitmap_of_ptr(size_t count, const uint32_t *values)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= (uint64_t)1 << values[i] % BITS;
    return create(bits);
}

bool roaring_bitmap_run_optimize(uint64_t *bitmap)
{
    (void)bitmap;
    return false;
}

size_t roaring_bitmap_portable_size_in_bytes(const uint64_t *bitmap)
{
    return sizeof *bitmap;
}

uint64_t roaring_bitmap_get_cardinality(const uint64_t *bitmap)
{
    return (uint64_t)__builtin_popcountll(*bitmap);
}

uint64_t roaring_bitmap_and_cardinality(const uint64_t *one, const uint64_t *other)
{
    return (uint64_t)__builtin_popcountll(*one & *other);
}

uint64_t *roaring_bitmap_or(const uint64_t *one, const uint64_t *other)
{
    return create(*one | *other);
}

uint64_t *roaring_bitmap_or_many(size_t count, uint64_t *const *bitmaps)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= *bitmaps[i];
    return create(bits);
}

void roaring_bitmap_free(uint64_t *bitmap)
{
    free(bitmap);
}
