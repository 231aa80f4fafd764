/* Algebra on the blocks of one window, with a way for each pair of forms. */
#include "types/set/set_algebra_internal.h"

enum {
    LEAST_SCRATCH = 256,
    RUNS_PER_WORK = 4,
};

struct set_scratch *scratch_take(struct set_walker *walker, size_t size)
{
    struct set_scratch *scratch = walker->unused;
    if (scratch)
        walker->unused = scratch->next_unused;
    if (!scratch || scratch->capacity < size) {
        size_t capacity = MAX(size, scratch ? 2 * scratch->capacity : LEAST_SCRATCH);
        scratch = arena_allocate(&walker->arena, sizeof *scratch + capacity);
        scratch->capacity = capacity;
    }
    scratch->references = 1;
    return scratch;
}

void scratch_release(struct set_walker *walker, struct set_scratch *scratch)
{
    if (scratch && --scratch->references == 0) {
        scratch->next_unused = walker->unused;
        walker->unused = scratch;
    }
}

struct set_block block_new_runs(struct set_walker *walker, size_t capacity, bool of_singles)
{
    size_t room = capacity + 1;
    struct set_scratch *scratch = scratch_take(walker, (of_singles ? 1 : 2) * room * sizeof(uint64_t));
    return (struct set_block){.runs = {scratch->words, scratch->words + (of_singles ? 0 : room), 0},
                              .scratch = scratch};
}

static struct set_block only(struct set_walker *walker, struct set_block kept, struct set_block dropped)
{
    scratch_release(walker, dropped.scratch);
    return kept;
}

void block_reserve(struct set_walker *walker, struct set_block *block, size_t more)
{
    struct runs runs = block->runs;
    if (runs_are_singles(runs) || runs.size + more < (size_t)(runs.lasts - runs.firsts))
        return;
    struct set_block larger = block_new_runs(walker, 2 * runs.size + more, false);
    runs_append(&larger.runs, runs);
    *block = only(walker, larger, *block);
}

struct set_block block_new_bitmap(struct set_walker *walker, uint64_t base)
{
    struct set_scratch *scratch = scratch_take(walker, BITMAP_SIZE);
    return (struct set_block){.form = BLOCK_BITMAP, .bitmap = {scratch->words, base}, .scratch = scratch};
}

struct set_block block_unpack(struct set_walker *walker, const struct integers_layout *layout, size_t from,
                              size_t to)
{
    struct set_block block = block_new_runs(walker, to - from, !layout->length_width);
    packed_unpack(layout, from, to, &block.runs);
    block.count = to - from == layout->size ? layout->count : runs_count(block.runs);
    walker_spend(walker, (to - from) / (4 * RUNS_PER_WORK));
    return block;
}

struct set_block block_open(struct set_walker *walker, struct set_block block)
{
    if (block.form != BLOCK_PAGE)
        return block;
    struct integers_layout layout = integers_layout_of(block.page);
    if (layout.form == FORM_RUNS)
        return block_unpack(walker, &layout, 0, layout.size);
    struct set_block bitmap = {.form = BLOCK_BITMAP, .bitmap = {integers_layout_words(&layout), layout.base}};
    if (layout.form == FORM_COMPACT) {
        bitmap = block_new_bitmap(walker, layout.base);
        integers_layout_bitmap(&layout, bitmap.scratch->words);
        walker_spend(walker, SET_BITMAP_WORK);
    }
    bitmap.count = layout.count;
    return bitmap;
}

struct set_block block_to_keys(struct set_walker *walker, struct set_block block)
{
    block = block_open(walker, block);
    if (block.form == BLOCK_RUNS && block.runs.size == block.count)
        return block;
    struct set_block keys = block_new_runs(walker, block.count, true);
    keys.count = keys.runs.size = block.count;
    if (block.form == BLOCK_BITMAP)
        walker->kernel->extract(block.bitmap.words, block.bitmap.base, keys.runs.firsts);
    else
        runs_list_keys(block.runs, keys.runs.firsts);
    return only(walker, keys, block);
}

static struct set_block to_bitmap(struct set_walker *walker, struct set_block block)
{
    if (block.form == BLOCK_BITMAP)
        return block;
    struct set_block bitmap = block_new_bitmap(walker, bucket_first(block.runs.firsts[0]));
    memset(bitmap.scratch->words, 0, BITMAP_SIZE);
    runs_mark(block.runs, bitmap.bitmap.base, bitmap.scratch->words);
    return only(walker, bitmap, block);
}

static struct set_block combine_bitmaps(struct set_walker *walker, enum set_operator operation,
                                        struct set_block left, struct set_block right)
{
    left = to_bitmap(walker, left);
    right = to_bitmap(walker, right);
    struct set_block result = block_new_bitmap(walker, left.bitmap.base);
    result.count =
        walker->kernel->combine(operation, left.bitmap.words, right.bitmap.words, result.scratch->words);
    scratch_release(walker, left.scratch);
    return only(walker, result, right);
}

static struct set_block combine_runs(struct set_walker *walker, enum set_operator operation,
                                     struct set_block left, struct set_block right)
{
    bool left_singles = runs_are_singles(left.runs), right_singles = runs_are_singles(right.runs);
    bool singles = operation == SET_INTERSECTION
                       ? left_singles || right_singles
                       : left_singles && (right_singles || operation == SET_DIFFERENCE);
    struct set_block result = block_new_runs(walker, left.runs.size + right.runs.size, singles);
    if (operation == SET_INTERSECTION)
        runs_intersect(&result.runs, left.runs, right.runs);
    else if (operation == SET_UNION)
        runs_unite(&result.runs, left.runs, right.runs);
    else
        runs_subtract(&result.runs, left.runs, right.runs);
    result.count = runs_count(result.runs);
    scratch_release(walker, left.scratch);
    return only(walker, result, right);
}

static struct set_block sift(struct set_walker *walker, struct set_block runs, struct set_block bitmap)
{
    struct set_block result = block_new_runs(walker, runs.count, true);
    runs_intersect_bitmap(&result.runs, runs.runs, bitmap.bitmap.words);
    result.count = result.runs.size;
    scratch_release(walker, runs.scratch);
    return only(walker, result, bitmap);
}

static size_t work_of(const struct set_block *block)
{
    return block->form == BLOCK_BITMAP ? SET_BITMAP_WORK / 2 : 1 + block->runs.size / RUNS_PER_WORK;
}

struct set_block block_combine(struct set_walker *walker, enum set_operator operation, struct set_block left,
                               struct set_block right)
{
    if (!right.count)
        return operation == SET_INTERSECTION ? only(walker, right, left) : only(walker, left, right);
    if (!left.count)
        return operator_is_additive(operation) ? only(walker, right, left) : only(walker, left, right);
    left = block_open(walker, left);
    right = block_open(walker, right);
    walker_spend(walker, work_of(&left) + work_of(&right));
    if (left.form == BLOCK_BITMAP || right.form == BLOCK_BITMAP) {
        if (operation == SET_INTERSECTION && !block_is_dense(&left))
            return sift(walker, left, right);
        if (operation == SET_INTERSECTION && !block_is_dense(&right))
            return sift(walker, right, left);
        return combine_bitmaps(walker, operation, left, right);
    }
    if (operation != SET_SYMMETRIC_DIFFERENCE)
        return combine_runs(walker, operation, left, right);
    struct set_block both = combine_runs(walker, SET_INTERSECTION, block_share(&left), block_share(&right));
    return block_combine(walker, SET_DIFFERENCE, combine_runs(walker, SET_UNION, left, right), both);
}
