/* Reading in ascending order: a reader goes by runs and bitmaps, and an iterator by members. */
#include "base/prefetch.h"
#include "structures/integers/integers.h"

void integers_reader_move_to(struct integers_reader *reader, size_t index)
{
    reader->index = index;
    if (reader->layout.form == FORM_RUNS && index < reader->layout.size)
        return;
    reader->index = 0;
    if (reader->set && page_tree_next(&reader->set->tree, &reader->cursor))
        reader->layout = integers_layout_of(reader->cursor.page);
    else
        reader->layout.count = 0;
}

static void search_page(struct integers_reader *reader, uint64_t key)
{
    const struct integers_layout *layout = &reader->layout;
    if (layout->form == FORM_RUNS)
        integers_reader_move_to(reader, packed_search(layout, reader->index, key));
    else if (key > bucket_last(layout->base))
        integers_reader_move_to(reader, 0);
}

void integers_read(const struct integers *set, uint64_t from, struct integers_reader *reader)
{
    reader->set = set;
    reader->index = 0;
    if (!page_tree_seek(&set->tree, from, &reader->cursor)) {
        reader->layout = (struct integers_layout){0};
        return;
    }
    reader->layout = integers_layout_of(reader->cursor.page);
    if (from > reader->cursor.key)
        search_page(reader, from);
}

void integers_read_layout(struct integers_layout layout, struct integers_reader *reader)
{
    reader->layout = layout;
    reader->index = 0;
    reader->set = NULL;
}

void integers_reader_skip_to(struct integers_reader *reader, uint64_t key)
{
    if (integers_reader_ended(reader))
        return;
    const struct page_tree *tree = reader->set ? &reader->set->tree : NULL;
    if (tree && key > page_tree_next_key(tree, &reader->cursor)) {
        /* The next page is the likeliest, and stepping there reads neither it nor the levels above. */
        if (!page_tree_next(tree, &reader->cursor) || key > page_tree_next_key(tree, &reader->cursor)) {
            integers_read(reader->set, key, reader);
            return;
        }
        reader->layout = integers_layout_of(reader->cursor.page);
        reader->index = 0;
    }
    search_page(reader, key);
}

/* Pages lie anywhere in memory, so the processor cannot guess the next. It is taken to be like this one. */
void integers_reader_prefetch(const struct integers_reader *reader)
{
    if (!reader->set)
        return;
    const char *next = (const char *)page_tree_peek(&reader->set->tree, &reader->cursor).page;
    for (size_t offset = 0; next && offset < reader->cursor.page->size + CACHE_LINE; offset += CACHE_LINE)
        prefetch_line(next + offset);
}

size_t integers_reader_mark(struct integers_reader *reader, uint64_t base, uint64_t last, uint64_t *words)
{
    const struct integers_layout *layout = &reader->layout;
    size_t runs = 0;
    while (!integers_reader_ended(reader) && integers_reader_key(reader) <= bucket_last(last)) {
        size_t to = 0;
        if (reader->index == 0)
            integers_reader_prefetch(reader);
        if (layout->form == FORM_RUNS) {
            to = packed_search_beyond(layout, reader->index, last);
            packed_mark(layout, reader->index, to, base, words);
            runs += to - reader->index + layout->count / BITMAP_BITS * INTEGERS_BITMAP_WEIGHT;
        } else {
            integers_layout_mark(layout, words + (layout->base - base) / 64);
            runs += INTEGERS_BITMAP_WEIGHT;
        }
        integers_reader_move_to(reader, to);
    }
    return runs;
}

uint64_t integers_mark(const struct integers *set, uint64_t from, uint64_t origin, uint64_t end,
                       uint64_t *bitmap)
{
    struct integers_reader reader;
    integers_read(set, from, &reader);
    if (!integers_reader_ended(&reader) && integers_reader_key(&reader) < end) {
        uint64_t high = integers_layout_high(&reader.layout);
        integers_reader_mark(&reader, origin, MIN(high, end - 1), bitmap);
    }
    return integers_reader_ended(&reader) ? UINT64_MAX : integers_reader_key(&reader);
}

static void stand_on_bit(struct integers_iterator *iterator, uint64_t word_base, uint64_t bits)
{
    iterator->key = iterator->last = word_base + (uint64_t)__builtin_ctzll(bits);
    iterator->bits = bits & (bits - 1);
}

/* False if the bitmap has no member from that bit on. */
static bool search_bitmap(struct integers_iterator *iterator, size_t bit)
{
    const struct integers_layout *layout = &iterator->reader.layout;
    uint64_t wanted = UINT64_MAX << bit % 64;
    for (size_t i = bit / 64; i < BITMAP_WORDS; i++, wanted = UINT64_MAX) {
        uint64_t bits = integers_layout_word(layout, i) & wanted;
        if (bits) {
            stand_on_bit(iterator, layout->base + i * 64, bits);
            return true;
        }
    }
    return false;
}

/* Finds the first member from a key on, which the reader reaches. */
static void settle(struct integers_iterator *iterator, uint64_t from)
{
    struct integers_reader *reader = &iterator->reader;
    for (; !integers_reader_ended(reader); integers_reader_move_to(reader, 0)) {
        if (reader->layout.form == FORM_RUNS) {
            struct run run = packed_run(&reader->layout, reader->index);
            iterator->key = MAX(run.first, from);
            iterator->last = run.last;
            return;
        }
        if (search_bitmap(iterator, from - MIN(from, reader->layout.base)))
            return;
    }
}

void integers_iterate(const struct integers *set, uint64_t from, struct integers_iterator *iterator)
{
    integers_read(set, from, &iterator->reader);
    settle(iterator, from);
}

void integers_iterate_layout(struct integers_layout layout, uint64_t from, struct integers_iterator *iterator)
{
    integers_read_layout(layout, &iterator->reader);
    integers_reader_skip_to(&iterator->reader, from);
    settle(iterator, from);
}

void integers_pass_run(struct integers_iterator *iterator)
{
    struct integers_reader *reader = &iterator->reader;
    if (reader->layout.form != FORM_RUNS) {
        uint64_t word_base = iterator->key & -(uint64_t)64;
        if (iterator->bits) {
            stand_on_bit(iterator, word_base, iterator->bits);
            return;
        }
        if (search_bitmap(iterator, word_base - reader->layout.base + 64))
            return;
    }
    integers_reader_move_to(reader, reader->index + 1);
    settle(iterator, 0);
}

/* Each of these takes at least one key, and at most those that the iterator's page has left. */

static size_t take_singles(struct integers_iterator *iterator, uint64_t *keys, size_t most)
{
    struct integers_layout layout = iterator->reader.layout;
    layout.length_width = 0;
    size_t from = iterator->reader.index, count = MIN(layout.size - from, most);
    for (size_t i = 0; i < count; i++)
        keys[i] = packed_run(&layout, from + i).first;
    integers_reader_move_to(&iterator->reader, from + count);
    settle(iterator, 0);
    return count;
}

static size_t take_runs(struct integers_iterator *iterator, uint64_t *keys, size_t most)
{
    const struct integers_layout layout = iterator->reader.layout;
    size_t index = iterator->reader.index, count = 0;
    for (struct run run = {iterator->key, iterator->last};; run = packed_run(&layout, index)) {
        size_t length = MIN(run.last - run.first + 1, most - count);
        for (size_t i = 0; i < length; i++)
            keys[count++] = run.first + i;
        index += length > run.last - run.first;
        if (count == most || index == layout.size)
            break;
    }
    integers_reader_move_to(&iterator->reader, index);
    settle(iterator, keys[count - 1] + 1);
    return count;
}

static size_t take_bits(struct integers_iterator *iterator, uint64_t *keys, size_t most)
{
    const struct integers_layout *layout = &iterator->reader.layout;
    uint64_t base = layout->base, bits = iterator->bits;
    size_t word = (iterator->key - base) / 64, count = 0;
    keys[count++] = iterator->key;
    for (;; bits = integers_layout_word(layout, word)) {
        for (; bits && count < most; bits &= bits - 1)
            keys[count++] = base + word * 64 + (uint64_t)__builtin_ctzll(bits);
        if (bits) {
            stand_on_bit(iterator, base + word * 64, bits);
            return count;
        }
        if (++word == BITMAP_WORDS)
            break;
    }
    integers_reader_move_to(&iterator->reader, 0);
    settle(iterator, 0);
    return count;
}

size_t integers_take(struct integers_iterator *iterator, uint64_t *keys, size_t most)
{
    const struct integers_layout *layout = &iterator->reader.layout;
    size_t count = 0;
    while (count < most && !integers_ended(iterator))
        count += layout->form != FORM_RUNS ? take_bits(iterator, keys + count, most - count)
                 : layout->length_width    ? take_runs(iterator, keys + count, most - count)
                                           : take_singles(iterator, keys + count, most - count);
    return count;
}
