#include "base/buffer.h"

#include "base/memory.h"
#include "base/require.h"
#include "base/utf8.h"

#include <stdarg.h>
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

static void buffer_vprintf(struct buffer *buffer, const char *format, va_list values)
{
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
