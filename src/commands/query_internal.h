/* What the commands that take an expression share: their first arguments, and the plan. */
#pragma once

#include "commands/call.h"
#include "engine/changes/set_changes.h"
#include "types/set/algebra/queries/set_queries.h"

/* Reads numkeys at `count_at`, and the keys after it. */
MUST_USE bool query_parse_keys(struct call *call, size_t count_at, struct set_query *query);
/* The same with the expression, whose options follow `query->text`. */
MUST_USE bool query_parse(struct call *call, size_t count_at, struct set_query *query);
/* For a word after the keys and the expression that is no option, or one that lacks its values. Returns
 * false. */
bool query_refuse_option(struct call *call, const struct set_query *query, struct slice word);
/* For the "$a..$b" that follows an option of that name. */
MUST_USE bool query_parse_inputs(struct call *call, const struct set_query *query, const char *option,
                                 struct slice text, struct input_range *range);

struct query_plan {
    struct call *call;
    const struct set_query *query;
    struct value *inputs;
    struct set_algebra *algebra; /* the caller's to free */
    size_t score_range_count;
};

/* Reads the keys and plans the query. Like the calls below, it is false if the handler has nothing more to
 * do. */
MUST_USE bool query_plan(struct call *call, const struct set_query *query, struct query_plan *plan);
/* call_defer, for the work of the plan. */
MUST_USE bool query_goes_on(const struct query_plan *plan, uint64_t work);
/* The bytes that an evaluation takes for the sorted sets that it lists. */
uint64_t query_scratch(const struct query_plan *plan);
/* One that defers heavy work, and refuses what takes too much memory. */
struct set_budget query_budget(struct query_plan *plan);
