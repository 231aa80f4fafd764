/* Keys, values and elements for model tests, in the shapes that pages treat differently, and the checks
 * that such tests share. */
#pragma once

#include "tests/support/test.h"

enum shape {
    SHAPE_NAMES, /* one size and one prefix */
    SHAPE_SHORT, /* up to a dozen bytes of any value */
    SHAPE_PATHS, /* a prefix longer than a page stores, and a rare stranger */
    SHAPE_MIXED, /* any size up to SHAPED_TEXT_SIZE, so some are out of line */
    SHAPE_COUNT,
};

enum {
    SHAPED_TEXT_SIZE = 512
};

struct shaped_text {
    uint8_t bytes[SHAPED_TEXT_SIZE];
};

/* Within a shape, each number has its own text, and 0 has the empty one in all but SHAPE_NAMES. The
 * result lies in `room`. */
struct slice shaped_text(enum shape shape, uint32_t number, struct shaped_text *room);

#define assert_slices_equal(actual, expected) slices_equal_at(__FILE__, __LINE__, actual, expected)
void slices_equal_at(const char *file, int line, struct slice actual, struct slice expected);

/* For the result of a structure's check. */
#define assert_sound(broken) sound_at(__FILE__, __LINE__, broken)
void sound_at(const char *file, int line, const char *broken);

/* Fails if counts that should be equally likely are further apart than chance allows once in about a
 * billion runs. Each should expect at least 50. */
void assert_evenly_spread(const uint64_t *counts, size_t count);
