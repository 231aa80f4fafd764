/* What the questions of set_queries.h share. */
#pragma once

#include "types/set/algebra/queries/set_queries.h"
#include "types/set/algebra/set_probe_internal.h"

static inline bool budget_allows(struct set_budget budget, uint64_t work, uint64_t size)
{
    return budget.allows(budget.context, work, size);
}

/* set_selection.c. A *selection* is the whole result of a plan, kept as keys in the form that is quickest to
 * test. */

enum {
    /* Flat sets are always asked about a selection of so few members, whose strangers may thus stay packed.
     */
    SELECTION_FEW_MEMBERS = 16
};

struct set_selection {
    uint64_t count;
    uint64_t *keys; /* ascending; NULL in a bitmap, until it is listed */
    /* If its keys are close enough together, a bitmap of `bits` keys from `low` on, in whole buckets. */
    uint64_t *words;
    uint64_t low, bits;
    /* Otherwise, unless they are few, a bit for the hash of each key, which spares most others a search. */
    uint64_t *sketch;
    unsigned sketch_shift;
};

/* Before anything else: makes the plan's keys fit those of further inputs. */
void algebra_admit_inputs(struct set_algebra *algebra, const struct value *inputs, size_t count);
/* About the work of making the selection. */
uint64_t selection_work(const struct set_algebra *algebra);
/* Both are false if the budget has refused. The selection is to be freed either way. */
MUST_USE bool selection_make(struct set_algebra *algebra, struct set_budget budget,
                             struct set_selection *selection);
MUST_USE bool selection_list(struct set_walker *walker, struct set_budget budget,
                             struct set_selection *selection);
void selection_free(struct set_selection *selection);
/* A probe_test whose subject is a selection. */
uint32_t selection_test(struct set_walker *walker, const void *subject, struct set_probe *probe);

/* set_best.c. Keeps the first `limit` entries in a direction, of any number that come in any order. */

struct set_best {
    struct set_ranking *ranking;
    size_t capacity;
    uint64_t limit;
    enum zset_direction direction;
    bool is_full; /* nothing after the entry at `limit` - 1 is needed */
    struct job *job;
};

enum {
    /* For each entry that is wanted, with room for candidates and for sorting, and with texts of a usual
     * size. */
    BEST_ENTRY_SIZE = 4 * sizeof(struct zset_entry) + 128
};

/* The last score that still has a chance. */
double best_bound(const struct set_best *best);
/* A zset_visitor, with the set_best as its context, for entries that come in order, and are all wanted. It
 * copies a short member. */
void best_append(void *context, const struct zset_entry *entry);
void best_offer(struct set_best *best, const struct zset_entry *entry);
/* Leaves the ranking in order, without the first `offset` entries. */
void best_finish(struct set_best *best, uint64_t offset);

/* set_sums.c */

/* About the work of sums_offer for a selection of that size. */
uint64_t sums_work(const struct value *inputs, size_t input_count, uint64_t members, struct job *job);
/* Offers each member of a selection that some input has, with the sum of its scores. */
MUST_USE bool sums_offer(struct set_algebra *algebra, struct set_selection *selection,
                         const struct value *inputs, size_t input_count, struct set_budget budget,
                         struct set_best *best);
