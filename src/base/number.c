#include "base/number.h"

/* No number of this many digits overflows 64 unsigned bits. */
enum {
    MOST_DIGITS = 19
};

const uint64_t powers_of_ten[20] = {
    // clang-format off
    1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000, 1000000000, 10000000000, 100000000000,
    1000000000000, 10000000000000, 100000000000000, 1000000000000000, 10000000000000000, 100000000000000000,
    1000000000000000000, 10000000000000000000u,
    // clang-format on
};

// clang-format off
#define TRIPLE(a, b, c) (0x303030 | (a) | (b) << 8 | (c) << 16)
#define TEN(a, b) TRIPLE(a, b, 0), TRIPLE(a, b, 1), TRIPLE(a, b, 2), TRIPLE(a, b, 3), TRIPLE(a, b, 4), \
                  TRIPLE(a, b, 5), TRIPLE(a, b, 6), TRIPLE(a, b, 7), TRIPLE(a, b, 8), TRIPLE(a, b, 9)
#define HUNDRED(a) TEN(a, 0), TEN(a, 1), TEN(a, 2), TEN(a, 3), TEN(a, 4), \
                   TEN(a, 5), TEN(a, 6), TEN(a, 7), TEN(a, 8), TEN(a, 9)
// clang-format on

const uint32_t digit_triples[1000] = {HUNDRED(0), HUNDRED(1), HUNDRED(2), HUNDRED(3), HUNDRED(4),
                                      HUNDRED(5), HUNDRED(6), HUNDRED(7), HUNDRED(8), HUNDRED(9)};

inline bool digits_parse(struct slice digits, uint64_t *number)
{
    const uint64_t ones = 0x0101010101010101, zeros = '0' * ones;
    if (digits.size == 0 || digits.size > MOST_DIGITS)
        return false;
    size_t done = (digits.size - 1) % sizeof(uint64_t) + 1;
    uint64_t word = (short_load(slice_of(digits.data, done)) ^ zeros) << 8 * (sizeof word - done);
    uint64_t others = 0, joined = 0;
    for (;; done += sizeof word) {
        /* A digit's byte is now below 10, and adding 6 to it leaves its upper half clear. */
        others |= word | (word + 6 * ones);
        joined = joined * DIGIT_BLOCK + join_digits(word);
        if (done == digits.size)
            break;
        word = load_u64(digits.data + done) ^ zeros;
    }
    *number = joined;
    return !(others & 0xf0 * ones);
}

bool integer_parse(struct slice text, int64_t *value)
{
    if (text.size == 0)
        return false;
    bool negative = text.data[0] == '-';
    uint64_t magnitude;
    if (!digits_parse(slice_of(text.data + negative, text.size - negative), &magnitude) ||
        (text.data[negative] == '0' && text.size > 1))
        return false;
    if (magnitude > (uint64_t)INT64_MAX + negative)
        return false;
    *value = (int64_t)(negative ? 0 - magnitude : magnitude);
    return true;
}

struct slice integer_format(int64_t value, uint8_t room[INTEGER_TEXT_SIZE])
{
    return integer_format_inline(value, room);
}
