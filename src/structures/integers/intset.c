#include "structures/integers/intset.h"

#include "base/memory.h"
#include "base/require.h"
#include "structures/short_bytes.h"

/* The header begins with three bytes of fields. The count follows if there are lengths, and the base takes
 * whatever lies between that and the runs. */
enum {
    FIELDS_SIZE = 3,
    LENGTH_WIDTH_AT = 6,
    SIZE_AT = 10,
    COUNT_SIZE = sizeof(uint16_t),
    LOAD_SIZE = sizeof(uint64_t),
    SMALL_RUNS = 64,
};

_Static_assert(INTSET_MAX_COUNT == 1 << (8 * FIELDS_SIZE - SIZE_AT), "the size fills the fields");

static struct integers_layout read_fields(const uint8_t *bytes)
{
    uint32_t fields = load_u32(bytes) % (1 << 8 * FIELDS_SIZE);
    struct integers_layout layout = {.size = (fields >> SIZE_AT) + 1,
                                     .width = (uint8_t)(fields % (1 << LENGTH_WIDTH_AT) + 1),
                                     .length_width = (uint8_t)(fields % (1 << SIZE_AT) >> LENGTH_WIDTH_AT)};
    layout.count = layout.length_width ? load_u16(bytes + FIELDS_SIZE) : layout.size;
    return layout;
}

static void write_fields(uint8_t *bytes, const struct integers_layout *layout)
{
    uint32_t fields = (layout->size - 1) << SIZE_AT | (uint32_t)layout->length_width << LENGTH_WIDTH_AT |
                      (layout->width - 1u);
    memcpy(bytes, &fields, FIELDS_SIZE);
    if (layout->length_width)
        store_u16(bytes + FIELDS_SIZE, (uint16_t)layout->count);
}

static size_t base_offset(const struct integers_layout *layout)
{
    return FIELDS_SIZE + (layout->length_width ? COUNT_SIZE : 0);
}

/* So that the first run can be read. */
static size_t least_base_size(const struct integers_layout *layout)
{
    size_t before = base_offset(layout) + howmany(layout->width, 8u);
    return before < LOAD_SIZE ? LOAD_SIZE - before : 0;
}

static size_t size_of_integer(int64_t integer)
{
    return (size_t)(71 - __builtin_clrsbll(integer)) / 8;
}

/* An intset that is too short for a header is its only member. */
static struct integers_layout layout_of_single(struct slice bytes)
{
    static const uint64_t zeros[3];
    unsigned unused_bits = 8 * (unsigned)(LOAD_SIZE - bytes.size);
    int64_t integer = (int64_t)(short_load(bytes) << unused_bits) >> unused_bits;
    return (struct integers_layout){(const uint8_t *)&zeros[1], integers_key(integer), .count = 1, .size = 1,
                                    .width = 1};
}

struct integers_layout intset_layout(struct slice bytes)
{
    if (!bytes.size)
        return integers_layout_of_keys(NULL, 0);
    if (bytes.size < LOAD_SIZE)
        return layout_of_single(bytes);
    struct integers_layout layout = read_fields(bytes.data);
    size_t header_size = bytes.size - packed_bytes(&layout), base_size = header_size - base_offset(&layout);
    layout.data = bytes.data + header_size;
    size_t end = MAX(header_size, LOAD_SIZE);
    uint64_t top = load_u64(bytes.data + end - LOAD_SIZE) << 8 * (end - header_size);
    layout.base = integers_key(base_size ? (int64_t)top >> (64 - 8 * base_size) : 0);
    return layout;
}

/* It overwrites the runs, which are not a list of singles. */
static void write_runs(struct buffer *bytes, struct runs runs, bool falls)
{
    REQUIRE(runs.size > 0);
    int64_t first = integers_value(runs.firsts[0]);
    if (runs.size == 1 && runs.firsts[0] == runs.lasts[0] && size_of_integer(first) < LOAD_SIZE) {
        bytes->size = 0;
        store_i64(buffer_reserve(bytes, sizeof first), first);
        bytes->size = size_of_integer(first);
        return;
    }
    struct runs joined = runs_slice(runs, 0, 0);
    runs_join(&joined, runs);
    struct integers_layout shape = packed_shape(joined, SIZE_MAX);
    uint64_t zero = integers_key(0), highest = joined.lasts[joined.size - 1];
    if (shape.base >= zero && highest - zero <= UINT64_MAX >> (64 - shape.width + shape.length_width))
        shape.base = zero;
    else if (falls)
        packed_leave_room_below(&shape, joined);
    int64_t base = integers_value(shape.base);
    size_t base_size = base ? size_of_integer(base) : 0;
    base_size = MAX(base_size, least_base_size(&shape));
    size_t header_size = base_offset(&shape) + base_size;
    bytes->size = 0;
    uint8_t *at = buffer_reserve(bytes, header_size + packed_bytes(&shape) + PACKED_OVERRUN);
    write_fields(at, &shape);
    store_i64(at + base_offset(&shape), base);
    packed_write(&shape, joined, at + header_size);
    bytes->size = header_size + packed_bytes(&shape);
}

/* Room for runs, on the stack if they are few. */
struct room {
    uint64_t *words;
    uint64_t small[2 * SMALL_RUNS];
};

static struct runs take_room(struct room *room, size_t size)
{
    room->words = size <= SMALL_RUNS ? room->small : memory_allocate(2 * size * sizeof *room->words);
    return (struct runs){room->words, room->words + size, 0};
}

static void free_room(struct room *room)
{
    if (room->words != room->small)
        memory_free(room->words);
}

void intset_write(struct buffer *bytes, const struct integers *set)
{
    struct room room;
    struct runs runs = take_room(&room, integers_count(set));
    struct integers_iterator iterator;
    for (integers_iterate(set, 0, &iterator); !integers_ended(&iterator); integers_pass_run(&iterator))
        runs_push(&runs, (struct run){iterator.key, iterator.last});
    write_runs(bytes, runs, false);
    free_room(&room);
}

void intset_write_runs(struct buffer *bytes, struct runs runs)
{
    struct room room;
    struct runs copy = take_room(&room, runs.size);
    runs_append(&copy, runs);
    write_runs(bytes, copy, false);
    free_room(&room);
}

static void repack(struct buffer *bytes, const struct integers_layout *layout, const struct packed_edit *edit)
{
    struct room room;
    struct runs runs = take_room(&room, edit->size);
    packed_unpack_edited(layout, edit, &runs);
    write_runs(bytes, runs, layout->size && runs.firsts[0] < layout->base);
    free_room(&room);
}

void intset_apply(struct buffer *bytes, const struct packed_edit *edit)
{
    struct integers_layout layout = intset_layout(slice_of(bytes->data, bytes->size));
    if (!edit->size) {
        bytes->size = 0;
    } else if (edit->repacks || bytes->size < LOAD_SIZE) {
        repack(bytes, &layout, edit);
    } else {
        size_t header_size = bytes->size - packed_bytes(&layout);
        memset(buffer_reserve(bytes, 2 * LOAD_SIZE), 0, 2 * LOAD_SIZE);
        packed_apply(&layout, edit, bytes->data + header_size);
        layout.size = edit->size;
        layout.count = edit->count;
        write_fields(bytes->data, &layout);
        bytes->size = header_size + packed_bytes(&layout);
    }
}

bool intset_valid(struct slice bytes)
{
    if (bytes.size < LOAD_SIZE)
        return true;
    struct integers_layout layout = read_fields(bytes.data);
    size_t others = base_offset(&layout) + packed_bytes(&layout);
    if (!packed_shape_valid(&layout) || layout.count > INTSET_MAX_COUNT ||
        bytes.size < others + least_base_size(&layout) || bytes.size > others + sizeof(int64_t))
        return false;
    layout = intset_layout(bytes);
    return packed_valid(&layout);
}
