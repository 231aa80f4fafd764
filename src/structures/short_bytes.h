/* Comparing the few bytes of a typical member, where a call to the C library would cost more
 * than the work. Nothing touches a byte outside its runs. Their short_load and short_copy are in
 * base/bytes.h. */
#pragma once

#include "base/bytes.h"

/* short_load without a branch, for sizes that the processor could not guess. */
static inline uint64_t short_load_any(struct slice bytes)
{
    static const uint8_t zeros[sizeof(uint32_t)];
    const uint8_t *from = bytes.data, *sources[] = {zeros, from};
    size_t size = bytes.size, is_wide = size >= sizeof(uint32_t), last = (size - sizeof(uint32_t)) & -is_wide;
    return load_u32(sources[is_wide]) | (uint64_t)load_u32(sources[is_wide] + last) << 8 * last | from[0] |
           (uint64_t)from[size / 2] << 8 * (size / 2) | (uint64_t)from[size - 1] << 8 * (size - 1);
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

/* How many of their `size` bytes two runs begin with alike. */
static inline size_t short_alike_size(const uint8_t *a, const uint8_t *b, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        size_t step = MIN(size - done, sizeof(uint64_t));
        uint64_t unlike = short_load(slice_of(a + done, step)) ^ short_load(slice_of(b + done, step));
        if (unlike)
            return done + (size_t)__builtin_ctzll(unlike) / 8;
    }
    return size;
}
