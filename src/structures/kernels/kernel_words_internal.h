/* Loops over 64-bit words that the kernels share. Each kernel's copy is compiled for its own
 * instructions, which is what makes counting bits fast. */
#pragma once

#include "base/macros.h"
#include "structures/kernels/kernel.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* Serves words and vectors alike. */
#define COMBINED(operation, left, right)                                                                     \
    ((operation) == SET_INTERSECTION ? (left) & (right)                                                      \
     : (operation) == SET_UNION      ? (left) | (right)                                                      \
     : (operation) == SET_DIFFERENCE ? (left) & ~(right)                                                     \
                                     : (left) ^ (right))

/* Calls an inlined `loop` with a constant operator, so that each operator gets a loop of its own. */
#define FOR_OPERATOR(operation, loop, ...)                                                                   \
    ((operation) == SET_INTERSECTION ? loop(SET_INTERSECTION, __VA_ARGS__)                                   \
     : (operation) == SET_UNION      ? loop(SET_UNION, __VA_ARGS__)                                          \
     : (operation) == SET_DIFFERENCE ? loop(SET_DIFFERENCE, __VA_ARGS__)                                     \
                                     : loop(SET_SYMMETRIC_DIFFERENCE, __VA_ARGS__))

ALWAYS_INLINE size_t words_count(const uint64_t *bitmap)
{
    size_t count = 0;
    for (size_t i = 0; i < BITMAP_WORDS; i++)
        count += (size_t)__builtin_popcountll(bitmap[i]);
    return count;
}

ALWAYS_INLINE size_t words_select(const uint64_t *bitmap, size_t rank)
{
    size_t i = 0;
    for (size_t here; rank >= (here = (size_t)__builtin_popcountll(bitmap[i])); i++)
        rank -= here;
    uint64_t word = bitmap[i];
    for (; rank; rank--)
        word &= word - 1;
    return i * 64 + (size_t)__builtin_ctzll(word);
}

/* `busy` lists the words that are not zero. Finding them first saves a mispredicted branch on each. */
ALWAYS_INLINE void words_extract_busy(const uint64_t *bitmap, const uint8_t *busy, size_t count,
                                      uint64_t base, uint64_t *keys)
{
    _Static_assert(BITMAP_WORDS <= UINT8_MAX + 1, "a byte numbers the words");
    for (size_t i = 0; i < count; i++) {
        uint64_t word = bitmap[busy[i]];
        do {
            *keys++ = base + (uint64_t)busy[i] * 64 + (uint64_t)__builtin_ctzll(word);
        } while (word &= word - 1);
    }
}

ALWAYS_INLINE void words_extract(const uint64_t *bitmap, uint64_t base, uint64_t *keys)
{
    uint8_t busy[BITMAP_WORDS];
    size_t count = 0;
    for (size_t i = 0; i < BITMAP_WORDS; i++) {
        busy[count] = (uint8_t)i;
        count += bitmap[i] != 0;
    }
    words_extract_busy(bitmap, busy, count, base, keys);
}

/* Defines the last step of locating: a bit for each needle that the haystack has at its rank. */
#define DEFINE_FOUND(name, type)                                                                             \
    ALWAYS_INLINE uint64_t name(const type *needles, size_t count, const type *haystack, size_t size,        \
                                const uint32_t *ranks)                                                       \
    {                                                                                                        \
        uint64_t found = 0;                                                                                  \
        while (size && count--)                                                                              \
            found = found << 1 | (haystack[MIN(ranks[count], size - 1)] == needles[count]);                  \
        return found;                                                                                        \
    }

DEFINE_FOUND(locate32_found, uint32_t)
DEFINE_FOUND(locate64_found, uint64_t)
