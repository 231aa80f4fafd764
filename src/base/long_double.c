#include "base/long_double.h"

#include "base/number.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DECIMALS = 17,
    EXACT_DIGITS = 19,
    WORD_BITS = 64,
};

/* Takes a few digits with at most one point. Both they and the power of ten are exact, so the one division
 * rounds as strtold does. */
static bool parse_short(struct slice text, long double *value)
{
    if (LDBL_MANT_DIG < WORD_BITS || text.size == 0 || text.size > EXACT_DIGITS)
        return false;
    bool negative = text.data[0] == '-', has_point = false;
    uint64_t digits = 0;
    size_t decimals = 0;
    for (size_t i = negative; i < text.size; i++) {
        if (text.data[i] >= '0' && text.data[i] <= '9') {
            digits = digits * 10 + (text.data[i] - (unsigned)'0');
            decimals += has_point;
        } else if (text.data[i] == '.' && !has_point) {
            has_point = true;
        } else {
            return false;
        }
    }
    long double magnitude = (long double)digits / (long double)powers_of_ten[decimals];
    *value = negative ? -magnitude : magnitude;
    return text.size > (size_t)negative + has_point;
}

bool long_double_parse(struct slice text, long double *value)
{
    if (parse_short(text, value))
        return true;
    char terminated[LONG_DOUBLE_TEXT_SIZE];
    if (text.size == 0 || text.size >= sizeof terminated || isspace(text.data[0]))
        return false;
    *slice_copy(terminated, text) = '\0';

    char *end;
    errno = 0;
    *value = strtold(terminated, &end);
    bool out_of_range = errno == ERANGE && (isinf(*value) || *value == 0);
    return end == terminated + text.size && !out_of_range && !isnan(*value);
}

/* Prints as printf does, if the number is exactly a word above the point and two below it. Returns the size,
 * or 0 for any other number. */
static size_t format_moderate(long double value, uint8_t *room)
{
    const long double word = 0x1p64L;
    long double magnitude = value < 0 ? -value : value;
    if (magnitude >= word / 2)
        return 0;
    uint64_t whole = (uint64_t)magnitude;
    long double rest = (magnitude - (long double)whole) * word;
    uint64_t upper = (uint64_t)rest;
    rest = (rest - (long double)upper) * word;
    uint64_t lower = (uint64_t)rest;
    if ((long double)lower != rest)
        return 0;
    const uint64_t unit = powers_of_ten[DECIMALS], half = (uint64_t)1 << (WORD_BITS - 1);
    __uint128_t low = (__uint128_t)lower * unit, scaled = (__uint128_t)upper * unit + (low >> WORD_BITS);
    uint64_t decimals = (uint64_t)(scaled >> WORD_BITS), dropped = (uint64_t)scaled;
    /* A tie goes to the even digit. */
    decimals += dropped > half || (dropped == half && ((uint64_t)low || decimals % 2));
    whole += decimals / unit;
    room[0] = '-';
    uint8_t *point = digits_format(whole, decimal_length(whole), room + (value < 0));
    *point = '.';
    return (size_t)(digits_format(decimals % unit, DECIMALS, point + 1) - room);
}

struct slice long_double_format(long double value, uint8_t room[LONG_DOUBLE_TEXT_SIZE])
{
    size_t size = format_moderate(value, room);
    if (size == 0)
        size = (size_t)snprintf((char *)room, LONG_DOUBLE_TEXT_SIZE, "%.*Lf", DECIMALS, value);
    while (room[size - 1] == '0')
        size--;
    if (room[size - 1] == '.')
        size--;
    struct slice text = slice_of(room, size);
    return slice_equal(text, SLICE("-0")) ? slice_of(room + 1, 1) : text;
}
