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

/* The compiler maps these to the vectors that every processor has. */
typedef uint8_t byte_vector __attribute__((vector_size(16)));
typedef int8_t signed_vector __attribute__((vector_size(16)));
typedef uint16_t pair_vector __attribute__((vector_size(16)));
typedef uint64_t word_vector __attribute__((vector_size(16)));

/* Eight bytes to their sixteen hexadecimal digits, both as they lie in memory. */
static inline word_vector hex_encode(uint64_t bytes, bool is_upper)
{
    byte_vector whole = (byte_vector)(word_vector){bytes, 0};
    signed_vector values = (signed_vector)__builtin_shufflevector(whole >> 4, whole & 0x0f, 0, 16, 1, 17, 2,
                                                                  18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    int8_t to_letter = is_upper ? 'A' - '0' - 10 : 'a' - '0' - 10;
    return (word_vector)(values + '0' + ((values > 9) & to_letter));
}

/* The reverse, for either case. A character that is no digit spoils only its own half of a byte. */
static inline uint64_t hex_decode(word_vector digits)
{
    typedef uint8_t half_vector __attribute__((vector_size(8)));
    byte_vector letters = (byte_vector)((signed_vector)digits > '9');
    pair_vector values = (pair_vector)(((byte_vector)digits + (letters & 9)) & 0x0f);
    return (uint64_t) __builtin_convertvector(values << 4 | values >> 8, half_vector);
}
