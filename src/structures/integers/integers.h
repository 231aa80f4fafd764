/* A large set of 64-bit keys, in ascending order.
 *
 * A bucket with many runs of keys is a bitmap, and has a page to itself. All other keys lie in pages of
 * packed runs, which cover ranges of any length, so keys that are sparse or consecutive are cheap too. No
 * page is empty, and no two pages have members in the same bucket.
 *
 * A set is embedded in its owner, whose id its PAGE_INTEGERS pages carry. */
#pragma once

#include "heap/page_tree.h"
#include "structures/integers/integers_page.h"
#include "structures/scan_cursor.h"

struct integers {
    struct heap *heap;
    struct page_tree tree; /* by integers_layout_low */
    uint32_t owner;
    uint32_t weight; /* the sum of its pages', modulo 2^32 */
};

static inline struct integers integers_empty(struct heap *heap, uint32_t owner)
{
    return (struct integers){.heap = heap, .owner = owner};
}

static inline struct page_owner integers_owner(const struct integers *set)
{
    return (struct page_owner){set->heap, set->owner};
}

static inline uint64_t integers_count(const struct integers *set)
{
    return set->tree.total;
}

/* The sum of integers_layout_weight over its pages, or a bound on that for a huge set. */
static inline uint64_t integers_weight(const struct integers *set)
{
    uint64_t most = (uint64_t)set->tree.page_count * INTEGERS_PAGE_RUNS;
    return most > UINT32_MAX ? most : set->weight;
}

/* The first and the last key of the buckets that a set which is not empty has members in. */
struct run integers_range(const struct integers *set);

bool integers_contains(const struct integers *set, uint64_t key);
/* Each returns whether it changed the set. */
bool integers_add(struct integers *set, uint64_t key);
bool integers_remove(struct integers *set, uint64_t key);
/* The key of a rank below the count. */
uint64_t integers_at(const struct integers *set, uint64_t rank);
/* Starts loading what looking up the key will touch. */
void integers_prefetch(const struct integers *set, uint64_t key);

enum {
    INTEGERS_MARK_ALIGNMENT = 1 << 16
};

/* Sets bit `key - origin` of `bitmap` for about a page of the keys from `from` on and below `end`, and
 * perhaps for earlier ones from `origin` on. Both are multiples of INTEGERS_MARK_ALIGNMENT. Returns where to
 * go on: no later than the next key of the set, and in its bucket. That is UINT64_MAX at the end. */
uint64_t integers_mark(const struct integers *set, uint64_t from, uint64_t origin, uint64_t end,
                       uint64_t *bitmap);

/* Fills an empty set with the stored pages of its owner, which was claimed. Having none is fine. False,
 * and the set is empty, if they do not fit together. */
MUST_USE bool integers_adopt(struct integers *set);
/* Fills an empty set with copies of another's pages. */
void integers_copy(struct integers *copy, const struct integers *set, struct job *job);
/* Returns what is broken, or NULL. */
const char *integers_check(const struct integers *set);

/* Fills an empty set with packed runs, of which a bucket may have any number. */
void integers_fill(struct integers *set, const struct integers_layout *packed);

enum {
    INTEGERS_WAITING_RUNS = 2 * INTEGERS_PAGE_RUNS + 1
};

/* Fills an empty set in bulk. Each call gives keys above all earlier ones, and all that its buckets will
 * get. The caller reports the work to its job. */
struct integers_builder {
    struct integers *set;
    struct buffer *images;
    bool inserts;  /* its pages take the place of some that were removed */
    int direction; /* 1 if more keys are likely to come above these, and -1 if below */
    size_t waiting;
    uint64_t firsts[INTEGERS_WAITING_RUNS], lasts[INTEGERS_WAITING_RUNS];
};

/* With `images` it leaves the set alone and adds its pages there, on any thread. */
void integers_build(struct integers_builder *builder, struct integers *set, struct buffer *images);
void integers_builder_add_runs(struct integers_builder *builder, struct runs runs);
void integers_builder_add_bitmap(struct integers_builder *builder, uint64_t base, const uint64_t *bitmap,
                                 size_t count);
/* The members of a page of any set. */
void integers_builder_add_page(struct integers_builder *builder, const struct page *page);
void integers_builder_finish(struct integers_builder *builder);
/* Adds such a page to a set that is being filled, whose keys all lie in earlier buckets. */
void integers_append_image(struct integers *set, const struct page *image);

/* Stands on a run or on a bitmap, or is past the end. It may be copied, and lasts until the set changes. */
struct integers_reader {
    struct integers_layout layout; /* the current page; no members past the end */
    size_t index;                  /* of the run */
    const struct integers *set;    /* NULL if the layout is all there is */
    struct page_tree_cursor cursor;
};

/* Stands on the first run or bitmap that reaches `from`. */
void integers_read(const struct integers *set, uint64_t from, struct integers_reader *reader);
void integers_read_layout(struct integers_layout layout, struct integers_reader *reader);
/* Moves forward, if need be, to the first that reaches `key`. */
void integers_reader_skip_to(struct integers_reader *reader, uint64_t key);
/* Moves to the run at `index` or, if the page has none, to the next page. */
void integers_reader_move_to(struct integers_reader *reader, size_t index);
/* Sets the bit `key - base` for its keys up to the end of the bucket of `last`, and moves past them. `base`
 * begins a bucket, no later than the reader's. Returns about how many runs that was the work of. */
size_t integers_reader_mark(struct integers_reader *reader, uint64_t base, uint64_t last, uint64_t *words);
/* Starts loading the page after the current one. */
void integers_reader_prefetch(const struct integers_reader *reader);

static inline bool integers_reader_ended(const struct integers_reader *reader)
{
    return reader->layout.count == 0;
}

/* The first key of its run, or of its bitmap's bucket. */
static inline uint64_t integers_reader_key(const struct integers_reader *reader)
{
    const struct integers_layout *layout = &reader->layout;
    return layout->form == FORM_RUNS ? packed_run(layout, reader->index).first : layout->base;
}

/* Stands on a member, or is past the end. It may be copied, and lasts until the set changes. */
struct integers_iterator {
    struct integers_reader reader;
    uint64_t key;
    uint64_t last; /* of the run; in a bitmap, the key again */
    uint64_t bits; /* in a bitmap, those of the key's word that lie above it */
};

/* Both stand on the first member that is at least `from`. */
void integers_iterate(const struct integers *set, uint64_t from, struct integers_iterator *iterator);
void integers_iterate_layout(struct integers_layout layout, uint64_t from,
                             struct integers_iterator *iterator);
/* Moves to the first member after `last`. */
void integers_pass_run(struct integers_iterator *iterator);

static inline bool integers_ended(const struct integers_iterator *iterator)
{
    return integers_reader_ended(&iterator->reader);
}

static inline bool integers_next(struct integers_iterator *iterator, uint64_t *key)
{
    if (integers_ended(iterator))
        return false;
    *key = iterator->key;
    if (iterator->key < iterator->last)
        iterator->key++;
    else
        integers_pass_run(iterator);
    return true;
}

/* The same for up to `most` keys. Returns how many there were. */
size_t integers_take(struct integers_iterator *iterator, uint64_t *keys, size_t most);

typedef void integers_visitor(void *context, uint64_t key);

struct integers_scan {
    uint32_t name; /* the same in every call of one scan, and best different for each set */
    size_t count;
    integers_visitor *visit;
    void *context;
    uint64_t dense_below; /* lower keys lie too close together for a longer batch to spare a bookmark */
};

/* The first cursor. All of them lie from HASH_CURSOR_LIMIT up to 2^31. */
uint64_t integers_scan_start(void);
/* Visits from `count` to twice as many keys and returns the next cursor, or 0 at the end. However the set
 * changes between calls, a scan visits each key that was there throughout. It visits none twice, unless the
 * heap has forgotten its bookmark. */
uint64_t integers_scan(const struct integers *set, uint64_t cursor, const struct integers_scan *scan);
/* False for a scan that has lost two bookmarks, whose batches may have any size. */
bool integers_scan_keeps_count(uint64_t cursor);
