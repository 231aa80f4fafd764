/* Reads verified blobs and whole generations from a surveyed snapshot file. */
#pragma once

#include "storage/snapshot/blob_source.h"
#include "storage/snapshot/lmdb_index.h"

/* STATUS_DAMAGED if it is missing or fails a check. The blob points into `bytes`. Safe on many threads. */
MUST_USE enum status snapshot_read_blob(const struct lmdb_index *lmdb_index, struct blob_key key,
                                        struct buffer *bytes, struct blob *blob, struct error *error);

/* It borrows the LMDB index. */
struct blob_source snapshot_shelf(const struct lmdb_index *lmdb_index);

/* Adds generation 0 and each one that has a manifest to an empty list. A damaged manifest is left out, and
 * noted in the LMDB index. */
MUST_USE enum status snapshot_read_generations(struct lmdb_index *lmdb_index, const struct control *control,
                                               struct generations *list, struct error *error);

/* What the next manifest must know of a chunk that it shares. */
struct chunk_fact {
    uint64_t id;
    uint64_t checksum;
    uint64_t size; /* as a blob */
};

/* Delivers a generation: the consumer's `begin`, `chunk` and `loaded`, on at most `thread_limit` threads.
 * Fills in one of `facts` for each chunk. */
MUST_USE enum status snapshot_load(struct blob_source shelf, const struct generation *generation,
                                   const struct store_consumer *consumer, unsigned thread_limit,
                                   struct chunk_fact *facts, struct error *error);
