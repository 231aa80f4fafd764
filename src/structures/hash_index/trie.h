/* Leads from a 32-bit hash to the page of a hash index that owns it.
 *
 * The pages tile the hashes with aligned ranges of 2^bits. A table has about one slot a page and is
 * indexed by the top bits, so evenly spread hashes take one step. A page with a wider range fills several
 * slots. Where ranges are narrower, as in a set filled from another's scan, a slot forks into halves, so
 * the memory stays O(pages) whatever the skew. It neither reads nor owns the pages. */
#pragma once

#include "base/prefetch.h"
#include "heap/block_table.h"

enum {
    HASH_BITS = 32
};

#define HASH_LIMIT ((uint64_t)1 << HASH_BITS)

struct trie_slot {
    union {
        struct page *page;
        struct trie_slot *halves;
    };
    uint16_t size_hint; /* about the page's size, for prefetching before it has been read */
    uint8_t bits;
    bool forked;
};

/* All zeros is an empty trie. */
struct trie {
    struct block_table table; /* of slots */
    unsigned slot_bits;       /* of the range that a slot of the table covers */
    uint32_t fork_count;
};

static inline struct trie_slot *trie_table_slot(const struct trie *trie, uint64_t hash)
{
    return block_table_at(&trie->table, hash >> trie->slot_bits, sizeof(struct trie_slot));
}

/* The pages must cover the hash. */
static inline struct trie_slot *trie_find(const struct trie *trie, uint64_t hash)
{
    unsigned bits = trie->slot_bits;
    struct trie_slot *slot = trie_table_slot(trie, hash);
    while (slot->forked)
        slot = &slot->halves[hash >> --bits & 1];
    return slot;
}

static inline void trie_prefetch(const struct trie *trie, uint64_t hash)
{
    prefetch_line(trie_table_slot(trie, hash));
}

/* Makes the table fit that many pages. An empty trie needs this before its first page, and any other
 * must be tiled completely. */
void trie_fit(struct trie *trie, struct page_owner owner, size_t page_count);

/* Gives a page the range of 2^bits hashes from `first`, in the place of any others. */
void trie_place(struct trie *trie, struct page_owner owner, uint64_t first, unsigned bits, struct page *page);

void trie_clear(struct trie *trie, struct page_owner owner);
size_t trie_footprint(const struct trie *trie);
