/* A sorted run of (score, member) in one packed block. It is a small sorted set by itself, and it is
 * what each leaf of a skiplist holds. docs/format/sorted-sets.md has the layout.
 *
 * The block has three parts: a byte of each member's hash, the scores in a frame, and the members as a
 * series. Hashes and order go by the members' texts, not by their items.
 *
 * Whoever owns the bytes resizes them around each change. */
#pragma once

#include "structures/skiplist/scores.h"
#include "structures/text/series_order.h"

enum {
    ZIPLIST_HEADER_SIZE = 3 + FRAME_SIZE,
    ZIPLIST_MAX_COUNT = UINT16_MAX,
    /* A longer member lives in an overflow page, and the block holds a reference that ends with its hash. */
    ZIPLIST_MAX_INLINE = 127,
    ZIPLIST_MAX_ITEM = ZIPLIST_MAX_INLINE + 1,
    ZIPLIST_REFERENCE_SIZE = TEXT_REFERENCE_SIZE + sizeof(uint32_t),
};

static inline uint32_t member_hash(const struct heap *heap, struct slice member)
{
    return (uint32_t)(hash_bytes(&heap->hash_key, member) >> 32);
}

/* A member that is sought. Its item makes comparisons faster, and is empty for a long member or if it is not
 * at hand. Finding a member needs only one of the two. */
struct zset_member {
    struct slice text;
    struct slice item;
};

/* The item lies in `room`. */
static inline struct zset_member zset_member_of(struct slice text, struct text_room *room)
{
    return (struct zset_member){text,
                                text.size <= ZIPLIST_MAX_INLINE ? quick_pack(text, room) : (struct slice){0}};
}

/* Where the parts of a block lie, stale once the block changes. */
struct ziplist {
    struct score_frame scores;
    size_t count;
    const uint8_t *tags;
    const uint8_t *distances;
    struct slice members;
};

static inline struct ziplist ziplist_of(struct slice bytes)
{
    struct ziplist list = {.scores = {frame_load(bytes.data + 3), bytes.data[2]},
                           .count = load_u16(bytes.data)};
    list.tags = bytes.data + ZIPLIST_HEADER_SIZE;
    list.distances = list.tags + list.count;
    const uint8_t *members = list.distances + list.count * list.scores.frame.width;
    list.members = slice_of(members, (size_t)(bytes.data + bytes.size - members));
    return list;
}

static inline struct series ziplist_members(const struct ziplist *list)
{
    return series_of(list->members, list->count);
}

static inline uint64_t ziplist_ordinal(const struct ziplist *list, size_t index)
{
    return frame_get(list->scores.frame, list->distances, index);
}

static inline uint64_t ziplist_key(const struct ziplist *list, size_t index)
{
    return ordinal_key(list->scores.scale, ziplist_ordinal(list, index));
}

static inline double ziplist_score(const struct ziplist *list, size_t index)
{
    return ordinal_score(list->scores.scale, ziplist_ordinal(list, index));
}

/* The next entry from `index` on whose tag fits the hash, or else the count. */
static inline size_t ziplist_next_tagged(const struct ziplist *list, size_t index, uint32_t hash)
{
    const uint8_t *tag = memchr(list->tags + index, (uint8_t)hash, list->count - index);
    return tag ? (size_t)(tag - list->tags) : list->count;
}

/* The hash of the member at a position; that of an overflow page is not computed again. */
uint32_t ziplist_hash(const struct series *members, const struct heap *heap, struct column_position at);

/* The same for a run of entries. */
void ziplist_hashes(const struct ziplist *list, const struct heap *heap, size_t first, size_t count,
                    uint32_t *hashes);

/* Whether the entry at a position is that member. */
bool ziplist_holds(const struct series *members, const struct heap *heap, struct column_position at,
                   const struct zset_member *member, uint32_t hash);

/* The member's index, or else the count. It tries `index`, and then the later entries with the member's tag.
 * `members` are the list's. */
static inline size_t ziplist_search(const struct ziplist *list, const struct series *members,
                                    const struct heap *heap, size_t index, const struct zset_member *member,
                                    uint32_t hash)
{
    while (index < list->count && !ziplist_holds(members, heap, series_seek(members, index), member, hash))
        index = ziplist_next_tagged(list, index + 1, hash);
    return index;
}

/* The same among all entries. */
size_t ziplist_find(const struct ziplist *list, const struct heap *heap, const struct zset_member *member,
                    uint32_t hash);

/* A place between entries: before those with the key or, if there is a member, before that member
 * among them. */
struct ziplist_bound {
    uint64_t key;
    const struct zset_member *member;
    bool after;   /* the place is just after the member instead */
    bool any_key; /* go by the member alone, as if every entry had the key */
};

/* Whether a member with the bound's key lies before the bound, which has a member. `probe` is that of its
 * item, for these members. */
ALWAYS_INLINED static inline bool ziplist_precedes(const struct series *members, const struct heap *heap,
                                                   size_t index, const struct ziplist_bound *bound,
                                                   const struct series_probe *probe)
{
    struct column_position at = series_seek(members, index);
    struct text_room room;
    int order = probe->item.size && !series_is_reference(members, at)
                    ? series_compare(members, at, probe)
                    : slice_compare(series_text(members, heap, at, &room), bound->member->text);
    return order < (int)bound->after;
}

/* The number of entries before the bound. */
size_t ziplist_rank(const struct ziplist *list, const struct heap *heap, const struct ziplist_bound *bound);

/* Whole blocks, to and from entries in order. There is at least one. */

struct ziplist_entries {
    uint64_t *keys;
    struct slice *items;
    uint8_t *tags;
    size_t count;
};

static inline struct ziplist_entries ziplist_entries_part(struct ziplist_entries entries, size_t first,
                                                          size_t count)
{
    return (struct ziplist_entries){entries.keys + first, entries.items + first, entries.tags + first, count};
}

/* They are the caller's to fill, and are followed by `extra` bytes. */
struct ziplist_entries ziplist_entries_create(size_t count, size_t extra);
/* A copy of the entries of some blocks. */
struct ziplist_entries ziplist_unpack(const struct ziplist *lists, size_t count);
void ziplist_entries_free(struct ziplist_entries entries);

struct ziplist_shape {
    struct score_frame scores;
    struct series_shape members;
};

/* Chooses the shape, and returns the size of the block. */
size_t ziplist_measure(struct ziplist_entries entries, struct ziplist_shape *shape);
void ziplist_pack(uint8_t *bytes, struct ziplist_entries entries, const struct ziplist_shape *shape);

/* An entry as it is stored. */
struct ziplist_entry {
    uint64_t key;
    struct slice item;
    uint8_t tag;
};

static inline struct ziplist_entries ziplist_entries_of(struct ziplist_entry *only)
{
    return (struct ziplist_entries){&only->key, &only->item, &only->tag, 1};
}

struct ziplist_insertion {
    struct ziplist_shape shape;
    size_t room; /* that the block needs meanwhile */
    size_t size; /* that it has afterwards */
};

/* An insertion has two steps. The first chooses a shape that also holds the entry. The second takes the block
 * of `size` bytes, with the room that the first has asked for. */
void ziplist_prepare(const struct ziplist *list, const struct ziplist_entry *entry,
                     struct ziplist_insertion *insertion);
void ziplist_insert(uint8_t *bytes, size_t size, size_t index, const struct ziplist_entry *entry,
                    const struct ziplist_shape *shape);

/* Whether an entry would keep its place and the block its frame, if the entry had another key. If so, that is
 * all that ziplist_set_key needs. */
bool ziplist_key_fits(const struct ziplist *list, size_t index, uint64_t key);
void ziplist_set_key(uint8_t *bytes, size_t size, size_t index, uint64_t key);

/* Removes a run of entries but not all, leaving their overflow pages alone, and returns the block's new size.
 */
size_t ziplist_remove(uint8_t *bytes, size_t size, size_t first, size_t count);

/* Whether untrusted bytes are a block of one entry or more that is safe to use. */
bool ziplist_valid(struct slice bytes, bool with_references);
/* Checks a valid block's order, tags and items. Returns what is broken, or NULL. */
const char *ziplist_check(const struct ziplist *list, const struct heap *heap);
