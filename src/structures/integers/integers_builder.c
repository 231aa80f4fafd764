/* Makes the pages for a range of keys: of a new set, or in the place of pages that a change has outgrown. */
#include "base/memory.h"
#include "structures/integers/integers.h"

enum {
    /* A page with fewer runs is not copied as it is, but joins those around it. */
    COPIED_RUNS = INTEGERS_PAGE_RUNS / 4,
    /* Runs that need two pages are cut at a gap that takes all but this share of their range. */
    WIDE_GAP_DIVISOR = 256,
    SELDOM_DIVISOR = 16,
    /* Compacting takes as long as the algebra that made a bitmap, and many results are short-lived. So in a
     * new set one that takes at most three bytes a member stays plain, until changes to it bring a review. */
    PLAIN_COUNT = BITMAP_SIZE / 3,
};

void integers_build(struct integers_builder *builder, struct integers *set, struct buffer *images)
{
    builder->set = set;
    builder->images = images;
    builder->inserts = false;
    builder->direction = 0;
    builder->waiting = 0;
}

static struct page_maker maker_of(const struct integers_builder *builder)
{
    return (struct page_maker){integers_owner(builder->set), builder->images};
}

static void place(struct integers *set, struct page *page, bool inserts)
{
    set->weight += integers_page_weight(page);
    if (inserts)
        page_tree_insert(&set->tree, integers_owner(set), integers_item_of(page));
    else
        page_tree_append(&set->tree, integers_item_of(page));
}

static void put(struct integers_builder *builder, struct page *page)
{
    if (!builder->images)
        place(builder->set, page, builder->inserts);
}

void integers_append_image(struct integers *set, const struct page *image)
{
    place(set, page_from_image(integers_owner(set), image), false);
}

static struct runs waiting_runs(struct integers_builder *builder)
{
    return (struct runs){builder->firsts, builder->lasts, builder->waiting};
}

/* The whole buckets among the first `size` runs, or else the first bucket. */
static struct runs leading_buckets(struct runs runs, size_t size)
{
    if (size >= runs.size)
        return runs;
    size = runs_search(runs, 0, bucket_first(runs.firsts[size]));
    return runs_slice(runs, 0, size ? size : runs_search_above(runs, 0, bucket_last(runs.firsts[0])));
}

/* How many runs to try next, for some whose shape does not fit a page. */
static size_t fewer_runs(struct runs runs, const struct integers_layout *shape, bool halves)
{
    uint64_t span = runs.firsts[runs.size - 1] - runs.firsts[0];
    size_t upper = runs_search_above(runs, 0, runs.firsts[0] + span / 2);
    if (runs.firsts[upper] - runs.firsts[upper - 1] > span - span / WIDE_GAP_DIVISOR)
        return upper;
    size_t by_size = runs.size * INTEGERS_PAGE_RUNS / shape->size;
    size_t by_bytes = runs.size * INTEGERS_PAGE_BYTES / packed_bytes(shape);
    size_t by_count = runs.size * INTEGERS_PAGE_COUNT / shape->count;
    size_t fitting = MIN(MIN(by_size, by_bytes), by_count);
    /* One long run may be all that is wrong, so it never tries less than half. */
    return halves ? runs.size / 2 : MAX(fitting, runs.size / 2);
}

/* Makes a page of the first runs, and returns how many it took. With `halves`, runs that need two pages are
 * shared evenly between them. One bucket always fits, as it has at most INTEGERS_MANY_RUNS. */
static size_t put_page(struct integers_builder *builder, struct runs runs, bool halves)
{
    size_t most = halves && runs.size > INTEGERS_PAGE_RUNS ? runs.size / 2 : INTEGERS_PAGE_RUNS;
    for (;;) {
        struct runs taken = leading_buckets(runs, most);
        bool is_one_bucket = bucket_first(taken.firsts[0]) == bucket_first(taken.firsts[taken.size - 1]);
        struct integers_layout shape = packed_shape(taken, is_one_bucket ? INTEGERS_PAGE_RUNS : SIZE_MAX);
        if (integers_runs_fit(&shape)) {
            if (builder->direction < 0)
                packed_leave_room_below(&shape, taken);
            put(builder, integers_runs_create(maker_of(builder), &shape, taken));
            return taken.size;
        }
        most = fewer_runs(taken, &shape, halves);
    }
}

void integers_builder_finish(struct integers_builder *builder)
{
    struct runs runs = waiting_runs(builder);
    bool halves = builder->inserts && builder->direction <= 0;
    while (runs.size)
        runs = runs_slice(runs, put_page(builder, runs, halves), runs.size);
    builder->waiting = 0;
}

/* Leaves room for a page's worth of runs. */
static void make_room(struct integers_builder *builder)
{
    struct runs runs = waiting_runs(builder);
    if (runs.size <= INTEGERS_PAGE_RUNS)
        return;
    while (runs.size > INTEGERS_PAGE_RUNS)
        runs = runs_slice(runs, put_page(builder, runs, builder->inserts), runs.size);
    memmove(builder->firsts, runs.firsts, runs.size * sizeof *runs.firsts);
    memmove(builder->lasts, runs.lasts, runs.size * sizeof *runs.lasts);
    builder->waiting = runs.size;
}

/* Such singles would not be packed with lengths, so joining them is not worth its time. */
static bool seldom_touch(struct runs singles)
{
    size_t touching = 0;
#pragma GCC unroll 4
    for (size_t i = 1; i < singles.size; i++)
        touching += singles.firsts[i] - singles.firsts[i - 1] == 1;
    return touching < singles.size / SELDOM_DIVISOR;
}

/* For at most a page's worth, in whole buckets. */
static void add_waiting(struct integers_builder *builder, struct runs runs)
{
    make_room(builder);
    struct runs waiting = waiting_runs(builder);
    if (runs_are_singles(runs) && seldom_touch(runs))
        runs_append(&waiting, runs);
    else
        runs_join(&waiting, runs);
    builder->waiting = waiting.size;
}

/* Its runs begin and end where a bit differs from the one below. */
static void add_runs_of_bitmap(struct integers_builder *builder, uint64_t base, const uint64_t *bitmap,
                               size_t size)
{
    uint64_t edges[BITMAP_WORDS], keys[2 * INTEGERS_MANY_RUNS];
    keys[2 * size - 1] = base + BITMAP_BITS;
    edges[0] = bitmap[0] ^ bitmap[0] << 1;
    edges[1] = bitmap[1] ^ (bitmap[1] << 1 | bitmap[0] >> 63); /* leaves an even number, for vectors */
    for (size_t i = 2; i < BITMAP_WORDS; i++)
        edges[i] = bitmap[i] ^ (bitmap[i] << 1 | bitmap[i - 1] >> 63);
    kernel_fastest()->extract(edges, base, keys);
    make_room(builder);
    struct runs waiting = waiting_runs(builder);
    for (size_t i = 0; i < size; i++)
        runs_push(&waiting, (struct run){keys[2 * i], keys[2 * i + 1] - 1});
    builder->waiting = waiting.size;
}

static void add_bucket(struct integers_builder *builder, uint64_t base, const uint64_t *bitmap, size_t count,
                       bool is_bitmap)
{
    const struct kernel *kernel = kernel_fastest();
    if (count == BITMAP_BITS) {
        add_waiting(builder, (struct runs){&base, &(uint64_t){bucket_last(base)}, 1});
        return;
    }
    size_t runs = count < INTEGERS_FEW_RUNS ? count : kernel->count_runs(bitmap, INTEGERS_FEW_RUNS);
    /* Among many members, more runs only speak for a bitmap, so the first few often decide. */
    if (runs > INTEGERS_FEW_RUNS &&
        (count < INTEGERS_MANY_RUNS || !integers_prefers_bitmap(count, runs, is_bitmap)))
        runs = kernel->count_runs(bitmap, INTEGERS_MANY_RUNS);
    if (integers_prefers_bitmap(count, runs, is_bitmap)) {
        integers_builder_finish(builder);
        bool may_compact = builder->inserts || count < PLAIN_COUNT;
        put(builder, integers_bitmap_create(maker_of(builder), base, bitmap, count, may_compact));
    } else if (count <= MIN(2 * runs, INTEGERS_PAGE_RUNS)) {
        uint64_t keys[INTEGERS_PAGE_RUNS];
        kernel->extract(bitmap, base, keys);
        add_waiting(builder, runs_of_keys(keys, count));
    } else {
        add_runs_of_bitmap(builder, base, bitmap, runs);
    }
}

void integers_builder_add_bitmap(struct integers_builder *builder, uint64_t base, const uint64_t *bitmap,
                                 size_t count)
{
    add_bucket(builder, base, bitmap, count, true);
}

/* Whether the runs of one bucket can wait as they are. */
static bool stays_in_runs(struct runs runs)
{
    return runs.size <= INTEGERS_MANY_RUNS && !integers_prefers_bitmap(runs_count(runs), runs.size, false);
}

void integers_builder_add_runs(struct integers_builder *builder, struct runs runs)
{
    while (runs.size) {
        struct runs taken = leading_buckets(runs, INTEGERS_FEW_RUNS);
        if (taken.size <= INTEGERS_FEW_RUNS || stays_in_runs(taken)) {
            add_waiting(builder, taken);
        } else {
            uint64_t base = bucket_first(taken.firsts[0]), bitmap[BITMAP_WORDS] = {0};
            runs_mark(taken, base, bitmap);
            add_bucket(builder, base, bitmap, runs_count(taken), false);
        }
        runs = runs_slice(runs, taken.size, runs.size);
    }
}

void integers_fill(struct integers *set, const struct integers_layout *packed)
{
    uint64_t *room = memory_allocate(2 * sizeof *room * packed->size);
    struct runs runs = {room, room + packed->size, 0};
    packed_unpack(packed, 0, packed->size, &runs);
    struct integers_builder builder;
    integers_build(&builder, set, NULL);
    integers_builder_add_runs(&builder, runs);
    integers_builder_finish(&builder);
    memory_free(room);
}

void integers_builder_add_page(struct integers_builder *builder, const struct page *page)
{
    struct integers_layout layout = integers_layout_of(page);
    if (layout.form == FORM_RUNS && layout.size < COPIED_RUNS) {
        uint64_t firsts[COPIED_RUNS], lasts[COPIED_RUNS];
        struct runs runs = {firsts, lasts, 0};
        packed_unpack(&layout, 0, layout.size, &runs);
        add_waiting(builder, runs);
        return;
    }
    integers_builder_finish(builder);
    struct page *copy = page_make(maker_of(builder), PAGE_INTEGERS, page->size);
    memcpy(copy->bytes, page->bytes, page->size);
    put(builder, copy);
}
