/* What becomes of the blocks of a result: a count, visits, or a new set. */
#include "types/set/set_algebra.h"

#include "types/set/set_algebra_internal.h"
#include "types/set/set_internal.h"

enum {
    PAGE_WORK = 32,
};

struct tour {
    uint64_t passed; /* members of earlier blocks */
    uint64_t limit;
    const uint64_t *ranks; /* those still wanted; NULL for all */
    set_visitor *visit;
    void *context;
};

static bool count_block(struct set_algebra *algebra, void *context, const struct set_block *block)
{
    (void)algebra;
    struct tour *tour = context;
    tour->passed += MIN(block->count, tour->limit - tour->passed);
    return tour->passed < tour->limit;
}

uint64_t set_algebra_count(struct set_algebra *algebra, uint64_t limit)
{
    struct tour tour = {.limit = limit};
    algebra_walk(algebra, count_block, &tour);
    return tour.passed;
}

static bool visit_block(struct set_algebra *algebra, void *context, const struct set_block *block)
{
    struct tour *tour = context;
    uint64_t end = MIN(tour->passed + block->count, tour->limit);
    uint64_t rank = tour->ranks ? *tour->ranks : tour->passed;
    struct set_block array = rank < end ? block_to_array(algebra, block_share(block)) : (struct set_block){0};
    while (rank < end) {
        struct set_entry entry;
        block_member(algebra, &array, rank - tour->passed, &entry);
        tour->visit(tour->context, entry.member);
        algebra_spend(algebra, SET_PASS_WORK + work_of_bytes(entry.member.size));
        /* The last rank that is wanted is the one before the limit. */
        rank = tour->ranks && rank + 1 < tour->limit ? *++tour->ranks : rank + 1;
    }
    scratch_release(algebra, array.scratch);
    return count_block(algebra, tour, block);
}

uint64_t set_algebra_visit(struct set_algebra *algebra, uint64_t limit, set_visitor *visit, void *context)
{
    struct tour tour = {.limit = limit, .visit = visit, .context = context};
    algebra_walk(algebra, visit_block, &tour);
    return tour.passed;
}

void set_algebra_visit_ranks(struct set_algebra *algebra, const uint64_t *ranks, size_t count,
                             set_visitor *visit, void *context)
{
    if (count)
        algebra_walk(algebra, visit_block, &(struct tour){0, ranks[count - 1] + 1, ranks, visit, context});
}

struct builders {
    struct set_table *table;
    struct integers_builder integers;
    struct hashtable_builder *strings; /* NULL until there is one */
};

static void build_strings(struct set_algebra *algebra, struct hashtable_builder *builder,
                          const struct set_block *block)
{
    /* Long strings go one at a time, so that the job may pause between them. */
    uint64_t picks[64];
    size_t batch = algebra->has_long_strings ? 1 : COUNT_OF(picks);
    for (size_t from = 0; from < block->count; from += batch) {
        size_t count = MIN(block->count - from, batch);
        for (size_t i = 0; !block->items && i < count; i++)
            picks[i] = block->first + from + i;
        hashtable_builder_add_picks(builder, algebra->layouts, block->items ? block->items + from : picks,
                                    count);
        algebra_spend(algebra, reference_weight(algebra, block_item(block, from)));
    }
}

static bool build_block(struct set_algebra *algebra, void *context, const struct set_block *block)
{
    struct builders *builders = context;
    if (block->is_bitmap) {
        integers_builder_add_bitmap(&builders->integers, block->first, block->items, block->count);
    } else if (!block->hashes) {
        integers_builder_add(&builders->integers, block->items, block->count);
    } else {
        if (!builders->strings)
            builders->strings = hashtable_build(&builders->table->strings);
        build_strings(algebra, builders->strings, block);
    }
    algebra_spend(algebra, block->is_bitmap ? PAGE_WORK : block->count);
    return true;
}

struct value set_algebra_build(struct set_algebra *algebra)
{
    struct builders builders;
    builders.table = set_table_create(algebra->space->heap);
    builders.strings = NULL;
    integers_build(&builders.integers, &builders.table->integers);
    algebra_walk(algebra, build_block, &builders);
    integers_builder_finish(&builders.integers);
    if (builders.strings)
        hashtable_builder_finish(builders.strings);
    return set_from_table(algebra->space, builders.table);
}
