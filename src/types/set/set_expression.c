#include "types/set/set_expression.h"

#include "base/require.h"

enum {
    END_OF_TEXT = -1
};

/* From the loosest to the tightest. */
static const struct {
    char symbol;
    enum set_operator operation;
} levels[] = {
    {'|', SET_UNION},
    {'^', SET_SYMMETRIC_DIFFERENCE},
    {'&', SET_INTERSECTION},
    {'-', SET_DIFFERENCE},
};

struct parser {
    struct slice text;
    size_t at;
    size_t input_count;
    size_t nesting;
    struct set_term *terms;
    size_t count;
    struct set_syntax_error *error;
};

static bool fail(const struct parser *parser, size_t at, const char *message)
{
    *parser->error = (struct set_syntax_error){at + 1, message};
    return false;
}

static int current(const struct parser *parser)
{
    return parser->at < parser->text.size ? parser->text.data[parser->at] : END_OF_TEXT;
}

static bool at_digit(const struct parser *parser)
{
    return current(parser) >= '0' && current(parser) <= '9';
}

/* Skips white space, and then the symbol if it comes next. */
static bool accept(struct parser *parser, int symbol)
{
    while (current(parser) == ' ' || (current(parser) >= '\t' && current(parser) <= '\r'))
        parser->at++;
    if (current(parser) != symbol)
        return false;
    parser->at++;
    return true;
}

static bool parse_input(struct parser *parser)
{
    size_t dollar = parser->at - 1;
    if (!at_digit(parser))
        return fail(parser, parser->at, "expected the number of a key after '$'");
    size_t number = 0;
    for (; at_digit(parser) && number <= parser->input_count; parser->at++)
        number = number * 10 + (size_t)(current(parser) - '0');
    if (number < 1 || number > parser->input_count)
        return fail(parser, dollar, "the number of a key must be between 1 and numkeys");
    parser->terms[parser->count++] = (struct set_term){.number = (uint32_t)(number - 1), .is_input = true};
    return true;
}

static bool parse_level(struct parser *parser, size_t level);

static bool parse_operand(struct parser *parser)
{
    if (accept(parser, '$'))
        return parse_input(parser);
    if (!accept(parser, '('))
        return fail(parser, parser->at, "expected '$' or '('");
    if (++parser->nesting > SET_EXPRESSION_MAX_NESTING)
        return fail(parser, parser->at - 1, "parentheses may be nested at most 32 deep");
    if (!parse_level(parser, 0))
        return false;
    parser->nesting--;
    return accept(parser, ')') || fail(parser, parser->at, "expected an operator or ')'");
}

static bool parse_level(struct parser *parser, size_t level)
{
    if (level == COUNT_OF(levels))
        return parse_operand(parser);
    uint32_t operands = 0;
    do {
        if (!parse_level(parser, level + 1))
            return false;
        operands++;
    } while (accept(parser, levels[level].symbol));
    if (operands > 1)
        parser->terms[parser->count++] =
            (struct set_term){.number = operands, .operation = (uint8_t)levels[level].operation};
    return true;
}

bool set_expression_parse(struct slice text, size_t input_count, struct arena *arena,
                          struct set_expression *expression, struct set_syntax_error *error)
{
    struct parser parser = {.text = text, .input_count = input_count, .error = error};
    if (text.size > SET_EXPRESSION_MAX_SIZE)
        return fail(&parser, SET_EXPRESSION_MAX_SIZE, "an expression may have at most 65536 bytes");
    /* Each term takes up at least one byte. */
    parser.terms = arena_allocate(arena, text.size * sizeof *parser.terms);
    if (!parse_level(&parser, 0))
        return false;
    if (!accept(&parser, END_OF_TEXT))
        return fail(&parser, parser.at, "expected an operator or the end");
    *expression = (struct set_expression){parser.terms, parser.count};
    return true;
}

struct set_expression set_expression_chain(enum set_operator operation, size_t input_count,
                                           struct arena *arena)
{
    REQUIRE(input_count > 0 && input_count <= UINT32_MAX);
    struct set_term *terms = arena_allocate(arena, (input_count + 1) * sizeof *terms);
    for (size_t i = 0; i < input_count; i++)
        terms[i] = (struct set_term){.number = (uint32_t)i, .is_input = true};
    terms[input_count] = (struct set_term){.number = (uint32_t)input_count, .operation = (uint8_t)operation};
    return (struct set_expression){terms, input_count + 1};
}
