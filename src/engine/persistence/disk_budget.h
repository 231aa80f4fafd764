/* Keeps the log bounded, and room on the disk for the next snapshot. Inside the engine only.
 *
 * The *slack* is the free space less what the changed pages will take in a snapshot, and less a floor that
 * deletes and compaction work in. As it shrinks, four things happen in turn: snapshots come early, history is
 * given up, writers wait, and writes that add data are refused. Writers wait only for slack that a snapshot
 * or the end of history can bring, so every wait ends. */
#pragma once

#include "heap/heap_snapshot.h"

struct engine;

enum write_kind {
    WRITE_ADDS,
    WRITE_REMOVES,
    WRITE_REPLICATED, /* may go further than on its primary, so that equal disks keep in step */
};

/* Sizes are on the disk, unless they are called raw. */
struct disk_budget {
    /* Until the changed pages and the log's charges add up to this, no write needs a closer look. */
    uint64_t watermark;

    int64_t available;
    int64_t floor;
    int64_t slack;
    int64_t surplus;   /* what giving up history would add */
    int64_t unwritten; /* of the running snapshot */
    int64_t gain;      /* what a snapshot would add */
    /* The slack with both. While they are on their way it cannot be measured, and is a hopeful guess. */
    int64_t outlook;
    double space_per_raw_byte;
    uint64_t stored_raw_size; /* of the newest snapshot's chunks */

    bool collecting;
    bool wants_snapshot;
    bool full; /* a write was refused, and not for its size alone */

    bool has_waiters;
    int64_t awaited_slack;
    uint64_t waits;
    /* A transaction cannot wait once it has begun. So writers wait for room for the most that one has added
     * of late beyond its request. */
    int64_t largest_growth;

    /* Of the data since the last snapshot. Deleting does not bring the next one forward, as the deleted data
     * may be too large for history, and could then no longer be brought back. */
    uint64_t peak_raw_size;
    /* From when the log has reached its limit until a snapshot has ended; else 0. */
    uint64_t log_when_due;
    uint64_t log_limit;
    bool log_is_ahead; /* of that snapshot */

    /* The last snapshot that was started. */
    uint64_t started_lsn;
    int64_t started_gain;
    struct heap_sizes cut;
};

/* Takes stock, and tells the store what to keep and what to give up. Call it once a turn. */
void disk_budget_update(struct engine *engine);

/* `size` is what the write reserves in the log. After a true, `has_waiters` tells when to ask again.
 */
bool disk_budget_must_wait(struct engine *engine, size_t size, enum write_kind kind);
/* By the figures of that call. */
bool disk_budget_would_refuse(const struct engine *engine, size_t size, enum write_kind kind);
/* Whether a write is so far from any limit that it neither waits nor is refused. */
bool disk_budget_is_plainly_safe(const struct engine *engine, size_t size);
/* Also for writes that cannot wait, such as a script's. Before it first refuses one of those, it waits for a
 * fresh look at the disk. */
bool disk_budget_admits(struct engine *engine, size_t size, enum write_kind kind);
/* The same for a command that has found that it will add `size` bytes of pages. */
bool disk_budget_admits_growth(struct engine *engine, uint64_t size);
/* A transaction has taken that much more than its request showed. */
void disk_budget_note_growth(struct engine *engine, uint64_t size);

/* How many bytes of pages may be made dirty in order to free others. */
size_t disk_budget_spare_raw_size(const struct engine *engine);

/* A snapshot's steps. The first returns how far it should compact. */
struct compaction disk_budget_note_start(struct engine *engine);
void disk_budget_note_cut(struct engine *engine);
void disk_budget_note_end(struct engine *engine, bool stored);
