/* The inner loops over the bytes of strings: those of the bitmap commands, and those over a HyperLogLog's
 * registers. As in kernel.h, all forms give the same results, touch only what they are told to, and need no
 * alignment. */
#pragma once

#include "structures/kernels/kernel.h"

/* docs/format/strings.md has the two layouts of registers. Unpacked, each takes a byte. */
enum {
    REGISTER_COUNT = 16384,
    REGISTER_BITS = 6,
    DENSE_REGISTERS_SIZE = REGISTER_COUNT * REGISTER_BITS / 8,
    GROUP_REGISTERS = 32,
    GROUP_SIZE = GROUP_REGISTERS * REGISTER_BITS / 8,
    DENSE_MARGIN = 4, /* bytes on each side of dense registers, which mean nothing but must exist */

    RUN_OF_RANK = 0x80,
    RUN_OF_MANY_ZEROS = 0x40,
    RUN_MAX_RANK = 32,
};

/* Neighbouring registers that hold one rank, and the bytes that say so. */
struct register_run {
    size_t length;
    size_t size;
    uint8_t rank;
};

static inline size_t register_run_size(uint8_t first_byte)
{
    return (first_byte & (RUN_OF_RANK | RUN_OF_MANY_ZEROS)) == RUN_OF_MANY_ZEROS ? 2 : 1;
}

static inline struct register_run register_run_load(const uint8_t *at)
{
    if (*at & RUN_OF_RANK)
        return (struct register_run){(*at & 3U) + 1, 1, (uint8_t)((*at >> 2 & 31) + 1)};
    if (*at & RUN_OF_MANY_ZEROS)
        return (struct register_run){((at[0] & 63U) << 8 | at[1]) + 1, 2, 0};
    return (struct register_run){*at + 1U, 1, 0};
}

/* All that an estimate needs to know of registers with ranks up to RUN_MAX_RANK. */
struct register_sums {
    size_t filled;   /* those that are not zero */
    uint64_t weight; /* 2 ^ (RUN_MAX_RANK - rank), summed over those */
};

/* A place among runs: the bytes and the registers before it. */
struct run_place {
    size_t offset;
    size_t index;
};

struct byte_kernel {
    uint64_t (*count_ones)(const uint8_t *bytes, size_t size);
    /* How many leading bytes equal `filler`. */
    size_t (*span)(const uint8_t *bytes, size_t size, uint8_t filler);
    /* Of one operand or more, from the left, in one pass. `result` may be one of them. */
    void (*combine)(enum set_operator operation, const uint8_t *const *operands, size_t count,
                    uint8_t *result, size_t size);

    /* Raises each of the ranks to that of its dense register, for so many groups of them. */
    void (*merge_dense)(const uint8_t *dense, size_t groups, uint8_t *ranks);
    /* Of all the registers. It may overwrite the margin after them. */
    void (*pack_dense)(const uint8_t *ranks, uint8_t *dense);
    /* False, and the sums mean nothing, if a rank is above RUN_MAX_RANK. */
    bool (*sum_ranks)(const uint8_t *ranks, struct register_sums *sums);
    /* Passes untrusted runs for as long as they are whole and cover at most `most` registers. Adds those to
     * `sums`, which may be NULL. */
    struct run_place (*pass_runs)(const uint8_t *runs, size_t size, size_t most, struct register_sums *sums);
};

extern const struct byte_kernel byte_kernel_portable;
/* NULL if this processor cannot run it. */
const struct byte_kernel *byte_kernel_avx2(void);

static inline const struct byte_kernel *byte_kernel_fastest(void)
{
    const struct byte_kernel *kernel = byte_kernel_avx2();
    return kernel ? kernel : &byte_kernel_portable;
}
