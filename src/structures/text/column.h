/* A column: a run of packed texts, which stores the prefix that they share only once, and their size only
 * once if they all have the same. docs/format/text.md gives its bytes.
 *
 * An *item* is a packed text, or a *reference* to an overflow page that holds a long text as it is: the byte
 * PACKED_NEVER_FIRST, the page's id, and whatever the column's owner adds, up to PACKED_MAX_SIZE in all. An
 * item's *cell* is what follows the prefix. A reference lies whole in its cell.
 *
 * The owner keeps the count of items, and resizes the bytes around each change. They need no alignment. */
#pragma once

#include "heap/overflow.h"
#include "structures/short_bytes.h"
#include "structures/text/batch.h"

enum {
    COLUMN_HEADER_SIZE = 2,
    COLUMN_VARIES = 0xff, /* as a stride */
    COLUMN_WINDOW = 64,
    TEXT_REFERENCE_SIZE = 1 + sizeof(uint32_t),
};

struct column_shape {
    uint8_t prefix_size;
    uint8_t stride; /* the size of every cell, or COLUMN_VARIES */
};

/* Where the parts of a column lie, stale once it changes. */
struct column {
    const uint8_t *prefix;
    const uint8_t *sizes; /* of the cells, if they vary */
    const uint8_t *cells;
    size_t count;
    struct column_shape shape;
};

/* `offset` is that of the item's cell among the cells. */
struct column_position {
    size_t index;
    size_t offset;
};

static inline struct column column_of(const uint8_t *bytes, size_t count)
{
    if (!count)
        return (struct column){0};
    const uint8_t *prefix = bytes + COLUMN_HEADER_SIZE;
    const uint8_t *sizes = prefix + bytes[0];
    return (struct column){
        prefix, sizes, sizes + (bytes[1] == COLUMN_VARIES ? count : 0), count, {bytes[0], bytes[1]}};
}

static inline size_t column_cell_size(const struct column *column, size_t index)
{
    return column->shape.stride == COLUMN_VARIES ? column->sizes[index] : column->shape.stride;
}

size_t column_sum_sizes(const uint8_t *sizes, size_t count);
/* The same without a branch, where COLUMN_WINDOW bytes can be read and the count is no larger. */
size_t column_sum_window(const uint8_t *sizes, size_t count);

/* `index` may be the count. */
static inline struct column_position column_seek(const struct column *column, size_t index)
{
    return (struct column_position){index, column->shape.stride == COLUMN_VARIES
                                               ? column_sum_sizes(column->sizes, index)
                                               : index * column->shape.stride};
}

/* The offset that column_seek gives where sizes vary, from the nearer end. The column ends at `end`. */
size_t column_find_offset(const struct column *column, const uint8_t *end, size_t index);

static inline void column_advance(const struct column *column, struct column_position *at)
{
    at->offset += column_cell_size(column, at->index++);
}

static inline void column_retreat(const struct column *column, struct column_position *at)
{
    at->offset -= column_cell_size(column, --at->index);
}

static inline struct slice column_cell(const struct column *column, struct column_position at)
{
    return slice_of(column->cells + at.offset, column_cell_size(column, at.index));
}

/* The result lies in the column or in `room`. */
static inline struct slice column_item(const struct column *column, struct column_position at,
                                       struct text_room *room)
{
    struct slice cell = column_cell(column, at);
    if (!column->shape.prefix_size)
        return cell;
    short_copy(short_copy(room->bytes, slice_of(column->prefix, column->shape.prefix_size)), cell);
    return slice_of(room->bytes, column->shape.prefix_size + cell.size);
}

static inline bool item_is_reference(struct slice item)
{
    return item.size && item.data[0] == PACKED_NEVER_FIRST;
}

static inline uint32_t reference_id(struct slice reference)
{
    return load_u32(reference.data + 1);
}

/* The result lies in `room` or in an overflow page. */
static inline struct slice item_text(struct slice item, const struct heap *heap, struct text_room *room)
{
    return item_is_reference(item) ? overflow_bytes(heap, reference_id(item)) : text_unpack(item, room);
}

/* The item for a text, in `room`. One longer than TEXT_MAX_SIZE gets an overflow page. */
struct slice item_create(struct page_owner owner, struct slice text, struct text_room *room);

static inline struct slice column_prefix(const struct column *column)
{
    return slice_of(column->prefix, column->shape.prefix_size);
}

/* Of the item that is `prefix` and then `cell`. The result lies in `room` or in an overflow page. */
struct slice split_item_text(struct slice prefix, struct slice cell, const struct heap *heap,
                             struct text_room *room);

static inline struct slice column_text(const struct column *column, const struct heap *heap,
                                       struct column_position at, struct text_room *room)
{
    return split_item_text(column_prefix(column), column_cell(column, at), heap, room);
}

/* Moves a place between items over the next ones in either direction, and gives their texts: `most` of them,
 * or as many as the column has left or the batch holds. The column has no references. */
void column_read(const struct column *source, struct column_position *place, bool backward, uint64_t most,
                 struct text_batch *batch);

/* The first index from `from` on that has the item, or else the count. */
size_t column_find(const struct column *column, size_t from, struct slice item);

/* Whole columns, to and from items. */

/* An array of items for the caller to free, with a `room` of `size` bytes for putting them together. */
struct slice *items_create(size_t count, size_t size, uint8_t **room);

/* The array of `count` items has room for one more. */
static inline void items_insert(struct slice *items, size_t count, size_t index, struct slice item)
{
    memmove(items + index + 1, items + index, (count - index) * sizeof *items);
    items[index] = item;
}

/* The bytes of all its items together. */
size_t column_items_size(const struct column *column);
/* Puts them together in `room`, which has that size. */
void column_items(const struct column *column, uint8_t *room, struct slice *items);
/* Chooses the shape for one item or more, and returns the size of their column. */
size_t column_measure(const struct slice *items, size_t count, struct column_shape *shape);
void column_write(uint8_t *bytes, const struct slice *items, size_t count, struct column_shape shape);

/* An insertion has two steps. The first chooses a shape that also holds the item, and says how many bytes the
 * column gains. The second takes the column of `count` items in `size` bytes, with that much room after them.
 * The item must not lie in it. An empty column has no bytes. */
size_t column_growth(const struct column *column, struct slice item, struct column_shape *shape);
void column_insert(uint8_t *bytes, size_t size, size_t count, size_t index, struct slice item,
                   struct column_shape shape);

/* Removes a run of items, leaving their overflow pages alone, and returns the new size. */
size_t column_remove(uint8_t *bytes, size_t size, size_t count, size_t first, size_t removed);

/* For an overflow_finder: `column` lies in the page. */
bool column_visit_references(const struct column *column, struct overflow_walk *walk, struct page *page);

/* Whether untrusted bytes are a column of `count` items that is safe to use, with `reference_count`
 * references of `reference_size` bytes among them. */
bool column_valid(struct slice bytes, size_t count, size_t reference_count, size_t reference_size);
/* The same, but for its references. */
bool column_layout_valid(struct slice bytes, size_t count);
/* Checks that every item of a valid column is packed as text_pack would. Returns what is broken, or NULL. */
const char *column_check(const struct column *column);
