/* A sequence of pages, each with a 64-bit key and a count of what it holds: a counted B+tree.
 *
 * It finds a page by key or by the rank of an entry in O(log pages), and takes O(pages) memory
 * however the keys are spread. A single page takes none. Keys never decrease along the sequence; they
 * may repeat, and an owner that goes by rank alone may leave them all 0. The directory neither reads
 * nor owns the pages, and is rebuilt from them at start-up. All zeros is an empty directory. */
#pragma once

#include "base/job.h"
#include "heap/page.h"

enum {
    DIRECTORY_MAX_HEIGHT = 8,
    DIRECTORY_BATCH = 32
};

struct directory {
    uint64_t total; /* the sum of the counts */
    size_t page_count;

    /* The directory's own. */
    void *root; /* at height 0, the only page */
    uint64_t only_key;
    unsigned height;
};

struct directory_item {
    uint64_t key;
    struct page *page;
    uint64_t count;
};

/* Stands on one page, and may be copied. Any insertion or removal makes every cursor stale. */
struct directory_cursor {
    uint64_t key;
    struct page *page;
    uint64_t count;

    /* The directory's own: the path, from the leaf up. */
    struct directory_node *nodes[DIRECTORY_MAX_HEIGHT];
    uint8_t slots[DIRECTORY_MAX_HEIGHT];
};

/* A page and the keys that lead to it. */
struct directory_range {
    uint64_t key;
    uint64_t next_key; /* UINT64_MAX for the last page */
    struct page *page; /* NULL if the directory is empty */
    uint64_t count;
};

/* Both find the last page whose key is at most `key`, or else the first page. The lookup is the faster,
 * for reading; the seek returns false if the directory is empty. */
struct directory_range directory_lookup(const struct directory *directory, uint64_t key);
bool directory_seek(const struct directory *directory, uint64_t key, struct directory_cursor *cursor);

/* Looks up at most DIRECTORY_BATCH keys, each in its directory, in step, so that their cache misses overlap.
 */
void directory_lookup_batch(const struct directory *const *directories, const uint64_t *keys, size_t count,
                            struct directory_range *ranges);

/* False if the directory is empty. */
bool directory_first(const struct directory *directory, struct directory_cursor *cursor);
bool directory_last(const struct directory *directory, struct directory_cursor *cursor);
/* False at the end, where the cursor stays. */
bool directory_next(const struct directory *directory, struct directory_cursor *cursor);
bool directory_previous(const struct directory *directory, struct directory_cursor *cursor);
/* The page after the cursor's if that is at hand, for prefetching; its `page` is NULL otherwise. */
struct directory_item directory_peek(const struct directory *directory,
                                     const struct directory_cursor *cursor);
/* The key of the page after the cursor's, or UINT64_MAX. */
uint64_t directory_next_key(const struct directory *directory, const struct directory_cursor *cursor);

/* Finds the page that holds the entry of a rank below `total`, and returns its rank in that page. */
uint64_t directory_select(const struct directory *directory, uint64_t rank, struct directory_cursor *cursor);

/* Records where the cursor's page now lies and what it now counts. Cursors stay in place. */
void directory_update(struct directory *directory, struct directory_cursor *cursor, struct page *page,
                      uint64_t count);
/* The key must keep the order. Cursors stay in place. */
void directory_set_key(struct directory *directory, struct directory_cursor *cursor, uint64_t key);

/* Puts an item after the last one whose key is at most its own. */
void directory_insert(struct directory *directory, struct directory_item item);
/* These place an item by position; its key must keep the order. Appending fills nodes completely. */
void directory_insert_after(struct directory *directory, const struct directory_cursor *cursor,
                            struct directory_item item);
void directory_prepend(struct directory *directory, struct directory_item item);
void directory_append(struct directory *directory, struct directory_item item);
/* Forgets the cursor's page, which is the caller's to destroy. */
void directory_remove(struct directory *directory, const struct directory_cursor *cursor);

/* Leaves an empty directory, and the pages alone. */
void directory_clear(struct directory *directory, struct job *job);
/* Leaves an empty directory, and destroys the pages. */
void directory_destroy(struct directory *directory, struct heap *heap, struct job *job);
/* Fills an empty directory with copies of the pages, made for `owner`. */
void directory_copy(struct directory *copy, const struct directory *directory, struct heap *heap,
                    uint32_t owner, struct job *job);

/* Bytes of memory, the pages included. */
size_t directory_footprint(const struct directory *directory);
/* Returns what is broken, or NULL. */
const char *directory_check(const struct directory *directory);
