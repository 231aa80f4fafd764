/* ZQUERY: one page of an expression's members, in the order of their scores. */
#include "commands/query_internal.h"
#include "commands/zset/zset_reply_internal.h"

struct ranking_args {
    struct set_query query;
    struct input_range by; /* empty until it is given */
    enum zset_direction direction;
    int64_t offset, count;
    bool with_scores;
};

static bool parse_options(struct call *call, struct ranking_args *args)
{
    for (const struct slice *word = args->query.text + 1, *end = call->args + call->count; word < end;
         word++) {
        if (slice_is(*word, "by") && !args->by.count && end - word > 1) {
            if (!query_parse_inputs(call, &args->query, "BY", *++word, &args->by))
                return false;
        } else if (slice_is(*word, "limit") && end - word > 2) {
            if (!call_integer(call, word[1], &args->offset) || !call_integer(call, word[2], &args->count))
                return false;
            word += 2;
        } else if (slice_is(*word, "rev")) {
            args->direction = ZSET_DESCENDING;
        } else if (slice_is(*word, "withscores")) {
            args->with_scores = true;
        } else {
            return query_refuse_option(call, &args->query, *word);
        }
    }
    return args->by.count || call_refuse(call, "syntax error: BY must follow the expression");
}

static void zquery(struct call *call)
{
    struct ranking_args args = {.count = -1};
    struct query_plan plan;
    if (!query_parse(call, 0, &args.query) || !parse_options(call, &args) ||
        !query_plan(call, &args.query, &plan))
        return;
    /* As unsigned numbers, a negative offset skips everything and a negative count takes everything. */
    struct set_ranking_query query = {plan.inputs + args.by.first, args.by.count, args.direction,
                                      (uint64_t)args.offset, (uint64_t)args.count};
    struct set_ranking ranking;
    if (set_algebra_rank(plan.algebra, query, query_budget(&plan), &ranking)) {
        enum entry_shape shape = entry_shape_for(call->reply, args.with_scores);
        reply_zset_header(call, ranking.count, shape);
        for (size_t i = 0; i < ranking.count && !call->reply->overflowed; i++)
            reply_zset_entry(call, ranking.entries[i], shape);
    }
    set_ranking_free(&ranking);
    set_algebra_free(plan.algebra);
}

static const struct command commands[] = {
    {"zquery", "numkeys key [key ...] expression BY key-range [REV] [LIMIT offset count] [WITHSCORES]",
     "Returns a page of an expression's members, ranked by their scores in some of the keys.", AT_LEAST(5), 0,
     COUNTED_KEYS(0), .run = zquery},
    {0},
};

const struct command_family zset_query_commands = {"sorted-set", commands};
