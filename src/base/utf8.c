#include "base/utf8.h"

#include "base/macros.h"

static const struct {
    uint32_t first, last;
} unprintable[] = {
    {0x00, 0x1f},     {0x7f, 0x9f},     /* controls */
    {0x061c, 0x061c}, {0x200e, 0x200f}, /* direction marks */
    {0x2028, 0x202e}, {0x2066, 0x2069}, /* line separators, direction overrides */
    {0xd800, 0xdfff}, {0xfeff, 0xfeff}, /* surrogates, the byte-order mark */
    {0xfffe, 0xffff}, {0x110000, UINT32_MAX},
};

size_t utf8_printable_size(struct slice text)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (text.size == 0)
        return 0;
    uint32_t point = text.data[0];
    size_t size = point < 0x80   ? 1
                  : point < 0xc0 ? 0
                  : point < 0xe0 ? 2
                  : point < 0xf0 ? 3
                  : point < 0xf8 ? 4
                                 : 0;
    if (size == 0 || size > text.size)
        return 0;
    if (size > 1)
        point &= 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((text.data[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (text.data[i] & 0x3fU);
    }
    for (size_t i = 0; i < COUNT_OF(unprintable); i++)
        if (point >= unprintable[i].first && point <= unprintable[i].last)
            return 0;
    return point >= least[size] ? size : 0;
}
