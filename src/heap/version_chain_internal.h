/* Which of an owner's items its versions share, for the heap's own files. heap/version.h is the contract.
 *
 * An owner's versions are numbered in the order of their taking. An item is born with the number of the
 * next version, so those from that number on see it, until the owner lets go of it.
 *
 * 1. An item that is not in `births` was born before every version. So nothing is stored in an item, and an
 *    owner without versions pays nothing.
 * 2. An item that the owner still has is shared exactly if the newest version sees it.
 * 3. An item that the owner has let go of is on the list of the newest version that sees it. When that
 *    version goes, the item passes to the next older one if that sees it too, and is freed otherwise. */
#pragma once

#include "heap/number_map_internal.h"
#include "heap/page.h"

enum item_kind {
    ITEM_NODE, /* from memory_allocate */
    ITEM_PAGE,
    ITEM_OVERFLOW, /* a page, and its id */
};

struct kept_item {
    void *address;
    uint64_t birth;
    size_t size;
    enum item_kind kind;
};

enum {
    KEPT_BATCH = 15
};

/* Never empty. */
struct kept_batch {
    struct kept_batch *next;
    uint64_t latest_birth; /* or a later one */
    size_t count;
    struct kept_item items[KEPT_BATCH];
};

struct version {
    struct heap *heap;
    struct version_chain *chain; /* NULL if it is only a copy of its header */
    struct version *older, *newer;
    uint64_t number;
    size_t references; /* 0 while it is being released */
    bool is_current;   /* the owner has not changed since */
    struct kept_batch *kept;
    size_t header_size;
    max_align_t header[];
};

struct version_chain {
    uint32_t owner; /* 0 once that is gone */
    uint64_t next_number;
    struct version *newest;
    struct number_map births; /* by address, or by the id of an overflow page */
};

/* NULL unless the owner has versions. */
struct version_chain *chain_find(const struct heap *heap, uint32_t owner);

static inline struct version_chain *chain_of(struct page_owner owner)
{
    return owner_may_have_versions(owner) ? chain_find(owner.heap, owner.id) : NULL;
}

/* Leaves the chain to its versions, so that the owner's id can be used again. */
void chain_disown(struct version_chain *chain);

/* `key` is as in `births`. */
void chain_note_birth(struct version_chain *chain, uint64_t key);
bool chain_shares(const struct version_chain *chain, uint64_t key);
/* For an item that is not shared. */
void chain_note_move(struct version_chain *chain, uint64_t old_key, uint64_t new_key);
/* The owner lets go of an item. True if a version keeps it; otherwise it is the caller's to free. */
bool chain_keep(struct version_chain *chain, uint64_t key, struct kept_item item);

/* A version's list of kept items. */
void kept_push(struct version *version, struct kept_item item);
struct kept_item kept_pop(struct version *version);
/* Hands the first batch to the next older version. */
void kept_pass_batch(struct version *version);
