#include "tests/differential/values.h"

#include "base/require.h"

#include <inttypes.h>

enum member_kind {
    DENSE_IDS = 1 << 0,
    SPARSE_IDS = 1 << 1,
    NAMES = 1 << 2,
    ODD_BYTES = 1 << 3,
    LONG_TEXTS = 1 << 4,
    ALL_KINDS = (1 << 5) - 1,
};

enum {
    KEYS_OF_A_KIND = 3,
    UNUSUAL_ODDS = 12,
    LONG_TEXT_SIZE = 3000,
    LONG_VALUE_SIZE = 70000,
    LONG_TEXTS_IN_UNIVERSE = 200,
};

#define EXTREME_INTEGERS                                                                                     \
    "2147483647 2147483648 -2147483649 4294967296 9223372036854775807 -9223372036854775807 "                 \
    "-9223372036854775808 9223372036854775808 1.5 01 '' ' 1'"
#define BAD_DURATIONS "0 -1 9223372036854775807 -9223372036854775808 1.5"

static uint64_t below(struct values *values, uint64_t bound)
{
    return random_below(&values->random, bound);
}

static int64_t between(struct values *values, int64_t low, int64_t high)
{
    return low + (int64_t)below(values, (uint64_t)(high - low) + 1);
}

static void add_choice(const char *choices, uint64_t pick, struct phrase *request)
{
    struct phrase all = {0};
    phrase_split(&all, choices);
    phrase_add(request, all.items[pick % all.count]);
    phrase_free(&all);
}

void values_change_climate(struct values *values, size_t number)
{
    static const struct {
        uint64_t universe, bulk;
        unsigned member_kinds;
    } fixed[] = {
        {12, 12, DENSE_IDS},         {40, 30, ALL_KINDS}, {900, 400, DENSE_IDS | SPARSE_IDS},
        {12000, 9000, DENSE_IDS},    {250, 120, NAMES},   {6000, 2500, ALL_KINDS},
        {20, 20, NAMES | ODD_BYTES}, {3000, 1500, NAMES},
    };
    size_t pick = number < COUNT_OF(fixed) ? number : below(values, COUNT_OF(fixed));
    values->universe = fixed[pick].universe;
    values->bulk = fixed[pick].bulk;
    values->member_kinds = fixed[pick].member_kinds;
    if (number >= COUNT_OF(fixed) && below(values, 2))
        values->member_kinds = 1 + (unsigned)below(values, ALL_KINDS);
    values->score_range = below(values, 2) ? 5 : 1000;
}

static void add_text(uint64_t seed, size_t size, struct phrase *request)
{
    struct buffer text = {0};
    buffer_printf(&text, "text%" PRIu64, seed);
    while (text.size < size)
        buffer_append_byte(&text, (uint8_t)(1 + (seed + text.size * text.size) % UINT8_MAX));
    phrase_add(request, buffer_slice(&text));
    buffer_free(&text);
}

/* A member is a function of its number and its kind, so that requests meet the same ones again. */
static void add_member(struct values *values, struct phrase *request)
{
    uint64_t number = below(values, values->universe);
    struct random own = random_seeded(number);
    unsigned kind;
    while (
        !((kind = 1u << random_below(&own, (uint64_t)__builtin_popcount(ALL_KINDS))) & values->member_kinds))
        continue;
    if (kind == DENSE_IDS)
        phrase_add_integer(request, (int64_t)number - 3);
    else if (kind == SPARSE_IDS)
        phrase_add_integer(request, (int64_t)random_next(&own) >> random_below(&own, 56));
    else if (kind == NAMES)
        phrase_add_format(request, "user:%" PRIu64, number);
    else if (kind == LONG_TEXTS)
        add_text(number % LONG_TEXTS_IN_UNIVERSE,
                 number % 3 ? 62 + number % 5 : number % LONG_TEXTS_IN_UNIVERSE * 997 % LONG_TEXT_SIZE,
                 request);
    else
        add_choice("'nul\\x00l' '\\r\\n' '\\xff\\xfe' 标签 -0 +1 1.0 1e3 a ab * '[a' " EXTREME_INTEGERS,
                   random_next(&values->random), request);
}

static void add_value(struct values *values, struct phrase *request)
{
    uint64_t pick = below(values, 10);
    if (pick == 0)
        add_text(pick, below(values, below(values, 4) ? LONG_TEXT_SIZE : LONG_VALUE_SIZE), request);
    else if (pick < 4)
        phrase_add_integer(request, between(values, -100, 100));
    else
        add_member(values, request);
}

static void add_key(struct values *values, struct phrase *request)
{
    static const char *const types[] = {"set", "zset", "string", "list", "hash"};
    phrase_add_format(request, KEY_PREFIX "%s%" PRIu64, types[below(values, COUNT_OF(types))],
                      below(values, KEYS_OF_A_KIND));
}

static void add_score(struct values *values, struct phrase *request)
{
    int64_t range = (int64_t)values->score_range;
    if (below(values, 4))
        phrase_add_integer(request, between(values, -range, range));
    else
        phrase_add_format(request, "%g", (double)between(values, -range * 8, range * 8) / 8);
}

static void prefix_last(struct phrase *request, char prefix)
{
    struct buffer text = {0};
    buffer_append_byte(&text, (uint8_t)prefix);
    buffer_append(&text, request->items[--request->count]);
    phrase_add(request, buffer_slice(&text));
    buffer_free(&text);
}

static void add_bound(struct values *values, struct phrase *request)
{
    if (below(values, 4))
        add_score(values, request);
    else
        phrase_add_format(request, below(values, 2) ? "-inf" : "+inf");
    if (below(values, 3) == 0)
        prefix_last(request, '(');
}

static void add_edge(struct values *values, struct phrase *request)
{
    if (below(values, 4) == 0) {
        phrase_add_format(request, below(values, 2) ? "-" : "+");
        return;
    }
    add_member(values, request);
    prefix_last(request, below(values, 2) ? '(' : '[');
}

/* Near zero or anywhere in a value of this climate's size. */
static void add_index(struct values *values, struct phrase *request)
{
    int64_t reach = below(values, 3) ? 6 : (int64_t)values->universe;
    phrase_add_integer(request, between(values, -reach, reach));
}

static void add_count(struct values *values, struct phrase *request)
{
    phrase_add_integer(request, between(values, 0, below(values, 5) ? 5 : (int64_t)values->bulk));
}

static void add_letters(struct values *values, struct phrase *request)
{
    uint8_t letters[60];
    size_t size = below(values, sizeof letters);
    for (size_t i = 0; i < size; i++)
        letters[i] = (uint8_t)('a' + below(values, 4));
    phrase_add(request, slice_of(letters, size));
}

/* The usual value comes from the first of `add`, `choices` and the range that is set. */
static const struct kind {
    const char *name;
    void (*add)(struct values *values, struct phrase *request);
    const char *choices;
    int64_t low, high;
    const char *unusual;
    bool is_key, is_shared; /* a shared key is now and then one of another type */
} kinds[] = {
    {"key", .add = add_key},
    {"set", .is_key = true, .is_shared = true},
    {"zset", .is_key = true, .is_shared = true},
    {"string", .is_key = true, .is_shared = true},
    {"list", .is_key = true, .is_shared = true},
    {"hash", .is_key = true, .is_shared = true},
    /* No other command may touch these keys, or the replies would depend on an encoding or take long. */
    {"dictionary", .is_key = true},
    {"estimate", .is_key = true},
    {"phrase", .is_key = true},
    {"queue", .is_key = true},
    {"member", .add = add_member},
    {"value", .add = add_value, .unusual = "3.25 1e2 -0 inf " EXTREME_INTEGERS},
    {"item", .low = -100, .high = 100, .unusual = "word 2.5 <bytes 200> " EXTREME_INTEGERS},
    {"letters", .add = add_letters},
    {"score", .add = add_score,
     .unusual =
         "inf -inf +inf 0.1 -3.3 1e17 1e300 1.7976931348623157e308 5e-324 9007199254740993 1e400 nan '' 1x"},
    {"weight", .choices = "1 2 -1 0.5 3", .unusual = "0 inf -inf nan x"},
    {"bound", .add = add_bound, .unusual = "( '' nan 1e400 [1 ((1"},
    {"edge", .add = add_edge, .unusual = "[ ( '' a +a -a"},
    {"decimal", .choices = "1 -2 0.25 1e3 10.5 0.1", .unusual = "inf nan '' 1e5000 1e30 ' 1' 0x10"},
    {"integer", .low = -300, .high = 300, .unusual = EXTREME_INTEGERS},
    /* Redis overflows when it saturates a bit field with a value near the least integer. */
    {"operand", .low = -300, .high = 300, .unusual = "2147483648 -4294967296 9223372036854775807 1.5"},
    {"index", .add = add_index, .unusual = EXTREME_INTEGERS},
    /* Redis's versions disagree about LSET, LREM and LPOS near the limits of 64 bits. */
    {"place", .add = add_index, .unusual = "2147483647 -2147483647 9223372036854775808 1.5"},
    {"count", .add = add_count, .unusual = "-1 -5 2147483648 4611686018427387904 -9223372036854775808 x"},
    {"picks", .add = add_index, .unusual = "4294967296 9223372036854775807 -9223372036854775808 x"},
    {"batch", .choices = "7 10 100 5000", .unusual = "0 -1 x"},
    {"offset", .low = 0, .high = 9000, .unusual = "0 1 -1 536870913 4611686018427387904 x"},
    {"position", .low = 0, .high = 300, .unusual = "70000 200000 -1 4294967296 x"},
    {"bit", .low = 0, .high = 1, .unusual = "2 -1 x"},
    {"digest", .choices = "65cd25028f98f158 65CD25028F98F158 1982e3a7bb241055"}, /* of 1 and of 0 */
    {"width", .choices = "i1 u1 i5 u8 i8 u13 i16 u31 i32 u63 i64", .unusual = "u64 i65 i0 x8"},
    {"slot", .choices = "0 1 7 13 64 100 #0 #1 #3 40000", .unusual = "-1 #-1 4294967296 x"},
    {"database", .low = 0, .high = 1, .unusual = "15 16 -1 x"},
    {"timeout", .choices = "0.002", .unusual = "-1 x"},
    {"typename", .choices = "set zset string list hash SET stream"},
    {"glob", .choices = "* *1* user:? ?? [0-4]* *[^0-7] \\** text*", .unusual = "'' [ [a- \\ *[]"},
    {"keyglob", .choices = "* *set* ?:[hl]* *[^0] *1 none"},
    {"lookup", .choices = "k:string* k:hash*->1 k:hash*->user:1 k:set*"},
    /* Nothing may expire during a run, and no two durations may be so close that a delay decides GT or LT. */
    {"seconds", .low = 10000000, .high = 2000000000, .unusual = BAD_DURATIONS},
    {"milliseconds", .low = 10000000000, .high = 2000000000000, .unusual = BAD_DURATIONS},
    {"second", .low = 9000000000, .high = 9000000003, .unusual = "1000 0 -1 9223372036854775807 x"},
    {"millisecond", .choices = "9000000000000 9000000001000 9000000001499 9000000001500",
     .unusual = "1000 0 -1 x"},
};

static void add_usual(struct values *values, const struct kind *kind, struct phrase *request)
{
    if (kind->is_key)
        phrase_add_format(request, KEY_PREFIX "%s%" PRIu64, kind->name, below(values, KEYS_OF_A_KIND));
    else if (kind->add)
        kind->add(values, request);
    else if (kind->choices)
        add_choice(kind->choices, random_next(&values->random), request);
    else
        phrase_add_integer(request, between(values, kind->low, kind->high));
}

void values_add(struct values *values, struct slice name, struct phrase *request)
{
    const struct kind *kind = kinds;
    while (!slice_equal(name, slice_of_text(kind->name)))
        REQUIRE(++kind < kinds + COUNT_OF(kinds));
    if (kind->is_shared && below(values, 4 * UNUSUAL_ODDS) == 0)
        add_key(values, request);
    else if (kind->unusual && !values->is_careful && below(values, UNUSUAL_ODDS) == 0)
        add_choice(kind->unusual, random_next(&values->random), request);
    else
        add_usual(values, kind, request);
}

void values_spoil(struct values *values, struct phrase *request)
{
    size_t at = below(values, request->count + 1);
    if (at == 0) {
        request->count -= request->count > 1;
        return;
    }
    add_choice("junk '' 1.5x", random_next(&values->random), request);
    if (at == request->count - 1)
        return;
    struct slice junk = request->items[--request->count];
    if (!memmem(request->items[at].data, request->items[at].size, KEY_PREFIX, strlen(KEY_PREFIX)))
        request->items[at] = junk;
}
