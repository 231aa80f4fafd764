/* ZUNION, ZINTER, ZDIFF and their kin. */
#include "base/score.h"
#include "commands/result_size_internal.h"
#include "commands/zset/zset_reply_internal.h"
#include "engine/changes/zset_changes.h"
#include "types/set/algebra/set_algebra.h"

enum algebra_form {
    FORM_REPLY,
    FORM_STORE,
    FORM_COUNT,
};

struct algebra_request {
    enum algebra_form form;
    struct zset_algebra algebra;
    const struct slice *keys;
    bool with_scores;
    int64_t limit; /* 0: none */
};

static bool parse_weights(struct call *call, const struct slice *weights, struct zset_algebra *algebra)
{
    for (size_t i = 0; i < algebra->count; i++)
        if (!score_parse(weights[i], &algebra->inputs[i].weight))
            return call_refuse(call, "weight value is not a float");
    return true;
}

static bool parse_aggregate(struct call *call, struct slice word, struct zset_algebra *algebra)
{
    static const char *const names[AGGREGATE_LIMIT] = {[AGGREGATE_SUM] = "sum",
                                                       [AGGREGATE_MIN] = "min",
                                                       [AGGREGATE_MAX] = "max",
                                                       [AGGREGATE_COUNT] = "count"};
    for (algebra->aggregate = 0; algebra->aggregate < AGGREGATE_LIMIT; algebra->aggregate++)
        if (slice_is(word, names[algebra->aggregate]))
            return true;
    return call_syntax_error(call);
}

static bool parse_options(struct call *call, size_t at, struct algebra_request *request)
{
    struct zset_algebra *algebra = &request->algebra;
    bool weighted = algebra->operation != ZSET_DIFFERENCE && request->form != FORM_COUNT;
    for (bool valid = true; valid; at++) {
        if (at == call->count)
            return true;
        struct slice word = call->args[at];
        size_t following = call->count - at - 1;
        if (weighted && following >= algebra->count && slice_is(word, "weights")) {
            valid = parse_weights(call, call->args + at + 1, algebra);
            at += algebra->count;
        } else if (weighted && following > 0 && slice_is(word, "aggregate")) {
            valid = parse_aggregate(call, call->args[++at], algebra);
        } else if (request->form == FORM_REPLY && slice_is(word, "withscores")) {
            request->with_scores = true;
        } else if (request->form == FORM_COUNT && following > 0 && slice_is(word, "limit")) {
            valid = call_integer_between(call, call->args[++at], 0, INT64_MAX, "LIMIT can't be negative",
                                         &request->limit);
        } else {
            valid = call_syntax_error(call);
        }
    }
    return false;
}

/* As in Redis, a key of the wrong type is reported before a bad option. */
static bool parse_request(struct call *call, struct algebra_request *request)
{
    size_t keys_at = request->form == FORM_STORE ? 2 : 1;
    int64_t count;
    if (!call_integer(call, call->args[keys_at - 1], &count))
        return false;
    if (count < 1)
        return call_refuse(call, "at least 1 input key is needed for '%s' command", call->command->name);
    if ((uint64_t)count > call->count - keys_at)
        return call_syntax_error(call);
    request->keys = call->args + keys_at;
    return call_check(call, engine_zset_read_inputs(call->transaction, request->keys, (size_t)count,
                                                    &request->algebra)) &&
           parse_options(call, keys_at + (size_t)count, request);
}

static void reply_result(struct call *call, const struct algebra_request *request)
{
    struct zset_draft draft = zset_algebra_run(&request->algebra, call->job);
    enum entry_shape shape = entry_shape_for(call->reply, request->with_scores);
    reply_zset_header(call, draft.count, shape);
    struct text_batch members;
    double scores[TEXT_BATCH];
    for (size_t rank = 0; rank < draft.count && !call->reply->overflowed; rank += members.count) {
        zset_draft_read(&draft, rank, &members, scores);
        reply_zset_batch(call, members.texts, scores, members.count, shape);
    }
    zset_draft_free(&draft);
}

/* Through set algebra, which holds no member for long. */
static uint64_t count_union(struct call *call, const struct zset_algebra *algebra)
{
    struct arena *arena = &call->transaction->arena;
    struct value *inputs = arena_allocate(arena, algebra->count * sizeof *inputs);
    for (size_t i = 0; i < algebra->count; i++)
        inputs[i] = algebra->inputs[i].value;
    struct set_algebra *plan = set_algebra_plan(
        call->transaction->space, inputs, set_expression_chain(SET_UNION, algebra->count, arena), call->job);
    uint64_t count = set_algebra_count(plan, SET_NO_LIMIT);
    set_algebra_free(plan);
    return count;
}

/* The size of the result is bounded by those of the inputs. Only if that is too much is it counted first. */
static bool afford_draft(struct call *call, struct zset_algebra *algebra, bool stores)
{
    enum {
        DRAFT_ENTRY_SIZE = 80,  /* with its share of spare room, of the hash table and of sorting */
        STORED_ENTRY_SIZE = 16, /* besides the member */
    };
    const struct value *driver = &algebra->inputs[0].value;
    uint64_t total = 0, member_size = 0, copies = 0;
    bool unites = algebra->operation == ZSET_UNION, intersects = algebra->operation == ZSET_INTERSECTION;
    bool has_plain_set = false;
    for (size_t i = 0; i < algebra->count; i++) {
        const struct value *input = &algebra->inputs[i].value;
        if (intersects && value_count(input) < value_count(driver))
            driver = input;
        has_plain_set |= input->type == VALUE_SET;
        if (unites) {
            total += value_count(input);
            member_size = MAX(member_size, result_text_size(input));
            copies += result_input_scratch(input);
        }
    }
    if (!unites) {
        total = value_count(driver);
        member_size = result_text_size(driver);
    }
    uint64_t kept = stores ? member_size + (has_plain_set ? STORED_ENTRY_SIZE : 0) : 0;
    uint64_t scratch = DRAFT_ENTRY_SIZE + (has_plain_set ? member_size : 0);
    uint64_t in_parts = result_parts_scratch(
        call->job, total * (sizeof(struct draft_entry) + (has_plain_set ? member_size : 0)));
    algebra->may_use_table = call_can_afford(
        call, total * kept, total * scratch + in_parts + zset_algebra_table_size(algebra, call->job));
    if (algebra->may_use_table || call_can_afford(call, total * kept, total * scratch + in_parts))
        return true;
    uint64_t count = total;
    if (intersects)
        count = zset_intersection_count(algebra, UINT64_MAX, call->job);
    else if (unites && call_has_memory(call, 0, copies))
        count = count_union(call, algebra);
    return call_afford(call, count * kept,
                       count * scratch + in_parts + (intersects ? total * sizeof(struct draft_entry) : 0));
}

/* A count is never refused, as it can do without a table. */
static bool afford(struct call *call, struct algebra_request *request)
{
    struct zset_algebra *algebra = &request->algebra;
    if (request->form != FORM_COUNT)
        return afford_draft(call, algebra, request->form == FORM_STORE);
    algebra->may_use_table = call_has_memory(call, 0, zset_algebra_table_size(algebra, call->job));
    return algebra->may_use_table || call_has_memory(call, 0, 0);
}

static void run_algebra(struct call *call, enum zset_operation operation, enum algebra_form form)
{
    struct algebra_request request = {.form = form, .algebra = {.operation = operation}};
    if (!parse_request(call, &request))
        return;
    uint64_t work = zset_algebra_work(&request.algebra);
    uint64_t limit = request.limit ? (uint64_t)request.limit : UINT64_MAX;
    request.algebra.may_use_table = true;
    if (call_defer(call, work) || (work >= HEAVY_WORK && !afford(call, &request)))
        return;
    if (form == FORM_REPLY)
        reply_result(call, &request);
    else if (form == FORM_STORE)
        reply_count(call->reply,
                    engine_zset_store(call->transaction, call->args[0], &request.algebra, request.keys));
    else
        reply_count(call->reply, zset_intersection_count(&request.algebra, limit, call->job));
}

static void zunion(struct call *call)
{
    run_algebra(call, ZSET_UNION, FORM_REPLY);
}

static void zinter(struct call *call)
{
    run_algebra(call, ZSET_INTERSECTION, FORM_REPLY);
}

static void zdiff(struct call *call)
{
    run_algebra(call, ZSET_DIFFERENCE, FORM_REPLY);
}

static void zunionstore(struct call *call)
{
    run_algebra(call, ZSET_UNION, FORM_STORE);
}

static void zinterstore(struct call *call)
{
    run_algebra(call, ZSET_INTERSECTION, FORM_STORE);
}

static void zdiffstore(struct call *call)
{
    run_algebra(call, ZSET_DIFFERENCE, FORM_STORE);
}

static void zintercard(struct call *call)
{
    run_algebra(call, ZSET_INTERSECTION, FORM_COUNT);
}

#define INPUTS "numkeys key [key ...]"
#define WEIGHTED_INPUTS INPUTS " [WEIGHTS weight [weight ...]] [AGGREGATE SUM|MIN|MAX|COUNT]"

static const struct command commands[] = {
    {"zunion", WEIGHTED_INPUTS " [WITHSCORES]", "Returns the union of sorted sets.", AT_LEAST(2), 0,
     COUNTED_KEYS(0), .run = zunion},
    {"zinter", WEIGHTED_INPUTS " [WITHSCORES]", "Returns the intersection of sorted sets.", AT_LEAST(2), 0,
     COUNTED_KEYS(0), .run = zinter},
    {"zdiff", INPUTS " [WITHSCORES]", "Returns the members of the first sorted set that the others lack.",
     AT_LEAST(2), 0, COUNTED_KEYS(0), .run = zdiff},
    {"zunionstore", "destination " WEIGHTED_INPUTS, "Stores the union of sorted sets under a key.",
     AT_LEAST(3), WRITES | STORES_FIRST, DESTINATION_AND_COUNTED_KEYS, .run = zunionstore},
    {"zinterstore", "destination " WEIGHTED_INPUTS, "Stores the intersection of sorted sets under a key.",
     AT_LEAST(3), WRITES | STORES_FIRST, DESTINATION_AND_COUNTED_KEYS, .run = zinterstore},
    {"zdiffstore", "destination " INPUTS, "Stores the members of the first sorted set that the others lack.",
     AT_LEAST(3), WRITES | STORES_FIRST, DESTINATION_AND_COUNTED_KEYS, .run = zdiffstore},
    {"zintercard", INPUTS " [LIMIT limit]", "Counts the intersection of sorted sets.", AT_LEAST(2), 0,
     COUNTED_KEYS(0), .run = zintercard},
    {0},
};

const struct command_family zset_algebra_commands = {"sorted-set", commands};
