/* The inner loops of set algebra, in one form for each kind of processor. All forms give the same
 * results, read and write only what they are told to, and need no alignment beyond their types'. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Every bitmap has this size. Its *summary* has a bit for each of its bytes that is not zero. In its
 * *compact* form, the summary is followed by just those bytes, and by COMPACT_TAIL more that are read and
 * ignored. */
enum {
    BITMAP_SHIFT = 14,
    BITMAP_BITS = 1 << BITMAP_SHIFT,
    BITMAP_WORDS = BITMAP_BITS / 64,
    BITMAP_SIZE = BITMAP_BITS / 8,
    SUMMARY_SIZE = BITMAP_SIZE / 8,
    COMPACT_TAIL = 8,
    SUMMARY_WORDS = SUMMARY_SIZE / 8,
    MATCH_ROOM = SUMMARY_SIZE + BITMAP_SIZE + 64,
};

/* For `count_marked`. */
enum {
    OFFSET_GROUP = 8,
    OFFSET_MOST_WIDTH = 25,
    OFFSETS_OVERREAD = 16, /* bytes after the last group that are read and ignored */
};

enum set_operator {
    SET_INTERSECTION,
    SET_UNION,
    SET_DIFFERENCE,
    SET_SYMMETRIC_DIFFERENCE,
};

struct kernel {
    const char *name;
    /* Returns how many bits are set in `result`, which may be one of the operands. */
    size_t (*combine)(enum set_operator operation, const uint64_t *left, const uint64_t *right,
                      uint64_t *result);
    /* Sets the bits of `bitmap` in `target`, and counts nothing. */
    void (*unite)(const uint64_t *bitmap, uint64_t *target);
    size_t (*count)(const uint64_t *bitmap);
    /* Of consecutive set bits. It may stop once there are more than `most`. */
    size_t (*count_runs)(const uint64_t *bitmap, size_t most);
    /* Writes `base` plus the position of each set bit, in ascending order. */
    void (*extract)(const uint64_t *bitmap, uint64_t base, uint64_t *keys);

    /* How many of the first `bits` bits are set. */
    size_t (*rank)(const uint64_t *words, size_t bits);
    /* The position of the set bit of a rank that exists among `count` words. */
    size_t (*select)(const uint64_t *words, size_t count, size_t rank);

    /* Returns how many bytes are not zero. */
    size_t (*summarize)(const uint64_t *bitmap, uint64_t *summary);
    /* Appends those bytes to the summary, and may overwrite the tail. */
    void (*compact)(const uint64_t *bitmap, uint64_t *summary);
    /* With `unites` it keeps the bits that `target` has. */
    void (*expand)(const uint64_t *compact, bool unites, uint64_t *target);
    uint64_t (*expand_word)(const uint64_t *compact, size_t index);

    /* Intersects two compact bitmaps as they are, and returns how many bits they share. The result needs
     * MATCH_ROOM bytes. It is compact too, but may store bytes that are zero, and so may the operands. It is
     * NULL where expanding both is faster, and so is the next. */
    size_t (*match)(const uint64_t *left, const uint64_t *right, uint64_t *result);
    /* As `extract`, for such a result, after which `match` has left 64 zeros. */
    void (*extract_matched)(const uint64_t *matched, uint64_t base, uint64_t *keys);

    /* Counts the offsets for which bit `base + offset` of some words is set. They have `width` bits each,
     * lowest bit first, and come in whole groups. It is NULL where a plain loop is as fast. */
    size_t (*count_marked)(const uint8_t *offsets, size_t width, size_t groups, int64_t base,
                           const uint64_t *words);

    /* Writes the keys that two ascending arrays share, and returns how many. It may overwrite one more. */
    size_t (*intersect)(const uint64_t *left, size_t left_count, const uint64_t *right, size_t right_count,
                        uint64_t *result);
};

extern const struct kernel kernel_portable;

/* Each is NULL if this processor cannot run it. */
const struct kernel *kernel_avx2(void);
const struct kernel *kernel_avx512(void);

const struct kernel *kernel_fastest(void);
