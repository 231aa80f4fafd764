/* SQUERYFACETS: how many of an expression's members each of some keys has. */
#include "base/radix_sort.h"
#include "base/work.h"
#include "commands/entry_shape_internal.h"
#include "commands/query_internal.h"

struct facet_args {
    struct set_query query;
    struct input_range facets; /* empty until it is given */
    int64_t top;               /* -1 without TOP */
    bool by_jaccard;
};

static bool parse_options(struct call *call, struct facet_args *args)
{
    for (const struct slice *word = args->query.text + 1, *end = call->args + call->count; word < end;
         word++) {
        if (slice_is(*word, "facets") && !args->facets.count && end - word > 1) {
            if (!query_parse_inputs(call, &args->query, "FACETS", *++word, &args->facets))
                return false;
        } else if (slice_is(*word, "top") && end - word > 1) {
            if (!call_integer_between(call, *++word, 0, INT64_MAX, "TOP can't be negative", &args->top))
                return false;
        } else if (slice_is(*word, "jaccard")) {
            args->by_jaccard = true;
        } else {
            return query_refuse_option(call, &args->query, *word);
        }
    }
    if (!args->facets.count)
        return call_refuse(call, "syntax error: FACETS must follow the expression");
    return !args->by_jaccard || args->top >= 0 || call_refuse(call, "syntax error: JACCARD needs TOP");
}

struct facet_counts {
    const struct value *facets;
    uint64_t *counts;
    uint64_t size; /* of the expression's result, for JACCARD only */
};

static double jaccard_index(const struct facet_counts *counts, size_t facet)
{
    uint64_t shared = counts->counts[facet];
    return shared ? (double)shared / (double)(counts->size + value_count(&counts->facets[facet]) - shared)
                  : 0;
}

/* The sort is stable, so equals stay in the order of their keys. */
static void reply_top(struct call *call, const struct facet_args *args, const struct facet_counts *counts)
{
    size_t count = args->facets.count, top = MIN((uint64_t)args->top, count);
    struct sort_item *order = arena_allocate(&call->transaction->arena, count * sizeof *order);
    for (size_t i = 0; i < count; i++, job_spend(call->job, 1))
        order[i] = (struct sort_item){
            ~(args->by_jaccard ? score_key(jaccard_index(counts, i)) : counts->counts[i]), i};
    radix_sort(order, count, call->job);
    bool in_pairs = entry_shape_for(call->reply, true) == SHAPE_PAIRS;
    reply_array(call->reply, in_pairs ? top : 2 * top);
    for (const struct sort_item *item = order; item < order + top; item++) {
        struct slice key = args->query.keys[args->facets.first + item->value];
        if (in_pairs)
            reply_array(call->reply, 2);
        reply_bulk(call->reply, key);
        if (args->by_jaccard)
            reply_double(call->reply, jaccard_index(counts, item->value));
        else
            reply_count(call->reply, counts->counts[item->value]);
        job_spend(call->job, SET_LOOKUP_WORK + work_of_bytes(key.size));
    }
}

static void reply_counts(struct call *call, const uint64_t *counts, size_t count)
{
    reply_array(call->reply, count);
    for (size_t i = 0; i < count; i++, job_spend(call->job, 1))
        reply_count(call->reply, counts[i]);
}

static void squeryfacets(struct call *call)
{
    struct facet_args args = {.top = -1};
    struct query_plan plan;
    if (!query_parse(call, 0, &args.query) || !parse_options(call, &args) ||
        !query_plan(call, &args.query, &plan))
        return;
    struct facet_counts counts = {
        plan.inputs + args.facets.first,
        .counts = arena_allocate(&call->transaction->arena, args.facets.count * sizeof *counts.counts)};
    bool is_counted =
        set_algebra_count_facets(plan.algebra, counts.facets, args.facets.count, query_budget(&plan),
                                 args.by_jaccard ? &counts.size : NULL, counts.counts);
    set_algebra_free(plan.algebra);
    if (is_counted && args.top >= 0)
        reply_top(call, &args, &counts);
    else if (is_counted)
        reply_counts(call, counts.counts, args.facets.count);
}

static const struct command commands[] = {
    {"squeryfacets", "numkeys key [key ...] expression FACETS key-range [TOP count [JACCARD]]",
     "Counts an expression's members in each of some keys, or finds the keys that are most like it.",
     AT_LEAST(5), 0, COUNTED_KEYS(0), .run = squeryfacets},
    {0},
};

const struct command_family set_facet_commands = {"set", commands};
