/* A sorted run of (score, member) in one packed block. It is a small sorted set by itself, and it is
 * what each leaf of a skiplist holds. docs/format/sorted-sets.md has the layout.
 *
 * The block is four columns: a byte of each member's hash, the members' sizes, the scores, and the
 * members. Neighbouring scores are close, so each is stored as its distance from the block's base,
 * in as few bytes as the largest distance needs.
 *
 * This module allocates nothing: whoever owns the bytes resizes them around each change. */
#pragma once

#include "base/bytes.h"
#include "heap/page.h"
#include "structures/short_bytes.h"

enum {
    ZIPLIST_HEADER_SIZE = 12,
    ZIPLIST_MAX_COUNT = UINT16_MAX,
    /* A longer member lives in an overflow page, and the block holds a reference: its id, then its hash. */
    ZIPLIST_MAX_INLINE = 0x7f,
    ZIPLIST_REFERENCE_SIZE = 8,
    ZIPLIST_REFERENCE = 0x80 | ZIPLIST_REFERENCE_SIZE /* in the column of sizes */
};

#define SCORE_KEY_ZERO ((uint64_t)1 << 63)

/* A key is a score as an unsigned integer of the same order. Both zeros have one key. */
static inline uint64_t score_key(double score)
{
    uint64_t bits = load_u64(&score);
    return bits & SCORE_KEY_ZERO ? 0 - bits : bits + SCORE_KEY_ZERO;
}

static inline double key_score(uint64_t key)
{
    uint64_t bits = key & SCORE_KEY_ZERO ? key - SCORE_KEY_ZERO : 0 - key;
    return load_double(&bits);
}

static inline uint32_t member_hash(const struct heap *heap, struct slice member)
{
    return (uint32_t)(hash_bytes(&heap->hash_key, member) >> 32);
}

/* How keys are stored: key = base + (distance << shift), with distances of `width` bytes. */
struct ziplist_frame {
    uint64_t base;
    uint8_t shift;
    uint8_t width;
};

/* Where the parts of a block lie, stale once the block changes. */
struct ziplist {
    struct ziplist_frame frame;
    size_t count;
    const uint8_t *tags;
    const uint8_t *sizes;
    const uint8_t *distances;
    const uint8_t *members;
};

/* An entry as it is stored. */
struct ziplist_item {
    uint64_t key;
    const uint8_t *stored;
    uint8_t size; /* of the member, or ZIPLIST_REFERENCE */
    uint8_t tag;
};

/* `offset` is that of the entry's member in its column. */
struct ziplist_position {
    size_t index;
    size_t offset;
};

/* `bytes` start with a header. */
static inline struct ziplist ziplist_of(const uint8_t *bytes)
{
    struct ziplist list = {.frame = {load_u64(bytes + 4), bytes[2], bytes[3]}, .count = load_u16(bytes)};
    list.tags = bytes + ZIPLIST_HEADER_SIZE;
    list.sizes = list.tags + list.count;
    list.distances = list.sizes + list.count;
    list.members = list.distances + list.count * list.frame.width;
    return list;
}

static inline size_t ziplist_stored_size(uint8_t size)
{
    return size & ZIPLIST_MAX_INLINE;
}

static inline uint64_t ziplist_key(const struct ziplist *list, size_t index)
{
    /* The word that ends with the distance never starts before the header. */
    size_t width = list->frame.width;
    uint64_t distance = load_u64(list->distances + (index + 1) * width - 8) >> (64 - 8 * width);
    return list->frame.base + (distance << list->frame.shift);
}

static inline struct slice ziplist_member(const struct ziplist *list, const struct heap *heap,
                                          struct ziplist_position at)
{
    uint8_t size = list->sizes[at.index];
    const uint8_t *stored = list->members + at.offset;
    return size == ZIPLIST_REFERENCE ? overflow_bytes(heap, load_u32(stored)) : slice_of(stored, size);
}

static inline void ziplist_advance(const struct ziplist *list, struct ziplist_position *at)
{
    at->offset += ziplist_stored_size(list->sizes[at->index++]);
}

/* `index` may be the count. */
struct ziplist_position ziplist_seek(const struct ziplist *list, size_t index);

/* The item for a member that is stored inline. */
static inline struct ziplist_item ziplist_item_of(uint64_t key, struct slice member, uint32_t hash)
{
    return (struct ziplist_item){key, member.data, (uint8_t)member.size, (uint8_t)hash};
}

/* The next entry from `index` on whose tag fits the hash, or else the count. */
static inline size_t ziplist_next_tagged(const struct ziplist *list, size_t index, uint32_t hash)
{
    const uint8_t *tag = memchr(list->tags + index, (uint8_t)hash, list->count - index);
    return tag ? (size_t)(tag - list->tags) : list->count;
}

/* The hash of the member at a position; that of an overflow page is not computed again. */
uint32_t ziplist_hash(const struct ziplist *list, const struct heap *heap, struct ziplist_position at);

/* Whether the entry at a position is that member. */
static inline bool ziplist_holds(const struct ziplist *list, const struct heap *heap,
                                 struct ziplist_position at, struct slice member, uint32_t hash)
{
    if (list->sizes[at.index] != ZIPLIST_REFERENCE)
        return list->sizes[at.index] == member.size &&
               short_equal(list->members + at.offset, member.data, member.size);
    return ziplist_hash(list, heap, at) == hash && slice_equal(ziplist_member(list, heap, at), member);
}

MUST_USE bool ziplist_find(const struct ziplist *list, const struct heap *heap, struct slice member,
                           uint32_t hash, struct ziplist_position *at);

/* A place between entries: before those with the key or, if there is a member, before that member
 * among them. */
struct ziplist_bound {
    uint64_t key;
    const struct slice *member;
    bool after;   /* the place is just after the member instead */
    bool any_key; /* go by the member alone, as if every entry had the key */
};

/* Whether a member with the bound's key lies before the bound, which has a member. */
static inline bool ziplist_precedes(struct slice member, const struct ziplist_bound *bound)
{
    return slice_compare(member, *bound->member) < (int)bound->after;
}

/* The number of entries before the bound. */
size_t ziplist_rank(const struct ziplist *list, const struct heap *heap, const struct ziplist_bound *bound);

/* Whole blocks, to and from items in order. There is at least one item. */

void ziplist_unpack(const struct ziplist *list, struct ziplist_item *items);
/* Chooses the frame, and returns the size of the block. */
size_t ziplist_measure(const struct ziplist_item *items, size_t count, struct ziplist_frame *frame);
void ziplist_pack(uint8_t *bytes, const struct ziplist_item *items, size_t count, struct ziplist_frame frame);

/* An insertion has two steps. The first chooses a frame that also holds the item and says how many
 * bytes the block gains. The second takes the block of `size` bytes with that much room after it. */
size_t ziplist_growth(const struct ziplist *list, const struct ziplist_item *item,
                      struct ziplist_frame *frame);
void ziplist_insert(uint8_t *bytes, size_t size, size_t index, const struct ziplist_item *item,
                    struct ziplist_frame frame);

/* Removes a run of entries, leaving their overflow pages alone, and returns the block's new size. */
size_t ziplist_remove(uint8_t *bytes, size_t size, size_t first, size_t count);

/* Whether untrusted bytes are a block of one entry or more that is safe to use. */
bool ziplist_valid(struct slice bytes, bool with_references);
/* Checks a valid block's order and tags. Returns what is broken, or NULL. */
const char *ziplist_check(const struct ziplist *list, const struct heap *heap);
