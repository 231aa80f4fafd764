/* The snapshot thread: a bounded queue in front of the snapshot file, and the timing of collections and
 * scrubbing. store.h describes the calls that it passes on. */
#pragma once

#include "storage/common/space.h"
#include "storage/log/wal.h"
#include "storage/snapshot/snapshot_file.h"

struct queued_chunk {
    struct queued_chunk *next;
    uint64_t id;
    struct buffer bytes;
};

enum snapshot_phase {
    SNAPSHOT_NONE,
    SNAPSHOT_FILLING,
    SNAPSHOT_PUBLISHING,
    SNAPSHOT_ENDED,
};

struct snapshotter {
    struct wal *wal; /* which also leads to the signal, the clock, the control file and the log's space */
    struct background_thread thread;

    /* The data thread's. */
    uint64_t next_number;
    uint64_t next_chunk_id;

    /* The data thread's until the phase is SNAPSHOT_PUBLISHING. Its chunks are the lines of its changes. */
    struct snapshot snapshot;

    /* The snapshot thread's; the outcome is the data thread's in SNAPSHOT_ENDED. */
    struct snapshot_file file;
    enum status outcome;
    struct error error;
    uint64_t covered_length; /* of the log, up to the newest snapshot */
    bool has_work;
    bool collection_failed;
    int64_t retry_us;
    int64_t scrubbed_us;    /* when the last step was taken */
    uint64_t next_scrub_id; /* 0 between passes */

    atomic_bool has_begun; /* a snapshot, which scrubbing makes way for */
    atomic_bool is_behind;
    atomic_bool damaged;
    _Atomic uint64_t newest_lsn;

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t progressed;
    enum snapshot_phase phase;
    struct queued_chunk *first;
    struct queued_chunk *last;
    size_t queued_bytes;
    bool wants_room;
    bool must_collect;
    bool collecting;
    bool squeezed;       /* nothing more can be given up before the next snapshot */
    uint64_t taken_size; /* the raw chunks that have left the queue in this snapshot */
    uint64_t shown_covered_length;
    bool must_scrub;
    struct store_settings settings;
    struct snapshot_file_stats stats;
};

/* `snapshotter` must be zeros. Close it even after a failure. */
MUST_USE enum status snapshotter_open(struct snapshotter *snapshotter, struct wal *wal,
                                      struct recovered_snapshots found, struct error *error);
MUST_USE enum status snapshotter_start(struct snapshotter *snapshotter, struct error *error);
/* While the log thread still runs. */
void snapshotter_close(struct snapshotter *snapshotter);

void snapshotter_configure(struct snapshotter *snapshotter, const struct store_settings *settings);
/* From now on the history of a store that had no features may shrink. */
void snapshotter_release_history(struct snapshotter *snapshotter);
void snapshotter_begin(struct snapshotter *snapshotter);
bool snapshotter_has_room(struct snapshotter *snapshotter, bool wait);
uint64_t snapshotter_put(struct snapshotter *snapshotter, struct buffer *chunk);
void snapshotter_publish(struct snapshotter *snapshotter, struct slice root, struct chunk_changes changes);
MUST_USE enum status snapshotter_result(struct snapshotter *snapshotter, bool wait, struct error *error);
void snapshotter_scrub(struct snapshotter *snapshotter);
struct snapshot_file_stats snapshotter_stats(struct snapshotter *snapshotter);
struct store_space snapshotter_space(struct snapshotter *snapshotter);

/* Returns whether there was anything to do. */
bool snapshotter_step(struct snapshotter *snapshotter);
