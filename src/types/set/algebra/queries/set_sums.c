/* Adds up the scores of a selection's members, a *batch* of its keys at a time.
 *
 * An input with keys is read in order, or asked about the batch if it is much larger. One without keys is
 * asked about each member unless it is the smaller side. Its members in the selection are then listed
 * beforehand. */
#include "base/memory.h"
#include "base/radix_sort.h"
#include "types/set/algebra/queries/set_queries_internal.h"

#include <math.h>

enum {
    BATCH_KEYS = 16384,
    SLOTS_A_KEY = 8,
    DIRECT_SLOTS_A_KEY = 32,
    /* An input with keys is asked if it has so many times the members of the selection. */
    ASKED_RATIO = 4,
    LOOKUP_WORK = 10,
    INPUT_WORK = 8,
    READ_KEYS = 1024,
    PLACED_KEYS = 256,
};

/* Keys, each with the bits of its score. */
struct listing {
    struct sort_item *items;
    size_t count;
};

struct summing {
    struct set_algebra *algebra;
    const struct set_selection *selection;
    const struct value *inputs;
    size_t input_count;
    struct listing *listings; /* of each input; NULL if none is listed */
    struct set_best *best;
    size_t batch_count;
    double **sums; /* of each batch, until it is collected; NaN for a member that no input has */
};

struct batch_sums {
    struct set_walker walker;
    uint64_t *keys;
    size_t count;
    /* A key's *place* is its index plus 1. What is added to place 0 is lost. */
    double *sums;
    bool *is_held;
    uint16_t *slots; /* places, by a hash of the key. NULL until something needs them */
    size_t slot_mask;
    bool is_direct; /* the keys lie so close that their distance from the first serves as the hash */
    uint64_t seed;
};

static bool is_listed(const struct set_leaf *leaf, uint64_t members)
{
    return !leaf->has_keys && members > MAX(leaf->count, SELECTION_FEW_MEMBERS);
}

uint64_t sums_work(const struct value *inputs, size_t input_count, uint64_t members, struct job *job)
{
    uint64_t work = members / 2;
    for (size_t i = 0; i < input_count; i++, job_spend(job, 1)) {
        struct set_leaf leaf;
        leaf_open(&leaf, &inputs[i]);
        work += INPUT_WORK * (1 + members / BATCH_KEYS);
        work += leaf.has_keys ? MIN(leaf.count / 2, members) : LOOKUP_WORK * MIN(leaf.count, members);
    }
    return work;
}

static size_t home_of(const struct batch_sums *batch, uint64_t key)
{
    return batch->is_direct ? MIN(key - batch->keys[0], batch->slot_mask)
                            : hash_word(hash_fold(key ^ batch->seed, 0x9e3779b97f4a7c15)) & batch->slot_mask;
}

static void index_batch(struct batch_sums *batch)
{
    if (batch->slots)
        return;
    uint64_t span = batch->keys[batch->count - 1] - batch->keys[0];
    batch->is_direct = span < batch->count * DIRECT_SLOTS_A_KEY;
    batch->slot_mask =
        batch->is_direct ? span + 1 : UINT64_MAX >> __builtin_clzll(batch->count * SLOTS_A_KEY - 1);
    size_t size = (batch->slot_mask + 1) * sizeof *batch->slots;
    batch->slots = memset(arena_allocate(&batch->walker.arena, size), 0, size);
    for (size_t i = 0; i < batch->count; i++) {
        size_t slot = home_of(batch, batch->keys[i]);
        while (batch->slots[slot])
            slot = (slot + 1) & batch->slot_mask;
        batch->slots[slot] = (uint16_t)(i + 1);
    }
    walker_spend(&batch->walker, batch->count / 2);
}

static inline size_t place_of(const struct batch_sums *batch, uint64_t key)
{
    size_t slot = home_of(batch, key);
    while (!batch->is_direct && batch->slots[slot] && batch->keys[batch->slots[slot] - 1] != key)
        slot = (slot + 1) & batch->slot_mask;
    return batch->slots[slot];
}

/* As in Redis, infinities of both signs add up to 0. */
static inline void add_score(const struct batch_sums *batch, size_t place, double score)
{
    double sum = batch->sums[place] + score;
    batch->sums[place] = isinf(score) && isnan(sum) ? 0 : sum;
    batch->is_held[place] = true;
}

/* The places are found first, as some processors make a load wait until they know where earlier stores go. */
static void add_block(struct batch_sums *batch, struct set_block block)
{
    block = block_to_keys(&batch->walker, block);
    for (size_t from = 0; from < block.count; from += PLACED_KEYS) {
        uint32_t places[PLACED_KEYS];
        size_t count = MIN(block.count - from, PLACED_KEYS);
        for (size_t i = 0; i < count; i++)
            places[i] = (uint32_t)place_of(batch, block.runs.firsts[from + i]);
        for (size_t i = 0; i < count; i++)
            add_score(batch, places[i], 1);
    }
    walker_spend(&batch->walker, 1 + block.count / 2);
    scratch_release(&batch->walker, block.scratch);
}

static void add_keys(struct batch_sums *batch, struct set_leaf *leaf, bool asks)
{
    uint64_t low = batch->keys[0] >> BITMAP_SHIFT, high = batch->keys[batch->count - 1] >> BITMAP_SHIFT;
    index_batch(batch);
    leaf_start(leaf, low);
    if (asks) {
        add_block(batch, leaf_intersect(&batch->walker, leaf, runs_of_keys(batch->keys, batch->count)));
        return;
    }
    for (low = leaf_seek(leaf, low); low <= high; low = leaf_position(leaf)) {
        uint64_t horizon = leaf_horizon(leaf, low, READ_KEYS);
        add_block(batch, leaf_load(&batch->walker, leaf, MIN(horizon, high)));
    }
}

static void add_listed(struct batch_sums *batch, struct listing listing)
{
    size_t at = 0;
    for (size_t end = listing.count; at < end;) {
        size_t middle = at + (end - at) / 2;
        if (listing.items[middle].key < batch->keys[0])
            at = middle + 1;
        else
            end = middle;
    }
    index_batch(batch);
    for (; at < listing.count && listing.items[at].key <= batch->keys[batch->count - 1]; at++) {
        double score;
        memcpy(&score, &listing.items[at].value, sizeof score);
        add_score(batch, place_of(batch, listing.items[at].key), score);
        walker_spend(&batch->walker, 1);
    }
}

static void add_looked_up(struct batch_sums *batch, const struct value *input)
{
    for (size_t from = 0; from < batch->count; from += PROBE_SIZE) {
        struct set_probe probe;
        double scores[PROBE_SIZE];
        probe_fill(&probe, batch->keys + from, MIN(batch->count - from, PROBE_SIZE));
        for (uint32_t found = probe_scores(&batch->walker, input, &probe, probe_all(&probe), scores); found;
             found &= found - 1)
            add_score(batch, 1 + from + (size_t)__builtin_ctz(found), scores[__builtin_ctz(found)]);
    }
}

static struct runs keys_of_batch(const struct summing *summing, size_t number)
{
    const struct set_selection *selection = summing->selection;
    return runs_slice(runs_of_keys(selection->keys, selection->count),
                      part_start(selection->count, summing->batch_count, number),
                      part_start(selection->count, summing->batch_count, number + 1));
}

static void sum_batch(void *context, size_t number, struct job *job)
{
    const struct summing *summing = context;
    uint64_t members = summing->selection->count;
    struct runs keys = keys_of_batch(summing, number);
    struct batch_sums batch = {walker_for_part(summing->algebra, job), keys.firsts, keys.size,
                               memory_zeroed(keys.size + 1, sizeof(double)),
                               .seed = summing->algebra->texts.space->heap->hash_key.words[0]};
    batch.is_held = memset(arena_allocate(&batch.walker.arena, keys.size + 1), 0, keys.size + 1);
    for (size_t i = 0; i < summing->input_count; i++, job_spend(job, INPUT_WORK)) {
        struct set_leaf leaf;
        leaf_open(&leaf, &summing->inputs[i]);
        if (!leaf.count)
            continue;
        if (leaf.has_keys)
            add_keys(&batch, &leaf, leaf.count / ASKED_RATIO > members);
        else if (is_listed(&leaf, members))
            add_listed(&batch, summing->listings[i]);
        else
            add_looked_up(&batch, leaf.input);
    }
    static const double absent_or_not[] = {NAN, 0};
    for (size_t i = 0; i < batch.count; i++)
        batch.sums[i] = batch.sums[i + 1] + absent_or_not[batch.is_held[i + 1]];
    summing->sums[number] = batch.sums;
    walker_free(&batch.walker);
}

/* Only the members that have a chance are read. */
static bool offer_batch(void *context, size_t number)
{
    const struct summing *summing = context;
    struct set_walker *walker = &summing->algebra->walker;
    struct runs keys = keys_of_batch(summing, number);
    double *sums = summing->sums[number], sign = summing->best->direction == ZSET_ASCENDING ? 1 : -1;
    for (size_t at = 0; at < keys.size;) {
        uint64_t chosen[PROBE_SIZE];
        double scores[PROBE_SIZE];
        size_t count = 0, from = at;
        double bound = sign * best_bound(summing->best);
        for (; at < keys.size && count < PROBE_SIZE; at++) {
            chosen[count] = keys.firsts[at];
            scores[count] = sums[at];
            count += sign * sums[at] <= bound;
        }
        struct set_probe probe;
        probe_fill(&probe, chosen, count);
        for (size_t i = 0; i < count; i++)
            best_offer(summing->best, &(struct zset_entry){probe_texts(walker, &probe)[i], scores[i]});
        walker_spend(walker, count + (at - from) / 4);
    }
    memory_free(sums);
    return true;
}

static struct listing list_input(struct set_walker *walker, const struct set_selection *selection,
                                 const struct set_leaf *leaf)
{
    struct listing listing = {arena_allocate(&walker->arena, leaf->count * sizeof *listing.items), 0};
    struct probe_reader reader;
    struct set_probe probe;
    for (probe_reader_start(&reader, leaf->input, 0, leaf->count, ZSET_ASCENDING);
         probe_read(walker, &reader, &probe);) {
        for (uint32_t found = selection_test(walker, selection, &probe); found; found &= found - 1) {
            size_t index = (size_t)__builtin_ctz(found);
            double score = probe_reader_score(&reader, &probe, index);
            listing.items[listing.count].key = probe.keys[index];
            memcpy(&listing.items[listing.count++].value, &score, sizeof score);
        }
    }
    radix_sort(listing.items, listing.count, walker->job);
    return listing;
}

static bool list_inputs(struct summing *summing, struct set_budget budget)
{
    struct set_walker *walker = &summing->algebra->walker;
    struct set_leaf leaf;
    uint64_t listed = 0;
    for (size_t i = 0; i < summing->input_count; i++, walker_spend(walker, 1)) {
        leaf_open(&leaf, &summing->inputs[i]);
        listed += is_listed(&leaf, summing->selection->count) ? leaf.count : 0;
    }
    if (!listed)
        return true;
    if (!budget_allows(budget, 0, 2 * listed * sizeof(struct sort_item)))
        return false;
    summing->listings = arena_allocate(&walker->arena, summing->input_count * sizeof *summing->listings);
    for (size_t i = 0; i < summing->input_count; i++, walker_spend(walker, 1)) {
        leaf_open(&leaf, &summing->inputs[i]);
        if (is_listed(&leaf, summing->selection->count))
            summing->listings[i] = list_input(walker, summing->selection, &leaf);
    }
    return true;
}

bool sums_offer(struct set_algebra *algebra, struct set_selection *selection, const struct value *inputs,
                size_t input_count, struct set_budget budget, struct set_best *best)
{
    struct set_walker *walker = &algebra->walker;
    struct summing summing = {algebra, selection, inputs, input_count, .best = best};
    uint64_t work = sums_work(inputs, input_count, selection->count, walker->job);
    if (!budget_allows(budget, work, 0) || !selection_list(walker, budget, selection) ||
        !list_inputs(&summing, budget))
        return false;
    size_t parts = job_part_count(walker->job, work);
    summing.batch_count = MIN(MAX(parts, howmany(selection->count, BATCH_KEYS)), selection->count);
    summing.sums = arena_allocate(&walker->arena, summing.batch_count * sizeof *summing.sums);
    if (parts)
        algebra_split_with_texts(algebra, summing.batch_count, sum_batch, offer_batch, &summing);
    for (size_t i = 0; !parts && i < summing.batch_count; i++) {
        sum_batch(&summing, i, walker->job);
        offer_batch(&summing, i);
    }
    walker->spent += work;
    return true;
}
