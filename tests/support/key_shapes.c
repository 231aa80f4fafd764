#include "tests/support/key_shapes.h"

#include "base/macros.h"

#include <string.h>

/* From 1 to 2^bits, with each order of magnitude as likely as the others. */
static uint64_t any_size(struct random *random, unsigned bits)
{
    return 1 + random_below(random, (uint64_t)1 << random_below(random, bits + 1));
}

void key_shapes_fill(uint64_t *words, size_t buckets, uint64_t rarity, struct random *random)
{
    memset(words, 0, buckets * BITMAP_SIZE);
    for (uint64_t at = 0, end; at < buckets * BITMAP_BITS; at = end) {
        end = at + 1 + random_below(random, 3 * BITMAP_BITS);
        end = MIN(end, buckets * BITMAP_BITS);
        if (random_below(random, rarity))
            continue;
        uint64_t longest = random_below(random, 2) ? 1 : any_size(random, 16), widest = any_size(random, 15);
        while ((at += random_below(random, widest)) < end) {
            uint64_t length = 1 + random_below(random, longest);
            bits_set(words, at, MIN(at + length, end) - 1);
            at += length;
        }
    }
}
