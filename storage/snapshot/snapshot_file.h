/* The snapshot file as its server keeps it: adding a snapshot, and collecting what history no longer
 * needs. Each call does its I/O on the calling thread, and all are for one thread at a time.
 *
 * A file that is damaged, or missing, is never written. The next snapshot goes into a new one, with
 * copies of the chunks that it shares, and that replaces it. */
#pragma once

#include "storage/snapshot/history.h"
#include "storage/snapshot/snapshot_reader.h"
#include "storage/snapshot/snapshot_writer.h"

struct snapshot_file_stats {
    uint64_t lsn;
    int64_t time_us;
    uint64_t size;
    uint64_t written_bytes;
    uint64_t space;        /* that the newest snapshot's chunks take in the file */
    uint64_t free_space;   /* the file's free pages, unless they were given back to the file system */
    bool keeps_free_space; /* the file system cannot take them back */
    struct history_stats history;
};

struct snapshot_file {
    const struct folder *folder;
    struct log_space *space;
    struct control control; /* for the identity and snapshot 0 */
    struct file pin;        /* the control file, which readers lock */
    uint64_t newest;        /* the snapshot in force */
    struct snapshot_file_stats stats;
    bool damaged;
    bool unsettled;        /* a commit failed, so the disk may differ from what reads show */
    bool has_waste;        /* to be given back to the file system */
    bool measured;         /* the figures of history cover the newest snapshot */
    int64_t told_reach_ms; /* for history_report */

    struct chunk_fact *facts; /* of the newest snapshot, then of the one being written */
    size_t fact_count;
    size_t fact_capacity;
    size_t shared_fact_count;

    /* While a snapshot is being written. */
    bool writing;
    bool replacing;
    size_t old_fact_count; /* of the chunks that went to the old file, in this snapshot or before */
    struct lmdb_index index;
    struct snapshot_writer writer;
    struct codec codec;
    struct buffer packed;
    uint64_t written_bytes;
};

/* What recovery found in the snapshot file. */
struct recovered_snapshots {
    const struct control *control;
    const struct lmdb_index *index;
    const struct snapshot_list *list;
    const struct snapshot *loaded;
    struct chunk_fact *facts;   /* of its chunks */
    const struct error *damage; /* why a newer one was not loaded, or NULL */
};

/* Takes over the facts, and makes the loaded snapshot durable. `next_number` is the
 * first that no snapshot has had. Close the snapshot file even after a failure. */
MUST_USE enum status snapshot_file_open(struct snapshot_file *snapshot_file, const struct folder *folder,
                                        struct log_space *space, struct recovered_snapshots found,
                                        uint64_t *next_number, struct error *error);
void snapshot_file_close(struct snapshot_file *snapshot_file);

/* Chunks come by increasing id. After a failure of either call, abandon the snapshot. */
MUST_USE enum status snapshot_file_put(struct snapshot_file *snapshot_file, uint64_t id, struct slice chunk,
                                       struct error *error);
/* Fills in the digest. The log must be durable up to the snapshot's LSN. */
MUST_USE enum status snapshot_file_publish(struct snapshot_file *snapshot_file, struct snapshot *snapshot,
                                           struct error *error);
/* What was already committed stays until the next collection. */
void snapshot_file_abandon(struct snapshot_file *snapshot_file);

/* Not while a snapshot is being written. STATUS_BUSY if a reader holds the history, and it is not
 * `pressed`; then all of it goes. */
MUST_USE enum status snapshot_file_collect(struct snapshot_file *snapshot_file,
                                           const struct store_settings *settings, int64_t now_us,
                                           bool pressed, struct error *error);

/* Not while a snapshot is being written. Verifies about `budget` bytes of the newest snapshot's chunks,
 * from `*next_id` on, which is 0 at the start of a pass. Returns whether the pass goes on.
 *
 * Every later snapshot shares a chunk unread, so history is no cure for one that rots. Memory is, as long
 * as the server runs. */
bool snapshot_file_scrub(struct snapshot_file *snapshot_file, uint64_t *next_id, uint64_t budget);
