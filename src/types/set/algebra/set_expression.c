#include "types/set/algebra/set_expression.h"

#include "base/require.h"
#include "base/score.h"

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
    size_t leaf_count;
    struct score_range *score_ranges;
    size_t score_range_count;
    struct arena *arena;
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

static bool at_letter(const struct parser *parser)
{
    return (current(parser) >= 'a' && current(parser) <= 'z') ||
           (current(parser) >= 'A' && current(parser) <= 'Z');
}

static bool at_space(const struct parser *parser)
{
    return current(parser) == ' ' || (current(parser) >= '\t' && current(parser) <= '\r');
}

/* Returns where the next token begins. */
static size_t skip_space(struct parser *parser)
{
    while (at_space(parser))
        parser->at++;
    return parser->at;
}

/* Skips white space, and then the symbol if it comes next. */
static bool accept(struct parser *parser, int symbol)
{
    skip_space(parser);
    if (current(parser) != symbol)
        return false;
    parser->at++;
    return true;
}

static bool expect(struct parser *parser, int symbol, const char *message)
{
    return accept(parser, symbol) || fail(parser, parser->at, message);
}

/* The same as `accept`, for "..". */
static bool accept_dots(struct parser *parser)
{
    size_t at = skip_space(parser);
    bool found = at + 2 <= parser->text.size && memcmp(parser->text.data + at, "..", 2) == 0;
    parser->at += found ? 2 : 0;
    return found;
}

/* A number that is too large gives UINT32_MAX. */
static uint32_t read_number(struct parser *parser)
{
    uint64_t number = 0;
    for (; at_digit(parser); parser->at++)
        number = MIN(number * 10 + (uint64_t)(current(parser) - '0'), UINT32_MAX);
    return (uint32_t)number;
}

static bool parse_key(struct parser *parser, uint32_t *input)
{
    size_t dollar = skip_space(parser);
    if (!expect(parser, '$', "expected '$'"))
        return false;
    if (!at_digit(parser))
        return fail(parser, parser->at, "expected the number of a key after '$'");
    uint32_t number = read_number(parser);
    *input = number - 1;
    return (number >= 1 && number <= parser->input_count) ||
           fail(parser, dollar, "the number of a key must be between 1 and numkeys");
}

/* What follows the dots of a range. */
static bool parse_last_key(struct parser *parser, struct input_range *range)
{
    size_t dollar = skip_space(parser);
    uint32_t last;
    if (!parse_key(parser, &last))
        return false;
    range->count = last - range->first + 1;
    return last >= range->first || fail(parser, dollar, "a range of keys must not end before it begins");
}

static bool add_leaves(struct parser *parser, size_t at, struct set_term term)
{
    parser->terms[parser->count++] = term;
    parser->leaf_count += term.kind == TERM_INPUTS ? term.inputs.count : 1;
    return parser->leaf_count <= SET_EXPRESSION_MAX_LEAVES ||
           fail(parser, at, "an expression may name at most 65536 keys, counting each key of each range");
}

static void add_operator(struct parser *parser, enum set_operator operation, uint32_t operands)
{
    if (operands > 1)
        parser->terms[parser->count++] =
            (struct set_term){TERM_OPERATOR, (uint8_t)operation, .operands = operands};
}

/* A comma or a parenthesis never belongs here. It ends the score so that the error can point at it. */
static bool at_end_of_score(const struct parser *parser)
{
    int symbol = current(parser);
    return symbol == END_OF_TEXT || symbol == ']' || symbol == ',' || symbol == ')' || at_space(parser);
}

static bool parse_bound(struct parser *parser, struct score_bound *bound)
{
    bound->is_exclusive = accept(parser, '(');
    size_t start = parser->at;
    while (!at_end_of_score(parser))
        parser->at++;
    return (parser->at > start &&
            score_parse_bound(slice_of(parser->text.data + start, parser->at - start), &bound->score)) ||
           fail(parser, start, "expected a score");
}

/* What follows the opening bracket. */
static bool parse_score_range(struct parser *parser, uint32_t input)
{
    if (parser->score_range_count == SET_EXPRESSION_MAX_SCORE_RANGES)
        return fail(parser, parser->at - 1, "an expression may have at most 64 ranges of scores");
    if (!parser->score_ranges)
        parser->score_ranges =
            arena_allocate(parser->arena, SET_EXPRESSION_MAX_SCORE_RANGES * sizeof *parser->score_ranges);
    struct score_range *range = &parser->score_ranges[parser->score_range_count++];
    range->input = input;
    if (!parse_bound(parser, &range->min))
        return false;
    if (accept(parser, ','))
        return fail(parser, parser->at - 1, "expected a space between the two scores, and no comma");
    return parse_bound(parser, &range->max) && expect(parser, ']', "expected ']'");
}

static bool parse_input(struct parser *parser)
{
    size_t dollar = parser->at;
    uint32_t input;
    if (!parse_key(parser, &input))
        return false;
    if (accept_dots(parser))
        return fail(parser, parser->at - 2,
                    "a range of keys must be a whole argument of any, all or atleast");
    if (!accept(parser, '['))
        return add_leaves(parser, dollar, (struct set_term){TERM_INPUTS, .inputs = {input, 1}});
    struct set_term term = {TERM_SCORE_RANGE, .score_range = (uint32_t)parser->score_range_count};
    return parse_score_range(parser, input) && add_leaves(parser, dollar, term);
}

static bool parse_level(struct parser *parser, size_t level);

static bool open_parenthesis(struct parser *parser, const char *message)
{
    return expect(parser, '(', message) &&
           (++parser->nesting <= SET_EXPRESSION_MAX_NESTING ||
            fail(parser, parser->at - 1, "parentheses may be nested at most 32 deep"));
}

static bool close_parenthesis(struct parser *parser, const char *message)
{
    parser->nesting--;
    return expect(parser, ')', message);
}

static bool parse_arguments(struct parser *parser, uint32_t *operands)
{
    bool is_range;
    do {
        size_t start = skip_space(parser);
        struct input_range range = {.count = 1};
        is_range = current(parser) == '$' && parse_key(parser, &range.first) && accept_dots(parser);
        parser->at = is_range ? parser->at : start;
        if (is_range ? !parse_last_key(parser, &range) ||
                           !add_leaves(parser, start, (struct set_term){TERM_INPUTS, .inputs = range})
                     : !parse_level(parser, 0))
            return false;
        *operands += range.count;
    } while (accept(parser, ','));
    return close_parenthesis(parser, is_range ? "expected ',' or ')'" : "expected an operator, ',' or ')'");
}

static bool parse_threshold(struct parser *parser, uint32_t *least)
{
    size_t start = skip_space(parser);
    *least = read_number(parser);
    return *least ? expect(parser, ',', "expected ','")
                  : fail(parser, start, "expected a count of 1 or more");
}

static bool parse_function(struct parser *parser)
{
    size_t start = parser->at;
    while (at_letter(parser))
        parser->at++;
    struct slice name = slice_of(parser->text.data + start, parser->at - start);
    bool is_any = slice_is(name, "any"), is_threshold = slice_is(name, "atleast");
    if (!is_any && !is_threshold && !slice_is(name, "all"))
        return fail(parser, start, "expected '$' or '(', or one of any, all and atleast");
    uint32_t least = 0, operands = 0;
    if (!open_parenthesis(parser, "expected '('") || (is_threshold && !parse_threshold(parser, &least)) ||
        !parse_arguments(parser, &operands))
        return false;
    if (is_threshold)
        parser->terms[parser->count++] =
            (struct set_term){TERM_THRESHOLD, .operands = operands, .least = least};
    else
        add_operator(parser, is_any ? SET_UNION : SET_INTERSECTION, operands);
    return true;
}

static bool parse_operand(struct parser *parser)
{
    skip_space(parser);
    if (current(parser) == '$')
        return parse_input(parser);
    if (current(parser) != '(')
        return parse_function(parser);
    return open_parenthesis(parser, "expected '('") && parse_level(parser, 0) &&
           close_parenthesis(parser, "expected an operator or ')'");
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
    add_operator(parser, levels[level].operation, operands);
    return true;
}

bool set_expression_parse(struct slice text, size_t input_count, struct arena *arena,
                          struct set_expression *expression, struct set_syntax_error *error)
{
    struct parser parser = {.text = text, .input_count = input_count, .arena = arena, .error = error};
    if (text.size > SET_EXPRESSION_MAX_SIZE)
        return fail(&parser, SET_EXPRESSION_MAX_SIZE, "an expression may have at most 65536 bytes");
    /* Each term takes up at least one byte. */
    parser.terms = arena_allocate(arena, text.size * sizeof *parser.terms);
    if (!parse_level(&parser, 0) || !expect(&parser, END_OF_TEXT, "expected an operator or the end"))
        return false;
    *expression = (struct set_expression){parser.terms, parser.count, parser.leaf_count, parser.score_ranges,
                                          parser.score_range_count};
    return true;
}

struct set_expression set_expression_chain(enum set_operator operation, size_t input_count,
                                           struct arena *arena)
{
    REQUIRE(input_count > 0 && input_count <= UINT32_MAX);
    struct set_term *terms = arena_allocate(arena, 2 * sizeof *terms);
    terms[0] = (struct set_term){TERM_INPUTS, .inputs = {0, (uint32_t)input_count}};
    terms[1] = (struct set_term){TERM_OPERATOR, (uint8_t)operation, .operands = (uint32_t)input_count};
    return (struct set_expression){terms, 2, .leaf_count = input_count};
}

bool input_range_parse(struct slice text, size_t input_count, struct input_range *range,
                       struct set_syntax_error *error)
{
    struct parser parser = {.text = text, .input_count = input_count, .error = error};
    range->count = 1;
    if (text.size > SET_EXPRESSION_MAX_SIZE)
        return fail(&parser, SET_EXPRESSION_MAX_SIZE, "it may have at most 65536 bytes");
    if (!parse_key(&parser, &range->first))
        return false;
    if (!accept_dots(&parser))
        return expect(&parser, END_OF_TEXT, "expected '..' or the end");
    return parse_last_key(&parser, range) && expect(&parser, END_OF_TEXT, "expected the end");
}
