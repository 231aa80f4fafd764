/* Our own reading of an LMDB file, which trusts none of it.
 *
 * LMDB has no checksums and follows whatever a page says, so a damaged file can kill it or make it
 * overwrite live data. Opening an index checks every page of both trees, the free list included, and notes
 * where each blob lies. All reading goes by an index, with no map and no lock file. LMDB itself is given only
 * a file that an index has found sound, and storage/snapshot/checked_tree.h sees to it that it still is. */
#pragma once

#include "storage/snapshot/blob.h"
#include "storage/snapshot/lmdb_pages.h"

enum {
    PIECE_KEY_SIZE = 13
};

/* A blob is stored as pieces that each fill one overflow page, under keys that sort by kind, id and
 * piece. Those pages stay where they are until the blob is deleted. */
void piece_key_encode(struct blob_key key, uint32_t piece, uint8_t *bytes);

struct blob_key piece_key_blob(struct slice piece_key);
/* For qsort and bsearch, on any struct that begins with a blob's key. */
int blob_key_compare(const void *left, const void *right);

/* A checksum that is even and never 0. */
uint32_t lmdb_page_sum(struct slice page);

struct stored_blob {
    struct blob_key key;
    size_t first_piece; /* in `piece_pages` */
    uint32_t piece_count;
};

struct lmdb_index {
    struct file file; /* closed if there is none */
    uint64_t file_size;
    size_t page_size;
    uint64_t page_count; /* in use or free */

    struct stored_blob *blobs; /* in key order */
    size_t blob_count;
    size_t blob_capacity;
    uint64_t *piece_pages;
    size_t piece_count;
    size_t piece_capacity;

    uint8_t *page_uses; /* an enum page_use for each */
    uint64_t free_page_count;

    /* What was checked. */
    uint8_t meta_bytes[LMDB_META_PAGES][LMDB_META_SIZE];
    struct lmdb_meta meta; /* the newer */
    uint32_t *page_sums;   /* for each page: its lmdb_page_sum, or 0 if it is free or a piece of a blob */
    uint64_t summed_page_count;

    /* What lies below a bad page is left out, and the rest can still be read. */
    bool damaged;
    struct error damage; /* the first */
};

enum page_use {
    PAGE_USE_UNSEEN,
    PAGE_USE_LIVE,
    PAGE_USE_FREE,
};

/* A missing file is an empty one, and damage is no failure. Beside a running server it finds the blobs
 * of one committed state, but may miss free pages. Close the index even after a failure. */
MUST_USE enum status lmdb_index_open(struct lmdb_index *index, const struct folder *folder, const char *name,
                                     struct error *error);
void lmdb_index_close(struct lmdb_index *index);

/* Adds the next piece in key order, and returns its blob. */
const struct stored_blob *lmdb_index_add_piece(struct lmdb_index *index, struct blob_key key, uint64_t page);

/* NULL if it is absent. */
const struct stored_blob *lmdb_index_find(const struct lmdb_index *index, struct blob_key key);
uint64_t lmdb_index_offset(const struct lmdb_index *index, const struct stored_blob *blob);

/* Replaces what `bytes` holds with the blob's pieces, padding included. STATUS_DAMAGED if one of its pages
 * cannot be read or has a wrong header, which LMDB would trust in a delete. Safe on many threads at once. */
MUST_USE enum status lmdb_index_read(const struct lmdb_index *index, const struct stored_blob *blob,
                                     struct buffer *bytes, struct error *error);
