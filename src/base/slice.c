#include "base/slice.h"

static inline unsigned lower(unsigned byte)
{
    return byte - 'A' <= 'Z' - 'A' ? byte + 'a' - 'A' : byte;
}

/* Most words that are tried differ in their first letter. */
bool slice_is(struct slice slice, const char *word)
{
    for (size_t i = 0; i < slice.size; i++)
        if (!word[i] || lower(slice.data[i]) != lower((uint8_t)word[i]))
            return false;
    return !word[slice.size];
}
