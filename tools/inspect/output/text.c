#include "tools/inspect/output/text.h"

#include "base/number.h"
#include "base/require.h"
#include "base/utf8.h"

#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>
#include <wchar.h>

static bool has_any(struct slice bytes, const char *wanted)
{
    for (; *wanted && bytes.size; wanted++)
        if (memchr(bytes.data, *wanted, bytes.size))
            return true;
    return false;
}

/* In quotes, with `before_quote` put before each quote inside. */
static void append_quoted(struct buffer *out, struct slice text, uint8_t before_quote)
{
    buffer_append_byte(out, '"');
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '"')
            buffer_append_byte(out, before_quote);
        buffer_append_byte(out, text.data[i]);
    }
    buffer_append_byte(out, '"');
}

void text_append_plain(struct buffer *out, struct slice bytes, bool among_words)
{
    bool quoted = bytes.size == 0 || bytes.data[0] == '"' || bytes.data[0] == ' ' ||
                  bytes.data[bytes.size - 1] == ' ' || (among_words && has_any(bytes, " "));
    if (!quoted) {
        buffer_append_escaped(out, bytes);
        return;
    }
    struct buffer escaped = {0};
    buffer_append_escaped(&escaped, bytes);
    append_quoted(out, buffer_slice(&escaped), '\\');
    buffer_free(&escaped);
}

static bool is_printable(struct slice bytes)
{
    for (size_t at = 0, size; at < bytes.size; at += size)
        if ((size = utf8_printable_size(slice_of(bytes.data + at, bytes.size - at))) == 0)
            return false;
    return true;
}

static int collect(const char *piece, size_t size, void *out)
{
    buffer_append(out, slice_of(piece, size));
    return 0;
}

static void append_hex_object(struct buffer *out, struct slice bytes)
{
    static const uint8_t digits[] = "0123456789abcdef";
    buffer_append(out, SLICE("{\"hex\":\""));
    for (size_t i = 0; i < bytes.size; i++) {
        buffer_append_byte(out, digits[bytes.data[i] >> 4]);
        buffer_append_byte(out, digits[bytes.data[i] & 0xf]);
    }
    buffer_append(out, SLICE("\"}"));
}

void text_append_json(struct buffer *out, struct slice bytes)
{
    if (is_printable(bytes) && !has_any(bytes, "\\")) {
        append_quoted(out, bytes, '\\');
        return;
    }
    json_t *string = json_stringn((const char *)bytes.data, bytes.size);
    if (!string) {
        append_hex_object(out, bytes);
        return;
    }
    /* JSON lets through characters that a terminal would act on, unless all but ASCII is escaped. */
    int failure = json_dump_callback(string, collect, out, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    REQUIRE(!failure);
    json_decref(string);
}

/* The size of a first character that a spreadsheet acts on, or skips on its way to one; else 0. */
static size_t formula_start_size(struct slice text)
{
    static const char *const starts[] = {"=",      "+",      "-",      "@",      " ",     "'",
                                         "\uff1d", "\uff0b", "\uff0d", "\uff20", "\u3000"};
    int64_t number;
    if (text.size == 0 || isalnum(text.data[0]) || integer_parse(text, &number))
        return 0;
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        size_t size = strlen(starts[i]);
        if (size <= text.size && memcmp(text.data, starts[i], size) == 0)
            return size;
    }
    return 0;
}

void text_append_csv(struct buffer *out, struct slice escaped)
{
    size_t hidden = formula_start_size(escaped);
    bool quoted = has_any(escaped, ",\"; ");
    if (quoted)
        buffer_append_byte(out, '"');
    for (size_t i = 0; i < escaped.size; i++) {
        uint8_t byte = escaped.data[i];
        /* Some locales split at a semicolon even within quotes that do not begin their line. */
        bool splits = byte == ';' && formula_start_size(slice_of(escaped.data + i + 1, escaped.size - i - 1));
        if (i < hidden || splits || (byte == '"' && i > 0 && escaped.data[i - 1] == ';'))
            buffer_printf(out, "\\x%02x", byte);
        else if (byte == '"')
            buffer_append(out, SLICE("\"\""));
        else
            buffer_append_byte(out, byte);
    }
    if (quoted)
        buffer_append_byte(out, '"');
}

void text_append_html(struct buffer *out, struct slice escaped)
{
    for (size_t i = 0; i < escaped.size; i++) {
        if (strchr("<>&\"'", escaped.data[i]))
            buffer_printf(out, "&#%d;", escaped.data[i]);
        else
            buffer_append_byte(out, escaped.data[i]);
    }
}

bool text_unescape(struct slice escaped, struct buffer *bytes)
{
    for (size_t i = 0; i < escaped.size; i++) {
        const uint8_t *at = escaped.data + i;
        size_t following = escaped.size - i - 1;
        if (*at != '\\') {
            buffer_append_byte(bytes, *at);
        } else if (following >= 1 && (at[1] == '\\' || at[1] == '"')) {
            buffer_append_byte(bytes, at[1]);
            i += 1;
        } else if (following >= 3 && at[1] == 'x' && isxdigit(at[2]) && isxdigit(at[3])) {
            const char digits[] = {(char)at[2], (char)at[3], '\0'};
            buffer_append_byte(bytes, (uint8_t)strtoul(digits, NULL, 16));
            i += 3;
        } else {
            return false;
        }
    }
    return true;
}

size_t text_width(const char *escaped)
{
    size_t width = 0;
    while (*escaped) {
        wchar_t character = 0;
        int size = isascii(*escaped) ? 0 : mbtowc(&character, escaped, MB_CUR_MAX);
        int columns = size > 0 ? wcwidth(character) : 1;
        width += (size_t)(columns < 0 ? 1 : columns);
        escaped += MAX(size, 1);
    }
    return width;
}

struct slice text_head(struct slice bytes, size_t limit)
{
    size_t end = 0;
    while (end < bytes.size) {
        size_t size = utf8_printable_size(slice_of(bytes.data + end, bytes.size - end));
        if (end + MAX(size, 1) > limit)
            break;
        end += MAX(size, 1);
    }
    return slice_of(bytes.data, end);
}

struct cli_text text_of_count(uint64_t count)
{
    uint8_t room[INTEGER_TEXT_SIZE];
    struct slice digits = integer_format((int64_t)count, room);
    struct cli_text grouped = {0};
    for (size_t i = 0, size = 0; i < digits.size; i++) {
        if (i > 0 && (digits.size - i) % 3 == 0)
            grouped.text[size++] = ',';
        grouped.text[size++] = (char)digits.data[i];
    }
    return grouped;
}
