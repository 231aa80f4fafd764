/* The counters of a threshold.
 *
 * In a dense bucket they are *planes*: bitmaps that each hold one bit of every counter, so that an operand is
 * added a word at a time. They start so that a carry out of the last plane means that the threshold is
 * reached. Elsewhere the candidates are an array of keys, and each has a number. */
#include "base/radix_sort.h"
#include "types/set/algebra/set_algebra_internal.h"

#include <stdalign.h>

enum {
    /* With more runs, adding a whole bitmap costs less than adding each. */
    SINGLY_ADDED_RUNS = 64,
    KEYS_PER_WORK = 2,
    /* From so many nominees on, repeats are merged before the array grows. */
    MANY_NOMINEES = 65536,
};

static struct set_block empty_bitmap(struct set_walker *walker, uint64_t base)
{
    struct set_block block = block_new_bitmap(walker, base);
    memset(block.scratch->words, 0, BITMAP_SIZE);
    return block;
}

static void start_planes(struct set_walker *walker, struct set_tally *tally, uint64_t base)
{
    tally->planes = (size_t)(32 - __builtin_clz(tally->least - 1));
    tally->counters = scratch_take(walker, tally->planes * BITMAP_SIZE);
    for (size_t plane = 0; plane < tally->planes; plane++)
        memset(tally->counters->words + plane * BITMAP_WORDS, -tally->least >> plane & 1 ? UINT8_MAX : 0,
               BITMAP_SIZE);
    tally->reached = empty_bitmap(walker, base);
    walker_spend(walker, (tally->planes + 1) * SET_BITMAP_WORK / 4);
}

static uint32_t *start_numbers(struct set_walker *walker, struct set_tally *tally)
{
    size_t size = tally->candidates.count * sizeof(uint32_t);
    tally->counters = scratch_take(walker, size);
    return memset(tally->counters->words, 0, size);
}

struct set_tally tally_among(struct set_walker *walker, uint32_t least, struct set_block block,
                             bool is_bucket)
{
    struct set_tally tally = {least, .candidates = block};
    if (is_bucket && block_is_dense(&block)) {
        start_planes(walker, &tally,
                     block.form == BLOCK_RUNS ? bucket_first(block.runs.firsts[0]) : block.bitmap.base);
    } else {
        tally.candidates = block_to_keys(walker, block);
        start_numbers(walker, &tally);
    }
    return tally;
}

struct set_tally tally_open(struct set_walker *walker, uint32_t least, uint64_t low, uint64_t high)
{
    struct set_tally tally = {.least = least};
    if (low == high) {
        start_planes(walker, &tally, low << BITMAP_SHIFT);
        tally.candidates = empty_bitmap(walker, low << BITMAP_SHIFT);
    } else {
        tally.nominees = scratch_take(walker, 0);
    }
    return tally;
}

static void add_to_plane(uint64_t *restrict plane, uint64_t *restrict carries)
{
    for (size_t i = 0; i < BITMAP_WORDS; i++) {
        uint64_t old = plane[i];
        plane[i] = old ^ carries[i];
        carries[i] &= old;
    }
}

static void add_key(struct set_tally *tally, uint64_t key)
{
    size_t index = key % BITMAP_BITS / 64;
    uint64_t carry = (uint64_t)1 << key % 64, *word = tally->counters->words + index;
    for (size_t left = tally->planes; left; left--, word += BITMAP_WORDS) {
        uint64_t old = *word;
        *word = old ^ carry;
        carry &= old;
    }
    tally->reached.scratch->words[index] |= carry;
}

/* The block is open. The bitmap here must stay out of the frames of the walk, which goes as deep as the plan.
 */
NOT_INLINED static void add_to_planes(struct set_walker *walker, struct set_tally *tally,
                                      const struct set_block *block)
{
    if (block->form == BLOCK_RUNS && block->count == block->runs.size && block->count <= SINGLY_ADDED_RUNS) {
        for (size_t i = 0; i < block->count; i++)
            add_key(tally, block->runs.firsts[i]);
        walker_spend(walker, 1 + block->count / KEYS_PER_WORK);
        return;
    }
    alignas(64) uint64_t carries[BITMAP_WORDS];
    if (block->form == BLOCK_RUNS)
        runs_mark(block->runs, tally->reached.bitmap.base, memset(carries, 0, BITMAP_SIZE));
    else
        memcpy(carries, block->bitmap.words, BITMAP_SIZE);
    for (size_t plane = 0; plane < tally->planes; plane++)
        add_to_plane(tally->counters->words + plane * BITMAP_WORDS, carries);
    walker->kernel->unite(carries, tally->reached.scratch->words);
    walker_spend(walker, (tally->planes + 1) * SET_BITMAP_WORK / 2);
}

static struct sort_item *nominees_of(const struct set_tally *tally)
{
    return (void *)tally->nominees->words;
}

/* Leaves each key once, in order. */
static void merge_nominees(struct set_walker *walker, struct set_tally *tally)
{
    struct sort_item *items = nominees_of(tally);
    radix_sort(items, tally->nominee_count, walker->job);
    size_t distinct = 0;
    for (size_t i = 0; i < tally->nominee_count; i++, walker_spend(walker, 1)) {
        if (distinct && items[i].key == items[distinct - 1].key)
            items[distinct - 1].value += items[i].value;
        else
            items[distinct++] = items[i];
    }
    tally->nominee_count = distinct;
}

static void add_nominees(struct set_walker *walker, struct set_tally *tally, const struct set_block *keys)
{
    if (tally->nominee_count + keys->count > tally->nominees->capacity / sizeof(struct sort_item)) {
        if (tally->nominee_count >= MANY_NOMINEES)
            merge_nominees(walker, tally);
        struct set_scratch *larger =
            scratch_take(walker, 2 * (tally->nominee_count + keys->count) * sizeof(struct sort_item));
        job_copy(walker->job, larger->words, nominees_of(tally),
                 tally->nominee_count * sizeof(struct sort_item));
        scratch_release(walker, tally->nominees);
        tally->nominees = larger;
    }
    struct sort_item *end = nominees_of(tally) + tally->nominee_count;
    for (size_t i = 0; i < keys->count; i++)
        end[i] = (struct sort_item){keys->runs.firsts[i], 1};
    tally->nominee_count += keys->count;
    walker_spend(walker, 1 + keys->count / KEYS_PER_WORK);
}

void tally_nominate(struct set_walker *walker, struct set_tally *tally, struct set_block block)
{
    if (block.count && tally->planes) {
        block = block_open(walker, block);
        if (block.form == BLOCK_RUNS)
            runs_mark(block.runs, tally->reached.bitmap.base, tally->candidates.scratch->words);
        else
            walker->kernel->unite(block.bitmap.words, tally->candidates.scratch->words);
        add_to_planes(walker, tally, &block);
    } else if (block.count) {
        block = block_to_keys(walker, block);
        add_nominees(walker, tally, &block);
    }
    scratch_release(walker, block.scratch);
}

void tally_close(struct set_walker *walker, struct set_tally *tally)
{
    struct set_block *candidates = &tally->candidates;
    if (tally->planes) {
        candidates->count = walker->kernel->count(candidates->bitmap.words);
        return;
    }
    merge_nominees(walker, tally);
    *candidates = block_new_runs(walker, tally->nominee_count, true);
    candidates->count = candidates->runs.size = tally->nominee_count;
    uint32_t *numbers = start_numbers(walker, tally);
    for (size_t i = 0; i < candidates->count; i++) {
        candidates->runs.firsts[i] = nominees_of(tally)[i].key;
        numbers[i] = (uint32_t)nominees_of(tally)[i].value;
    }
    scratch_release(walker, tally->nominees);
}

void tally_count(struct set_walker *walker, struct set_tally *tally, struct set_block block)
{
    if (block.count && tally->planes) {
        block = block_open(walker, block);
        add_to_planes(walker, tally, &block);
    } else if (block.count) {
        block = block_to_keys(walker, block);
        uint32_t *numbers = (uint32_t *)tally->counters->words;
        for (size_t i = 0, at = 0; i < block.count; i++) {
            at = runs_search(tally->candidates.runs, at, block.runs.firsts[i]);
            numbers[at++]++;
        }
        walker_spend(walker, block.count);
    }
    scratch_release(walker, block.scratch);
}

struct set_block tally_finish(struct set_walker *walker, struct set_tally *tally)
{
    struct set_block result = tally->reached;
    if (tally->planes) {
        result.count = walker->kernel->count(result.bitmap.words);
    } else {
        const uint32_t *numbers = (const uint32_t *)tally->counters->words;
        result = block_new_runs(walker, tally->candidates.count, true);
        for (size_t i = 0; i < tally->candidates.count; i++) {
            result.runs.firsts[result.count] = tally->candidates.runs.firsts[i];
            result.count += numbers[i] >= tally->least;
        }
        result.runs.size = result.count;
    }
    scratch_release(walker, tally->counters);
    scratch_release(walker, tally->candidates.scratch);
    return result;
}
