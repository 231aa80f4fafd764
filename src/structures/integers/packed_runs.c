#include "structures/integers/packed_runs.h"

#include "base/bit_writer.h"

/* Compares whole loads: the bits below an offset cannot change the outcome. */
size_t packed_search(const struct integers_layout *layout, size_t from, uint64_t key)
{
    if (from == layout->size)
        return from;
    struct run final = packed_run(layout, layout->size - 1);
    if (key >= final.first)
        return layout->size - (key <= final.last);
    if (key <= packed_run(layout, from).last)
        return from;
    size_t width = layout->width, end = (from + 1) * width;
    uint64_t above = (key + 1 - layout->base) << (64 - width + layout->length_width);
    for (size_t size = layout->size - 1 - from; size > 1; size -= size / 2) {
        size_t passed = -(size_t)(packed_bits_before(layout->data, end + size / 2 * width) < above);
        end += size / 2 * width & passed;
        from += size / 2 & passed;
    }
    return from + (packed_run(layout, from).last < key);
}

size_t packed_search_beyond(const struct integers_layout *layout, size_t from, uint64_t key)
{
    return bucket_last(key) >= packed_run(layout, layout->size - 1).first
               ? layout->size
               : packed_search(layout, from, bucket_last(key) + 1);
}

static inline size_t length_of(const struct integers_layout *layout, size_t index)
{
    struct run run = packed_run(layout, index);
    return run.last - run.first + 1;
}

/* From the nearer end. */
uint64_t packed_select(const struct integers_layout *layout, size_t rank)
{
    if (!layout->length_width)
        return packed_run(layout, rank).first;
    bool ascends = rank < layout->count / 2;
    size_t index = ascends ? 0 : layout->size - 1, step = ascends ? 1 : SIZE_MAX;
    size_t left = ascends ? rank : layout->count - 1 - rank;
    for (size_t length; left >= (length = length_of(layout, index)); index += step)
        left -= length;
    return ascends ? packed_run(layout, index).first + left : packed_run(layout, index).last - left;
}

size_t packed_count(const struct integers_layout *layout, size_t from, size_t to)
{
    if (!layout->length_width)
        return to - from;
    if (to - from == layout->size)
        return layout->count;
    size_t count = 0;
    for (size_t i = from; i < to; i++)
        count += length_of(layout, i);
    return count;
}

void packed_intersect(const struct integers_layout *layout, size_t from, size_t to, struct runs runs,
                      struct runs *result)
{
    for (size_t i = 0; i < runs.size; i++) {
        from = packed_search(layout, from, runs.firsts[i]);
        struct run run;
        for (size_t j = from; j < to && (run = packed_run(layout, j)).first <= runs.lasts[i]; j++)
            runs_push(result, (struct run){MAX(run.first, runs.firsts[i]), MIN(run.last, runs.lasts[i])});
    }
}

/* The loops read a copy of the layout, which their stores cannot change. */

void packed_unpack(const struct integers_layout *layout, size_t from, size_t to, struct runs *result)
{
    struct integers_layout local = *layout;
    struct runs out = *result;
    if (runs_are_singles(out)) {
        local.length_width = 0;
#pragma GCC unroll 4
        for (size_t i = from; i < to; i++)
            out.firsts[out.size++] = packed_run(&local, i).first;
    } else {
#pragma GCC unroll 2
        for (size_t i = from; i < to; i++)
            runs_push(&out, packed_run(&local, i));
    }
    result->size = out.size;
}

void packed_mark(const struct integers_layout *layout, size_t from, size_t to, uint64_t base, uint64_t *words)
{
    struct integers_layout local = *layout;
    local.base -= base;
    if (!local.length_width) {
        for (size_t i = from; i < to; i++) {
            uint64_t bit = packed_run(&local, i).first;
            words[bit / 64] |= (uint64_t)1 << bit % 64;
        }
        return;
    }
    for (size_t i = from; i < to; i++) {
        struct run run = packed_run(&local, i);
        /* Most runs lie within the eight bytes that begin with them, and those within their bucket. */
        if (run.last - run.first < 56 && run.first % BITMAP_BITS < BITMAP_BITS - 56) {
            uint8_t *at = (uint8_t *)words + run.first / 8;
            store_u64(at, load_u64(at) | (((uint64_t)2 << (run.last - run.first)) - 1) << run.first % 8);
        } else {
            bits_set(words, run.first, run.last);
        }
    }
}

static unsigned bits_of(uint64_t number)
{
    return number ? (unsigned)(64 - __builtin_clzll(number)) : 0;
}

static uint8_t usable_width(unsigned bits)
{
    return (uint8_t)(bits > PACKED_MOST_WIDTH ? 64 : bits);
}

struct integers_layout packed_shape(struct runs runs, size_t most_singles)
{
    typedef uint64_t pair __attribute__((vector_size(16)));
    size_t odd = runs.size % 2;
    pair sums = {odd ? runs.lasts[0] - runs.firsts[0] : 0}, bits = sums;
    for (size_t i = odd; i < runs.size; i += 2) {
        pair firsts, lasts;
        memcpy(&firsts, runs.firsts + i, sizeof firsts);
        memcpy(&lasts, runs.lasts + i, sizeof lasts);
        sums += lasts - firsts;
        bits |= lasts - firsts;
    }
    uint64_t count = runs.size + sums[0] + sums[1], lengths = bits[0] | bits[1];
    uint64_t base = runs.firsts[0];
    unsigned offset_width = bits_of((runs.lasts[runs.size - 1] - base) | 1), length_width = bits_of(lengths);
    struct integers_layout singles = {
        .base = base, (uint32_t)count, (uint32_t)count, FORM_RUNS, usable_width(offset_width), 0};
    struct integers_layout joined = {.base = base,
                                     (uint32_t)count,
                                     (uint32_t)runs.size,
                                     FORM_RUNS,
                                     usable_width(offset_width + length_width),
                                     (uint8_t)length_width};
    /* Singles are faster to combine and to select from, which is worth an eighth. */
    bool saves = packed_bytes(&joined) < packed_bytes(&singles) - packed_bytes(&singles) / 8;
    return offset_width + length_width <= 64 && (saves || count > most_singles) ? joined : singles;
}

void packed_leave_room_below(struct integers_layout *shape, struct runs runs)
{
    uint64_t largest_offset = UINT64_MAX >> (64 - shape->width + shape->length_width);
    uint64_t spare = largest_offset - (runs.lasts[runs.size - 1] - shape->base);
    shape->base -= MIN(shape->base, spare - spare / 8);
}

static inline uint64_t number_at(const struct integers_layout *shape, struct runs runs, size_t index)
{
    return packed_number(shape, (struct run){runs.firsts[index], runs.lasts[index]});
}

void packed_write(const struct integers_layout *shape, struct runs runs, uint8_t *data)
{
    struct integers_layout local = *shape;
    struct bit_writer writer = {.at = data};
    if (local.size == runs.size) {
        size_t i = 0;
        for (; !local.length_width && 3 * local.width <= PACKED_MOST_WIDTH && i + 2 < runs.size; i += 3) {
            const uint64_t *keys = runs.firsts + i;
            uint64_t upper = (keys[1] - local.base) | (keys[2] - local.base) << local.width;
            bit_writer_put(&writer, (keys[0] - local.base) | upper << local.width, 3 * (size_t)local.width);
        }
        for (; 2 * local.width <= PACKED_MOST_WIDTH && i + 1 < runs.size; i += 2)
            bit_writer_put(&writer,
                           number_at(&local, runs, i) | number_at(&local, runs, i + 1) << local.width,
                           2 * (size_t)local.width);
        for (; i < runs.size; i++)
            bit_writer_put_wide(&writer, number_at(&local, runs, i), local.width);
        return;
    }
    for (size_t i = 0; i < runs.size; i++) {
        uint64_t offset = runs.firsts[i] - local.base, last = runs.lasts[i] - local.base;
        do
            bit_writer_put_wide(&writer, offset, local.width);
        while (offset++ != last);
    }
}

bool packed_shape_valid(const struct integers_layout *layout)
{
    return layout->size && layout->width == usable_width(layout->width) &&
           layout->length_width < layout->width && layout->length_width <= BITMAP_SHIFT;
}

bool packed_valid(const struct integers_layout *layout)
{
    struct integers_layout local = *layout;
    struct run run = packed_run(&local, 0);
    uint64_t count = run.last - run.first + 1, crossings = run.first ^ run.last;
    bool ascends = run.first >= local.base;
    if (!local.length_width) {
        for (size_t i = 1; i < local.size; i++) {
            uint64_t key = packed_run(&local, i).first;
            ascends &= key > run.last;
            run.last = key;
        }
        count = local.size;
    } else {
        for (size_t i = 1; i < local.size; i++) {
            struct run next = packed_run(&local, i);
            ascends &= next.first > run.last;
            crossings |= next.first ^ next.last;
            count += next.last - next.first + 1;
            run = next;
        }
    }
    size_t last_bits = (size_t)local.size * local.width % 8;
    return ascends && crossings < BITMAP_BITS && count == local.count &&
           !(last_bits && local.data[packed_bytes(&local) - 1] >> last_bits);
}
