/* The heap's own records, shared by its files.
 *
 * Every page is in exactly one place, which its `state` and `slot` name:
 *   dirty    in `dirty`, at `slot`: changed since the last cut
 *   pending  in `pending`, at `slot`: part of the running snapshot, and not copied out yet
 *   clean    in chunk `slot / 64`, at `slot % 64`: as it stands in that chunk on disk
 *   kept     on the list of a version (version_chain_internal.h); also in `pending`, if it was there
 * Only a dirty page changes or moves. */
#pragma once

#include "base/buffer.h"
#include "heap/heap_snapshot.h"
#include "heap/number_map_internal.h"
#include "heap/pool.h"

enum {
    /* States 0 and 1 take turns as the heap's dirty mark; the other one means pending. */
    PAGE_STATE_CLEAN = 2,
    PAGE_STATE_DOOMED = 3, /* pending, and destroyed by its owner: freed once it is copied out */
    PAGE_STATE_KEPT = 4,
    PAGE_STATE_KEPT_PENDING = 5,
};

/* A stored chunk, and those of its pages that are still unchanged in memory. */
struct resident_chunk {
    uint64_t id;
    uint64_t live;
    size_t stored_size; /* of all the chunk's pages, live or not */
    size_t live_size;
    size_t thinned_at; /* its entry in `thinned`, if that has its id */
    struct page *pages[CHUNK_PAGES];
};

struct page_array {
    struct page **pages;
    size_t count;
    size_t capacity;
};

/* Small numbers that are handed out and given back. */
struct number_pool {
    uint32_t next;
    uint32_t *unused;
    size_t unused_count;
    size_t unused_capacity;
};

struct heap_state {
    /* Overflow pages have the second to themselves. Among them a page that grows would always have to move,
     * and leave a hole of which they can use only a part. */
    struct pool *pools[2];
    size_t releasing_pool;
    size_t page_count;
    uint64_t object_capacity;
    struct number_pool ids;

    struct page_array dirty;
    size_t dirty_size;

    struct resident_chunk **chunks; /* NULL where unused */
    size_t chunk_capacity;
    struct number_pool chunk_numbers;
    size_t stored_size; /* over all chunks */
    size_t live_size;
    uint32_t next_to_compact;
    struct chunk_list
        thinned; /* the chunks that have lost pages since the last cut, and what they have left */

    /* The running snapshot. */
    struct chunk_sink sink;
    struct page_array pending;
    struct buffer open_bytes;
    uint32_t open_chunk; /* the one that `open_bytes` is for, if that is not empty */
    unsigned open_pages;
    struct chunk_list manifest;
    size_t inherited_chunks; /* the leading part of `manifest`, which earlier snapshots wrote */

    struct number_map chains; /* of versions, by owner */
    size_t viewed_size;

    struct heap_load *load;
};

static inline struct pool *pool_for(const struct heap_state *state, uint8_t kind)
{
    return state->pools[kind == PAGE_OVERFLOW];
}

static inline void page_free(const struct heap_state *state, struct page *page)
{
    pool_free(pool_for(state, page->kind), page);
}

/* What a page takes in a chunk. */
static inline size_t page_stored_size(const struct page *page)
{
    return CHUNK_PAGE_HEADER_SIZE + page->size;
}

uint32_t number_pool_take(struct number_pool *pool);
void number_pool_give(struct number_pool *pool, uint32_t number);

/* Makes room for the ids below `limit`. */
void heap_reserve_ids(struct heap *heap, uint64_t limit);
void heap_set_object(struct heap *heap, uint32_t id, void *object);

/* For a clean or pending page. */
void page_make_dirty(struct heap *heap, struct page *page);
/* For a page that a version kept. */
void page_free_withdrawn(struct heap *heap, struct page *page);
/* Outside any list, and not counted. */
struct page *page_allocate(struct heap_state *state, uint32_t owner, uint8_t kind, size_t size);

/* Frees what a load in progress keeps beside the pages, if there is one. */
void heap_load_abandon(struct heap *heap);

/* Gives the chunk a number. */
uint32_t heap_add_chunk(struct heap_state *state, struct resident_chunk *chunk);
/* Makes a page that is in no list a clean one of that chunk. */
void heap_place_page(struct heap_state *state, struct page *page, uint32_t chunk_number, unsigned index);
/* Takes a clean page out of its chunk, which is forgotten with its last page. */
void heap_leave_chunk(struct heap_state *state, const struct page *page);
void chunk_list_add(struct chunk_list *list, struct chunk_use use);
/* Hands the open chunk to the sink, unless it is empty. */
void heap_write_chunk(struct heap_state *state);
/* Writes a pending page into the running snapshot; it is then clean, or freed if it was doomed. */
void heap_copy_out(struct heap *heap, struct page *page);
