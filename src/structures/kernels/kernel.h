/* The inner loops of set algebra, in one form for each kind of processor. All forms give the same
 * results, read and write only what they are told to, and need no alignment beyond their types'. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Every bitmap has this size. */
enum {
    BITMAP_SHIFT = 14,
    BITMAP_BITS = 1 << BITMAP_SHIFT,
    BITMAP_WORDS = BITMAP_BITS / 64,
    BITMAP_SIZE = BITMAP_BITS / 8,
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
    size_t (*count)(const uint64_t *bitmap);
    /* The position of the set bit of a rank that exists. */
    size_t (*select)(const uint64_t *bitmap, size_t rank);
    /* Writes `base` plus the position of each set bit, in ascending order. */
    void (*extract)(const uint64_t *bitmap, uint64_t base, uint64_t *keys);
    /* Writes for each of 1 to 64 needles how many values of the haystack are less, which is known to be at
     * least `start`. Returns a bit for each needle that is there. Neither array descends. */
    uint64_t (*locate32)(const uint32_t *needles, size_t count, const uint32_t *haystack, size_t start,
                         size_t size, uint32_t *ranks);
    uint64_t (*locate64)(const uint64_t *needles, size_t count, const uint64_t *haystack, size_t start,
                         size_t size, uint32_t *ranks);
};

extern const struct kernel kernel_portable;

/* Each is NULL if this processor cannot run it. */
const struct kernel *kernel_avx2(void);
const struct kernel *kernel_avx512(void);

const struct kernel *kernel_fastest(void);
