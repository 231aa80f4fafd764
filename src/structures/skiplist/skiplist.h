/* The unrolled skiplist: a large sorted set. Its leaves are pages that each hold a ziplist, its levels
 * lead to a leaf by score or rank, and its index by member. docs/format/sorted-sets.md has the pages.
 *
 * A skiplist is embedded in its owner, whose id its pages carry. What it lends lasts until it changes.
 * The `hash` of a member is always member_hash of it.
 *
 * Start-up does not hash the members, so after damage that no checksum saw, the index may lack the pair of
 * one, and have a pair that names no leaf. Such a member is not found by its name, and nothing worse happens.
 */
#pragma once

#include "heap/page_image.h"
#include "structures/hash_index/hash_index.h"
#include "structures/skiplist/skiplist_levels.h"

enum {
    LEAF_MAX_COUNT = 128,
    LEAF_MAX_SIZE = 2048
};

/* Whether a leaf would be no fuller than so many eighths. A change moves half of its bytes, so only one with
 * few entries may have the full size. */
static inline bool leaf_fits(size_t count, size_t size, size_t eighths)
{
    size_t most_count = LEAF_MAX_COUNT * eighths / 8, most_size = LEAF_MAX_SIZE * eighths / 8;
    return (count <= most_count && size <= most_size / 2) || (count <= most_count / 2 && size <= most_size);
}

#define NO_LEAF UINT32_MAX

struct skiplist {
    struct hash_index index; /* has the heap and the owner */
    struct levels levels;
    size_t overflow_size; /* the memory of the members that are out of line */
};

static inline struct skiplist skiplist_empty(struct heap *heap, uint32_t owner)
{
    return (struct skiplist){.index = {.heap = heap, .owner = owner}};
}

static inline struct page_owner skiplist_owner(const struct skiplist *list)
{
    return hash_index_owner(&list->index);
}

static inline struct page_maker skiplist_maker(const struct skiplist *list)
{
    return (struct page_maker){.owner = skiplist_owner(list)};
}

/* The header for a version of the list. */
static inline struct skiplist skiplist_frozen(const struct skiplist *list)
{
    struct skiplist frozen = *list;
    frozen.levels.places = NULL;
    return frozen;
}

/* Reading: skiplist.c */

struct skiplist_spot {
    uint32_t leaf;
    size_t index;
    uint64_t key;
};

MUST_USE bool skiplist_find(const struct skiplist *list, const struct zset_member *member, uint32_t hash,
                            struct skiplist_spot *spot);
/* Finds the scores of at most PREFETCH_BATCH members, overlapping the misses. An absent one gets NaN. */
void skiplist_find_scores(const struct skiplist *list, const struct zset_member *members,
                          const uint32_t *hashes, size_t count, double *scores);
/* The number of entries before the bound. */
uint64_t skiplist_rank(const struct skiplist *list, const struct ziplist_bound *bound);

/* The rank of the member that was found at a spot. */
static inline uint64_t skiplist_rank_at(const struct skiplist *list, struct skiplist_spot spot,
                                        struct slice member)
{
    if (list->levels.places)
        return levels_first_rank(&list->levels, spot.leaf) + spot.index;
    return skiplist_rank(
        list, &(struct ziplist_bound){.key = spot.key, .member = &(struct zset_member){.text = member}});
}

/* Starts loading what finding these members will touch, overlapping the misses. */
void skiplist_prefetch(const struct skiplist *list, const uint32_t *hashes, size_t count);
/* The same for up to PREFETCH_BATCH hashes, each in its own list, which must not be empty. If the members
 * are given too, it leaves hints for them. */
void skiplist_prefetch_each(const struct skiplist *const *lists, const struct slice *members,
                            const uint32_t *hashes, size_t count);
/* Finds a member by such a hint. If that fails, the list may still have it. */
MUST_USE bool skiplist_recall(const struct skiplist *list, struct slice member, struct skiplist_spot *spot);

/* Likewise for the places of these keys. */
void skiplist_prefetch_keys(const struct skiplist *list, const uint64_t *keys, size_t count);

/* Reading here and there: skiplist_scan.c */

/* Reads the entries at up to TEXT_BATCH spots, which need no keys. A long member ends the batch early. */
void skiplist_read_spots(const struct skiplist *list, const struct skiplist_spot *spots, size_t count,
                         struct text_batch *members, double *scores);

typedef void skiplist_visitor(void *context, const struct text_batch *members, const double *scores);

/* Visits `count` entries in the order of their hashes from `cursor` (0 to start), and any more that
 * share the last one's cursor. Returns the next cursor, which is below HASH_CURSOR_LIMIT, or 0 at the end. */
uint64_t skiplist_scan(const struct skiplist *list, uint64_t cursor, size_t count, skiplist_visitor *visit,
                       void *context);

/* Changing: skiplist_changes.c. A member that is passed in must not be borrowed from the list. */

/* The member must be absent. */
void skiplist_insert(struct skiplist *list, struct slice member, uint32_t hash, uint64_t key);
/* Gives the member at a spot another key. */
void skiplist_rescore(struct skiplist *list, struct skiplist_spot spot, struct slice member, uint32_t hash,
                      uint64_t key);
void skiplist_remove(struct skiplist *list, struct skiplist_spot spot, uint32_t hash);
/* `known_hashes` are those of the members, or NULL. */
void skiplist_remove_ranks(struct skiplist *list, uint64_t first, uint64_t count,
                           const uint32_t *known_hashes, struct job *job);
/* Starts loading the pairs that adding or removing one with the hash will move. */
void skiplist_prefetch_pairs(const struct skiplist *list, uint32_t hash);

/* For the skiplist's own files. */

static inline bool names_a_leaf(const struct skiplist *list, struct index_pair pair)
{
    return pair.number < list->levels.leaf_count;
}

/* Gives a long member an overflow page. The result lies in `room`. */
struct slice skiplist_make_reference(struct skiplist *list, struct slice member, uint32_t hash,
                                     uint8_t room[ZIPLIST_REFERENCE_SIZE]);
struct page *skiplist_pack_leaf(struct page_maker maker, uint32_t leaf, struct ziplist_entries entries);
/* Destroys the overflow pages of a run of entries. */
void skiplist_release_overflow(struct skiplist *list, const struct ziplist *block, size_t first,
                               size_t count);

/* Whole lists: skiplist_lifecycle.c */

/* Fills an empty list with a known number of distinct members, given in order. Their items are borrowed
 * until the builder has finished, and only then may the list be used. */
struct skiplist_builder {
    struct skiplist *list;
    struct job *job;
    struct buffer *images;   /* of a part */
    struct sort_item *pairs; /* for the index */
    bool has_only_tags;      /* set it if only the low bytes of the hashes that it is given are right */
    uint32_t leaf_count;
    size_t count;
    size_t capacity;
    /* The next leaf. */
    uint64_t keys[LEAF_MAX_COUNT];
    struct slice items[LEAF_MAX_COUNT];
    uint8_t tags[LEAF_MAX_COUNT];
    uint8_t references[LEAF_MAX_COUNT][ZIPLIST_REFERENCE_SIZE];
    size_t item_count;
    size_t item_size;
};

/* `scratch` has room for twice `count` items. The builder leaves their second half alone until it finishes.
 */
void skiplist_build(struct skiplist_builder *builder, struct skiplist *list, size_t count,
                    struct sort_item *scratch, struct job *job);
void skiplist_builder_add(struct skiplist_builder *builder, struct slice item, uint32_t hash, uint64_t key);
/* For a member that is longer than ZIPLIST_MAX_INLINE. */
void skiplist_builder_add_long(struct skiplist_builder *builder, struct slice member, uint32_t hash,
                               uint64_t key);
void skiplist_builder_finish(struct skiplist_builder *builder);

/* Starts a builder, on any thread, for the members from a rank on that `whole` has not got yet. It leaves the
 * list alone and makes images of leaves, so it takes no long member. */
void skiplist_build_part(struct skiplist_builder *builder, const struct skiplist_builder *whole, size_t rank,
                         struct buffer *images, struct job *job);
/* Adds the `count` members of a part that has finished, which must be the next. */
void skiplist_builder_add_part(struct skiplist_builder *whole, const struct buffer *images, size_t count);

/* Fills an empty list. */
void skiplist_copy(struct skiplist *copy, const struct skiplist *list, struct job *job);
/* Leaves an empty list. */
void skiplist_destroy(struct skiplist *list, struct job *job);
/* Fills an empty list with the stored pages of its owner, which was claimed, and their overflow pages.
 * False, and the list is empty, if they do not fit together. */
MUST_USE bool skiplist_adopt(struct skiplist *list);

/* Bytes of memory, overflow pages included. */
size_t skiplist_footprint(const struct skiplist *list);
/* The same from a sample of the leaves. */
size_t skiplist_rough_footprint(const struct skiplist *list);
/* Checks every invariant, the hashes included. Returns what is broken, or NULL. */
const char *skiplist_check(const struct skiplist *list);

/* Whether a page from disk is safe to read. */
bool skiplist_page_valid(const struct page *page);
