#include "tests/support/id_texts.h"

#include "base/macros.h"
#include "base/random.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    SPELLINGS = 16, /* of each id */
    LONGEST = 64,
};

static int put_integer(char *text, struct random *random)
{
    static const int64_t edges[] = {0, -1, 999, 1000, -999, -1000, 9999, 10000, INT64_MAX, INT64_MIN};
    int64_t integer = (int64_t)random_next(random) >> random_below(random, 64);
    return sprintf(text, "%" PRId64,
                   random_below(random, 8) ? integer : edges[random_below(random, COUNT_OF(edges))]);
}

static int put_uuid(char *text, struct random *random)
{
    uint64_t a = random_next(random), b = random_next(random);
    return sprintf(text, "%08x-%04x-%04x-%04x-%012" PRIx64, (uint32_t)a, (uint16_t)(a >> 32),
                   (uint16_t)(a >> 48), (uint16_t)b, b >> 16);
}

static int put_any(char *text, struct random *random)
{
    static const char *const labels[] = {"", "", "", "user:", "us", "session:", "-", "0", "+", "9", "a"};
    int size = sprintf(text, "%s", labels[random_below(random, COUNT_OF(labels))]);
    uint64_t bits = random_next(random);
    switch (random_below(random, 5)) {
    case 0:
        return size + put_uuid(text + size, random);
    case 1:
        return size + sprintf(text + size, "%0*" PRIx64, (int)random_below(random, 41), bits >> bits % 32);
    case 2:
        return size +
               sprintf(text + size, "10.%u.0.%u", (unsigned)(bits % 3 * 99), (unsigned)(bits >> 8) % 300);
    default:
        return size + put_integer(text + size, random);
    }
}

static size_t misspell(char *text, size_t size, struct random *random)
{
    static const char strangers[] = "0019afAFgG-:. \0\x7f\xfe\xff";
    char stranger = strangers[random_below(random, sizeof strangers - 1)];
    size_t at = random_below(random, size);
    switch (random_below(random, 6)) {
    case 0:
        for (size_t i = 0; i < size; i++)
            text[i] = (char)toupper(text[i]);
        return size;
    case 1:
        text[at] = (char)toupper(text[at]);
        return size;
    case 2:
        return at;
    case 3:
        text[size] = stranger;
        return size + 1;
    default:
        text[at] = stranger;
        return size;
    }
}

struct slice id_text(enum id_kind kind, uint32_t number, struct shaped_text *room)
{
    char *text = (char *)room->bytes;
    struct random random = random_seeded(kind == IDS_NEARLY ? number / SPELLINGS : number);
    if (kind == IDS_SMALL)
        return slice_of(text, (size_t)sprintf(text, "%d", (int)random_below(&random, 400) - 100));
    if (kind != IDS_NEARLY)
        return slice_of(text, (size_t)(kind == IDS_UUIDS ? put_uuid : put_integer)(text, &random));
    size_t size = (size_t)put_any(text, &random);
    random = random_seeded(~(uint64_t)number);
    if (number % SPELLINGS)
        size = misspell(text, size, &random);
    return slice_of(text, MIN(size, LONGEST));
}
