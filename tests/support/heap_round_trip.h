/* Snapshots a heap into memory and loads it into another, as a restart does.
 *
 * Use one `struct chunk_store` for the life of a heap, and take several trips between changes: each
 * stores only the pages that were touched since the last, so a missing page_touch shows. */
#pragma once

#include "heap/heap_load.h"
#include "types/value.h"

/* All zeros is an empty store. */
struct chunk_store {
    struct buffer *chunks; /* by id */
    size_t count;
    size_t capacity;
    uint64_t *live_masks; /* by id, of the last snapshot that was loaded */
    size_t mask_count;
    size_t last_snapshot_size; /* bytes that the last snapshot added */
};

struct chunk_sink chunk_store_sink(struct chunk_store *store);
void chunk_store_free(struct chunk_store *store);

/* Snapshots `heap` and returns a new one with its pages loaded and indexed. The caller adopts them,
 * then calls heap_load_finish, and in the end heap_destroy. */
struct heap *heap_round_trip(struct chunk_store *store, struct heap *heap);

/* Ends a snapshot that the caller began with the store's sink, and loads it likewise. */
struct heap *heap_finish_and_load(struct chunk_store *store, struct heap *heap);

/* The whole trip for one value. The result owns its contents, which live in `space`; afterwards
 * destroy it, and then the space. Fails the test if the value is refused. */
struct value value_round_trip(struct chunk_store *store, const struct value *value,
                              struct value_space *space);

/* Frees the dictionary's texts that nobody holds. */
void collect_texts(struct value_space *space);
/* The heap's pages after that. */
size_t pages_in_use(struct value_space *space);
