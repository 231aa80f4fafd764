/* Tokens to text. */
#include "structures/text/packing.h"

#include "base/macros.h"
#include "base/number.h"
#include "structures/short_bytes.h"
#include "structures/text/tokens_internal.h"

enum {
    /* From here on, a room may not hold the symbols of a whole word of codes. */
    LATE_TEXT_SIZE = sizeof(struct text_room) - sizeof(uint64_t) * sizeof(struct symbol)
};

/* A token of bounded size may begin anywhere in the text, and is cut off afterwards. */
_Static_assert(sizeof(struct text_room) >= TEXT_MAX_SIZE + UUID_TEXT_SIZE, "the longest token fits");

/* Each of these returns the end of the text that it wrote. */

static inline uint8_t *unpack_hex(struct slice bytes, bool is_upper, uint8_t *out)
{
    const size_t word = sizeof(uint64_t), last = MAX(bytes.size, word) - word;
    for (size_t done = 0; done < bytes.size; done += word) {
        size_t at = MIN(done, last);
        word_vector digits =
            hex_encode(bytes.size < word ? short_load(bytes) : load_u64(bytes.data + at), is_upper);
        memcpy(out + 2 * at, &digits, sizeof digits);
    }
    return out + 2 * bytes.size;
}

static uint8_t *unpack_ipv4(const uint8_t *bytes, uint8_t *out)
{
    for (size_t i = 0; i < IPV4_SIZE; i++) {
        /* The next digit overwrites a leading zero. */
        uint8_t part = bytes[i];
        *out = (uint8_t)('0' + part / 100);
        out += part >= 100;
        *out = (uint8_t)('0' + part / 10 % 10);
        out += part >= 10;
        *out++ = (uint8_t)('0' + part % 10);
        *out++ = '.';
    }
    return out - 1;
}

static inline uint8_t *unpack_token(struct slice token, uint8_t *out, size_t room)
{
    uint8_t code = token.data[0];
    struct slice field = slice_of(token.data + 1, token.size - 1);
    switch (code) {
    case TOKEN_UUID:
    case TOKEN_UPPER_UUID:
        return unpack_uuid(field.data, code == TOKEN_UPPER_UUID, out);
    case TOKEN_HEX:
    case TOKEN_UPPER_HEX:
        return unpack_hex(slice_of(field.data + 1, MIN(field.size - 1, room / 2)), code == TOKEN_UPPER_HEX,
                          out);
    case TOKEN_IPV4:
        return unpack_ipv4(field.data, out);
    case TOKEN_REST:
    case PACKED_NEVER_FIRST:
        return slice_copy(out, slice_of(field.data, MIN(field.size, room)));
    default:
        return digits_format(number_load(field), FEWEST_DIGITS + (size_t)code, out);
    }
}

/* The top bit of each byte that is not the code of a symbol. */
static inline uint64_t other_codes(uint64_t codes)
{
    uint64_t low = codes & EACH_BYTE(0x7f);
    uint64_t too_low = ~(codes | (low + EACH_BYTE(0x80 - FIRST_SYMBOL_CODE)));
    uint64_t too_high = codes & (low + EACH_BYTE(UINT8_MAX - LAST_SYMBOL_CODE));
    return (too_low | too_high) & EACH_BYTE(0x80);
}

/* Of eight codes, where a zero stands for nothing. All are loaded before the first is stored, as some
 * processors make a load wait until they know where every earlier store goes. */
ALWAYS_INLINED static inline uint8_t *unpack_symbols(uint64_t codes, uint8_t *out)
{
    byte_vector texts[sizeof codes];
    size_t sizes[sizeof codes];
#pragma GCC unroll 8
    for (size_t i = 0; i < sizeof codes; i++) {
        const struct symbol *symbol = &symbol_table.symbols[codes >> 8 * i & UINT8_MAX];
        memcpy(&texts[i], symbol, sizeof *symbol);
        sizes[i] = symbol->size;
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < sizeof codes; i++) {
        memcpy(out, &texts[i], sizeof texts[i]);
        out += sizes[i];
    }
    return out;
}

/* Up to eight codes from one that exists, with zeros for those past the end. */
static inline uint64_t load_codes(struct slice packed, size_t at)
{
    if (packed.size < sizeof(uint64_t))
        return short_load_any(packed) >> 8 * at;
    size_t start = MIN(at, packed.size - sizeof(uint64_t));
    return load_u64(packed.data + start) >> 8 * (at - start);
}

static inline struct slice text_before(const uint8_t *end, const struct text_room *room)
{
    return slice_of(room->bytes, MIN((size_t)(end - room->bytes), TEXT_MAX_SIZE));
}

/* Goes on at `out` in the room. */
NOT_INLINED static struct slice unpack_tokens(struct slice packed, struct text_room *room, uint8_t *out)
{
    const uint8_t *limit = room->bytes + TEXT_MAX_SIZE;
    for (size_t at = 0; at < packed.size && out < limit;) {
        if (is_symbol(packed.data[at])) {
            uint64_t codes = out < room->bytes + LATE_TEXT_SIZE ? load_codes(packed, at) : packed.data[at];
            uint64_t others = other_codes(codes);
            size_t count = others ? (size_t)__builtin_ctzll(others) / 8 : sizeof codes;
            out = unpack_symbols(codes & UINT64_MAX >> 8 * (sizeof codes - count), out);
            at += count;
            continue;
        }
        size_t size = token_size(slice_of(packed.data + at, packed.size - at));
        if (size > packed.size - at)
            break;
        out = unpack_token(slice_of(packed.data + at, size), out, (size_t)(limit - out));
        at += size;
    }
    return text_before(out, room);
}

/* Words, names and most addresses are nothing but symbols. */
struct slice text_unpack(struct slice packed, struct text_room *room)
{
    uint8_t *out = room->bytes;
    if (packed.size == 1 + UUID_SIZE && packed.data[0] == TOKEN_UUID)
        return slice_of(out, (size_t)(unpack_uuid(packed.data + 1, false, out) - out));
    size_t at = 0;
    for (; packed.size - at > sizeof(uint64_t); at += sizeof(uint64_t)) {
        uint64_t codes = load_u64(packed.data + at);
        if (other_codes(codes) || out >= room->bytes + LATE_TEXT_SIZE)
            break;
        out = unpack_symbols(codes, out);
    }
    size_t left = packed.size - at;
    if (left - 1 < sizeof(uint64_t) && out < room->bytes + LATE_TEXT_SIZE) {
        uint64_t codes = load_codes(packed, at);
        if (!(other_codes(codes) << 8 * (sizeof codes - left)))
            return text_before(unpack_symbols(codes, out), room);
    }
    return unpack_tokens(at ? slice_of(packed.data + at, left) : packed, room, out);
}

bool packed_may_be_integer(struct slice packed)
{
    uint8_t code = packed.size ? packed.data[0] : TOKEN_REST;
    return code < TOKEN_UUID || code == '-' || (code >= '0' && code <= '9');
}

bool packed_may_begin_with(struct slice packed, struct slice prefix)
{
    size_t matched = 0;
    for (size_t at = 0; at < packed.size && is_symbol(packed.data[at]); at++) {
        const struct symbol *symbol = &symbol_table.symbols[packed.data[at]];
        for (size_t i = 0; i < symbol->size; i++, matched++)
            if (matched == prefix.size || symbol->text[i] != prefix.data[matched])
                return matched == prefix.size;
    }
    return true;
}
