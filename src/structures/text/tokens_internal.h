/* What packing and unpacking share: the codes of the tokens that are not symbols, and their fields. */
#pragma once

#include "structures/text/symbols_internal.h"

enum token_code {
    TOKEN_DIGITS, /* plus the number of digits past FEWEST_DIGITS */
    TOKEN_UUID = 0x10,
    TOKEN_UPPER_UUID,
    TOKEN_HEX,
    TOKEN_UPPER_HEX,
    TOKEN_IPV4,
    TOKEN_REST = 0xfe,
};

enum {
    FEWEST_DIGITS = 4,
    MOST_DIGITS = 19,
    UUID_SIZE = 16,
    UUID_TEXT_SIZE = 36,
    IPV4_SIZE = 4,
};

_Static_assert(TOKEN_IPV4 + 1 == (int)FIRST_SYMBOL_CODE && TOKEN_REST - 1 == (int)LAST_SYMBOL_CODE,
               "the symbols have the other codes");

/* The bytes that hold every number of so many digits. */
static inline size_t number_size(size_t digits)
{
    static const uint8_t sizes[] = {2, 3, 3, 3, 4, 4, 5, 5, 5, 6, 6, 7, 7, 8, 8, 8};
    return sizes[digits - FEWEST_DIGITS];
}

#define EACH_BYTE(byte) ((uint64_t)0x0101010101010101 * (byte))
#define EVEN_BYTES ((uint64_t)0x00ff00ff00ff00ff)
#define EVEN_PAIRS ((uint64_t)0x0000ffff0000ffff)

/* Four bytes to their eight hexadecimal digits, both as they lie in memory. */
static inline uint64_t hex_encode(uint32_t bytes, bool is_upper)
{
    uint64_t spread = (bytes | (uint64_t)bytes << 16) & EVEN_PAIRS;
    spread = (spread | spread << 8) & EVEN_BYTES;
    uint64_t values = (spread >> 4 | spread << 8) & EACH_BYTE(0x0f);
    uint64_t letters = (values + EACH_BYTE(16 - 10)) >> 4 & EACH_BYTE(1);
    return values + EACH_BYTE('0') + letters * (is_upper ? 'A' - '0' - 10 : 'a' - '0' - 10);
}

/* The reverse, for either case. A character that is no digit spoils only its own half of a byte. */
static inline uint32_t hex_decode(uint64_t digits)
{
    uint64_t letters = digits >> 6 & EACH_BYTE(1);
    uint64_t values = ((digits & EACH_BYTE(0x0f)) + letters * 9) & EACH_BYTE(0x0f);
    uint64_t spread = (values << 4 | values >> 8) & EVEN_BYTES;
    spread = (spread | spread >> 8) & EVEN_PAIRS;
    return (uint32_t)(spread | spread >> 16);
}

/* Writes UUID_TEXT_SIZE bytes. */
static inline void uuid_format(uint8_t *text, const uint8_t *bytes, bool is_upper)
{
    uint64_t second = hex_encode(load_u32(bytes + 4), is_upper);
    uint64_t third = hex_encode(load_u32(bytes + 8), is_upper);
    store_u64(text, hex_encode(load_u32(bytes), is_upper));
    store_u32(text + 9, (uint32_t)second);
    store_u32(text + 14, (uint32_t)(second >> 32));
    store_u32(text + 19, (uint32_t)third);
    store_u32(text + 24, (uint32_t)(third >> 32));
    store_u64(text + 28, hex_encode(load_u32(bytes + 12), is_upper));
    text[8] = text[13] = text[18] = text[23] = '-';
}
