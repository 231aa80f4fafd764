#include "base/slice.h"

/* Most words that are tried differ in their first letter. */
bool slice_is(struct slice slice, const char *word)
{
    for (size_t i = 0; i < slice.size; i++)
        if (!word[i] || ascii_lower(slice.data[i]) != ascii_lower((uint8_t)word[i]))
            return false;
    return !word[slice.size];
}
