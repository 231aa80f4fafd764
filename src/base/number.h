/* Integers to and from text. */
#pragma once

#include "base/bytes.h"

enum {
    INTEGER_TEXT_SIZE = 21
};

/* Takes only the canonical spelling of a 64-bit integer: no plus sign, leading zero, space or "-0". */
MUST_USE bool integer_parse(struct slice text, int64_t *value);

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

/* The eight digits of a number below 10^8, as they lie in memory. Each step halves every lane at once. */
static inline uint64_t eight_digits(uint32_t number)
{
    uint64_t lanes = number / 10000 | (uint64_t)(number % 10000) << 32;
    uint64_t hundreds = lanes * 10486 >> 20 & 0x0000007f0000007f;
    lanes = hundreds | (lanes - hundreds * 100) << 16;
    uint64_t tens = lanes * 103 >> 10 & 0x000f000f000f000f;
    return tens | (lanes - tens * 10) << 8 | 0x3030303030303030;
}

/* Spells a number in `digits` digits, from 1 to 20, with leading zeros as needed, and returns their end. It
 * writes eight bytes even for fewer digits. */
static inline uint8_t *digits_format(uint64_t number, size_t digits, uint8_t *out)
{
    const uint64_t block = 100000000;
    size_t unused_bits = (0 - digits) % 8 * 8;
    if (digits <= 8) {
        store_u64(out, eight_digits((uint32_t)number) >> unused_bits);
        return out + digits;
    }
    uint64_t upper = number / block;
    store_u64(out, eight_digits((uint32_t)(digits <= 16 ? upper : upper / block)) >> unused_bits);
    if (digits > 16)
        store_u64(out + digits - 16, eight_digits((uint32_t)(upper % block)));
    store_u64(out + digits - 8, eight_digits((uint32_t)(number % block)));
    return out + digits;
}
