/* What becomes of the blocks of a result: a count, visits, or a new set. Each has one sink. In the job itself
 * that reaches the visitor or the heap, and in a part it fills a buffer that the job then empties. */
#include "types/set/set_algebra.h"

#include "base/memory.h"
#include "types/set/set_algebra_internal.h"
#include "types/set/set_internal.h"

enum {
    PAGE_WORK = 32,
    BITMAP_IMAGE_WORK = 400, /* it fills fresh memory, and a part should break off before that is much */
    /* In a part's output, a member follows its size. A long one stays in its input, and a slice follows this.
     */
    LONG_MEMBER = UINT8_MAX,
};

void set_algebra_stop_on(struct set_algebra *algebra, const bool *flag)
{
    algebra->stops = flag;
}

static bool goes_on(const struct set_tour *tour)
{
    return tour->passed < tour->limit && !(tour->stops && *tour->stops);
}

/* Returns whether the tour goes on. */
static bool pass(struct set_tour *tour, uint64_t count)
{
    tour->passed += MIN(count, tour->limit - tour->passed);
    return goes_on(tour);
}

/* No part can have to give more than the whole still lacks. */
static void limit_parts(struct set_parts parts, const struct set_tour *whole)
{
    for (size_t i = 0; i < parts.count; i++)
        parts.items[i].tour.limit = whole->limit - whole->passed;
}

static bool count_block(struct set_walker *walker, void *context, const struct set_block *block)
{
    (void)walker;
    return pass(context, block->count);
}

static void count_part(struct set_walker *walker, void *context, struct set_part *part)
{
    (void)context;
    walker_walk(walker, &part->rest, UINT64_MAX, count_block, &part->tour);
}

static bool collect_count(void *context, struct set_part *part, struct job *job)
{
    (void)job;
    uint64_t count = part->tour.passed;
    part->tour.passed = 0;
    return pass(context, count);
}

uint64_t set_algebra_count(struct set_algebra *algebra, uint64_t limit)
{
    struct set_tour tour = {.limit = limit};
    bool limited = limit != SET_NO_LIMIT;
    struct set_parts parts =
        algebra_walk_or_cut(algebra, (struct set_walk){count_block, &tour, .tour = &tour});
    limit_parts(parts, &tour);
    algebra_split(algebra, parts, count_part, limited ? collect_count : NULL, &tour);
    if (limited || !parts.count) {
        memory_free(parts.items);
        return tour.passed;
    }
    parts.items[0].tour.passed = tour.passed;
    for (size_t i = 1; i < parts.count; i++)
        tour.passed += parts.items[i].tour.passed;
    memory_free(algebra->counted.items);
    algebra->counted = parts;
    return tour.passed;
}

static size_t visit_work(struct slice member)
{
    return SET_PASS_WORK + work_of_bytes(member.size);
}

static bool visit_block(struct set_walker *walker, void *context, const struct set_block *block)
{
    struct set_tour *tour = context;
    uint64_t end = MIN(tour->passed + block->count, tour->limit);
    uint64_t rank = tour->ranks ? *tour->ranks : tour->passed;
    struct set_block array = rank < end ? block_to_array(walker, block_share(block)) : (struct set_block){0};
    while (rank < end) {
        struct set_entry entry;
        block_member(walker, &array, rank - tour->passed, &entry);
        tour->visit(tour->context, entry.member);
        walker_spend(walker, visit_work(entry.member));
        /* The last rank that is wanted is the one before the limit. */
        rank = tour->ranks && rank + 1 < tour->limit ? *++tour->ranks : rank + 1;
    }
    scratch_release(walker, array.scratch);
    return pass(tour, block->count);
}

static void keep_member(void *context, struct slice member)
{
    bool is_long = member.size > HASHTABLE_INLINE_KEY;
    struct slice kept = is_long ? slice_of(&member, sizeof member) : member;
    uint8_t *room = buffer_extend(context, 1 + kept.size);
    *room = is_long ? LONG_MEMBER : (uint8_t)member.size;
    short_copy(room + 1, kept);
}

static void visit_part(struct set_walker *walker, void *context, struct set_part *part)
{
    (void)context;
    part->tour.visit = keep_member;
    part->tour.context = &part->output;
    walker_walk(walker, &part->rest, UINT64_MAX, visit_block, &part->tour);
}

static bool collect_visits(void *context, struct set_part *part, struct job *job)
{
    struct set_tour *tour = context;
    for (size_t at = 0; at < part->output.size && tour->passed < tour->limit; tour->passed++) {
        const uint8_t *kept = part->output.data + at;
        struct slice member = slice_of(kept + 1, *kept);
        if (*kept == LONG_MEMBER)
            memcpy(&member, kept + 1, sizeof member);
        at += 1 + (*kept == LONG_MEMBER ? sizeof member : member.size);
        tour->visit(tour->context, member);
        job_spend(job, visit_work(member));
    }
    return goes_on(tour);
}

uint64_t set_algebra_visit(struct set_algebra *algebra, uint64_t limit, set_visitor *visit, void *context)
{
    struct set_tour tour = {.limit = limit, .visit = visit, .context = context, .stops = algebra->stops};
    struct set_parts parts = algebra_walk_or_cut(
        algebra, (struct set_walk){visit_block, &tour, SET_PASS_WORK, .unpacks_bitmaps = true, .tour = &tour,
                                   .for_reader = true});
    limit_parts(parts, &tour);
    algebra_split(algebra, parts, visit_part, collect_visits, &tour);
    memory_free(parts.items);
    return tour.passed;
}

/* The counted parts anew, each with the ranks that lie in it. One that has none is not walked. */
static struct set_parts deal_ranks(struct set_parts counted, const uint64_t *ranks, size_t count,
                                   struct job *job)
{
    struct set_parts parts = {memory_allocate(counted.count * sizeof *parts.items), 0};
    const uint64_t *end = ranks + count;
    uint64_t passed = 0;
    for (const struct set_part *part = counted.items; part < counted.items + counted.count; part++) {
        struct set_tour tour = {.passed = passed, .ranks = ranks};
        for (passed += part->tour.passed; ranks < end && *ranks < passed; job_spend(job, 1))
            tour.limit = *ranks++ + 1;
        if (tour.limit)
            parts.items[parts.count++] = (struct set_part){.rest = {part->first_place, part->rest.to}, tour};
    }
    return parts;
}

void set_algebra_visit_ranks(struct set_algebra *algebra, const uint64_t *ranks, size_t count,
                             set_visitor *visit, void *context)
{
    if (!count)
        return;
    struct set_walker *walker = &algebra->walker;
    if (!algebra->counted.count) {
        walker_walk(walker, &(struct set_range){0, PLACE_END}, UINT64_MAX, visit_block,
                    &(struct set_tour){0, ranks[count - 1] + 1, ranks, visit, context, algebra->stops});
        return;
    }
    struct set_parts parts = deal_ranks(algebra->counted, ranks, count, walker->job);
    algebra_split(algebra, parts, visit_part, collect_visits,
                  &(struct set_tour){0, count, NULL, visit, context, algebra->stops});
    memory_free(parts.items);
}

struct builders {
    struct set_table *table;
    struct buffer *images; /* NULL in the job itself */
    struct integers_builder integers;
    struct hashtable_builder *strings; /* NULL until there is one */
};

static void start_builders(struct builders *builders, struct set_table *table, struct buffer *images)
{
    builders->table = table;
    builders->images = images;
    builders->strings = NULL;
    integers_build(&builders->integers, &table->integers, images);
}

static void finish_builders(struct builders *builders)
{
    integers_builder_finish(&builders->integers);
    if (builders->strings)
        hashtable_builder_finish(builders->strings);
}

static void build_strings(struct set_walker *walker, struct hashtable_builder *builder,
                          const struct set_block *block)
{
    /* Long strings go one at a time, so that the job may pause between them. */
    uint64_t picks[64];
    size_t batch = walker->has_long_strings ? 1 : COUNT_OF(picks);
    for (size_t from = 0; from < block->count; from += batch) {
        size_t count = MIN(block->count - from, batch);
        for (size_t i = 0; !block->items && i < count; i++)
            picks[i] = block->first + from + i;
        hashtable_builder_add_picks(builder, walker->layouts, block->items ? block->items + from : picks,
                                    count);
        walker_spend(walker, reference_weight(walker, block_item(block, from)));
    }
}

static bool build_block(struct set_walker *walker, void *context, const struct set_block *block)
{
    struct builders *builders = context;
    if (block->is_bitmap) {
        integers_builder_add_bitmap(&builders->integers, block->first, block->items, block->count);
    } else if (!block->hashes) {
        integers_builder_add(&builders->integers, block->items, block->count);
    } else {
        if (!builders->strings)
            builders->strings = hashtable_build(&builders->table->strings, builders->images);
        build_strings(walker, builders->strings, block);
    }
    size_t bitmap_work = builders->images ? BITMAP_IMAGE_WORK : PAGE_WORK;
    walker_spend(walker, block->is_bitmap ? bitmap_work : block->count);
    return true;
}

static void build_part(struct set_walker *walker, void *table, struct set_part *part)
{
    struct builders builders;
    start_builders(&builders, table, &part->output);
    walker_walk(walker, &part->rest, UINT64_MAX, build_block, &builders);
    finish_builders(&builders);
}

static bool collect_pages(void *context, struct set_part *part, struct job *job)
{
    struct set_table *table = context;
    const struct page *image;
    for (size_t at = 0; (image = page_image_next(&part->output, &at));) {
        if (image->kind == PAGE_INTEGERS)
            integers_append_image(&table->integers, image);
        else
            hashtable_append_image(&table->strings, image, job);
        job_spend(job, PAGE_WORK + work_of_bytes(image->size));
    }
    return true;
}

struct value set_algebra_build(struct set_algebra *algebra)
{
    struct set_table *table = set_table_create(algebra->space->heap);
    struct builders builders;
    start_builders(&builders, table, NULL);
    struct set_parts parts = algebra_walk_or_cut(
        algebra, (struct set_walk){build_block, &builders, .member_work = 1, .makes_pages = true});
    finish_builders(&builders);
    algebra_split(algebra, parts, build_part, collect_pages, table);
    memory_free(parts.items);
    return set_from_table(algebra->space, table);
}
