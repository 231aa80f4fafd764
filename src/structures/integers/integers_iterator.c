#include "structures/integers/integers.h"

/* The first set bit from a position on, or BITMAP_BITS. */
static size_t next_bit(const uint64_t *bitmap, size_t position)
{
    uint64_t wanted = UINT64_MAX << position % 64;
    for (size_t i = position / 64; i < BITMAP_WORDS; i++, wanted = UINT64_MAX)
        if (bitmap[i] & wanted)
            return i * 64 + (size_t)__builtin_ctzll(bitmap[i] & wanted);
    return BITMAP_BITS;
}

/* False if the page has no member from `index` on. */
static bool stand_on(struct integers_iterator *iterator, size_t index)
{
    const uint64_t *bitmap = integers_layout_bitmap(&iterator->layout);
    iterator->index = bitmap ? next_bit(bitmap, index) : index;
    return iterator->index < (bitmap ? BITMAP_BITS : iterator->layout.count);
}

void integers_move_to(struct integers_iterator *iterator, size_t index)
{
    if (stand_on(iterator, index))
        return;
    if (!iterator->set || !page_tree_next(&iterator->set->tree, &iterator->cursor)) {
        iterator->layout.count = 0;
        return;
    }
    iterator->layout = integers_layout_of(iterator->cursor.page);
    stand_on(iterator, 0);
}

static void search_page(struct integers_iterator *iterator, uint64_t key)
{
    const struct integers_layout *layout = &iterator->layout;
    if (key <= layout->base)
        integers_move_to(iterator, 0);
    else if (!layout->width)
        integers_move_to(iterator, MIN(key - layout->base, BITMAP_BITS));
    else
        integers_move_to(iterator, integers_layout_search(layout, iterator->index, key));
}

void integers_iterate(const struct integers *set, uint64_t from, struct integers_iterator *iterator)
{
    iterator->set = set;
    iterator->index = 0;
    if (!page_tree_seek(&set->tree, from, &iterator->cursor)) {
        iterator->layout = (struct integers_layout){0};
        return;
    }
    iterator->layout = integers_layout_of(iterator->cursor.page);
    search_page(iterator, from);
}

void integers_skip_to(struct integers_iterator *iterator, uint64_t key)
{
    if (integers_ended(iterator) || integers_current(iterator) >= key)
        return;
    if (iterator->set && key > page_tree_next_key(&iterator->set->tree, &iterator->cursor))
        integers_iterate(iterator->set, key, iterator);
    else
        search_page(iterator, key);
}

uint64_t integers_mark(const struct integers *set, uint64_t from, uint64_t origin, uint64_t end,
                       uint64_t *bitmap)
{
    struct integers_iterator iterator;
    integers_iterate(set, from, &iterator);
    if (!integers_ended(&iterator) && integers_current(&iterator) < end) {
        const struct integers_layout *layout = &iterator.layout;
        const uint64_t *words = integers_layout_bitmap(layout);
        size_t to = words ? BITMAP_BITS : integers_layout_search(layout, iterator.index, end);
        for (size_t i = 0; words && i < BITMAP_WORDS; i++)
            bitmap[(layout->base - origin) / 64 + i] |= words[i];
        for (size_t i = iterator.index; !words && i < to; i++) {
            uint64_t bit = integers_layout_key(layout, i) - origin;
            bitmap[bit / 64] |= (uint64_t)1 << bit % 64;
        }
        integers_move_to(&iterator, to);
    }
    return integers_ended(&iterator) ? UINT64_MAX : integers_current(&iterator);
}
