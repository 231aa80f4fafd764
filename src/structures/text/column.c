#include "structures/text/column.h"

#include "base/memory.h"
#include "base/require.h"
#include "structures/gaps.h"
#include "structures/text/quick_packing.h"

size_t column_sum_window(const uint8_t *sizes, size_t count)
{
    typedef uint16_t pairs __attribute__((vector_size(16)));
    typedef uint64_t words __attribute__((vector_size(16)));
    static const uint64_t masks[2 * COLUMN_WINDOW / sizeof(uint64_t)] = {
        UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    pairs sums = {0}, upper_sums = {0};
#pragma GCC unroll 4
    for (size_t done = 0; done < COLUMN_WINDOW; done += sizeof(pairs)) {
        pairs some, mask;
        memcpy(&some, sizes + done, sizeof some);
        memcpy(&mask, (const uint8_t *)masks + COLUMN_WINDOW - count + done, sizeof mask);
        sums += some & mask;
        upper_sums += (some & mask) >> 8;
    }
    /* The upper byte of each pair was added 256 times. */
    sums += upper_sums - (upper_sums << 8);
    return (((words)sums)[0] + ((words)sums)[1]) * 0x0001000100010001 >> 48;
}

size_t column_sum_sizes(const uint8_t *sizes, size_t count)
{
    /* A word at a time, in four lanes. */
    const uint64_t lanes = 0x0001000100010001;
    const uint64_t low_bytes = lanes * UINT8_MAX;
    size_t sum = 0;
    if (count < sizeof(uint64_t)) {
        while (count--)
            sum += sizes[count];
        return sum;
    }
    for (size_t done = 0; done < count; done += sizeof(uint64_t)) {
        size_t start = MIN(done, count - sizeof(uint64_t));
        uint64_t word = load_u64(sizes + start) >> 8 * (done - start);
        sum += ((word & low_bytes) + (word >> 8 & low_bytes)) * lanes >> 48;
    }
    return sum;
}

size_t column_find_offset(const struct column *column, const uint8_t *end, size_t index)
{
    size_t all = (size_t)(end - column->cells);
    if (index == 0 || index == column->count)
        return index ? all : 0;
    /* Which end is nearer is a matter of chance, so it takes no branch. */
    size_t from_end = 0 - (size_t)(index > column->count / 2), count = MIN(index, column->count - index);
    const uint8_t *sizes = column->sizes + (index & from_end);
    size_t sum = count <= COLUMN_WINDOW && end - sizes >= COLUMN_WINDOW ? column_sum_window(sizes, count)
                                                                        : column_sum_sizes(sizes, count);
    return (all & from_end) + ((sum ^ from_end) - from_end);
}

/* Where a cell starts among the `size` bytes of its column. */
static size_t cell_start(const struct column *column, const uint8_t *bytes, size_t size, size_t index)
{
    return (size_t)(column->cells - bytes) + (column->shape.stride == COLUMN_VARIES
                                                  ? column_find_offset(column, bytes + size, index)
                                                  : index * column->shape.stride);
}

struct slice item_create(struct page_owner owner, struct slice text, struct text_room *room)
{
    if (text.size <= TEXT_MAX_SIZE)
        return text_pack(text, room);
    room->bytes[0] = PACKED_NEVER_FIRST;
    store_u32(room->bytes + 1, overflow_create(owner, text));
    return slice_of(room->bytes, TEXT_REFERENCE_SIZE);
}

inline struct slice split_item_text(struct slice prefix, struct slice cell, const struct heap *heap,
                                    struct text_room *room)
{
    if (!prefix.size)
        return item_text(cell, heap, room);
    struct slice text = quick_unpack_cell(prefix, cell, room);
    if (text.data != room->bytes)
        short_copy(room->bytes, text);
    return slice_of(room->bytes, text.size);
}

void column_read(const struct column *source, struct column_position *place, bool backward, uint64_t most,
                 struct text_batch *batch)
{
    const struct column copy = *source, *column = &copy; /* which no store to the batch can change */
    struct column_position at = *place;
    size_t count = batch->count = MIN(MIN(most, TEXT_BATCH), backward ? at.index : column->count - at.index);
    for (size_t i = 0; backward && i < count; i++) {
        column_retreat(column, &at);
        batch->texts[i] = column_cell(column, at);
    }
    for (size_t i = 0; !backward && i < count; i++, column_advance(column, &at))
        batch->texts[i] = column_cell(column, at);
    *place = at;
    if (column->shape.prefix_size)
        quick_unpack_cells(column_prefix(column), batch->texts, count, batch->rooms);
    else
        for (size_t i = 0; i < count; i++)
            batch->texts[i] = text_unpack(batch->texts[i], &batch->rooms[i]);
}

static struct slice cell_of(struct slice item, struct column_shape shape)
{
    return shape.prefix_size ? slice_of(item.data + shape.prefix_size, item.size - shape.prefix_size) : item;
}

/* Cells that differ at all mostly differ in their last two bytes. The header comes before a shorter one. */
ALWAYS_INLINED static inline size_t find_cell(const struct column *column, size_t from, struct slice wanted,
                                              bool varies)
{
    size_t tail_size = MIN(wanted.size, sizeof(uint16_t)), unused_bits = 8 * (sizeof(uint16_t) - tail_size);
    uint64_t tail =
        tail_size ? short_load(slice_of(wanted.data + wanted.size - tail_size, tail_size)) << unused_bits : 0;
    uint64_t mask = UINT64_MAX << unused_bits;
    const uint8_t *end = column->cells + column_seek(column, from).offset, *sizes = column->sizes;
    size_t count = column->count;
    for (size_t index = from; index < count; index++) {
        size_t size = varies ? sizes[index] : wanted.size;
        end += size;
        if (__builtin_expect((load_u16(end - sizeof(uint16_t)) & mask) == tail, false) &&
            size == wanted.size && short_equal(end - size, wanted.data, size))
            return index;
    }
    return count;
}

size_t column_find(const struct column *column, size_t from, struct slice item)
{
    struct column_shape shape = column->shape;
    if (!column->count || item.size < shape.prefix_size ||
        !short_equal(item.data, column->prefix, shape.prefix_size))
        return column->count;
    struct slice wanted = cell_of(item, shape);
    if (shape.stride != COLUMN_VARIES && shape.stride != wanted.size)
        return column->count;
    return shape.stride == COLUMN_VARIES ? find_cell(column, from, wanted, true)
                                         : find_cell(column, from, wanted, false);
}

size_t column_items_size(const struct column *column)
{
    return column->count * column->shape.prefix_size + column_seek(column, column->count).offset;
}

void column_items(const struct column *column, uint8_t *room, struct slice *items)
{
    const struct column copy = *column; /* which no store to the room can change */
    for (struct column_position at = {0}; at.index < copy.count; column_advance(&copy, &at)) {
        uint8_t *end = short_copy(short_copy(room, column_prefix(&copy)), column_cell(&copy, at));
        items[at.index] = slice_of(room, (size_t)(end - room));
        room = end;
    }
}

/* How much of a prefix the item shares. */
static size_t shared_size(struct slice prefix, struct slice item)
{
    REQUIRE(item.size <= PACKED_MAX_SIZE);
    size_t most = item_is_reference(item) ? 0 : MIN(prefix.size, item.size);
    return short_alike_size(prefix.data, item.data, most);
}

static size_t size_in_shape(size_t count, size_t items_size, struct column_shape shape)
{
    return COLUMN_HEADER_SIZE + items_size - (count - 1) * shape.prefix_size +
           (shape.stride == COLUMN_VARIES ? count : 0);
}

size_t column_measure(const struct slice *items, size_t count, struct column_shape *shape)
{
    struct slice prefix = items[0];
    size_t items_size = 0;
    bool varies = false;
    for (size_t i = 0; i < count; i++) {
        prefix.size = shared_size(prefix, items[i]);
        items_size += items[i].size;
        varies |= items[i].size != items[0].size;
    }
    *shape = (struct column_shape){(uint8_t)prefix.size,
                                   (uint8_t)(varies ? COLUMN_VARIES : items[0].size - prefix.size)};
    return size_in_shape(count, items_size, *shape);
}

void column_write(uint8_t *bytes, const struct slice *items, size_t count, struct column_shape shape)
{
    bytes[0] = shape.prefix_size;
    bytes[1] = shape.stride;
    uint8_t *sizes = short_copy(bytes + COLUMN_HEADER_SIZE, slice_of(items[0].data, shape.prefix_size));
    uint8_t *cell = sizes + (shape.stride == COLUMN_VARIES ? count : 0);
    for (size_t i = 0; i < count; i++) {
        if (shape.stride == COLUMN_VARIES)
            sizes[i] = (uint8_t)(items[i].size - shape.prefix_size);
        cell = short_copy(cell, cell_of(items[i], shape));
    }
}

size_t column_growth(const struct column *column, struct slice item, struct column_shape *shape)
{
    if (!column->count)
        return column_measure(&item, 1, shape);
    struct column_shape old = column->shape;
    size_t shared = shared_size(column_prefix(column), item);
    bool varies = old.stride == COLUMN_VARIES || (size_t)old.prefix_size + old.stride != item.size;
    *shape = (struct column_shape){(uint8_t)shared, (uint8_t)(varies ? COLUMN_VARIES : item.size - shared)};
    size_t sizes = !varies ? 0 : old.stride == COLUMN_VARIES ? 1 : column->count + 1;
    return item.size - shared + sizes + (column->count - 1) * (old.prefix_size - shared);
}

struct slice *items_create(size_t count, size_t size, uint8_t **room)
{
    struct slice *items = memory_allocate(count * sizeof *items + size);
    *room = (uint8_t *)(items + count);
    return items;
}

static NOT_INLINED void insert_and_reshape(uint8_t *bytes, size_t count, size_t index, struct slice item,
                                           struct column_shape shape)
{
    struct column column = column_of(bytes, count);
    uint8_t *room;
    struct slice *items = items_create(count + 1, column_items_size(&column), &room);
    column_items(&column, room, items);
    items_insert(items, count, index, item);
    column_write(bytes, items, count + 1, shape);
    memory_free(items);
}

void column_insert(uint8_t *bytes, size_t size, size_t count, size_t index, struct slice item,
                   struct column_shape shape)
{
    if (!count) {
        column_write(bytes, &item, 1, shape);
        return;
    }
    struct column column = column_of(bytes, count);
    if (shape.prefix_size != column.shape.prefix_size || shape.stride != column.shape.stride) {
        insert_and_reshape(bytes, count, index, item, shape);
        return;
    }
    struct slice cell = cell_of(item, shape);
    size_t varies = shape.stride == COLUMN_VARIES;
    size_t gap = cell_start(&column, bytes, size, index);
    struct gap size_gap = {(size_t)(column.sizes - bytes) + index, varies};
    short_copy(gaps_open(bytes, size, size_gap, (struct gap){gap, cell.size}), cell);
    if (varies)
        bytes[size_gap.offset] = (uint8_t)cell.size;
}

size_t column_remove(uint8_t *bytes, size_t size, size_t count, size_t first, size_t removed)
{
    if (removed == count)
        return 0;
    struct column column = column_of(bytes, count);
    size_t gap = column.shape.stride == COLUMN_VARIES ? column_sum_sizes(column.sizes + first, removed)
                                                      : removed * column.shape.stride;
    size_t start = first + removed == count ? size - gap : cell_start(&column, bytes, size, first);
    struct gap sizes = {(size_t)(column.sizes - bytes) + first,
                        column.shape.stride == COLUMN_VARIES ? removed : 0};
    return gaps_close(bytes, size, sizes, (struct gap){start, gap});
}

bool column_visit_references(const struct column *column, struct overflow_walk *walk, struct page *page)
{
    if (column->shape.prefix_size)
        return true;
    for (struct column_position at = {0}; at.index < column->count; column_advance(column, &at)) {
        struct slice cell = column_cell(column, at);
        if (item_is_reference(cell) && !walk->visit(walk, page, cell.data + 1))
            return false;
    }
    return true;
}

static bool references_valid(const struct column *column, size_t count, size_t size)
{
    if (column->shape.prefix_size)
        return count == 0;
    for (struct column_position at = {0}; at.index < column->count; column_advance(column, &at)) {
        struct slice cell = column_cell(column, at);
        if (item_is_reference(cell) && (count-- == 0 || cell.size != size))
            return false;
    }
    return count == 0;
}

bool column_layout_valid(struct slice bytes, size_t count)
{
    if (count == 0 || bytes.size < COLUMN_HEADER_SIZE)
        return count == 0 && bytes.size == 0;
    bool varies = bytes.data[1] == COLUMN_VARIES;
    size_t cells_start = COLUMN_HEADER_SIZE + (size_t)bytes.data[0] + (varies ? count : 0);
    if (cells_start > bytes.size)
        return false;
    struct column column = column_of(bytes.data, count);
    size_t longest = varies ? 0 : column.shape.stride;
    for (size_t i = 0; varies && i < count; i++)
        longest = MAX(longest, column.sizes[i]);
    return column.shape.prefix_size + longest <= PACKED_MAX_SIZE &&
           cells_start + column_seek(&column, count).offset == bytes.size &&
           !item_is_reference(column_prefix(&column));
}

bool column_valid(struct slice bytes, size_t count, size_t reference_count, size_t reference_size)
{
    if (!column_layout_valid(bytes, count))
        return false;
    struct column column = column_of(bytes.data, count);
    return references_valid(&column, reference_count, reference_size);
}

const char *column_check(const struct column *column)
{
    for (struct column_position at = {0}; at.index < column->count; column_advance(column, &at)) {
        struct text_room rooms[3];
        struct slice item = column_item(column, at, &rooms[0]);
        if (!item_is_reference(item) &&
            !slice_equal(item, text_pack(text_unpack(item, &rooms[1]), &rooms[2])))
            return "a text is not packed as it should be";
    }
    return NULL;
}
