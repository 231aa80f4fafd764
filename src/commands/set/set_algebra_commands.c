/* The commands that combine sets: by one operator, or by an expression. */
#include "types/set/algebra/set_algebra.h"

#include "base/memory.h"
#include "commands/batch_reply_internal.h"
#include "commands/deadline_options_internal.h"
#include "commands/query_internal.h"
#include "commands/result_size_internal.h"
#include "commands/shuffle_internal.h"
#include "engine/changes/value_changes.h"
#include "types/sample.h"

enum {
    SLIGHT_WORK = HEAVY_WORK / 10,
    /* What the change that gives a deadline takes in the log, besides its key. */
    DEADLINE_LOG_SIZE = 32,
};

enum option {
    TAKES_LIMIT = 1 << 0,
    TAKES_RANDOM = 1 << 1,
    TAKES_APPROX = 1 << 2,
    TAKES_TTL = 1 << 3,
};

struct query_args {
    struct set_query query;
    uint64_t limit;
    bool is_random;
    int64_t deadline_ms; /* of a stored result */
};

static bool parse_options(struct call *call, const struct slice *word, unsigned options,
                          struct query_args *args)
{
    args->limit = SET_NO_LIMIT;
    for (const struct slice *end = call->args + call->count; word < end; word++) {
        if (options & TAKES_APPROX && slice_is(*word, "approx"))
            continue;
        enum deadline_form form;
        if (options & TAKES_TTL && deadline_form_named(*word, &form) && deadline_is_relative(form) &&
            end - word > 1) {
            if (!call_deadline(call, *++word, form, 1, &args->deadline_ms))
                return false;
            options &= ~(unsigned)TAKES_TTL;
            continue;
        }
        bool is_limit = options & TAKES_LIMIT && slice_is(*word, "limit");
        args->is_random = options & TAKES_RANDOM && slice_is(*word, "random");
        if (!(is_limit || args->is_random) || end - word == 1)
            return query_refuse_option(call, &args->query, *word);
        int64_t number;
        if (!call_integer_between(call, *++word, 0, INT64_MAX,
                                  is_limit ? "LIMIT can't be negative" : "RANDOM can't be negative", &number))
            return false;
        args->limit = is_limit && !number ? SET_NO_LIMIT : (uint64_t)number;
        options &= ~(unsigned)(is_limit ? TAKES_RANDOM : TAKES_LIMIT);
    }
    return true;
}

static bool parse_query(struct call *call, size_t count_at, unsigned options, struct query_args *args)
{
    *args = (struct query_args){.deadline_ms = NO_DEADLINE};
    return query_parse(call, count_at, &args->query) &&
           parse_options(call, args->query.text + 1, options, args);
}

static uint64_t largest_member_size(const struct query_plan *plan, uint64_t (*size_of)(const struct value *))
{
    uint64_t largest = 0;
    for (size_t i = 0; i < plan->query->key_count; i++) {
        uint64_t size = size_of(&plan->inputs[i]);
        largest = MAX(largest, size);
        job_spend(plan->call->job, SET_LOOKUP_WORK);
    }
    return largest;
}

/* The result is no larger than its inputs together. Only if that is too much is it counted first. */
static bool afford_result(const struct query_plan *plan, uint64_t work, uint64_t scratch)
{
    struct call *call = plan->call;
    /* Little work makes a small result, and measuring a huge input would then cost more than using it. */
    if (work < SLIGHT_WORK || work < call_memory_left(call).kept / KIB)
        return true;
    uint64_t total = 0;
    for (size_t i = 0; i < plan->query->key_count; i++)
        total += value_rough_footprint(&plan->inputs[i]);
    if (call_can_afford(call, total, scratch + result_parts_scratch(call->job, total)))
        return true;
    uint64_t size =
        set_algebra_count(plan->algebra, SET_NO_LIMIT) * largest_member_size(plan, result_member_size);
    size = MIN(total, size);
    return call_afford(call, size, scratch + result_parts_scratch(call->job, size));
}

enum outcome {
    VISITS,
    COUNTS,
    STORES,
};

/* False if the handler has nothing more to do. */
static bool plan_for(struct call *call, const struct query_args *args, enum outcome outcome,
                     struct query_plan *plan)
{
    if (!query_plan(call, &args->query, plan))
        return false;
    if (outcome != STORES && !args->is_random)
        set_algebra_want(plan->algebra, args->limit);
    uint64_t work = set_algebra_estimate(plan->algebra, outcome == VISITS);
    if (query_goes_on(plan, work)) {
        uint64_t scratch = query_scratch(plan);
        if (call_afford(call, 0, scratch) && (outcome != STORES || afford_result(plan, work, scratch)))
            return true;
    }
    set_algebra_free(plan->algebra);
    return false;
}

static void reply_member(void *context, struct slice member)
{
    struct call *call = context;
    reply_bulk(call->reply, member);
}

static void reply_members(void *call, struct text_batch *batch)
{
    call_reply_batch(call, batch, SET_PASS_WORK);
}

static void reply_all(struct call *call, struct set_algebra *algebra, uint64_t limit)
{
    set_algebra_visit_in_batches(algebra, reply_members);
    /* Counting first costs far less than the reply does, and saves moving a long one in one step. */
    if (call->job) {
        reply_set(call->reply, set_algebra_count(algebra, limit));
        set_algebra_visit(algebra, limit, reply_member, call);
        return;
    }
    size_t mark = reply_mark(call->reply);
    reply_set_at(call->reply, mark, set_algebra_visit(algebra, limit, reply_member, call));
}

static void shuffle_member(void *context, struct slice member)
{
    struct shuffle *shuffle = context;
    reply_bulk(&shuffle->reply, member);
    shuffle_end_item(shuffle);
}

static void reply_sample(struct call *call, struct set_algebra *algebra, uint64_t wanted)
{
    uint64_t size = set_algebra_count(algebra, SET_NO_LIMIT);
    size_t count = MIN(wanted, size);
    if (call_defer(call, count * SET_LOOKUP_WORK) ||
        !call_afford(call, 0, count * (SAMPLE_SIZE_PER_RANK + sizeof(struct shuffle_item))))
        return;
    struct shuffle shuffle;
    shuffle_begin(&shuffle, call, count);
    if (count == size) {
        set_algebra_visit(algebra, count, shuffle_member, &shuffle);
    } else {
        uint64_t *ranks = sample_ranks_ascending(&call->transaction->space->random, size, count, call->job);
        set_algebra_visit_ranks(algebra, ranks, count, shuffle_member, &shuffle);
        memory_free(ranks);
    }
    call->reply->overflowed |= shuffle.reply.overflowed;
    reply_array(call->reply, count);
    if (!call->reply->overflowed)
        shuffle_reply(&shuffle, count);
    shuffle_free(&shuffle);
}

static void answer_members(struct call *call, const struct query_args *args)
{
    struct query_plan plan;
    if (!plan_for(call, args, VISITS, &plan))
        return;
    set_algebra_stop_on(plan.algebra, &call->reply->overflowed);
    (args->is_random ? reply_sample : reply_all)(call, plan.algebra, args->limit);
    set_algebra_free(plan.algebra);
}

static void answer_count(struct call *call, const struct query_args *args)
{
    struct query_plan plan;
    if (!plan_for(call, args, COUNTS, &plan))
        return;
    reply_count(call->reply, set_algebra_count(plan.algebra, args->limit));
    set_algebra_free(plan.algebra);
}

static size_t deadline_log_size(const struct call *call, const struct query_args *args)
{
    return args->deadline_ms == NO_DEADLINE ? 0 : call->args[0].size + DEADLINE_LOG_SIZE;
}

static void answer_store(struct call *call, const struct query_args *args)
{
    struct query_plan plan;
    size_t log_size = deadline_log_size(call, args);
    if (!plan_for(call, args, STORES, &plan))
        return;
    if (!log_size || call_check(call, transaction_reserve(call->transaction, log_size, false)))
        reply_count(call->reply, engine_set_store(call->transaction, call->args[0], &args->query,
                                                  args->deadline_ms, plan.algebra));
    else
        set_algebra_free(plan.algebra);
}

/* False if the handler has nothing more to do. */
static bool draw(const struct query_plan *plan, uint64_t wanted, struct value *winners)
{
    struct call *call = plan->call;
    uint64_t size = set_algebra_count(plan->algebra, SET_NO_LIMIT);
    size_t count = MIN(wanted, size);
    if (call_defer(call, 2 * count * SET_LOOKUP_WORK))
        return false;
    uint64_t bytes = count * largest_member_size(plan, result_text_size);
    if (!call_afford(call, bytes, bytes + count * SAMPLE_SIZE_PER_RANK))
        return false;
    uint64_t *ranks = sample_ranks_ascending(&call->transaction->space->random, size, count, call->job);
    *winners = set_algebra_build_ranks(plan->algebra, ranks, count);
    memory_free(ranks);
    return true;
}

/* A replay could not repeat the draw, so the log gets its winners. */
static void answer_draw(struct call *call, const struct query_args *args)
{
    struct query_plan plan;
    struct value winners;
    transaction_log_no_reads(call->transaction);
    if (!plan_for(call, args, COUNTS, &plan))
        return;
    bool is_drawn = draw(&plan, args->limit, &winners);
    set_algebra_free(plan.algebra);
    if (!is_drawn)
        return;
    uint64_t count = set_count(&winners);
    if (!call_check(
            call, engine_install(call->transaction, call->args[0], &winners, deadline_log_size(call, args))))
        return;
    if (count && args->deadline_ms != NO_DEADLINE)
        call_expire_key(call, call->args[0], args->deadline_ms);
    reply_count(call->reply, count);
}

static void members_of(struct call *call, enum set_operator operation)
{
    answer_members(
        call, &(struct query_args){{call->args, call->count, .operation = operation}, .limit = SET_NO_LIMIT});
}

static void store_of(struct call *call, enum set_operator operation)
{
    answer_store(call,
                 &(struct query_args){.query = {call->args + 1, call->count - 1, .operation = operation}});
}

static void count_of(struct call *call, enum set_operator operation, unsigned options)
{
    struct query_args args = {0};
    if (!query_parse_keys(call, 0, &args.query) ||
        !parse_options(call, args.query.keys + args.query.key_count, options, &args))
        return;
    args.query.operation = operation;
    answer_count(call, &args);
}

static void sinter(struct call *call)
{
    members_of(call, SET_INTERSECTION);
}

static void sunion(struct call *call)
{
    members_of(call, SET_UNION);
}

static void sdiff(struct call *call)
{
    members_of(call, SET_DIFFERENCE);
}

static void sinterstore(struct call *call)
{
    store_of(call, SET_INTERSECTION);
}

static void sunionstore(struct call *call)
{
    store_of(call, SET_UNION);
}

static void sdiffstore(struct call *call)
{
    store_of(call, SET_DIFFERENCE);
}

static void sintercard(struct call *call)
{
    count_of(call, SET_INTERSECTION, TAKES_LIMIT);
}

static void sunioncard(struct call *call)
{
    count_of(call, SET_UNION, TAKES_LIMIT | TAKES_APPROX);
}

static void sdiffcard(struct call *call)
{
    count_of(call, SET_DIFFERENCE, TAKES_LIMIT);
}

static void squery(struct call *call)
{
    struct query_args args;
    if (parse_query(call, 0, TAKES_LIMIT | TAKES_RANDOM, &args))
        answer_members(call, &args);
}

static void squerycard(struct call *call)
{
    struct query_args args;
    if (parse_query(call, 0, TAKES_LIMIT, &args))
        answer_count(call, &args);
}

static void squerystore(struct call *call)
{
    struct query_args args;
    if (parse_query(call, 1, TAKES_RANDOM | TAKES_TTL, &args))
        (args.is_random ? answer_draw : answer_store)(call, &args);
}

static const struct command algebra_commands[] = {
    {"sdiff", "key [key ...]", "Returns the members of the first set that no other has.", AT_LEAST(1), 0,
     ALL_KEYS, .run = sdiff},
    {"sdiffcard", "numkeys key [key ...] [LIMIT limit]", "Counts a difference of sets without building it.",
     AT_LEAST(2), 0, COUNTED_KEYS(0), .run = sdiffcard},
    {"sdiffstore", "destination key [key ...]", "Stores a difference of sets.", AT_LEAST(2),
     WRITES | STORES_FIRST, ALL_KEYS, .run = sdiffstore},
    {"sinter", "key [key ...]", "Returns the members that all the sets have.", AT_LEAST(1), 0, ALL_KEYS,
     .run = sinter},
    {"sintercard", "numkeys key [key ...] [LIMIT limit]",
     "Counts an intersection of sets without building it.", AT_LEAST(2), 0, COUNTED_KEYS(0),
     .run = sintercard},
    {"sinterstore", "destination key [key ...]", "Stores an intersection of sets.", AT_LEAST(2),
     WRITES | STORES_FIRST, ALL_KEYS, .run = sinterstore},
    {"sunion", "key [key ...]", "Returns the members that any of the sets has.", AT_LEAST(1), 0, ALL_KEYS,
     .run = sunion},
    {"sunioncard", "numkeys key [key ...] [APPROX] [LIMIT limit]",
     "Counts a union of sets, always exactly, without building it.", AT_LEAST(2), 0, COUNTED_KEYS(0),
     .run = sunioncard},
    {"sunionstore", "destination key [key ...]", "Stores a union of sets.", AT_LEAST(2),
     WRITES | STORES_FIRST, ALL_KEYS, .run = sunionstore},
    {0},
};

static const struct command query_commands[] = {
    {"squery", "numkeys key [key ...] expression [LIMIT limit|RANDOM count]",
     "Returns the members of an expression over sets, or a uniform sample of them.", AT_LEAST(3), 0,
     COUNTED_KEYS(0), .run = squery},
    {"squerycard", "numkeys key [key ...] expression [LIMIT limit]",
     "Counts the members of an expression over sets.", AT_LEAST(3), 0, COUNTED_KEYS(0), .run = squerycard},
    {"squerystore",
     "destination numkeys key [key ...] expression [RANDOM count] [EX seconds|PX milliseconds]",
     "Stores the members of an expression over sets, or a uniform sample of them.", AT_LEAST(4),
     WRITES | STORES_FIRST, DESTINATION_AND_COUNTED_KEYS, .run = squerystore},
    {0},
};

const struct command_family set_algebra_commands = {"set", algebra_commands};
const struct command_family set_query_commands = {"set", query_commands};
