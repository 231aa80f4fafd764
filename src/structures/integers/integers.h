/* A large set of 64-bit keys, in ascending order.
 *
 * A dense bucket is a bitmap. All other keys lie in arrays, which cover ranges of any length and store
 * offsets of as few bytes as that length needs, so sparse keys are cheap too. Pages do not overlap, none
 * is empty, and a bitmap has its bucket to itself.
 *
 * A set is embedded in its owner, whose id its PAGE_INTEGERS pages carry. */
#pragma once

#include "heap/page_tree.h"
#include "structures/integers/integers_page.h"
#include "structures/scan_cursor.h"

struct integers {
    struct heap *heap;
    struct page_tree tree; /* by base */
    uint32_t owner;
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
 * perhaps for earlier ones from `origin` on. Both are multiples of INTEGERS_MARK_ALIGNMENT. Returns the next
 * key of the set, or UINT64_MAX. */
uint64_t integers_mark(const struct integers *set, uint64_t from, uint64_t origin, uint64_t end,
                       uint64_t *bitmap);

/* Fills an empty set with the stored pages of its owner, which was claimed. Having none is fine. False,
 * and the set is empty, if they do not fit together. */
MUST_USE bool integers_adopt(struct integers *set);
/* Returns what is broken, or NULL. */
const char *integers_check(const struct integers *set);

/* Fills an empty set in bulk. Each call gives keys above all earlier ones, and all that its buckets will
 * get. The caller reports the work to its job. */
struct integers_builder {
    struct integers *set;
    struct buffer *images;
    size_t count;
    uint64_t waiting[INTEGERS_ARRAY_COUNT + INTEGERS_DENSE];
};

/* With `images` it leaves the set alone and adds its pages there, on any thread. */
void integers_build(struct integers_builder *builder, struct integers *set, struct buffer *images);
void integers_builder_add(struct integers_builder *builder, const uint64_t *keys, size_t count);
void integers_builder_add_bitmap(struct integers_builder *builder, uint64_t base, const uint64_t *bitmap,
                                 size_t count);
void integers_builder_finish(struct integers_builder *builder);
/* Adds such a page to a set that is being filled, whose keys all lie in earlier buckets or earlier images. */
void integers_append_image(struct integers *set, const struct page *image);

/* Stands on a member, or is past the end. It may be copied, and lasts until the set changes. */
struct integers_iterator {
    struct integers_layout layout; /* the current page; no members past the end */
    size_t index;                  /* in an array; in a bitmap, the position of the bit */
    const struct integers *set;    /* NULL if the layout is all there is */
    struct page_tree_cursor cursor;
};

/* Stands on the first member that is at least `from`. */
void integers_iterate(const struct integers *set, uint64_t from, struct integers_iterator *iterator);
/* Moves forward, if need be, to the first member that is at least `key`. */
void integers_skip_to(struct integers_iterator *iterator, uint64_t key);
/* Moves to the member at `index` of the page or, if there is none, the first one after it. */
void integers_move_to(struct integers_iterator *iterator, size_t index);

static inline bool integers_ended(const struct integers_iterator *iterator)
{
    return iterator->layout.count == 0;
}

static inline uint64_t integers_current(const struct integers_iterator *iterator)
{
    const struct integers_layout *layout = &iterator->layout;
    return layout->width ? integers_layout_key(layout, iterator->index) : layout->base + iterator->index;
}

static inline bool integers_next(struct integers_iterator *iterator, uint64_t *key)
{
    if (integers_ended(iterator))
        return false;
    *key = integers_current(iterator);
    integers_move_to(iterator, iterator->index + 1);
    return true;
}

typedef void integers_visitor(void *context, uint64_t key);

struct integers_scan {
    uint32_t name; /* the same in every call of one scan, and best different for each set */
    size_t count;
    integers_visitor *visit;
    void *context;
};

/* The first cursor. All of them lie from HASH_CURSOR_LIMIT up to 2^31. */
uint64_t integers_scan_start(void);
/* Visits from `count` to twice as many keys and returns the next cursor, or 0 at the end. However the set
 * changes between calls, a scan visits each key that was there throughout. It visits none twice, unless the
 * heap has forgotten its bookmark. */
uint64_t integers_scan(const struct integers *set, uint64_t cursor, const struct integers_scan *scan);
/* False for a scan that has lost two bookmarks, whose batches may have any size. */
bool integers_scan_keeps_count(uint64_t cursor);
