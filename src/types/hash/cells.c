#include "types/hash/cells_internal.h"

#include "base/macros.h"
#include "base/require.h"

/* Shorter texts are not packed. A name is packed for each lookup, and is mostly shared anyway, so that is
 * only worth it for the likes of UUIDs. */
enum {
    SHORTEST_PACKED_VALUE = 6,
    SHORTEST_PACKED_NAME = 16,
};

#define EIGHT_FROM(size)                                                                                     \
    (size), (size) + 1, (size) + 2, (size) + 3, (size) + 4, (size) + 5, (size) + 6, (size) + 7

const uint8_t cell_body_sizes[UINT8_MAX + 1] = {
    // clang-format off
    0,
    EIGHT_FROM(1), EIGHT_FROM(9), EIGHT_FROM(17), EIGHT_FROM(25),
    EIGHT_FROM(33), EIGHT_FROM(41), EIGHT_FROM(49), EIGHT_FROM(57),
    [TAG_INTEGER + 1] = EIGHT_FROM(1),
    [TAG_PACKED + 1] = EIGHT_FROM(1), EIGHT_FROM(9), EIGHT_FROM(17), EIGHT_FROM(25),
    EIGHT_FROM(33), EIGHT_FROM(41), 49, 50, 51, 52, 53, 54, 55,
    // clang-format on
};

static struct cell integer_cell(int64_t integer, struct text_room *room)
{
    if (integer >= 0 && integer <= UINT8_MAX - TAG_SMALL_INTEGER)
        return (struct cell){(uint8_t)(TAG_SMALL_INTEGER + integer), slice_of(room->bytes, 0)};
    size_t size = sizeof integer - (size_t)__builtin_clrsbll(integer) / 8;
    store_i64(room->bytes, integer);
    return (struct cell){(uint8_t)(TAG_INTEGER + size), slice_of(room->bytes, size)};
}

static inline struct cell cell_of(struct slice text, size_t shortest_packed, struct text_room *room)
{
    REQUIRE(text.size <= CELL_TEXT_LIMIT);
    int64_t integer;
    if (text.size > 0 && text.data[0] <= '9' && integer_parse(text, &integer))
        return integer_cell(integer, room);
    struct slice packed;
    if (text.size >= shortest_packed && text_pack_if_it_pays(text, room, &packed))
        return (struct cell){(uint8_t)(TAG_PACKED + packed.size), packed};
    return (struct cell){(uint8_t)text.size, text};
}

struct cell cell_of_name(struct slice text, struct text_room *room)
{
    return cell_of(text, SHORTEST_PACKED_NAME, room);
}

struct cell cell_of_value(struct slice text, struct text_room *room)
{
    return cell_of(text, SHORTEST_PACKED_VALUE, room);
}

static inline int64_t integer_in(struct slice body)
{
    unsigned unused_bits = 8 * (unsigned)(sizeof(int64_t) - body.size);
    return (int64_t)(short_load(body) << unused_bits) >> unused_bits;
}

/* Of 0 to 999. */
static inline struct slice format_small(unsigned integer, struct text_room *room)
{
    unsigned size = 1U + (integer >= 10) + (integer >= 100);
    uint32_t digits = integer / 100 | integer / 10 % 10 << 8 | integer % 10 << 16 | 0x303030;
    store_u32(room->bytes, digits >> 8 * (3 - size));
    return slice_of(room->bytes, size);
}

struct slice cell_decode(struct cell cell, struct text_room *room)
{
    if (cell.tag >= TAG_SMALL_INTEGER)
        return format_small(cell.tag - (unsigned)TAG_SMALL_INTEGER, room);
    if (cell.tag > TAG_PACKED)
        return text_unpack(cell.body, room);
    return integer_format(integer_in(cell.body), room->bytes);
}

size_t cell_find(const uint8_t *run, size_t count, struct cell cell)
{
    const uint8_t *body = run + count;
    size_t size = cell.body.size;
    /* Names that differ at all mostly differ in their last bytes. */
    uint8_t last = size ? cell.body.data[size - 1] : 0;
    for (size_t i = 0; i < count; body += cell_body_sizes[run[i++]])
        if (run[i] == cell.tag &&
            (!size || (body[size - 1] == last && short_equal(body, cell.body.data, size))))
            return i;
    return count;
}

size_t run_size_within(struct slice bytes, size_t count)
{
    size_t size = count + bodies_size(bytes.data, MIN(count, bytes.size));
    return size <= bytes.size ? size : 0;
}
