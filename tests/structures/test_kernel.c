#include "structures/kernels/kernel.h"

#include "base/memory.h"
#include "base/random.h"
#include "structures/integers/bucket.h"
#include "tests/support/key_shapes.h"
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
    key_shapes_fill(left, 1, 1, random);
    key_shapes_fill(right, 1, 1, random);
    enum set_operator operation = (enum set_operator)random_below(random, COUNT_OF(truth));
    size_t count = kernel->combine(operation, left, right, result);
    assert_int_equal(kernel->count(result), count);
    uint64_t base = bucket_first(random_next(random));
    uint64_t *keys = memory_allocate(count * sizeof *keys);
    kernel->extract(result, base, keys);
    size_t rank = 0, runs = 0;
    for (size_t bit = 0; bit < BITMAP_BITS; bit++) {
        if (!truth[operation][2 * bitmap_test(left, bit) + bitmap_test(right, bit)])
            continue;
        assert_true(rank < count);
        assert_int_equal(keys[rank], base + bit);
        runs += !rank || keys[rank - 1] + 1 < keys[rank];
        assert_int_equal(kernel->rank(result, bit), rank);
        assert_int_equal(kernel->select(result, bit / 64 + 1, rank++), bit);
    }
    assert_int_equal(kernel->count_runs(result, runs), runs);
    assert_true(!runs || kernel->count_runs(result, runs / 2) > runs / 2);
    assert_int_equal(rank, count);
    memory_free(keys);
}

static void check_compaction(const struct kernel *kernel, struct random *random)
{
    uint64_t bitmap[BITMAP_WORDS], other[BITMAP_WORDS], united[BITMAP_WORDS], expanded[BITMAP_WORDS];
    key_shapes_fill(bitmap, 1, 1, random);
    key_shapes_fill(other, 1, 1, random);
    uint64_t room[SUMMARY_WORDS + BITMAP_WORDS + 1];
    size_t size = kernel->summarize(bitmap, room), stored = 0;
    kernel->compact(bitmap, room);
    for (size_t i = 0; i < BITMAP_SIZE; i++) {
        uint8_t byte = ((uint8_t *)bitmap)[i];
        assert_int_equal(bitmap_test(room, i), byte != 0);
        if (byte)
            assert_int_equal(((uint8_t *)room)[SUMMARY_SIZE + stored++], byte);
    }
    assert_int_equal(stored, size);
    /* Of its exact size, so that the sanitizer sees a read past it. */
    size += SUMMARY_SIZE + COMPACT_TAIL;
    uint64_t *compact = memcpy(memory_allocate(size), room, size);
    memcpy(expanded, other, BITMAP_SIZE);
    memcpy(united, other, BITMAP_SIZE);
    kernel->expand(compact, true, expanded);
    kernel->unite(bitmap, united);
    for (size_t i = 0; i < BITMAP_WORDS; i++) {
        assert_int_equal(kernel->expand_word(compact, i), bitmap[i]);
        assert_int_equal(expanded[i], bitmap[i] | other[i]);
        assert_int_equal(united[i], bitmap[i] | other[i]);
    }
    kernel->expand(compact, false, expanded);
    assert_memory_equal(expanded, bitmap, BITMAP_SIZE);
    memory_free(compact);
}

/* The second match has an operand that stores zeros. */
static void check_matching(const struct kernel *kernel, struct random *random)
{
    uint64_t shared[BITMAP_WORDS], bitmap[BITMAP_WORDS], results[3][MATCH_ROOM / 8];
    uint64_t *keys = memory_allocate(2 * sizeof *keys * BITMAP_BITS), *expected_keys = keys + BITMAP_BITS;
    memset(shared, 0xff, sizeof shared);
    memset(results, 0xff, sizeof results);
    for (size_t i = 1; kernel->match && i < COUNT_OF(results); i++) {
        uint64_t compact[MATCH_ROOM / 8];
        key_shapes_fill(bitmap, 1, 1, random);
        kernel->summarize(bitmap, compact);
        kernel->compact(bitmap, compact);
        size_t count = kernel_portable.combine(SET_INTERSECTION, shared, bitmap, shared);
        assert_int_equal(kernel->match(results[i - 1], compact, results[i]), count);
        kernel->expand(results[i], false, bitmap);
        assert_memory_equal(bitmap, shared, BITMAP_SIZE);
        kernel->extract_matched(results[i], BITMAP_BITS, keys);
        kernel_portable.extract(shared, BITMAP_BITS, expected_keys);
        assert_true(memcmp(keys, expected_keys, count * sizeof *keys) == 0);
    }
    memory_free(keys);
}

/* Each side takes each of some keys by a chance of its own. */
static void check_intersection(const struct kernel *kernel, struct random *random)
{
    enum {
        KEYS = 80
    };
    uint64_t sides[2][KEYS], shared[KEYS], result[KEYS + 1];
    uint64_t rarities[] = {1 + random_below(random, 6), 1 + random_below(random, 6)};
    size_t counts[2] = {0}, count = 0;
    for (uint64_t i = 0, key = random_next(random) >> 8; i < KEYS; i++, key += UINT64_MAX / (KEYS + 2)) {
        unsigned takers = 0;
        for (size_t side = 0; side < 2; side++) {
            sides[side][counts[side]] = key;
            bool takes = random_below(random, rarities[side]) == 0;
            counts[side] += takes;
            takers += takes;
        }
        shared[count] = key;
        count += takers == 2;
    }
    assert_int_equal(kernel->intersect(sides[0], counts[0], sides[1], counts[1], result), count);
    assert_true(memcmp(result, shared, count * sizeof *shared) == 0);
}

static void test_bitmap_kernels_agree(void **state)
{
    (void)state;
    check_kernels(check_bitmaps, 80);
}

static void test_compacting_kernels_agree(void **state)
{
    (void)state;
    check_kernels(check_compaction, 200);
}

static void test_matching_kernels_agree(void **state)
{
    (void)state;
    check_kernels(check_matching, 300);
}

static void test_intersecting_kernels_agree(void **state)
{
    (void)state;
    check_kernels(check_intersection, 5000);
}

static void check_offsets(const struct kernel *kernel, struct random *random)
{
    enum {
        MOST_GROUPS = 6
    };
    if (!kernel->count_marked)
        return;
    uint64_t bitmap[BITMAP_WORDS];
    key_shapes_fill(bitmap, 1, 1, random);
    size_t width = 1 + random_below(random, OFFSET_MOST_WIDTH),
           groups = random_below(random, MOST_GROUPS + 1);
    uint64_t span = MIN((uint64_t)1 << width, BITMAP_BITS);
    uint64_t lowest = random_below(random, ((uint64_t)1 << width) - span + 1);
    int64_t base = (int64_t)random_below(random, BITMAP_BITS - span + 1) - (int64_t)lowest;
    uint8_t *offsets = memory_zeroed(groups * width + OFFSETS_OVERREAD, 1);
    size_t marked = 0;
    for (size_t i = 0; i < groups * OFFSET_GROUP; i++) {
        uint64_t offset = lowest + random_below(random, span);
        marked += bitmap_test(bitmap, (uint64_t)base + offset);
        for (size_t bit = 0, at = i * width; bit < width; bit++, at++)
            offsets[at / 8] |= (uint8_t)((offset >> bit & 1) << at % 8);
    }
    assert_int_equal(kernel->count_marked(offsets, width, groups, base, bitmap), marked);
    memory_free(offsets);
}

static void test_offsets_are_counted_at_every_width(void **state)
{
    (void)state;
    check_kernels(check_offsets, 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_bitmap_kernels_agree),
        cmocka_unit_test(test_compacting_kernels_agree),
        cmocka_unit_test(test_matching_kernels_agree),
        cmocka_unit_test(test_intersecting_kernels_agree),
        cmocka_unit_test(test_offsets_are_counted_at_every_width),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
