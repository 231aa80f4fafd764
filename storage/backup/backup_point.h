/* What one run of a backup saved: a range of history, as the places of its blobs in the backup's
 * packs. Points share blobs, but none needs another's file. No I/O; docs/format/backups.md has the bytes. */
#pragma once

#include "storage/log/batch.h"
#include "storage/snapshot/blob.h"

/* Kinds that only a backup holds. */
#define BLOB_LOG_RUN ((enum blob_kind)3) /* its id is the LSN of its first batch */
#define BLOB_POINT ((enum blob_kind)4)   /* its id is the point's number */

/* A blob in a pack. It begins with the id, for chunk_id_compare. */
struct packed_blob {
    uint64_t id;
    uint64_t checksum;
    uint64_t pack;
    uint64_t offset;
    uint64_t size;
};

/* By id, which only runs of the log may repeat. All zeros is an empty list. */
struct packed_blobs {
    struct packed_blob *items;
    size_t count;
    size_t capacity;
};

void packed_blobs_add(struct packed_blobs *list, struct packed_blob blob);
/* NULL if it is absent. */
const struct packed_blob *packed_blobs_find(const struct packed_blobs *list, uint64_t id);

/* All zeros is an empty one. */
struct backup_point {
    uint64_t number;
    uint64_t line; /* points of one line agree on what each LSN means */
    struct identity identity;
    uint64_t rewinds; /* of its store, as in the control file */
    bool continues;   /* it begins with the newest snapshot of the point before */
    uint64_t last_lsn;
    int64_t time_us;      /* it holds every write acknowledged up to then */
    uint64_t fingerprint; /* of the batch that ends with `last_lsn`; 0 if that was never seen */
    struct snapshot_list snapshots;
    struct packed_blobs chunks;
    struct packed_blobs log;
};

void backup_point_encode(const struct backup_point *point, struct buffer *raw);
/* STATUS_DAMAGED if it is malformed. Free the point even after a failure. */
MUST_USE enum status backup_point_decode(struct slice raw, struct backup_point *point, struct error *error);
void backup_point_free(struct backup_point *point);

/* Adds a copy of the snapshot, but not its chunks. */
void backup_point_add_snapshot(struct backup_point *point, const struct snapshot *snapshot);
/* Drops all snapshots but that one, and the chunks and the log that only they needed. */
void backup_point_narrow(struct backup_point *point, size_t index);
/* The index of the first run that a restore from that snapshot needs; the count of runs if it needs none.
 */
size_t backup_point_first_run(const struct backup_point *point, const struct snapshot *snapshot);
/* The index of the run from which to read for the records after `lsn`. */
size_t backup_point_seek(const struct backup_point *point, uint64_t lsn);
/* Of the blobs that it uses, shared or not. */
uint64_t backup_point_size(const struct backup_point *point);

/* A run of the log is batches, one after another. */
void log_run_append(struct buffer *run, const struct batch *batch);
/* False if it is malformed. `batch->stored` points into the run. */
MUST_USE bool log_run_next(struct reader *run, struct batch *batch);
