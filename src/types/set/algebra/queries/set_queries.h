/* Questions about the result of an expression, which other inputs help to answer: how it ranks by their
 * scores, and how much of it each of them has. A plan serves for one such question, and for nothing before
 * it. */
#pragma once

#include "types/set/algebra/set_algebra.h"
#include "types/zset/zset.h"

/* What a question costs shows only as it is answered. So it asks before each step, with that step's work and
 * the bytes that it will take, and gives up if it may not go on. */
struct set_budget {
    bool (*allows)(void *context, uint64_t work, uint64_t size);
    void *context;
};

/* The members from `offset` on, in the order of a sorted set, by the sums of their scores in some inputs. A
 * plain set gives its members 1, and a member that none of the inputs has is left out. */
struct set_ranking_query {
    const struct value *inputs;
    size_t input_count;
    enum zset_direction direction;
    uint64_t offset, count;
};

/* It borrows long members from the inputs and the plan. */
struct set_ranking {
    struct zset_entry *entries;
    size_t count;
    struct arena texts;
};

/* False if the budget has refused, which is also asked about reading the ranking. That is to be freed either
 * way. */
MUST_USE bool set_algebra_rank(struct set_algebra *algebra, struct set_ranking_query query,
                               struct set_budget budget, struct set_ranking *ranking);
void set_ranking_free(struct set_ranking *ranking);

/* Counts the result's members in each facet, and all of them unless `size` is NULL, which may be far quicker.
 * False if the budget has refused. */
MUST_USE bool set_algebra_count_facets(struct set_algebra *algebra, const struct value *facets,
                                       size_t facet_count, struct set_budget budget, uint64_t *size,
                                       uint64_t *counts);
