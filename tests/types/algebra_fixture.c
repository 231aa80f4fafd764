#include "tests/types/algebra_fixture.h"

#include "base/memory.h"
#include "types/zset/zset.h"

#include <math.h>

int algebra_setup(void **state)
{
    struct algebra_fixture *fixture = *state = memory_zeroed(1, sizeof *fixture);
    value_rig_start(&fixture->rig, VALUE_SET);
    for (size_t i = 0; i < MANY; i++)
        fixture->inputs[i] = value_empty(&fixture->rig.space, VALUE_SET);
    return 0;
}

int algebra_teardown(void **state)
{
    struct algebra_fixture *fixture = *state;
    for (size_t i = 0; i < MANY; i++)
        value_destroy(&fixture->inputs[i], NULL);
    value_rig_finish(&fixture->rig);
    arena_free(&fixture->arena);
    memory_free(fixture);
    return 0;
}

struct set_algebra *fixture_plan(struct algebra_fixture *fixture, struct slice text, struct job *job)
{
    struct set_expression expression;
    struct set_syntax_error error;
    assert_true(set_expression_parse(text, MANY, &fixture->arena, &expression, &error));
    assert_null(set_algebra_range_of_plain_set(fixture->inputs, expression));
    return set_algebra_plan(&fixture->rig.space, fixture->inputs, expression, job);
}

/* With many ties, in the order of the universe or against it, or at random with fractions and infinities. */
double fixture_score(const struct algebra_fixture *fixture, size_t index, uint32_t number)
{
    unsigned scoring = fixture->scorings[index];
    if (fixture->inputs[index].type == VALUE_SET)
        return 1;
    if (scoring < 3)
        return scoring == 0 ? number % 7 : scoring == 1 ? number : 0 - (double)(number - number % 3);
    uint64_t draw = hash_word(((uint64_t)number + 1) * (index + 3)) % 2000;
    return draw < 10 ? -INFINITY : draw < 20 ? INFINITY : (double)draw / 10 - 100;
}

static void start_input(struct algebra_fixture *fixture, size_t index, enum value_type type)
{
    value_destroy(&fixture->inputs[index], NULL);
    fixture->inputs[index] = value_empty(&fixture->rig.space, type);
    fixture->models[index] = (struct set_model){0};
    fixture->scorings[index] = (unsigned)random_below(&fixture->rig.random, 4);
}

static void add_member(struct algebra_fixture *fixture, size_t index, uint32_t number)
{
    struct value *input = &fixture->inputs[index];
    fixture->models[index].has[number] = true;
    if (input->type == VALUE_SET)
        set_add(input, universe_member(number));
    else
        zset_set(input, universe_member(number), fixture_score(fixture, index, number));
}

/* Each stretch of the universe gets a density of its own. Small inputs draw on few members, to meet often. */
void fixture_fill(struct algebra_fixture *fixture, size_t index)
{
    static const uint64_t rarities[] = {1, 2, 20, 30, 400, UINT64_MAX};
    struct random *random = &fixture->rig.random;
    start_input(fixture, index, index % 4 == 3 ? VALUE_ZSET : VALUE_SET);
    uint64_t kind = random_below(random, 8);
    uint32_t end = kind == 0   ? 0
                   : kind == 1 ? NAMES
                   : kind == 2 ? ODD_STRINGS
                   : kind == 3 ? HUGE_RUNS
                               : UNIVERSE_SIZE;
    uint32_t step = kind > 2 ? 1 : 300;
    uint64_t rarity = 1 + random_below(random, 12);
    for (uint32_t i = 0; i < end; i += step) {
        if (kind > 2 && (i == 0 || random_below(random, 4000) == 0))
            rarity = rarities[random_below(random, COUNT_OF(rarities))];
        if (random_below(random, rarity) == 0)
            add_member(fixture, index, i);
    }
}

/* From so few members that the inputs often share them. Most rounds have no sorted sets, which a small plan
 * cannot have. */
void fixture_fill_small(struct algebra_fixture *fixture, size_t index, size_t round)
{
    static const uint32_t sections[] = {DENSE_IDS, NAMES, HUGE_RUNS, NAMES - 20, SPARSE_IDS, ODD_STRINGS};
    struct random *random = &fixture->rig.random;
    start_input(fixture, index, index % 4 == 3 && round % 5 == 0 ? VALUE_ZSET : VALUE_SET);
    uint64_t most = random_below(random, 3) ? 32 : random_below(random, 2) ? 3 : 100;
    for (uint64_t left = random_below(random, most); left; left--) {
        size_t section = random_below(random, 200) ? round : random_below(random, COUNT_OF(sections));
        add_member(fixture, index,
                   sections[section % COUNT_OF(sections)] + (uint32_t)random_below(random, 2 * most));
    }
}

bool operator_gives(char symbol, bool left, bool right)
{
    return symbol == '|'   ? left || right
           : symbol == '&' ? left && right
           : symbol == '^' ? left != right
                           : left && !right;
}

static void make_input(struct algebra_fixture *fixture, struct buffer *text, struct set_model *model)
{
    struct random *random = &fixture->rig.random;
    size_t input = random_below(random, INPUTS);
    buffer_printf(text, "$%zu", input + 1);
    *model = fixture->models[input];
    if (fixture->inputs[input].type != VALUE_ZSET || random_below(random, 2))
        return;
    double one = fixture_score(fixture, input, (uint32_t)random_below(random, UNIVERSE_SIZE));
    double other = fixture_score(fixture, input, (uint32_t)random_below(random, UNIVERSE_SIZE));
    double min = random_below(random, 4) ? MIN(one, other) : -INFINITY;
    double max = random_below(random, 4) ? MAX(one, other) : INFINITY;
    bool skips_min = random_below(random, 2), skips_max = random_below(random, 2);
    buffer_printf(text, "[%s%.17g %s%+.17g]", skips_min ? "(" : "", min, skips_max ? "(" : "", max);
    for (uint32_t i = 0; i < UNIVERSE_SIZE; i++) {
        double score = model->has[i] ? fixture_score(fixture, input, i) : NAN;
        model->has[i] = (skips_min ? score > min : score >= min) && (skips_max ? score < max : score <= max);
    }
}

static void make_level(struct algebra_fixture *fixture, unsigned depth, size_t least_level,
                       struct buffer *text, struct set_model *model);

static void count_members(uint8_t *counts, const struct set_model *model)
{
    for (size_t i = 0; i < UNIVERSE_SIZE; i++)
        counts[i] += model->has[i];
}

static void make_function(struct algebra_fixture *fixture, unsigned depth, struct buffer *text,
                          struct set_model *model)
{
    struct random *random = &fixture->rig.random;
    uint8_t counts[UNIVERSE_SIZE] = {0};
    uint64_t kind = random_below(random, 5), least = kind == 0 ? 1 : 1 + random_below(random, 4),
             operands = 0;
    buffer_printf(text, kind == 0 ? "any(" : kind == 1 ? "ALL (" : "atleast(%u,", (unsigned)least);
    for (uint64_t left = 1 + random_below(random, 3); left; left--) {
        size_t first = random_below(random, INPUTS), count = random_below(random, MIN(INPUTS - first, 6) + 1);
        if (count)
            buffer_printf(text, "$%zu..$%zu", first + 1, first + count);
        else
            make_level(fixture, depth - 1, 0, text, model);
        for (size_t i = 0; i < MAX(count, 1); i++, operands++)
            count_members(counts, count ? &fixture->models[first + i] : model);
        buffer_printf(text, left > 1 ? ", " : ")");
    }
    for (size_t i = 0; i < UNIVERSE_SIZE; i++)
        model->has[i] = counts[i] >= (kind == 1 ? operands : least);
}

/* It writes only the parentheses that are needed. */
static void make_level(struct algebra_fixture *fixture, unsigned depth, size_t least_level,
                       struct buffer *text, struct set_model *model)
{
    struct random *random = &fixture->rig.random;
    if (depth == 0 || (least_level && random_below(random, 3) == 0)) {
        make_input(fixture, text, model);
        return;
    }
    size_t level = random_below(random, 5);
    if (level == 4) {
        make_function(fixture, depth, text, model);
        return;
    }
    char symbol = "|^&-"[level];
    buffer_printf(text, "%s", level < least_level ? "(" : "");
    make_level(fixture, depth - 1, level, text, model);
    for (uint64_t more = 1 + random_below(random, 4) / 3 * 2; more; more--) {
        struct set_model operand;
        buffer_printf(text, " %c ", symbol);
        make_level(fixture, depth - 1, level + 1, text, &operand);
        for (size_t i = 0; i < UNIVERSE_SIZE; i++)
            model->has[i] = operator_gives(symbol, model->has[i], operand.has[i]);
    }
    buffer_printf(text, "%s", level < least_level ? ")" : "");
}

void fixture_make_expression(struct algebra_fixture *fixture, struct buffer *text, struct set_model *model)
{
    make_level(fixture, (unsigned)(random_below(&fixture->rig.random, 10) + 2) / 3, 0, text, model);
}
