#include "rdb/format_internal.h"

#include "base/bytes.h"

#define REFLECTED_POLYNOMIAL 0x95ac9329ac4bc9b5

/* tables[n][b] is the effect of byte b followed by n zeros. Constant once the program runs. */
static uint64_t tables[sizeof(uint64_t)][256];

__attribute__((constructor)) static void fill_tables(void)
{
    for (size_t byte = 0; byte < COUNT_OF(tables[0]); byte++) {
        uint64_t effect = byte;
        for (size_t zeros = 0; zeros < COUNT_OF(tables); zeros++) {
            for (size_t bit = 0; bit < 8; bit++)
                effect = effect >> 1 ^ (effect & 1 ? REFLECTED_POLYNOMIAL : 0);
            tables[zeros][byte] = effect;
        }
    }
}

uint64_t rdb_checksum(uint64_t checksum, struct slice bytes)
{
    size_t i = 0;
    for (; i + sizeof checksum <= bytes.size; i += sizeof checksum) {
        uint64_t word = checksum ^ load_u64(bytes.data + i);
        checksum = 0;
#pragma GCC unroll 8
        for (size_t n = 0; n < sizeof word; n++)
            checksum ^= tables[sizeof word - 1 - n][(uint8_t)(word >> 8 * n)];
    }
    for (; i < bytes.size; i++)
        checksum = tables[0][(uint8_t)(checksum ^ bytes.data[i])] ^ checksum >> 8;
    return checksum;
}
