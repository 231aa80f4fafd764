#include "tests/support/shaped_text.h"

#include "base/bytes.h"
#include "base/random.h"

#include <math.h>
#include <stdio.h>

struct slice shaped_text(enum shape shape, uint32_t number, struct shaped_text *room)
{
    char *text = (char *)room->bytes;
    if (shape == SHAPE_NAMES)
        return slice_of(text, (size_t)snprintf(text, sizeof *room, "user:%011u", number));
    if (number == 0)
        return SLICE("");
    if (shape == SHAPE_PATHS) {
        const char *folder = number % 211 ? "/srv/catalogue/2031/winter/images/thumbnails" : "/srv/c";
        return slice_of(text, (size_t)snprintf(text, sizeof *room, "%s/%u", folder, number));
    }
    struct random random = random_seeded(number);
    size_t start = (size_t)(store_varint(room->bytes, number) - room->bytes);
    size_t longest = shape == SHAPE_MIXED && number % 3 == 0 ? SHAPED_TEXT_SIZE - start : 8;
    size_t filler = random_below(&random, longest);
    random_fill(&random, room->bytes + start, filler);
    return slice_of(text, start + filler);
}

void slices_equal_at(const char *file, int line, struct slice actual, struct slice expected)
{
    if (slice_equal(actual, expected))
        return;
    struct buffer text = {0};
    buffer_append_escaped(&text, actual);
    buffer_printf(&text, " instead of ");
    buffer_append_escaped(&text, expected);
    test_fail_at(file, line, "got %s", (const char *)text.data);
}

void sound_at(const char *file, int line, const char *broken)
{
    if (broken)
        test_fail_at(file, line, "%s", broken);
}

void assert_evenly_spread(const uint64_t *counts, size_t count)
{
    double expected = 0;
    double chi_square = 0;
    for (size_t i = 0; i < count; i++)
        expected += (double)counts[i] / (double)count;
    for (size_t i = 0; i < count; i++)
        chi_square += pow((double)counts[i] - expected, 2) / expected;
    /* Laurent and Massart's bound: this is passed with a chance below e^-rarity. */
    double rarity = 21;
    double freedom = (double)count - 1;
    double bound = freedom + 2 * sqrt(freedom * rarity) + 2 * rarity;
    if (!(chi_square < bound))
        FAIL("chi-square is %.1f, above %.1f", chi_square, bound);
}
