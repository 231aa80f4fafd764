/* Runs that are packed into as few bits as their range and their lengths need.
 *
 * Each is a number of `width` bits: the offset of its first key from the base, above `length_width` bits of
 * its length less one. Without those bits it is a plain array of offsets. The numbers follow each other with
 * no padding, lowest bit first.
 *
 * A run is read from the eight bytes that end with it, so a header must come before the first. */
#pragma once

#include "structures/integers/integers_layout.h"

enum {
    /* A wider run might straddle more than eight bytes, so the next width is 64. */
    PACKED_MOST_WIDTH = 56,
    /* Packing may write so many bytes past the end. */
    PACKED_OVERRUN = 8,
};

/* The 64 bits that end at a bit of the data. Up to seven of the lowest may be missing. */
static inline uint64_t packed_bits_before(const uint8_t *data, size_t end)
{
    return load_u64(data + (end + 7) / 8 - 8) << -end % 8;
}

static inline struct run packed_run(const struct integers_layout *layout, size_t index)
{
    uint64_t number = packed_bits_before(layout->data, (index + 1) * layout->width) >> (64 - layout->width);
    uint64_t first = layout->base + (number >> layout->length_width);
    return (struct run){first, first + (number & ~(UINT64_MAX << layout->length_width))};
}

static inline uint64_t packed_number(const struct integers_layout *layout, struct run run)
{
    return (run.first - layout->base) << layout->length_width | (run.last - run.first);
}

static inline size_t packed_bytes(const struct integers_layout *layout)
{
    return howmany((size_t)layout->size * layout->width, 8);
}

/* The first index from `from` on whose run ends at `key` or later, or the size. */
size_t packed_search(const struct integers_layout *layout, size_t from, uint64_t key);
/* The same for a run in a later bucket. */
size_t packed_search_beyond(const struct integers_layout *layout, size_t from, uint64_t key);
/* The key of a rank below the count. */
uint64_t packed_select(const struct integers_layout *layout, size_t rank);

/* These take the runs from `from` up to `to`. */
size_t packed_count(const struct integers_layout *layout, size_t from, size_t to);
void packed_unpack(const struct integers_layout *layout, size_t from, size_t to, struct runs *result);
/* As runs_intersect, by a search for each of a few runs. */
void packed_intersect(const struct integers_layout *layout, size_t from, size_t to, struct runs runs,
                      struct runs *result);
/* As runs_mark. */
void packed_mark(const struct integers_layout *layout, size_t from, size_t to, uint64_t base,
                 uint64_t *words);

/* The layout, but for its data, that packs some runs best. It has lengths only if they save space, or if
 * there are more than `most_singles` keys. */
struct integers_layout packed_shape(struct runs runs, size_t most_singles);
/* Lowers the base of a shape by most of what its width has to spare, for keys that keep falling. */
void packed_leave_room_below(struct integers_layout *shape, struct runs runs);
void packed_write(const struct integers_layout *shape, struct runs runs, uint8_t *data);

/* Whether untrusted fields make sense, and then, given that the data has its size, whether the runs do. */
bool packed_shape_valid(const struct integers_layout *layout);
bool packed_valid(const struct integers_layout *layout);

/* The change that adds or removes one key: `added` runs take the place of `removed` ones at an index. */
struct packed_edit {
    size_t index, removed, added;
    struct run runs[2];
    bool repacks;         /* it does not fit the widths, or other widths are worth a try */
    uint32_t size, count; /* afterwards */
};

/* False if there is nothing to change. */
bool packed_plan_add(const struct integers_layout *layout, uint64_t key, struct packed_edit *edit);
bool packed_plan_remove(const struct integers_layout *layout, uint64_t key, struct packed_edit *edit);
/* Makes an edit that does not repack. The data has room, in whole words, for the runs before and after it,
 * and the bits beyond the runs are zero. */
void packed_apply(const struct integers_layout *layout, const struct packed_edit *edit, uint8_t *data);
/* Unpacks the runs as they are after any edit. */
void packed_unpack_edited(const struct integers_layout *layout, const struct packed_edit *edit,
                          struct runs *result);
