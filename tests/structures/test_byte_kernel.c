/* Each form of the loops over bytes, against a bit or a register at a time. */
#include "structures/kernels/byte_kernel.h"

#include "base/memory.h"
#include "base/random.h"
#include "tests/support/test.h"

static void check_kernels(void (*check)(const struct byte_kernel *kernel, struct random *random),
                          unsigned rounds)
{
    const struct byte_kernel *kernels[] = {&byte_kernel_portable, byte_kernel_avx2()};
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        struct random random = random_seeded(test_seed());
        for (unsigned round = 0; kernels[i] && round < rounds; round++)
            check(kernels[i], &random);
    }
}

/* With no spare room, so that a sanitizer sees a step past the end. */
static uint8_t *random_bytes(struct random *random, size_t size)
{
    uint8_t *bytes = memory_allocate(size);
    random_fill(random, bytes, size);
    return bytes;
}

static void check_bits(const struct byte_kernel *kernel, struct random *random)
{
    size_t size = random_below(random, 1100), same = random_below(random, size + 1);
    uint8_t *left = random_bytes(random, size), *right = random_bytes(random, size);
    uint8_t *result = random_bytes(random, size), filler = random_below(random, 2) ? 0 : UINT8_MAX;
    memset(left, filler, same);
    while (same < size && left[same] == filler)
        same++;
    assert_int_equal(kernel->span(left, size, filler), same);

    uint64_t ones = 0;
    for (size_t bit = 0; bit < 8 * size; bit++)
        ones += left[bit / 8] >> bit % 8 & 1;
    assert_int_equal(kernel->count_ones(left, size), ones);
    size_t cut = random_below(random, size + 1);
    assert_int_equal(kernel->count_ones(left, cut) + kernel->count_ones(left + cut, size - cut), ones);

    enum set_operator operation = (enum set_operator)random_below(random, SET_SYMMETRIC_DIFFERENCE + 1);
    const uint8_t *operands[5];
    size_t count = 1 + random_below(random, COUNT_OF(operands));
    for (size_t j = 0; j < COUNT_OF(operands); j++)
        operands[j] = (const uint8_t *[]){left, right, result}[random_below(random, 3)];
    uint8_t *expected = random_bytes(random, size);
    for (size_t i = 0; i < size; i++) {
        int byte = operands[0][i];
        for (size_t j = 1; j < count; j++)
            byte = (int[]){[SET_INTERSECTION] = byte & operands[j][i],
                           [SET_UNION] = byte | operands[j][i],
                           [SET_DIFFERENCE] = byte & ~operands[j][i],
                           [SET_SYMMETRIC_DIFFERENCE] = byte ^ operands[j][i]}[operation];
        expected[i] = (uint8_t)byte;
    }
    kernel->combine(operation, operands, count, result, size);
    assert_true(slice_equal(slice_of(result, size), slice_of(expected, size)));
    memory_free(expected);
    memory_free(left);
    memory_free(right);
    memory_free(result);
}

static void add_to_sums(struct register_sums *sums, unsigned rank)
{
    if (rank == 0 || rank > RUN_MAX_RANK)
        return;
    sums->filled++;
    sums->weight += (uint64_t)1 << (RUN_MAX_RANK - rank);
}

static void check_dense(const struct byte_kernel *kernel, struct random *random)
{
    static const unsigned highest_ranks[] = {1, 16, 17, RUN_MAX_RANK, RUN_MAX_RANK + 1, 63};
    unsigned highest = highest_ranks[random_below(random, COUNT_OF(highest_ranks))];
    uint8_t ranks[REGISTER_COUNT], merged[REGISTER_COUNT], expected[REGISTER_COUNT];
    struct register_sums model = {0}, sums;
    for (size_t i = 0; i < REGISTER_COUNT; i++) {
        ranks[i] = (uint8_t)random_below(random, highest + 1);
        merged[i] = (uint8_t)random_below(random, highest + 1);
        expected[i] = MAX(ranks[i], merged[i]);
        add_to_sums(&model, ranks[i]);
    }
    assert_int_equal(kernel->sum_ranks(ranks, &sums), highest <= RUN_MAX_RANK);
    if (highest <= RUN_MAX_RANK)
        assert_memory_equal(&sums, &model, sizeof sums);

    uint8_t room[DENSE_MARGIN + DENSE_REGISTERS_SIZE + DENSE_MARGIN] = {0}, *dense = room + DENSE_MARGIN;
    kernel->pack_dense(ranks, dense);
    for (size_t bit = 0; bit < 8 * (size_t)DENSE_REGISTERS_SIZE; bit++)
        assert_int_equal(dense[bit / 8] >> bit % 8 & 1,
                         ranks[bit / REGISTER_BITS] >> bit % REGISTER_BITS & 1);
    kernel->merge_dense(dense, REGISTER_COUNT / GROUP_REGISTERS, merged);
    assert_memory_equal(merged, expected, sizeof merged);
}

static void check_runs(const struct byte_kernel *kernel, struct random *random)
{
    size_t size = random_below(random, 300), long_share = random_below(random, 9);
    uint8_t *runs = random_bytes(random, size);
    for (size_t i = 0; i < size; i++)
        if (random_below(random, 8) < long_share)
            runs[i] = RUN_OF_MANY_ZEROS | (runs[i] & 63);
    size_t most = random_below(random, 2) ? SIZE_MAX / 2 : random_below(random, 2000 * size + 1);

    struct run_place end = {0};
    struct register_sums model = {0}, sums = {0};
    while (end.offset < size && (end.offset + 1 < size || register_run_size(runs[end.offset]) == 1)) {
        struct register_run run = register_run_load(runs + end.offset);
        if (end.index + run.length > most)
            break;
        for (size_t i = 0; run.rank && i < run.length; i++)
            add_to_sums(&model, run.rank);
        end.offset += run.size;
        end.index += run.length;
    }
    struct run_place places[] = {kernel->pass_runs(runs, size, most, &sums),
                                 kernel->pass_runs(runs, size, most, NULL)};
    assert_memory_equal(&places[0], &end, sizeof end);
    assert_memory_equal(&places[1], &end, sizeof end);
    assert_memory_equal(&sums, &model, sizeof sums);
    memory_free(runs);
}

static void bits_are_counted_skipped_and_combined(void **state)
{
    (void)state;
    check_kernels(check_bits, 1000);
}

static void dense_registers_are_summed_packed_and_merged(void **state)
{
    (void)state;
    check_kernels(check_dense, 40);
}

static void any_bytes_are_passed_as_runs(void **state)
{
    (void)state;
    check_kernels(check_runs, 5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bits_are_counted_skipped_and_combined),
        cmocka_unit_test(dense_registers_are_summed_packed_and_merged),
        cmocka_unit_test(any_bytes_are_passed_as_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
