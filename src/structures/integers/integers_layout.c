#include "structures/integers/integers_layout.h"

#include "structures/integers/packed_runs.h"

bool integers_layout_contains(const struct integers_layout *layout, uint64_t key)
{
    if (layout->form == FORM_RUNS) {
        size_t index = packed_search(layout, 0, key);
        return index < layout->size && packed_run(layout, index).first <= key;
    }
    if (bucket_first(key) != layout->base)
        return false;
    if (layout->form == FORM_BITMAP)
        return bitmap_test(integers_layout_words(layout), key);
    return compact_has_byte(layout, key) && layout->data[compact_offset(layout, key)] >> key % 8 & 1;
}

uint64_t integers_layout_at(const struct integers_layout *layout, size_t rank)
{
    if (layout->form == FORM_RUNS)
        return packed_select(layout, rank);
    const struct kernel *kernel = kernel_fastest();
    const uint64_t *words = integers_layout_words(layout);
    if (layout->form == FORM_BITMAP)
        return layout->base + kernel->select(words, BITMAP_WORDS, rank);
    size_t bit = kernel->select(words + SUMMARY_WORDS, howmany(layout->size, 8), rank);
    return layout->base + kernel->select(words, SUMMARY_WORDS, bit / 8) * 8 + bit % 8;
}

uint64_t integers_layout_word(const struct integers_layout *layout, size_t index)
{
    const uint64_t *words = integers_layout_words(layout);
    if (layout->form == FORM_BITMAP)
        return words[index];
    return layout->data[index] ? kernel_fastest()->expand_word(words, index) : 0;
}

const uint64_t *integers_layout_bitmap(const struct integers_layout *layout, uint64_t *room)
{
    if (layout->form == FORM_BITMAP)
        return integers_layout_words(layout);
    kernel_fastest()->expand(integers_layout_words(layout), false, room);
    return room;
}

void integers_layout_mark(const struct integers_layout *layout, uint64_t *bitmap)
{
    if (layout->form == FORM_BITMAP)
        kernel_fastest()->unite(integers_layout_words(layout), bitmap);
    else
        kernel_fastest()->expand(integers_layout_words(layout), true, bitmap);
}
