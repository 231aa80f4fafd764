/* Takes the input as a text, which must come back from its packing; as a packed text; and as a column. */
#include "base/macros.h"
#include "base/require.h"
#include "structures/text/column.h"
#include "tests/fuzz/fuzz.h"

static void round_trip(struct slice text)
{
    struct text_room rooms[2];
    struct slice packed = text_pack(text, &rooms[0]);
    REQUIRE(packed.size <= text.size + 1 && !item_is_reference(packed));
    REQUIRE(slice_equal(text_unpack(packed, &rooms[1]), text));
    struct slice paying;
    REQUIRE(!text_pack_if_it_pays(text, &rooms[1], &paying) || slice_equal(paying, packed));
}

static void read_column(struct slice bytes, size_t count)
{
    if (!column_valid(bytes, count, 0, TEXT_REFERENCE_SIZE))
        return;
    struct column column = column_of(bytes.data, count);
    for (struct column_position at = {0}; at.index < count; column_advance(&column, &at)) {
        struct text_room rooms[2];
        struct slice item = column_item(&column, at, &rooms[0]);
        REQUIRE(column_find(&column, at.index, item) == at.index && !item_is_reference(item));
        round_trip(text_unpack(item, &rooms[1]));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text_room room;
    round_trip(slice_of(data, MIN(size, TEXT_MAX_SIZE)));
    round_trip(text_unpack(slice_of(data, size), &room));
    if (size > 0)
        read_column(slice_of(data + 1, size - 1), data[0]);
    return 0;
}
