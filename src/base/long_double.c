#include "base/long_double.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

bool long_double_parse(struct slice text, long double *value)
{
    char terminated[LONG_DOUBLE_TEXT_SIZE];
    if (text.size == 0 || text.size >= sizeof terminated || isspace(text.data[0]))
        return false;
    *slice_copy(terminated, text) = '\0';

    char *end;
    errno = 0;
    *value = strtold(terminated, &end);
    bool out_of_range = errno == ERANGE && (isinf(*value) || *value == 0);
    return end == terminated + text.size && !out_of_range && !isnan(*value);
}

struct slice long_double_format(long double value, uint8_t room[LONG_DOUBLE_TEXT_SIZE])
{
    size_t size = (size_t)snprintf((char *)room, LONG_DOUBLE_TEXT_SIZE, "%.17Lf", value);
    while (room[size - 1] == '0')
        size--;
    if (room[size - 1] == '.')
        size--;
    struct slice text = slice_of(room, size);
    return slice_equal(text, SLICE("-0")) ? slice_of(room + 1, 1) : text;
}
