/* Chooses how to rank a result. There are three ways, and it may try them in turn:
 *
 * 1. Go through a sorted set in order, and ask the plan about each member until enough have passed.
 * 2. Evaluate the plan, and then go on in the same way, asking its segment.
 * 3. Look up the scores of all the segment's members, and keep the best.
 *
 * The first two need a single sorted set, and how soon they end depends on how the result lies among its
 * scores, which nothing tells beforehand. So each goes on only while its rate so far promises an earlier end
 * than the next way does, and for no longer than that would take. */
#include "types/set/set_queries_internal.h"

enum {
    FIRST_STEPS = 2 * PROBE_SIZE,
    /* Of each entry that is kept and sorted. */
    ENTRY_WORK = 16,
};

struct ranker {
    struct set_algebra *algebra;
    struct set_ranking_query query;
    struct set_budget budget;
    struct set_best best;
    struct set_sieve sieve;
    struct set_segment segment;
};

/* The ranks of a sorted set outside which a node has none of its members. */
struct rank_span {
    uint64_t from, to;
};

static struct rank_span span_of(const struct set_node *node, const struct value *zset, struct job *job)
{
    job_spend(job, 1);
    const struct set_leaf *leaf = node->leaf;
    if (leaf)
        return input_identity(leaf->input) == input_identity(zset)
                   ? (struct rank_span){leaf->first_rank, leaf->first_rank + leaf->count}
                   : (struct rank_span){0, zset_count(zset)};
    struct rank_span left = span_of(node->left, zset, job);
    if (node->operation == SET_DIFFERENCE)
        return left;
    struct rank_span right = span_of(node->right, zset, job);
    if (node_is_additive(node))
        return (struct rank_span){MIN(left.from, right.from), MAX(left.to, right.to)};
    return (struct rank_span){MAX(left.from, right.from), MIN(left.to, right.to)};
}

static uint32_t test_plan(struct set_walker *walker, const void *root, struct set_probe *probe)
{
    return probe_node(walker, root, probe, probe_all(probe));
}

/* Of the third way, for a segment of that size. */
static double lookup_work(const struct ranker *ranker, uint64_t members)
{
    const struct set_ranking_query *query = &ranker->query;
    return (double)(sums_work(query->inputs, query->input_count, members, ranker->algebra->walker.job) +
                    MIN(members, ranker->best.limit) * ENTRY_WORK);
}

static bool has_memory_for(const struct ranker *ranker, uint64_t entries)
{
    return budget_allows(ranker->budget, 0, entries * BEST_ENTRY_SIZE);
}

/* How many more members the sieve must test, if that share of them passes. */
static double steps_left(const struct set_sieve *sieve, double share)
{
    double steps = (double)(sieve->limit - sieve->found) / share;
    return MIN(steps, (double)(sieve->count - sieve->tested));
}

/* Tests so many more members, and updates what one costs. */
static bool run_sieve(struct ranker *ranker, double steps, double *member_work)
{
    struct set_sieve *sieve = &ranker->sieve;
    struct set_walker *walker = &ranker->algebra->walker;
    uint64_t spent = walker->spent, tested = sieve->tested;
    if (!budget_allows(ranker->budget, (uint64_t)(steps * *member_work), 0))
        return false;
    sieve_run(ranker->algebra, sieve, MAX((uint64_t)steps, 1));
    *member_work = (double)(walker->spent - spent) / (double)MAX(sieve->tested - tested, 1);
    return true;
}

/* The first way. */
static bool sieve_by_plan(struct ranker *ranker)
{
    struct set_algebra *algebra = ranker->algebra;
    struct set_sieve *sieve = &ranker->sieve;
    uint64_t size = algebra->whole->size, start = algebra->walker.spent;
    double evaluation = (double)segment_work(algebra);
    double member_work = (double)algebra->walker.leaf_count * SET_NODE_WORK, steps = FIRST_STEPS;
    if (steps * member_work > evaluation + lookup_work(ranker, size))
        return true;
    while (run_sieve(ranker, steps, &member_work)) {
        if (sieve_has_ended(sieve))
            return true;
        double share = ((double)sieve->found + 0.5) / (double)sieve->tested;
        double needed = steps_left(sieve, share);
        /* A segment is quicker to ask than a plan, but does not spare the reading. */
        double lookups = lookup_work(ranker, MIN(size, (uint64_t)(share * (double)sieve->count)));
        double other = evaluation + MIN(lookups, needed * member_work / 2);
        if (needed * member_work > other || (double)(algebra->walker.spent - start) > other)
            return true;
        steps = MIN(2 * needed, (double)sieve->tested) + PROBE_SIZE;
    }
    return false;
}

/* The second way. */
static bool sieve_by_segment(struct ranker *ranker)
{
    struct set_sieve *sieve = &ranker->sieve;
    const struct set_walker *walker = &ranker->algebra->walker;
    sieve->test = segment_test;
    sieve->subject = &ranker->segment;
    sieve->limit = MIN(sieve->limit, ranker->segment.count);
    double lookups = lookup_work(ranker, ranker->segment.count), member_work = 0, steps = FIRST_STEPS;
    double share = (double)ranker->segment.count / (double)zset_count(sieve->zset);
    for (uint64_t start = walker->spent; !sieve_has_ended(sieve);) {
        if (!run_sieve(ranker, steps, &member_work))
            return false;
        /* What was expected counts for as much as one member that has passed. */
        double seen = ((double)sieve->found + 1) / ((double)sieve->tested + 1 / share);
        double needed = steps_left(sieve, seen);
        if (needed * member_work > lookups || (double)(walker->spent - start) > lookups)
            break;
        steps = MIN(needed, 3 * (double)sieve->tested) + PROBE_SIZE;
    }
    return true;
}

/* The only input that has members, if it is a sorted set. */
static const struct value *only_sorted_set(const struct set_ranking_query *query, struct job *job)
{
    const struct value *only = NULL;
    for (size_t i = 0; i < query->input_count; i++, job_spend(job, 1)) {
        if (!value_count(&query->inputs[i]))
            continue;
        if (only || query->inputs[i].type != VALUE_ZSET)
            return NULL;
        only = &query->inputs[i];
    }
    return only;
}

static bool rank(struct ranker *ranker)
{
    struct set_algebra *algebra = ranker->algebra;
    struct set_ranking_query query = ranker->query;
    struct set_sieve *sieve = &ranker->sieve;
    const struct value *zset = only_sorted_set(&query, algebra->walker.job);
    if (zset) {
        struct rank_span span = span_of(algebra->whole, zset, algebra->walker.job);
        if (span.from >= span.to || span.to - span.from <= query.offset)
            return true;
        *sieve = (struct set_sieve){zset,        query.direction,         span.from,    span.to - span.from,
                                    test_plan,   algebra->whole,          query.offset, ranker->best.limit,
                                    best_append, .context = &ranker->best};
        if (!has_memory_for(ranker, MIN(sieve->limit, sieve->count) - query.offset) || !sieve_by_plan(ranker))
            return false;
        if (sieve_has_ended(sieve))
            return true;
    }
    if (!segment_make(algebra, ranker->budget, &ranker->segment))
        return false;
    if (ranker->segment.count <= query.offset)
        return true;
    if (zset && !sieve_by_segment(ranker))
        return false;
    if (zset && sieve_has_ended(sieve))
        return true;
    ranker->best.ranking->count = 0;
    uint64_t entries = MIN(ranker->best.limit, ranker->segment.count);
    if (!budget_allows(ranker->budget, entries * ENTRY_WORK, 0) || !has_memory_for(ranker, entries) ||
        !sums_offer(algebra, &ranker->segment, query.inputs, query.input_count, ranker->budget,
                    &ranker->best))
        return false;
    best_finish(&ranker->best, query.offset);
    return true;
}

bool set_algebra_rank(struct set_algebra *algebra, struct set_ranking_query query, struct set_budget budget,
                      struct set_ranking *ranking)
{
    *ranking = (struct set_ranking){0};
    uint64_t size = node_size(algebra->whole);
    if (query.offset >= size || !query.count)
        return true;
    algebra_admit_inputs(algebra, query.inputs, query.input_count);
    struct ranker ranker = {algebra, query, budget,
                            .best = {ranking, .limit = query.offset + MIN(query.count, size - query.offset),
                                     .direction = query.direction, .job = algebra->walker.job}};
    bool is_done = rank(&ranker);
    segment_free(&ranker.segment);
    return is_done;
}
