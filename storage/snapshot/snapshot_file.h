/* The snapshot file as its server keeps it, and adding a snapshot to it. Each call does its I/O on the
 * calling thread, and all are for one thread at a time.
 *
 * The whole file is checked when the store is opened, and again only if a write to it has failed or it was
 * replaced. In between, the server's knowledge of its trees and its history is kept up with each change.
 *
 * A file that is damaged, or missing, is never written. The next snapshot goes into a new one, with copies of
 * the chunks that it shares, and that replaces it. */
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
    bool unsettled;                  /* a commit failed, so the disk may differ from what reads show */
    bool has_waste;                  /* to be given back to the file system */
    bool measured;                   /* the figures of history cover the newest snapshot */
    int64_t told_reach_ms;           /* for history_report */
    _Atomic uint64_t rewindable_lsn; /* for history_choose; any thread may set it */
    atomic_bool keeps_history;       /* all of it, until a store of Venn 0.1.0 is converted */

    struct checked_tree tree;
    struct snapshot_history history; /* valid while the tree is known */

    struct chunk_fact *facts; /* of the newest snapshot, then of the one being written */
    size_t fact_count;
    size_t fact_capacity;
    size_t shared_fact_count;

    /* Room for a manifest. It is kept, as fresh memory for a large one would cost more than a small
     * snapshot's writes. */
    struct chunk_use *lines;
    size_t line_capacity;
    struct buffer manifest;

    /* While a snapshot is being written. */
    bool writing;
    bool replacing;
    size_t old_fact_count;       /* of the chunks that went to the old file, in this snapshot or before */
    struct lmdb_index old_index; /* of the file that is being replaced */
    struct snapshot_writer writer;
    struct codec codec;
    struct buffer packed;
    uint64_t written_bytes;
};

/* What recovery found in the snapshot file. */
struct recovered_snapshots {
    const struct control *control;
    struct lmdb_index *index;
    const struct snapshot_list *list;
    const struct snapshot *loaded;
    struct chunk_fact *facts;   /* of its chunks */
    const struct error *damage; /* why a newer one was not loaded, or NULL */
};

/* Takes over the facts and the index's checksums, and makes the loaded snapshot durable. `next_number` is the
 * first that no snapshot has had. Close the snapshot file even after a failure. */
MUST_USE enum status snapshot_file_open(struct snapshot_file *snapshots, const struct folder *folder,
                                        struct log_space *space, struct recovered_snapshots found,
                                        uint64_t *next_number, struct error *error);
void snapshot_file_close(struct snapshot_file *snapshots);

/* Chunks come by increasing id. After a failure of either call, abandon the snapshot. */
MUST_USE enum status snapshot_file_put(struct snapshot_file *snapshots, uint64_t id, struct slice chunk,
                                       struct error *error);
/* The snapshot's chunks are the lines of a struct chunk_changes, and get sorted. The log must be durable up
 * to the snapshot's LSN. */
MUST_USE enum status snapshot_file_publish(struct snapshot_file *snapshots, struct snapshot *snapshot,
                                           struct error *error);
/* Takes the same, and tells how much of the newest snapshot's `stats.size` it would keep. */
uint64_t snapshot_file_shared_size(const struct snapshot_file *snapshots, struct snapshot *snapshot);
/* What was already committed stays until the next collection. */
void snapshot_file_abandon(struct snapshot_file *snapshots, enum status failure, const struct error *error);
