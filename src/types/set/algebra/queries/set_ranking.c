/* Chooses how to rank a result. There are three ways, and it may try them in turn:
 *
 * 1. Go through a sorted set in order, and ask the plan about each member until enough have passed.
 * 2. Evaluate the plan, and then go on in the same way, asking its selection.
 * 3. Look up the scores of all the selection's members, and keep the best.
 *
 * The first two need a single sorted set, and how soon they end depends on how the result lies among its
 * scores, which the sizes only hint at. So each goes on only while its rate so far promises an earlier end
 * than the next way does, and for no longer than that would take. */
#include "types/set/algebra/queries/set_queries_internal.h"

enum {
    /* Of each entry that is kept and sorted. */
    ENTRY_WORK = 16,
    /* A way that promises nothing is still tried for this share of the next one's work. */
    TRIAL_DIVISOR = 32,
    /* From so many members found, their rate tells more than the sizes of the inputs do. */
    TELLING_MEMBERS = 3,
};

/* Guesses of the work for one member, until it has been measured. */
#define INTEGER_WORK 0.3
#define TEXT_WORK 4.0
#define LEAF_WORK 2.0

struct ranker {
    struct set_algebra *algebra;
    struct set_ranking_query query;
    struct set_budget budget;
    struct set_best best;
    struct set_sieve sieve;
    double reading_work; /* for each member of the sieve, with finding its key */
    struct set_selection selection;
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

/* Of the third way, for a selection of that size. */
static double lookup_work(const struct ranker *ranker, uint64_t members)
{
    const struct set_ranking_query *query = &ranker->query;
    return (double)(sums_work(query->inputs, query->input_count, members, ranker->algebra->walker.job) +
                    MIN(members, ranker->best.limit) * ENTRY_WORK);
}

/* The share of a sorted set's members that a node has, if all inputs were drawn from those independently. */
static double share_of(const struct set_node *node, double members, struct job *job)
{
    job_spend(job, 1);
    if (node->leaf)
        return MIN((double)node->size / members, 1);
    double left = share_of(node->left, members, job), right = share_of(node->right, members, job);
    if (node_is_additive(node))
        return left + right - left * right;
    /* Leaves that are as large as the sorted set need not have the same members. */
    return left * (node->operation == SET_INTERSECTION || node->least ? right : MAX(1 - right, 0.1));
}

/* The work of the ways after the one at hand, if that share passes and the sieve has so many steps to go. */
static double later_work(const struct ranker *ranker, double evaluation, double share, double steps)
{
    if (ranker->selection.count)
        return lookup_work(ranker, ranker->selection.count);
    uint64_t members = MIN(ranker->algebra->whole->size, (uint64_t)(share * (double)ranker->sieve.count));
    double lookups = lookup_work(ranker, members);
    return evaluation + MIN(lookups, steps * ranker->reading_work);
}

/* One of the first two ways. False if the budget has refused. */
static bool sieve_while_it_pays(struct ranker *ranker, double expected_share, double member_work)
{
    struct set_sieve *sieve = &ranker->sieve;
    const struct set_walker *walker = &ranker->algebra->walker;
    double evaluation = (double)selection_work(ranker->algebra);
    uint64_t first_work = walker->spent, first_step = sieve->tested;
    while (!sieve_has_ended(sieve)) {
        double found = (double)sieve->found, tested = (double)sieve->tested;
        double share =
            found >= TELLING_MEMBERS ? found / tested : (found + 1) / (tested + 1 / expected_share);
        double steps = MIN(((double)sieve->limit - found) / share, (double)sieve->count - tested);
        double later = later_work(ranker, evaluation, share, steps),
               spent = (double)(walker->spent - first_work);
        if (steps * member_work <= later && spent <= later)
            steps = MIN(steps, 3 * tested + 2 / share) + PROBE_SIZE;
        else
            steps = (later / TRIAL_DIVISOR - spent) / member_work;
        if (steps < PROBE_SIZE)
            break;
        uint64_t entries = MIN(MIN((uint64_t)steps, sieve->limit - sieve->found), ranker->query.count);
        if (!budget_allows(ranker->budget, (uint64_t)(steps * member_work), entries * BEST_ENTRY_SIZE))
            return false;
        sieve_run(ranker->algebra, sieve, (uint64_t)steps);
        member_work = (double)(walker->spent - first_work) / (double)MAX(sieve->tested - first_step, 1);
    }
    return true;
}

static bool sieve_by_plan(struct ranker *ranker)
{
    const struct set_algebra *algebra = ranker->algebra;
    const struct set_sieve *sieve = &ranker->sieve;
    struct text_room room;
    uint64_t key;
    bool has_integers = member_is_integer(zset_at(sieve->zset, sieve->first_rank, &room).member, &key);
    ranker->reading_work = has_integers ? INTEGER_WORK : TEXT_WORK + (double)zset_work(sieve->zset, 1);
    double members = (double)zset_count(sieve->zset);
    double share = share_of(algebra->whole, members, algebra->walker.job) * members / (double)sieve->count;
    return sieve_while_it_pays(ranker, MIN(MAX(share, 1 / members), 1),
                               ranker->reading_work + (double)algebra->walker.leaf_count * LEAF_WORK);
}

static bool sieve_by_selection(struct ranker *ranker)
{
    struct set_sieve *sieve = &ranker->sieve;
    sieve->test = selection_test;
    sieve->subject = &ranker->selection;
    sieve->limit = MIN(sieve->limit, ranker->selection.count);
    return sieve_while_it_pays(ranker, MIN((double)ranker->selection.count / (double)sieve->count, 1),
                               ranker->reading_work);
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
        *sieve = (struct set_sieve){.zset = zset,
                                    .direction = query.direction,
                                    .first_rank = span.from,
                                    .count = span.to - span.from,
                                    .test = test_plan,
                                    .subject = algebra->whole,
                                    .offset = query.offset,
                                    .limit = ranker->best.limit,
                                    .visit = best_append,
                                    .context = &ranker->best};
        if (!sieve_by_plan(ranker))
            return false;
        if (sieve_has_ended(sieve))
            return true;
    }
    /* Lookups are sure to follow, and a refusal then would waste the selection. */
    if (!zset &&
        !budget_allows(ranker->budget,
                       selection_work(algebra) + (uint64_t)lookup_work(ranker, algebra->whole->size), 0))
        return false;
    if (!selection_make(algebra, ranker->budget, &ranker->selection))
        return false;
    if (ranker->selection.count <= query.offset)
        return true;
    if (zset && !sieve_by_selection(ranker))
        return false;
    if (zset && sieve_has_ended(sieve))
        return true;
    ranker->best.ranking->count = 0;
    uint64_t entries = MIN(ranker->best.limit, ranker->selection.count);
    if (!budget_allows(ranker->budget, entries * ENTRY_WORK, entries * BEST_ENTRY_SIZE) ||
        !sums_offer(algebra, &ranker->selection, query.inputs, query.input_count, ranker->budget,
                    &ranker->best))
        return false;
    best_finish(&ranker->best, query.offset);
    return true;
}

bool set_algebra_rank(struct set_algebra *algebra, struct set_ranking_query query, struct set_budget budget,
                      struct set_ranking *ranking)
{
    *ranking = (struct set_ranking){0};
    algebra_narrow(algebra, query.inputs, query.input_count);
    uint64_t size = node_size(algebra->whole);
    if (query.offset >= size || !query.count)
        return true;
    algebra_admit_inputs(algebra, query.inputs, query.input_count);
    struct ranker ranker = {algebra, query, budget,
                            .best = {ranking, .limit = query.offset + MIN(query.count, size - query.offset),
                                     .direction = query.direction, .job = algebra->walker.job}};
    bool is_done = rank(&ranker);
    selection_free(&ranker.selection);
    uint64_t reply_work = 0;
    for (size_t i = 0; is_done && i < ranking->count; i++, job_spend(algebra->walker.job, 1))
        reply_work += SET_PASS_WORK + work_of_bytes(ranking->entries[i].member.size);
    return is_done && budget_allows(budget, reply_work, 0);
}
