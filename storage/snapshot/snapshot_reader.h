/* Reads verified blobs and whole generations from a surveyed snapshot file. */
#pragma once

#include "storage/snapshot/blob_source.h"
#include "storage/snapshot/lmdb_index.h"

/* STATUS_DAMAGED if it is missing or fails a check. The blob points into `bytes`. Safe on many threads. */
MUST_USE enum status snapshot_read_blob(const struct survey *survey, struct blob_key key,
                                        struct buffer *bytes, struct blob *blob, struct error *error);

/* It borrows the survey. */
struct blob_shelf snapshot_shelf(const struct survey *survey);

/* Adds generation 0 and each one that has a manifest to an empty list. A damaged manifest is left out, and
 * noted in the survey. */
MUST_USE enum status snapshot_read_generations(struct survey *survey, const struct control *control,
                                               struct generations *list, struct error *error);

/* What the next manifest must know of a chunk that it shares. */
struct chunk_fact {
    uint64_t id;
    uint64_t checksum;
    uint64_t size; /* as a blob */
};

/* Delivers a generation: the consumer's `begin`, `chunk` and `loaded`, on at most `thread_limit` threads.
 * Fills in one of `facts` for each chunk. */
MUST_USE enum status snapshot_load(struct blob_shelf shelf, const struct generation *generation,
                                   const struct store_consumer *consumer, unsigned thread_limit,
                                   struct chunk_fact *facts, struct error *error);
