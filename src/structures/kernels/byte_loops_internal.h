/* Plain loops over bytes. They are the portable kernel, and they finish what is too short for a vector. */
#pragma once

#include "base/bytes.h"
#include "structures/kernels/byte_kernel.h"
#include "structures/kernels/kernel_words_internal.h"

ALWAYS_INLINE uint64_t bytes_count_ones(const uint8_t *bytes, size_t size)
{
    uint64_t ones = 0;
    size_t i = 0;
    for (; i + sizeof(uint64_t) <= size; i += sizeof(uint64_t))
        ones += (uint64_t)__builtin_popcountll(load_u64(bytes + i));
    for (; i < size; i++)
        ones += (uint64_t)__builtin_popcount(bytes[i]);
    return ones;
}

ALWAYS_INLINE size_t bytes_span(const uint8_t *bytes, size_t size, uint8_t filler)
{
    size_t i = 0;
    for (; i + sizeof(uint64_t) <= size; i += sizeof(uint64_t)) {
        uint64_t unlike = load_u64(bytes + i) ^ filler * (UINT64_MAX / UINT8_MAX);
        if (unlike)
            return i + (size_t)__builtin_ctzll(unlike) / 8;
    }
    while (i < size && bytes[i] == filler)
        i++;
    return i;
}

/* Goes on from the byte `at`. */
ALWAYS_INLINE void bytes_combine(enum set_operator operation, const uint8_t *const *operands, size_t count,
                                 uint8_t *result, size_t at, size_t size)
{
    for (; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        uint64_t word = load_u64(operands[0] + at);
        for (size_t i = 1; i < count; i++)
            word = COMBINED(operation, word, load_u64(operands[i] + at));
        store_u64(result + at, word);
    }
    for (; at < size; at++) {
        uint8_t byte = operands[0][at];
        for (size_t i = 1; i < count; i++)
            byte = (uint8_t)COMBINED(operation, byte, operands[i][at]);
        result[at] = byte;
    }
}

/* Goes on from `place`. */
ALWAYS_INLINE struct run_place bytes_pass_runs(const uint8_t *runs, size_t size, size_t most,
                                               struct register_sums *sums, struct run_place place)
{
    while (place.offset < size && place.offset + register_run_size(runs[place.offset]) <= size) {
        struct register_run run = register_run_load(runs + place.offset);
        if (place.index + run.length > most)
            break;
        if (sums && run.rank) {
            sums->filled += run.length;
            sums->weight += (uint64_t)run.length << (RUN_MAX_RANK - run.rank);
        }
        place = (struct run_place){place.offset + run.size, place.index + run.length};
    }
    return place;
}
