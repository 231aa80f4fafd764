/* Unpacking items that lie in two pieces, as a column has them, without joining those first. */
#include "structures/text/quick_packing.h"

#include "base/number.h"
#include "structures/short_bytes.h"
#include "structures/text/tokens_internal.h"

/* The usual id is a label, which is symbols, and then one more token, which may begin in the prefix. */
enum {
    LABEL_ROOM = 2 * sizeof(struct symbol)
};

struct label {
    size_t size;        /* of its text */
    struct slice begun; /* the rest of the prefix */
    uint64_t upper;     /* that much of a number's field */
};

static inline struct label read_label(struct slice prefix, uint8_t text[LABEL_ROOM])
{
    struct label label = {0};
    size_t at = 0;
    for (; at < prefix.size && is_symbol(prefix.data[at]) && label.size + sizeof(struct symbol) <= LABEL_ROOM;
         at++) {
        const struct symbol *symbol = &symbol_table.symbols[prefix.data[at]];
        memcpy(text + label.size, symbol, sizeof *symbol);
        label.size += symbol->size;
    }
    label.begun = slice_of(prefix.data + at, prefix.size - at);
    while (++at < prefix.size)
        label.upper = label.upper << 8 | prefix.data[at];
    return label;
}

static NOT_INLINED struct slice unpack_whole(struct slice prefix, struct slice cell, struct text_room *room)
{
    struct text_room item;
    short_copy(short_copy(item.bytes, prefix), cell);
    return text_unpack(slice_of(item.bytes, prefix.size + cell.size), room);
}

/* The room begins with the label's text. */
ALWAYS_INLINED static inline struct slice unpack_after_label(struct slice prefix, struct label label,
                                                             struct slice cell, struct text_room *room)
{
    size_t own_code = label.begun.size == 0;
    if (cell.size <= own_code)
        return unpack_whole(prefix, cell, room);
    size_t code = own_code ? cell.data[0] : label.begun.data[0];
    struct slice field = slice_of(cell.data + own_code, cell.size - own_code);
    uint8_t *end = room->bytes + label.size;
    if (code < TOKEN_UUID && label.begun.size + cell.size == 1 + number_size(FEWEST_DIGITS + code))
        end =
            digits_format(label.upper << 8 * field.size % 64 | number_load(field), FEWEST_DIGITS + code, end);
    else if ((code == TOKEN_UUID || code == TOKEN_UPPER_UUID) && label.begun.size <= 1 &&
             field.size == UUID_SIZE)
        end = unpack_uuid(field.data, code == TOKEN_UPPER_UUID, end);
    else
        return unpack_whole(prefix, cell, room);
    return slice_of(room->bytes, (size_t)(end - room->bytes));
}

static inline struct slice join_plain(struct slice prefix, struct slice cell, struct text_room *room)
{
    struct slice start = quick_unpack(prefix, room);
    if (start.size == 0)
        return cell;
    short_copy(short_copy(room->bytes, start), cell);
    return slice_of(room->bytes, start.size + cell.size);
}

static NOT_INLINED struct slice unpack_any_cell(struct slice prefix, struct slice cell,
                                                struct text_room *room)
{
    return item_is_plain(prefix) ? join_plain(prefix, cell, room)
                                 : unpack_after_label(prefix, read_label(prefix, room->bytes), cell, room);
}

static inline bool is_uuid(struct slice prefix, struct slice cell)
{
    return prefix.size == 1 && prefix.data[0] == TOKEN_UUID && cell.size == UUID_SIZE;
}

static inline struct slice uuid_text(struct slice cell, struct text_room *room)
{
    return slice_of(room->bytes, (size_t)(unpack_uuid(cell.data, false, room->bytes) - room->bytes));
}

struct slice quick_unpack_cell(struct slice prefix, struct slice cell, struct text_room *room)
{
    return is_uuid(prefix, cell) ? uuid_text(cell, room) : unpack_any_cell(prefix, cell, room);
}

void quick_unpack_cells(struct slice prefix, struct slice *cells, size_t count, struct text_room *rooms)
{
    if (item_is_plain(prefix)) {
        for (size_t i = 0; i < count; i++)
            cells[i] = join_plain(prefix, cells[i], &rooms[i]);
        return;
    }
    for (; count > 0 && is_uuid(prefix, *cells); count--, cells++)
        *cells = uuid_text(*cells, rooms++);
    uint8_t text[LABEL_ROOM] = {0};
    struct label label = read_label(prefix, text);
    for (size_t i = 0; i < count; i++) {
        memcpy(rooms[i].bytes, text, sizeof text);
        cells[i] = unpack_after_label(prefix, label, cells[i], &rooms[i]);
    }
}

/* The codes of the symbols that an item begins with. */
static struct slice leading_symbols(struct slice item)
{
    size_t size = 0;
    while (size < item.size && is_symbol(item.data[size]))
        size++;
    return slice_of(item.data, size);
}

/* Neighbours mostly have the same label, so the last one is kept. */
void quick_unpack_items(struct slice *items, size_t count, struct text_room *rooms)
{
    uint8_t text[LABEL_ROOM] = {0};
    struct slice codes = SLICE("");
    struct label label = {0};
    for (size_t i = 0; i < count; i++) {
        struct slice item = items[i];
        if (item_is_plain(item)) {
            items[i] = quick_unpack(item, &rooms[i]);
            continue;
        }
        if (item.size <= codes.size || is_symbol(item.data[codes.size]) ||
            !short_equal(item.data, codes.data, codes.size)) {
            codes = leading_symbols(item);
            label = read_label(codes, text);
        }
        memcpy(rooms[i].bytes, text, sizeof text);
        items[i] = unpack_after_label(codes, label, slice_of(item.data + codes.size, item.size - codes.size),
                                      &rooms[i]);
    }
}

/* Moves `*at` past the symbols' text. False if the text differs, or leaves no room for a UUID. */
static inline bool pass_symbols(struct slice codes, struct slice text, size_t *at)
{
    for (size_t i = 0; i < codes.size; i++) {
        if (*at + UUID_TEXT_SIZE > text.size || !is_symbol(codes.data[i]) ||
            !symbol_matches(codes.data[i], text.data + *at))
            return false;
        *at += symbol_table.symbols[codes.data[i]].size;
    }
    return true;
}

bool packed_spells_uuid(struct slice prefix, struct slice cell, struct slice text)
{
    if (cell.size < UUID_SIZE)
        return false;
    cell.size -= UUID_SIZE;
    const uint8_t *bytes = cell.data + cell.size;
    bool code_is_in_cell = cell.size > 0;
    if (!code_is_in_cell && prefix.size == 0)
        return false;
    uint8_t code = code_is_in_cell ? cell.data[--cell.size] : prefix.data[--prefix.size];
    size_t at = 0;
    return code == TOKEN_UUID && pass_symbols(prefix, text, &at) && pass_symbols(cell, text, &at) &&
           at + UUID_TEXT_SIZE == text.size && has_uuid_hyphens(text.data + at) &&
           uuid_has_digits(load_u64(bytes), load_u64(bytes + sizeof(uint64_t)), false,
                           uuid_digits_of(text.data + at));
}
