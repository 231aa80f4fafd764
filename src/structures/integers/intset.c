#include "structures/integers/intset.h"

bool intset_find(struct intset set, int64_t integer, size_t *index)
{
    size_t low = 0;
    for (size_t size = set.count; size > 1; size -= size / 2)
        low += intset_at(set, low + size / 2 - 1) < integer ? size / 2 : 0;
    *index = low + (set.count && intset_at(set, low) < integer);
    return *index < set.count && intset_at(set, *index) == integer;
}

size_t intset_width_for(int64_t integer)
{
    if (integer >= INT16_MIN && integer <= INT16_MAX)
        return sizeof(int16_t);
    return integer >= INT32_MIN && integer <= INT32_MAX ? sizeof(int32_t) : sizeof(int64_t);
}

void intset_store(uint8_t *bytes, size_t index, int64_t integer)
{
    memcpy(bytes + intset_offset(bytes[0], index), &integer, bytes[0]);
}

void intset_widen(uint8_t *bytes, size_t count, size_t width)
{
    struct intset narrow = {bytes + 1, count, count ? bytes[0] : 0};
    bytes[0] = (uint8_t)width;
    while (count--)
        intset_store(bytes, count, intset_at(narrow, count));
}

bool intset_valid(struct slice bytes)
{
    if (!bytes.size)
        return true;
    size_t width = bytes.data[0];
    if ((width != 2 && width != 4 && width != 8) || (bytes.size - 1) % width)
        return false;
    struct intset set = intset_of(bytes);
    for (size_t i = 1; i < set.count; i++)
        if (intset_at(set, i - 1) >= intset_at(set, i))
            return false;
    return true;
}
