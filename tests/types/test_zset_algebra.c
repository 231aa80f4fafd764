/* Sorted-set algebra against a naive model, straight through and as a job in small parts. */
#include "base/number.h"
#include "tests/support/heap_round_trip.h"
#include "tests/support/split_job.h"
#include "tests/support/test.h"
#include "tests/types/zset_model.h"
#include "types/set/set.h"
#include "types/zset/zset_algebra.h"

#include <math.h>

enum {
    MAX_INPUTS = 5
};

struct trial {
    struct value_space space;
    struct zset_input inputs[MAX_INPUTS];
    struct zset_model models[MAX_INPUTS];
    struct zset_algebra algebra;
    struct value result;
    uint64_t count, limited_count; /* of an intersection */
};

static void open_trial(struct trial *trial)
{
    *trial = (struct trial){.space = {.limits = DEFAULT_ENCODING_LIMITS}};
    value_space_create(&trial->space, heap_create((struct hash_key){{test_seed(), 3}}));
    trial->algebra.inputs = trial->inputs;
    trial->result = value_empty(&trial->space, VALUE_ZSET);
}

static void close_trial(struct trial *trial)
{
    for (size_t i = 0; i < trial->algebra.count; i++) {
        value_destroy(&trial->inputs[i].value, NULL);
        zset_model_free(&trial->models[i]);
    }
    value_destroy(&trial->result, NULL);
    assert_int_equal(pages_in_use(&trial->space), 0);
    value_space_destroy(&trial->space);
}

static void add_random_input(struct trial *trial, const struct zset_shape *shape, struct random *random)
{
    static const double weights[] = {1, 1, 0, -1, 0.1, 3, INFINITY, -INFINITY};
    bool plain = random_below(random, 3) == 0;
    struct zset_model *model = &trial->models[trial->algebra.count];
    struct zset_input *input = &trial->inputs[trial->algebra.count++];
    *input = (struct zset_input){value_empty(&trial->space, plain ? VALUE_SET : VALUE_ZSET),
                                 weights[random_below(random, COUNT_OF(weights))]};
    for (uint64_t left = 2 * shape->population >> random_below(random, 6); left > 0; left--) {
        uint8_t room[ZSET_MEMBER_ROOM];
        struct slice member = zset_shape_member(shape, random, room);
        double score = plain ? 1 : zset_shape_score(shape, random);
        zset_model_set(model, member, score);
        if (plain)
            set_add(&input->value, member);
        else
            zset_set(&input->value, member, score);
    }
}

static void include(const struct trial *trial, size_t input, bool first, struct zset_entry entry,
                    struct zset_model *result)
{
    enum zset_aggregate aggregate = trial->algebra.aggregate;
    size_t rank = zset_model_find(result, entry.member);
    double score = trial->inputs[input].weight * (aggregate == AGGREGATE_COUNT ? 1 : entry.score);
    if (isnan(score) && (first || trial->algebra.operation == ZSET_UNION))
        score = 0;
    if (rank < result->count) {
        double old = result->entries[rank].score;
        score = aggregate == AGGREGATE_MIN   ? fmin(old, score)
                : aggregate == AGGREGATE_MAX ? fmax(old, score)
                                             : old + score;
    }
    zset_model_set(result, entry.member, isnan(score) ? 0 : score);
}

static size_t inputs_with(const struct trial *trial, struct slice member)
{
    size_t count = 0;
    for (size_t i = 0; i < trial->algebra.count; i++)
        count += zset_model_find(&trial->models[i], member) < trial->models[i].count;
    return count;
}

static struct zset_model expected_result(const struct trial *trial)
{
    struct zset_model result = {0};
    const struct zset_algebra *algebra = &trial->algebra;
    if (algebra->operation == ZSET_DIFFERENCE) {
        for (size_t i = 0; i < trial->models[0].count; i++)
            if (inputs_with(trial, trial->models[0].entries[i].member) == 1)
                zset_model_set(&result, trial->models[0].entries[i].member,
                               trial->models[0].entries[i].score);
        return result;
    }
    for (size_t size = 0, done = 0; done < algebra->count; size++) {
        for (size_t input = 0; input < algebra->count; input++) {
            const struct zset_model *model = &trial->models[input];
            if (model->count != size)
                continue;
            for (size_t i = 0; i < size; i++)
                if (algebra->operation == ZSET_UNION ||
                    inputs_with(trial, model->entries[i].member) == algebra->count)
                    include(trial, input, done == 0, model->entries[i], &result);
            done++;
        }
    }
    return result;
}

static void compute(struct job *job, void *argument)
{
    struct trial *trial = argument;
    value_destroy(&trial->result, job);
    struct zset_draft draft = zset_algebra_run(&trial->algebra, job);
    trial->result = zset_draft_build(&draft, &trial->space);
    zset_draft_free(&draft);
    if (trial->algebra.operation == ZSET_INTERSECTION) {
        trial->count = zset_intersection_count(&trial->algebra, UINT64_MAX, job);
        trial->limited_count = zset_intersection_count(&trial->algebra, trial->count / 2 + 1, job);
    }
}

static void random_operations_match_the_model(void **state)
{
    (void)state;
    struct random random = random_seeded(test_seed());
    for (size_t round = 0; round < SPLIT_ROUNDS(240); round++) {
        struct trial trial;
        open_trial(&trial);
        struct zset_shape shape = {round % 8 < 2 ? 700 : 12,
                                   round % 5 == 0  ? 300
                                   : round % 5 < 3 ? 20
                                                   : 0,
                                   (enum score_shape)random_below(&random, SCORE_SHAPE_LIMIT),
                                   (enum id_kind)random_below(&random, ID_KIND_COUNT)};
        for (uint64_t left = 1 + random_below(&random, MAX_INPUTS); left > 0; left--)
            add_random_input(&trial, &shape, &random);
        trial.algebra.operation = (enum zset_operation)(round % 3);
        trial.algebra.aggregate = (enum zset_aggregate)random_below(&random, AGGREGATE_LIMIT);
        struct zset_model expected = expected_result(&trial);
        for (unsigned way = 0; way < 4; way++) {
            trial.algebra.may_use_table = (way + round / 3) % 2;
            if (way == 0)
                compute(NULL, &trial);
            else
                run_split_job(WORKERS_FOR(way), 50 << random_below(&random, 6), compute, &trial);
            assert_zset_matches(&trial.result, &expected);
            if (trial.algebra.operation == ZSET_INTERSECTION) {
                assert_int_equal(trial.count, expected.count);
                assert_int_equal(trial.limited_count, MIN(expected.count, expected.count / 2 + 1));
            }
        }
        zset_model_free(&expected);
        close_trial(&trial);
    }
}

/* Large enough for mapped scratch arrays, and disjoint enough that they have to grow. */
static void a_large_union_pauses_and_is_exact(void **state)
{
    (void)state;
    enum {
        SIZE = 30000,
        STEP = 20000
    };
    struct trial trial;
    open_trial(&trial);
    trial.algebra.count = 4;
    uint8_t room[INTEGER_TEXT_SIZE];
    for (int64_t input = 0; input < 4; input++) {
        trial.inputs[input] = (struct zset_input){value_empty(&trial.space, VALUE_SET), 1};
        for (int64_t i = 0; i < SIZE; i++)
            set_add(&trial.inputs[input].value, integer_format(input * STEP + i, room));
    }
    for (unsigned workers = 0; workers <= 3; workers += 3) {
        assert_in_range(run_split_job(workers, 0, compute, &trial), workers ? 1 : 10, SIZE_MAX);
        assert_null(zset_class.check(&trial.result));
        assert_int_equal(zset_count(&trial.result), 3 * STEP + SIZE);
        assert_int_equal(zset_count_below(&trial.result, 2, false), 3 * STEP + SIZE - 3 * (SIZE - STEP));
    }
    close_trial(&trial);
}

static void sort_draft(struct job *job, void *argument)
{
    struct zset_draft *draft = argument;
    draft->job = job;
    zset_draft_sort(draft);
}

/* Each member is a prefix of the next, the worst case for a sort that goes by leading bytes. */
static void nested_prefixes_are_sorted(void **state)
{
    (void)state;
    static const uint8_t zeros[3000];
    for (unsigned workers = 0; workers <= 3; workers += 3) {
        struct zset_draft draft = {0};
        struct text_room room;
        for (size_t i = 0; i < sizeof zeros; i++) {
            struct draft_entry entry = {.score = 1};
            draft_set_text(&entry, slice_of(zeros, i * 7 % sizeof zeros), &room);
            zset_draft_add(&draft, &entry);
        }
        run_split_job(workers, workers ? 16000 : 0, sort_draft, &draft);
        for (size_t rank = 0; rank < sizeof zeros; rank++)
            assert_int_equal(draft_text(zset_draft_at(&draft, rank), &room).size, rank);
        zset_draft_free(&draft);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_operations_match_the_model),
        cmocka_unit_test(a_large_union_pauses_and_is_exact),
        cmocka_unit_test(nested_prefixes_are_sorted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
