/* The snapshot file as its server keeps it: adding a generation, and collecting what history no longer
 * needs. Each call does its I/O on the calling thread, and all are for one thread at a time.
 *
 * A file that is damaged, or missing, is never written. The next generation goes into a new one, with
 * copies of the chunks that it shares, and that replaces it. */
#pragma once

#include "storage/recovery/source.h"
#include "storage/snapshot/history.h"
#include "storage/snapshot/snapshot_writer.h"

struct snapshot_file_stats {
    uint64_t lsn;
    int64_t time_us;
    uint64_t size;
    uint64_t written_bytes;
    uint64_t space;        /* that the newest generation's chunks take in the file */
    uint64_t free_space;   /* the file's free pages, unless they were given back to the file system */
    bool keeps_free_space; /* the file system cannot take them back */
    struct history_stats history;
};

struct snapshot_file {
    const struct folder *folder;
    struct log_space *space;
    struct control control; /* for the identity and generation 0 */
    struct file pin;        /* the control file, which readers lock */
    uint64_t newest;        /* the generation in force */
    struct snapshot_file_stats stats;
    bool damaged;
    bool unsettled;        /* a commit failed, so the disk may differ from what reads show */
    bool has_waste;        /* to be given back to the file system */
    bool measured;         /* the figures of history cover the newest generation */
    int64_t told_reach_ms; /* for history_report */

    struct chunk_fact *facts; /* of the newest generation, then of the one being written */
    size_t fact_count;
    size_t fact_capacity;
    size_t shared_fact_count;

    /* While a generation is being written. */
    bool writing;
    bool replacing;
    size_t old_fact_count; /* of the chunks that went to the old file, in this generation or before */
    struct lmdb_index lmdb_index;
    struct snapshot_writer writer;
    struct codec codec;
    struct buffer packed;
    uint64_t written_bytes;
};

/* Takes over the replay's facts, and makes the generation that it loaded durable. `next_number` is the
 * first that no generation has had. Close the snapshot file even after a failure. */
MUST_USE enum status snapshot_file_open(struct snapshot_file *snapshot_file, const struct folder *folder,
                                        struct log_space *space, const struct source *source,
                                        struct replay *replay, uint64_t *next_number, struct error *error);
void snapshot_file_close(struct snapshot_file *snapshot_file);

/* Chunks come by increasing id. After a failure of either call, abandon the generation. */
MUST_USE enum status snapshot_file_put(struct snapshot_file *snapshot_file, uint64_t id, struct slice chunk,
                                       struct error *error);
/* Fills in the digest. The log must be durable up to the generation's LSN. */
MUST_USE enum status snapshot_file_publish(struct snapshot_file *snapshot_file, struct generation *generation,
                                           struct error *error);
/* What was already committed stays until the next collection. */
void snapshot_file_abandon(struct snapshot_file *snapshot_file);

/* Not while a generation is being written. STATUS_BUSY if a reader holds the history, and it is not
 * `pressed`; then all of it goes. */
MUST_USE enum status snapshot_file_collect(struct snapshot_file *snapshot_file,
                                           const struct store_settings *settings, int64_t now_us,
                                           bool pressed, struct error *error);

/* Not while a generation is being written. Verifies about `budget` bytes of the newest generation's chunks,
 * from `*next_id` on, which is 0 at the start of a pass. Returns whether the pass goes on.
 *
 * Every later generation shares a chunk unread, so history is no cure for one that rots. Memory is, as long
 * as the server runs. */
bool snapshot_file_scrub(struct snapshot_file *snapshot_file, uint64_t *next_id, uint64_t budget);
