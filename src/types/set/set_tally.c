/* The counters of a threshold.
 *
 * In a dense bucket they are *planes*: bitmaps that each hold one bit of every counter, so that an operand is
 * added a word at a time. They start so that a carry out of the last plane means that the threshold is
 * reached. Elsewhere the candidates are an array of keys, and each has a number. */
#include "types/set/set_algebra_internal.h"

#include <stdalign.h>

enum {
    /* With more runs, adding a whole bitmap costs less than adding each. */
    SINGLY_ADDED_RUNS = 64,
    KEYS_PER_WORK = 2,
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
    if (low == high)
        start_planes(walker, &tally, low << BITMAP_SHIFT);
    tally.candidates =
        low == high ? empty_bitmap(walker, low << BITMAP_SHIFT) : block_new_runs(walker, 0, true);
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

/* The block is open. */
static void add_to_planes(struct set_walker *walker, struct set_tally *tally, const struct set_block *block)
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

/* Until the tally is closed, its candidates are in no order and may repeat. */
static void append_keys(struct set_walker *walker, struct set_block *keys, const struct set_block *more)
{
    size_t count = keys->count + more->count;
    if (count * sizeof(uint64_t) > keys->scratch->capacity) {
        struct set_block larger = block_new_runs(walker, 2 * count, true);
        memcpy(larger.runs.firsts, keys->runs.firsts, keys->count * sizeof(uint64_t));
        larger.count = keys->count;
        scratch_release(walker, keys->scratch);
        *keys = larger;
    }
    runs_list_keys(more->runs, keys->runs.firsts + keys->count);
    keys->count = count;
    walker_spend(walker, 1 + more->count / KEYS_PER_WORK);
}

void tally_nominate(struct set_walker *walker, struct set_tally *tally, struct set_block block)
{
    if (block.count) {
        block = block_open(walker, block);
        if (!tally->planes)
            append_keys(walker, &tally->candidates, &block);
        else if (block.form == BLOCK_RUNS)
            runs_mark(block.runs, tally->reached.bitmap.base, tally->candidates.scratch->words);
        else
            walker->kernel->unite(block.bitmap.words, tally->candidates.scratch->words);
        if (tally->planes)
            add_to_planes(walker, tally, &block);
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
    uint64_t *keys = candidates->runs.firsts;
    set_keys_sort(keys, candidates->count, walker->job);
    walker->spent += candidates->count;
    uint32_t *numbers = start_numbers(walker, tally);
    size_t distinct = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        distinct += !i || keys[i] != keys[distinct - 1];
        keys[distinct - 1] = keys[i];
        numbers[distinct - 1]++;
    }
    candidates->count = candidates->runs.size = distinct;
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
