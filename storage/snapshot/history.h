/* Which snapshots to keep, so that any moment of the last while can be restored. No disk I/O. */
#pragma once

#include "storage/common/settings.h"
#include "storage/log/log_space.h"
#include "storage/snapshot/lmdb_index.h"

/* A manifest, or a chunk that the newest snapshot does not use. A chunk that one snapshot drops never returns
 * in a later one, so those that use a blob have the numbers from `first` to `last`. */
struct history_blob {
    struct blob_key key;
    uint64_t first;
    uint64_t last;
    uint64_t space; /* in the file; 0 for a manifest */
};

/* What a snapshot file holds beside the newest snapshot's chunks. All zeros is an empty one. */
struct snapshot_history {
    struct snapshot_list list; /* without their roots and chunks */
    struct history_blob *blobs;
    size_t blob_count;
    size_t blob_capacity;
};

/* Replaces the history by that of a file which was just read. Snapshots after `newest` are garbage: one whose
 * commit was reported as failed may be there all the same. */
void history_take_stock(struct snapshot_history *history, const struct lmdb_index *index,
                        const struct snapshot_list *list, uint64_t newest);
void history_free(struct snapshot_history *history);

/* For a new snapshot: first each chunk that it does not share, then itself. */
void history_add_chunk(struct snapshot_history *history, uint64_t id, uint64_t space);
void history_add_snapshot(struct snapshot_history *history, const struct snapshot *snapshot);

/* Removes the blobs that no snapshot of the list uses, and returns them in key order, which has the manifests
 * first. They last until the next call on the history. */
const struct history_blob *history_take_garbage(struct snapshot_history *history, size_t *count);

struct history_stats {
    uint64_t snapshot_count;
    uint64_t lsn; /* of the oldest */
    int64_t time_us;
    uint64_t size;  /* what dropping all but the newest would free */
    int64_t due_us; /* when the oldest is no longer needed */
    /* Not 0 if the oldest is kept for a rewind, whatever its age and cost, until that LSN is as high as this.
     */
    uint64_t held_until_lsn;
};

/* Why history reaches less far back than its setting asks. */
enum history_limit {
    HISTORY_UNLIMITED,
    HISTORY_LIMITED_BY_SIZE,
    HISTORY_LIMITED_BY_DISK,
};

/* Both drop snapshots from the list, never the last. */

/* Those whose log is gone. */
void history_drop_unreachable(struct snapshot_history *history, struct log_space *space);
/* What stays takes no more than the slack that it leaves on the disk, and nothing if `pressed`. But unless
 * `pressed`, the newest that is not after `rewindable_lsn` stays. Returns what made it drop one that the
 * settings' time would have kept. */
enum history_limit history_choose(struct snapshot_history *history, const struct store_settings *settings,
                                  int64_t now_us, bool pressed, uint64_t rewindable_lsn,
                                  struct log_space *space);

struct history_stats history_measure(const struct snapshot_history *history,
                                     const struct store_settings *settings, uint64_t rewindable_lsn,
                                     struct log_space *space);

/* Tells the operator when history falls short of its setting, when it has halved again, and when it has
 * recovered. `*told_ms` is the reach that was told last, and -1 while there is no shortfall. */
void history_report(const struct history_stats *stats, enum history_limit limit,
                    const struct store_settings *settings, int64_t now_us, int64_t *told_ms);
