/* Reads the keys of a plan's leaves. */
#include "types/set/algebra/set_probe_internal.h"

enum {
    /* From this many runs wanted of one page, the next page is likely to be wanted too. */
    SEQUENTIAL_RUNS = 8,
    /* A search for one run costs about as much as unpacking and passing this many. */
    SEARCH_COST = 12,
    PAGE_WORK = 8,
    PROBE_BATCH = 16,
    /* Lookups in a compact bitmap that take as long as expanding it. */
    COMPACT_PROBES = 12,
    LONG_RUN = 32,
};

void leaf_start(struct set_leaf *leaf, uint64_t position)
{
    if (leaf->keys.set)
        integers_read(leaf->keys.set, position << BITMAP_SHIFT, &leaf->reader);
    else
        integers_read_layout(leaf->keys.flat, &leaf->reader);
}

uint64_t leaf_seek(struct set_leaf *leaf, uint64_t position)
{
    if (position >= POSITION_LIMIT)
        return POSITION_END;
    integers_reader_skip_to(&leaf->reader, position << BITMAP_SHIFT);
    return leaf_position(leaf);
}

/* A bitmap gets a window of its own. */
uint64_t leaf_horizon(const struct set_leaf *leaf, uint64_t low, size_t quota)
{
    const struct integers_layout *layout = &leaf->reader.layout;
    if (layout->form != FORM_RUNS) {
        uint64_t bucket = layout->base >> BITMAP_SHIFT;
        return bucket == low ? bucket : bucket - 1;
    }
    size_t runs =
        layout->length_width && layout->count > quota ? MAX(quota * layout->size / layout->count, 1) : quota;
    if (leaf->reader.index + runs < layout->size)
        return packed_run(layout, leaf->reader.index + runs - 1).first >> BITMAP_SHIFT;
    uint64_t next_key =
        leaf->reader.set ? page_tree_next_key(&leaf->reader.set->tree, &leaf->reader.cursor) : UINT64_MAX;
    return (next_key - 1) >> BITMAP_SHIFT;
}

bool leaf_has_long_runs(const struct set_leaf *leaf)
{
    const struct integers_layout *layout = &leaf->reader.layout;
    return layout->form == FORM_RUNS && layout->count / LONG_RUN >= layout->size;
}

/* Moving to a page reads its header at once, so it is the page after that which is worth loading. */
static void pass_runs(struct integers_reader *reader, size_t to)
{
    integers_reader_move_to(reader, to);
    if (reader->index == 0 && !integers_reader_ended(reader))
        integers_reader_prefetch(reader);
}

/* A window lies within one page of each leaf that has members in it. */
struct set_block leaf_load(struct set_walker *walker, struct set_leaf *leaf, uint64_t high)
{
    struct integers_reader *reader = &leaf->reader;
    const struct integers_layout *layout = &reader->layout;
    size_t from = reader->index;
    size_t to =
        layout->form == FORM_RUNS ? packed_search_beyond(layout, from, high << BITMAP_SHIFT) : layout->size;
    if (reader->set && to - from == layout->size) {
        size_t count = layout->count;
        const struct page *page = reader->cursor.page;
        pass_runs(reader, to);
        return (struct set_block){count, BLOCK_PAGE, .page = page};
    }
    struct set_block block = block_unpack(walker, layout, from, to);
    pass_runs(reader, to);
    return block;
}

static void match_bitmap(struct set_walker *walker, const struct integers_layout *layout, struct runs runs,
                         struct set_block *result)
{
    size_t count = runs_count(runs);
    block_reserve(walker, result, MIN(count, layout->count));
    if (layout->form == FORM_COMPACT && count == runs.size && count <= COMPACT_PROBES) {
        for (size_t i = 0; i < count; i++)
            if (integers_layout_contains(layout, runs.firsts[i]))
                runs_push(&result->runs, (struct run){runs.firsts[i], runs.firsts[i]});
        return;
    }
    uint64_t room[BITMAP_WORDS];
    runs_intersect_bitmap(&result->runs, runs, integers_layout_bitmap(layout, room));
    walker_spend(walker, (count - runs.size) / 16 + (layout->form == FORM_COMPACT ? SET_BITMAP_WORK : 0));
}

/* With the reader's runs up to the index `end`. */
static void match_runs(struct set_walker *walker, const struct integers_reader *reader, size_t end,
                       struct runs runs, struct set_block *result)
{
    const struct integers_layout *layout = &reader->layout;
    size_t from = reader->index;
    block_reserve(walker, result, runs.size + end - from);
    if (runs.size * SEARCH_COST < end - from) {
        packed_intersect(layout, from, end, runs, &result->runs);
        return;
    }
    uint64_t firsts[INTEGERS_PAGE_RUNS], lasts[INTEGERS_PAGE_RUNS];
    struct runs unpacked = {firsts, layout->length_width ? lasts : firsts, 0};
    packed_unpack(layout, from, end, &unpacked);
    runs_intersect(&result->runs, runs, unpacked);
    walker_spend(walker, (end - from) / 4);
}

/* Matches the runs from `from` on that lie within the reader's page, or a page's worth of flat keys. Returns
 * the first that may have more to match. */
static size_t match_page(struct set_walker *walker, struct integers_reader *reader, struct runs runs,
                         size_t from, struct set_block *result)
{
    const struct integers_layout *layout = &reader->layout;
    bool is_runs = layout->form == FORM_RUNS;
    size_t end = MIN(reader->index + INTEGERS_PAGE_RUNS, layout->size);
    uint64_t last = is_runs ? packed_run(layout, end - 1).last : bucket_last(layout->base);
    size_t to = runs_search_above(runs, from, last);
    if (from == to)
        return to;
    walker_spend(walker, PAGE_WORK + (to - from) / 2);
    if (to - from >= SEQUENTIAL_RUNS && reader->index == 0)
        integers_reader_prefetch(reader);
    if (!is_runs) {
        match_bitmap(walker, layout, runs_slice(runs, from, to), result);
        return to;
    }
    uint64_t wanted = runs.lasts[to - 1];
    bool ends_early = wanted < last && to - from > 1;
    match_runs(walker, reader, ends_early ? packed_search(layout, reader->index, wanted) + 1 : end,
               runs_slice(runs, from, to), result);
    if (wanted <= last)
        return to;
    integers_reader_move_to(reader, end);
    return to - 1;
}

/* Each side skips ahead to the other, so the cost follows the smaller. */
struct set_block leaf_intersect(struct set_walker *walker, struct set_leaf *leaf, struct runs runs)
{
    struct integers_reader *reader = &leaf->reader;
    /* So few members are likely to lie pages apart. */
    if (reader->set && runs.size <= PROBE_BATCH && reader->set->tree.page_count > PROBE_BATCH)
        for (size_t i = 1; i < runs.size; i++)
            integers_prefetch(reader->set, runs.firsts[i]);
    struct set_block result = block_new_runs(walker, runs.size, runs_are_singles(runs));
    for (size_t from = 0; from < runs.size;) {
        integers_reader_skip_to(reader, runs.firsts[from]);
        if (integers_reader_ended(reader))
            break;
        from =
            match_page(walker, reader, runs, runs_search(runs, from, integers_reader_key(reader)), &result);
        walker_spend(walker, 1);
    }
    result.count = runs_count(result.runs);
    return result;
}

/* The probe must stay out of the frames of the walk, which goes as deep as the plan. */
NOT_INLINED struct set_block leaf_look_up(struct set_walker *walker, const struct set_leaf *leaf,
                                          struct set_block block)
{
    block = block_to_keys(walker, block);
    struct set_block found = block_new_runs(walker, block.count, true);
    for (size_t from = 0; from < block.count; from += PROBE_SIZE) {
        struct set_probe probe;
        probe_fill(&probe, block.runs.firsts + from, MIN(block.count - from, PROBE_SIZE));
        for (uint32_t has = probe_leaf(walker, leaf, &probe, probe_all(&probe)); has; has &= has - 1) {
            uint64_t key = probe.keys[__builtin_ctz(has)];
            runs_push(&found.runs, (struct run){key, key});
        }
    }
    found.count = found.runs.size;
    scratch_release(walker, block.scratch);
    return found;
}
