/* What becomes of the blocks of a result: a count, visits, or a new set. Each has one sink. In the job itself
 * that reaches the visitor or the heap, and in a part it fills a buffer that the job then empties. */
#include "types/set/algebra/set_algebra.h"

#include "base/memory.h"
#include "base/require.h"
#include "types/element_list.h"
#include "types/elements.h"
#include "types/set/algebra/set_probe_internal.h"

enum {
    PAGE_WORK = 32,
    PAGE_IMAGE_WORK = 400, /* it fills fresh memory, and a part should break off before that is much */
    STRANGER_LIST_SIZE = 256 * KIB,
};

void set_algebra_stop_on(struct set_algebra *algebra, const bool *flag)
{
    algebra->stops = flag;
}

void set_algebra_visit_in_batches(struct set_algebra *algebra, set_batch_visitor *visit)
{
    algebra->visit_batch = visit;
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

/* Prepares any plan, and walks it if it is small or its result is known to be empty. False otherwise. */
static bool walk_if_small(struct set_algebra *algebra, struct set_range range, set_sink *sink, void *context)
{
    algebra_prepare(algebra);
    if (algebra->walker.is_small)
        small_walk(&algebra->walker, range, sink, context);
    return algebra->walker.is_small || !algebra->walker.root;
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

static uint64_t count_walked(struct set_algebra *algebra, uint64_t limit)
{
    struct set_tour tour = {.limit = limit};
    if (walk_if_small(algebra, (struct set_range){0, POSITION_LIMIT}, count_block, &tour))
        return tour.passed;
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

uint64_t set_algebra_count(struct set_algebra *algebra, uint64_t limit)
{
    uint64_t count = count_walked(algebra, limit);
    if (limit == SET_NO_LIMIT)
        algebra->walked_count = count;
    return algebra->stream_count ? count + streams_visit(algebra, limit - count, NULL, NULL) : count;
}

/* For the job itself, which alone reads texts. Returns the work, which it has spent. */
static uint64_t visit_keys(const struct set_texts *texts, const struct set_tour *tour, const uint64_t *keys,
                           size_t count, struct job *job)
{
    uint64_t spent = 0;
    for (size_t done = 0; done < count;) {
        struct text_batch batch;
        set_texts_members(texts, keys + done, count - done, &batch);
        done += batch.count;
        spent += batch.count * SET_PASS_WORK;
        if (tour->visit_batch) {
            tour->visit_batch(tour->context, &batch);
            continue;
        }
        for (size_t i = 0; i < batch.count; i++) {
            tour->visit(tour->context, batch.texts[i]);
            job_spend(job, SET_PASS_WORK + work_of_bytes(batch.texts[i].size));
            spent += work_of_bytes(batch.texts[i].size);
        }
    }
    return spent;
}

static void take_keys(struct set_walker *walker, const struct set_tour *tour, const uint64_t *keys,
                      size_t count)
{
    if (tour->kept) {
        buffer_append(tour->kept, slice_of(keys, count * sizeof *keys));
        /* As much as the visits will take, so that a part breaks off before it holds many. */
        walker_spend(walker, count * SET_PASS_WORK);
    } else {
        walker->spent += visit_keys(walker->texts, tour, keys, count, walker->job);
    }
}

static bool visit_block(struct set_walker *walker, void *context, const struct set_block *block)
{
    struct set_tour *tour = context;
    uint64_t end = MIN(tour->passed + block->count, tour->limit);
    uint64_t rank = tour->ranks ? *tour->ranks : tour->passed;
    struct set_block array = rank < end ? block_to_keys(walker, block_share(block)) : (struct set_block){0};
    while (rank < end) {
        size_t count = tour->ranks ? 1 : end - rank;
        take_keys(walker, tour, array.runs.firsts + (rank - tour->passed), count);
        /* The last rank that is wanted is the one before the limit. */
        rank = tour->ranks && rank + 1 < tour->limit ? *++tour->ranks : rank + count;
    }
    scratch_release(walker, array.scratch);
    return pass(tour, block->count);
}

static void visit_part(struct set_walker *walker, void *context, struct set_part *part)
{
    (void)context;
    part->tour.kept = &part->output;
    walker_walk(walker, &part->rest, UINT64_MAX, visit_block, &part->tour);
}

struct visits {
    const struct set_texts *texts;
    struct set_tour tour;
};

static bool collect_visits(void *context, struct set_part *part, struct job *job)
{
    struct visits *visits = context;
    size_t count = MIN(part->output.size / sizeof(uint64_t), visits->tour.limit - visits->tour.passed);
    visit_keys(visits->texts, &visits->tour, (const void *)part->output.data, count, job);
    return pass(&visits->tour, count);
}

static void visit_range(struct set_algebra *algebra, struct visits *visits, struct set_range range)
{
    struct set_tour *tour = &visits->tour;
    if (walk_if_small(algebra, range, visit_block, tour))
        return;
    struct set_parts parts = algebra_walk_or_cut(
        algebra, (struct set_walk){visit_block, tour, SET_PASS_WORK, .unpacks_bitmaps = true, .tour = tour,
                                   .from = range.from, .to = range.to, .for_reader = true});
    limit_parts(parts, tour);
    algebra_split(algebra, parts, visit_part, collect_visits, visits);
    memory_free(parts.items);
}

uint64_t set_algebra_visit(struct set_algebra *algebra, uint64_t limit, set_visitor *visit, void *context)
{
    const uint64_t texts_end = TEXT_KEYS_END >> BITMAP_SHIFT;
    const struct set_texts *texts = &algebra->texts;
    struct visits visits = {texts,
                            {.limit = limit, .visit = visit, .context = context, .stops = algebra->stops}};
    visits.tour.visit_batch = algebra->visit_batch;
    visit_range(algebra, &visits, (struct set_range){texts_end, POSITION_LIMIT});
    if ((texts->dictionary || texts->stranger_count) && goes_on(&visits.tour))
        visit_range(algebra, &visits, (struct set_range){0, texts_end});
    uint64_t count = visits.tour.passed;
    return algebra->stream_count ? count + streams_visit(algebra, limit - count, visit, context) : count;
}

/* The counted parts anew, each with the ranks that lie in it. One that has none is not walked. */
static struct set_parts deal_ranks(struct set_parts counted, const uint64_t *ranks, size_t count,
                                   struct job *job)
{
    struct set_parts parts = {memory_allocate(counted.count * sizeof *parts.items), 0, counted.is_brief};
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

static void visit_walked_ranks(struct set_algebra *algebra, const uint64_t *ranks, size_t count,
                               set_visitor *visit, void *context)
{
    if (!count)
        return;
    struct set_walker *walker = &algebra->walker;
    if (!algebra->counted.count) {
        walker_walk(
            walker, &(struct set_range){0, POSITION_LIMIT}, UINT64_MAX, visit_block,
            &(struct set_tour){0, ranks[count - 1] + 1, ranks, visit, context, .stops = algebra->stops});
        return;
    }
    struct set_parts parts = deal_ranks(algebra->counted, ranks, count, walker->job);
    algebra_split(
        algebra, parts, visit_part, collect_visits,
        &(struct visits){&algebra->texts, {0, count, NULL, visit, context, .stops = algebra->stops}});
    memory_free(parts.items);
}

/* A visitor that passes on the members of some ranks. */
static void visit_if_picked(void *context, struct slice member)
{
    struct set_tour *tour = context;
    if (tour->passed++ == *tour->ranks) {
        tour->visit(tour->context, member);
        tour->ranks++;
    }
}

void set_algebra_visit_ranks(struct set_algebra *algebra, const uint64_t *ranks, size_t count,
                             set_visitor *visit, void *context)
{
    if (algebra_is_one_stream(algebra)) {
        stream_visit_ranks(algebra, ranks, count, visit, context);
        return;
    }
    size_t walked = count;
    for (; walked && ranks[walked - 1] >= algebra->walked_count; walked--)
        job_spend(algebra->walker.job, 1);
    visit_walked_ranks(algebra, ranks, walked, visit, context);
    if (walked < count)
        streams_visit(algebra, ranks[count - 1] + 1 - algebra->walked_count, visit_if_picked,
                      &(struct set_tour){algebra->walked_count, .ranks = ranks + walked, visit, context});
}

static bool build_block(struct set_walker *walker, void *context, const struct set_block *block)
{
    struct integers_builder *builder = context;
    if (block->form == BLOCK_MATCHED) {
        struct set_block open = block->count < INTEGERS_FEW_RUNS ? block_to_keys(walker, block_share(block))
                                                                 : block_open(walker, block_share(block));
        build_block(walker, builder, &open);
        scratch_release(walker, open.scratch);
        return true;
    }
    if (block->form == BLOCK_RUNS) {
        integers_builder_add_runs(builder, block->runs);
        walker_spend(walker, 1 + block->runs.size / 2);
        return true;
    }
    if (block->form == BLOCK_BITMAP)
        integers_builder_add_bitmap(builder, block->bitmap.base, block->bitmap.words, block->count);
    else
        integers_builder_add_page(builder, block->page);
    walker_spend(walker, builder->images ? PAGE_IMAGE_WORK : PAGE_WORK);
    return true;
}

static void build_part(struct set_walker *walker, void *keys, struct set_part *part)
{
    struct integers_builder builder;
    integers_build(&builder, keys, &part->output);
    walker_walk(walker, &part->rest, UINT64_MAX, build_block, &builder);
    integers_builder_finish(&builder);
}

static bool collect_pages(void *keys, struct set_part *part, struct job *job)
{
    const struct page *image;
    for (size_t at = 0; (image = page_image_next(&part->output, &at));) {
        integers_append_image(keys, image);
        job_spend(job, PAGE_WORK + work_of_bytes(image->size));
    }
    return true;
}

/* All members of the result but the strangers. */
static struct value build_keys(struct set_algebra *algebra)
{
    struct set_table *table = set_table_create(algebra->texts.space->heap);
    struct integers_builder builder;
    integers_build(&builder, &table->integers, NULL);
    struct set_parts parts = algebra_walk_or_cut(
        algebra, (struct set_walk){build_block, &builder, .member_work = 1, .makes_pages = true,
                                   .from = STRANGER_KEYS_END >> BITMAP_SHIFT});
    integers_builder_finish(&builder);
    algebra_split(algebra, parts, build_part, collect_pages, &table->integers);
    memory_free(parts.items);
    return set_from_table(algebra->texts.space, table, algebra->walker.job);
}

struct additions {
    struct value *set;
    struct job *job;
    struct buffer list; /* of the elements that wait */
};

static void add_waiting(struct additions *additions)
{
    struct slice list = buffer_slice(&additions->list);
    REQUIRE((set_count(additions->set) ? elements_add_each : elements_fill)(additions->set, list,
                                                                            additions->job));
    additions->list.size = 0;
}

static void add_text(void *context, struct slice member)
{
    struct additions *additions = context;
    if (member.size > TEXT_MAX_SIZE) {
        set_add(additions->set, member);
        return;
    }
    element_list_add_bytes(&additions->list, member, NULL);
    if (additions->list.size >= STRANGER_LIST_SIZE)
        add_waiting(additions);
}

static void finish_additions(struct additions *additions)
{
    add_waiting(additions);
    buffer_free(&additions->list);
}

/* The keys of strangers mean nothing in a set, so those are added by their texts, as are streams. */
static void add_texts(struct set_algebra *algebra, struct value *set)
{
    struct set_walker *walker = &algebra->walker;
    struct additions additions = {.set = set, .job = walker->job};
    struct set_tour tour = {.limit = SET_NO_LIMIT, .visit = add_text, .context = &additions};
    if (algebra->texts.stranger_count)
        walker_walk(walker, &(struct set_range){0, STRANGER_KEYS_END >> BITMAP_SHIFT}, UINT64_MAX,
                    visit_block, &tour);
    tour.passed += streams_visit(algebra, SET_NO_LIMIT, add_text, &additions);
    finish_additions(&additions);
    walker->spent += tour.passed * SET_LOOKUP_WORK;
}

struct value set_algebra_build(struct set_algebra *algebra)
{
    struct value set = value_empty(algebra->texts.space, VALUE_SET);
    algebra_prepare(algebra);
    if (algebra->walker.is_small && small_build(algebra, &set))
        return set;
    if (algebra->walker.root)
        set = build_keys(algebra);
    if (algebra->texts.stranger_count || algebra->stream_count)
        add_texts(algebra, &set);
    return set;
}

struct value set_algebra_build_ranks(struct set_algebra *algebra, const uint64_t *ranks, size_t count)
{
    struct value set = value_empty(algebra->texts.space, VALUE_SET);
    struct additions additions = {.set = &set, .job = algebra->walker.job};
    set_algebra_visit_ranks(algebra, ranks, count, add_text, &additions);
    finish_additions(&additions);
    return set;
}
