/* Scores as unsigned numbers of the same order: keys, which every score has, and the ordinals that a block
 * stores. docs/format/sorted-sets.md defines both. */
#pragma once

#include "structures/frame.h"

#include <math.h>

#define SCORE_KEY_ZERO ((uint64_t)1 << 63)

/* Both zeros have one key. */
static inline uint64_t score_key(double score)
{
    uint64_t bits = load_u64(&score);
    return bits & SCORE_KEY_ZERO ? 0 - bits : bits + SCORE_KEY_ZERO;
}

static inline double key_score(uint64_t key)
{
    uint64_t bits = key & SCORE_KEY_ZERO ? key - SCORE_KEY_ZERO : 0 - key;
    return load_double(&bits);
}

/* A scale says what the ordinals of a block are. Most scores were written with a few decimals or none, and
 * counting in those takes far fewer bits than a double has. */
enum {
    MOST_DECIMALS = 6,
    SCALE_BINARY = 0xff, /* the ordinals are keys; any other scale is a number of decimals */
};

/* Of whole numbers below this, no two give the same score, and rounding a scaled score finds its own. */
#define SCALED_LIMIT 0x1p50

static inline double scale_factor(uint8_t decimals)
{
    static const double factors[MOST_DECIMALS + 1] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6};
    return factors[decimals];
}

/* The nearest whole number to one within the limit: the sum has no bits left for a fraction. */
static inline int64_t round_scaled(double scaled)
{
    const double shifter = 0x1.8p52;
    double sum = scaled + shifter;
    return load_i64(&sum) - load_i64(&shifter);
}

static inline double ordinal_score(uint8_t scale, uint64_t ordinal)
{
    if (scale == 0)
        return (double)integers_value(ordinal);
    return scale == SCALE_BINARY ? key_score(ordinal) : (double)integers_value(ordinal) / scale_factor(scale);
}

static inline uint64_t ordinal_key(uint8_t scale, uint64_t ordinal)
{
    return scale == SCALE_BINARY ? ordinal : score_key(ordinal_score(scale, ordinal));
}

/* The scale must have the key. */
static inline uint64_t key_ordinal(uint8_t scale, uint64_t key)
{
    return scale == SCALE_BINARY ? key : integers_key(round_scaled(key_score(key) * scale_factor(scale)));
}

static inline bool scale_has(uint8_t scale, uint64_t key)
{
    return scale == SCALE_BINARY || (fabs(key_score(key) * scale_factor(scale)) < SCALED_LIMIT - 1 &&
                                     ordinal_score(scale, key_ordinal(scale, key)) == key_score(key));
}

/* The number that exactly those ordinals lie below whose keys lie below `key`, which may be just past that of
 * infinity. */
static inline uint64_t ordinal_bound(uint8_t scale, uint64_t key)
{
    if (scale == SCALE_BINARY)
        return key;
    if (!(fabs(key_score(key) * scale_factor(scale)) < SCALED_LIMIT))
        return key < SCORE_KEY_ZERO ? 0 : UINT64_MAX;
    uint64_t nearest = key_ordinal(scale, key);
    return nearest + (ordinal_score(scale, nearest) < key_score(key));
}

static inline bool ordinal_valid(uint8_t scale, uint64_t ordinal)
{
    if (scale == SCALE_BINARY)
        return ordinal >= score_key(-INFINITY) && ordinal <= score_key(INFINITY);
    return scale <= MOST_DECIMALS && fabs((double)integers_value(ordinal)) < SCALED_LIMIT;
}

/* How a block stores its scores. */
struct score_frame {
    struct frame frame;
    uint8_t scale;
};

/* The narrowest that holds one key or more. */
struct score_frame score_frame_around(const uint64_t *keys, size_t count, uint8_t least_width);
