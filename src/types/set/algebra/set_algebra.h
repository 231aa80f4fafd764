/* Evaluates an expression over sets and sorted sets, the latter as their members.
 *
 * It goes through the members by their 64-bit keys, a narrow range at a time, so no
 * intermediate result is ever whole. An intersection or difference reads its smallest or first operand,
 * and only asks the others about those members.
 *
 * Heavy work is split among the job's workers by such ranges. No result depends on that, and visitors are
 * always called in the job itself, where they may spend. */
#pragma once

#include "types/set/algebra/set_expression.h"
#include "types/set/set.h"

#define SET_NO_LIMIT UINT64_MAX

struct set_algebra;

/* The first range of scores that is taken from a plain set. Only an expression that gives NULL can be
 * planned. */
const struct score_range *set_algebra_range_of_plain_set(const struct value *inputs,
                                                         struct set_expression expression);
/* The inputs must stay as they are until it is freed. Any number of the calls below may follow, and
 * they report their work to `job`. */
struct set_algebra *set_algebra_plan(struct value_space *space, const struct value *inputs,
                                     struct set_expression expression, struct job *job);
void set_algebra_free(struct set_algebra *algebra);
/* Optional, right after planning: the limit that evaluations will have. */
void set_algebra_want(struct set_algebra *algebra, uint64_t limit);
/* At most so many members of sorted sets are given keys, which takes memory for each. */
uint64_t set_algebra_listed(const struct set_algebra *algebra);

/* In job_spend's units: about the most that one evaluation takes, and what has been spent so far. One that
 * `visits` handles each member, where a count or a build handles whole pages. */
uint64_t set_algebra_estimate(const struct set_algebra *algebra, bool visits);
uint64_t set_algebra_spent(const struct set_algebra *algebra);

/* Both stop at `limit` members, and return how many they met. The integers of plain sets come first, in
 * ascending order. */
uint64_t set_algebra_count(struct set_algebra *algebra, uint64_t limit);
uint64_t set_algebra_visit(struct set_algebra *algebra, uint64_t limit, set_visitor *visit, void *context);
/* Visits the members that have these ascending ranks in an order of its own. A count without a limit must
 * come first.
 */
void set_algebra_visit_ranks(struct set_algebra *algebra, const uint64_t *ranks, size_t count,
                             set_visitor *visit, void *context);
/* set_algebra_visit may then hand members to this visitor instead, with the same context. It spends for them.
 */
void set_algebra_visit_in_batches(struct set_algebra *algebra, set_batch_visitor *visit);
/* Visits end early once the flag is set, as it is when nobody will hear of the rest. */
void set_algebra_stop_on(struct set_algebra *algebra, const bool *flag);
/* The result as an owning value. */
struct value set_algebra_build(struct set_algebra *algebra);
/* The same for the members that set_algebra_visit_ranks would visit. */
struct value set_algebra_build_ranks(struct set_algebra *algebra, const uint64_t *ranks, size_t count);
