#include "base/buffer.h"

#include "base/memory.h"
#include "base/number.h"
#include "base/require.h"
#include "base/utf8.h"

#include <stdio.h>

enum {
    SMALLEST_CAPACITY = 64
};

void buffer_grow(struct buffer *buffer, size_t extra)
{
    REQUIRE(extra < SIZE_MAX / 2);
    buffer->data =
        memory_grow(buffer->data, &buffer->capacity, MAX(buffer->size + extra + 1, SMALLEST_CAPACITY), 1);
}

static inline void append_short(struct buffer *buffer, struct slice bytes)
{
    short_copy(buffer_extend(buffer, bytes.size), bytes);
}

void buffer_append_decimal(struct buffer *buffer, uint64_t number)
{
    uint8_t *end = digits_format(number, decimal_length(number), buffer_reserve(buffer, INTEGER_TEXT_SIZE));
    buffer->size = (size_t)(end - buffer->data);
}

static void append_signed(struct buffer *buffer, int64_t number)
{
    buffer->size += integer_format(number, buffer_reserve(buffer, INTEGER_TEXT_SIZE)).size;
}

/* Takes what follows a percent sign. Returns the end of the conversion, or NULL if it is no plain one. */
static const char *append_conversion(struct buffer *buffer, const char *at, va_list *values)
{
    bool is_long = *at == 'l' || *at == 'z';
    at += is_long;
    if (*at == 'u') {
        buffer_append_decimal(buffer, is_long ? va_arg(*values, unsigned long) : va_arg(*values, unsigned));
    } else if (*at == 'd') {
        append_signed(buffer, is_long ? va_arg(*values, long) : va_arg(*values, int));
    } else {
        const char *text = *at == 's' && !is_long ? va_arg(*values, const char *) : NULL;
        if (!text)
            return NULL;
        append_short(buffer, slice_of_text(text));
    }
    return at + 1;
}

/* Most formats hold only texts and decimal integers, for which the C library takes several times as long. */
static bool append_plain_format(struct buffer *buffer, const char *format, va_list values)
{
    va_list rest;
    va_copy(rest, values);
    size_t start = buffer->size;
    while (format && *format) {
        const char *percent = strchrnul(format, '%');
        append_short(buffer, slice_of(format, (size_t)(percent - format)));
        format = *percent ? append_conversion(buffer, percent + 1, &rest) : percent;
    }
    va_end(rest);
    buffer->size = format ? buffer->size : start;
    *buffer_reserve(buffer, 0) = '\0';
    return format != NULL;
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list values)
{
    if (append_plain_format(buffer, format, values))
        return;
    size_t size = 0;
    size_t room;
    do {
        char *end = (char *)buffer_reserve(buffer, size);
        room = buffer->capacity - buffer->size;
        va_list arguments;
        va_copy(arguments, values);
        int written = vsnprintf(end, room, format, arguments);
        va_end(arguments);
        REQUIRE(written >= 0);
        size = (size_t)written;
    } while (size >= room);
    buffer->size += size;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    buffer_vprintf(buffer, format, values);
    va_end(values);
}

void buffer_append_escaped(struct buffer *buffer, struct slice bytes)
{
    for (size_t at = 0; at < bytes.size;) {
        size_t size = utf8_printable_size(slice_of(bytes.data + at, bytes.size - at));
        if (bytes.data[at] == '\\')
            buffer_append(buffer, SLICE("\\\\"));
        else if (size)
            buffer_append(buffer, slice_of(bytes.data + at, size));
        else
            buffer_printf(buffer, "\\x%02x", bytes.data[at]);
        at += MAX(size, 1);
    }
    *buffer_reserve(buffer, 1) = '\0';
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    REQUIRE(size <= buffer->size);
    buffer->size -= size;
    if (size && buffer->size)
        memmove(buffer->data, buffer->data + size, buffer->size);
}

void buffer_reset(struct buffer *buffer, size_t keep)
{
    if (buffer->capacity > keep)
        buffer_free(buffer);
    buffer->size = 0;
}

void buffer_free(struct buffer *buffer)
{
    memory_free(buffer->data);
    *buffer = (struct buffer){0};
}

char *text_format(const char *format, ...)
{
    struct buffer text = {0};
    va_list values;
    va_start(values, format);
    buffer_vprintf(&text, format, values);
    va_end(values);
    return (char *)text.data;
}
