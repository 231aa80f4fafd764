#include "structures/kernels/kernel.h"

#include "base/memory.h"
#include "base/random.h"
#include "structures/integers/integers_page.h"
#include "tests/support/test.h"

/* Runs a check on each kernel that this processor has. */
static void check_kernels(void (*check)(const struct kernel *kernel, struct random *random), unsigned rounds)
{
    const struct kernel *kernels[] = {&kernel_portable, kernel_avx2(), kernel_avx512()};
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        struct random random = random_seeded(test_seed());
        for (unsigned round = 0; kernels[i] && round < rounds; round++)
            check(kernels[i], &random);
    }
}

static void fill_bitmap(uint64_t *bitmap, struct random *random)
{
    uint64_t rarity = (uint64_t)1 << random_below(random, 17);
    memset(bitmap, 0, BITMAP_SIZE);
    for (size_t bit = 0; bit < BITMAP_BITS; bit++)
        if (random_below(random, rarity) == 0)
            bitmap_flip(bitmap, bit);
}

static void check_bitmaps(const struct kernel *kernel, struct random *random)
{
    /* Whether a bit is set, by operator, and then by whether it is set on the left (2) and the right (1). */
    static const bool truth[][4] = {[SET_INTERSECTION] = {0, 0, 0, 1},
                                    [SET_UNION] = {0, 1, 1, 1},
                                    [SET_DIFFERENCE] = {0, 0, 1, 0},
                                    [SET_SYMMETRIC_DIFFERENCE] = {0, 1, 1, 0}};
    uint64_t left[BITMAP_WORDS];
    uint64_t right[BITMAP_WORDS];
    uint64_t result[BITMAP_WORDS];
    fill_bitmap(left, random);
    fill_bitmap(right, random);
    enum set_operator operation = (enum set_operator)random_below(random, COUNT_OF(truth));
    size_t count = kernel->combine(operation, left, right, result);
    assert_int_equal(kernel->count(result), count);
    uint64_t base = bucket_first(random_next(random));
    uint64_t *keys = memory_allocate(count * sizeof *keys);
    kernel->extract(result, base, keys);
    size_t rank = 0;
    for (size_t bit = 0; bit < BITMAP_BITS; bit++) {
        if (!truth[operation][2 * bitmap_test(left, bit) + bitmap_test(right, bit)])
            continue;
        assert_true(rank < count);
        assert_int_equal(keys[rank], base + bit);
        assert_int_equal(kernel->select(result, rank++), bit);
    }
    assert_int_equal(rank, count);
    memory_free(keys);
}

/* The same values at both widths, in blocks of their exact size. They repeat, and reach both extremes. */
struct run {
    size_t count;
    uint32_t *narrow;
    uint64_t *wide;
};

static struct run random_run(struct random *random, unsigned most_bits)
{
    struct run run = {.count = 1 + random_below(random, (uint64_t)1 << random_below(random, most_bits + 1))};
    run.narrow = memory_allocate(run.count * sizeof *run.narrow);
    run.wide = memory_allocate(run.count * sizeof *run.wide);
    for (uint64_t i = 0, step = 0; i < run.count; i++) {
        step += random_below(random, 2 + 600 / run.count);
        run.narrow[i] = (uint32_t)MIN(step, UINT8_MAX) * 0x01010101;
        run.wide[i] = (uint64_t)run.narrow[i] << 32 | run.narrow[i];
    }
    return run;
}

static void check_locate(const struct kernel *kernel, struct random *random)
{
    struct run needles = random_run(random, 6);
    struct run haystack = random_run(random, 8);
    uint32_t *narrow = memory_allocate(needles.count * sizeof *narrow);
    uint32_t *wide = memory_allocate(needles.count * sizeof *wide);
    size_t rank = 0;
    while (rank < haystack.count && haystack.narrow[rank] < needles.narrow[0] && random_below(random, 8))
        rank++;
    uint64_t found =
        kernel->locate32(needles.narrow, needles.count, haystack.narrow, rank, haystack.count, narrow);
    assert_int_equal(kernel->locate64(needles.wide, needles.count, haystack.wide, rank, haystack.count, wide),
                     found);
    uint64_t expected = 0;
    for (size_t i = 0; i < needles.count; i++) {
        while (rank < haystack.count && haystack.narrow[rank] < needles.narrow[i])
            rank++;
        assert_int_equal(narrow[i], rank);
        assert_int_equal(wide[i], rank);
        expected |= (uint64_t)(rank < haystack.count && haystack.narrow[rank] == needles.narrow[i]) << i;
    }
    assert_int_equal(found, expected);
    void *blocks[] = {narrow, wide, needles.narrow, needles.wide, haystack.narrow, haystack.wide};
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        memory_free(blocks[i]);
}

static void test_bitmap_kernels_agree(void **state)
{
    (void)state;
    check_kernels(check_bitmaps, 80);
}

static void test_locating_kernels_agree(void **state)
{
    (void)state;
    check_kernels(check_locate, 10000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_bitmap_kernels_agree),
        cmocka_unit_test(test_locating_kernels_agree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
