/* The packing for texts that are read in long runs, as those of lists and sorted sets are.
 *
 * Symbols take several times longer to undo than a copy does, while numbers and hexadecimal digits do not. So
 * only a text that looks like an id is packed, as text_pack would, and any other is kept *plain*: the code
 * PLAIN_TEXT, and then its bytes. Equal texts still give equal items, and text_unpack reads both kinds. */
#pragma once

#include "structures/text/packing.h"

enum {
    PLAIN_TEXT = 0xfe,
    PACKED_INTEGER_MAX_SIZE = 10,
    LONGEST_ID = 64, /* any longer text is plain */
};

static inline bool item_is_plain(struct slice item)
{
    return item.size && item.data[0] == PLAIN_TEXT;
}

/* The text is no longer than TEXT_MAX_SIZE, and the result lies in `room`. */
struct slice quick_pack(struct slice text, struct text_room *room);

/* The result lies in the item or in `room`. */
static inline struct slice quick_unpack(struct slice item, struct text_room *room)
{
    return item_is_plain(item) ? slice_of(item.data + 1, item.size - 1) : text_unpack(item, room);
}

/* The text of the item that is `prefix`, which is not empty, and then `cell`. It lies in the cell or in
 * `room`. */
struct slice quick_unpack_cell(struct slice prefix, struct slice cell, struct text_room *room);
/* Replaces each cell with its text likewise. Each has its own room. */
void quick_unpack_cells(struct slice prefix, struct slice *cells, size_t count, struct text_room *rooms);

/* The same for whole items, which is faster than one at a time. */
void quick_unpack_items(struct slice *items, size_t count, struct text_room *rooms);

/* A quick yes for the commonest long ids: true only if the packed text that is `prefix` and then `cell` is
 * symbols and a lower-case UUID, and spells `text`. Comparing with a text that was just unpacked would wait
 * for its stores. */
bool packed_spells_uuid(struct slice prefix, struct slice cell, struct slice text);

/* What quick_pack makes of an integer's canonical spelling. It starts at `room`, and what it writes past its
 * end is zeros. */
struct slice quick_pack_integer(int64_t integer, uint8_t room[PACKED_INTEGER_MAX_SIZE]);
/* The reverse. False for any other item. */
bool quick_unpack_integer(struct slice item, int64_t *integer);

/* Orders two items as slice_compare would their texts, mostly without unpacking them. The first is `prefix`
 * and then `cell`. */
int quick_compare_cell(struct slice prefix, struct slice cell, struct slice item);

/* A bit for each of an item's eight bytes from `from` on. It is set if any item that first differs from this
 * one there is in the order of that byte. */
unsigned quick_deciding_bytes(struct slice item, size_t from);

static inline int quick_compare(struct slice a, struct slice b)
{
    return quick_compare_cell(slice_of(a.data, 0), a, b);
}
