/* Little-endian fields and varints, and a reader that checks bounds. */
#pragma once

#include "base/buffer.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "pages are stored as they lie in memory");

#define BYTES_FIELD(name, type)                                                                              \
    static inline type load_##name(const void *at)                                                           \
    {                                                                                                        \
        type value;                                                                                          \
        memcpy(&value, at, sizeof value);                                                                    \
        return value;                                                                                        \
    }                                                                                                        \
    static inline void store_##name(void *at, type value)                                                    \
    {                                                                                                        \
        memcpy(at, &value, sizeof value);                                                                    \
    }                                                                                                        \
    static inline void append_##name(struct buffer *buffer, type value)                                      \
    {                                                                                                        \
        store_##name(buffer_extend(buffer, sizeof value), value);                                            \
    }

/* load_u16, store_u16, append_u16 and so on; `at` need not be aligned. */
BYTES_FIELD(u16, uint16_t)
BYTES_FIELD(u32, uint32_t)
BYTES_FIELD(u64, uint64_t)
BYTES_FIELD(i64, int64_t)
BYTES_FIELD(double, double)

/* Of 1 to 8 bytes, as a little-endian number. */
static inline uint64_t short_load(struct slice bytes)
{
    const uint8_t *from = bytes.data;
    size_t size = bytes.size;
    if (size >= sizeof(uint32_t))
        return load_u32(from) | (uint64_t)load_u32(from + size - sizeof(uint32_t))
                                    << 8 * (size - sizeof(uint32_t));
    return from[0] | (uint64_t)from[size / 2] << 8 * (size / 2) | (uint64_t)from[size - 1] << 8 * (size - 1);
}

/* For a few bytes, where a call to memcpy would cost more than the work. The runs must not overlap. Returns
 * the end of the copy. */
static inline uint8_t *short_copy(uint8_t *target, struct slice source)
{
    const uint8_t *from = source.data;
    size_t size = source.size;
    const size_t vector = 2 * sizeof(uint64_t);
    if (size > 3 * vector) {
        memcpy(target, from, size);
    } else if (size > vector) {
        memcpy(target, from, vector);
        memcpy(target + (size - vector) / 2, from + (size - vector) / 2, vector);
        memcpy(target + size - vector, from + size - vector, vector);
    } else if (size >= sizeof(uint64_t)) {
        store_u64(target, load_u64(from));
        store_u64(target + size - sizeof(uint64_t), load_u64(from + size - sizeof(uint64_t)));
    } else if (size >= sizeof(uint32_t)) {
        store_u32(target, load_u32(from));
        store_u32(target + size - sizeof(uint32_t), load_u32(from + size - sizeof(uint32_t)));
    } else if (size > 0) {
        target[0] = from[0];
        target[size / 2] = from[size / 2];
        target[size - 1] = from[size - 1];
    }
    return target + size;
}

/* A varint holds seven bits a byte, lowest first; the top bit says that more follow. */
enum {
    VARINT_MAX_SIZE = 10
};

static inline size_t varint_size(uint64_t value)
{
    return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

/* Returns the end of what it wrote. */
static inline uint8_t *store_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at = (uint8_t)value;
    return at + 1;
}

/* For bytes that were checked already. Returns the end of what it read. */
static inline const uint8_t *load_varint(const uint8_t *at, uint64_t *value)
{
    *value = *at & 0x7f;
    for (unsigned shift = 7; *at++ & 0x80; shift += 7)
        *value |= (uint64_t)(*at & 0x7f) << shift;
    return at;
}

static inline void append_varint(struct buffer *buffer, uint64_t value)
{
    buffer->size = (size_t)(store_varint(buffer_reserve(buffer, VARINT_MAX_SIZE), value) - buffer->data);
}

/* Keeps the varint of a small negative number short. */
static inline uint64_t zigzag_encode(int64_t value)
{
    return (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
}

static inline int64_t zigzag_decode(uint64_t value)
{
    return (int64_t)(value >> 1 ^ (0 - (value & 1)));
}

/* A varint length, then the bytes. */
static inline void append_sized(struct buffer *buffer, struct slice bytes)
{
    append_varint(buffer, bytes.size);
    buffer_append(buffer, bytes);
}

/* Reads untrusted bytes. A read past the end sets `failed`, which stays set, and gives zero or an
 * empty slice, so one check after a run of reads is enough. */
struct reader {
    struct slice rest;
    bool failed;
};

static inline struct reader reader_of(struct slice bytes)
{
    return (struct reader){.rest = bytes};
}

/* Whether everything was read, and nothing more. */
static inline bool reader_finished(const struct reader *reader)
{
    return !reader->failed && reader->rest.size == 0;
}

static inline struct slice read_bytes(struct reader *reader, uint64_t size)
{
    if (size > reader->rest.size)
        *reader = (struct reader){.failed = true};
    if (reader->failed || size == 0)
        return SLICE("");
    struct slice bytes = slice_of(reader->rest.data, size);
    reader->rest = slice_of(bytes.data + size, reader->rest.size - size);
    return bytes;
}

uint64_t read_long_varint(struct reader *reader);

static inline uint64_t read_varint(struct reader *reader)
{
    bool is_short = reader->rest.size > 0 && reader->rest.data[0] < 0x80 && !reader->failed;
    return is_short ? read_bytes(reader, 1).data[0] : read_long_varint(reader);
}

static inline struct slice read_sized(struct reader *reader)
{
    return read_bytes(reader, read_varint(reader));
}

uint8_t read_u8(struct reader *reader);
uint16_t read_u16(struct reader *reader);
uint32_t read_u32(struct reader *reader);
uint64_t read_u64(struct reader *reader);
double read_double(struct reader *reader);
