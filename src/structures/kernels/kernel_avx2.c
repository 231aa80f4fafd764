#include "structures/kernels/kernel.h"

#ifdef __x86_64__

#include "base/macros.h"
#include "structures/kernels/kernel_words_internal.h"

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,bmi,popcnt")))

AVX2 ALWAYS_INLINE __m256i load(const void *at)
{
    return _mm256_loadu_si256(at);
}

/* The bits set in each of the four words, looked up half a byte at a time. */
AVX2 ALWAYS_INLINE __m256i count_bits(__m256i words)
{
    __m256i table =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    __m256i half = _mm256_set1_epi8(0x0f);
    __m256i low = _mm256_shuffle_epi8(table, words & half);
    __m256i high = _mm256_shuffle_epi8(table, _mm256_srli_epi16(words, 4) & half);
    return _mm256_sad_epu8(_mm256_add_epi8(low, high), _mm256_setzero_si256());
}

AVX2 ALWAYS_INLINE size_t combine_as(enum set_operator operation, const uint64_t *left, const uint64_t *right,
                                     uint64_t *result)
{
    __m256i counts = _mm256_setzero_si256();
    for (size_t i = 0; i < BITMAP_WORDS; i += 4) {
        __m256i words = COMBINED(operation, load(left + i), load(right + i));
        _mm256_storeu_si256((void *)(result + i), words);
        counts += count_bits(words);
    }
    return (size_t)(counts[0] + counts[1] + counts[2] + counts[3]);
}

AVX2 static size_t combine(enum set_operator operation, const uint64_t *left, const uint64_t *right,
                           uint64_t *result)
{
    return FOR_OPERATOR(operation, combine_as, left, right, result);
}

AVX2 static size_t count_bitmap(const uint64_t *bitmap)
{
    return words_count(bitmap);
}

AVX2 static size_t select_bit(const uint64_t *bitmap, size_t rank)
{
    return words_select(bitmap, rank);
}

AVX2 static void extract(const uint64_t *bitmap, uint64_t base, uint64_t *keys)
{
    words_extract(bitmap, base, keys);
}

/* Compares a vector of needles with two vectors' worth of the haystack, one value at a time, until
 * it has passed the last of them. Past its end the haystack repeats its last value. The last vector
 * of needles overlaps the one before it. */
#define DEFINE_LOCATE(name, type)                                                                            \
    AVX2 static uint64_t name(const type *needles, size_t count, const type *haystack, size_t start,         \
                              size_t size, uint32_t *ranks)                                                  \
    {                                                                                                        \
        typedef type vector __attribute__((vector_size(32)));                                                \
        enum {                                                                                               \
            LANES = sizeof(vector) / sizeof(type),                                                           \
            STRIDE = 2 * LANES                                                                               \
        };                                                                                                   \
        if (count < LANES || start == size)                                                                  \
            return kernel_portable.name(needles, count, haystack, start, size, ranks);                       \
        for (size_t next = 0; next < count; next += LANES) {                                                 \
            size_t i = MIN(next, count - LANES);                                                             \
            size_t at = i ? ranks[i - 1] : start;                                                            \
            vector sought = (vector)load(needles + i);                                                       \
            vector found = (vector){0} + (type)at;                                                           \
            do {                                                                                             \
                _Pragma("GCC unroll 16") for (size_t step = 0; step < STRIDE; step++) found -=               \
                    (vector)(haystack[MIN(at + step, size - 1)] < sought);                                   \
                at += STRIDE;                                                                                \
            } while (at < size && haystack[at - 1] < needles[i + LANES - 1]);                                \
            for (size_t lane = 0; lane < LANES; lane++)                                                      \
                ranks[i + lane] = (uint32_t)MIN(found[lane], size);                                          \
        }                                                                                                    \
        return name##_found(needles, count, haystack, size, ranks);                                          \
    }

DEFINE_LOCATE(locate32, uint32_t)
DEFINE_LOCATE(locate64, uint64_t)

const struct kernel *kernel_avx2(void)
{
    static const struct kernel kernel = {"avx2",  combine,  count_bitmap, select_bit,
                                         extract, locate32, locate64};
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") ? &kernel : NULL;
}

#else

const struct kernel *kernel_avx2(void)
{
    return NULL;
}

#endif
