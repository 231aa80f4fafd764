/* The packing of text: a shorter spelling of any short run of bytes, which comes back byte for byte.
 * docs/format/text.md gives its bytes.
 *
 * - Equal texts pack alike, so packed texts can be compared for equality. Their order means nothing.
 * - A packed text is at most one byte longer than its text.
 * - Texts that begin alike, and numbers that are close, mostly have packed forms that begin alike.
 *
 * Nothing here has state, so any thread may call it. */
#pragma once

#include "base/slice.h"

enum {
    TEXT_MAX_SIZE = 250, /* a longer text is not packed */
    PACKED_MAX_SIZE = TEXT_MAX_SIZE + 1,
    /* No packed text begins with this byte, so a structure can mark other things with it. */
    PACKED_NEVER_FIRST = 0xff,
};

/* For one text or packed text. The rest is for stores that reach past its end. */
struct text_room {
    uint8_t bytes[TEXT_MAX_SIZE + 70];
};

/* Both results lie in `room`, and neither argument may. Neither call reads past its argument. */
struct slice text_pack(struct slice text, struct text_room *room);
/* Safe on any bytes. Of those that text_pack never makes, it gives some text of at most TEXT_MAX_SIZE. */
struct slice text_unpack(struct slice packed, struct text_room *room);

/* True of every packed text that spells an integer. */
bool packed_may_be_integer(struct slice packed);

/* True of every packed text that begins with the prefix, and of few others. */
bool packed_may_begin_with(struct slice packed, struct slice prefix);

/* For a structure that can also keep a text as it is. False if packing does not save a quarter, and so is not
 * worth unpacking at every read. */
bool text_pack_if_it_pays(struct slice text, struct text_room *room, struct slice *packed);
