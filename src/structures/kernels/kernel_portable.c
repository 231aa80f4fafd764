#include "structures/kernels/kernel.h"

#include "structures/kernels/kernel_words_internal.h"

#include <string.h>

ALWAYS_INLINE size_t combine_as(enum set_operator operation, const uint64_t *left, const uint64_t *right,
                                uint64_t *result)
{
    for (size_t i = 0; i < BITMAP_WORDS; i++)
        result[i] = COMBINED(operation, left[i], right[i]);
    return words_rank(result, BITMAP_BITS);
}

static size_t combine(enum set_operator operation, const uint64_t *left, const uint64_t *right,
                      uint64_t *result)
{
    return FOR_OPERATOR(operation, combine_as, left, right, result);
}

static void unite(const uint64_t *bitmap, uint64_t *target)
{
    for (size_t i = 0; i < BITMAP_WORDS; i++)
        target[i] |= bitmap[i];
}

static size_t count_bitmap(const uint64_t *bitmap)
{
    return words_rank(bitmap, BITMAP_BITS);
}

static void extract(const uint64_t *bitmap, uint64_t base, uint64_t *keys)
{
    uint8_t busy[BITMAP_WORDS];
    size_t count = 0;
    for (size_t i = 0; i < BITMAP_WORDS; i++) {
        busy[count] = (uint8_t)i;
        count += bitmap[i] != 0;
    }
    words_extract_busy(bitmap, busy, count, base, keys);
}

static size_t summarize(const uint64_t *bitmap, uint64_t *summary)
{
    /* The sum carries into the top bit of each byte that is not zero, and the product gathers those bits. */
    const uint64_t low_bits = 0x7f7f7f7f7f7f7f7f, gatherer = 0x0002040810204081;
    for (size_t i = 0; i < BITMAP_WORDS; i++) {
        uint64_t tops = (((bitmap[i] & low_bits) + low_bits) | bitmap[i]) & ~low_bits;
        ((uint8_t *)summary)[i] = (uint8_t)(tops * gatherer >> 56);
    }
    return words_rank(summary, BITMAP_SIZE);
}

static void compact(const uint64_t *bitmap, uint64_t *summary)
{
    uint8_t *at = (uint8_t *)(summary + SUMMARY_WORDS);
    for (size_t i = 0; i < SUMMARY_WORDS; i++)
        for (uint64_t bits = summary[i]; bits; bits &= bits - 1)
            *at++ = ((const uint8_t *)bitmap)[i * 64 + (size_t)__builtin_ctzll(bits)];
}

static void expand(const uint64_t *summary, bool unites, uint64_t *target)
{
    if (!unites)
        memset(target, 0, BITMAP_SIZE);
    const uint8_t *at = (const uint8_t *)(summary + SUMMARY_WORDS);
    for (size_t i = 0; i < SUMMARY_WORDS; i++)
        for (uint64_t bits = summary[i]; bits; bits &= bits - 1)
            ((uint8_t *)target)[i * 64 + (size_t)__builtin_ctzll(bits)] |= *at++;
}

static uint64_t expand_word(const uint64_t *summary, size_t index)
{
    const uint8_t *at = (const uint8_t *)(summary + SUMMARY_WORDS) + words_rank(summary, 8 * index);
    uint64_t word = 0;
    for (unsigned bits = ((const uint8_t *)summary)[index]; bits; bits &= bits - 1)
        word |= (uint64_t)*at++ << 8 * __builtin_ctz(bits);
    return word;
}

const struct kernel kernel_portable = {
    .name = "portable",
    .combine = combine,
    .unite = unite,
    .count = count_bitmap,
    .count_runs = words_count_runs,
    .extract = extract,
    .rank = words_rank,
    .select = words_select,
    .summarize = summarize,
    .compact = compact,
    .expand = expand,
    .expand_word = expand_word,
    .intersect = keys_intersect,
};
