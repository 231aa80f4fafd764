/* A growable run of bytes. All zeros is an empty buffer; growing may move `data`. */
#pragma once

#include "base/macros.h"
#include "base/slice.h"

#include <stdarg.h>

struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

void buffer_grow(struct buffer *buffer, size_t extra);

/* Makes room for `extra` more bytes and returns where they go, leaving `size` alone. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (extra >= buffer->capacity - buffer->size)
        buffer_grow(buffer, extra);
    return buffer->data + buffer->size;
}

/* Adds `extra` bytes for the caller to fill. */
static inline uint8_t *buffer_extend(struct buffer *buffer, size_t extra)
{
    uint8_t *room = buffer_reserve(buffer, extra);
    buffer->size += extra;
    return room;
}

/* `bytes` must not lie in the buffer itself. */
static inline void buffer_append(struct buffer *buffer, struct slice bytes)
{
    slice_copy(buffer_extend(buffer, bytes.size), bytes);
}

static inline void buffer_append_byte(struct buffer *buffer, uint8_t byte)
{
    *buffer_extend(buffer, 1) = byte;
}

static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return slice_of(buffer->data, buffer->size);
}

void buffer_append_decimal(struct buffer *buffer, uint64_t number);

/* Appends formatted text. A NUL follows it, outside `size`. */
PRINTF_LIKE(2) void buffer_printf(struct buffer *buffer, const char *format, ...);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list values);

/* Appends a user's bytes so that they stay text in a log or a terminal: printable UTF-8 as it is, a
 * backslash doubled, anything else as \xNN. A NUL follows, outside `size`. */
void buffer_append_escaped(struct buffer *buffer, struct slice bytes);

/* Removes the first `size` bytes. */
void buffer_consume(struct buffer *buffer, size_t size);

/* Empties the buffer, and frees its storage if that is larger than `keep`. */
void buffer_reset(struct buffer *buffer, size_t keep);

/* Leaves an empty buffer that may be used again. */
void buffer_free(struct buffer *buffer);

/* A new text, for memory_free. */
PRINTF_LIKE(1) char *text_format(const char *format, ...);
