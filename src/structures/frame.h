/* A frame: how a run of close numbers is stored, each as its distance from a base, in as few bytes as the
 * largest distance needs. docs/format/text.md gives its bytes.
 *
 * Its owner puts the distances somewhere after the frame, as reading one loads the word that ends with it. */
#pragma once

#include "base/bytes.h"
#include "structures/integers/bucket.h"

enum {
    FRAME_SIZE = 10
};

/* number = base + (distance << shift), modulo 2^64, with distances of `width` bytes. */
struct frame {
    uint64_t base;
    uint8_t shift;
    uint8_t width;
};

static inline struct frame frame_load(const uint8_t *bytes)
{
    return (struct frame){load_u64(bytes + 2), bytes[0], bytes[1]};
}

static inline void frame_store(uint8_t *bytes, struct frame frame)
{
    bytes[0] = frame.shift;
    bytes[1] = frame.width;
    store_u64(bytes + 2, frame.base);
}

static inline bool frame_equal(struct frame a, struct frame b)
{
    return a.base == b.base && a.shift == b.shift && a.width == b.width;
}

static inline bool frame_valid(struct frame frame)
{
    return frame.shift < 64 && frame.width >= 1 && frame.width <= sizeof(uint64_t);
}

static inline uint64_t frame_get(struct frame frame, const uint8_t *distances, size_t index)
{
    size_t width = frame.width;
    return frame.base + (load_u64(distances + (index + 1) * width - 8) >> (64 - 8 * width) << frame.shift);
}

/* The frame must hold the number. */
static inline void frame_put(struct frame frame, uint8_t *distances, size_t index, uint64_t number)
{
    uint64_t distance = (number - frame.base) >> frame.shift;
    uint8_t *at = distances + index * frame.width;
    if (frame.width >= sizeof(uint32_t)) {
        size_t last = frame.width - sizeof(uint32_t);
        store_u32(at, (uint32_t)distance);
        store_u32(at + last, (uint32_t)(distance >> 8 * last));
    } else {
        at[0] = (uint8_t)distance;
        at[frame.width / 2] = (uint8_t)(distance >> 8 * (frame.width / 2));
        at[frame.width - 1] = (uint8_t)(distance >> 8 * (frame.width - 1));
    }
}

static inline uint64_t frame_largest_distance(struct frame frame)
{
    return UINT64_MAX >> (64 - 8 * frame.width) % 64;
}

static inline bool frame_holds(struct frame frame, uint64_t number)
{
    uint64_t distance = (number - frame.base) >> frame.shift;
    return distance <= frame_largest_distance(frame) && frame.base + (distance << frame.shift) == number;
}

/* What choosing a frame needs to know of some numbers. */
struct spread {
    uint64_t lowest, highest;
    uint64_t differences; /* has each bit set in which two of them differ */
};

static inline struct spread spread_of(uint64_t number)
{
    return (struct spread){number, number, 0};
}

static inline struct spread spread_with(struct spread spread, uint64_t number)
{
    return (struct spread){MIN(spread.lowest, number), MAX(spread.highest, number),
                           spread.differences | (number ^ spread.lowest)};
}

/* The numbers are put in the middle of what the width can hold, so that later ones fit on either side. */
static inline struct frame frame_around(struct spread spread, uint8_t least_width)
{
    struct frame frame = {.shift = spread.differences ? (uint8_t)__builtin_ctzll(spread.differences) : 0,
                          .width = least_width};
    uint64_t span = (spread.highest - spread.lowest) >> frame.shift;
    while (span > frame_largest_distance(frame))
        frame.width++;
    uint64_t below = MIN((frame_largest_distance(frame) - span) / 2, spread.lowest >> frame.shift);
    frame.base = spread.lowest - (below << frame.shift);
    return frame;
}
