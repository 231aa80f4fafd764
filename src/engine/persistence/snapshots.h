/* Decides when to take a snapshot, and feeds the heap's changed pages to the store in slices.
 * Inside the engine only. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"
#include "heap/heap_snapshot.h"

struct engine;

enum snapshot_stage {
    SNAPSHOT_NONE,
    SNAPSHOT_PREPARING, /* before the cut */
    SNAPSHOT_COPYING,
    SNAPSHOT_PUBLISHING,
};

enum {
    REPLAY_UNITS_A_MS = 100 * 1000 /* the units are job_spend's */
};

/* The log after a snapshot. */
struct backlog {
    uint64_t records;
    uint64_t replay_cost;
};

struct snapshots {
    enum snapshot_stage stage;
    bool requested;         /* a cut that is yet to come was asked for */
    bool awaits_jobs;       /* for its cut, so no job that writes may start */
    uint64_t cut_lsn;       /* a replica's log was cut here, and the data is yet to get there; else 0 */
    struct backlog backlog; /* since the last good snapshot */
    struct backlog covered; /* the part of that which the running one replaces */
    struct compaction compaction;
    struct buffer root; /* as it was at the cut */
    int64_t started_ns;
    int64_t ended_ns;
    int64_t duration_ms;
    int64_t succeeded_ms; /* by the wall clock */
    uint64_t ended;
    unsigned waited_for_garbage;
    bool has_collected; /* the dictionary's garbage, while it waited */
    bool failed;
    struct error error;
};

/* On a replica, after each record that was applied from the queue. */
void snapshots_note_applied(struct engine *engine);

/* Works for about that long, if there is work. Returns how many milliseconds may pass until the next call. */
int64_t snapshots_work(struct engine *engine, int64_t share_ns);

/* Ends the running snapshot, if any, waiting for the disk. One that has not made its cut is dropped. */
void snapshots_finish(struct engine *engine);
/* Takes a whole snapshot, waiting for the disk. While the engine is being opened, `stage` may name it for
 * reports of progress. */
MUST_USE enum status snapshots_take(struct engine *engine, const char *stage, struct error *error);
/* Before memory is lost: takes a snapshot if anything has changed, or if the last one has rotted. One that
 * fails says so in the server's log. */
void snapshots_take_last(struct engine *engine);
