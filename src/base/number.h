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

/* From groups of four digits, each in a lane of 32 bits, to those digits as they lie in memory. Each step
 * halves every lane at once. */
static inline uint64_t spell_groups(uint64_t lanes)
{
    uint64_t hundreds = lanes * 10486 >> 20 & 0x0000007f0000007f;
    lanes = hundreds | (lanes - hundreds * 100) << 16;
    uint64_t tens = lanes * 103 >> 10 & 0x000f000f000f000f;
    return tens | (lanes - tens * 10) << 8 | 0x3030303030303030;
}

/* The two groups of a number below 10^8. */
static inline uint64_t digit_groups(uint32_t number)
{
    return number / 10000 | (uint64_t)(number % 10000) << 32;
}

#define DIGIT_BLOCK UINT64_C(100000000)

typedef uint64_t digit_blocks __attribute__((vector_size(16)));

/* The steps of spell_groups for two numbers below DIGIT_BLOCK, in a vector. */
static inline digit_blocks spell_blocks(uint64_t upper, uint64_t lower)
{
    typedef uint32_t groups __attribute__((vector_size(16)));
    typedef uint16_t pairs __attribute__((vector_size(16)));
    pairs lanes = (pairs)(digit_blocks){digit_groups((uint32_t)upper), digit_groups((uint32_t)lower)};
    pairs hundreds = lanes / 100;
    lanes = hundreds | (pairs)((groups)(lanes - hundreds * 100) << 16);
    pairs tens = lanes / 10;
    return (digit_blocks)(tens | (lanes - tens * 10) << 8 | 0x3030);
}

/* Spells a number in `digits` digits, from 1 to 20, with leading zeros as needed, and returns their end. It
 * writes eight bytes even for fewer digits. */
ALWAYS_INLINED static inline uint8_t *digits_format(uint64_t number, size_t digits, uint8_t *out)
{
    size_t unused_bits = (0 - digits) % 8 * 8;
    if (digits <= 8) {
        store_u64(out, spell_groups(digit_groups((uint32_t)number)) >> unused_bits);
        return out + digits;
    }
    uint64_t upper = number / DIGIT_BLOCK, top = digits > 16 ? upper / DIGIT_BLOCK : 0;
    digit_blocks spelt = spell_blocks(upper - top * DIGIT_BLOCK, number % DIGIT_BLOCK);
    if (digits > 16) {
        store_u64(out, spell_groups(top << 32) >> unused_bits);
        memcpy(out + digits - sizeof spelt, &spelt, sizeof spelt);
    } else {
        store_u64(out, spelt[0] >> unused_bits);
        store_u64(out + digits - sizeof spelt[1], spelt[1]);
    }
    return out + digits;
}

/* For a batch of integers. The result ends where `room` does, so no store's address depends on the number.
 * Some processors make a load wait until they know where every earlier store goes. */
ALWAYS_INLINED static inline struct slice integer_format_aligned(int64_t value,
                                                                 uint8_t room[ALIGNED_INTEGER_SIZE])
{
    uint64_t magnitude = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    uint8_t *end = room + ALIGNED_INTEGER_SIZE;
    if (magnitude < DIGIT_BLOCK) {
        store_u64(end - sizeof(uint64_t), spell_groups(digit_groups((uint32_t)magnitude)));
    } else {
        uint64_t upper = magnitude / DIGIT_BLOCK, top = 0;
        if (upper >= DIGIT_BLOCK) {
            top = upper / DIGIT_BLOCK;
            store_u64(room, spell_groups(top << 32));
        }
        digit_blocks spelt = spell_blocks(upper - top * DIGIT_BLOCK, magnitude % DIGIT_BLOCK);
        memcpy(end - sizeof spelt, &spelt, sizeof spelt);
    }
    size_t size = decimal_length(magnitude);
    if (value < 0)
        *(end - ++size) = '-';
    return slice_of(end - size, size);
}

/* integer_format, for a loop over many. */
ALWAYS_INLINED static inline struct slice integer_format_inline(int64_t value,
                                                                uint8_t room[INTEGER_TEXT_SIZE])
{
    if ((uint64_t)value < 100000000) {
        /* Its length shows in its leading zeros. */
        uint64_t spelt = spell_groups(digit_groups((uint32_t)value));
        size_t zeros = (size_t)__builtin_ctzll((spelt & 0x0f0f0f0f0f0f0f0f) | (uint64_t)1 << 56) / 8;
        store_u64(room, spelt >> 8 * zeros);
        return slice_of(room, sizeof spelt - zeros);
    }
    uint64_t magnitude = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    room[0] = '-';
    uint8_t *end = digits_format(magnitude, decimal_length(magnitude), room + (value < 0));
    return slice_of(room, (size_t)(end - room));
}
