#include "base/slice.h"

#include <strings.h>

bool slice_is(struct slice slice, const char *word)
{
    return slice.size == strlen(word) &&
           (slice.size == 0 || strncasecmp((const char *)slice.data, word, slice.size) == 0);
}
