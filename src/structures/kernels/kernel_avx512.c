/* The loops that gain from wider vectors. The others are those of AVX2. */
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

AVX512 static size_t count_bitmap(const uint64_t *bitmap)
{
    __m512i counts = _mm512_setzero_si512();
    for (size_t i = 0; i < BITMAP_WORDS; i += 8)
        counts += _mm512_popcnt_epi64(_mm512_loadu_si512(bitmap + i));
    return (size_t)_mm512_reduce_add_epi64(counts);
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

/* The 64 bytes that one word of a summary stands for. It reads only those that are stored, and passes them.
 */
AVX512 ALWAYS_INLINE __m512i expand_next(uint64_t summary, const uint8_t **at)
{
    __m512i bytes = _mm512_maskz_expandloadu_epi8(summary, *at);
    *at += __builtin_popcountll(summary);
    return bytes;
}

AVX512 static void expand(const uint64_t *summary, bool unites, uint64_t *target)
{
    const uint8_t *at = (const uint8_t *)(summary + SUMMARY_WORDS);
    for (size_t i = 0; i < SUMMARY_WORDS; i++) {
        __m512i words = expand_next(summary[i], &at);
        if (unites)
            words |= _mm512_loadu_si512(target + 8 * i);
        _mm512_storeu_si512(target + 8 * i, words);
    }
}

AVX512 static size_t match(const uint64_t *left, const uint64_t *right, uint64_t *result)
{
    const uint8_t *left_at = (const uint8_t *)(left + SUMMARY_WORDS);
    const uint8_t *right_at = (const uint8_t *)(right + SUMMARY_WORDS);
    uint8_t *at = (uint8_t *)(result + SUMMARY_WORDS);
    __m512i counts = _mm512_setzero_si512();
    for (size_t i = 0; i < SUMMARY_WORDS; i++) {
        __m512i shared = expand_next(left[i], &left_at) & expand_next(right[i], &right_at);
        uint64_t summary = result[i] = _mm512_test_epi8_mask(shared, shared);
        _mm512_storeu_si512(at, _mm512_maskz_compress_epi8(summary, shared));
        at += __builtin_popcountll(summary);
        counts += _mm512_popcnt_epi64(shared);
    }
    /* For extract_matched. */
    _mm512_storeu_si512(at, _mm512_setzero_si512());
    return (size_t)_mm512_reduce_add_epi64(counts);
}

static struct kernel kernel;

/* Before any thread starts. Every processor with these two has the others that are used here. */
__attribute__((constructor)) static void assemble(void)
{
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx512vbmi2") || !__builtin_cpu_supports("avx512vpopcntdq") ||
        !kernel_avx2())
        return;
    kernel = *kernel_avx2();
    kernel.name = "avx512";
    kernel.combine = combine;
    kernel.count = count_bitmap;
    kernel.extract = extract;
    kernel.expand = expand;
    if (kernel.match)
        kernel.match = match;
}

const struct kernel *kernel_avx512(void)
{
    return kernel.name ? &kernel : NULL;
}

#else

const struct kernel *kernel_avx512(void)
{
    return NULL;
}

#endif
