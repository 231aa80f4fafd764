#include "structures/kernels/byte_kernel.h"

#include "structures/kernels/byte_loops_internal.h"

static void combine(enum set_operator operation, const uint8_t *const *operands, size_t count,
                    uint8_t *result, size_t size)
{
    FOR_OPERATOR(operation, bytes_combine, operands, count, result, 0, size);
}

/* Four registers fill three bytes. */
static void merge_dense(const uint8_t *dense, size_t groups, uint8_t *ranks)
{
    for (; groups > 0; groups--, ranks += GROUP_REGISTERS) {
        uint8_t unpacked[GROUP_REGISTERS];
        for (size_t i = 0; i < GROUP_REGISTERS; i += 4, dense += 3) {
            uint32_t four = load_u32(dense);
            store_u32(unpacked + i, (four & 0x3f) | (four << 2 & 0x3f00) | (four << 4 & 0x3f0000) |
                                        (four << 6 & 0x3f000000));
        }
        for (size_t i = 0; i < GROUP_REGISTERS; i++)
            ranks[i] = MAX(ranks[i], unpacked[i]);
    }
}

static void pack_dense(const uint8_t *ranks, uint8_t *dense)
{
    for (size_t i = 0; i < REGISTER_COUNT; i += 4, dense += 3) {
        uint32_t four = load_u32(ranks + i);
        store_u32(dense,
                  (four & 0x3f) | (four >> 2 & 0xfc0) | (four >> 4 & 0x3f000) | (four >> 6 & 0xfc0000));
    }
}

static bool sum_ranks(const uint8_t *ranks, struct register_sums *sums)
{
    size_t empty = 0;
    uint64_t weight = 0;
    for (size_t i = 0; i < REGISTER_COUNT; i++) {
        if (ranks[i] > RUN_MAX_RANK)
            return false;
        empty += ranks[i] == 0;
        weight += (uint32_t)((uint64_t)1 << (RUN_MAX_RANK - ranks[i]));
    }
    *sums = (struct register_sums){REGISTER_COUNT - empty, weight};
    return true;
}

static struct run_place pass_runs(const uint8_t *runs, size_t size, size_t most, struct register_sums *sums)
{
    return bytes_pass_runs(runs, size, most, sums, (struct run_place){0});
}

const struct byte_kernel byte_kernel_portable = {
    .count_ones = bytes_count_ones,
    .span = bytes_span,
    .combine = combine,
    .merge_dense = merge_dense,
    .pack_dense = pack_dense,
    .sum_ranks = sum_ranks,
    .pass_runs = pass_runs,
};
