/* Writes numbers of any width one after another, lowest bit first. */
#pragma once

#include "base/bytes.h"

/* It begins as `{.at = start}`. */
struct bit_writer {
    uint8_t *at;
    uint64_t bits; /* of the byte at `at` */
    size_t used;
};

/* For a width of at most 56 bits. It overwrites the eight bytes from `at` on. */
ALWAYS_INLINED static inline void bit_writer_put(struct bit_writer *writer, uint64_t number, size_t width)
{
    writer->bits |= number << writer->used;
    store_u64(writer->at, writer->bits);
    writer->used += width;
    writer->at += writer->used / 8;
    writer->bits >>= writer->used & 56;
    writer->used %= 8;
}

/* For a width of up to 64 bits. */
ALWAYS_INLINED static inline void bit_writer_put_wide(struct bit_writer *writer, uint64_t number,
                                                      size_t width)
{
    if (__builtin_expect(width > 56, false)) {
        bit_writer_put(writer, number % 256, 8);
        number /= 256;
        width -= 8;
    }
    bit_writer_put(writer, number, width);
}
