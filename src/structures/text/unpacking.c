/* Tokens to text. */
#include "structures/text/packing.h"

#include "base/macros.h"
#include "structures/text/tokens_internal.h"

/* A token of bounded size may begin anywhere in the text, and is cut off afterwards. */
_Static_assert(sizeof(struct text_room) >= TEXT_MAX_SIZE + UUID_TEXT_SIZE, "the longest of them fits");

/* Each of these returns the end of the text that it wrote. */

static uint8_t *unpack_number(struct slice bytes, size_t digits, uint8_t *out)
{
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.size; i++)
        number = number << 8 | bytes.data[i];
    uint8_t *at = out + digits;
    for (; at - out >= 2; number /= 100) {
        unsigned pair = (unsigned)(number % 100);
        *--at = (uint8_t)('0' + pair % 10);
        *--at = (uint8_t)('0' + pair / 10);
    }
    if (at > out)
        *out = (uint8_t)('0' + number % 10);
    return out + digits;
}

static uint8_t *unpack_hex(struct slice bytes, bool is_upper, uint8_t *out)
{
    for (size_t done = 0; bytes.size >= sizeof(uint32_t) && done < bytes.size; done += sizeof(uint32_t)) {
        size_t start = MIN(done, bytes.size - sizeof(uint32_t));
        store_u64(out + 2 * start, hex_encode(load_u32(bytes.data + start), is_upper));
    }
    return bytes.size >= sizeof(uint32_t) ? out + 2 * bytes.size : out;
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

/* The bytes of a token that is no symbol, its code included. The result may exceed the size of `packed`. */
static size_t token_size(struct slice packed)
{
    switch (packed.data[0]) {
    case TOKEN_UUID:
    case TOKEN_UPPER_UUID:
        return 1 + UUID_SIZE;
    case TOKEN_HEX:
    case TOKEN_UPPER_HEX:
        return 2 + (packed.size > 1 ? (size_t)packed.data[1] : 0);
    case TOKEN_IPV4:
        return 1 + IPV4_SIZE;
    case TOKEN_REST:
    case PACKED_NEVER_FIRST:
        return packed.size;
    default:
        return 1 + number_size(FEWEST_DIGITS + (size_t)packed.data[0]);
    }
}

static uint8_t *unpack_token(struct slice token, uint8_t *out, size_t room)
{
    uint8_t code = token.data[0];
    struct slice field = slice_of(token.data + 1, token.size - 1);
    switch (code) {
    case TOKEN_UUID:
    case TOKEN_UPPER_UUID:
        uuid_format(out, field.data, code == TOKEN_UPPER_UUID);
        return out + UUID_TEXT_SIZE;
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
        return unpack_number(field, FEWEST_DIGITS + (size_t)code, out);
    }
}

struct slice text_unpack(struct slice packed, struct text_room *room)
{
    uint8_t *out = room->bytes;
    const uint8_t *limit = out + TEXT_MAX_SIZE;
    for (size_t at = 0; at < packed.size && out < limit;) {
        uint8_t code = packed.data[at];
        if (code >= FIRST_SYMBOL_CODE && code <= LAST_SYMBOL_CODE) {
            memcpy(out, &symbol_table.symbols[code], sizeof(struct symbol));
            out += symbol_table.symbols[code].size;
            at++;
            continue;
        }
        size_t size = token_size(slice_of(packed.data + at, packed.size - at));
        if (size > packed.size - at)
            break;
        out = unpack_token(slice_of(packed.data + at, size), out, (size_t)(limit - out));
        at += size;
    }
    return slice_of(room->bytes, MIN((size_t)(out - room->bytes), TEXT_MAX_SIZE));
}
