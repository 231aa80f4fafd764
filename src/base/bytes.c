#include "base/bytes.h"

uint64_t read_long_varint(struct reader *reader)
{
    uint64_t value = 0;
    for (size_t i = 0; i < MIN(reader->rest.size, VARINT_MAX_SIZE); i++) {
        uint8_t byte = reader->rest.data[i];
        if (i == VARINT_MAX_SIZE - 1 && byte > 1)
            break;
        value |= (uint64_t)(byte & 0x7f) << 7 * i;
        if (byte < 0x80) {
            read_bytes(reader, i + 1);
            return value;
        }
    }
    *reader = (struct reader){.failed = true};
    return 0;
}

static uint64_t read_fixed(struct reader *reader, size_t size)
{
    uint64_t value = 0;
    struct slice bytes = read_bytes(reader, size);
    if (!reader->failed)
        memcpy(&value, bytes.data, size);
    return value;
}

uint8_t read_u8(struct reader *reader)
{
    return (uint8_t)read_fixed(reader, sizeof(uint8_t));
}

uint16_t read_u16(struct reader *reader)
{
    return (uint16_t)read_fixed(reader, sizeof(uint16_t));
}

uint32_t read_u32(struct reader *reader)
{
    return (uint32_t)read_fixed(reader, sizeof(uint32_t));
}

uint64_t read_u64(struct reader *reader)
{
    return read_fixed(reader, sizeof(uint64_t));
}

double read_double(struct reader *reader)
{
    uint64_t bits = read_u64(reader);
    return load_double(&bits);
}
