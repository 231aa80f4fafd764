/* A skiplist's index: for each member, the pair of its 32-bit hash and the number of its leaf.
 *
 * The member itself is only in the leaf. Each page owns a range of hashes and keeps its pairs in
 * their order, packed into as few bytes as that range and the leaf numbers need, usually five.
 * Pairs may repeat. */
#pragma once

#include "base/radix_sort.h"
#include "structures/directory.h"

struct skiplist_index {
    struct heap *heap;
    uint32_t owner;
    struct directory directory;
};

/* Stands before a pair of one page, until the index changes. */
struct index_probe {
    const uint8_t *pairs;
    uint64_t header;
    uint64_t next_hash; /* the first that the page does not own */
    size_t count;
    size_t at;
};

struct index_pair {
    uint32_t hash;
    uint32_t leaf;
};

/* A search has two steps, so that the cache misses of several can overlap. After the second, the
 * probe stands before the first pair whose hash is not lower. The index must not be empty. */
void skiplist_index_aim(const struct skiplist_index *index, uint32_t hash, struct index_probe *probe);
void skiplist_index_settle(struct index_probe *probe, uint32_t hash);
/* False at the end of the page. Equal hashes share a page. */
MUST_USE bool skiplist_index_next(struct index_probe *probe, struct index_pair *pair);

void skiplist_index_add(struct skiplist_index *index, struct index_pair pair);
/* For both, the pair must be there. */
void skiplist_index_remove(struct skiplist_index *index, struct index_pair pair);
void skiplist_index_move(struct skiplist_index *index, struct index_pair pair, uint32_t new_leaf);

/* Fills an empty index from sorted items with hashes as keys and leaves as values. */
void skiplist_index_build(struct skiplist_index *index, const struct sort_item *items, size_t count,
                          struct job *job);
/* Fills an empty index with its owner's stored pages. False, and it stays empty, if they do not fit
 * together or name a leaf that does not exist. */
MUST_USE bool skiplist_index_adopt(struct skiplist_index *index, uint32_t leaf_count);
/* Checks the pages, but not against the leaves. Returns what is broken, or NULL. */
const char *skiplist_index_check(const struct skiplist_index *index);
