/* Counts a selection's members in each of many inputs. Of the selection and a facet, the smaller is read and
 * the other is asked. Parts take whole facets. */
#include "base/memory.h"
#include "types/set/algebra/queries/set_queries_internal.h"

#include <stdalign.h>

enum {
    FACET_WORK = 8,
    LOOKUP_WORK = 8,
    /* Reading so many runs of a facet takes a unit of work, and as long as asking it about one key. */
    RUNS_PER_WORK = 8,
    RUNS_PER_KEY = 24,
    ASKED_KEYS = 4096,
};

struct counting {
    struct set_algebra *algebra;
    struct set_selection selection;
    const struct value *facets;
    uint64_t *counts;
    size_t *firsts; /* the first facet of each part, and then the end */
};

/* Whether the facet is asked about the selection's keys. */
static bool is_asked(const struct set_selection *selection, const struct set_leaf *facet)
{
    return facet->has_keys ? !selection->words || selection->count * RUNS_PER_KEY < leaf_weight(facet)
                           : selection->count <= MAX(facet->count, SELECTION_FEW_MEMBERS);
}

static uint64_t work_of(const struct set_selection *selection, const struct set_leaf *facet)
{
    if (!facet->has_keys)
        return FACET_WORK + MIN(selection->count, facet->count) * LOOKUP_WORK;
    return FACET_WORK + (is_asked(selection, facet) ? MIN(selection->count, facet->count) * 2
                                                    : leaf_weight(facet) / RUNS_PER_WORK);
}

static uint64_t count_bits(const uint64_t *words, uint64_t first, uint64_t last)
{
    uint64_t count = 0, wanted = UINT64_MAX << first % 64;
    for (uint64_t i = first / 64; i < last / 64; i++, wanted = UINT64_MAX)
        count += (uint64_t)__builtin_popcountll(words[i] & wanted);
    return count + (uint64_t)__builtin_popcountll(words[last / 64] & wanted & UINT64_MAX >> (63 - last % 64));
}

/* In these three, the layout's base is relative to the bitmap. */
static uint64_t count_long_runs(const struct integers_layout *layout, size_t from, size_t to,
                                const uint64_t *words)
{
    uint64_t count = 0;
    for (size_t i = from; i < to; i++) {
        struct run run = packed_run(layout, i);
        count += count_bits(words, run.first, run.last);
    }
    return count;
}

static uint64_t count_singles(struct integers_layout layout, size_t from, size_t to, const uint64_t *words)
{
    uint64_t count = 0;
    layout.length_width = 0;
    for (size_t i = from; i < to; i++) {
        uint64_t bit = packed_run(&layout, i).first;
        count += words[bit / 64] >> bit % 64 & 1;
    }
    return count;
}

static uint64_t count_runs(const struct kernel *kernel, struct integers_layout layout, size_t from, size_t to,
                           const uint64_t *words)
{
    if (layout.length_width)
        return count_long_runs(&layout, from, to, words);
    /* A group of offsets takes as many bytes as each has bits. */
    size_t size = packed_bytes(&layout), first = howmany(from, OFFSET_GROUP);
    size_t end = MIN(to / OFFSET_GROUP, (size - MIN(size, OFFSETS_OVERREAD)) / layout.width);
    if (!kernel->count_marked || layout.width > OFFSET_MOST_WIDTH || first >= end)
        return count_singles(layout, from, to, words);
    return count_singles(layout, from, first * OFFSET_GROUP, words) +
           kernel->count_marked(layout.data + first * layout.width, layout.width, end - first,
                                (int64_t)layout.base, words) +
           count_singles(layout, end * OFFSET_GROUP, to, words);
}

/* Reads a facet that has keys, for a selection that is a bitmap. */
static uint64_t count_pages(struct set_walker *walker, const struct set_selection *selection,
                            struct set_leaf *facet)
{
    struct integers_reader *reader = &facet->reader;
    const struct integers_layout *layout = &reader->layout;
    uint64_t last = selection->low + (selection->bits - 1), count = 0;
    leaf_start(facet, selection->low >> BITMAP_SHIFT);
    leaf_seek(facet, selection->low >> BITMAP_SHIFT);
    while (!integers_reader_ended(reader) && integers_reader_key(reader) <= last) {
        integers_reader_prefetch(reader);
        size_t to = 0;
        if (layout->form == FORM_RUNS) {
            to = integers_layout_high(layout) <= last ? layout->size
                                                      : packed_search_beyond(layout, reader->index, last);
            struct integers_layout relative = *layout;
            relative.base -= selection->low;
            count += count_runs(walker->kernel, relative, reader->index, to, selection->words);
        } else {
            alignas(64) uint64_t room[BITMAP_WORDS];
            count += walker->kernel->combine(SET_INTERSECTION, integers_layout_bitmap(layout, room),
                                             selection->words + (layout->base - selection->low) / 64, room);
        }
        walker_spend(walker, 1 + integers_layout_weight(layout) / RUNS_PER_WORK);
        integers_reader_move_to(reader, to);
    }
    return count;
}

static uint64_t count_asked(struct set_walker *walker, const struct set_selection *selection,
                            struct set_leaf *facet)
{
    struct runs keys = runs_of_keys(selection->keys, selection->count);
    uint64_t count = 0;
    if (facet->has_keys)
        leaf_start(facet, keys.firsts[0] >> BITMAP_SHIFT);
    for (size_t from = 0, to; from < keys.size; from = to) {
        if (facet->has_keys && integers_reader_ended(&facet->reader))
            break;
        from = facet->has_keys ? runs_search(keys, from, integers_reader_key(&facet->reader)) : from;
        to = MIN(from + ASKED_KEYS, keys.size);
        struct set_block asked = {to - from, BLOCK_RUNS, .runs = runs_slice(keys, from, to)};
        struct set_block found =
            facet->has_keys ? leaf_intersect(walker, facet, asked.runs) : leaf_look_up(walker, facet, asked);
        count += found.count;
        scratch_release(walker, found.scratch);
    }
    return count;
}

static uint64_t count_members(struct set_walker *walker, const struct set_selection *selection,
                              const struct set_leaf *facet)
{
    struct probe_reader reader;
    struct set_probe probe;
    uint64_t count = 0;
    probe_reader_start(&reader, facet->input, 0, facet->count, ZSET_ASCENDING);
    while (probe_read(walker, &reader, &probe))
        count += (uint64_t)__builtin_popcount(selection_test(walker, selection, &probe));
    return count;
}

static void count_facets(const struct counting *counting, size_t from, size_t to, struct job *job)
{
    const struct set_selection *selection = &counting->selection;
    struct set_walker walker = walker_for_part(counting->algebra, job);
    for (size_t i = from; i < to; i++, job_spend(job, FACET_WORK)) {
        struct set_leaf facet;
        leaf_open(&facet, &counting->facets[i]);
        counting->counts[i] = !facet.count || !selection->count ? 0
                              : is_asked(selection, &facet)     ? count_asked(&walker, selection, &facet)
                              : facet.has_keys                  ? count_pages(&walker, selection, &facet)
                                                                : count_members(&walker, selection, &facet);
    }
    walker_free(&walker);
}

static void count_part(void *context, size_t part, struct job *job)
{
    const struct counting *counting = context;
    count_facets(counting, counting->firsts[part], counting->firsts[part + 1], job);
}

/* Each count is still the work of all facets before it. */
static void cut_into_parts(struct counting *counting, size_t facet_count, uint64_t work, size_t part_count)
{
    struct set_walker *walker = &counting->algebra->walker;
    counting->firsts = arena_allocate(&walker->arena, (part_count + 1) * sizeof *counting->firsts);
    for (size_t part = 0, facet = 0; part <= part_count; part++, job_spend(walker->job, 1)) {
        for (; facet < facet_count && counting->counts[facet] < part_start(work, part_count, part); facet++)
            job_spend(walker->job, 1);
        counting->firsts[part] = facet;
    }
}

static bool count_all(struct counting *counting, size_t facet_count, struct set_budget budget)
{
    struct set_algebra *algebra = counting->algebra;
    struct job *job = algebra->walker.job;
    uint64_t work = 0;
    bool needs_keys = false, needs_texts = false;
    for (size_t i = 0; i < facet_count; i++, job_spend(job, SET_NODE_WORK)) {
        struct set_leaf facet;
        leaf_open(&facet, &counting->facets[i]);
        counting->counts[i] = work;
        work += work_of(&counting->selection, &facet);
        needs_keys |= counting->selection.count && is_asked(&counting->selection, &facet);
        needs_texts |= !facet.has_keys;
    }
    if (!budget_allows(budget, work, 0) ||
        (needs_keys && !selection_list(&algebra->walker, budget, &counting->selection)))
        return false;
    size_t part_count = job_part_count(job, work);
    if (!part_count) {
        count_facets(counting, 0, facet_count, job);
        return true;
    }
    cut_into_parts(counting, facet_count, work, part_count);
    if (needs_texts)
        algebra_split_with_texts(algebra, part_count, count_part, NULL, counting);
    else
        job_split(job, part_count, count_part, NULL, counting);
    return true;
}

/* Enough to tell, before the selection is made, that the facets will be heavy. */
static uint64_t rough_work(const struct set_algebra *algebra, const struct value *facets, size_t count)
{
    uint64_t work = 0;
    for (size_t i = 0; i < count; i++, job_spend(algebra->walker.job, 1)) {
        struct set_leaf facet;
        leaf_open(&facet, &facets[i]);
        work += MIN(node_size(algebra->whole),
                    facet.has_keys ? leaf_weight(&facet) / RUNS_PER_WORK : facet.count);
    }
    return work;
}

bool set_algebra_count_facets(struct set_algebra *algebra, const struct value *facets, size_t facet_count,
                              struct set_budget budget, uint64_t *size, uint64_t *counts)
{
    struct counting counting = {algebra, .facets = facets};
    counting.counts = counts;
    const struct set_node *whole = algebra->whole;
    bool is_size_known = !whole || whole->leaf;
    if (!size || is_size_known)
        algebra_narrow(algebra, facets, facet_count);
    algebra_admit_inputs(algebra, facets, facet_count);
    bool is_done = budget_allows(budget, rough_work(algebra, facets, facet_count), 0) &&
                   selection_make(algebra, budget, &counting.selection) &&
                   count_all(&counting, facet_count, budget);
    if (size)
        *size = is_size_known ? node_size(whole) : counting.selection.count;
    selection_free(&counting.selection);
    return is_done;
}
