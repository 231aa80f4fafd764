#include "types/sample.h"

#include "base/memory.h"
#include "tests/support/shaped_text.h"

static void test_ranks_are_distinct_and_in_range(void **state)
{
    (void)state;
    static const uint64_t cases[][2] = {{0, 0},      {1, 1},          {9, 0},
                                        {100, 100},  {100, 99},       {1000, 250},
                                        {1000, 249}, {100000, 20000}, {UINT64_MAX, 1000}};
    struct random random = random_seeded(test_seed());
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t *ranks = sample_ranks_ascending(&random, cases[i][0], cases[i][1], NULL);
        for (size_t j = 0; j < cases[i][1]; j++)
            assert_true(ranks[j] < (j + 1 < cases[i][1] ? ranks[j + 1] : cases[i][0]));
        memory_free(ranks);
    }
}

static void test_every_ordered_choice_is_equally_likely(void **state)
{
    (void)state;
    enum {
        FEW = 5,
        MANY = 17,
        DRAWS_A_PAIR = 400
    };
    struct random random = random_seeded(test_seed());
    for (uint64_t population = FEW; population <= MANY; population += MANY - FEW) {
        uint64_t counts[MANY * MANY] = {0};
        size_t pairs = population * (population - 1);
        for (size_t draw = 0; draw < pairs * DRAWS_A_PAIR; draw++) {
            uint64_t *ranks = sample_ranks(&random, population, 3, NULL);
            assert_int_not_equal(ranks[0], ranks[2]);
            counts[ranks[0] * (population - 1) + ranks[2] - (ranks[2] > ranks[0])]++;
            memory_free(ranks);
        }
        assert_evenly_spread(counts, pairs);
    }
}

static void test_larger_choices_begin_with_any_rank(void **state)
{
    (void)state;
    enum {
        POPULATION = 120,
        COUNT = 25, /* too many to compare, and too few to pass the population */
        DRAWS_A_RANK = 100
    };
    struct random random = random_seeded(test_seed());
    uint64_t counts[POPULATION] = {0};
    for (int draw = 0; draw < POPULATION * DRAWS_A_RANK; draw++) {
        uint64_t *ranks = sample_ranks(&random, POPULATION, COUNT, NULL);
        counts[ranks[0]]++;
        memory_free(ranks);
    }
    assert_evenly_spread(counts, POPULATION);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_ranks_are_distinct_and_in_range),
        cmocka_unit_test(test_every_ordered_choice_is_equally_likely),
        cmocka_unit_test(test_larger_choices_begin_with_any_rank),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
