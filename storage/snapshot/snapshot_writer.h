/* Puts blobs into an LMDB file and deletes them, in transactions of a bounded size. For one thread. The
 * file must be new, or have a checked tree that has just verified what the writer will touch. After a failure
 * the writer may only be closed. */
#pragma once

#include "storage/snapshot/checked_tree.h"

/* Bounds a transaction's memory, and how long the log's sync can queue behind its writes. */
#define SNAPSHOT_TRANSACTION_SIZE (2 * MIB)

/* All zeros is a closed one. */
struct snapshot_writer {
    const struct folder *folder;
    char *path;
    struct checked_tree *tree; /* if its owner sets one, that follows each commit */
    struct MDB_env *environment;
    struct MDB_txn *transaction;
    unsigned database;
    size_t piece_size;
    size_t pieces; /* put or deleted in this transaction */
};

/* STATUS_INVALID if the LMDB that this process has loaded writes files that an index cannot read. */
MUST_USE enum status snapshot_writer_check_library(struct error *error);

/* The most that `count` blobs take in a file, if they have `size` bytes in all. */
uint64_t snapshot_writer_space_for(uint64_t size, uint64_t count);

/* Whether `ulimit -v` leaves room to write to a file of that size without taking any from the data. */
bool snapshot_writer_can_map(uint64_t file_size);

/* Creates the file if it is missing; the caller syncs the folder. Close the writer even after a failure. */
MUST_USE enum status snapshot_writer_open(struct snapshot_writer *writer, const struct folder *folder,
                                          const char *name, struct error *error);
/* Drops what was not committed. */
void snapshot_writer_close(struct snapshot_writer *writer);

/* Both may commit along the way, but never in the middle of a manifest. */
MUST_USE enum status snapshot_writer_put(struct snapshot_writer *writer, const struct blob *blob,
                                         struct error *error);
/* Only after lmdb_index_read has accepted its pages. */
MUST_USE enum status snapshot_writer_delete(struct snapshot_writer *writer, const struct stored_blob *blob,
                                            struct error *error);
/* Makes everything so far durable. */
MUST_USE enum status snapshot_writer_commit(struct snapshot_writer *writer, struct error *error);
