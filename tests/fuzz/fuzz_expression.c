/* Parses the input as an expression. One that parses is evaluated, and checked against truth tables. */
#include "base/number.h"
#include "base/require.h"
#include "structures/kernels/kernel_words_internal.h"
#include "tests/fuzz/fuzz.h"
#include "types/set/set_algebra.h"

/* Member m is in input i if bit i of m is set, so a word with a bit for each member is a whole set. */
enum {
    INPUTS = 6,
    MEMBERS = 1 << INPUTS,
};

static uint64_t truth_of_input(uint32_t input)
{
    REQUIRE(input < INPUTS);
    uint64_t truth = 0;
    for (uint64_t member = 0; member < MEMBERS; member++)
        truth |= (member >> input & 1) << member;
    return truth;
}

static uint64_t truth_of(struct set_expression expression, struct arena *arena)
{
    uint64_t *stack = arena_allocate(arena, expression.count * sizeof *stack);
    size_t depth = 0;
    for (const struct set_term *term = expression.terms; term < expression.terms + expression.count; term++) {
        if (term->is_input) {
            stack[depth++] = truth_of_input(term->number);
            continue;
        }
        REQUIRE(term->number >= 2 && term->number <= depth);
        depth -= term->number - 1;
        for (size_t i = 0; i + 1 < term->number; i++)
            stack[depth - 1] = COMBINED(term->operation, stack[depth - 1], stack[depth + i]);
    }
    REQUIRE(depth == 1);
    return stack[0];
}

/* An odd member is a string: its number after a plus sign. */
static void add_member(struct value *set, int64_t number)
{
    uint8_t text[1 + INTEGER_TEXT_SIZE] = "+";
    struct slice digits = integer_format(number, text + 1);
    set_add(set, number % 2 ? slice_of(text, 1 + digits.size) : digits);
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
        inputs[i] = value_empty(&space, VALUE_SET);
        for (int64_t member = 0; member < MEMBERS; member++)
            if (member >> i & 1)
                add_member(&inputs[i], member);
    }
    struct set_algebra *algebra = set_algebra_plan(&space, inputs, expression, NULL);
    uint64_t met = 0;
    uint64_t count = set_algebra_visit(algebra, SET_NO_LIMIT, note_member, &met);
    REQUIRE(met == truth && count == (uint64_t)__builtin_popcountll(truth));
    set_algebra_free(algebra);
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
    arena_free(&arena);
    return 0;
}
