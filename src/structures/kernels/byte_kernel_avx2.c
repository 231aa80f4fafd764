#include "structures/kernels/byte_kernel.h"

#ifdef __x86_64__

#include "base/prefetch.h"
#include "structures/kernels/byte_loops_internal.h"

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define IN_BOTH_HALVES(...) _mm256_broadcastsi128_si256(_mm_setr_epi8(__VA_ARGS__))

#define VECTOR sizeof(__m256i)

enum {
    FAR_AHEAD = 2048,
    /* With more operands than these, lines that come so early push each other out of the cache. */
    FEW_OPERANDS = 3,
    JUST_AHEAD = 256,
};

AVX2 ALWAYS_INLINE __m256i load(const void *at)
{
    return _mm256_loadu_si256(at);
}

/* The processor guesses no further than the end of a page of memory, but a string's next page tends to lie
 * right after the last. */
ALWAYS_INLINE void prefetch_ahead(const uint8_t *at, size_t size, size_t distance)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < size; i += CACHE_LINE)
        prefetch_line((const void *)((uintptr_t)at + distance + i));
}

AVX2 ALWAYS_INLINE __m256i each(uint8_t byte)
{
    return _mm256_set1_epi8((char)byte);
}

/* Of each eight bytes, in their word. */
AVX2 ALWAYS_INLINE __m256i byte_sums(__m256i bytes)
{
    return _mm256_sad_epu8(bytes, _mm256_setzero_si256());
}

AVX2 ALWAYS_INLINE uint64_t total_of(__m256i words)
{
    __m128i halves = _mm256_castsi256_si128(words) + _mm256_extracti128_si256(words, 1);
    return (uint64_t)(halves[0] + halves[1]);
}

AVX2 ALWAYS_INLINE uint32_t top_bits(__m256i bytes)
{
    return (uint32_t)_mm256_movemask_epi8(bytes);
}

AVX2 ALWAYS_INLINE __m256i ones_in_words(__m256i bytes)
{
    __m256i table = IN_BOTH_HALVES(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4);
    return byte_sums(_mm256_add_epi8(_mm256_shuffle_epi8(table, bytes & each(0x0f)),
                                     _mm256_shuffle_epi8(table, _mm256_srli_epi16(bytes, 4) & each(0x0f))));
}

/* Adds two bits to one at each place, and returns the carries. */
AVX2 ALWAYS_INLINE __m256i add_bits(__m256i *sum, __m256i a, __m256i b)
{
    __m256i either = a ^ b, carries = (a & b) | (*sum & either);
    *sum ^= either;
    return carries;
}

AVX2 ALWAYS_INLINE __m256i add_four_vectors(__m256i *ones, __m256i *twos, const uint8_t *at)
{
    __m256i carries = add_bits(ones, load(at), load(at + VECTOR));
    return add_bits(twos, carries, add_bits(ones, load(at + 2 * VECTOR), load(at + 3 * VECTOR)));
}

/* Harley and Seal's method: each place keeps a binary counter, and only what carries out of it is counted. */
AVX2 static uint64_t count_ones(const uint8_t *bytes, size_t size)
{
    __m256i ones = _mm256_setzero_si256(), twos = ones, fours = ones, eights = ones;
    for (; size >= 8 * VECTOR; bytes += 8 * VECTOR, size -= 8 * VECTOR) {
        prefetch_ahead(bytes, 8 * VECTOR, FAR_AHEAD);
        __m256i carries = add_four_vectors(&ones, &twos, bytes);
        eights +=
            ones_in_words(add_bits(&fours, carries, add_four_vectors(&ones, &twos, bytes + 4 * VECTOR)));
    }
    return total_of(8 * eights + 4 * ones_in_words(fours) + 2 * ones_in_words(twos) + ones_in_words(ones)) +
           bytes_count_ones(bytes, size);
}

AVX2 static size_t span(const uint8_t *bytes, size_t size, uint8_t filler)
{
    __m256i fill = each(filler);
    size_t i = 0;
    for (; i + 4 * VECTOR <= size; i += 4 * VECTOR) {
        __m256i unlike = (load(bytes + i) ^ fill) | (load(bytes + i + VECTOR) ^ fill) |
                         (load(bytes + i + 2 * VECTOR) ^ fill) | (load(bytes + i + 3 * VECTOR) ^ fill);
        if (!_mm256_testz_si256(unlike, unlike))
            break;
    }
    for (; i + VECTOR <= size; i += VECTOR) {
        uint32_t unlike = ~top_bits(_mm256_cmpeq_epi8(load(bytes + i), fill));
        if (unlike)
            return i + (size_t)__builtin_ctz(unlike);
    }
    return i + bytes_span(bytes + i, size - i, filler);
}

AVX2 ALWAYS_INLINE void combine_as(enum set_operator operation, const uint8_t *const *operands, size_t count,
                                   uint8_t *result, size_t size)
{
    enum {
        AT_ONCE = 4
    };
    size_t at = 0, distance = count <= FEW_OPERANDS ? FAR_AHEAD : JUST_AHEAD;
    for (; at + AT_ONCE * VECTOR <= size; at += AT_ONCE * VECTOR) {
        __m256i folded[AT_ONCE];
        prefetch_ahead(operands[0] + at, sizeof folded, distance);
        prefetch_ahead(result + at, sizeof folded, distance);
#pragma GCC unroll 4
        for (size_t j = 0; j < AT_ONCE; j++)
            folded[j] = load(operands[0] + at + j * VECTOR);
        for (size_t i = 1; i < count; i++) {
            prefetch_ahead(operands[i] + at, sizeof folded, distance);
#pragma GCC unroll 4
            for (size_t j = 0; j < AT_ONCE; j++)
                folded[j] = COMBINED(operation, folded[j], load(operands[i] + at + j * VECTOR));
        }
#pragma GCC unroll 4
        for (size_t j = 0; j < AT_ONCE; j++)
            _mm256_storeu_si256((void *)(result + at + j * VECTOR), folded[j]);
    }
    bytes_combine(operation, operands, count, result, at, size);
}

AVX2 static void combine(enum set_operator operation, const uint8_t *const *operands, size_t count,
                         uint8_t *result, size_t size)
{
    FOR_OPERATOR(operation, combine_as, operands, count, result, size);
}

/* A vector holds a group with its margins. Each 16 bits get the two bytes that hold two registers, and a
 * product then moves those to the top 12 bits. */
AVX2 static void merge_dense(const uint8_t *dense, size_t groups, uint8_t *ranks)
{
    __m256i order = _mm256_set_m128i(_mm_setr_epi8(0, 1, 1, 2, 3, 4, 4, 5, 6, 7, 7, 8, 9, 10, 10, 11),
                                     _mm_setr_epi8(4, 5, 5, 6, 7, 8, 8, 9, 10, 11, 11, 12, 13, 14, 14, 15));
#pragma GCC unroll 4
    for (size_t i = 0; i < groups * GROUP_REGISTERS; i += GROUP_REGISTERS, dense += GROUP_SIZE) {
        __m256i packed = load(dense - DENSE_MARGIN);
        __m256i pairs = _mm256_mullo_epi16(_mm256_shuffle_epi8(packed, order), _mm256_set1_epi32(0x00010010));
        __m256i unpacked = (_mm256_srli_epi16(pairs, 4) & _mm256_set1_epi16(0x003f)) |
                           (_mm256_srli_epi16(pairs, 2) & _mm256_set1_epi16(0x3f00));
        _mm256_storeu_si256((void *)(ranks + i), _mm256_max_epu8(load(ranks + i), unpacked));
    }
}

AVX2 static void pack_dense(const uint8_t *ranks, uint8_t *dense)
{
    __m256i order = IN_BOTH_HALVES(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1);
    for (size_t i = 0; i < REGISTER_COUNT; i += GROUP_REGISTERS, dense += GROUP_SIZE) {
        __m256i pairs = _mm256_maddubs_epi16(load(ranks + i), _mm256_set1_epi16(0x4001));
        __m256i packed = _mm256_shuffle_epi8(_mm256_madd_epi16(pairs, _mm256_set1_epi32(0x10000001)), order);
        _mm_storeu_si128((void *)dense, _mm256_castsi256_si128(packed));
        _mm_storeu_si128((void *)(dense + GROUP_SIZE / 2), _mm256_extracti128_si256(packed, 1));
    }
}

/* The weight of 32 runs with ranks from 1 to 16, in units of that of rank 16, spread over four words. `steps`
 * are the ranks less one; a byte with its top bit set counts for nothing. */
AVX2 ALWAYS_INLINE __m256i weigh_half(__m256i steps, __m256i lengths)
{
    __m256i high = IN_BOTH_HALVES(-128, 64, 32, 16, 8, 4, 2, 1, 0, 0, 0, 0, 0, 0, 0, 0);
    __m256i low = IN_BOTH_HALVES(0, 0, 0, 0, 0, 0, 0, 0, -128, 64, 32, 16, 8, 4, 2, 1);
    high = _mm256_maddubs_epi16(_mm256_shuffle_epi8(high, steps), lengths);
    low = _mm256_maddubs_epi16(_mm256_shuffle_epi8(low, steps), lengths);
    __m256i sums = _mm256_add_epi32(_mm256_madd_epi16(high, _mm256_set1_epi16(256)),
                                    _mm256_madd_epi16(low, _mm256_set1_epi16(1)));
    return _mm256_srli_epi64(sums, 32) + (sums & _mm256_set1_epi64x(UINT32_MAX));
}

/* The same for ranks up to 32, in the units of register_sums. It takes a billion elements to make the upper
 * ranks common. */
AVX2 ALWAYS_INLINE __m256i weigh(__m256i steps, __m256i lengths)
{
    __m256i is_upper = _mm256_cmpgt_epi8(steps, each(15));
    __m256i weights = _mm256_slli_epi64(weigh_half(steps | is_upper, lengths), 16);
    if (top_bits(is_upper))
        weights += weigh_half(steps | ~is_upper, lengths);
    return weights;
}

AVX2 static bool sum_ranks(const uint8_t *ranks, struct register_sums *sums)
{
    __m256i weights = _mm256_setzero_si256(), highest = weights;
    size_t empty = 0;
    for (size_t i = 0; i < REGISTER_COUNT; i += VECTOR) {
        __m256i some = load(ranks + i), steps = _mm256_sub_epi8(some, each(1));
        highest = _mm256_max_epu8(highest, some);
        empty += (size_t)__builtin_popcount(top_bits(steps));
        weights += weigh(steps, each(1));
    }
    *sums = (struct register_sums){REGISTER_COUNT - empty, total_of(weights)};
    return !top_bits(_mm256_cmpgt_epi8(highest, each(RUN_MAX_RANK)));
}

/* Of the bytes that look like the first of a run of two, those that are: in each stretch of them, every other
 * one from its start. Adding a stretch's first bit clears it, which tells those that start at an even place.
 */
AVX2 ALWAYS_INLINE uint32_t true_firsts(uint32_t alike)
{
    const uint32_t even = 0x55555555;
    uint32_t starts = alike & ~(alike << 1);
    uint32_t from_even = alike & ~(alike + (starts & even));
    return (from_even & even) | (alike & ~from_even & ~even);
}

/* The inverse of top_bits. */
AVX2 ALWAYS_INLINE __m256i bytes_of_bits(uint32_t bits)
{
    __m256i order = _mm256_setr_epi64x(0, 0x0101010101010101, 0x0202020202020202, 0x0303030303030303);
    __m256i own_bit = _mm256_set1_epi64x((int64_t)0x8040201008040201);
    return _mm256_cmpeq_epi8(_mm256_shuffle_epi8(_mm256_set1_epi32((int)bits), order) & own_bit, own_bit);
}

/* Takes the runs that begin in each vector together. It also reads the byte after the vector. */
AVX2 ALWAYS_INLINE struct run_place pass_runs_as(const uint8_t *runs, size_t size, size_t most,
                                                 struct register_sums *sums)
{
    __m256i filled = _mm256_setzero_si256(), weights = filled;
    size_t offset = 0, index = 0;
    uint32_t carried = 0; /* 1 if the first byte ends a run of the last vector */
    for (; offset + VECTOR < size; offset += VECTOR) {
        __m256i bytes = load(runs + offset);
        __m256i kinds = bytes & each(RUN_OF_RANK | RUN_OF_MANY_ZEROS);
        __m256i is_long = _mm256_cmpeq_epi8(kinds, each(RUN_OF_MANY_ZEROS));
        uint32_t firsts = true_firsts(top_bits(is_long) & ~carried);
        __m256i begins_run = bytes_of_bits(~(firsts << 1 | carried));
        __m256i has_rank = _mm256_cmpgt_epi8(_mm256_setzero_si256(), bytes) & begins_run;
        __m256i lengths = _mm256_add_epi8(bytes & each(3), each(1)) & has_rank;

        __m256i zeros = _mm256_blendv_epi8(bytes, load(runs + offset + 1), is_long) & begins_run & ~has_rank;
        __m256i beyond_one = byte_sums(zeros | (bytes & each(3) & has_rank)) +
                             _mm256_slli_epi64(byte_sums(bytes & each(63) & is_long & begins_run), 8);
        size_t covered = total_of(beyond_one) + (size_t)__builtin_popcount(~(firsts << 1 | carried));
        if (index + covered > most)
            break;
        index += covered;
        carried = firsts >> (VECTOR - 1);
        if (sums) {
            filled += byte_sums(lengths);
            weights += weigh((_mm256_srli_epi16(bytes, 2) & each(31)) | ~has_rank, lengths);
        }
    }
    if (sums) {
        sums->filled += total_of(filled);
        sums->weight += total_of(weights);
    }
    return bytes_pass_runs(runs, size, most, sums, (struct run_place){offset + carried, index});
}

AVX2 static struct run_place pass_runs(const uint8_t *runs, size_t size, size_t most,
                                       struct register_sums *sums)
{
    if (!sums)
        return pass_runs_as(runs, size, most, NULL);
    /* In a copy they can stay in the processor's registers. */
    struct register_sums copy = *sums;
    struct run_place place = pass_runs_as(runs, size, most, &copy);
    *sums = copy;
    return place;
}

static const struct byte_kernel byte_kernel_with_avx2 = {
    .count_ones = count_ones,
    .span = span,
    .combine = combine,
    .merge_dense = merge_dense,
    .pack_dense = pack_dense,
    .sum_ranks = sum_ranks,
    .pass_runs = pass_runs,
};

const struct byte_kernel *byte_kernel_avx2(void)
{
    return kernel_avx2() ? &byte_kernel_with_avx2 : NULL;
}

#else

const struct byte_kernel *byte_kernel_avx2(void)
{
    return NULL;
}

#endif
