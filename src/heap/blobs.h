/* What becomes of the blobs that a directory's pages refer to, when the whole structure is copied,
 * destroyed, adopted or measured. The structure only says where the ids lie in a page. */
#pragma once

#include "heap/directory.h"

/* Destroys the blob whose id is stored at `id`, and returns its size. */
size_t blob_discard(struct heap *heap, const uint8_t *id);

struct blob_walk {
    struct heap *heap;
    /* `id` points into the page. False stops the walk. */
    bool (*visit)(struct blob_walk *walk, struct page *page, const uint8_t *id);
    struct job *job;
    uint64_t size;
    size_t footprint;
};

/* Calls `walk->visit` for each id in the page. Returns false as soon as that does. */
typedef bool blob_finder(struct blob_walk *walk, struct page *page);

/* Gives pages that were just copied blobs of their own. */
void blobs_duplicate(struct heap *heap, const struct directory *directory, blob_finder *find,
                     struct job *job);
void blobs_destroy(struct heap *heap, const struct directory *directory, blob_finder *find, struct job *job);
/* Sets `*size` as blobs_size would. */
MUST_USE bool blobs_claim(struct heap *heap, const struct directory *directory, blob_finder *find,
                          uint64_t *size);
/* The bytes that they hold, and the memory that they take. */
uint64_t blobs_size(struct heap *heap, const struct directory *directory, blob_finder *find);
size_t blobs_footprint(struct heap *heap, const struct directory *directory, blob_finder *find);
