/* Making and closing room for entries in a block that has two arrays, such as sizes and then cells. An entry
 * has a part in each, so there are two gaps, and each byte moves only once. */
#pragma once

#include "base/slice.h"

/* By its offset in the block before the change. */
struct gap {
    size_t offset;
    size_t size;
};

/* The block of `size` bytes has room for both after it. Returns where the second now starts. */
static inline uint8_t *gaps_open(uint8_t *bytes, size_t size, struct gap first, struct gap second)
{
    uint8_t *moved = bytes + second.offset + first.size;
    if (second.offset < size)
        memmove(moved + second.size, bytes + second.offset, size - second.offset);
    if (first.size)
        memmove(bytes + first.offset + first.size, bytes + first.offset, second.offset - first.offset);
    return moved;
}

/* Returns the block's new size. */
static inline size_t gaps_close(uint8_t *bytes, size_t size, struct gap first, struct gap second)
{
    size_t between = first.offset + first.size, after = second.offset + second.size;
    if (first.size)
        memmove(bytes + first.offset, bytes + between, second.offset - between);
    if (after < size)
        memmove(bytes + second.offset - first.size, bytes + after, size - after);
    return size - first.size - second.size;
}
