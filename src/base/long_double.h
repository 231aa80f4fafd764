/* The numbers of INCRBYFLOAT and HINCRBYFLOAT, to and from text as Redis spells them. */
#pragma once

#include "base/macros.h"
#include "base/slice.h"

/* Enough for the largest long double without an exponent. Longer texts are not numbers. */
enum {
    LONG_DOUBLE_TEXT_SIZE = 5 * 1024
};

/* Takes what strtold takes, but no leading space, NaN, or number too large or small for the type. */
MUST_USE bool long_double_parse(struct slice text, long double *value);

/* Prints a finite number with up to 17 decimals and no exponent. The result lies in `room`. */
struct slice long_double_format(long double value, uint8_t room[LONG_DOUBLE_TEXT_SIZE]);
