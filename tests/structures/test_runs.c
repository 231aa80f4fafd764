/* Algebra on lists of runs, against the same on bits. */
#include "structures/integers/runs.h"

#include "base/memory.h"
#include "tests/support/key_shapes.h"
#include "tests/support/test.h"

enum {
    BUCKETS = 2,
    WORDS = BUCKETS * BITMAP_WORDS,
    KEYS = BUCKETS * BITMAP_BITS,
};

/* Of exactly that size, so that the sanitizer sees a write past it. */
static struct runs new_runs(size_t capacity, bool of_singles)
{
    uint64_t *firsts = memory_allocate(capacity * sizeof *firsts);
    return (struct runs){firsts, of_singles ? firsts : memory_allocate(capacity * sizeof *firsts), 0};
}

static void free_runs(struct runs runs)
{
    if (!runs_are_singles(runs))
        memory_free(runs.lasts);
    memory_free(runs.firsts);
}

/* Now and then a run is cut in two that touch. */
static struct runs random_runs(uint64_t *words, uint64_t base, struct random *random)
{
    key_shapes_fill(words, BUCKETS, 1, random);
    struct runs runs = new_runs(KEYS, random_below(random, 2));
    for (uint64_t i = 0; i < KEYS; i++) {
        if (!key_shapes_has(words, i))
            continue;
        if (!runs_are_singles(runs) && runs.size && run_continues(runs.lasts[runs.size - 1], base + i) &&
            random_below(random, 50))
            runs.lasts[runs.size - 1]++;
        else
            runs_push(&runs, (struct run){base + i, base + i});
    }
    return runs;
}

static void assert_runs_and_free(struct runs runs, uint64_t base, const uint64_t *expected)
{
    for (size_t i = 0; i < runs.size; i++)
        if (runs.firsts[i] > runs.lasts[i] || bucket_first(runs.firsts[i]) != bucket_first(runs.lasts[i]) ||
            (i && runs.firsts[i] <= runs.lasts[i - 1]))
            FAIL("run %zu is malformed or out of order", i);
    uint64_t words[WORDS] = {0};
    runs_mark(runs, base, words);
    assert_true(memcmp(words, expected, sizeof words) == 0);
    assert_int_equal(runs_count(runs), kernel_portable.rank(expected, KEYS));
    free_runs(runs);
}

static void check_pair(struct random *random, uint64_t base)
{
    uint64_t a[WORDS], b[WORDS], both[WORDS], either[WORDS], only[WORDS];
    struct runs left = random_runs(a, base, random), right = random_runs(b, base, random);
    for (size_t i = 0; i < WORDS; i++) {
        both[i] = a[i] & b[i];
        either[i] = a[i] | b[i];
        only[i] = a[i] & ~b[i];
    }
    size_t room = left.size + right.size + 1;
    struct runs result =
        runs_are_singles(left) ? new_runs(left.size + 1, true) : new_runs(room, runs_are_singles(right));
    runs_intersect(&result, left, right);
    assert_runs_and_free(result, base, both);
    result = new_runs(room, runs_are_singles(left) && runs_are_singles(right));
    runs_unite(&result, left, right);
    assert_runs_and_free(result, base, either);
    result = new_runs(room, runs_are_singles(left));
    runs_subtract(&result, left, right);
    assert_runs_and_free(result, base, only);

    result = new_runs(runs_count(left) + 1, true);
    size_t middle = runs_search_above(left, 0, bucket_last(base));
    runs_intersect_bitmap(&result, runs_slice(left, 0, middle), b);
    runs_intersect_bitmap(&result, runs_slice(left, middle, left.size), b + BITMAP_WORDS);
    assert_runs_and_free(result, base, both);

    result = new_runs(left.size + 1, false);
    runs_join(&result, left);
    assert_int_equal(result.size, kernel_portable.count_runs(a, KEYS) +
                                      kernel_portable.count_runs(a + BITMAP_WORDS, KEYS));
    assert_runs_and_free(result, base, a);
    free_runs(left);
    free_runs(right);
}

static void test_each_operator_matches_bits(void **state)
{
    (void)state;
    struct random random = random_seeded(test_seed());
    for (int64_t round = test_setting("VENN_ROUNDS", 1000); round > 0; round--)
        check_pair(&random, round % 2 ? 0 : -(uint64_t)KEYS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_operator_matches_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
