#include "commands/query_internal.h"

#include "commands/result_size_internal.h"

enum {
    /* What a job takes to set up and to end for each input. Work is only heavy if it outweighs that. */
    VIEW_WORK = 80,
    /* What a plan takes for each use of a key. */
    LEAF_SIZE = 512,
    SLIGHT_STEP_WORK = HEAVY_WORK / 8,
};

bool query_parse_keys(struct call *call, size_t count_at, struct set_query *query)
{
    int64_t count;
    if (!call_integer_between(call, call->args[count_at], 1, INT64_MAX, "numkeys should be greater than 0",
                              &count))
        return false;
    if ((uint64_t)count >= call->count - count_at) {
        call_refuse(call, "Number of keys can't be greater than number of args");
        return false;
    }
    *query = (struct set_query){.keys = call->args + count_at + 1, .key_count = (size_t)count};
    return true;
}

bool query_parse(struct call *call, size_t count_at, struct set_query *query)
{
    if (!query_parse_keys(call, count_at, query))
        return false;
    query->text = query->keys + query->key_count;
    return query->text < call->args + call->count ||
           call_refuse(call, "syntax error: an expression must follow the keys");
}

/* Every expression has a dollar sign. A word without one has most likely got its place by a wrong numkeys. */
bool query_refuse_option(struct call *call, const struct set_query *query, struct slice word)
{
    if (!query->text)
        return call_syntax_error(call);
    if (query->text->size && memchr(query->text->data, '$', query->text->size))
        return call_refuse(call, "syntax error at '%.*s'", SHOWN_WORD(word));
    return call_refuse(call, "syntax error: numkeys is %zu, which makes '%.*s' the expression",
                       query->key_count, SHOWN_WORD(*query->text));
}

static bool refuse_syntax(struct call *call, const char *place, struct set_syntax_error error)
{
    call_refuse(call, "syntax error in %s at position %zu: %s", place, error.position, error.message);
    return false;
}

bool query_parse_inputs(struct call *call, const struct set_query *query, const char *option,
                        struct slice text, struct input_range *range)
{
    struct set_syntax_error error;
    return input_range_parse(text, query->key_count, range, &error) || refuse_syntax(call, option, error);
}

static bool parse_expression(struct call *call, const struct set_query *query,
                             struct set_expression *expression)
{
    struct arena *arena = &call->transaction->arena;
    if (!query->text) {
        *expression = set_expression_chain(query->operation, query->key_count, arena);
        return true;
    }
    struct set_syntax_error error;
    if (!set_expression_parse(*query->text, query->key_count, arena, expression, &error))
        return refuse_syntax(call, "the expression", error);
    return !call_defer(call, expression->leaf_count * SET_LOOKUP_WORK) &&
           (expression->leaf_count <= query->key_count ||
            call_afford(call, 0, expression->leaf_count * LEAF_SIZE));
}

static bool check_score_ranges(struct call *call, const struct set_query *query, const struct value *inputs,
                               struct set_expression expression)
{
    const struct score_range *range = set_algebra_range_of_plain_set(inputs, expression);
    if (range)
        reply_error(call->reply,
                    "WRONGTYPE a range of scores needs a sorted set, but $%u ('%.*s') is a plain set",
                    range->input + 1, SHOWN_WORD(query->keys[range->input]));
    return !range;
}

bool query_plan(struct call *call, const struct set_query *query, struct query_plan *plan)
{
    struct set_expression expression;
    struct value *inputs;
    size_t operands = query->key_count + (query->text ? query->text->size : 0);
    if (call_defer(call, operands * SET_LOOKUP_WORK) || !parse_expression(call, query, &expression) ||
        !call_check(call, transaction_read_query(call->transaction, query, &inputs)) ||
        !check_score_ranges(call, query, inputs, expression))
        return false;
    *plan = (struct query_plan){call, query, inputs,
                                set_algebra_plan(call->transaction->space, inputs, expression, call->job),
                                expression.score_range_count};
    return true;
}

bool query_goes_on(const struct query_plan *plan, uint64_t work)
{
    return !call_defer(plan->call, work - MIN(work, plan->query->key_count * VIEW_WORK));
}

/* A sorted set is listed once as a whole, however often it is named, and once for each range of scores. */
uint64_t query_scratch(const struct query_plan *plan)
{
    uint64_t listed = set_algebra_listed(plan->algebra), members = 0, scratch = 0;
    for (size_t i = 0; listed && i < plan->query->key_count; i++) {
        members += plan->inputs[i].type == VALUE_ZSET ? value_count(&plan->inputs[i]) : 0;
        scratch += result_input_scratch(&plan->inputs[i]);
    }
    return members ? MIN(listed, members * (1 + plan->score_range_count)) * (scratch / members) : 0;
}

/* A job would begin again from the top, so a slight step is not deferred merely for what came before it. */
static bool allows(void *context, uint64_t work, uint64_t size)
{
    const struct query_plan *plan = context;
    uint64_t spent = set_algebra_spent(plan->algebra);
    return query_goes_on(plan, work + (work < SLIGHT_STEP_WORK ? spent / 2 : spent)) &&
           (!size || call_afford(plan->call, 0, size));
}

struct set_budget query_budget(struct query_plan *plan)
{
    return (struct set_budget){allows, plan};
}
