#include "base/score.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "base/number.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    FRACTION_BITS = DBL_MANT_DIG - 1,
    EXPONENT_BIAS = DBL_MAX_EXP - 1,
    MAX_PLAIN_DIGITS = 19, /* always fit in 64 bits */
    SHORT_TEXT_SIZE = 64
};

/* Below this, no two numbers of six decimals are one double, and each is a whole double in millionths. */
#define MILLIONTHS_LIMIT 0x1p33
/* From here up, the power of five that scales a number to 18 digits fits in 64 bits. */
#define SMALLEST_SCALABLE 0x1p-33

__extension__ typedef unsigned __int128 wide;

/* digits * 10^exponent */
struct decimal {
    uint64_t digits;
    int exponent;
};

static uint64_t power(uint64_t base, unsigned exponent)
{
    uint64_t result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        result *= exponent & 1 ? base : 1;
    return result;
}

/* Digits with an optional minus and point, when one division of exact doubles gives the result. */
static bool parse_plain(struct slice text, double *value)
{
    if (text.size == 0 || text.size > MAX_PLAIN_DIGITS)
        return false;
    bool negative = text.data[0] == '-';
    struct slice whole = slice_of(text.data + negative, text.size - negative);
    uint64_t digits, fraction;
    size_t places = 0;
    if (!digits_parse(whole, &digits)) {
        const uint8_t *point = memchr(whole.data, '.', whole.size);
        if (!point)
            return false;
        places = (size_t)(text.data + text.size - point) - 1;
        whole.size -= 1 + places;
        if (!digits_parse(whole, &digits) || !digits_parse(slice_of(point + 1, places), &fraction))
            return false;
        digits = digits * powers_of_ten[places] + fraction;
    }
    if (digits > (uint64_t)1 << DBL_MANT_DIG)
        return false;
    double magnitude = (double)(int64_t)digits;
    if (places)
        magnitude /= (double)powers_of_ten[places];
    *value = negative ? -magnitude : magnitude;
    return true;
}

static bool parse_any(struct slice text, bool strict, double *value)
{
    char room[SHORT_TEXT_SIZE];
    char *copy = text.size < sizeof room ? room : memory_allocate(text.size + 1);
    *slice_copy(copy, text) = 0;
    char *end;
    errno = 0;
    *value = strtod(copy, &end);
    bool out_of_range = errno == ERANGE && (isinf(*value) || *value == 0);
    bool valid = end == copy + text.size && !isnan(*value);
    if (strict && (text.size == 0 || isspace(text.data[0]) || out_of_range))
        valid = false;
    if (copy != room)
        memory_free(copy);
    return valid;
}

bool score_parse(struct slice text, double *value)
{
    return parse_plain(text, value) || parse_any(text, true, value);
}

bool score_parse_bound(struct slice text, double *value)
{
    if (slice_equal(text, SLICE("+inf")) || slice_equal(text, SLICE("-inf"))) {
        *value = text.data[0] == '-' ? -INFINITY : INFINITY;
        return true;
    }
    return parse_plain(text, value) || parse_any(text, false, value);
}

/* The whole numbers above `low` and up to `high`, in units of `unit`, all read back as one double. */
struct interval {
    uint64_t low, high, unit;
    int exponent;
};

static inline void drop_digits(struct interval *interval, uint64_t divisor, int count)
{
    while (interval->high / divisor > interval->low / divisor) {
        interval->low /= divisor;
        interval->high /= divisor;
        interval->unit *= divisor;
        interval->exponent += count;
    }
}

/* For a number with a fraction. It and the midpoints to its neighbours are scaled to 18 digits or
 * more in exact arithmetic; digits are then dropped while a whole number is left between those. */
static struct decimal shortest_by_scaling(double value)
{
    uint64_t bits = load_u64(&value);
    uint64_t fraction = bits & (((uint64_t)1 << FRACTION_BITS) - 1);
    int binary_exponent = (int)(bits >> FRACTION_BITS) - EXPONENT_BIAS;
    int scale = DBL_DECIMAL_DIG - (int)floor(binary_exponent * (M_LN2 / M_LN10));
    int shift = FRACTION_BITS + 2 - binary_exponent - scale;
    wide quarter = power(5, (unsigned)scale); /* of the distance to the next double */
    wide middle = quarter * ((fraction | (uint64_t)1 << FRACTION_BITS) * 4);
    struct interval interval = {
        .low = (uint64_t)((middle - (fraction ? 2 : 1) * quarter) >> shift),
        .high = (uint64_t)((middle + 2 * quarter) >> shift),
        .unit = 1,
        .exponent = -scale,
    };
    drop_digits(&interval, 10000, 4);
    drop_digits(&interval, 10, 1);

    uint64_t digits = (uint64_t)(middle >> shift) / interval.unit;
    wide halfway = (wide)(digits * interval.unit + interval.unit / 2) << shift;
    digits += middle > halfway || (middle == halfway && digits % 2);
    return (struct decimal){MIN(MAX(digits, interval.low + 1), interval.high), interval.exponent};
}

static bool reads_back(struct decimal decimal, double value)
{
    char text[SCORE_TEXT_SIZE];
    snprintf(text, sizeof text, "%llue%d", (unsigned long long)decimal.digits, decimal.exponent);
    return strtod(text, NULL) == value;
}

/* For the very large and the very small, with the C library's rounding. A normal double that has a
 * spelling of DBL_DIG digits or fewer rounds to just that. */
static struct decimal shortest_by_trial(double value)
{
    for (int count = value < DBL_MIN ? 1 : DBL_DIG;; count++) {
        char text[SCORE_TEXT_SIZE];
        snprintf(text, sizeof text, "%#.*e", (count - 1) % DBL_DECIMAL_DIG, value);
        text[1] = text[0]; /* over the point */
        char *end;
        struct decimal decimal = {.digits = strtoull(text + 1, &end, 10)};
        decimal.exponent = (int)strtol(end + 1, NULL, 10) - (count - 1);
        /* Above a power of two there is more room, so the next one may do where the nearest does not. */
        for (int tries = 0; tries < 2; tries++, decimal.digits++) {
            if (!reads_back(decimal, value))
                continue;
            for (; decimal.digits % 10 == 0; decimal.digits /= 10)
                decimal.exponent++;
            return decimal;
        }
    }
}

static uint8_t *write_zeros(uint8_t *at, int count)
{
    memset(at, '0', (size_t)count);
    return at + count;
}

/* Writes the digits with a point after the first `whole` of them, unless those are all. */
static uint8_t *write_pointed(uint8_t *at, struct slice digits, size_t whole)
{
    at = slice_copy(at, slice_of(digits.data, whole));
    if (whole == digits.size)
        return at;
    *at++ = '.';
    return slice_copy(at, slice_of(digits.data + whole, digits.size - whole));
}

/* Chooses between plain and scientific notation as Redis does. */
static uint8_t *write_decimal(uint8_t *at, struct decimal decimal)
{
    enum {
        MAX_TRAILING_ZEROS = 7,
        MAX_PLACES = 6,
        MAX_MAGNITUDE_WITH_MORE_PLACES = 3
    };
    uint8_t room[INTEGER_TEXT_SIZE];
    struct slice digits = integer_format((int64_t)decimal.digits, room);
    int whole = (int)digits.size + decimal.exponent;
    int magnitude = whole - 1;
    if (decimal.exponent >= 0 && decimal.exponent <= MAX_TRAILING_ZEROS)
        return write_zeros(slice_copy(at, digits), decimal.exponent);
    if (decimal.exponent < 0 &&
        (-decimal.exponent <= MAX_PLACES || abs(magnitude) <= MAX_MAGNITUDE_WITH_MORE_PLACES)) {
        if (whole > 0)
            return write_pointed(at, digits, (size_t)whole);
        return slice_copy(write_zeros(slice_copy(at, SLICE("0.")), -whole), digits);
    }
    at = write_pointed(at, digits, 1);
    at = slice_copy(at, magnitude < 0 ? SLICE("e-") : SLICE("e+"));
    return slice_copy(at, integer_format(abs(magnitude), room));
}

/* Most scores were written with a few decimals, and then that spelling is the shortest. This writes its point
 * and those decimals, in nine bytes, and returns their size, or 0 for any other score. The value is positive
 * and has a fraction. */
static inline size_t write_millionths(uint8_t *at, double value)
{
    const int64_t million = 1000000;
    if (!(value < MILLIONTHS_LIMIT))
        return 0;
    int64_t whole = (int64_t)value, fraction = (int64_t)((value - (double)whole) * (double)million + 0.5);
    if ((double)(whole * million + fraction) / (double)million != value)
        return 0;
    uint64_t decimals = spell_block((uint64_t)fraction) >> 16;
    *at = '.';
    store_u64(at + 1, decimals);
    return 1 + sizeof decimals - (size_t)__builtin_clzll(decimals & 0x0f0f0f0f0f0f) / 8;
}

/* The value is positive. */
static uint8_t *write_magnitude(uint8_t *at, double value)
{
    if (value <= LARGEST_PLAIN_INTEGER) {
        uint8_t *end = at + integer_format_inline((int64_t)value, at).size;
        if (value == (double)(int64_t)value)
            return end;
        size_t size = write_millionths(end, value);
        if (size)
            return end + size;
    }
    bool scales = value >= SMALLEST_SCALABLE && value <= LARGEST_PLAIN_INTEGER;
    return write_decimal(at, scales ? shortest_by_scaling(value) : shortest_by_trial(value));
}

struct slice score_format_other(double value, uint8_t room[SCORE_TEXT_SIZE])
{
    uint8_t *end = room;
    if (signbit(value) && !isnan(value))
        *end++ = '-';
    if (value == 0)
        *end++ = '0';
    else if (!isfinite(value))
        end = slice_copy(end, isnan(value) ? SLICE("nan") : SLICE("inf"));
    else
        end = write_magnitude(end, fabs(value));
    return slice_of(room, (size_t)(end - room));
}

void scores_format(const double *scores, size_t count, struct slice *texts, struct score_room *rooms)
{
    for (size_t i = 0; i < count; i++) {
        double value = scores[i];
        uint8_t *room = rooms[i].bytes;
        if (value > 0 && value <= LARGEST_PLAIN_INTEGER) {
            struct slice whole = integer_format_aligned((int64_t)value, room);
            size_t fraction_size = 0;
            if (value == (double)(int64_t)value ||
                (fraction_size = write_millionths(room + ALIGNED_INTEGER_SIZE, value))) {
                texts[i] = slice_of(whole.data, whole.size + fraction_size);
                continue;
            }
        }
        texts[i] = score_format_other(value, room);
    }
}
