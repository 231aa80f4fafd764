/* What packing and unpacking share: the codes of the tokens that are not symbols, and their fields. */
#pragma once

#include "structures/short_bytes.h"
#include "structures/text/packing.h"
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

/* The field of a number's token, or its end: 1 to 8 bytes. */
static inline uint64_t number_load(struct slice field)
{
    return __builtin_bswap64(short_load(field)) >> 8 * (sizeof(uint64_t) - field.size);
}

/* Writes a number's token and returns its end. It writes nine bytes even for a shorter one. */
static inline uint8_t *number_store(uint8_t *out, uint64_t number, size_t digits)
{
    size_t size = number_size(digits);
    *out = (uint8_t)(TOKEN_DIGITS + digits - FEWEST_DIGITS);
    store_u64(out + 1, __builtin_bswap64(number << 8 * (sizeof number - size)));
    return out + 1 + size;
}

static inline bool is_symbol(uint8_t code)
{
    return code >= FIRST_SYMBOL_CODE && code <= LAST_SYMBOL_CODE;
}

/* The bytes of a token that is no symbol, its code included. The result may exceed the size of `packed`. */
static inline size_t token_size(struct slice packed)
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

#define EACH_BYTE(byte) ((uint64_t)0x0101010101010101 * (byte))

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

static inline bool has_uuid_hyphens(const uint8_t *text)
{
    return text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-';
}

/* The characters of a UUID's text that are not its hyphens. */
struct uuid_digits {
    word_vector front, back;
};

static inline struct uuid_digits uuid_digits_of(const uint8_t *text)
{
    return (struct uuid_digits){
        {load_u64(text), load_u32(text + 9) | (uint64_t)load_u32(text + 14) << 32},
        {load_u32(text + 19) | (uint64_t)load_u32(text + 24) << 32, load_u64(text + 28)}};
}

static inline bool uuid_has_digits(uint64_t front, uint64_t back, bool is_upper, struct uuid_digits digits)
{
    word_vector wrong =
        (hex_encode(front, is_upper) ^ digits.front) | (hex_encode(back, is_upper) ^ digits.back);
    return !(wrong[0] | wrong[1]);
}

/* Returns the end of the text. */
static inline uint8_t *unpack_uuid(const uint8_t *bytes, bool is_upper, uint8_t *out)
{
    word_vector front = hex_encode(load_u64(bytes), is_upper);
    word_vector back = hex_encode(load_u64(bytes + sizeof(uint64_t)), is_upper);
    /* Each store puts one group in its place, and overwrites what an earlier one had too much. */
    memcpy(out + 20, &back, sizeof back);
    store_u32(out + 19, (uint32_t)back[0]);
    store_u64(out + 10, front[1]);
    store_u32(out + 9, (uint32_t)front[1]);
    store_u64(out, front[0]);
    out[8] = out[13] = out[18] = out[23] = '-';
    return out + UUID_TEXT_SIZE;
}
