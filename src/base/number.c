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
#define TEN(p) p "0", p "1", p "2", p "3", p "4", p "5", p "6", p "7", p "8", p "9"
#define HUNDRED(p) TEN(p "0"), TEN(p "1"), TEN(p "2"), TEN(p "3"), TEN(p "4"), \
                   TEN(p "5"), TEN(p "6"), TEN(p "7"), TEN(p "8"), TEN(p "9")
#define THOUSAND(p) HUNDRED(p "0"), HUNDRED(p "1"), HUNDRED(p "2"), HUNDRED(p "3"), HUNDRED(p "4"), \
                    HUNDRED(p "5"), HUNDRED(p "6"), HUNDRED(p "7"), HUNDRED(p "8"), HUNDRED(p "9")
// clang-format on

const char digit_groups[10000][4] = {THOUSAND("0"), THOUSAND("1"), THOUSAND("2"), THOUSAND("3"),
                                     THOUSAND("4"), THOUSAND("5"), THOUSAND("6"), THOUSAND("7"),
                                     THOUSAND("8"), THOUSAND("9")};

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
