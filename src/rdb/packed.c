#include "rdb/packed_internal.h"

#include <endian.h>

enum {
    END_MARK = 0xff,
    LONG_LENGTH_MARK = 0xfe, /* in a zipmap or ziplist, four bytes of length follow */
};

static int64_t read_signed(struct reader *reader, size_t size)
{
    uint64_t bits = 0;
    slice_copy(&bits, read_bytes(reader, size));
    return rdb_extend_sign(bits, (unsigned)size * 8);
}

static uint64_t read_short_or_long(struct reader *reader)
{
    uint8_t first = read_u8(reader);
    reader->failed |= first == END_MARK;
    return first == LONG_LENGTH_MARK ? read_u32(reader) : first;
}

static struct slice refuse(struct reader *reader)
{
    reader->failed = true;
    return SLICE("");
}

struct rdb_packed rdb_packed_open(enum rdb_packing packing, struct slice bytes)
{
    struct rdb_packed packed = {.packing = packing, .reader = reader_of(bytes)};
    struct reader *reader = &packed.reader;
    if (packing == RDB_ZIPMAP) {
        uint64_t pairs = read_u8(reader);
        packed.declared = pairs < LONG_LENGTH_MARK ? 2 * pairs : UINT64_MAX;
    } else if (packing == RDB_INTSET) {
        packed.integer_size = read_u32(reader);
        packed.declared = read_u32(reader);
        if (packed.integer_size != 2 && packed.integer_size != 4 && packed.integer_size != 8)
            refuse(reader);
    } else {
        if (read_u32(reader) != bytes.size)
            refuse(reader);
        if (packing == RDB_ZIPLIST)
            read_u32(reader); /* where the last entry starts */
        uint16_t count = read_u16(reader);
        packed.declared = count < UINT16_MAX ? count : UINT64_MAX;
    }
    return packed;
}

bool rdb_packed_has_more(const struct rdb_packed *packed)
{
    struct slice rest = packed->reader.rest;
    return !packed->reader.failed && rest.size > 0 &&
           (packed->packing == RDB_INTSET || rest.data[0] != END_MARK);
}

/* A value's length is followed by the number of unused bytes after the value. */
static struct slice next_of_zipmap(struct reader *reader, bool is_value)
{
    uint64_t size = read_short_or_long(reader);
    uint8_t unused = is_value ? read_u8(reader) : 0;
    struct slice bytes = read_bytes(reader, size);
    read_bytes(reader, unused);
    return bytes;
}

/* After the size of the entry before it, a tag:
 *     00nnnnnn, 01nnnnnn n, 10000000 n n n n    a string, with a big-endian length
 *     0xfe, 0xc0, 0xf0, 0xd0, 0xe0              an integer of 1, 2, 3, 4 or 8 bytes
 *     0xf1 to 0xfd                              the integers 0 to 12 */
static struct slice next_of_ziplist(struct reader *reader, uint8_t *room)
{
    static const uint8_t integer_sizes[256] = {[0xfe] = 1, [0xc0] = 2, [0xf0] = 3, [0xd0] = 4, [0xe0] = 8};
    read_short_or_long(reader);
    unsigned tag = read_u8(reader);
    if (tag < 0x40)
        return read_bytes(reader, tag);
    if (tag < 0x80)
        return read_bytes(reader, (tag & 0x3f) << 8 | read_u8(reader));
    if (tag < 0xc0)
        return read_bytes(reader, be32toh(read_u32(reader)));
    if (integer_sizes[tag])
        return integer_format(read_signed(reader, integer_sizes[tag]), room);
    return tag >= 0xf1 && tag <= 0xfd ? integer_format(tag - 0xf1, room) : refuse(reader);
}

/* A tag:
 *     0nnnnnnn, 110nnnnn n           an integer of 7 bits, or a signed one of 13
 *     10nnnnnn, 1110nnnn n, 0xf0     a string, with a length of 6, 12 or 32 bits
 *     0xf1 to 0xf4                   an integer of 2, 3, 4 or 8 bytes */
static struct slice listpack_entry(struct reader *reader, uint8_t *room)
{
    static const uint8_t integer_sizes[256] = {[0xf1] = 2, [0xf2] = 3, [0xf3] = 4, [0xf4] = 8};
    unsigned tag = read_u8(reader);
    if (tag < 0x80)
        return integer_format(tag, room);
    if (tag < 0xc0)
        return read_bytes(reader, tag & 0x3f);
    if (tag < 0xe0)
        return integer_format(rdb_extend_sign(tag << 8 | read_u8(reader), 13), room);
    if (tag < 0xf0)
        return read_bytes(reader, (tag & 0x0f) << 8 | read_u8(reader));
    if (tag == 0xf0)
        return read_bytes(reader, read_u32(reader));
    return integer_sizes[tag] ? integer_format(read_signed(reader, integer_sizes[tag]), room)
                              : refuse(reader);
}

/* Each entry is followed by its size, seven bits a byte, highest first, with the top bit set on all but
 * the first byte. Redis pads a size of all ones, such as 16383, with a leading zero; Valkey may not. */
static struct slice next_of_listpack(struct reader *reader, uint8_t *room)
{
    size_t before = reader->rest.size;
    struct slice entry = listpack_entry(reader, room);
    uint64_t size = before - reader->rest.size, stated = read_u8(reader);
    while (stated < size && !reader->failed) {
        uint8_t byte = read_u8(reader);
        reader->failed |= byte < 0x80;
        stated = stated << 7 | (byte & 0x7f);
    }
    return stated == size ? entry : refuse(reader);
}

struct slice rdb_packed_next(struct rdb_packed *packed, uint8_t room[INTEGER_TEXT_SIZE])
{
    struct reader *reader = &packed->reader;
    if (!rdb_packed_has_more(packed))
        return refuse(reader);
    packed->seen++;
    if (packed->packing == RDB_ZIPMAP)
        return next_of_zipmap(reader, packed->seen % 2 == 0);
    if (packed->packing == RDB_INTSET)
        return integer_format(read_signed(reader, packed->integer_size), room);
    return packed->packing == RDB_ZIPLIST ? next_of_ziplist(reader, room) : next_of_listpack(reader, room);
}

bool rdb_packed_finish(struct rdb_packed *packed)
{
    return (packed->packing == RDB_INTSET || read_u8(&packed->reader) == END_MARK) &&
           reader_finished(&packed->reader) &&
           (packed->declared == UINT64_MAX || packed->declared == packed->seen);
}
