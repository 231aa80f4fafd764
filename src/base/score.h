/* Floating-point numbers to and from text, as Redis 7.2 spells them. */
#pragma once

#include "base/number.h"

enum {
    SCORE_TEXT_SIZE = 32
};

/* Takes what strtod takes, but no leading space, NaN, or number too large or small for a double. */
MUST_USE bool score_parse(struct slice text, double *value);

/* For the end of a range, where Redis takes all that strtod does but NaN: also an empty text, as zero. */
MUST_USE bool score_parse_bound(struct slice text, double *value);

/* Redis spells whole numbers up to here in full. */
#define LARGEST_PLAIN_INTEGER 0x1p62

/* The rest of score_format. */
struct slice score_format_other(double value, uint8_t room[SCORE_TEXT_SIZE]);

/* The shortest text that reads back exactly. The result starts at `room` and has no NUL. */
ALWAYS_INLINED static inline struct slice score_format(double value, uint8_t room[SCORE_TEXT_SIZE])
{
    if (value >= 1 && value <= LARGEST_PLAIN_INTEGER && value == (double)(int64_t)value)
        return integer_format_inline((int64_t)value, room);
    return score_format_other(value, room);
}

struct score_room {
    uint8_t bytes[SCORE_TEXT_SIZE + sizeof(uint64_t)];
};

/* The same texts for many scores, in less time. Each lies somewhere in the room of its index. */
void scores_format(const double *scores, size_t count, struct slice *texts, struct score_room *rooms);
