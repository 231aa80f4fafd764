/* Leads from a text's 32-bit hash to a number that says where the text is, such as a skiplist's leaf. The
 * text itself is only there, so pairs of a hash and a number may repeat. A full page is split into the halves
 * of its range, and two sparse halves are joined, so nothing is ever rehashed. */
#pragma once

#include "base/radix_sort.h"
#include "structures/hash_index/pairs.h"

struct hash_index {
    struct heap *heap;
    uint32_t owner;
    struct trie trie;
    size_t page_count;
    uint64_t total; /* pairs */
};

static inline struct page_owner hash_index_owner(const struct hash_index *index)
{
    return (struct page_owner){index->heap, index->owner};
}

/* These two are for an index that is not empty. */

/* The page that owns a hash. */
static inline struct pairs hash_index_page(const struct hash_index *index, uint64_t hash)
{
    return pairs_of(trie_find(&index->trie, hash)->page);
}

/* Starts loading that page's header, and the lines where the hash is likely to be. */
static inline void hash_index_prefetch(const struct hash_index *index, uint32_t hash)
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

void hash_index_add(struct hash_index *index, struct index_pair pair);
/* Both are for an index that is not empty. They do nothing if it lacks the pair, which only damage can cause.
 */
void hash_index_remove(struct hash_index *index, struct index_pair pair);
void hash_index_move(struct hash_index *index, struct index_pair pair, uint32_t new_number);

/* Leaves the page that owns the hash with only these of its pairs. */
void hash_index_thin(struct hash_index *index, uint32_t hash, const struct index_pair *kept, size_t count);

/* Fills an empty index from sorted items with hashes as keys and numbers as values. */
void hash_index_build(struct hash_index *index, const struct sort_item *items, size_t count, struct job *job);
/* Fills an empty index. */
void hash_index_copy(struct hash_index *copy, const struct hash_index *index, struct job *job);
/* Leaves an empty index. */
void hash_index_destroy(struct hash_index *index, struct job *job);

/* Stands for some pairs, in whatever order they were met. Only the low byte of each hash counts. */
struct pair_summary {
    uint64_t count;
    uint64_t checksum;
    uint64_t number_limit;
};

static inline void pair_summary_add(struct pair_summary *summary, struct index_pair pair)
{
    summary->count++;
    summary->checksum += ((uint8_t)pair.hash + UINT64_C(1)) * (pair.number + UINT64_C(1));
    summary->number_limit = MAX(summary->number_limit, pair.number + UINT64_C(1));
}

/* Fills an empty index with its owner's stored pages. False, and it stays empty, unless they tile the
 * hashes and hold the expected pairs. */
MUST_USE bool hash_index_adopt(struct hash_index *index, struct pair_summary expected);

/* The same without looking at the pairs. */
MUST_USE bool hash_index_adopt_unverified(struct hash_index *index);
/* Above every pair's number. It reads them all. */
uint64_t hash_index_number_limit(const struct hash_index *index);

size_t hash_index_footprint(const struct hash_index *index);
/* The same from a sample of the pages. */
size_t hash_index_rough_footprint(const struct hash_index *index);
/* Checks the pages, but not against the texts. Returns what is broken, or NULL. */
const char *hash_index_check(const struct hash_index *index);
