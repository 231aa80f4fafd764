/* What becomes of the overflow pages that a page tree's pages refer to, when the whole structure is copied,
 * destroyed, adopted or measured. The structure only says where the ids lie in a page. */
#pragma once

#include "heap/page_tree.h"

/* Destroys the overflow page whose id is stored at `id`, and returns its size. */
size_t overflow_discard(struct page_owner owner, const uint8_t *id);

struct overflow_walk {
    struct page_owner owner;
    /* `id` points into the page. False stops the walk. */
    bool (*visit)(struct overflow_walk *walk, struct page *page, const uint8_t *id);
    struct job *job;
    uint64_t size;
    size_t footprint;
};

/* Calls `walk->visit` for each id in the page. Returns false as soon as that does. */
typedef bool overflow_finder(struct overflow_walk *walk, struct page *page);

/* Gives pages that were just copied overflow pages of their own. */
void overflow_duplicate_all(struct page_owner owner, const struct page_tree *tree, overflow_finder *find,
                            struct job *job);
/* The same for one page. Returns the bytes that they hold. */
uint64_t overflow_duplicate_page(struct page_owner owner, struct page *page, overflow_finder *find,
                                 struct job *job);
void overflow_destroy_all(struct page_owner owner, const struct page_tree *tree, overflow_finder *find,
                          struct job *job);
/* Sets `*size` as overflow_total_size would. */
MUST_USE bool overflow_claim_all(struct page_owner owner, const struct page_tree *tree, overflow_finder *find,
                                 uint64_t *size);
/* The bytes that they hold, and the memory that they take. */
uint64_t overflow_total_size(struct page_owner owner, const struct page_tree *tree, overflow_finder *find);
size_t overflow_total_footprint(struct page_owner owner, const struct page_tree *tree, overflow_finder *find);
