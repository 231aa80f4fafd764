#include "types/set/set_algebra.h"

#include "base/memory.h"
#include "base/number.h"
#include "structures/hashtable/hashtable.h"
#include "tests/support/key_shapes.h"
#include "tests/support/split_job.h"
#include "tests/types/set_universe.h"
#include "types/sample.h"
#include "types/zset/zset.h"

#include <stdlib.h>

enum {
    INPUTS = 12,
    MANY = 3000,
};

struct fixture {
    struct value_rig rig;
    struct arena arena;
    struct value inputs[MANY];
    struct set_model models[INPUTS];
};

static int setup(void **state)
{
    struct fixture *fixture = *state = memory_zeroed(1, sizeof *fixture);
    value_rig_start(&fixture->rig, VALUE_SET);
    for (size_t i = 0; i < MANY; i++)
        fixture->inputs[i] = value_empty(&fixture->rig.space, VALUE_SET);
    return 0;
}

static int teardown(void **state)
{
    struct fixture *fixture = *state;
    for (size_t i = 0; i < MANY; i++)
        value_destroy(&fixture->inputs[i], NULL);
    value_rig_finish(&fixture->rig);
    arena_free(&fixture->arena);
    memory_free(fixture);
    return 0;
}

static struct set_algebra *plan(struct fixture *fixture, struct slice text, struct job *job)
{
    struct set_expression expression;
    struct set_syntax_error error;
    assert_true(set_expression_parse(text, MANY, &fixture->arena, &expression, &error));
    return set_algebra_plan(&fixture->rig.space, fixture->inputs, expression, job);
}

static uint64_t count_of(struct fixture *fixture, const char *text)
{
    struct set_algebra *algebra = plan(fixture, slice_of_text(text), NULL);
    uint64_t count = set_algebra_count(algebra, SET_NO_LIMIT);
    set_algebra_free(algebra);
    return count;
}

/* Each stretch of the universe gets a density of its own. Small inputs draw on few members, to meet often. */
static void fill_input(struct fixture *fixture, size_t index)
{
    static const uint64_t rarities[] = {1, 2, 20, 30, 400, UINT64_MAX};
    struct random *random = &fixture->rig.random;
    struct value *input = &fixture->inputs[index];
    value_destroy(input, NULL);
    *input = value_empty(&fixture->rig.space, index % 4 == 3 ? VALUE_ZSET : VALUE_SET);
    uint64_t kind = random_below(random, 8);
    uint32_t end = kind == 0 ? 0 : kind == 1 ? NAMES : kind == 2 ? ODD_STRINGS : UNIVERSE_SIZE;
    uint64_t rarity = 1 + random_below(random, 12);
    fixture->models[index] = (struct set_model){0};
    for (uint32_t i = 0; i<end; i += kind> 2 ? 1 : 300) {
        if (kind > 2 && (i == 0 || random_below(random, 4000) == 0))
            rarity = rarities[random_below(random, COUNT_OF(rarities))];
        if (random_below(random, rarity))
            continue;
        fixture->models[index].has[i] = true;
        assert_true(input->type == VALUE_SET ? set_add(input, universe_member(i))
                                             : zset_set(input, universe_member(i), i % 7));
    }
}

static bool apply(char symbol, bool left, bool right)
{
    return symbol == '|'   ? left || right
           : symbol == '&' ? left && right
           : symbol == '^' ? left != right
                           : left && !right;
}

/* Writes a random expression with only the parentheses that it needs, and works out its members. */
static void make_expression(struct fixture *fixture, unsigned depth, size_t least_level, struct buffer *text,
                            struct set_model *model)
{
    struct random *random = &fixture->rig.random;
    if (depth == 0 || (least_level && random_below(random, 3) == 0)) {
        size_t input = random_below(random, INPUTS);
        buffer_printf(text, "$%zu", input + 1);
        *model = fixture->models[input];
        return;
    }
    size_t level = random_below(random, 4);
    char symbol = "|^&-"[level];
    buffer_printf(text, "%s", level < least_level ? "(" : "");
    make_expression(fixture, depth - 1, level, text, model);
    for (uint64_t more = 1 + random_below(random, 4) / 3 * 2; more; more--) {
        struct set_model operand;
        buffer_printf(text, " %c ", symbol);
        make_expression(fixture, depth - 1, level + 1, text, &operand);
        for (size_t i = 0; i < UNIVERSE_SIZE; i++)
            model->has[i] = apply(symbol, model->has[i], operand.has[i]);
    }
    buffer_printf(text, "%s", level < least_level ? ")" : "");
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
    struct fixture *fixture;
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
    struct set_algebra *algebra = plan(outcome->fixture, outcome->text, job);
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
static void check_random_expression(struct fixture *fixture, unsigned workers)
{
    struct random *random = &fixture->rig.random;
    struct buffer text = {0};
    struct set_model model;
    make_expression(fixture, 1 + (unsigned)random_below(random, 3), 0, &text, &model);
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
    struct fixture *fixture = *state;
    for (size_t i = 0; i < INPUTS; i++)
        fill_input(fixture, i);
    for (int64_t round = test_setting("VENN_ROUNDS", SPLIT_ROUNDS(400)); round > 0; round--) {
        fill_input(fixture, random_below(&fixture->rig.random, INPUTS));
        check_random_expression(fixture, WORKERS_FOR(round));
    }
}

/* A few members, mostly of one kind, from so few that the inputs often share them. */
static void fill_small_input(struct fixture *fixture, size_t index, uint32_t first)
{
    static const uint32_t sections[] = {DENSE_IDS, HUGE_RUNS, SPARSE_IDS, NAMES, ODD_STRINGS};
    struct random *random = &fixture->rig.random;
    struct value *input = &fixture->inputs[index];
    value_destroy(input, NULL);
    fixture->models[index] = (struct set_model){0};
    uint64_t most = random_below(random, 3) ? 32 : random_below(random, 2) ? 3 : 100;
    for (uint64_t left = random_below(random, most); left; left--) {
        uint32_t section =
            random_below(random, 200) ? first : sections[random_below(random, COUNT_OF(sections))];
        uint32_t number = section + (uint32_t)random_below(random, 2 * most);
        fixture->models[index].has[number] = true;
        set_add(input, universe_member(number));
    }
}

static void test_expressions_over_small_sets_match_a_model(void **state)
{
    static const uint32_t firsts[] = {DENSE_IDS, NAMES, HUGE_RUNS, NAMES - 20, SPARSE_IDS, ODD_STRINGS};
    struct fixture *fixture = *state;
    for (int64_t round = test_setting("VENN_ROUNDS", SPLIT_ROUNDS(300)); round > 0; round--) {
        for (size_t i = 0; i < INPUTS; i++)
            fill_small_input(fixture, i, firsts[(size_t)round % COUNT_OF(firsts)]);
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
    struct fixture *fixture;
    uint64_t inputs[SHAPED_INPUTS][SHAPED_WORDS];
    struct buffer text;
    uint64_t expected[SHAPED_WORDS];
};

/* Most often a union of many inputs. */
static void add_shaped_operand(struct shaped *shaped, uint64_t *words)
{
    struct random *random = &shaped->fixture->rig.random;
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
    struct set_algebra *algebra = plan(shaped->fixture, buffer_slice(&shaped->text), job);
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
    struct fixture *fixture = shaped->fixture = *state;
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
                result[i] = (apply(symbol, true, true) ? result[i] & operand[i] : 0) |
                            (apply(symbol, true, false) ? result[i] & ~operand[i] : 0) |
                            (apply(symbol, false, true) ? ~result[i] & operand[i] : 0);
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
    struct fixture *fixture = *state;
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
static void assert_cheap(struct fixture *fixture, enum set_operator operation, size_t inputs, uint64_t limit,
                         uint64_t count, uint64_t most_work)
{
    struct set_algebra *algebra = set_algebra_plan(
        &fixture->rig.space, fixture->inputs, set_expression_chain(operation, inputs, &fixture->arena), NULL);
    assert_int_equal(set_algebra_count(algebra, limit), count);
    assert_in_range(set_algebra_spent(algebra), 1, most_work);
    set_algebra_free(algebra);
}

static void test_work_follows_the_smallest_input_and_the_limit(void **state)
{
    struct fixture *fixture = *state;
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
    struct fixture *fixture = *state;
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

struct watch {
    struct fixture *fixture;
    uint64_t count;
    uint64_t spent;
    size_t most_memory;
};

static void count_union_of_all(struct job *job, void *argument)
{
    struct watch *watch = argument;
    struct fixture *fixture = watch->fixture;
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
    struct set_algebra *algebra = plan(watch->fixture, SLICE("$1"), job);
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
    struct fixture *fixture;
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
    struct set_algebra *algebra = plan(visitor->fixture, SLICE("$1"), job);
    set_algebra_stop_on(algebra, &visitor->has_enough);
    set_algebra_visit(algebra, SET_NO_LIMIT, count_until_sated, visitor);
    set_algebra_free(algebra);
}

static void test_a_visit_ends_when_nobody_wants_the_rest(void **state)
{
    enum {
        SIZE = 100000
    };
    struct fixture *fixture = *state;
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
    struct fixture *fixture = context;
    struct set_algebra *algebra = plan(fixture, SLICE("$1 ^ $2"), job);
    fixture->rig.value = set_algebra_build(algebra);
    set_algebra_free(algebra);
}

static void compare(const struct value *set, const void *model)
{
    assert_set_matches(set, model);
}

static void test_a_result_built_between_snapshots_is_stored_whole(void **state)
{
    struct fixture *fixture = *state;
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
    struct fixture *fixture = *state;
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
        struct set_algebra *algebra = plan(fixture, slice_of_text(cases[i].text), NULL);
        struct value built = set_algebra_build(algebra);
        assert_int_equal(built.encoding, cases[i].encoding);
        value_destroy(&built, NULL);
        set_algebra_free(algebra);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_expressions_match_a_model, setup, teardown),
        cmocka_unit_test_setup_teardown(test_expressions_over_small_sets_match_a_model, setup, teardown),
        cmocka_unit_test_setup_teardown(test_inputs_of_every_form_match_a_model, setup, teardown),
        cmocka_unit_test_setup_teardown(test_members_with_one_hash_stay_apart, setup, teardown),
        cmocka_unit_test_setup_teardown(test_work_follows_the_smallest_input_and_the_limit, setup, teardown),
        cmocka_unit_test_setup_teardown(test_thousands_of_inputs_take_no_quadratic_work, setup, teardown),
        cmocka_unit_test_setup_teardown(test_a_result_built_between_snapshots_is_stored_whole, setup,
                                        teardown),
        cmocka_unit_test_setup_teardown(test_parts_do_not_each_set_up_thousands_of_inputs, setup, teardown),
        cmocka_unit_test_setup_teardown(test_a_visit_of_skewed_integers_holds_only_a_few_parts, setup,
                                        teardown),
        cmocka_unit_test_setup_teardown(test_a_visit_ends_when_nobody_wants_the_rest, setup, teardown),
        cmocka_unit_test_setup_teardown(test_a_small_result_is_flat, setup, teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
