#include "structures/kernels/kernel.h"

#ifdef __x86_64__

#include "base/macros.h"
#include "structures/kernels/kernel_words_internal.h"

#include <immintrin.h>

#define AVX512                                                                                               \
    __attribute__((target("avx512f,avx512bw,avx512vl,avx512vbmi2,avx512vpopcntdq,bmi,bmi2,popcnt")))

AVX512 ALWAYS_INLINE size_t combine_as(enum set_operator operation, const uint64_t *left,
                                       const uint64_t *right, uint64_t *result)
{
    __m512i counts = _mm512_setzero_si512();
    for (size_t i = 0; i < BITMAP_WORDS; i += 8) {
        __m512i words = COMBINED(operation, _mm512_loadu_si512(left + i), _mm512_loadu_si512(right + i));
        _mm512_storeu_si512(result + i, words);
        counts += _mm512_popcnt_epi64(words);
    }
    return (size_t)_mm512_reduce_add_epi64(counts);
}

AVX512 static size_t combine(enum set_operator operation, const uint64_t *left, const uint64_t *right,
                             uint64_t *result)
{
    return FOR_OPERATOR(operation, combine_as, left, right, result);
}

AVX512 ALWAYS_INLINE size_t count_words(const uint64_t *words, size_t count)
{
    __m512i counts = _mm512_setzero_si512();
    for (size_t i = 0; i < count; i += 8)
        counts += _mm512_popcnt_epi64(_mm512_loadu_si512(words + i));
    return (size_t)_mm512_reduce_add_epi64(counts);
}

AVX512 static size_t count_bitmap(const uint64_t *bitmap)
{
    return count_words(bitmap, BITMAP_WORDS);
}

AVX512 static size_t select_bit(const uint64_t *bitmap, size_t rank)
{
    enum {
        LEAP = 32
    };
    size_t i = 0;
    for (size_t here; rank >= (here = count_words(bitmap + i, LEAP)); i += LEAP)
        rank -= here;
    return i * 64 + words_select(bitmap + i, rank);
}

AVX512 static void extract(const uint64_t *bitmap, uint64_t base, uint64_t *keys)
{
    uint8_t busy[BITMAP_WORDS];
    size_t count = 0;
    __m128i numbers = _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    for (size_t i = 0; i < BITMAP_WORDS; i += 16) {
        __m512i low = _mm512_loadu_si512(bitmap + i);
        __m512i high = _mm512_loadu_si512(bitmap + i + 8);
        __mmask16 mask =
            _mm512_kunpackb(_mm512_test_epi64_mask(high, high), _mm512_test_epi64_mask(low, low));
        _mm_storeu_si128((void *)(busy + count), _mm_maskz_compress_epi8(mask, numbers));
        count += (size_t)__builtin_popcount(mask);
        numbers = _mm_add_epi8(numbers, _mm_set1_epi8(16));
    }
    words_extract_busy(bitmap, busy, count, base, keys);
}

/* The lanes, of `lanes` from `at` on, that lie before `size`. */
AVX512 ALWAYS_INLINE unsigned lanes_before(size_t at, size_t size, size_t lanes)
{
    return _bzhi_u32(~0U, (unsigned)MIN(size - at, lanes));
}

/* Each lane of a vector of needles does its own binary search in two vectors of the haystack, and the
 * search moves on until it has passed the last needle. Past its end the haystack is all ones. */
#define DEFINE_LOCATE(bits, mask, store_ranks)                                                               \
    AVX512 static uint64_t locate##bits(const uint##bits##_t *needles, size_t count,                         \
                                        const uint##bits##_t *haystack, size_t start, size_t size,           \
                                        uint32_t *ranks)                                                     \
    {                                                                                                        \
        enum {                                                                                               \
            LANES = 512 / (bits),                                                                            \
            STRIDE = 2 * LANES                                                                               \
        };                                                                                                   \
        const __m512i ones = _mm512_set1_epi32(-1);                                                          \
        uint64_t found = 0;                                                                                  \
        for (size_t i = 0, at = start; i < count; i += LANES) {                                              \
            mask active = (mask)lanes_before(i, count, LANES);                                               \
            __m512i sought = _mm512_maskz_loadu_epi##bits(active, needles + i);                              \
            __m512i last = _mm512_set1_epi##bits((int##bits##_t)needles[MIN(i + LANES, count) - 1]);         \
            __m512i total = _mm512_set1_epi##bits((int##bits##_t)at);                                        \
            mask equal = 0;                                                                                  \
            for (size_t passed = STRIDE; passed == STRIDE; at += passed) {                                   \
                unsigned present = lanes_before(at, size, STRIDE);                                           \
                __m512i low = _mm512_mask_loadu_epi##bits(ones, (mask)present, haystack + at);               \
                __m512i high = _mm512_mask_loadu_epi##bits(ones, (mask)(present >> LANES),                   \
                                                           haystack + MIN(at + LANES, size));                \
                __m512i rank = _mm512_setzero_si512();                                                       \
                _Pragma("GCC unroll 5") for (int half = LANES; half > 0; half /= 2)                          \
                {                                                                                            \
                    __m512i probe = _mm512_add_epi##bits(rank, _mm512_set1_epi##bits(half - 1));             \
                    mask less = _mm512_cmplt_epu##bits##_mask(                                               \
                        _mm512_permutex2var_epi##bits(low, probe, high), sought);                            \
                    rank = _mm512_mask_sub_epi##bits(rank, less, probe, ones);                               \
                }                                                                                            \
                __m512i value = _mm512_permutex2var_epi##bits(low, rank, high);                              \
                equal |= _mm512_cmpeq_epu##bits##_mask(value, sought);                                       \
                rank = _mm512_mask_sub_epi##bits(rank, _mm512_cmplt_epu##bits##_mask(value, sought), rank,   \
                                                 ones);                                                      \
                total = _mm512_add_epi##bits(total, rank);                                                   \
                passed = (size_t)__builtin_popcount(_mm512_cmplt_epu##bits##_mask(low, last)) +              \
                         (size_t)__builtin_popcount(_mm512_cmplt_epu##bits##_mask(high, last));              \
            }                                                                                                \
            store_ranks(ranks + i, active, total);                                                           \
            found |= (uint64_t)_mm512_mask_cmplt_epu##bits##_mask(                                           \
                         active & equal, total, _mm512_set1_epi##bits((int##bits##_t)size))                  \
                     << i;                                                                                   \
        }                                                                                                    \
        return found;                                                                                        \
    }

DEFINE_LOCATE(32, __mmask16, _mm512_mask_storeu_epi32)
DEFINE_LOCATE(64, __mmask8, _mm512_mask_cvtepi64_storeu_epi32)

const struct kernel *kernel_avx512(void)
{
    static const struct kernel kernel = {"avx512", combine,  count_bitmap, select_bit,
                                         extract,  locate32, locate64};
    /* Every processor with these two has the others that are used here. */
    return __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512vpopcntdq") ? &kernel
                                                                                              : NULL;
}

#else

const struct kernel *kernel_avx512(void)
{
    return NULL;
}

#endif
