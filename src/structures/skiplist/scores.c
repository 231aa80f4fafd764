#include "structures/skiplist/scores.h"

/* False if the scale lacks one of the keys. */
static inline bool find_spread(uint8_t scale, const uint64_t *keys, size_t count, struct spread *spread)
{
    struct spread found = {0};
    for (size_t i = 0; i < count; i++) {
        if (!scale_has(scale, keys[i]))
            return false;
        uint64_t ordinal = key_ordinal(scale, keys[i]);
        found = i ? spread_with(found, ordinal) : spread_of(ordinal);
    }
    *spread = found;
    return true;
}

struct score_frame score_frame_around(const uint64_t *keys, size_t count, uint8_t least_width)
{
    struct spread spread;
    struct score_frame decimal = {.frame.width = UINT8_MAX};
    while (decimal.scale <= MOST_DECIMALS && !find_spread(decimal.scale, keys, count, &spread))
        decimal.scale++;
    if (decimal.scale <= MOST_DECIMALS)
        decimal.frame = frame_around(spread, least_width);
    if (decimal.frame.width == least_width)
        return decimal;
    find_spread(SCALE_BINARY, keys, count, &spread);
    struct score_frame binary = {frame_around(spread, least_width), SCALE_BINARY};
    return binary.frame.width < decimal.frame.width ? binary : decimal;
}
