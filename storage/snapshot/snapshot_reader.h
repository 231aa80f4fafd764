/* Reads verified blobs and whole snapshots from an indexed snapshot file. */
#pragma once

#include "storage/snapshot/blob_source.h"
#include "storage/snapshot/lmdb_index.h"

/* STATUS_DAMAGED if it is missing or fails a check. The blob points into `bytes`. Safe on many threads. */
MUST_USE enum status snapshot_read_blob(const struct lmdb_index *index, struct blob_key key,
                                        struct buffer *bytes, struct blob *blob, struct error *error);

/* It borrows the index. */
struct blob_source snapshot_blob_source(const struct lmdb_index *index);

/* Adds snapshot 0 and each one that has a manifest to an empty list. A damaged manifest is left out, and
 * noted in the index. */
MUST_USE enum status snapshot_read_list(struct lmdb_index *index, const struct control *control,
                                        struct snapshot_list *list, struct error *error);

/* What the next manifest must know of a chunk that it shares. */
struct chunk_fact {
    uint64_t id;
    uint64_t live_mask;
    uint64_t checksum;
    uint64_t size; /* as a blob */
};

/* Delivers a snapshot: the consumer's `begin`, `chunk` and `loaded`, on at most `thread_limit` threads.
 * Fills in one of `facts` for each chunk. */
MUST_USE enum status snapshot_load(struct blob_source blobs, const struct snapshot *snapshot,
                                   const struct store_consumer *consumer, unsigned thread_limit,
                                   struct chunk_fact *facts, struct error *error);
