#include "rdb/format_internal.h"

#include "base/bytes.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define REFLECTED_POLYNOMIAL 0x95ac9329ac4bc9b5

/* tables[n][b] is the effect of byte b followed by n zeros. Constant once the program runs. */
static uint64_t tables[sizeof(uint64_t)][256];

/* The effects of moving each half of 16 bytes on by 16 more. Likewise constant. */
static uint64_t fold_factors[2];

static uint64_t times_x(uint64_t polynomial, size_t times)
{
    for (size_t i = 0; i < times; i++)
        polynomial = polynomial >> 1 ^ (polynomial & 1 ? REFLECTED_POLYNOMIAL : 0);
    return polynomial;
}

__attribute__((constructor)) static void fill_tables(void)
{
    for (size_t byte = 0; byte < COUNT_OF(tables[0]); byte++) {
        uint64_t effect = byte;
        for (size_t zeros = 0; zeros < COUNT_OF(tables); zeros++)
            tables[zeros][byte] = effect = times_x(effect, 8);
    }
    /* The lowest bit stands for x to the 63, and a product of reflected numbers gains one more x. */
    fold_factors[0] = times_x(1, 128);
    fold_factors[1] = times_x(1, 64);
}

static uint64_t checksum_by_tables(uint64_t checksum, struct slice bytes)
{
    size_t i = 0;
    for (; i + sizeof checksum <= bytes.size; i += sizeof checksum) {
        uint64_t word = checksum ^ load_u64(bytes.data + i);
        checksum = 0;
#pragma GCC unroll 8
        for (size_t n = 0; n < sizeof word; n++)
            checksum ^= tables[sizeof word - 1 - n][(uint8_t)(word >> 8 * n)];
    }
    for (; i < bytes.size; i++)
        checksum = tables[0][(uint8_t)(checksum ^ bytes.data[i])] ^ checksum >> 8;
    return checksum;
}

#ifdef __x86_64__

/* Carry-less products fold any multiple of 16 bytes into 16 that have the same checksum. */
__attribute__((target("pclmul"))) static uint64_t checksum_by_folding(uint64_t checksum, struct slice bytes)
{
    __m128i factors = _mm_loadu_si128((const void *)fold_factors);
    __m128i folded = _mm_loadu_si128((const void *)bytes.data) ^ _mm_cvtsi64_si128((int64_t)checksum);
    for (size_t i = sizeof folded; i < bytes.size; i += sizeof folded)
        folded = _mm_clmulepi64_si128(folded, factors, 0x00) ^ _mm_clmulepi64_si128(folded, factors, 0x11) ^
                 _mm_loadu_si128((const void *)(bytes.data + i));
    return checksum_by_tables(0, slice_of(&folded, sizeof folded));
}

#endif

uint64_t rdb_checksum(uint64_t checksum, struct slice bytes)
{
#ifdef __x86_64__
    size_t whole = bytes.size - bytes.size % sizeof(__m128i);
    if (whole > sizeof(__m128i) && __builtin_cpu_supports("pclmul")) {
        checksum = checksum_by_folding(checksum, slice_of(bytes.data, whole));
        bytes = slice_of(bytes.data + whole, bytes.size - whole);
    }
#endif
    return checksum_by_tables(checksum, bytes);
}
