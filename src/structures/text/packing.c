#include "structures/text/packing.h"

#include "base/macros.h"
#include "base/require.h"

enum {
    VERBATIM = 0xfe
};

struct slice text_pack(struct slice text, struct text_room *room)
{
    REQUIRE(text.size <= TEXT_MAX_SIZE);
    size_t marked = text.size && text.data[0] >= VERBATIM;
    room->bytes[0] = VERBATIM;
    slice_copy(room->bytes + marked, text);
    return slice_of(room->bytes, marked + text.size);
}

struct slice text_unpack(struct slice packed, struct text_room *room)
{
    if (packed.size && packed.data[0] == VERBATIM)
        packed = slice_of(packed.data + 1, packed.size - 1);
    packed.size = MIN(packed.size, TEXT_MAX_SIZE);
    slice_copy(room->bytes, packed);
    return slice_of(room->bytes, packed.size);
}
