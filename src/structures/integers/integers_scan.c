/* A scan goes from the highest key down, so ids that keep being added at the top cannot keep it from ending.
 *
 * Its position has 64 bits and its cursor 28, beside a kind. Where it can, a cursor holds the position
 * rounded as a float is: exactly for small integers, and closely enough for sparse ones of any size. Among
 * large integers that lie close together it holds the token of a bookmark.
 *
 * A scan whose bookmark was forgotten starts again. If that happens twice it does without bookmarks, whatever
 * the size of its batches, and so it always ends. */
#include "structures/integers/bookmarks_internal.h"
#include "structures/integers/integers.h"

enum {
    PLACE_BITS = BOOKMARK_BITS,
    FRACTION_BITS = 21,
    ROUNDED_ZERO = (64 - FRACTION_BITS) << FRACTION_BITS,
    ROUNDED_TOP = 2 * ROUNDED_ZERO - 1,
};

enum cursor_kind {
    CURSOR_ROUNDED,
    CURSOR_BOOKMARK,
    CURSOR_LAST_BOOKMARK, /* after one was lost */
    CURSOR_ONLY_ROUNDED,  /* after two were */
    CURSOR_KINDS,
};

_Static_assert(ROUNDED_TOP < 1 << PLACE_BITS, "a rounded position fits");
_Static_assert(CURSOR_KINDS << PLACE_BITS == HASH_CURSOR_LIMIT, "the cursors fill the rest of 31 bits");

static uint64_t cursor_of(enum cursor_kind kind, uint32_t place)
{
    return HASH_CURSOR_LIMIT + ((uint64_t)kind << PLACE_BITS) + place;
}

static uint64_t kind_of(uint64_t cursor)
{
    return (cursor - HASH_CURSOR_LIMIT) >> PLACE_BITS;
}

/* Keeps the order. A negative integer mirrors its complement. */
static uint32_t round_key(uint64_t key)
{
    int64_t integer = integers_value(key);
    uint64_t magnitude = (uint64_t)(integer < 0 ? ~integer : integer);
    unsigned dropped = (unsigned)(63 - __builtin_clzll(magnitude >> FRACTION_BITS | 1));
    uint32_t rounded = (dropped << FRACTION_BITS) + (uint32_t)(magnitude >> dropped);
    return integer < 0 ? ROUNDED_ZERO - 1 - rounded : ROUNDED_ZERO + rounded;
}

static uint64_t least_magnitude(uint32_t rounded)
{
    unsigned dropped = MAX(rounded >> FRACTION_BITS, 1) - 1;
    return (uint64_t)(rounded - (dropped << FRACTION_BITS)) << dropped;
}

static uint64_t highest_key(uint32_t place)
{
    if (place < ROUNDED_ZERO)
        return integers_key((int64_t)~least_magnitude(ROUNDED_ZERO - 1 - place));
    return integers_key((int64_t)(least_magnitude(MIN(place, ROUNDED_TOP) - ROUNDED_ZERO + 1) - 1));
}

struct descent {
    const struct page_tree *tree;
    struct page_tree_cursor cursor;
    struct integers_layout layout;
    uint64_t highest; /* later keys are passed over */
    size_t left;      /* runs, or words of the bitmap, that are still to be read */
    /* What is left of the one that was read: so many keys from `first` on, or these bits above it. */
    uint64_t first, length, bits;
};

static void enter_page(struct descent *descent)
{
    struct integers_layout layout = descent->layout = integers_layout_of(descent->cursor.page);
    if (layout.form == FORM_RUNS) {
        size_t index = packed_search(&layout, 0, descent->highest);
        descent->left = index + (index < layout.size && packed_run(&layout, index).first <= descent->highest);
    } else if (descent->highest >= layout.base) {
        descent->left = MIN(descent->highest - layout.base, BITMAP_BITS - 1) / 64 + 1;
    }
}

static void read_lower(struct descent *descent)
{
    size_t index = --descent->left;
    if (descent->layout.form == FORM_RUNS) {
        struct run run = packed_run(&descent->layout, index);
        descent->first = run.first;
        descent->length = MIN(run.last, descent->highest) - run.first + 1;
    } else {
        descent->first = descent->layout.base + index * 64;
        descent->bits = integers_layout_word(&descent->layout, index) &
                        UINT64_MAX >> (63 - MIN(descent->highest - descent->first, 63));
    }
}

static bool next_lower(struct descent *descent, uint64_t *key)
{
    while (!descent->length && !descent->bits) {
        if (descent->left)
            read_lower(descent);
        else if (page_tree_previous(descent->tree, &descent->cursor))
            enter_page(descent);
        else
            return false;
    }
    if (descent->length) {
        *key = descent->first + --descent->length;
    } else {
        unsigned bit = (unsigned)(63 - __builtin_clzll(descent->bits));
        descent->bits ^= (uint64_t)1 << bit;
        *key = descent->first + bit;
    }
    return true;
}

static struct bookmarks *bookmarks_of(struct heap *heap)
{
    if (!heap->bookmarks)
        heap->bookmarks = bookmarks_create();
    return heap->bookmarks;
}

static uint64_t scan_down(const struct integers *set, const struct integers_scan *scan, enum cursor_kind kind,
                          uint64_t highest)
{
    struct descent descent = {.tree = &set->tree, .highest = highest};
    if (!page_tree_seek(&set->tree, highest, &descent.cursor))
        return 0;
    enter_page(&descent);
    size_t count = MAX(scan->count, 1);
    /* A batch may grow by so many to reach a place that rounding can name. */
    size_t slack = kind == CURSOR_ONLY_ROUNDED ? SIZE_MAX : kind == CURSOR_ROUNDED ? count : 0;
    uint64_t key, previous = 0;
    for (size_t visited = 0; next_lower(&descent, &key); visited++, previous = key) {
        if (visited >= count && kind != CURSOR_LAST_BOOKMARK && round_key(key) != round_key(previous))
            return cursor_of(kind == CURSOR_BOOKMARK ? CURSOR_ROUNDED : kind, round_key(key));
        if (visited >= count && (visited - count == slack || (slack != SIZE_MAX && key < scan->dense_below)))
            return cursor_of(kind == CURSOR_ROUNDED ? CURSOR_BOOKMARK : kind,
                             bookmarks_add(bookmarks_of(set->heap), scan->name, key));
        scan->visit(scan->context, key);
    }
    return 0;
}

uint64_t integers_scan_start(void)
{
    return cursor_of(CURSOR_ROUNDED, ROUNDED_TOP);
}

bool integers_scan_keeps_count(uint64_t cursor)
{
    return kind_of(cursor) != CURSOR_ONLY_ROUNDED;
}

uint64_t integers_scan(const struct integers *set, uint64_t cursor, const struct integers_scan *scan)
{
    uint64_t kind = kind_of(cursor), highest;
    uint32_t place = cursor % (1 << PLACE_BITS);
    if (kind >= CURSOR_KINDS) /* no scan gave it out */
        return 0;
    if (kind == CURSOR_ROUNDED || kind == CURSOR_ONLY_ROUNDED)
        return scan_down(set, scan, (enum cursor_kind)kind, highest_key(place));
    if (bookmarks_follow(bookmarks_of(set->heap), scan->name, place, &highest))
        return scan_down(set, scan, (enum cursor_kind)kind, highest);
    return kind == CURSOR_BOOKMARK ? scan_down(set, scan, CURSOR_LAST_BOOKMARK, UINT64_MAX)
                                   : cursor_of(CURSOR_ONLY_ROUNDED, ROUNDED_TOP);
}
