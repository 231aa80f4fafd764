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

ALWAYS_INLINE size_t words_rank(const uint64_t *words, size_t bits)
{
    size_t count = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < bits / 64; i++)
        count += (size_t)__builtin_popcountll(words[i]);
    return count + (bits % 64 ? (size_t)__builtin_popcountll(words[bits / 64] << -bits % 64) : 0);
}

ALWAYS_INLINE size_t words_count_runs(const uint64_t *bitmap, size_t most)
{
    enum {
        STRIDE = 32
    };
    size_t count = 0;
    uint64_t below = 0;
    for (size_t i = 0; i < BITMAP_WORDS && count <= most; i += STRIDE) {
#pragma GCC unroll 4
        for (size_t j = i; j < i + STRIDE; j++) {
            count += (size_t)__builtin_popcountll(bitmap[j] & ~(bitmap[j] << 1 | below >> 63));
            below = bitmap[j];
        }
    }
    return count;
}

ALWAYS_INLINE size_t words_count_few(const uint64_t *words, size_t count)
{
    size_t sum = 0;
#pragma GCC unroll 16
    for (size_t i = 0; i < count; i++)
        sum += (size_t)__builtin_popcountll(words[i]);
    return sum;
}

/* Passes several words at a time, and then halves what is left, which takes no branch on the data. It leaves
 * the rank within the word that it returns. */
ALWAYS_INLINE size_t words_select_word(const uint64_t *words, size_t count, size_t *left)
{
    enum {
        LEAP = 16
    };
    size_t i = 0, rank = *left, here;
    for (; i + LEAP < count && rank >= (here = words_count_few(words + i, LEAP)); i += LEAP)
        rank -= here;
#pragma GCC unroll 4
    for (size_t half = LEAP / 2; half; half /= 2) {
        here = i + half < count ? words_count_few(words + i, half) : SIZE_MAX;
        size_t passed = -(size_t)(rank >= here);
        rank -= here & passed;
        i += half & passed;
    }
    *left = rank;
    return i;
}

ALWAYS_INLINE size_t words_select(const uint64_t *words, size_t count, size_t rank)
{
    size_t i = words_select_word(words, count, &rank), bit = 0;
#pragma GCC unroll 6
    for (size_t half = 32; half; half /= 2) {
        size_t here = (size_t)__builtin_popcountll(words[i] >> bit << (64 - half));
        size_t passed = -(size_t)(rank >= here);
        rank -= here & passed;
        bit += half & passed;
    }
    return i * 64 + bit;
}

/* `busy` lists the words that are not zero. Finding them first saves a mispredicted branch on each. */
ALWAYS_INLINE void words_extract_busy(const uint64_t *bitmap, const uint8_t *busy, size_t count,
                                      uint64_t base, uint64_t *keys)
{
    _Static_assert(BITMAP_WORDS <= UINT8_MAX + 1, "a byte numbers the words");
    for (size_t i = 0; i < count; i++) {
        uint64_t word = bitmap[busy[i]], first = base + (uint64_t)busy[i] * 64;
        *keys++ = first + (uint64_t)__builtin_ctzll(word);
        word &= word - 1;
        /* A second bit takes no branch either. If there is none, the next word overwrites it. */
        if (i + 1 < count) {
            *keys = first + (uint64_t)__builtin_ctzll(word | (uint64_t)1 << 63);
            keys += word != 0;
            word &= word - 1;
        }
        for (; word; word &= word - 1)
            *keys++ = first + (uint64_t)__builtin_ctzll(word);
    }
}

ALWAYS_INLINE size_t keys_intersect(const uint64_t *left, size_t left_count, const uint64_t *right,
                                    size_t right_count, uint64_t *result)
{
    size_t count = 0;
    for (size_t i = 0, j = 0; i < left_count && j < right_count;) {
        uint64_t left_key = left[i], right_key = right[j];
        result[count] = left_key;
        count += left_key == right_key;
        i += left_key <= right_key;
        j += right_key <= left_key;
    }
    return count;
}
