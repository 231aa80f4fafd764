/* Algebra on the blocks of one window, with a way for each pair of forms. */
#include "base/prefetch.h"
#include "types/set/algebra/set_algebra_internal.h"

#include <stdalign.h>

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
        /* A vector that straddles two cache lines takes twice as long to load. */
        uint8_t *bytes = arena_allocate(&walker->arena, sizeof *scratch + CACHE_LINE + capacity);
        scratch = (void *)(bytes + -(uintptr_t)(bytes + sizeof *scratch) % CACHE_LINE);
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

/* Of a page, or of either kind of bitmap. */
static struct integers_layout layout_of(const struct set_block *block)
{
    if (block->form == BLOCK_PAGE)
        return integers_layout_of(block->page);
    return (struct integers_layout){(const uint8_t *)block->bitmap.words, block->bitmap.base,
                                    .form = block->form == BLOCK_MATCHED ? FORM_COMPACT : FORM_BITMAP};
}

struct set_block block_open(struct set_walker *walker, struct set_block block)
{
    if (block.form == BLOCK_RUNS || block.form == BLOCK_BITMAP)
        return block;
    struct integers_layout layout = layout_of(&block);
    if (layout.form == FORM_RUNS)
        return block_unpack(walker, &layout, 0, layout.size);
    struct set_block bitmap = {.form = BLOCK_BITMAP, .bitmap = {integers_layout_words(&layout), layout.base}};
    if (layout.form == FORM_COMPACT) {
        bitmap = block_new_bitmap(walker, layout.base);
        integers_layout_bitmap(&layout, bitmap.scratch->words);
        walker_spend(walker, SET_BITMAP_WORK);
    }
    bitmap.count = block.count;
    return only(walker, bitmap, block);
}

struct set_block block_to_keys(struct set_walker *walker, struct set_block block)
{
    if (block.form != BLOCK_MATCHED || block.count >= SET_DENSE_MEMBERS)
        block = block_open(walker, block);
    if (block.form == BLOCK_RUNS && block.runs.size == block.count)
        return block;
    struct set_block keys = block_new_runs(walker, block.count, true);
    keys.count = keys.runs.size = block.count;
    if (block.form == BLOCK_BITMAP)
        walker->kernel->extract(block.bitmap.words, block.bitmap.base, keys.runs.firsts);
    else if (block.form == BLOCK_MATCHED)
        walker->kernel->extract_matched(block.bitmap.words, block.bitmap.base, keys.runs.firsts);
    else
        runs_list_keys(block.runs, keys.runs.firsts);
    return only(walker, keys, block);
}

/* The bitmap of a block whose window is the bucket at `base`. It is made in `room` if the block has none. */
static const uint64_t *words_of(struct set_walker *walker, const struct set_block *block, uint64_t base,
                                uint64_t *room)
{
    if (block->form == BLOCK_RUNS) {
        runs_mark(block->runs, base, memset(room, 0, BITMAP_SIZE));
        walker_spend(walker, block->runs.size / (2 * RUNS_PER_WORK));
        return room;
    }
    struct integers_layout layout = layout_of(block);
    walker_spend(walker, layout.form == FORM_BITMAP ? 0 : SET_BITMAP_WORK);
    if (layout.form != FORM_RUNS)
        return integers_layout_bitmap(&layout, room);
    packed_mark(&layout, 0, layout.size, base, memset(room, 0, BITMAP_SIZE));
    return room;
}

/* The words of a block that is a compact bitmap, or else NULL. */
static const uint64_t *compact_words(const struct set_block *block)
{
    if (block->form == BLOCK_RUNS)
        return NULL;
    struct integers_layout layout = layout_of(block);
    return layout.form == FORM_COMPACT ? integers_layout_words(&layout) : NULL;
}

/* For blocks of which at least one is a bitmap. It releases them. */
static struct set_block combine_bitmaps(struct set_walker *walker, enum set_operator operation,
                                        const struct set_block *left, const struct set_block *right)
{
    const struct kernel *kernel = walker->kernel;
    uint64_t base = layout_of(block_is_bitmap(left) ? left : right).base;
    bool matches =
        operation == SET_INTERSECTION && kernel->match && compact_words(left) && compact_words(right);
    struct set_scratch *result = scratch_take(walker, matches ? MATCH_ROOM : BITMAP_SIZE);
    size_t count;
    if (matches) {
        count = kernel->match(compact_words(left), compact_words(right), result->words);
    } else {
        alignas(CACHE_LINE) uint64_t room[BITMAP_WORDS];
        const uint64_t *left_words = words_of(walker, left, base, result->words);
        count = kernel->combine(operation, left_words, words_of(walker, right, base, room), result->words);
    }
    walker_spend(walker, SET_BITMAP_WORK);
    scratch_release(walker, left->scratch);
    scratch_release(walker, right->scratch);
    return (struct set_block){count, matches ? BLOCK_MATCHED : BLOCK_BITMAP, .bitmap = {result->words, base},
                              result};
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
    runs = block_open(walker, runs);
    bitmap = block_open(walker, bitmap);
    walker_spend(walker, 1 + runs.count / RUNS_PER_WORK);
    struct set_block result = block_new_runs(walker, runs.count, true);
    runs_intersect_bitmap(&result.runs, runs.runs, bitmap.bitmap.words);
    result.count = result.runs.size;
    scratch_release(walker, runs.scratch);
    return only(walker, result, bitmap);
}

struct set_block block_combine(struct set_walker *walker, enum set_operator operation, struct set_block left,
                               struct set_block right)
{
    if (!right.count)
        return operation == SET_INTERSECTION ? only(walker, right, left) : only(walker, left, right);
    if (!left.count)
        return operator_is_additive(operation) ? only(walker, right, left) : only(walker, left, right);
    if (block_is_bitmap(&left) || block_is_bitmap(&right)) {
        if (operation == SET_INTERSECTION && !block_is_dense(&left))
            return sift(walker, left, right);
        if (operation == SET_INTERSECTION && !block_is_dense(&right))
            return sift(walker, right, left);
        return combine_bitmaps(walker, operation, &left, &right);
    }
    left = block_open(walker, left);
    right = block_open(walker, right);
    walker_spend(walker, 2 + (left.runs.size + right.runs.size) / RUNS_PER_WORK);
    if (operation != SET_SYMMETRIC_DIFFERENCE)
        return combine_runs(walker, operation, left, right);
    struct set_block both = combine_runs(walker, SET_INTERSECTION, block_share(&left), block_share(&right));
    return block_combine(walker, SET_DIFFERENCE, combine_runs(walker, SET_UNION, left, right), both);
}
