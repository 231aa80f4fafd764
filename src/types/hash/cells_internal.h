/* A run of cells: the names of a flat hash's fields, or their values. docs/format/hashes-and-lists.md gives
 * its bytes. All the cells' tags come first and then their bodies, so a search need not step from one to the
 * next. The owner keeps the count. */
#pragma once

#include "base/number.h"
#include "structures/short_bytes.h"
#include "structures/text/packing.h"
#include "types/hash/cell_cursor.h"

enum {
    CELL_TEXT_LIMIT = 64,
    RUN_CELL_LIMIT = 128,

    /* A tag up to CELL_TEXT_LIMIT is the size of a text as it is. The next two are added to a body's size. */
    TAG_INTEGER = CELL_TEXT_LIMIT,
    TAG_PACKED = TAG_INTEGER + sizeof(int64_t),
    TAG_SMALL_INTEGER = 0x80, /* plus the integer, which has no body */
};

/* By tag. */
extern const uint8_t cell_body_sizes[UINT8_MAX + 1];

struct cell {
    uint8_t tag;
    struct slice body;
};

/* The body lies in `text` or in `room`. A name has only one cell, so names are compared as cells. */
struct cell cell_of_name(struct slice text, struct text_room *room);
struct cell cell_of_value(struct slice text, struct text_room *room);

static inline size_t bodies_size(const uint8_t *tags, size_t count)
{
    size_t size = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        size += cell_body_sizes[tags[i]];
    return size;
}

/* `index` may be the count, and the cursor's `body` is then the end of the run. */
static inline struct cell_cursor cell_seek(const uint8_t *run, size_t count, size_t index)
{
    return (struct cell_cursor){run + index, run + count + bodies_size(run, index)};
}

static inline struct cell cell_take(struct cell_cursor *cursor)
{
    struct cell cell = {*cursor->tag, slice_of(cursor->body, cell_body_sizes[*cursor->tag])};
    cursor->tag++;
    cursor->body += cell.body.size;
    return cell;
}

struct slice cell_decode(struct cell cell, struct text_room *room);

/* The result lies in the cell or in `room`. */
static inline struct slice cell_text(struct cell cell, struct text_room *room)
{
    return cell.tag <= CELL_TEXT_LIMIT ? cell.body : cell_decode(cell, room);
}

/* The index of the first such cell, or else the count. */
size_t cell_find(const uint8_t *run, size_t count, struct cell cell);

/* The size of the run of `count` cells that untrusted bytes begin with, or 0 if they are too few. Any tags
 * and bodies are safe to read. */
size_t run_size_within(struct slice bytes, size_t count);
