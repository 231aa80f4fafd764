/* Reads the leaves of a plan, by bucket. */
#include "base/prefetch.h"
#include "types/set/set_algebra_internal.h"

enum {
    /* From this many members wanted of one page, the next page is likely to be wanted too. */
    SEQUENTIAL_MEMBERS = 8,
    /* A search for one member costs about as much as unpacking and passing this many. */
    SEARCH_COST = 16,
    PROBE_BATCH = 16,
};

/* Pages lie anywhere in memory, so the processor cannot guess the next. It is taken to be like this one. */
static void prefetch_next_page(const struct integers_iterator *iterator)
{
    if (!iterator->set)
        return;
    struct page_tree_item next = page_tree_peek(&iterator->set->tree, &iterator->cursor);
    size_t size =
        iterator->layout.width ? MIN(next.count * iterator->layout.width, INTEGERS_ARRAY_SIZE) : BITMAP_SIZE;
    for (size_t offset = 0; next.page && offset < size + CACHE_LINE; offset += CACHE_LINE)
        prefetch_line((const char *)next.page + offset);
}

void leaf_start(struct set_leaf *leaf)
{
    if (leaf->source->table) {
        integers_iterate(&leaf->source->table->integers, 0, &leaf->integers);
        return;
    }
    leaf->integers.layout = leaf->source->integers;
    leaf->integers.index = 0;
    leaf->integers.set = NULL;
}

uint64_t leaf_seek(struct set_leaf *leaf, uint64_t position)
{
    if (position > UINT64_MAX >> BITMAP_SHIFT)
        return POSITION_END;
    integers_skip_to(&leaf->integers, position << BITMAP_SHIFT);
    return integers_ended(&leaf->integers) ? POSITION_END : integers_current(&leaf->integers) >> BITMAP_SHIFT;
}

/* A bitmap gets a window of its own. */
uint64_t leaf_horizon(const struct set_leaf *leaf, uint64_t low, size_t quota)
{
    const struct integers_layout *layout = &leaf->integers.layout;
    if (layout->width)
        return integers_layout_key(layout, MIN(leaf->integers.index + quota, layout->count) - 1) >>
               BITMAP_SHIFT;
    uint64_t bucket = layout->base >> BITMAP_SHIFT;
    return bucket == low ? bucket : bucket - 1;
}

static struct set_block block_of_bitmap(const struct integers_layout *layout)
{
    return (struct set_block){.count = layout->count,
                              .items = integers_layout_bitmap(layout),
                              .first = layout->base,
                              .is_bitmap = true};
}

/* Appends the keys of the current page, from the current one up to the index `to`. */
static void append_keys(struct set_walker *walker, struct set_block *block,
                        const struct integers_iterator *iterator, size_t to)
{
    size_t count = block->count + to - iterator->index;
    struct set_scratch *scratch = scratch_take(walker, count * sizeof(uint64_t));
    slice_copy(scratch->words, slice_of(block->items, block->count * sizeof(uint64_t)));
    integers_layout_unpack(&iterator->layout, iterator->index, to, scratch->words + block->count);
    scratch_release(walker, block->scratch);
    *block = (struct set_block){.count = count, .items = scratch->words, .scratch = scratch};
}

struct set_block leaf_load(struct set_walker *walker, struct set_leaf *leaf, uint64_t high)
{
    struct integers_iterator *iterator = &leaf->integers;
    if (!iterator->layout.width) {
        prefetch_next_page(iterator);
        return block_of_bitmap(&iterator->layout);
    }
    uint64_t last = bucket_last(high << BITMAP_SHIFT);
    struct set_block block = {0};
    /* The window's last bucket may go on in further arrays. */
    while (!integers_ended(iterator) && integers_current(iterator) <= last) {
        size_t to = integers_layout_search_above(&iterator->layout, iterator->index, last);
        if (iterator->index == 0)
            prefetch_next_page(iterator);
        append_keys(walker, &block, iterator, to);
        integers_move_to(iterator, to);
    }
    return block;
}

/* Matches a run of the block that lies within the current page. */
static size_t match_integer_page(struct set_walker *walker, struct set_leaf *leaf,
                                 const struct set_block *block, size_t from, size_t to, uint64_t *marks)
{
    const struct integers_iterator *iterator = &leaf->integers;
    const struct integers_layout *layout = &iterator->layout;
    if (to - from >= SEQUENTIAL_MEMBERS)
        prefetch_next_page(iterator);
    if (!layout->width) {
        struct set_block bitmap = block_of_bitmap(layout);
        return block_match(walker, block, from, to, &bitmap, marks);
    }
    size_t count = 0;
    size_t end = integers_layout_search_above(layout, iterator->index, block->items[to - 1]);
    if ((to - from) * SEARCH_COST < end - iterator->index) {
        for (size_t i = from; i < to; i++) {
            size_t index = integers_layout_search(layout, iterator->index, block->items[i]);
            count += mark_if(marks, i, integers_layout_key(layout, index) == block->items[i]);
        }
        return count;
    }
    struct set_block keys = {0};
    append_keys(walker, &keys, iterator, end);
    count = block_match(walker, block, from, to, &keys, marks);
    scratch_release(walker, keys.scratch);
    return count;
}

/* Each side skips ahead to the other, so the cost follows the smaller. */
size_t leaf_match(struct set_walker *walker, struct set_leaf *leaf, const struct set_block *block,
                  uint64_t *marks)
{
    struct integers_iterator *iterator = &leaf->integers;
    struct integers_layout keys = integers_layout_of_keys(block->items, block->count);
    /* So few members are likely to lie pages apart. */
    if (iterator->set && block->count <= PROBE_BATCH && iterator->set->tree.page_count > PROBE_BATCH)
        for (size_t i = 1; i < block->count; i++)
            integers_prefetch(iterator->set, block->items[i]);
    size_t count = 0;
    for (size_t from = 0, to; from < block->count; from = to) {
        integers_skip_to(iterator, block->items[from]);
        if (integers_ended(iterator))
            break;
        from = integers_layout_search(&keys, from, integers_current(iterator));
        to = integers_layout_search_above(&keys, from, integers_layout_last(&iterator->layout));
        if (from < to)
            count += match_integer_page(walker, leaf, block, from, to, marks);
        walker_spend(walker, SEARCH_COST + (to - from) / 2);
    }
    return count;
}
