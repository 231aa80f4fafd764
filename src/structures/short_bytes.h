/* Copying and comparing the few bytes of a typical member, where a call to the C library would cost more
 * than the work. Neither touches a byte outside its runs. */
#pragma once

#include "base/bytes.h"

/* The runs must not overlap. Returns the end of the copy. */
static inline uint8_t *short_copy(uint8_t *target, struct slice source)
{
    const uint8_t *from = source.data;
    size_t size = source.size;
    if (size > 2 * sizeof(uint64_t)) {
        memcpy(target, from, size);
    } else if (size >= sizeof(uint64_t)) {
        store_u64(target, load_u64(from));
        store_u64(target + size - sizeof(uint64_t), load_u64(from + size - sizeof(uint64_t)));
    } else if (size >= sizeof(uint32_t)) {
        store_u32(target, load_u32(from));
        store_u32(target + size - sizeof(uint32_t), load_u32(from + size - sizeof(uint32_t)));
    } else if (size > 0) {
        target[0] = from[0];
        target[size / 2] = from[size / 2];
        target[size - 1] = from[size - 1];
    }
    return target + size;
}

static inline bool short_equal(const uint8_t *a, const uint8_t *b, size_t size)
{
    if (size > 2 * sizeof(uint64_t))
        return memcmp(a, b, size) == 0;
    if (size >= sizeof(uint64_t)) {
        size_t last = size - sizeof(uint64_t);
        return ((load_u64(a) ^ load_u64(b)) | (load_u64(a + last) ^ load_u64(b + last))) == 0;
    }
    if (size >= sizeof(uint32_t)) {
        size_t last = size - sizeof(uint32_t);
        return ((load_u32(a) ^ load_u32(b)) | (load_u32(a + last) ^ load_u32(b + last))) == 0;
    }
    return size == 0 || (a[0] == b[0] && a[size / 2] == b[size / 2] && a[size - 1] == b[size - 1]);
}

static inline bool short_slice_equal(struct slice a, struct slice b)
{
    return a.size == b.size && short_equal(a.data, b.data, a.size);
}
