#include "types/set/algebra/queries/set_queries.h"

#include "base/memory.h"
#include "base/number.h"
#include "tests/support/split_job.h"
#include "tests/types/algebra_fixture.h"

#include <math.h>
#include <stdlib.h>

struct trial {
    struct algebra_fixture *fixture;
    struct buffer text;
    struct set_model model;
    struct set_ranking_query query;
    size_t first_input;
    bool wants_size;        /* with its facets */
    uint64_t allowed_steps; /* before its budget refuses */
    struct zset_entry expected[UNIVERSE_SIZE];
    size_t expected_count;
};

static bool allow_some(void *context, uint64_t work, uint64_t size)
{
    (void)work;
    (void)size;
    return (*(uint64_t *)context)-- > 0;
}

static int compare_entries(const void *left, const void *right)
{
    const struct zset_entry *one = left, *other = right;
    return one->score != other->score ? (one->score > other->score) - (one->score < other->score)
                                      : slice_compare(one->member, other->member);
}

static void rank_naively(struct trial *trial)
{
    trial->expected_count = 0;
    for (uint32_t i = 0; i < UNIVERSE_SIZE; i++) {
        double sum = 0;
        bool is_held = false;
        for (size_t input = trial->first_input;
             trial->model.has[i] && input < trial->first_input + trial->query.input_count; input++) {
            is_held |= trial->fixture->models[input].has[i];
            sum += trial->fixture->models[input].has[i] ? fixture_score(trial->fixture, input, i) : 0;
            sum = isnan(sum) ? 0 : sum;
        }
        if (is_held)
            trial->expected[trial->expected_count++] = (struct zset_entry){universe_member(i), sum};
    }
    qsort(trial->expected, trial->expected_count, sizeof *trial->expected, compare_entries);
}

static void check_ranking(struct job *job, void *argument)
{
    struct trial *trial = argument;
    struct set_algebra *algebra = fixture_plan(trial->fixture, buffer_slice(&trial->text), job);
    struct set_ranking ranking;
    uint64_t steps = trial->allowed_steps, offset = trial->query.offset, size = trial->expected_count;
    bool is_done = set_algebra_rank(algebra, trial->query, (struct set_budget){allow_some, &steps}, &ranking);
    assert_int_equal(is_done, steps <= trial->allowed_steps);
    if (is_done)
        assert_int_equal(ranking.count, MIN(size - MIN(size, offset), trial->query.count));
    for (size_t i = 0; is_done && i < ranking.count; i++) {
        size_t rank = trial->query.direction == ZSET_ASCENDING ? offset + i : size - 1 - offset - i;
        if (compare_entries(&ranking.entries[i], &trial->expected[rank]))
            FAIL("entry %zu of %.*s is wrong", i, (int)trial->text.size, (const char *)trial->text.data);
    }
    set_ranking_free(&ranking);
    set_algebra_free(algebra);
}

static void check_facets(struct job *job, void *argument)
{
    struct trial *trial = argument;
    struct set_algebra *algebra = fixture_plan(trial->fixture, buffer_slice(&trial->text), job);
    uint64_t steps = trial->allowed_steps, size, counts[INPUTS];
    bool is_done = set_algebra_count_facets(algebra, trial->query.inputs, trial->query.input_count,
                                            (struct set_budget){allow_some, &steps},
                                            trial->wants_size ? &size : NULL, counts);
    set_algebra_free(algebra);
    assert_int_equal(is_done, steps <= trial->allowed_steps);
    if (is_done && trial->wants_size)
        assert_int_equal(size, set_model_count(&trial->model));
    for (size_t facet = 0; is_done && facet < trial->query.input_count; facet++) {
        uint64_t shared = 0;
        for (size_t i = 0; i < UNIVERSE_SIZE; i++)
            shared += trial->model.has[i] & trial->fixture->models[trial->first_input + facet].has[i];
        assert_int_equal(counts[facet], shared);
    }
}

static void choose_inputs(struct trial *trial, bool is_one_sorted_set)
{
    struct random *random = &trial->fixture->rig.random;
    trial->first_input = random_below(random, INPUTS) | (is_one_sorted_set ? 3 : 0);
    trial->query.inputs = &trial->fixture->inputs[trial->first_input];
    trial->query.input_count = is_one_sorted_set ? 1 : 1 + random_below(random, INPUTS - trial->first_input);
}

/* Straight through, in small parts, and with a budget that runs out. */
static void check_every_way(struct trial *trial, job_body *check, unsigned workers)
{
    struct random *random = &trial->fixture->rig.random;
    trial->allowed_steps = UINT32_MAX;
    check(NULL, trial);
    run_split_job(workers, 200 << random_below(random, 6), check, trial);
    trial->allowed_steps = random_below(random, 6);
    if (random_below(random, 4) == 0)
        check(NULL, trial);
}

static void check_random_queries(struct trial *trial, unsigned workers)
{
    struct random *random = &trial->fixture->rig.random;
    trial->text.size = 0;
    fixture_make_expression(trial->fixture, &trial->text, &trial->model);
    choose_inputs(trial, random_below(random, 2));
    rank_naively(trial);
    trial->query.direction = random_below(random, 2) ? ZSET_ASCENDING : ZSET_DESCENDING;
    trial->query.offset = random_below(random, 2) ? 0 : random_below(random, trial->expected_count + 2);
    trial->query.count = random_below(random, 8) ? random_below(random, 40) : UINT64_MAX;
    check_every_way(trial, check_ranking, workers);
    choose_inputs(trial, false);
    trial->wants_size = random_below(random, 2);
    check_every_way(trial, check_facets, workers);
}

static struct trial *trial_create(void **state)
{
    struct trial *trial = memory_zeroed(1, sizeof *trial);
    trial->fixture = *state;
    return trial;
}

static void trial_free(struct trial *trial)
{
    buffer_free(&trial->text);
    memory_free(trial);
}

static void test_queries_match_a_model(void **state)
{
    struct trial *trial = trial_create(state);
    for (size_t i = 0; i < INPUTS; i++)
        fixture_fill(trial->fixture, i);
    for (int64_t round = test_setting("VENN_ROUNDS", SPLIT_ROUNDS(200)); round > 0; round--) {
        fixture_fill(trial->fixture, random_below(&trial->fixture->rig.random, INPUTS));
        check_random_queries(trial, WORKERS_FOR(round));
    }
    trial_free(trial);
}

static void test_queries_of_small_sets_match_a_model(void **state)
{
    struct trial *trial = trial_create(state);
    for (int64_t round = test_setting("VENN_ROUNDS", SPLIT_ROUNDS(300)); round > 0; round--) {
        for (size_t i = 0; i < INPUTS; i++)
            fixture_fill_small(trial->fixture, i, (size_t)round);
        check_random_queries(trial, 0);
    }
    trial_free(trial);
}

/* The first 20 by the first input, whose scores are its members. */
static void assert_page_is_cheap(struct algebra_fixture *fixture, const char *text, double first_score,
                                 uint64_t most_work)
{
    struct set_algebra *algebra = fixture_plan(fixture, slice_of_text(text), NULL);
    struct set_ranking ranking;
    assert_true(set_algebra_rank(algebra, (struct set_ranking_query){fixture->inputs, 1, .count = 20},
                                 (struct set_budget){allow_some, &(uint64_t){UINT32_MAX}}, &ranking));
    assert_int_equal(ranking.count, 20);
    assert_true(ranking.entries[0].score == first_score);
    assert_in_range(set_algebra_spent(algebra), 1, most_work);
    set_ranking_free(&ranking);
    set_algebra_free(algebra);
}

enum {
    SIZE = 200000
};

/* A sorted set of integers, its odd members, and its last hundred. */
static void fill_large_inputs(struct algebra_fixture *fixture)
{
    fixture->inputs[0] = value_empty(&fixture->rig.space, VALUE_ZSET);
    for (int64_t i = 0; i < SIZE; i++) {
        uint8_t room[INTEGER_TEXT_SIZE];
        struct slice member = integer_format(i, room);
        zset_set(&fixture->inputs[0], member, (double)i);
        if (i % 2)
            set_add(&fixture->inputs[1], member);
        if (i >= SIZE - 100)
            set_add(&fixture->inputs[2], member);
    }
}

static void test_a_page_takes_the_cheaper_way(void **state)
{
    struct algebra_fixture *fixture = *state;
    fill_large_inputs(fixture);
    assert_page_is_cheap(fixture, "$2", 1, 1000);
    assert_page_is_cheap(fixture, "$2 & $3", SIZE - 99, 5000);
    assert_page_is_cheap(fixture, "$2 & $1[100000 +inf]", 100001, 1000);
}

static void free_cheap_plan(struct set_algebra *algebra)
{
    assert_in_range(set_algebra_spent(algebra), 1, SIZE / 20);
    set_algebra_free(algebra);
}

static void test_few_members_are_found_without_reading_a_large_result(void **state)
{
    struct algebra_fixture *fixture = *state;
    fill_large_inputs(fixture);
    const struct value *last_hundred = &fixture->inputs[2];
    struct set_budget budget = {allow_some, &(uint64_t){UINT32_MAX}};

    struct set_algebra *algebra = fixture_plan(fixture, SLICE("$1 - $2"), NULL);
    struct set_ranking ranking;
    assert_true(set_algebra_rank(algebra, (struct set_ranking_query){last_hundred, 1, .count = 99}, budget,
                                 &ranking));
    assert_int_equal(ranking.count, 50);
    set_ranking_free(&ranking);
    free_cheap_plan(algebra);

    uint64_t size, count;
    algebra = fixture_plan(fixture, SLICE("$1 - $2"), NULL);
    assert_true(set_algebra_count_facets(algebra, last_hundred, 1, budget, NULL, &count));
    assert_int_equal(count, 50);
    free_cheap_plan(algebra);

    algebra = fixture_plan(fixture, SLICE("$1[0 (199910]"), NULL);
    assert_true(set_algebra_count_facets(algebra, last_hundred, 1, budget, &size, &count));
    assert_int_equal(size, 199910);
    assert_int_equal(count, 10);
    free_cheap_plan(algebra);

    algebra = fixture_plan(fixture, SLICE("$1[(100 inf]"), NULL);
    uint64_t ranks[] = {0, set_algebra_count(algebra, SET_NO_LIMIT) - 1};
    struct value drawn = set_algebra_build_ranks(algebra, ranks, COUNT_OF(ranks));
    assert_true(set_count(&drawn) == 2 && set_contains(&drawn, SLICE("101")) &&
                set_contains(&drawn, SLICE("199999")));
    value_destroy(&drawn, NULL);
    free_cheap_plan(algebra);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        algebra_test(test_queries_match_a_model),
        algebra_test(test_queries_of_small_sets_match_a_model),
        algebra_test(test_a_page_takes_the_cheaper_way),
        algebra_test(test_few_members_are_found_without_reading_a_large_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
