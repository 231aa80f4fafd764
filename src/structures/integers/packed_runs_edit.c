/* Adding and removing one key of packed runs. */
#include "structures/integers/packed_runs.h"

enum {
    /* How many keys a plain array gains between looks at whether lengths would save space: powers of two. */
    JOIN_INTERVAL = 32,
    EARLY_JOIN_INTERVAL = 8,
};

static inline bool fits(const struct integers_layout *layout, struct run run)
{
    return run.first >= layout->base &&
           run.first - layout->base <= UINT64_MAX >> (64 - layout->width + layout->length_width) &&
           (run.last - run.first) >> layout->length_width == 0;
}

bool packed_plan_add(const struct integers_layout *layout, uint64_t key, struct packed_edit *edit)
{
    size_t index = packed_search(layout, 0, key);
    struct run run = {key, key};
    struct run next = index < layout->size ? packed_run(layout, index) : run;
    if (index < layout->size && next.first <= key)
        return false;
    struct run previous = index ? packed_run(layout, index - 1) : run;
    bool follows = run_continues(previous.last, key), precedes = run_continues(key, next.first);
    bool tries_lengths = false;
    if (!layout->length_width) {
        uint32_t interval = layout->size < JOIN_INTERVAL ? EARLY_JOIN_INTERVAL : JOIN_INTERVAL;
        tries_lengths = ((layout->size + 1) & (interval - 1)) == 0 && (follows || precedes);
        follows = precedes = false;
    }
    run = (struct run){follows ? previous.first : key, precedes ? next.last : key};
    edit->index = index - follows;
    edit->removed = (size_t)follows + precedes;
    edit->added = 1;
    edit->runs[0] = run;
    edit->repacks = tries_lengths || !fits(layout, run);
    edit->size = layout->size + 1 - follows - precedes;
    edit->count = layout->count + 1;
    return true;
}

bool packed_plan_remove(const struct integers_layout *layout, uint64_t key, struct packed_edit *edit)
{
    size_t index = packed_search(layout, 0, key);
    if (index == layout->size)
        return false;
    struct run run = packed_run(layout, index);
    if (key < run.first)
        return false;
    size_t added = 0;
    if (run.first < key)
        edit->runs[added++] = (struct run){run.first, key - 1};
    if (key < run.last)
        edit->runs[added++] = (struct run){key + 1, run.last};
    edit->index = index;
    edit->removed = 1;
    edit->added = added;
    edit->repacks = key < run.last && !fits(layout, (struct run){key + 1, run.last});
    edit->size = (uint32_t)(layout->size + added - 1);
    edit->count = layout->count - 1;
    return true;
}

typedef uint64_t word_pair __attribute__((vector_size(16), aligned(1), may_alias));

/* Both move the bits that lie from the bit `from` on, in the words up to the bit `end`, by less than a word.
 */

static void shift_up(uint8_t *data, size_t from, size_t end, size_t distance)
{
    uint8_t *lowest = data + from / 64 * 8, *at = data + (end - 1) / 64 * 8;
    for (; at - lowest >= 16; at -= 16)
        *(word_pair *)(at - 8) =
            *(word_pair *)(at - 8) << distance | *(word_pair *)(at - 16) >> (64 - distance);
    if (at > lowest)
        store_u64(at, load_u64(at) << distance | load_u64(lowest) >> (64 - distance));
    uint64_t word = load_u64(lowest), moved = UINT64_MAX << from % 64;
    store_u64(lowest, (word & ~moved) | (word & moved) << distance);
}

static void shift_down(uint8_t *data, size_t from, size_t end, size_t distance)
{
    uint8_t *lowest = data + from / 64 * 8, *highest = data + (end - 1) / 64 * 8, *at = lowest;
    uint64_t word = load_u64(lowest), moved = UINT64_MAX << from % 64;
    for (; highest - at >= 16; at += 16)
        *(word_pair *)at = *(word_pair *)at >> distance | *(word_pair *)(at + 8) << (64 - distance);
    if (at < highest)
        store_u64(at, load_u64(at) >> distance | load_u64(highest) << (64 - distance));
    store_u64(highest, load_u64(highest) >> distance);
    store_u64(lowest, (word & ~moved) | (load_u64(lowest) & moved));
}

static void open_place(uint8_t *data, size_t index, size_t size, size_t width)
{
    if (width % 8)
        shift_up(data, index * width, (size + 1) * width, width);
    else
        memmove(data + (index + 1) * width / 8, data + index * width / 8, (size - index) * width / 8);
}

static void close_place(uint8_t *data, size_t index, size_t size, size_t width)
{
    if (width % 8) {
        shift_down(data, index * width, size * width, width);
        return;
    }
    memmove(data + index * width / 8, data + (index + 1) * width / 8, (size - index - 1) * width / 8);
    memset(data + (size - 1) * width / 8, 0, width / 8);
}

static void put_number(uint8_t *data, size_t index, size_t width, uint64_t number)
{
    size_t end = (index + 1) * width, shift = 64 - width - -end % 8;
    uint8_t *at = data + (end + 7) / 8 - 8;
    store_u64(at, (load_u64(at) & ~(UINT64_MAX >> (64 - width) << shift)) | number << shift);
}

void packed_apply(const struct integers_layout *layout, const struct packed_edit *edit, uint8_t *data)
{
    if (edit->added > edit->removed && edit->index + edit->removed < layout->size)
        open_place(data, edit->index, layout->size, layout->width);
    else if (edit->added < edit->removed)
        close_place(data, edit->index, layout->size, layout->width);
    for (size_t i = 0; i < edit->added; i++)
        put_number(data, edit->index + i, layout->width, packed_number(layout, edit->runs[i]));
}

void packed_unpack_edited(const struct integers_layout *layout, const struct packed_edit *edit,
                          struct runs *result)
{
    packed_unpack(layout, 0, edit->index, result);
    for (size_t i = 0; i < edit->added; i++)
        runs_push(result, edit->runs[i]);
    packed_unpack(layout, edit->index + edit->removed, layout->size, result);
}
