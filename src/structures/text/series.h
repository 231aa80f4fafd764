/* A series: the run of texts in a list's page or a sorted set's block. docs/format/text.md gives its bytes.
 *
 * Texts go in and out as items: those of quick_pack, references as a column has them, and plain texts that
 * are too long for a column. A series takes the first form that holds all its items, and an insertion moves
 * it to a later one if it must.
 *
 * The owner keeps the count of items, and resizes the bytes around each change. They need no alignment. */
#pragma once

#include "base/number.h"
#include "structures/frame.h"
#include "structures/text/column.h"
#include "structures/text/quick_packing.h"

/* Stored on disk. */
enum series_form {
    SERIES_INTEGERS = 0, /* a frame, and their distances */
    SERIES_COLUMN = 1,
    SERIES_LONG = 2, /* the size of each item in two bytes, and then the items */
};

enum {
    SERIES_FORM_SIZE = 1,
    LONG_SIZE_WIDTH = sizeof(uint16_t),
};

struct series_shape {
    uint8_t form;
    struct column_shape column;
    struct frame frame;
};

/* Where the parts of a series lie, stale once it changes. Integers and long items use the column's count and
 * cells as well, and long items its sizes. */
struct series {
    struct column column;
    const uint8_t *end;
    struct frame frame;
    uint8_t form;
};

/* An empty series has no bytes. The fields are worked out first and stored once, as the copy of a struct that
 * was just changed waits for those stores. */
ALWAYS_INLINED static inline struct series series_of(struct slice bytes, size_t count)
{
    /* With a byte to spare, as GCC warns of a pointer to the end of a constant. */
    static const uint8_t nothing[SERIES_FORM_SIZE + COLUMN_HEADER_SIZE + 1] = {SERIES_COLUMN};
    if (!count)
        bytes = slice_of(nothing, sizeof nothing - 1);
    uint8_t form = bytes.data[0], prefix_size = 0, stride = 0, shift = 0;
    const uint8_t *body = bytes.data + SERIES_FORM_SIZE, *prefix = body, *sizes = body, *cells;
    uint64_t base = 0;
    if (form == SERIES_COLUMN) {
        prefix_size = body[0];
        stride = body[1];
        prefix += COLUMN_HEADER_SIZE;
        sizes = prefix + prefix_size;
        cells = sizes + (stride == COLUMN_VARIES ? count : 0);
    } else if (form == SERIES_INTEGERS) {
        base = frame_load(body).base;
        shift = frame_load(body).shift;
        stride = frame_load(body).width;
        cells = body + FRAME_SIZE;
    } else {
        cells = body + count * LONG_SIZE_WIDTH;
    }
    return (struct series){{prefix, sizes, cells, count, {prefix_size, stride}},
                           bytes.data + bytes.size,
                           {base, shift, stride},
                           form};
}

static inline struct series series_empty(void)
{
    return series_of((struct slice){0}, 0);
}

static inline size_t series_count(const struct series *series)
{
    return series->column.count;
}

/* The rest of series_seek: it goes from the nearer end. */
size_t series_find_offset(const struct series *series, size_t index);

/* `index` may be the count. */
static inline struct column_position series_seek(const struct series *series, size_t index)
{
    bool varies = series->form == SERIES_LONG || series->column.shape.stride == COLUMN_VARIES;
    return (struct column_position){index, varies ? series_find_offset(series, index)
                                                  : index * series->column.shape.stride};
}

static inline size_t series_long_size(const struct series *series, size_t index)
{
    return load_u16(series->column.sizes + index * LONG_SIZE_WIDTH);
}

static inline void series_advance(const struct series *series, struct column_position *at)
{
    if (series->form == SERIES_LONG)
        at->offset += series_long_size(series, at->index);
    column_advance(&series->column, at);
}

static inline void series_retreat(const struct series *series, struct column_position *at)
{
    if (series->form == SERIES_LONG)
        at->offset -= series_long_size(series, at->index - 1);
    column_retreat(&series->column, at);
}

/* Moves a place between items over the next one in either direction, and returns the position of that. */
static inline struct column_position series_step(const struct series *series, struct column_position *place,
                                                 bool backward)
{
    struct column_position at = *place;
    if (backward) {
        series_retreat(series, &at);
        return *place = at;
    }
    series_advance(series, place);
    return at;
}

static inline int64_t series_integer(const struct series *series, size_t index)
{
    return integers_value(frame_get(series->frame, series->column.cells, index));
}

static inline struct slice series_prefix(const struct series *series)
{
    return slice_of(series->column.prefix, series->column.shape.prefix_size);
}

/* What the series holds of an item that is not an integer. */
static inline struct slice series_cell(const struct series *series, struct column_position at)
{
    if (series->form != SERIES_LONG)
        return column_cell(&series->column, at);
    return slice_of(series->column.cells + at.offset, series_long_size(series, at.index));
}

/* The result lies in the series or in `room`. */
static inline struct slice series_item(const struct series *series, struct column_position at,
                                       struct text_room *room)
{
    if (series->form == SERIES_INTEGERS)
        return quick_pack_integer(series_integer(series, at.index), room->bytes);
    return series->form == SERIES_LONG ? series_cell(series, at) : column_item(&series->column, at, room);
}

/* For a series without long items. The result starts at `room`, which it must fit. */
static inline struct slice series_copy_item(const struct series *series, struct column_position at,
                                            uint8_t *room)
{
    if (series->form == SERIES_INTEGERS)
        return quick_pack_integer(series_integer(series, at.index), room);
    const struct column *column = &series->column;
    uint8_t *end = short_copy(short_copy(room, series_prefix(series)), column_cell(column, at));
    return slice_of(room, (size_t)(end - room));
}

static inline bool series_may_have_references(const struct series *series)
{
    return series->form != SERIES_INTEGERS && !series->column.shape.prefix_size;
}

/* If so, its cell is the reference. */
static inline bool series_is_reference(const struct series *series, struct column_position at)
{
    return series_may_have_references(series) && item_is_reference(series_cell(series, at));
}

/* The result lies in the item, in `room` or in an overflow page. */
static inline struct slice series_item_text(struct slice item, const struct heap *heap,
                                            struct text_room *room)
{
    return item_is_reference(item) ? overflow_bytes(heap, reference_id(item)) : quick_unpack(item, room);
}

/* The result lies in the series, in `room` or in an overflow page. */
static inline struct slice series_text(const struct series *series, const struct heap *heap,
                                       struct column_position at, struct text_room *room)
{
    if (series->form == SERIES_INTEGERS)
        return integer_format(series_integer(series, at.index), room->bytes);
    const struct column *column = &series->column;
    if (!column->shape.prefix_size)
        return series_item_text(series_cell(series, at), heap, room);
    return quick_unpack_cell(series_prefix(series), column_cell(column, at), room);
}

/* As column_read, which takes far less than reading each text by itself. A text from an overflow page ends
 * the batch, as it may be of any size. */
void series_read(const struct series *series, const struct heap *heap, struct column_position *place,
                 bool backward, uint64_t most, struct text_batch *batch);

/* A text in the forms in which a series may hold it, for comparing it with many. It must not be copied. */
struct sought_text {
    struct slice text;
    struct slice item; /* empty if the text is longer than TEXT_MAX_SIZE */
    bool is_integer;
    int64_t integer;
    struct text_room room;
};

/* The text is borrowed. */
void sought_text_start(struct sought_text *sought, struct slice text);

static inline bool series_has_item(const struct series *series, struct column_position at, struct slice item)
{
    int64_t integer;
    if (series->form == SERIES_INTEGERS)
        return quick_unpack_integer(item, &integer) && series_integer(series, at.index) == integer;
    struct slice prefix = series_prefix(series), cell = series_cell(series, at);
    return prefix.size + cell.size == item.size &&
           short_equal(cell.data, item.data + prefix.size, cell.size) &&
           short_equal(prefix.data, item.data, prefix.size);
}

static inline bool series_holds(const struct series *series, const struct heap *heap,
                                struct column_position at, const struct sought_text *sought)
{
    if (series->form == SERIES_INTEGERS)
        return sought->is_integer && series_integer(series, at.index) == sought->integer;
    if (sought->item.size)
        return series_has_item(series, at, sought->item);
    struct slice cell = series_cell(series, at);
    return !series->column.shape.prefix_size && (item_is_reference(cell) || item_is_plain(cell)) &&
           slice_equal(series_item_text(cell, heap, NULL), sought->text);
}

/* Moves a place between items over at most `most` of them in either direction, and stops once it has passed
 * the text. Returns whether it has. */
bool series_search(const struct series *series, const struct heap *heap, struct column_position *place,
                   bool backward, uint64_t most, const struct sought_text *sought);

/* Whole series, to and from items. */

/* The bytes that series_items needs for putting them together. */
size_t series_items_size(const struct series *series);
void series_items(const struct series *series, uint8_t *room, struct slice *items);
/* Chooses the shape for one item or more, and returns the size of their series. */
size_t series_measure(const struct slice *items, size_t count, struct series_shape *shape);
void series_write(uint8_t *bytes, const struct slice *items, size_t count, const struct series_shape *shape);

/* An insertion has two steps. The first chooses a shape that also holds the item, and returns the size that
 * the series will have, which after a change of form may be less than now. The second takes the bytes as they
 * are, with room for that size. The item must not lie in them. */
size_t series_size_with(struct slice bytes, size_t count, struct slice item, struct series_shape *shape);
void series_insert(uint8_t *bytes, size_t size, size_t count, size_t index, struct slice item,
                   const struct series_shape *shape);

/* Removes a run of items, leaving their overflow pages alone, and returns the new size. */
size_t series_remove(uint8_t *bytes, size_t size, size_t count, size_t first, size_t removed);

/* What an owner allows in its series. */
struct series_limits {
    size_t longest_item;
    size_t reference_size; /* 0 if it has none */
};

/* Whether untrusted bytes are a series of `count` items, at least one, that is safe to use. If so, it counts
 * the references. */
bool series_valid(struct slice bytes, size_t count, struct series_limits limits, size_t *reference_count);
/* Checks that every item of a valid series is as quick_pack would make it. Returns what is broken, or NULL.
 */
const char *series_check(const struct series *series);
