/* A cursor has 53 bits, so that clients that read it as a double keep it exact, but a key has 64. Its top
 * two bits say how the other 51 name a place:
 *
 * - Exact: the key itself, for integers of magnitude below 2^50.
 * - Coarse: the key without its low 13 bits. A batch ends on such a boundary, which costs nothing where
 *   keys are sparse.
 * - Fine: the key without 13 bits from its middle, for a dense run of huge integers. The bits above
 *   those name a region, and the missing ones a lane of it. All lanes of the region are scanned side by
 *   side, by their low bits, so this is chosen only for a region that has few.
 *
 * The choice is made on entering a region, and holds until its end. */
#include "structures/integers.h"

enum {
    PLACE_BITS = 51,
    MISSING_BITS = 64 - PLACE_BITS,
    LANE_SHIFT = 32,
    REGION_SHIFT = LANE_SHIFT + MISSING_BITS,
    FINE_MAX_LANES = 32,
    FINE_MIN_MEMBERS = 16,
};

enum cursor_kind {
    CURSOR_COARSE = 1,
    CURSOR_EXACT = 2,
    CURSOR_FINE = 3,
};

#define PLACE_MASK (((uint64_t)1 << PLACE_BITS) - 1)
#define LANE_MASK (((uint64_t)1 << LANE_SHIFT) - 1)
#define REGION_MASK (((uint64_t)1 << REGION_SHIFT) - 1)
#define FIRST_EXACT_KEY (((uint64_t)1 << 63) - ((uint64_t)1 << (PLACE_BITS - 1)))

_Static_assert(INTEGERS_SCAN_START == (uint64_t)CURSOR_COARSE << PLACE_BITS, "a scan starts at key 0");

struct scan {
    const struct integers *set;
    size_t wanted; /* how many more to visit */
    integers_visitor *visit;
    void *context;
};

static uint64_t cursor_of(enum cursor_kind kind, uint64_t place)
{
    return (uint64_t)kind << PLACE_BITS | place;
}

static uint64_t fine_cursor(uint64_t key, uint64_t low_bits)
{
    return cursor_of(CURSOR_FINE, key >> REGION_SHIFT << LANE_SHIFT | low_bits);
}

static bool is_exact(uint64_t key)
{
    return key - FIRST_EXACT_KEY <= PLACE_MASK;
}

static bool stands_within(const struct integers_iterator *iterator, uint64_t last)
{
    return !integers_ended(iterator) && integers_current(iterator) <= last;
}

static void take(struct scan *scan, struct integers_iterator *iterator)
{
    scan->visit(scan->context, integers_current(iterator));
    scan->wanted -= scan->wanted > 0;
    integers_move_to(iterator, iterator->index + 1);
}

/* Moves to the first member from `low_bits` on in the lane of `from` or a later one of its region. */
static bool find_lane(struct integers_iterator *iterator, uint64_t from, uint64_t low_bits)
{
    uint64_t region_last = from | REGION_MASK;
    for (; stands_within(iterator, region_last); from = integers_current(iterator)) {
        integers_skip_to(iterator, (from & ~LANE_MASK) | low_bits);
        if (!stands_within(iterator, region_last))
            break;
        if ((integers_current(iterator) & LANE_MASK) >= low_bits)
            return true;
    }
    return false;
}

static bool find_next_lane(struct integers_iterator *iterator, uint64_t key, uint64_t low_bits)
{
    return (key | LANE_MASK) != (key | REGION_MASK) && find_lane(iterator, (key | LANE_MASK) + 1, low_bits);
}

static bool wants_fine(const struct integers_iterator *at_region)
{
    uint64_t key = integers_current(at_region);
    struct integers_iterator ahead = *at_region;
    for (size_t i = 0; i < FINE_MIN_MEMBERS; i++) {
        integers_move_to(&ahead, ahead.index + 1);
        if (!stands_within(&ahead, key | REGION_MASK))
            return false;
    }
    ahead = *at_region;
    for (size_t lanes = 0; lanes < FINE_MAX_LANES; lanes++)
        if (!find_next_lane(&ahead, integers_current(&ahead), 0))
            return true;
    return false;
}

static uint64_t scan_ascending(struct scan *scan, uint64_t from)
{
    struct integers_iterator iterator;
    integers_iterate(scan->set, from, &iterator);
    for (uint64_t previous = from - 1; !integers_ended(&iterator);) {
        uint64_t key = integers_current(&iterator);
        bool is_first = previous == UINT64_MAX;
        if (is_exact(key)) {
            if (!scan->wanted)
                return cursor_of(CURSOR_EXACT, key - FIRST_EXACT_KEY);
        } else if ((is_first || (key ^ previous) >> REGION_SHIFT) && wants_fine(&iterator)) {
            return fine_cursor(key, 0);
        } else if (!scan->wanted && (key ^ previous) >> MISSING_BITS) {
            return cursor_of(CURSOR_COARSE, key >> MISSING_BITS);
        }
        take(scan, &iterator);
        previous = key;
    }
    return 0;
}

/* The greatest low bits up to which no lane has more than its share of the batch. */
static uint64_t fine_horizon(const struct scan *scan, const struct integers_iterator *at_region,
                             uint64_t region, uint64_t low_bits)
{
    struct integers_iterator iterator = *at_region;
    size_t lanes = 0;
    for (bool more = find_lane(&iterator, region, low_bits); more; lanes++)
        more = find_next_lane(&iterator, integers_current(&iterator), low_bits);

    uint64_t horizon = LANE_MASK;
    iterator = *at_region;
    for (bool more = lanes && find_lane(&iterator, region, low_bits); more;) {
        uint64_t key = integers_current(&iterator);
        uint64_t last = (key & ~LANE_MASK) | horizon;
        for (size_t share = scan->wanted / lanes; share > 1 && stands_within(&iterator, last); share--)
            integers_move_to(&iterator, iterator.index + 1);
        if (stands_within(&iterator, last))
            horizon = integers_current(&iterator) & LANE_MASK;
        more = find_next_lane(&iterator, key, low_bits);
    }
    return horizon;
}

static uint64_t scan_fine(struct scan *scan, uint64_t region, uint64_t low_bits)
{
    struct integers_iterator iterator;
    integers_iterate(scan->set, region, &iterator);
    uint64_t horizon = fine_horizon(scan, &iterator, region, low_bits);
    for (bool more = find_lane(&iterator, region, low_bits); more;) {
        uint64_t key = integers_current(&iterator);
        while (stands_within(&iterator, (key & ~LANE_MASK) | horizon))
            take(scan, &iterator);
        more = find_next_lane(&iterator, key, low_bits);
    }
    if (horizon < LANE_MASK)
        return fine_cursor(region, horizon + 1);
    uint64_t next_region = region + REGION_MASK + 1;
    return next_region ? cursor_of(CURSOR_COARSE, next_region >> MISSING_BITS) : 0;
}

uint64_t integers_scan(const struct integers *set, uint64_t cursor, size_t count, integers_visitor *visit,
                       void *context)
{
    struct scan scan = {set, MAX(count, 1), visit, context};
    while (cursor && scan.wanted) {
        uint64_t place = cursor & PLACE_MASK;
        switch (cursor >> PLACE_BITS) {
        case CURSOR_COARSE:
            cursor = scan_ascending(&scan, place << MISSING_BITS);
            break;
        case CURSOR_EXACT:
            cursor = scan_ascending(&scan, FIRST_EXACT_KEY + place);
            break;
        case CURSOR_FINE:
            cursor = scan_fine(&scan, place >> LANE_SHIFT << REGION_SHIFT, place & LANE_MASK);
            break;
        default: /* no scan gave it out */
            return 0;
        }
    }
    return cursor;
}
