#include "types/set/algebra/set_algebra.h"

#include "base/memory.h"
#include "base/number.h"
#include "structures/hashtable/hashtable.h"
#include "tests/support/key_shapes.h"
#include "tests/support/split_job.h"
#include "tests/types/algebra_fixture.h"
#include "types/sample.h"
#include "types/zset/zset.h"

#include <stdlib.h>

static uint64_t count_of(struct algebra_fixture *fixture, const char *text)
{
    struct set_algebra *algebra = fixture_plan(fixture, slice_of_text(text), NULL);
    uint64_t count = set_algebra_count(algebra, SET_NO_LIMIT);
    set_algebra_free(algebra);
    return count;
}

static void assert_subset(const struct set_model *part, uint64_t size, const struct set_model *whole)
{
    assert_int_equal(set_model_count(part), size);
    for (size_t i = 0; i < UNIVERSE_SIZE; i++)
        if (part->has[i] && !whole->has[i])
            FAIL("member %zu is not in the result", i);
}

/* All that one evaluation of an expression gives. */
struct outcome {
    struct algebra_fixture *fixture;
    struct slice text;
    uint64_t limit;
    const uint64_t *ranks;
    size_t rank_count;

    uint64_t count, limited_count, visited_count;
    struct value built;
    struct buffer visited, picked; /* each member after its size */
};

static void list_member(void *list, struct slice member)
{
    buffer_append(list, slice_of(&member.size, sizeof member.size));
    buffer_append(list, member);
}

static void evaluate(struct job *job, void *argument)
{
    struct outcome *outcome = argument;
    struct set_algebra *algebra = fixture_plan(outcome->fixture, outcome->text, job);
    outcome->count = set_algebra_count(algebra, SET_NO_LIMIT);
    outcome->built = set_algebra_build(algebra);
    outcome->limited_count = set_algebra_count(algebra, outcome->limit);
    outcome->visited_count = set_algebra_visit(algebra, outcome->limit, list_member, &outcome->visited);
    set_algebra_visit_ranks(algebra, outcome->ranks, outcome->rank_count, list_member, &outcome->picked);
    set_algebra_free(algebra);
}

static void assert_lists_subset(struct buffer *list, uint64_t count, const struct set_model *whole)
{
    struct set_model met = {0};
    for (size_t at = 0, size; at < list->size; at += sizeof size + size) {
        memcpy(&size, list->data + at, sizeof size);
        set_model_note(&met, slice_of(list->data + at + sizeof size, size));
    }
    assert_subset(&met, count, whole);
    buffer_free(list);
}

static void assert_outcome(struct outcome *outcome, const struct set_model *model)
{
    uint64_t size = set_model_count(model);
    assert_int_equal(outcome->count, size);
    assert_int_equal(outcome->limited_count, MIN(outcome->limit, size));
    assert_int_equal(outcome->visited_count, MIN(outcome->limit, size));
    assert_lists_subset(&outcome->visited, MIN(outcome->limit, size), model);
    assert_lists_subset(&outcome->picked, outcome->rank_count, model);
}

static void assert_same_outcome(struct outcome *outcome, const struct outcome *other)
{
    assert_int_equal(outcome->count, other->count);
    assert_int_equal(outcome->limited_count, other->limited_count);
    assert_int_equal(outcome->visited_count, other->visited_count);
    assert_true(slice_equal(buffer_slice(&outcome->visited), buffer_slice(&other->visited)));
    assert_true(slice_equal(buffer_slice(&outcome->picked), buffer_slice(&other->picked)));
    buffer_free(&outcome->visited);
    buffer_free(&outcome->picked);
}

/* The result may have added texts to the dictionary, on which the order of visits depends. */
static void assert_built_and_forget(struct outcome *outcome, const struct set_model *model)
{
    assert_set_matches(&outcome->built, model);
    value_destroy(&outcome->built, NULL);
    collect_texts(&outcome->fixture->rig.space);
}

/* Straight through, and then in small parts, which must visit the same members in the same order. */
static void check_random_expression(struct algebra_fixture *fixture, unsigned workers)
{
    struct random *random = &fixture->rig.random;
    struct buffer text = {0};
    struct set_model model;
    fixture_make_expression(fixture, &text, &model);
    uint64_t size = set_model_count(&model);
    size_t most_picks = random_below(random, 2) ? 3 : 500;
    size_t picks = MIN(size, most_picks);
    uint64_t *ranks = sample_ranks_ascending(random, size, picks, NULL);
    struct outcome straight = {fixture, buffer_slice(&text), 1 + random_below(random, 2 * size + 1), ranks,
                               .rank_count = picks};
    struct outcome split = straight;
    collect_texts(&fixture->rig.space);
    evaluate(NULL, &straight);
    assert_built_and_forget(&straight, &model);
    run_split_job(workers, 200 << random_below(random, 6), evaluate, &split);
    assert_built_and_forget(&split, &model);
    assert_same_outcome(&split, &straight);
    assert_outcome(&straight, &model);
    memory_free(ranks);
    buffer_free(&text);
}

static void test_expressions_match_a_model(void **state)
{
    struct algebra_fixture *fixture = *state;
    for (size_t i = 0; i < INPUTS; i++)
        fixture_fill(fixture, i);
    for (int64_t round = test_setting("VENN_ROUNDS", SPLIT_ROUNDS(400)); round > 0; round--) {
        fixture_fill(fixture, random_below(&fixture->rig.random, INPUTS));
        check_random_expression(fixture, WORKERS_FOR(round));
    }
}

static void test_expressions_over_small_sets_match_a_model(void **state)
{
    struct algebra_fixture *fixture = *state;
    for (int64_t round = test_setting("VENN_ROUNDS", SPLIT_ROUNDS(300)); round > 0; round--) {
        for (size_t i = 0; i < INPUTS; i++)
            fixture_fill_small(fixture, i, (size_t)round);
        check_random_expression(fixture, 0);
    }
}

static void add_numbered(struct value *set, bool as_name, uint32_t number)
{
    struct shaped_text room;
    set_add(set, as_name ? shaped_text(SHAPE_NAMES, number, &room) : integer_format(number, room.bytes));
}

enum {
    SHAPED_INPUTS = 40,
    SHAPED_BUCKETS = 24,
    SHAPED_WORDS = SHAPED_BUCKETS * BITMAP_WORDS,
};

struct shaped {
    struct algebra_fixture *fixture;
    uint64_t inputs[SHAPED_INPUTS][SHAPED_WORDS];
    struct buffer text;
    uint64_t expected[SHAPED_WORDS];
};

static void add_shaped_threshold(struct shaped *shaped, uint64_t *words)
{
    struct random *random = &shaped->fixture->rig.random;
    size_t count = 3 + random_below(random, 14), first = random_below(random, SHAPED_INPUTS - count);
    size_t least = 2 + random_below(random, count / 2);
    buffer_printf(&shaped->text, "atleast(%zu, $%zu..$%zu)", least, first + 1, first + count);
    for (size_t word = 0; word < SHAPED_WORDS; word++) {
        uint64_t reached[SHAPED_INPUTS] = {UINT64_MAX};
        for (size_t input = first; input < first + count; input++)
            for (size_t n = least; n; n--)
                reached[n] |= reached[n - 1] & shaped->inputs[input][word];
        words[word] = reached[least];
    }
}

/* Most often a union of many inputs. */
static void add_shaped_operand(struct shaped *shaped, uint64_t *words)
{
    struct random *random = &shaped->fixture->rig.random;
    if (random_below(random, 4) == 0) {
        add_shaped_threshold(shaped, words);
        return;
    }
    memset(words, 0, SHAPED_WORDS * sizeof *words);
    uint64_t count = random_below(random, 2) ? 1 : 1 + random_below(random, 2 * SHAPED_INPUTS);
    for (uint64_t i = 0; i < count; i++) {
        size_t input = random_below(random, SHAPED_INPUTS);
        buffer_printf(&shaped->text, "%s$%zu%s", i ? "|" : "(", input + 1, i + 1 < count ? "" : ")");
        for (size_t word = 0; word < SHAPED_WORDS; word++)
            words[word] |= shaped->inputs[input][word];
    }
}

static void check_shaped(struct job *job, void *argument)
{
    struct shaped *shaped = argument;
    struct set_algebra *algebra = fixture_plan(shaped->fixture, buffer_slice(&shaped->text), job);
    uint64_t count = set_algebra_count(algebra, SET_NO_LIMIT);
    struct value *built = &shaped->fixture->inputs[SHAPED_INPUTS];
    value_destroy(built, NULL);
    *built = set_algebra_build(algebra);
    set_algebra_free(algebra);
    assert_int_equal(count, kernel_portable.rank(shaped->expected, SHAPED_WORDS * 64));
    assert_null(set_class.check(built));
    uint64_t words[SHAPED_WORDS] = {0};
    struct set_iterator iterator;
    set_iterate(&iterator, built);
    if (!integers_ended(&iterator.integers))
        integers_reader_mark(&iterator.integers.reader, integers_key(0), UINT64_MAX, words);
    assert_true(!count || memcmp(words, shaped->expected, sizeof words) == 0);
}

/* Over many buckets, so that each form meets each other, and unions gather stretches of every width. */
static void test_inputs_of_every_form_match_a_model(void **state)
{
    struct shaped *shaped = memory_zeroed(1, sizeof *shaped);
    struct algebra_fixture *fixture = shaped->fixture = *state;
    struct random *random = &fixture->rig.random;
    for (size_t i = 0; i < SHAPED_INPUTS; i++) {
        key_shapes_fill(shaped->inputs[i], SHAPED_BUCKETS, 1 + i % 4 * 3, random);
        for (uint32_t number = 0; number < SHAPED_WORDS * 64; number++)
            if (key_shapes_has(shaped->inputs[i], number))
                add_numbered(&fixture->inputs[i], false, number);
    }
    for (int64_t round = test_setting("VENN_ROUNDS", SPLIT_ROUNDS(300)); round > 0; round--) {
        uint64_t operand[SHAPED_WORDS], *result = shaped->expected;
        char symbol = "|^&-"[random_below(random, 4)];
        shaped->text.size = 0;
        add_shaped_operand(shaped, result);
        for (uint64_t more = 1 + random_below(random, 4) / 3; more; more--) {
            buffer_append_byte(&shaped->text, (uint8_t)symbol);
            add_shaped_operand(shaped, operand);
            for (size_t i = 0; i < SHAPED_WORDS; i++)
                result[i] = (operator_gives(symbol, true, true) ? result[i] & operand[i] : 0) |
                            (operator_gives(symbol, true, false) ? result[i] & ~operand[i] : 0) |
                            (operator_gives(symbol, false, true) ? ~result[i] & operand[i] : 0);
        }
        if (round % 2)
            check_shaped(NULL, shaped);
        else
            run_split_job(WORKERS_FOR(round / 2), 200 << random_below(random, 6), check_shaped, shaped);
    }
    buffer_free(&shaped->text);
    memory_free(shaped);
}

static int compare_numbers(const void *left, const void *right)
{
    return (load_u64(left) > load_u64(right)) - (load_u64(left) < load_u64(right));
}

static void test_members_with_one_hash_stay_apart(void **state)
{
    enum {
        CANDIDATES = 450000
    }; /* some twenty pairs collide */
    struct algebra_fixture *fixture = *state;
    uint64_t *hashes = arena_allocate(&fixture->arena, CANDIDATES * sizeof *hashes);
    struct shaped_text room;
    for (uint32_t i = 0; i < CANDIDATES; i++)
        hashes[i] =
            (uint64_t)hashtable_hash(fixture->rig.space.heap, shaped_text(SHAPE_NAMES, i, &room)) << 32 | i;
    qsort(hashes, CANDIDATES, sizeof *hashes, compare_numbers);
    uint64_t pairs = 0;
    for (size_t i = 1; i < CANDIDATES; i++) {
        if (hashes[i] >> 32 != hashes[i - 1] >> 32)
            continue;
        for (size_t side = 0; side < 2; side++) {
            add_numbered(&fixture->inputs[side], true, (uint32_t)hashes[i - side]);
            add_numbered(&fixture->inputs[2], true, (uint32_t)hashes[i - side]);
        }
        pairs++;
        i++;
    }
    assert_true(pairs > 0);
    for (uint32_t shared = 0; shared <= 500; shared += 500) {
        for (uint32_t i = 0; i < 3 * shared; i++)
            add_numbered(&fixture->inputs[i % 3], true, CANDIDATES + i / 3);
        assert_int_equal(count_of(fixture, "$1 & $2"), shared);
        assert_int_equal(count_of(fixture, "$1 | $2"), shared + 2 * pairs);
        assert_int_equal(count_of(fixture, "$1 & $3 | $2 & $3"), shared + 2 * pairs);
        assert_int_equal(count_of(fixture, "$3 - $1"), pairs);
        assert_int_equal(count_of(fixture, "($1 | $2) ^ $3"), 0);
    }
}

/* Counts one operator over the first inputs, within a bound on the work. */
static void assert_cheap(struct algebra_fixture *fixture, enum set_operator operation, size_t inputs,
                         uint64_t limit, uint64_t count, uint64_t most_work)
{
    struct set_algebra *algebra = set_algebra_plan(
        &fixture->rig.space, fixture->inputs, set_expression_chain(operation, inputs, &fixture->arena), NULL);
    assert_int_equal(set_algebra_count(algebra, limit), count);
    assert_in_range(set_algebra_spent(algebra), 1, most_work);
    set_algebra_free(algebra);
}

static void test_work_follows_the_smallest_input_and_the_limit(void **state)
{
    struct algebra_fixture *fixture = *state;
    for (uint32_t i = 0; i < 200000; i++)
        add_numbered(&fixture->inputs[0], i % 2, i * 100);
    for (uint32_t i = 0; i < 10; i++)
        add_numbered(&fixture->inputs[1], i % 2, i * 1999900);
    assert_cheap(fixture, SET_INTERSECTION, 2, SET_NO_LIMIT, 10, 1000);
    assert_cheap(fixture, SET_UNION, 2, 5, 5, 1000);
    for (uint32_t i = 0; i < 100; i++)
        add_numbered(&fixture->inputs[2], true, i * 100);
    assert_int_equal(count_of(fixture, "$3 - $1"), 50);
}

static void test_thousands_of_inputs_take_no_quadratic_work(void **state)
{
    enum {
        EACH = 40,
        TOTAL = MANY * EACH
    };
    struct algebra_fixture *fixture = *state;
    for (uint32_t i = 0; i < TOTAL; i++) {
        /* Names, runs of ids, and ids that take turns. */
        uint32_t input = 1 + (i % 3 == 1 ? i / EACH : i / 3) % (MANY - 1);
        add_numbered(&fixture->inputs[input], i % 3 == 0, i * 997);
        add_numbered(&fixture->inputs[0], i % 3 == 0, i * 997 + i % 2);
    }
    uint64_t most_work = 60 * (uint64_t)TOTAL;
    assert_cheap(fixture, SET_UNION, MANY, SET_NO_LIMIT, TOTAL + TOTAL / 2, most_work);
    assert_cheap(fixture, SET_DIFFERENCE, MANY, SET_NO_LIMIT, TOTAL / 2, most_work);
    assert_cheap(fixture, SET_INTERSECTION, MANY, SET_NO_LIMIT, 0, most_work);
}

static void assert_lists_nothing(struct algebra_fixture *fixture, const char *text, uint64_t limit,
                                 uint64_t count, uint64_t most_work)
{
    struct set_algebra *algebra = fixture_plan(fixture, slice_of_text(text), NULL);
    set_algebra_want(algebra, limit);
    assert_int_equal(set_algebra_listed(algebra), 0);
    assert_int_equal(set_algebra_count(algebra, limit), count);
    assert_in_range(set_algebra_spent(algebra), 1, most_work);
    set_algebra_free(algebra);
}

static void test_a_large_sorted_set_is_not_copied(void **state)
{
    struct algebra_fixture *fixture = *state;
    fixture->inputs[0] = value_empty(&fixture->rig.space, VALUE_ZSET);
    for (uint32_t i = 0; i < 40000; i++) {
        struct shaped_text room;
        zset_set(&fixture->inputs[0], shaped_text(SHAPE_NAMES, i, &room), i);
        add_numbered(&fixture->inputs[1], true, 2 * i);
    }
    assert_lists_nothing(fixture, "$1", SET_NO_LIMIT, 40000, 100);
    assert_lists_nothing(fixture, "$1 & $2", 10, 10, 2000);
    assert_lists_nothing(fixture, "$1 - $2", 10, 10, 2000);
    assert_lists_nothing(fixture, "$1[(0 2000] & $2", SET_NO_LIMIT, 1000, 40000);
    assert_lists_nothing(fixture, "$1 ^ $2", SET_NO_LIMIT, 40000, UINT32_MAX);
}

static void test_a_threshold_only_asks_its_largest_operands(void **state)
{
    struct algebra_fixture *fixture = *state;
    for (uint32_t i = 0; i < 100000; i++)
        add_numbered(&fixture->inputs[i < 20 ? i % 2 : 2], false, i < 20 ? i * 99000 : i * 1000);
    struct set_algebra *algebra = fixture_plan(fixture, SLICE("atleast(2, $1..$3)"), NULL);
    assert_int_equal(set_algebra_count(algebra, SET_NO_LIMIT), 19);
    assert_in_range(set_algebra_spent(algebra), 1, 2000);
    set_algebra_free(algebra);
}

struct watch {
    struct algebra_fixture *fixture;
    uint64_t count;
    uint64_t spent;
    size_t most_memory;
};

static void count_union_of_all(struct job *job, void *argument)
{
    struct watch *watch = argument;
    struct algebra_fixture *fixture = watch->fixture;
    struct set_algebra *algebra = set_algebra_plan(
        &fixture->rig.space, fixture->inputs, set_expression_chain(SET_UNION, MANY, &fixture->arena), job);
    watch->count = set_algebra_count(algebra, SET_NO_LIMIT);
    watch->spent = set_algebra_spent(algebra);
    set_algebra_free(algebra);
}

static void test_parts_do_not_each_set_up_thousands_of_inputs(void **state)
{
    struct watch straight = {.fixture = *state}, split = straight;
    for (uint32_t i = 0; i < 10 * MANY; i++)
        add_numbered(&straight.fixture->inputs[i % MANY], true, i);
    count_union_of_all(NULL, &straight);
    run_split_job(1, 5000, count_union_of_all, &split);
    assert_int_equal(split.count, 10 * MANY);
    assert_in_range(split.spent, straight.spent / 2, 2 * straight.spent);
}

static void note_memory(void *context, struct slice member)
{
    (void)member;
    struct watch *watch = context;
    size_t used = memory_used();
    watch->most_memory = MAX(watch->most_memory, used);
    watch->count++;
}

static void visit_first_input(struct job *job, void *argument)
{
    struct watch *watch = argument;
    struct set_algebra *algebra = fixture_plan(watch->fixture, SLICE("$1"), job);
    set_algebra_visit(algebra, SET_NO_LIMIT, note_memory, watch);
    set_algebra_free(algebra);
}

/* Nearly all members lie in a tiny corner of the range, and their text would take 4 MB. */
static void test_a_visit_of_skewed_integers_holds_only_a_few_parts(void **state)
{
    enum {
        SIZE = 400000
    };
    struct watch watch = {.fixture = *state};
    for (uint32_t i = 0; i < SIZE; i++)
        add_numbered(&watch.fixture->inputs[0], false, i < 100 ? i * 1000000 : 4000000000 + i * 40);
    size_t before = memory_used();
    run_split_job(1, 10000, visit_first_input, &watch);
    assert_int_equal(watch.count, SIZE);
    assert_in_range(watch.most_memory, before, before + MIB);
}

struct sated_visitor {
    struct algebra_fixture *fixture;
    uint64_t wanted, count;
    bool has_enough;
};

static void count_until_sated(void *context, struct slice member)
{
    (void)member;
    struct sated_visitor *visitor = context;
    visitor->has_enough = ++visitor->count >= visitor->wanted;
}

static void visit_until_sated(struct job *job, void *argument)
{
    struct sated_visitor *visitor = argument;
    struct set_algebra *algebra = fixture_plan(visitor->fixture, SLICE("$1"), job);
    set_algebra_stop_on(algebra, &visitor->has_enough);
    set_algebra_visit(algebra, SET_NO_LIMIT, count_until_sated, visitor);
    set_algebra_free(algebra);
}

static void test_a_visit_ends_when_nobody_wants_the_rest(void **state)
{
    enum {
        SIZE = 100000
    };
    struct algebra_fixture *fixture = *state;
    for (uint32_t i = 0; i < SIZE; i++)
        add_numbered(&fixture->inputs[0], true, i);
    for (uint64_t wanted = 1; wanted <= SIZE / 10; wanted *= 100) {
        struct sated_visitor straight = {fixture, .wanted = wanted}, split = straight;
        visit_until_sated(NULL, &straight);
        run_split_job(2, 10000, visit_until_sated, &split);
        assert_in_range(straight.count, wanted, SIZE / 4);
        assert_in_range(split.count, wanted, SIZE / 4);
    }
}

static void build_in_a_job(struct job *job, void *context)
{
    struct algebra_fixture *fixture = context;
    struct set_algebra *algebra = fixture_plan(fixture, SLICE("$1 ^ $2"), job);
    fixture->rig.value = set_algebra_build(algebra);
    set_algebra_free(algebra);
}

static void compare(const struct value *set, const void *model)
{
    assert_set_matches(set, model);
}

static void test_a_result_built_between_snapshots_is_stored_whole(void **state)
{
    struct algebra_fixture *fixture = *state;
    struct set_model model = {0};
    for (uint32_t i = 0; i < UNIVERSE_SIZE; i++) {
        set_add(&fixture->inputs[0], universe_member(i));
        model.has[i] = i % 3 || !set_add(&fixture->inputs[1], universe_member(i));
    }
    struct job *job = job_create(build_in_a_job, fixture);
    size_t pauses = 0;
    for (; !job_run(job, 0); pauses++)
        heap_destroy(heap_round_trip(&fixture->rig.store, fixture->rig.space.heap));
    job_destroy(job);
    assert_true(pauses > 1);
    value_rig_compare(&fixture->rig, compare, &model);
}

static void test_a_small_result_is_flat(void **state)
{
    struct algebra_fixture *fixture = *state;
    for (uint32_t i = 0; i < 1000; i++)
        for (uint32_t input = 0; input < 4; input++)
            if (input == 0 || i < 511 + input)
                add_numbered(&fixture->inputs[input], input == 3, i);
    add_numbered(&fixture->inputs[0], true, 7);
    static const struct {
        const char *text;
        enum set_encoding encoding;
    } cases[] = {{"$1 & $2", SET_INTSET}, {"$1 & $3", SET_TABLE}, {"$1 & $4", SET_PACKED}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct set_algebra *algebra = fixture_plan(fixture, slice_of_text(cases[i].text), NULL);
        struct value built = set_algebra_build(algebra);
        assert_int_equal(built.encoding, cases[i].encoding);
        value_destroy(&built, NULL);
        set_algebra_free(algebra);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        algebra_test(test_expressions_match_a_model),
        algebra_test(test_expressions_over_small_sets_match_a_model),
        algebra_test(test_inputs_of_every_form_match_a_model),
        algebra_test(test_members_with_one_hash_stay_apart),
        algebra_test(test_work_follows_the_smallest_input_and_the_limit),
        algebra_test(test_thousands_of_inputs_take_no_quadratic_work),
        algebra_test(test_a_result_built_between_snapshots_is_stored_whole),
        algebra_test(test_parts_do_not_each_set_up_thousands_of_inputs),
        algebra_test(test_a_visit_of_skewed_integers_holds_only_a_few_parts),
        algebra_test(test_a_visit_ends_when_nobody_wants_the_rest),
        algebra_test(test_a_large_sorted_set_is_not_copied),
        algebra_test(test_a_threshold_only_asks_its_largest_operands),
        algebra_test(test_a_small_result_is_flat),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
