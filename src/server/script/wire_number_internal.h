/* Numbers that MessagePack and `struct` hold in the low `size` bytes of `bits`. */
#pragma once

#include "base/bytes.h"
#include "base/require.h"

static inline int64_t sign_extended(uint64_t bits, size_t size)
{
    REQUIRE(size > 0 && size <= sizeof bits);
    size_t unused_bits = 8 * (sizeof bits - size);
    return (int64_t)(bits << unused_bits) >> unused_bits;
}

/* `size` is that of a float or of a double. */
static inline double float_of_bits(uint64_t bits, size_t size)
{
    float single;
    memcpy(&single, &bits, sizeof single);
    return size == sizeof single ? single : load_double(&bits);
}
