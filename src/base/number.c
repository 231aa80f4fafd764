#include "base/number.h"

/* No number of this many digits overflows 64 unsigned bits. */
enum {
    MOST_DIGITS = 19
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
    uint64_t magnitude = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    size_t size = value < 0 ? 2 : 1;
    for (uint64_t power = 10; power <= magnitude; power *= 10)
        size++;
    room[0] = '-';
    uint8_t *at = room + size;
    for (; magnitude >= 100; magnitude /= 100) {
        unsigned pair = (unsigned)(magnitude % 100);
        *--at = (uint8_t)('0' + pair % 10);
        *--at = (uint8_t)('0' + pair / 10);
    }
    *--at = (uint8_t)('0' + magnitude % 10);
    if (magnitude >= 10)
        *--at = (uint8_t)('0' + magnitude / 10);
    return slice_of(room, size);
}
