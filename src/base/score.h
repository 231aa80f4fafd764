/* Floating-point numbers to and from text, as Redis 7.2 spells them. */
#pragma once

#include "base/macros.h"
#include "base/slice.h"

enum {
    SCORE_TEXT_SIZE = 32
};

/* Takes what strtod takes, but no leading space, NaN, or number too large or small for a double. */
MUST_USE bool score_parse(struct slice text, double *value);

/* For the end of a range, where Redis takes all that strtod does but NaN: also an empty text, as zero. */
MUST_USE bool score_parse_bound(struct slice text, double *value);

/* The shortest text that reads back exactly. The result starts at `room` and has no NUL. */
struct slice score_format(double value, uint8_t room[SCORE_TEXT_SIZE]);
