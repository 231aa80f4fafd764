#include "structures/text/quick_packing.h"

#include "base/number.h"
#include "base/require.h"
#include "structures/short_bytes.h"
#include "structures/text/tokens_internal.h"

_Static_assert((int)PLAIN_TEXT == (int)TOKEN_REST, "a plain text is one token");

enum {
    LONGEST_NUMBERED = 20, /* enough for any integer */
    ID_DIGITS = 12,        /* as in the last group of a UUID */
};

static bool is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

/* The top bit of each byte that is from `first` to `last`, all three of them ASCII. */
static uint64_t bytes_between(uint64_t word, uint8_t first, uint8_t last)
{
    return (word + EACH_BYTE(0x80 - first)) & ~(word + EACH_BYTE(0x7f - last));
}

static bool are_hex_digits(uint64_t word)
{
    uint64_t digits = bytes_between(word, '0', '9') | bytes_between(word | EACH_BYTE('a' - 'A'), 'a', 'f');
    return (digits & ~word & EACH_BYTE(0x80)) == EACH_BYTE(0x80);
}

static bool looks_like_id(struct slice text)
{
    if (text.size == 0 || text.size > LONGEST_ID)
        return false;
    const uint8_t *end = text.data + text.size;
    return (text.size <= LONGEST_NUMBERED && is_digit(end[-1])) ||
           (text.size >= ID_DIGITS && are_hex_digits(load_u64(end - ID_DIGITS)) &&
            are_hex_digits(load_u64(end - sizeof(uint64_t))));
}

struct slice quick_pack(struct slice text, struct text_room *room)
{
    /* A number is the commonest id, and needs no search for tokens. */
    uint64_t number;
    if (text.size >= FEWEST_DIGITS && is_digit(text.data[0]) && digits_parse(text, &number))
        return slice_of(room->bytes, (size_t)(number_store(room->bytes, number, text.size) - room->bytes));
    if (looks_like_id(text))
        return text_pack(text, room);
    REQUIRE(text.size <= TEXT_MAX_SIZE);
    room->bytes[0] = PLAIN_TEXT;
    short_copy(room->bytes + 1, text);
    return slice_of(room->bytes, 1 + text.size);
}

struct slice quick_pack_integer(int64_t integer, uint8_t room[PACKED_INTEGER_MAX_SIZE])
{
    uint64_t magnitude = integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer;
    size_t digits = decimal_length(magnitude);
    room[0] = '-';
    uint8_t *out = room + (integer < 0);
    out =
        digits < FEWEST_DIGITS ? digits_format(magnitude, digits, out) : number_store(out, magnitude, digits);
    return slice_of(room, (size_t)(out - room));
}

bool quick_unpack_integer(struct slice item, int64_t *integer)
{
    if (item.size == 0)
        return false;
    bool negative = item.size > 1 && item.data[0] == '-';
    const uint8_t *token = item.data + negative;
    size_t size = item.size - negative;
    if (*token >= TOKEN_UUID)
        return size < FEWEST_DIGITS && integer_parse(item, integer);
    size_t digits = FEWEST_DIGITS + (size_t)*token;
    if (size != 1 + number_size(digits))
        return false;
    uint64_t magnitude = number_load(slice_of(token + 1, size - 1));
    *integer = (int64_t)(negative ? 0 - magnitude : magnitude);
    return magnitude >= powers_of_ten[digits - 1] && magnitude < powers_of_ten[digits] &&
           magnitude <= (uint64_t)INT64_MAX + negative;
}

static NOT_INLINED int compare_unpacked(struct slice prefix, struct slice cell, struct slice item)
{
    struct text_room rooms[2];
    struct slice text =
        prefix.size ? quick_unpack_cell(prefix, cell, &rooms[0]) : quick_unpack(cell, &rooms[0]);
    return slice_compare(text, quick_unpack(item, &rooms[1]));
}

/* The bytes of a token that have the order of its text. Two plain texts are in the order of their bytes, and
 * so are two numbers, UUIDs or runs of hexadecimal digits of one length and case. */
struct ordered_bytes {
    size_t start, end;
};

static inline struct ordered_bytes ordered_bytes_of(struct slice item, size_t token)
{
    uint8_t code = item.data[token];
    size_t end = token + (is_symbol(code) ? 1 : token_size(slice_of(item.data + token, item.size - token)));
    size_t header_size = code == TOKEN_HEX || code == TOKEN_UPPER_HEX ? 2 : 1;
    return (struct ordered_bytes){code == TOKEN_IPV4 ? end : token + header_size, end};
}

unsigned quick_deciding_bytes(struct slice item, size_t from)
{
    size_t limit = MIN(item.size, from + sizeof(uint64_t));
    unsigned deciding = 0;
    for (struct ordered_bytes ordered = {0}; ordered.end < limit;) {
        ordered = ordered_bytes_of(item, ordered.end);
        size_t start = MIN(MAX(ordered.start, from), limit), end = MIN(MAX(ordered.end, from), limit);
        deciding |= (1U << (end - from)) - (1U << (start - from));
    }
    return deciding;
}

int quick_compare_cell(struct slice prefix, struct slice cell, struct slice item)
{
    size_t size = prefix.size + cell.size, shorter = MIN(size, item.size);
    size_t at = short_alike_size(prefix.data, item.data, MIN(prefix.size, item.size));
    if (at == prefix.size)
        at += short_alike_size(cell.data, item.data + at, shorter - at);
    if (at == shorter)
        return (size > item.size) - (size < item.size);
    struct ordered_bytes ordered = {0};
    while (ordered.end <= at)
        ordered = ordered_bytes_of(item, ordered.end);
    if (at < ordered.start)
        return compare_unpacked(prefix, cell, item);
    return (at < prefix.size ? prefix.data[at] : cell.data[at - prefix.size]) - item.data[at];
}
