/* Parses the input as an expression, and as a range of keys. An expression that parses is evaluated, and
 * checked against truth tables. */
#include "base/number.h"
#include "base/require.h"
#include "structures/kernels/kernel_words_internal.h"
#include "tests/fuzz/fuzz.h"
#include "types/set/algebra/set_algebra.h"
#include "types/zset/zset.h"

/* Member m is in input i if bit i of m is set, so a word with a bit for each member is a whole set. The
 * last inputs are sorted sets, in which the score of m is m - 8. */
enum {
    INPUTS = 6,
    PLAIN_INPUTS = 4,
    MEMBERS = 1 << INPUTS,
    LOWEST_SCORE = -8,
    /* More would only slow the fuzzer down. */
    MOST_EVALUATED_LEAVES = 2000,
};

static uint64_t truth_of_input(uint32_t input)
{
    REQUIRE(input < INPUTS);
    uint64_t truth = 0;
    for (uint64_t member = 0; member < MEMBERS; member++)
        truth |= (member >> input & 1) << member;
    return truth;
}

static uint64_t truth_of_scores(struct score_range range)
{
    uint64_t truth = 0;
    for (int member = 0; member < MEMBERS; member++) {
        double score = LOWEST_SCORE + member;
        bool is_above = range.min.is_exclusive ? score > range.min.score : score >= range.min.score;
        bool is_below = range.max.is_exclusive ? score < range.max.score : score <= range.max.score;
        truth |= (uint64_t)(is_above && is_below) << member;
    }
    return truth & truth_of_input(range.input);
}

static uint64_t truth_of_threshold(struct set_term term, const uint64_t *operands)
{
    REQUIRE(term.least >= 1);
    uint64_t truth = 0;
    for (int member = 0; member < MEMBERS; member++) {
        uint64_t count = 0;
        for (size_t i = 0; i < term.operands; i++)
            count += operands[i] >> member & 1;
        truth |= (uint64_t)(count >= term.least) << member;
    }
    return truth;
}

static uint64_t truth_of(struct set_expression expression, struct arena *arena)
{
    uint64_t *stack = arena_allocate(arena, expression.leaf_count * sizeof *stack);
    size_t depth = 0, leaves = 0;
    for (const struct set_term *term = expression.terms; term < expression.terms + expression.count; term++) {
        if (term->kind == TERM_INPUTS) {
            for (uint32_t i = 0; i < term->inputs.count; i++, leaves++)
                stack[depth++] = truth_of_input(term->inputs.first + i);
        } else if (term->kind == TERM_SCORE_RANGE) {
            REQUIRE(term->score_range < expression.score_range_count);
            stack[depth++] = truth_of_scores(expression.score_ranges[term->score_range]);
            leaves++;
        } else {
            REQUIRE(term->operands >= 1 && term->operands <= depth);
            depth -= term->operands - 1;
            if (term->kind == TERM_THRESHOLD)
                stack[depth - 1] = truth_of_threshold(*term, &stack[depth - 1]);
            for (size_t i = 0; term->kind == TERM_OPERATOR && i + 1 < term->operands; i++)
                stack[depth - 1] = COMBINED(term->operation, stack[depth - 1], stack[depth + i]);
        }
    }
    REQUIRE(depth == 1 && leaves == expression.leaf_count && leaves <= SET_EXPRESSION_MAX_LEAVES);
    return stack[0];
}

/* An odd member is a string: its number after a plus sign. */
static void add_member(struct value *set, int64_t number)
{
    uint8_t text[1 + INTEGER_TEXT_SIZE] = "+";
    struct slice digits = integer_format(number, text + 1);
    struct slice member = number % 2 ? slice_of(text, 1 + digits.size) : digits;
    if (set->type == VALUE_SET)
        set_add(set, member);
    else
        zset_set(set, member, (double)(LOWEST_SCORE + number));
}

static void note_member(void *context, struct slice member)
{
    size_t sign = member.data[0] == '+';
    int64_t number;
    REQUIRE(integer_parse(slice_of(member.data + sign, member.size - sign), &number));
    *(uint64_t *)context ^= (uint64_t)1 << number;
}

static void evaluate(struct set_expression expression, uint64_t truth)
{
    struct value_space space = {.limits = DEFAULT_ENCODING_LIMITS};
    value_space_create(&space, heap_create((struct hash_key){{0}}));
    struct value inputs[INPUTS];
    for (size_t i = 0; i < INPUTS; i++) {
        inputs[i] = value_empty(&space, i < PLAIN_INPUTS ? VALUE_SET : VALUE_ZSET);
        for (int64_t member = 0; member < MEMBERS; member++)
            if (member >> i & 1)
                add_member(&inputs[i], member);
    }
    if (!set_algebra_range_of_plain_set(inputs, expression) &&
        expression.leaf_count <= MOST_EVALUATED_LEAVES) {
        struct set_algebra *algebra = set_algebra_plan(&space, inputs, expression, NULL);
        uint64_t met = 0;
        uint64_t count = set_algebra_visit(algebra, SET_NO_LIMIT, note_member, &met);
        REQUIRE(met == truth && count == (uint64_t)__builtin_popcountll(truth));
        set_algebra_free(algebra);
    }
    for (size_t i = 0; i < INPUTS; i++)
        value_destroy(&inputs[i], NULL);
    value_space_destroy(&space);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct set_expression expression;
    struct set_syntax_error error;
    if (set_expression_parse(slice_of(data, size), INPUTS, &arena, &expression, &error))
        evaluate(expression, truth_of(expression, &arena));
    else
        REQUIRE(error.position >= 1 && error.position <= size + 1 && error.message);
    struct input_range range;
    if (input_range_parse(slice_of(data, size), INPUTS, &range, &error))
        REQUIRE(range.count >= 1 && range.first + range.count <= INPUTS);
    else
        REQUIRE(error.position >= 1 && error.position <= size + 1 && error.message);
    arena_free(&arena);
    return 0;
}
