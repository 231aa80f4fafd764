/* One page of a hash index: pairs of a hash and a number, in the order of the
 * hashes. A pair is packed into as few bytes as the page's range and the numbers need, usually
 * five. docs/format/sorted-sets.md has the layout. */
#pragma once

#include "base/bytes.h"
#include "structures/hash_index/trie.h"

enum {
    PAIRS_HEADER_SIZE = 8,
    PAIRS_MAX_COUNT = 256
};

struct index_pair {
    uint32_t hash;
    uint32_t number;
};

/* Where the parts of a page lie, stale once the page changes. It owns 2^bits hashes from `first`. */
struct pairs {
    const uint8_t *codes;
    uint32_t first;
    unsigned bits;
    unsigned number_bits;
    size_t width;
    size_t count;
};

static inline struct pairs pairs_of(const struct page *page)
{
    const uint8_t *bytes = page->bytes;
    return (struct pairs){.codes = bytes + PAIRS_HEADER_SIZE,
                          .first = load_u32(bytes),
                          .count = load_u16(bytes + 4),
                          .bits = bytes[6],
                          .width = bytes[7],
                          .number_bits = MIN(8u * bytes[7] - bytes[6], 32)};
}

static inline uint64_t pairs_next_first(const struct pairs *pairs)
{
    return pairs->first + ((uint64_t)1 << pairs->bits);
}

static inline uint64_t pairs_code(const struct pairs *pairs, size_t at)
{
    /* The word that ends with the code never starts before the header. */
    return load_u64(pairs->codes + (at + 1) * pairs->width - 8) >> (64 - 8 * pairs->width);
}

static inline struct index_pair pairs_at(const struct pairs *pairs, size_t at)
{
    uint64_t code = pairs_code(pairs, at);
    return (struct index_pair){pairs->first + (uint32_t)(code >> pairs->number_bits),
                               (uint32_t)(code & (((uint64_t)1 << pairs->number_bits) - 1))};
}

/* The number of pairs below a hash that the page owns. */
static inline size_t pairs_rank(const struct pairs *pairs, uint32_t hash)
{
    enum {
        WINDOW = 8
    };
    uint64_t distance = hash - pairs->first;
    uint64_t wanted = distance << pairs->number_bits;
    size_t at = 0;
    if (pairs->count >= WINDOW) {
        /* Hashes are spread evenly: a guess, corrected by what lies there, is within a few places. */
        int64_t guess = (int64_t)(distance * pairs->count >> pairs->bits);
        int64_t error = (int64_t)(distance - (pairs_code(pairs, (size_t)guess) >> pairs->number_bits));
        guess += (error * (int64_t)pairs->count >> pairs->bits) - (WINDOW / 2 - 1);
        size_t start = MIN((size_t)MAX(guess, 0), pairs->count - WINDOW);
        at = start;
#pragma GCC unroll 8
        for (size_t i = 0; i < WINDOW; i++)
            at += pairs_code(pairs, start + i) < wanted;
        if (at - start - 1 < WINDOW - 1)
            return at;
    }
    while (at > 0 && pairs_code(pairs, at - 1) >= wanted)
        at--;
    while (at < pairs->count && pairs_code(pairs, at) < wanted)
        at++;
    return at;
}

/* Returns how many there are. */
size_t pairs_unpack(const struct page *page, struct index_pair *unpacked);
/* A new page for the range of 2^bits hashes from `first`. It may have no pairs. */
struct page *pairs_pack(struct heap *heap, uint32_t owner, uint64_t first, unsigned bits,
                        const struct index_pair *unpacked, size_t count);

/* Whether a pair with that number fits the page as it is packed. The changes below need it to. */
static inline bool pairs_fit(const struct pairs *pairs, uint32_t number)
{
    return (uint64_t)number >> pairs->number_bits == 0;
}

/* Each may move the page. */
MUST_USE struct page *pairs_replace(struct heap *heap, struct page *page, size_t at, struct index_pair pair);
MUST_USE struct page *pairs_insert(struct heap *heap, struct page *page, size_t at, struct index_pair pair);
MUST_USE struct page *pairs_remove(struct heap *heap, struct page *page, size_t at);

/* Whether a page from disk is safe to read. */
bool hash_index_page_valid(const struct page *page);
