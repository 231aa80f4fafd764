/* The symbols of packed text: the printable characters, and common runs of them, each with a code of one
 * byte. Which code means what is part of the format. */
#pragma once

#include "base/bytes.h"

enum {
    FIRST_SYMBOL_CODE = 0x15,
    LAST_SYMBOL_CODE = 0xfd,
    ASCII_COUNT = 0x80,
};

/* One vector, so that it is copied whole whatever its size. */
struct symbol {
    uint8_t text[15];
    uint8_t size;
};

/* Most of a text is symbols of one or two characters. A sieve finds the places where something else may
 * begin, by the characters there. Each of these is a kind of beginning, with a bit of its own. */
enum beginning {
    BEGINS_LOWER_HEX = 1 << 0,
    BEGINS_UPPER_HEX = 1 << 1,
    BEGINS_ADDRESS = 1 << 2,
    BEGINS_UNPRINTABLE = 1 << 3,
    BEGINS_LONG_SYMBOL = 1 << 4, /* and the bits above, each for the symbols of one first character or two */
};

enum {
    SIEVE_DEPTH = 4, /* characters */
    SIEVE_LANE_BITS = 16,
};

/* Constant once the program runs. */
extern struct symbol_table {
    struct symbol symbols[UINT8_MAX + 1]; /* empty for the codes of other tokens */
    /* Lane `n` of a byte's word has the beginnings whose character `n` it cannot be. */
    uint64_t sieve[UINT8_MAX + 1];
    /* The symbol of two given characters, or else that of the first alone. */
    uint8_t pairs[ASCII_COUNT][UINT8_MAX + 1];
    /* The symbols that may match at two given characters form a chain, from the longest down to the first
     * character alone. */
    uint8_t longest[ASCII_COUNT][ASCII_COUNT];
    uint8_t shorter[LAST_SYMBOL_CODE + 1];
    uint64_t masks[LAST_SYMBOL_CODE + 1][2]; /* of the bytes that its text has */
} symbol_table;

static inline bool is_printable(uint8_t byte)
{
    return byte >= ' ' && byte <= '~';
}

static inline bool symbol_matches(uint8_t code, const uint8_t *text)
{
    const uint8_t *wanted = symbol_table.symbols[code].text;
    const uint64_t *mask = symbol_table.masks[code];
    return !(((load_u64(text) ^ load_u64(wanted)) & mask[0]) |
             ((load_u64(text + sizeof *mask) ^ load_u64(wanted + sizeof *mask)) & mask[1]));
}

/* The code of the longest symbol that `text` begins with. Its first byte is printable, and a symbol's worth
 * of bytes can be read there. */
static inline uint8_t symbol_find(const uint8_t *text)
{
    uint8_t code = symbol_table.longest[text[0]][text[1] % ASCII_COUNT];
    while (!symbol_matches(code, text))
        code = symbol_table.shorter[code];
    return code;
}
