/* Text to tokens. At each place the first kind of token that fits is taken, so a text has one packed form. */
#include "structures/text/packing.h"

#include "base/macros.h"
#include "base/require.h"
#include "structures/text/tokens_internal.h"

enum {
    FEWEST_HEX_DIGITS = 12,
};

enum character_class {
    DIGIT = 1,
    LOWER_HEX = 2,
    UPPER_HEX = 4,
};

static const uint8_t classes[UINT8_MAX + 1] = {
    ['0' ... '9'] = DIGIT | LOWER_HEX | UPPER_HEX,
    ['a' ... 'f'] = LOWER_HEX,
    ['A' ... 'F'] = UPPER_HEX,
};

/* Zeros follow the text. They end every run and match no token, so that nothing need look for the end. */
struct packer {
    const uint8_t *text;
    uint8_t *out;
};

static size_t run_size(const uint8_t *text, enum character_class class)
{
    size_t size = 0;
    while (classes[text[size]] & class)
        size++;
    return size;
}

static bool pack_uuid(struct packer *packer)
{
    const uint8_t *text = packer->text;
    if (text[8] != '-' || text[13] != '-')
        return false;
    uint8_t *bytes = packer->out + 1;
    store_u32(bytes, hex_decode(load_u64(text)));
    store_u32(bytes + 4, hex_decode(load_u32(text + 9) | (uint64_t)load_u32(text + 14) << 32));
    store_u32(bytes + 8, hex_decode(load_u32(text + 19) | (uint64_t)load_u32(text + 24) << 32));
    store_u32(bytes + 12, hex_decode(load_u64(text + 28)));
    /* It is one if it comes back. */
    for (int code = TOKEN_UUID; code <= TOKEN_UPPER_UUID; code++) {
        uint8_t again[UUID_TEXT_SIZE];
        uuid_format(again, bytes, code == TOKEN_UPPER_UUID);
        if (memcmp(again, text, sizeof again) == 0) {
            *packer->out = (uint8_t)code;
            *packer = (struct packer){text + UUID_TEXT_SIZE, bytes + UUID_SIZE};
            return true;
        }
    }
    return false;
}

/* `digits` are the decimal ones that the text begins with. */
static bool pack_hex(struct packer *packer, size_t digits)
{
    bool is_upper = classes[packer->text[digits]] == UPPER_HEX;
    size_t run = digits + run_size(packer->text + digits, is_upper ? UPPER_HEX : LOWER_HEX);
    if (run < FEWEST_HEX_DIGITS || run == digits)
        return false;
    size_t size = run / 2;
    *packer->out++ = is_upper ? TOKEN_UPPER_HEX : TOKEN_HEX;
    *packer->out++ = (uint8_t)size;
    for (size_t i = 0; i < size; i += sizeof(uint32_t))
        store_u32(packer->out + i, hex_decode(load_u64(packer->text + 2 * i)));
    packer->text += 2 * size;
    packer->out += size;
    return true;
}

static bool pack_number(struct packer *packer, size_t digits)
{
    if (digits < FEWEST_DIGITS)
        return false;
    digits = MIN(digits, MOST_DIGITS);
    uint64_t number = 0;
    for (size_t i = 0; i < digits; i++)
        number = number * 10 + (*packer->text++ - (unsigned)'0');
    size_t size = number_size(digits);
    *packer->out++ = (uint8_t)(TOKEN_DIGITS + digits - FEWEST_DIGITS);
    store_u64(packer->out, __builtin_bswap64(number << 8 * (sizeof number - size)));
    packer->out += size;
    return true;
}

static bool pack_ipv4(struct packer *packer)
{
    const uint8_t *text = packer->text;
    for (size_t i = 0; i < IPV4_SIZE; i++) {
        if (i > 0 && *text++ != '.')
            return false;
        size_t digits = run_size(text, DIGIT);
        if (digits == 0 || digits > 3 || (digits > 1 && *text == '0'))
            return false;
        unsigned part = 0;
        while (digits--)
            part = part * 10 + (*text++ - (unsigned)'0');
        if (part > UINT8_MAX)
            return false;
        packer->out[1 + i] = (uint8_t)part;
    }
    *packer->out = TOKEN_IPV4;
    *packer = (struct packer){text, packer->out + 1 + IPV4_SIZE};
    return true;
}

static bool pack_in_binary(struct packer *packer)
{
    const uint8_t *text = packer->text;
    /* Most places in words and sentences get no further. */
    if (classes[text[0]] & (DIGIT | (classes[text[1]] & classes[text[2]] & classes[text[3]]))) {
        if (pack_uuid(packer))
            return true;
        size_t digits = run_size(text, DIGIT);
        return pack_hex(packer, digits) || pack_number(packer, digits) || pack_ipv4(packer);
    }
    return false;
}

struct slice text_pack(struct slice text, struct text_room *room)
{
    REQUIRE(text.size <= TEXT_MAX_SIZE);
    uint8_t padded[TEXT_MAX_SIZE + UUID_TEXT_SIZE];
    uint8_t *end = slice_copy(padded, text);
    memset(end, 0, UUID_TEXT_SIZE);
    struct packer packer = {padded, room->bytes};
    while (is_printable(*packer.text)) {
        if (pack_in_binary(&packer))
            continue;
        uint8_t code = symbol_find(packer.text);
        *packer.out++ = code;
        packer.text += symbol_table.symbols[code].size;
    }
    /* No token so far is longer than its text, so the whole grows by this code at most. */
    if (packer.text < end) {
        *packer.out++ = TOKEN_REST;
        packer.out = slice_copy(packer.out, slice_of(packer.text, (size_t)(end - packer.text)));
    }
    return slice_of(room->bytes, (size_t)(packer.out - room->bytes));
}
