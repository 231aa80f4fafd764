/* Our own reading of an LMDB file, which trusts none of it.
 *
 * LMDB has no checksums and follows whatever a page says, so a damaged file can kill it or make it
 * overwrite live data. Opening an index checks every page of both its trees, the free list included, and
 * notes where each blob lies. All reading goes by an index, with no map and no lock file; LMDB itself is
 * given only a file that an index has just found sound. */
#pragma once

#include "storage/snapshot/blob.h"
#include "storage/snapshot/lmdb_pages.h"

enum {
    PIECE_KEY_SIZE = 13
};

/* A blob is stored as pieces that each fill one overflow page, under keys that sort by kind, id and
 * piece. Those pages stay where they are until the blob is deleted. */
void piece_key_encode(struct blob_key key, uint32_t piece, uint8_t *bytes);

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

/* NULL if it is absent. */
const struct stored_blob *lmdb_index_find(const struct lmdb_index *index, struct blob_key key);
uint64_t lmdb_index_offset(const struct lmdb_index *index, const struct stored_blob *blob);

/* Replaces what `bytes` holds with the blob's pieces, padding included. STATUS_DAMAGED if one of its pages
 * cannot be read or has a wrong header, which LMDB would trust in a delete. Safe on many threads at once. */
MUST_USE enum status lmdb_index_read(const struct lmdb_index *index, const struct stored_blob *blob,
                                     struct buffer *bytes, struct error *error);
