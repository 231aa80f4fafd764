/* The trees of a snapshot file that its server has checked once, and has followed since.
 *
 * It keeps a checksum of each of their pages. So whatever LMDB is about to read can be verified first, at a
 * cost that does not depend on the rest, and the tree on the disk serves as the server's index of the blobs.
 *
 * LMDB never changes a page in place, which makes a commit cheap to follow: a page that is known is
 * unchanged, with all below it. The pages that the commit has replaced are still there, and are verified once
 * more. So even damage that arises while LMDB is at work is found before the next commit builds on it.
 *
 * A call returns STATUS_DAMAGED if the file is not as it was left, or a page of it cannot be read. After any
 * failure the tree may only be freed. */
#pragma once

#include "storage/snapshot/lmdb_index.h"

/* All zeros is a tree that is not known. */
struct checked_tree {
    /* With the checksums and the meta pages. Of the blobs it lists only the one that was found last. */
    struct lmdb_index index;
    size_t sum_capacity;
    uint64_t hole_count; /* at least so many of the free pages take no space on the disk */
};

/* Takes the checksums from an index that is not damaged. */
void checked_tree_adopt(struct checked_tree *tree, struct lmdb_index *index);
void checked_tree_free(struct checked_tree *tree);
bool checked_tree_is_known(const struct checked_tree *tree);
uint64_t checked_tree_free_pages(const struct checked_tree *tree);

/* Opens the file that has the name now, and verifies its size, its meta pages and its free list. The calls
 * below need it open. */
MUST_USE enum status checked_tree_open(struct checked_tree *tree, const struct folder *folder,
                                       const char *name, struct error *error);
void checked_tree_close(struct checked_tree *tree);

#define BLOB_KEY_LAST ((struct blob_key){BLOB_CHUNK, UINT64_MAX})

/* Verifies the pages that lead to these keys and all between, whether they have blobs or not. Those are what
 * LMDB reads to put them. */
MUST_USE enum status checked_tree_verify(struct checked_tree *tree, struct blob_key first,
                                         struct blob_key last, struct error *error);
/* Makes `index` list that blob, if the file has it. With `to_delete` it also verifies the neighbouring pages,
 * which LMDB merges with those that it empties. */
MUST_USE enum status checked_tree_find(struct checked_tree *tree, struct blob_key key, bool to_delete,
                                       struct error *error);

/* After each commit. */
MUST_USE enum status checked_tree_follow(struct checked_tree *tree, struct error *error);
