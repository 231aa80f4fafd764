/* Text to tokens. At each place the first kind of token that fits is taken, so a text has one packed form. */
#include "structures/text/packing.h"

#include "base/macros.h"
#include "base/number.h"
#include "base/require.h"
#include "structures/short_bytes.h"
#include "structures/text/tokens_internal.h"

enum {
    FEWEST_HEX_DIGITS = 12,
    WORD_DIGITS = 8,
    PADDING = 48, /* no token is tried that reads further past the end */
};

/* Zeros follow the text. They end every run and match no token, so that nothing need look for the end. */
struct packer {
    const uint8_t *text;
    uint8_t *out;
};

static inline word_vector load_vector(const uint8_t *at)
{
    return (word_vector){load_u64(at), load_u64(at + sizeof(uint64_t))};
}

/* How many decimal digits, and letters among the `letter_count` from `first_letter`, the text begins with. */
static inline size_t run_size(const uint8_t *text, uint8_t first_letter, uint8_t letter_count)
{
    for (size_t size = 0;; size += sizeof(byte_vector)) {
        byte_vector bytes = (byte_vector)load_vector(text + size);
        word_vector others = ~(word_vector)((bytes - '0' < 10) | (bytes - first_letter < letter_count));
        if (others[0] | others[1])
            return size +
                   (size_t)(others[0] ? __builtin_ctzll(others[0]) : 64 + __builtin_ctzll(others[1])) / 8;
    }
}

static inline size_t digit_count(const uint8_t *text)
{
    return run_size(text, 0, 0);
}

static inline bool pack_uuid(struct packer *packer)
{
    const uint8_t *text = packer->text;
    if (!has_uuid_hyphens(text))
        return false;
    struct uuid_digits digits = uuid_digits_of(text);
    uint64_t bytes[] = {hex_decode(digits.front), hex_decode(digits.back)};
    /* It is one if it comes back. */
    for (int code = TOKEN_UUID; code <= TOKEN_UPPER_UUID; code++) {
        if (uuid_has_digits(bytes[0], bytes[1], code == TOKEN_UPPER_UUID, digits)) {
            *packer->out = (uint8_t)code;
            store_u64(packer->out + 1, bytes[0]);
            store_u64(packer->out + 1 + sizeof *bytes, bytes[1]);
            *packer = (struct packer){text + UUID_TEXT_SIZE, packer->out + 1 + UUID_SIZE};
            return true;
        }
    }
    return false;
}

/* `digits` are the decimal ones that the text begins with. */
static inline bool pack_hex(struct packer *packer, size_t digits)
{
    uint8_t next = packer->text[digits];
    bool is_upper = next >= 'A' && next <= 'F';
    if (!is_upper && (next < 'a' || next > 'f'))
        return false;
    size_t size = run_size(packer->text, is_upper ? 'A' : 'a', 6) / 2;
    if (size < FEWEST_HEX_DIGITS / 2)
        return false;
    *packer->out++ = is_upper ? TOKEN_UPPER_HEX : TOKEN_HEX;
    *packer->out++ = (uint8_t)size;
    for (size_t i = 0; i < size; i += sizeof(uint64_t))
        store_u64(packer->out + i, hex_decode(load_vector(packer->text + 2 * i)));
    packer->text += 2 * size;
    packer->out += size;
    return true;
}

/* Of 1 to WORD_DIGITS digits. */
static inline uint64_t parse_digits(const uint8_t *text, size_t count)
{
    return join_digits(load_u64(text) << 8 * (WORD_DIGITS - count));
}

static inline bool pack_number(struct packer *packer, size_t digits)
{
    if (digits < FEWEST_DIGITS)
        return false;
    digits = MIN(digits, MOST_DIGITS);
    size_t done = (digits - 1) % WORD_DIGITS + 1;
    uint64_t number = parse_digits(packer->text, done);
    for (; done < digits; done += WORD_DIGITS)
        number = number * powers_of_ten[WORD_DIGITS] + parse_digits(packer->text + done, WORD_DIGITS);
    packer->out = number_store(packer->out, number, digits);
    packer->text += digits;
    return true;
}

static inline bool pack_ipv4(struct packer *packer)
{
    const uint8_t *text = packer->text;
    uint32_t parts = 0;
    for (size_t i = 0; i < IPV4_SIZE; i++) {
        if (i > 0 && *text++ != '.')
            return false;
        /* A digit's byte is now below 10, and adding 6 to it leaves its upper half clear. */
        uint32_t word = load_u32(text) ^ (uint32_t)EACH_BYTE('0');
        uint32_t others = (word | (word + (uint32_t)EACH_BYTE(6))) & (uint32_t)EACH_BYTE(0xf0);
        unsigned digits = others ? (unsigned)__builtin_ctz(others) / 8 : 0;
        word <<= 8 * (3 - digits);
        unsigned part = (word & 0xff) * 100 + (word >> 8 & 0xff) * 10 + (word >> 16 & 0xff);
        if (part > UINT8_MAX || digits != 1U + (part >= 10) + (part >= 100))
            return false;
        parts |= part << 8 * i;
        text += digits;
    }
    *packer->out = TOKEN_IPV4;
    store_u32(packer->out + 1, parts);
    *packer = (struct packer){text, packer->out + 1 + IPV4_SIZE};
    return true;
}

static inline bool pack_in_binary(struct packer *packer)
{
    if (pack_uuid(packer))
        return true;
    size_t digits = digit_count(packer->text);
    return pack_hex(packer, digits) || pack_number(packer, digits) || pack_ipv4(packer);
}

static inline uint64_t sift(uint64_t state, uint8_t byte)
{
    return state << SIEVE_LANE_BITS | symbol_table.sieve[byte];
}

/* Packs symbols of one or two characters, and returns what may begin at the place where it stops. It goes by
 * characters, not by symbols, so that no load waits for another and no branch depends on the letters. */
static inline unsigned pack_short_symbols(struct packer *packer)
{
    const uint8_t *text = packer->text;
    uint64_t state = sift(sift(symbol_table.sieve[text[0]], text[1]), text[2]);
    unsigned is_free = 1; /* the character is not the second of a pair */
    for (;;) {
        uint64_t codes = 0;
        unsigned bits = 0, beginnings = 0;
#pragma GCC unroll 8
        for (size_t i = 0; i < sizeof codes; i++, text++) {
            state = sift(state, text[SIEVE_DEPTH - 1]);
            beginnings = (unsigned)(~state >> SIEVE_LANE_BITS * (SIEVE_DEPTH - 1)) & -is_free;
            if (beginnings)
                break;
            uint8_t code = symbol_table.pairs[text[0]][text[1]];
            codes |= (uint64_t)(code & -is_free) << bits;
            bits += 8 * is_free;
            is_free = (code == text[0]) | (is_free ^ 1);
        }
        store_u64(packer->out, codes);
        packer->out += bits / 8;
        if (beginnings) {
            packer->text = text;
            return beginnings;
        }
    }
}

/* Random tokens are common, and would be packed in vain. Words and hexadecimal digits have few of these
 * letters. */
static bool ends_like_a_token(struct slice text)
{
    enum {
        FEWEST_CAPITALS = 3
    };
    if (text.size < sizeof(byte_vector))
        return false;
    byte_vector end = (byte_vector)load_vector(text.data + text.size - sizeof end);
    word_vector capitals = (word_vector)(end - 'G' <= 'Z' - 'G') & EACH_BYTE(1);
    return (capitals[0] + capitals[1]) * EACH_BYTE(1) >> 56 >= FEWEST_CAPITALS;
}

struct slice text_pack(struct slice text, struct text_room *room)
{
    REQUIRE(text.size <= TEXT_MAX_SIZE);
    if (ends_like_a_token(text)) {
        room->bytes[0] = TOKEN_REST;
        short_copy(room->bytes + 1, text);
        return slice_of(room->bytes, 1 + text.size);
    }
    uint8_t padded[TEXT_MAX_SIZE + PADDING];
    /* The loads that follow at once are served best from the few wide stores of memcpy. */
    uint8_t *end = text.size > sizeof(byte_vector) ? slice_copy(padded, text) : short_copy(padded, text);
    memset(end, 0, PADDING);
    struct packer packer = {padded, room->bytes};
    while (packer.text < end) {
        unsigned beginnings = pack_short_symbols(&packer);
        if (beginnings & BEGINS_UNPRINTABLE)
            break;
        if (beginnings % BEGINS_UNPRINTABLE && pack_in_binary(&packer))
            continue;
        uint8_t code = symbol_find(packer.text);
        packer.text += symbol_table.symbols[code].size;
        *packer.out++ = code;
    }
    /* No token so far is longer than its text, so the whole grows by this code at most. */
    if (packer.text < end) {
        *packer.out++ = TOKEN_REST;
        packer.out = slice_copy(packer.out, slice_of(packer.text, (size_t)(end - packer.text)));
    }
    return slice_of(room->bytes, (size_t)(packer.out - room->bytes));
}

bool text_pack_if_it_pays(struct slice text, struct text_room *room, struct slice *packed)
{
    if (ends_like_a_token(text))
        return false;
    *packed = text_pack(text, room);
    return 4 * packed->size <= 3 * text.size;
}
