/* The levels of a skiplist above its leaves, which lead to a leaf by score or by rank.
 *
 * Like the leaves, each level is unrolled: its links lie side by side in nodes, and one link of the
 * level above leads to each node. A link carries the first key below it and its span, the number of
 * members below it. Links are promoted when a node fills rather than by chance, so every search reads
 * one node a level, and a million members need three levels, which stay in the cache.
 *
 * Unlike a page tree's, each node knows the link that leads to it. The index names a member's leaf,
 * so its rank and every change go from there upwards without comparing anything, however many
 * scores are equal. That is why the two are not one structure: from the top, a rank takes a sixth longer,
 * and over twice as long among equal scores.
 *
 * These ways up are the live list's alone: it rewrites them even in the nodes that versions share, and a
 * version only ever goes down.
 *
 * A single leaf has no node above it, which would be most of the memory of a few long members.
 *
 * Leaves are numbered from 0 without gaps. None of this is stored. All zeros is no leaves. */
#pragma once

#include "base/prefetch.h"
#include "base/threads/job.h"
#include "heap/block_table.h"
#include "structures/skiplist/ziplist.h"

enum {
    LEAF_HEADER_SIZE = 4, /* its number; then comes its block */
    LEAF_TAGS_END = 192,  /* this and the next two are for prefetching */
    LEAF_HEAD_SIZE = 384,
    LEAF_USUAL_SIZE = 1024,
    PREFETCH_BATCH = 32
};

/* The link that leads to a leaf or a node. Nothing leads to the top node, or to a single leaf. */
struct level_place {
    struct level_node *node;
    uint32_t slot;
};

struct levels {
    struct block_table leaves;  /* their pages, by number */
    struct level_place *places; /* likewise, with the same capacity. NULL in a version */
    uint32_t leaf_count;
    uint64_t total; /* members */
    struct level_node *top;
    size_t node_count;
};

static inline struct page **levels_leaf_slot(const struct levels *levels, uint32_t leaf)
{
    return block_table_at(&levels->leaves, leaf, sizeof(struct page *));
}

static inline struct page *levels_page(const struct levels *levels, uint32_t leaf)
{
    return *levels_leaf_slot(levels, leaf);
}

static inline struct slice leaf_block(const struct page *page)
{
    return slice_of(page->bytes + LEAF_HEADER_SIZE, page->size - LEAF_HEADER_SIZE);
}

static inline struct ziplist levels_block(const struct levels *levels, uint32_t leaf)
{
    return ziplist_of(leaf_block(levels_page(levels, leaf)));
}

static inline void levels_prefetch_start(const struct levels *levels, uint32_t leaf, size_t size)
{
    const uint8_t *start = (const uint8_t *)levels_page(levels, leaf);
    for (size_t offset = 0; offset < size; offset += CACHE_LINE)
        prefetch_line(start + offset);
}

/* Starts loading a leaf's header, tags and scores, and the start of its members. */
static inline void levels_prefetch_head(const struct levels *levels, uint32_t leaf)
{
    levels_prefetch_start(levels, leaf, LEAF_HEAD_SIZE);
}

/* Starts loading about all of a leaf, for a change or a pass over it. */
static inline void levels_prefetch_leaf(const struct levels *levels, uint32_t leaf)
{
    levels_prefetch_start(levels, leaf, LEAF_USUAL_SIZE);
}

/* These need a leaf to exist. */

/* The last leaf whose first entry lies before the bound, or else the first, and the rank of that entry. */
uint32_t levels_find(const struct levels *levels, const struct heap *heap, const struct ziplist_bound *bound,
                     uint64_t *first_rank);
/* The same for at most PREFETCH_BATCH keys and two leaves or more, a level at a time, so that their cache
 * misses overlap. */
void levels_find_many(const struct levels *levels, const uint64_t *keys, size_t count, uint32_t *leaves);
/* The leaf that holds a rank below the total, and the entry's index in it. */
uint32_t levels_select(const struct levels *levels, uint64_t rank, size_t *index);

/* These three go up, so they are not for a version. */

uint64_t levels_first_rank(const struct levels *levels, uint32_t leaf);
/* Starts loading what levels_first_rank will miss. */
void levels_prefetch_link(const struct levels *levels, uint32_t leaf);
/* False at the end. */
MUST_USE bool levels_neighbour(const struct levels *levels, uint32_t leaf, bool following,
                               uint32_t *neighbour);

/* Numbers up to `leaf_count` come to exist. Each needs its page set, and then a link. */
void levels_extend(struct levels *levels, struct page_owner owner, uint32_t leaf_count);
void levels_set_page(struct levels *levels, struct page_owner owner, uint32_t leaf, struct page *page);
/* Links a leaf next to another, which is ignored for the very first. */
void levels_link(struct levels *levels, struct page_owner owner, uint32_t leaf, uint32_t beside,
                 bool following);
/* Takes note of a change to a leaf that still has entries. */
void levels_refresh(struct levels *levels, struct page_owner owner, uint32_t leaf);
/* Forgets a leaf. The one with the highest number takes over its number. */
void levels_unlink(struct levels *levels, struct page_owner owner, uint32_t leaf);

/* Leaves no leaves, and their pages alone. */
void levels_clear(struct levels *levels, struct page_owner owner, struct job *job);
/* Bytes of memory, without the pages. */
size_t levels_footprint(const struct levels *levels);
/* Returns what is broken, or NULL. */
const char *levels_check(const struct levels *levels);
