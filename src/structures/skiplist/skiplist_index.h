/* A skiplist's index: for each member, the pair of its 32-bit hash and the number of its leaf. The
 * member itself is only in the leaf, so pairs may repeat. A full page is split into the halves of its
 * range, and two sparse halves are joined, so nothing is ever rehashed. */
#pragma once

#include "base/radix_sort.h"
#include "structures/skiplist/skiplist_pairs.h"

struct skiplist_index {
    struct heap *heap;
    uint32_t owner;
    struct trie trie;
    size_t page_count;
    uint64_t total; /* pairs */
};

static inline struct page_owner skiplist_index_owner(const struct skiplist_index *index)
{
    return (struct page_owner){index->heap, index->owner};
}

/* These two are for an index that is not empty. */

/* The page that owns a hash. */
static inline struct pairs skiplist_index_page(const struct skiplist_index *index, uint64_t hash)
{
    return pairs_of(trie_find(&index->trie, hash)->page);
}

/* Starts loading that page's header, and the lines where the hash is likely to be. */
static inline void skiplist_index_prefetch(const struct skiplist_index *index, uint32_t hash)
{
    const struct trie_slot *slot = trie_find(&index->trie, hash);
    const uint8_t *start = slot->page->bytes;
    const uint8_t *likely =
        start + ((hash & (((uint64_t)1 << slot->bits) - 1)) * slot->size_hint >> slot->bits);
    prefetch_line(start);
    prefetch_line(likely - CACHE_LINE * 3 / 4);
    prefetch_line(likely);
    prefetch_line(likely + CACHE_LINE * 3 / 4);
}

void skiplist_index_add(struct skiplist_index *index, struct index_pair pair);
/* For both, the pair must be there. */
void skiplist_index_remove(struct skiplist_index *index, struct index_pair pair);
void skiplist_index_move(struct skiplist_index *index, struct index_pair pair, uint32_t new_leaf);

/* Fills an empty index from sorted items with hashes as keys and leaves as values. */
void skiplist_index_build(struct skiplist_index *index, const struct sort_item *items, size_t count,
                          struct job *job);
/* Fills an empty index. */
void skiplist_index_copy(struct skiplist_index *copy, const struct skiplist_index *index, struct job *job);
/* Leaves an empty index. */
void skiplist_index_destroy(struct skiplist_index *index, struct job *job);
/* Fills an empty index with its owner's stored pages. False, and it stays empty, unless they tile the
 * hashes and hold `total` pairs whose leaves exist. */
MUST_USE bool skiplist_index_adopt(struct skiplist_index *index, uint64_t total, uint32_t leaf_count);

size_t skiplist_index_footprint(const struct skiplist_index *index);
/* Checks the pages, but not against the leaves. Returns what is broken, or NULL. */
const char *skiplist_index_check(const struct skiplist_index *index);
