/* Integers to and from text. */
#pragma once

#include "base/bytes.h"

enum {
    INTEGER_TEXT_SIZE = 21,
    ALIGNED_INTEGER_SIZE = 24,
};

/* Takes only the canonical spelling of a 64-bit integer: no plus sign, leading zero, space or "-0". */
MUST_USE bool integer_parse(struct slice text, int64_t *value);

/* Takes 1 to 19 digits and nothing else. */
MUST_USE bool digits_parse(struct slice digits, uint64_t *number);

/* The number of eight digits as they lie in memory. Neighbours are joined in three steps, all at once. */
static inline uint32_t join_digits(uint64_t word)
{
    word &= 0x0f0f0f0f0f0f0f0f;
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
    return (uint32_t)(word * 10000 + (word >> 32));
}

/* The result starts at `room` and has no NUL. */
struct slice integer_format(int64_t value, uint8_t room[INTEGER_TEXT_SIZE]);

extern const uint64_t powers_of_ten[20];

/* How many decimal digits spell the number. */
static inline size_t decimal_length(uint64_t number)
{
    /* 1233 / 4096 is just below the logarithm of 2. */
    size_t fewest = (size_t)(64 - __builtin_clzll(number | 1)) * 1233 >> 12;
    return fewest + ((number | 1) >= powers_of_ten[fewest]);
}

#define DIGIT_BLOCK UINT64_C(100000000)

/* The four digits of each number below 10,000, as they lie in memory. Looking them up takes half the time of
 * working them out, which is a long chain of multiplications. */
extern const char digit_groups[10000][4];

/* The eight digits of a number below DIGIT_BLOCK, as they lie in memory. */
ALWAYS_INLINED static inline uint64_t spell_block(uint64_t number)
{
    uint32_t all = (uint32_t)number, upper = all / 10000;
    return load_u32(digit_groups[upper]) | (uint64_t)load_u32(digit_groups[all - 10000 * upper]) << 32;
}

/* How many of the first seven are zeros. */
static inline size_t block_leading_zeros(uint64_t spelt)
{
    return (size_t)__builtin_ctzll((spelt & 0x0f0f0f0f0f0f0f0f) | (uint64_t)1 << 56) / 8;
}

/* Spells a number in `digits` digits, from 1 to 20, with leading zeros as needed, and returns their end. It
 * writes eight bytes even for fewer digits. */
ALWAYS_INLINED static inline uint8_t *digits_format(uint64_t number, size_t digits, uint8_t *out)
{
    size_t unused_bits = (0 - digits) % 8 * 8;
    uint8_t *end = out + digits;
    if (digits <= 8) {
        /* A damaged page may ask for too few digits. */
        store_u64(out, spell_block(MIN(number, DIGIT_BLOCK - 1)) >> unused_bits);
        return end;
    }
    uint64_t upper = number / DIGIT_BLOCK, top = upper / DIGIT_BLOCK;
    uint64_t middle = spell_block(upper - top * DIGIT_BLOCK),
             last = spell_block(number - upper * DIGIT_BLOCK);
    if (digits > 16) {
        store_u64(out, (uint64_t)load_u32(digit_groups[top]) << 32 >> unused_bits);
        store_u64(end - 2 * sizeof middle, middle);
    } else {
        store_u64(out, middle >> unused_bits);
    }
    store_u64(end - sizeof last, last);
    return end;
}

/* For a batch of integers. The result ends where `room` does, so no store's address depends on the number.
 * Some processors make a load wait until they know where every earlier store goes. */
ALWAYS_INLINED static inline struct slice integer_format_aligned(int64_t value,
                                                                 uint8_t room[ALIGNED_INTEGER_SIZE])
{
    uint64_t magnitude = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    uint8_t *end = room + ALIGNED_INTEGER_SIZE;
    size_t size = sizeof(uint64_t);
    uint64_t first;
    if (magnitude < DIGIT_BLOCK) {
        store_u64(end - size, first = spell_block(magnitude));
    } else {
        uint64_t upper = magnitude / DIGIT_BLOCK, last = spell_block(magnitude - upper * DIGIT_BLOCK);
        if (upper < DIGIT_BLOCK) {
            size *= 2;
            store_u64(end - size, first = spell_block(upper));
        } else {
            uint64_t top = upper / DIGIT_BLOCK, middle = spell_block(upper - top * DIGIT_BLOCK);
            size = 2 * size + sizeof *digit_groups;
            store_u32(end - size, (uint32_t)(first = load_u32(digit_groups[top])));
            store_u64(end - 2 * sizeof middle, middle);
        }
        store_u64(end - sizeof last, last);
    }
    size -= block_leading_zeros(first);
    if (value < 0)
        *(end - ++size) = '-';
    return slice_of(end - size, size);
}

/* integer_format, for a loop over many. */
ALWAYS_INLINED static inline struct slice integer_format_inline(int64_t value,
                                                                uint8_t room[INTEGER_TEXT_SIZE])
{
    if ((uint64_t)value < DIGIT_BLOCK) {
        uint64_t spelt = spell_block((uint64_t)value);
        size_t zeros = block_leading_zeros(spelt);
        store_u64(room, spelt >> 8 * zeros);
        return slice_of(room, sizeof spelt - zeros);
    }
    uint64_t magnitude = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    room[0] = '-';
    uint8_t *end = digits_format(magnitude, decimal_length(magnitude), room + (value < 0));
    return slice_of(room, (size_t)(end - room));
}
