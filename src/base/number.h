/* Integers to and from text. */
#pragma once

#include "base/macros.h"
#include "base/slice.h"

enum {
    INTEGER_TEXT_SIZE = 21
};

/* Takes only the canonical spelling of a 64-bit integer: no plus sign, leading zero, space or "-0". */
MUST_USE bool integer_parse(struct slice text, int64_t *value);

/* The result starts at `room` and has no NUL. */
struct slice integer_format(int64_t value, uint8_t room[INTEGER_TEXT_SIZE]);
