/* A sequence of pages, each with a 64-bit key and a count of what it holds: a counted B+tree.
 *
 * It finds a page by key or by the rank of an entry in O(log pages), and takes O(pages) memory
 * however the keys are spread. A single page takes none. Keys never decrease along the sequence; they
 * may repeat, and an owner that goes by rank alone may leave them all 0. The page tree neither reads
 * nor owns the pages, and is rebuilt from them at start-up. All zeros is an empty page tree. */
#pragma once

#include "base/threads/job.h"
#include "heap/page.h"

enum {
    PAGE_TREE_MAX_HEIGHT = 8,
    PAGE_TREE_BATCH = 32
};

struct page_tree {
    uint64_t total; /* the sum of the counts */
    size_t page_count;

    /* The page tree's own. */
    void *root; /* at height 0, the only page */
    uint64_t only_key;
    unsigned height;
};

struct page_tree_item {
    uint64_t key;
    struct page *page;
    uint64_t count;
};

/* Stands on one page, and may be copied. Any insertion or removal makes every cursor stale. */
struct page_tree_cursor {
    uint64_t key;
    struct page *page;
    uint64_t count;

    /* The page tree's own: the path, from the leaf up. */
    struct page_tree_node *nodes[PAGE_TREE_MAX_HEIGHT];
    uint8_t slots[PAGE_TREE_MAX_HEIGHT];
};

/* A page and the keys that lead to it. */
struct page_tree_range {
    uint64_t key;
    uint64_t next_key; /* UINT64_MAX for the last page */
    struct page *page; /* NULL if the page tree is empty */
    uint64_t count;
};

/* Both find the last page whose key is at most `key`, or else the first page. The lookup is the faster,
 * for reading; the seek returns false if the page tree is empty. */
struct page_tree_range page_tree_lookup(const struct page_tree *tree, uint64_t key);
bool page_tree_seek(const struct page_tree *tree, uint64_t key, struct page_tree_cursor *cursor);

/* Looks up at most PAGE_TREE_BATCH keys, each in its page tree, in step, so that their cache misses overlap.
 */
void page_tree_lookup_batch(const struct page_tree *const *trees, const uint64_t *keys, size_t count,
                            struct page_tree_range *ranges);

/* False if the page tree is empty. */
bool page_tree_first(const struct page_tree *tree, struct page_tree_cursor *cursor);
bool page_tree_last(const struct page_tree *tree, struct page_tree_cursor *cursor);
/* False at the end, where the cursor stays. */
bool page_tree_next(const struct page_tree *tree, struct page_tree_cursor *cursor);
bool page_tree_previous(const struct page_tree *tree, struct page_tree_cursor *cursor);
/* The page after the cursor's if that is at hand, for prefetching; its `page` is NULL otherwise. */
struct page_tree_item page_tree_peek(const struct page_tree *tree, const struct page_tree_cursor *cursor);
/* The key of the page after the cursor's, or UINT64_MAX. */
uint64_t page_tree_next_key(const struct page_tree *tree, const struct page_tree_cursor *cursor);

/* Finds the page that holds the entry of a rank below `total`, and returns its rank in that page. */
uint64_t page_tree_select(const struct page_tree *tree, uint64_t rank, struct page_tree_cursor *cursor);

/* A change copies the nodes on its path that versions of the owner share. Other cursors may then stand on the
 * old nodes: they read the tree as it was, but their positions still serve for changes. */

/* Records where the cursor's page now lies and what it now counts. Cursors stay in place. */
void page_tree_update(struct page_tree *tree, struct page_owner owner, struct page_tree_cursor *cursor,
                      struct page *page, uint64_t count);
/* page_touch for the cursor's page, which it returns. */
static inline struct page *page_tree_touch(struct page_tree *tree, struct page_owner owner,
                                           struct page_tree_cursor *cursor)
{
    struct page *page = page_touch(owner.heap, cursor->page);
    if (page != cursor->page)
        page_tree_update(tree, owner, cursor, page, cursor->count);
    return page;
}

/* The key must keep the order. Cursors stay in place. */
void page_tree_set_key(struct page_tree *tree, struct page_owner owner, struct page_tree_cursor *cursor,
                       uint64_t key);

/* Puts an item after the last one whose key is at most its own. */
void page_tree_insert(struct page_tree *tree, struct page_owner owner, struct page_tree_item item);
/* These place an item by position; its key must keep the order. */
void page_tree_insert_after(struct page_tree *tree, struct page_owner owner,
                            const struct page_tree_cursor *cursor, struct page_tree_item item);
void page_tree_prepend(struct page_tree *tree, struct page_owner owner, struct page_tree_item item);
/* For filling a tree whose nodes no version shares. It fills them completely. */
void page_tree_append(struct page_tree *tree, struct page_tree_item item);
/* Forgets the cursor's page, which is the caller's to destroy. */
void page_tree_remove(struct page_tree *tree, struct page_owner owner, const struct page_tree_cursor *cursor);

/* Leaves an empty page tree, and the pages alone. No version may share it. */
void page_tree_clear(struct page_tree *tree, struct job *job);
/* Leaves an empty page tree, and destroys the pages. */
void page_tree_destroy(struct page_tree *tree, struct page_owner owner, struct job *job);
/* Fills an empty page tree with copies of the pages, made for `owner`. */
void page_tree_copy(struct page_tree *copy, const struct page_tree *tree, struct heap *heap, uint32_t owner,
                    struct job *job);

/* Bytes of memory, the pages included. */
size_t page_tree_footprint(const struct page_tree *tree);
/* The same from a sample of the pages, and with overflow pages of so many bytes. */
size_t page_tree_rough_footprint(const struct page_tree *tree, uint64_t overflow_bytes);
/* Returns what is broken, or NULL. */
const char *page_tree_check(const struct page_tree *tree);
