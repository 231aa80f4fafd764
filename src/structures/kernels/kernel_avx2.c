#include "structures/kernels/kernel.h"

#ifdef __x86_64__

#include "base/bit_writer.h"
#include "base/macros.h"
#include "structures/kernels/kernel_words_internal.h"

#include <immintrin.h>
#include <string.h>

#define AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))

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

AVX2 static void unite(const uint64_t *bitmap, uint64_t *target)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < BITMAP_WORDS; i += 4)
        _mm256_storeu_si256((void *)(target + i), load(target + i) | load(bitmap + i));
}

AVX2 static size_t count_bitmap(const uint64_t *bitmap)
{
    __m256i counts = _mm256_setzero_si256();
#pragma GCC unroll 2
    for (size_t i = 0; i < BITMAP_WORDS; i += 4)
        counts += count_bits(load(bitmap + i));
    return (size_t)(counts[0] + counts[1] + counts[2] + counts[3]);
}

AVX2 static size_t count_runs(const uint64_t *bitmap, size_t most)
{
    enum {
        STRIDE = 64
    };
    __m256i below = _mm256_set_epi64x((int64_t)bitmap[2], (int64_t)bitmap[1], (int64_t)bitmap[0], 0);
    size_t count = 0;
    for (size_t i = 0; i < BITMAP_WORDS && count <= most; i += STRIDE) {
        __m256i counts = _mm256_setzero_si256();
        for (size_t j = i; j < i + STRIDE; j += 4) {
            __m256i words = load(bitmap + j);
            below = j ? load(bitmap + j - 1) : below;
            counts += count_bits(words & ~(_mm256_slli_epi64(words, 1) | _mm256_srli_epi64(below, 63)));
        }
        count += (size_t)(counts[0] + counts[1] + counts[2] + counts[3]);
    }
    return count;
}

AVX2 static size_t rank(const uint64_t *words, size_t bits)
{
    return words_rank(words, bits);
}

AVX2 static size_t select_bit(const uint64_t *words, size_t count, size_t wanted)
{
    return words_select(words, count, wanted);
}

AVX2 static size_t select_by_deposit(const uint64_t *words, size_t count, size_t wanted)
{
    size_t index = words_select_word(words, count, &wanted);
    return index * 64 + _tzcnt_u64(_pdep_u64((uint64_t)1 << wanted, words[index]));
}

/* Shuffles of eight bytes, for each byte of a summary. The first gathers the bytes that are not zero at the
 * bottom. The others put them back: those that end at the middle of a vector into its lower word, and those
 * that begin there into its upper. */
#define BIT(mask, i) ((mask) >> (i)&1)
#define GATHER(mask, i) ((uint64_t)(BIT(mask, i) * (i)) << 8 * __builtin_popcount((mask) % (1 << (i))))
#define SPREAD(mask, i)                                                                                      \
    ((uint64_t)(0x80 - BIT(mask, i) * (0x78 + __builtin_popcount((mask) >> (i)))) << 8 * (i))
#define SPREAD_UP(mask, i)                                                                                   \
    ((uint64_t)(0x80 - BIT(mask, i) * (0x78 - __builtin_popcount((mask) % (1 << (i))))) << 8 * (i))
#define WIDEN(mask, i) ((uint64_t)(BIT(mask, i) * 0xff) << 8 * (i))
#define ROW(f, m) f(m, 0) | f(m, 1) | f(m, 2) | f(m, 3) | f(m, 4) | f(m, 5) | f(m, 6) | f(m, 7)
#define ROWS_4(f, m) ROW(f, m), ROW(f, (m) + 1), ROW(f, (m) + 2), ROW(f, (m) + 3)
#define ROWS_16(f, m) ROWS_4(f, m), ROWS_4(f, (m) + 4), ROWS_4(f, (m) + 8), ROWS_4(f, (m) + 12)
#define ROWS_64(f, m) ROWS_16(f, m), ROWS_16(f, (m) + 16), ROWS_16(f, (m) + 32), ROWS_16(f, (m) + 48)
#define ROWS_256(f) ROWS_64(f, 0), ROWS_64(f, 64), ROWS_64(f, 128), ROWS_64(f, 192)

static const uint64_t gathers[256] = {ROWS_256(GATHER)};
static const uint64_t spreads[256] = {ROWS_256(SPREAD)};
static const uint64_t spreads_up[256] = {ROWS_256(SPREAD_UP)};
/* A byte of ones for each bit. */
static const uint64_t widened[256] = {ROWS_256(WIDEN)};

AVX2 ALWAYS_INLINE __m128i shuffle(const void *bytes, const uint64_t *order)
{
    return _mm_shuffle_epi8(_mm_loadl_epi64(bytes), _mm_loadl_epi64((const void *)order));
}

/* A bit for each of four words that is zero. */
AVX2 ALWAYS_INLINE unsigned zero_words(const uint64_t *words)
{
    return (unsigned)_mm256_movemask_pd((__m256d)_mm256_cmpeq_epi64(load(words), _mm256_setzero_si256()));
}

AVX2 static void extract(const uint64_t *bitmap, uint64_t base, uint64_t *keys)
{
    uint8_t busy[BITMAP_WORDS];
    size_t count = 0;
    for (size_t i = 0; i < BITMAP_WORDS; i += 8) {
        unsigned mask = (zero_words(bitmap + i) | zero_words(bitmap + i + 4) << 4) ^ UINT8_MAX;
        uint64_t numbers = gathers[mask] + i * 0x0101010101010101;
        memcpy(busy + count, &numbers, sizeof numbers);
        count += (size_t)__builtin_popcount(mask);
    }
    words_extract_busy(bitmap, busy, count, base, keys);
}

AVX2 ALWAYS_INLINE uint64_t zero_bytes(const uint64_t *words)
{
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(load(words), _mm256_setzero_si256()));
}

AVX2 static size_t summarize(const uint64_t *bitmap, uint64_t *summary)
{
    size_t count = 0;
    for (size_t i = 0; i < SUMMARY_WORDS; i++) {
        summary[i] = ~(zero_bytes(bitmap + 8 * i) | zero_bytes(bitmap + 8 * i + 4) << 32);
        count += (size_t)__builtin_popcountll(summary[i]);
    }
    return count;
}

AVX2 static void compact(const uint64_t *bitmap, uint64_t *summary)
{
    uint8_t *at = (uint8_t *)(summary + SUMMARY_WORDS);
#pragma GCC unroll 8
    for (size_t i = 0; i < BITMAP_WORDS; i++) {
        uint64_t mask = ((const uint8_t *)summary)[i];
        _mm_storel_epi64((void *)at, shuffle(bitmap + i, gathers + mask));
        at += __builtin_popcountll(mask);
    }
}

AVX2 ALWAYS_INLINE void expand_as(bool unites, const uint64_t *summary, uint64_t *target)
{
    const uint8_t *masks = (const uint8_t *)summary, *at = masks + SUMMARY_SIZE - 8;
#pragma GCC unroll 4
    for (size_t i = 0; i < BITMAP_WORDS; i += 2) {
        uint64_t low = masks[i], high = masks[i + 1];
        at += __builtin_popcountll(low);
        __m128 order = _mm_loadh_pi((__m128)_mm_loadl_epi64((const void *)(spreads + low)),
                                    (const void *)(spreads_up + high));
        __m128i words = _mm_shuffle_epi8(_mm_loadu_si128((const void *)at), (__m128i)order);
        at += __builtin_popcountll(high);
        if (unites)
            words |= _mm_loadu_si128((void *)(target + i));
        _mm_storeu_si128((void *)(target + i), words);
    }
}

AVX2 static void expand(const uint64_t *summary, bool unites, uint64_t *target)
{
    if (unites)
        expand_as(true, summary, target);
    else
        expand_as(false, summary, target);
}

AVX2 static uint64_t expand_word(const uint64_t *summary, size_t index)
{
    const uint8_t *masks = (const uint8_t *)summary;
    const uint8_t *at = masks + SUMMARY_SIZE - 8 + words_rank(summary, 8 * (index + 1));
    return (uint64_t)_mm_cvtsi128_si64(shuffle(at, spreads + masks[index]));
}

/* Writes a bit for each stored byte of a compact bitmap, which tells whether it is wanted. */
AVX2 ALWAYS_INLINE void choose(struct bit_writer *choice, uint64_t summary, uint64_t wanted)
{
    bit_writer_put_wide(choice, _pext_u64(wanted, summary), (size_t)__builtin_popcountll(summary));
}

AVX2 ALWAYS_INLINE uint8_t *copy_of_word(uint64_t word, uint64_t mask, uint8_t *at)
{
    store_u64(at, _pext_u64(word, widened[mask]));
    return at + __builtin_popcountll(mask);
}

/* Copies the bytes that were chosen in `masks`, and overwrites up to eight more. Returns their end. */
AVX2 ALWAYS_INLINE uint8_t *copy_chosen(const uint8_t *masks, struct bit_writer choice, const uint64_t *bytes,
                                        uint8_t *at)
{
    size_t count = (size_t)(choice.at - masks) + (choice.used > 0);
    uint64_t eight = load_u64(masks);
    for (; count >= 8; count -= 8) {
        uint64_t next = load_u64(masks += 8);
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++, eight >>= 8)
            at = copy_of_word(*bytes++, (uint8_t)eight, at);
        eight = next;
    }
    for (; count; count--, eight >>= 8)
        at = copy_of_word(*bytes++, (uint8_t)eight, at);
    return at;
}

/* Only the bytes that both sides store can share bits. Once each side has dropped its others, they line up.
 */
AVX2 static size_t match(const uint64_t *left, const uint64_t *right, uint64_t *result)
{
    uint8_t left_masks[SUMMARY_SIZE + 8], right_masks[SUMMARY_SIZE + 8];
    struct bit_writer of_left = {.at = left_masks}, of_right = {.at = right_masks};
    /* Both loops load ahead, as some processors hold a load back until earlier stores know their addresses.
     */
    uint64_t next_left = left[0], next_right = right[0];
#pragma GCC unroll 2
    for (size_t i = 0; i < SUMMARY_WORDS; i++) {
        uint64_t left_summary = next_left, right_summary = next_right;
        next_left = left[i + 1];
        next_right = right[i + 1];
        result[i] = left_summary & right_summary;
        choose(&of_left, left_summary, right_summary);
        choose(&of_right, right_summary, left_summary);
    }
    uint8_t *bytes = (uint8_t *)(result + SUMMARY_WORDS), others[BITMAP_SIZE + sizeof(__m256i)];
    uint8_t *end = copy_chosen(left_masks, of_left, left + SUMMARY_WORDS, bytes);
    memset(end, 0, 2 * sizeof(__m256i));
    memset(copy_chosen(right_masks, of_right, right + SUMMARY_WORDS, others), 0, sizeof(__m256i));
    __m256i counts = _mm256_setzero_si256();
    for (size_t i = 0; bytes + i < end; i += sizeof(__m256i)) {
        __m256i shared = load(bytes + i) & load(others + i);
        _mm256_storeu_si256((void *)(bytes + i), shared);
        counts += count_bits(shared);
    }
    return (size_t)(counts[0] + counts[1] + counts[2] + counts[3]);
}

/* How many of the SUMMARY_WORDS numbers are above an index. */
AVX2 ALWAYS_INLINE size_t count_above(const int16_t *numbers, size_t index)
{
    __m256i indexes = _mm256_set1_epi16((int16_t)index);
    __m256i above = _mm256_packs_epi16(_mm256_cmpgt_epi16(load(numbers), indexes),
                                       _mm256_cmpgt_epi16(load(numbers + 16), indexes));
    return (size_t)__builtin_popcount((unsigned)_mm256_movemask_epi8(above));
}

/* Most stored bytes are zero, so it finds the others, and then their places. Zeros follow the last. */
AVX2 static void extract_matched(const uint64_t *matched, uint64_t base, uint64_t *keys)
{
    _Static_assert(SUMMARY_WORDS == 32, "two vectors hold a number for each word");
    int16_t starts[SUMMARY_WORDS];
    size_t size = 0;
    for (size_t i = 0; i < SUMMARY_WORDS; i++) {
        starts[i] = (int16_t)size;
        size += (size_t)__builtin_popcountll(matched[i]);
    }
    const uint64_t *bytes = matched + SUMMARY_WORDS;
    for (size_t from = 0; from < size; from += 64) {
        uint64_t busy = ~(zero_bytes(bytes + from / 8) | zero_bytes(bytes + from / 8 + 4) << 32);
        for (; busy; busy &= busy - 1) {
            size_t index = from + _tzcnt_u64(busy), word = SUMMARY_WORDS - 1 - count_above(starts, index);
            uint64_t place = _pdep_u64((uint64_t)1 << (index - (size_t)starts[word]), matched[word]);
            uint64_t first = base + (word * 64 + _tzcnt_u64(place)) * 8;
            unsigned bits = ((const uint8_t *)bytes)[index];
            do
                *keys++ = first + _tzcnt_u32(bits);
            while (bits &= bits - 1);
        }
    }
}

/* Compares four keys of each side with each other, and passes the four that end first. */
AVX2 static size_t intersect(const uint64_t *left, size_t left_count, const uint64_t *right,
                             size_t right_count, uint64_t *result)
{
    size_t i = 0, j = 0, count = 0;
    while (i + 4 <= left_count && j + 4 <= right_count) {
        __m256i keys = load(left + i), equal = _mm256_setzero_si256();
#pragma GCC unroll 4
        for (size_t k = 0; k < 4; k++)
            equal |= _mm256_cmpeq_epi64(keys, _mm256_set1_epi64x((int64_t)right[j + k]));
        unsigned mask = (unsigned)_mm256_movemask_pd((__m256d)equal);
        if (mask) {
#pragma GCC unroll 4
            for (size_t k = 0; k < 4; k++) {
                result[count] = left[i + k];
                count += mask >> k & 1;
            }
        }
        uint64_t left_last = left[i + 3], right_last = right[j + 3];
        i += 4 * (size_t)(left_last <= right_last);
        j += 4 * (size_t)(right_last <= left_last);
    }
    return count + keys_intersect(left + i, left_count - i, right + j, right_count - j, result + count);
}

/* Each half of a vector gets the bytes of four offsets, and each lane then the four bytes around its own. */
AVX2 static size_t count_marked(const uint8_t *offsets, size_t width, size_t groups, int64_t base,
                                const uint64_t *words)
{
    typedef uint32_t lanes __attribute__((vector_size(32)));
    uint32_t bits = (uint32_t)width, half = bits / 2;
    lanes starts = (lanes){0, 1, 2, 3, 4, 5, 6, 7} * bits - (lanes){0, 0, 0, 0, 8, 8, 8, 8} * half;
    lanes order = starts / 8 * 0x01010101 + 0x03020100, counts = {0};
    /* The base may lie before the words, though no bit that is asked for does. */
    const int *origin = (const void *)((uintptr_t)words + (uintptr_t)(base >> 5) * sizeof *origin);
    for (; groups; groups--, offsets += width) {
        __m256i bytes = _mm256_loadu2_m128i((const void *)(offsets + half), (const void *)offsets);
        lanes places = (lanes)_mm256_shuffle_epi8(bytes, (__m256i)order) >> starts % 8;
        places = (places & ((1U << bits) - 1)) + (uint32_t)(base & 31);
        counts +=
            (lanes)_mm256_i32gather_epi32(origin, (__m256i)(places / 32), sizeof *origin) >> places % 32 & 1;
    }
    size_t count = 0;
    for (size_t i = 0; i < OFFSET_GROUP; i++)
        count += counts[i];
    return count;
}

static struct kernel kernel = {
    .combine = combine,
    .unite = unite,
    .count = count_bitmap,
    .count_runs = count_runs,
    .extract = extract,
    .rank = rank,
    .select = select_bit,
    .summarize = summarize,
    .compact = compact,
    .expand = expand,
    .expand_word = expand_word,
    .count_marked = count_marked,
    .intersect = intersect,
};

/* Before any thread starts, and before the kernel for AVX-512 copies this one. */
__attribute__((constructor(101))) static void assemble(void)
{
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2"))
        return;
    kernel.name = "avx2";
    /* Before Zen 3, PEXT and PDEP take hundreds of cycles. */
    if (__builtin_cpu_is("amdfam15h") || __builtin_cpu_is("amdfam17h"))
        return;
    kernel.select = select_by_deposit;
    kernel.match = match;
    kernel.extract_matched = extract_matched;
}

const struct kernel *kernel_avx2(void)
{
    return kernel.name ? &kernel : NULL;
}

#else

const struct kernel *kernel_avx2(void)
{
    return NULL;
}

#endif
