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

bool integer_parse(struct slice text, int64_t *value)
{
    if (text.size == 0)
        return false;
    bool negative = text.data[0] == '-';
    size_t digits = text.size - negative;
    if (digits == 0 || digits > MOST_DIGITS || (text.data[negative] == '0' && text.size > 1))
        return false;
    uint64_t magnitude = 0;
    for (size_t i = negative; i < text.size; i++) {
        unsigned digit = text.data[i] - (unsigned)'0';
        if (digit > 9)
            return false;
        magnitude = magnitude * 10 + digit;
    }
    if (magnitude > (uint64_t)INT64_MAX + negative)
        return false;
    *value = (int64_t)(negative ? 0 - magnitude : magnitude);
    return true;
}

struct slice integer_format(int64_t value, uint8_t room[INTEGER_TEXT_SIZE])
{
    return integer_format_inline(value, room);
}
