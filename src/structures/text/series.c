#include "structures/text/series.h"

#include "base/memory.h"
#include "structures/gaps.h"

enum {
    INTEGERS_HEADER_SIZE = SERIES_FORM_SIZE + FRAME_SIZE
};

size_t series_find_offset(const struct series *series, size_t index)
{
    const struct column *column = &series->column;
    if (series->form == SERIES_COLUMN)
        return column_find_offset(column, series->end, index);
    struct column_position at = {0};
    if (index > column->count / 2)
        at = (struct column_position){column->count, (size_t)(series->end - column->cells)};
    while (at.index < index)
        series_advance(series, &at);
    while (at.index > index)
        series_retreat(series, &at);
    return at.offset;
}

static void read_integers(struct series series, size_t first, size_t step, struct text_batch *batch)
{
    for (size_t i = 0, count = batch->count; i < count; i++, first += step)
        batch->texts[i] = integer_format_aligned(series_integer(&series, first), batch->rooms[i].bytes);
}

static struct column_position read_items(struct series series, const struct heap *heap,
                                         struct column_position at, bool backward, struct text_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        struct slice item = series_cell(&series, series_step(&series, &at, backward));
        batch->texts[i] = series_item_text(item, heap, &batch->rooms[i]);
        if (item_is_reference(item))
            batch->count = i + 1;
    }
    return at;
}

void series_read(const struct series *series, const struct heap *heap, struct column_position *place,
                 bool backward, uint64_t most, struct text_batch *batch)
{
    size_t left = backward ? place->index : series_count(series) - place->index;
    size_t count = batch->count = MIN(MIN(most, TEXT_BATCH), left);
    if (series->form == SERIES_INTEGERS) {
        read_integers(*series, place->index - backward, backward ? SIZE_MAX : 1, batch);
        *place = series_seek(series, backward ? place->index - count : place->index + count);
    } else if (series->column.shape.prefix_size) {
        column_read(&series->column, place, backward, count, batch);
    } else {
        *place = read_items(*series, heap, *place, backward, batch);
    }
}

void sought_text_start(struct sought_text *sought, struct slice text)
{
    sought->text = text;
    sought->item = text.size <= TEXT_MAX_SIZE ? quick_pack(text, &sought->room) : (struct slice){0};
    sought->integer = 0;
    sought->is_integer = quick_unpack_integer(sought->item, &sought->integer);
}

/* How many of `count` integers from `first` on come before the one that is sought. */
static size_t pass_other_integers(const struct series *series, size_t first, bool backward, size_t count,
                                  const struct sought_text *sought)
{
    struct frame frame = series->frame;
    uint64_t number = integers_key(sought->integer);
    if (!sought->is_integer || !frame_holds(frame, number))
        return count;
    size_t passed = 0;
    for (size_t step = backward ? SIZE_MAX : 1; passed < count; passed++, first += step)
        if (frame_get(frame, series->column.cells, first) == number)
            break;
    return passed;
}

bool series_search(const struct series *series, const struct heap *heap, struct column_position *place,
                   bool backward, uint64_t most, const struct sought_text *sought)
{
    struct column_position at = *place;
    size_t left = MIN(most, backward ? at.index : series_count(series) - at.index);
    bool found = false;
    if (series->form == SERIES_INTEGERS) {
        size_t passed = pass_other_integers(series, at.index - backward, backward, left, sought);
        found = passed < left;
        at = series_seek(series, backward ? at.index - passed - found : at.index + passed + found);
    } else {
        for (; left > 0 && !found; left--)
            found = series_holds(series, heap, series_step(series, &at, backward), sought);
    }
    *place = at;
    return found;
}

size_t series_items_size(const struct series *series)
{
    const struct column *column = &series->column;
    if (series->form == SERIES_INTEGERS)
        return column->count * PACKED_INTEGER_MAX_SIZE;
    return column->count * column->shape.prefix_size + (size_t)(series->end - column->cells);
}

void series_items(const struct series *series, uint8_t *room, struct slice *items)
{
    if (series->form == SERIES_COLUMN) {
        column_items(&series->column, room, items);
        return;
    }
    for (struct column_position at = {0}; at.index < series_count(series); series_advance(series, &at)) {
        if (series->form == SERIES_INTEGERS) {
            items[at.index] = quick_pack_integer(series_integer(series, at.index), room);
            room += PACKED_INTEGER_MAX_SIZE;
        } else {
            struct slice cell = series_cell(series, at);
            items[at.index] = slice_of(room, cell.size);
            room = slice_copy(room, cell);
        }
    }
}

static bool number_of(struct slice item, uint64_t *number)
{
    int64_t integer = 0;
    bool is_integer = quick_unpack_integer(item, &integer);
    *number = integers_key(integer);
    return is_integer;
}

static bool find_frame(const struct slice *items, size_t count, struct frame *frame)
{
    struct spread spread = {0};
    for (size_t i = 0; i < count; i++) {
        uint64_t number;
        if (!number_of(items[i], &number))
            return false;
        spread = i ? spread_with(spread, number) : spread_of(number);
    }
    *frame = frame_around(spread, 1);
    return true;
}

size_t series_measure(const struct slice *items, size_t count, struct series_shape *shape)
{
    *shape = (struct series_shape){SERIES_INTEGERS};
    if (find_frame(items, count, &shape->frame))
        return INTEGERS_HEADER_SIZE + count * shape->frame.width;
    size_t size = SERIES_FORM_SIZE, longest = 0;
    for (size_t i = 0; i < count; i++) {
        size += LONG_SIZE_WIDTH + items[i].size;
        longest = MAX(longest, items[i].size);
    }
    shape->form = longest > PACKED_MAX_SIZE ? SERIES_LONG : SERIES_COLUMN;
    return shape->form == SERIES_LONG ? size
                                      : SERIES_FORM_SIZE + column_measure(items, count, &shape->column);
}

static void put_integer(uint8_t *bytes, struct frame frame, size_t index, struct slice item)
{
    uint64_t number;
    number_of(item, &number);
    frame_put(frame, bytes + INTEGERS_HEADER_SIZE, index, number);
}

void series_write(uint8_t *bytes, const struct slice *items, size_t count, const struct series_shape *shape)
{
    bytes[0] = shape->form;
    uint8_t *body = bytes + SERIES_FORM_SIZE;
    if (shape->form == SERIES_COLUMN) {
        column_write(body, items, count, shape->column);
    } else if (shape->form == SERIES_INTEGERS) {
        frame_store(body, shape->frame);
        for (size_t i = 0; i < count; i++)
            put_integer(bytes, shape->frame, i, items[i]);
    } else {
        uint8_t *cell = body + count * LONG_SIZE_WIDTH;
        for (size_t i = 0; i < count; i++) {
            store_u16(body + i * LONG_SIZE_WIDTH, (uint16_t)items[i].size);
            cell = slice_copy(cell, items[i]);
        }
    }
}

/* The items of a series and one more at `index`, for the caller to free. */
static struct slice *items_with(const struct series *series, size_t index, struct slice item)
{
    size_t count = series_count(series);
    uint8_t *room;
    struct slice *items = items_create(count + 1, series_items_size(series), &room);
    series_items(series, room, items);
    items_insert(items, count, index, item);
    return items;
}

static NOT_INLINED size_t size_in_new_form(const struct series *series, struct slice item,
                                           struct series_shape *shape)
{
    struct slice *items = items_with(series, series_count(series), item);
    size_t size = series_measure(items, series_count(series) + 1, shape);
    memory_free(items);
    return size;
}

/* It is never narrower, so that numbers which only just fit a width do not move it back and forth. */
static NOT_INLINED struct frame frame_with(const struct series *series, uint64_t number)
{
    struct spread spread = spread_of(number);
    for (size_t i = 0; i < series_count(series); i++)
        spread = spread_with(spread, frame_get(series->frame, series->column.cells, i));
    return frame_around(spread, series->frame.width);
}

size_t series_size_with(struct slice bytes, size_t count, struct slice item, struct series_shape *shape)
{
    if (!count)
        return series_measure(&item, 1, shape);
    struct series series = series_of(bytes, count);
    shape->form = series.form;
    if (series.form == SERIES_LONG)
        return bytes.size + LONG_SIZE_WIDTH + item.size;
    if (series.form == SERIES_COLUMN && item.size <= PACKED_MAX_SIZE)
        return bytes.size + column_growth(&series.column, item, &shape->column);
    uint64_t number;
    if (series.form == SERIES_COLUMN || !number_of(item, &number))
        return size_in_new_form(&series, item, shape);
    shape->frame = frame_holds(series.frame, number) ? series.frame : frame_with(&series, number);
    return INTEGERS_HEADER_SIZE + (count + 1) * shape->frame.width;
}

static NOT_INLINED void insert_in_new_form(uint8_t *bytes, const struct series *series, size_t index,
                                           struct slice item, const struct series_shape *shape)
{
    struct slice *items = items_with(series, index, item);
    series_write(bytes, items, series_count(series) + 1, shape);
    memory_free(items);
}

static void insert_integer(uint8_t *bytes, size_t count, size_t index, struct slice item, struct frame frame)
{
    uint8_t *distances = bytes + INTEGERS_HEADER_SIZE;
    struct frame old = frame_load(bytes + SERIES_FORM_SIZE);
    if (!frame_equal(old, frame)) {
        /* The frame is no narrower, so going backwards overwrites only what was read. */
        for (size_t i = count; i-- > 0;)
            frame_put(frame, distances, i, frame_get(old, distances, i));
        frame_store(bytes + SERIES_FORM_SIZE, frame);
    }
    uint8_t *gap = distances + index * frame.width;
    memmove(gap + frame.width, gap, (count - index) * frame.width);
    put_integer(bytes, frame, index, item);
}

void series_insert(uint8_t *bytes, size_t size, size_t count, size_t index, struct slice item,
                   const struct series_shape *shape)
{
    if (!count) {
        series_write(bytes, &item, 1, shape);
    } else if (bytes[0] == SERIES_COLUMN && shape->form == SERIES_COLUMN) {
        column_insert(bytes + SERIES_FORM_SIZE, size - SERIES_FORM_SIZE, count, index, item, shape->column);
    } else if (bytes[0] == SERIES_INTEGERS && shape->form == SERIES_INTEGERS) {
        insert_integer(bytes, count, index, item, shape->frame);
    } else {
        struct series series = series_of(slice_of(bytes, size), count);
        if (series.form != shape->form) {
            insert_in_new_form(bytes, &series, index, item, shape);
            return;
        }
        struct gap size_gap = {SERIES_FORM_SIZE + index * LONG_SIZE_WIDTH, LONG_SIZE_WIDTH};
        size_t cell = (size_t)(series.column.cells - bytes) + series_seek(&series, index).offset;
        slice_copy(gaps_open(bytes, size, size_gap, (struct gap){cell, item.size}), item);
        store_u16(bytes + size_gap.offset, (uint16_t)item.size);
    }
}

size_t series_remove(uint8_t *bytes, size_t size, size_t count, size_t first, size_t removed)
{
    if (removed == count)
        return 0;
    if (bytes[0] == SERIES_COLUMN)
        return SERIES_FORM_SIZE +
               column_remove(bytes + SERIES_FORM_SIZE, size - SERIES_FORM_SIZE, count, first, removed);
    struct series series = series_of(slice_of(bytes, size), count);
    size_t cells = (size_t)(series.column.cells - bytes);
    size_t start = cells + series_seek(&series, first).offset;
    size_t end = cells + series_seek(&series, first + removed).offset;
    size_t width = series.form == SERIES_LONG ? LONG_SIZE_WIDTH : 0;
    return gaps_close(bytes, size, (struct gap){SERIES_FORM_SIZE + first * width, removed * width},
                      (struct gap){start, end - start});
}

static bool long_cells_valid(struct slice body, size_t count)
{
    size_t size = count * LONG_SIZE_WIDTH;
    for (size_t i = 0; i < count && size <= body.size; i++)
        size += load_u16(body.data + i * LONG_SIZE_WIDTH);
    return size == body.size;
}

/* The series is laid out soundly. */
static bool items_valid(const struct series *series, struct series_limits limits, size_t *reference_count)
{
    const struct column *column = &series->column;
    bool valid = true;
    if (column->shape.prefix_size) {
        for (size_t i = 0; i < (column->shape.stride == COLUMN_VARIES ? column->count : 1); i++)
            valid &= column->shape.prefix_size + column_cell_size(column, i) <= limits.longest_item;
        return valid;
    }
    for (struct column_position at = {0}; at.index < column->count; series_advance(series, &at)) {
        struct slice item = series_cell(series, at);
        *reference_count += item_is_reference(item);
        valid &=
            item_is_reference(item) ? item.size == limits.reference_size : item.size <= limits.longest_item;
    }
    return valid;
}

bool series_valid(struct slice bytes, size_t count, struct series_limits limits, size_t *reference_count)
{
    *reference_count = 0;
    if (count == 0 || bytes.size < SERIES_FORM_SIZE)
        return false;
    struct slice body = slice_of(bytes.data + SERIES_FORM_SIZE, bytes.size - SERIES_FORM_SIZE);
    switch (bytes.data[0]) {
    case SERIES_INTEGERS:
        return body.size >= FRAME_SIZE && frame_valid(frame_load(body.data)) &&
               body.size == FRAME_SIZE + count * frame_load(body.data).width;
    case SERIES_COLUMN:
        if (!column_layout_valid(body, count))
            return false;
        break;
    case SERIES_LONG:
        if (limits.longest_item <= PACKED_MAX_SIZE || !long_cells_valid(body, count))
            return false;
        break;
    default:
        return false;
    }
    struct series series = series_of(bytes, count);
    return items_valid(&series, limits, reference_count);
}

const char *series_check(const struct series *series)
{
    for (struct column_position at = {0}; at.index < series_count(series); series_advance(series, &at)) {
        struct text_room rooms[3];
        struct slice item = series_item(series, at, &rooms[0]);
        if (item_is_reference(item))
            continue;
        struct slice text = quick_unpack(item, &rooms[1]);
        if (item.size > PACKED_MAX_SIZE ? !item_is_plain(item)
                                        : !slice_equal(item, quick_pack(text, &rooms[2])))
            return "a text is not packed as it should be";
    }
    return NULL;
}
