/* Group commit: the data thread gathers records, and the log thread writes and syncs all that has been
 * flushed while the sync before was in flight. store.h describes the calls that it passes on. */
#pragma once

#include "base/threads/background.h"
#include "storage/io/store_signal.h"
#include "storage/log/log_writer.h"
#include "storage/log/space_thread.h"

/* What one or more flushes handed over. */
struct pending_write {
    enum pending_write_kind {
        PENDING_WRITE_RUN,
        PENDING_WRITE_ONE_RECORD,
        PENDING_WRITE_MARK
    } kind;
    struct buffer bytes;
    uint64_t charge;
    int64_t time_us;
    int64_t first_time_us;
};

struct pending_writes {
    struct pending_write *items;
    size_t count;
    size_t capacity;
};

/* Where the log stood after some record. */
struct wal_mark {
    struct log_place place;
    uint64_t length; /* from the snapshot that the store was opened with */
};

struct wal_stats {
    uint64_t raw_bytes;
    uint64_t written_bytes;
    uint64_t syncs;
    uint64_t sync_total_us;
    uint64_t sync_last_us;
    uint64_t sync_max_us;
};

enum {
    WAL_RECYCLED_BUFFERS = 4
};

struct wal {
    /* Set by the owner before wal_open. */
    struct log_space *space;
    struct space_thread *space_thread;
    struct control_writer *control;
    struct store_signal *signal;
    struct background_thread *upkeep; /* woken when a spare was used */
    const struct clock *clock;

    /* The data thread's. */
    struct buffer open;
    uint64_t open_charge;
    uint64_t charged; /* all records so far, and what is held */
    uint64_t last_lsn;
    int64_t last_time_us;
    bool following;           /* so the clock is not asked */
    uint64_t replayed_length; /* fixed once it is open */

    /* Whoever has set `writing`. */
    struct log_writer writer;
    struct pending_writes in_hand;

    struct background_thread thread;
    _Atomic uint64_t durable_lsn;
    _Atomic uint64_t length;  /* as in a mark, of what is durable */
    _Atomic uint64_t backlog; /* the charges of what was flushed and is not durable */
    atomic_uint fast_syncs;   /* in a row */
    atomic_bool relaxed;      /* nobody waits for a sync */

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t written;
    struct pending_writes queue;
    struct buffer recycled[WAL_RECYCLED_BUFFERS];
    size_t recycled_count;
    bool has_large_buffers;
    bool writing;
    bool urgent;
    bool failed;
    bool mark_pending;
    struct wal_mark mark;
    int64_t synced_ns;
    struct wal_stats stats;
};

/* Goes on after the log that recovery read from `start` to `end`. The rest of `wal` must be zeros. Close it
 * even after a failure. */
MUST_USE enum status wal_open(struct wal *wal, const struct identity *identity, struct log_place start,
                              const struct log_end *end, int64_t last_time_us, uint64_t seed,
                              struct error *error);
MUST_USE enum status wal_start(struct wal *wal, struct error *error);
void wal_close(struct wal *wal);

/* What store_reserve would say. */
MUST_USE enum status wal_find_room(struct wal *wal, size_t size, bool only_removes, uint64_t held);
MUST_USE enum status wal_reserve(struct wal *wal, size_t size, bool only_removes, uint64_t *held);
void wal_release(struct wal *wal, uint64_t kept, uint64_t *held);
uint64_t wal_append(struct wal *wal, struct slice record);
uint64_t wal_append_buffer(struct wal *wal, struct buffer *record);
void wal_set_time(struct wal *wal, int64_t time_us);
void wal_flush(struct wal *wal);
bool wal_write_is_quick(const struct wal *wal);
uint64_t wal_flush_quietly(struct wal *wal);
bool wal_is_behind(const struct wal *wal);

/* Flushes, and asks where the log stands after the last record. Returns a time that is not before that
 * record's and not after the next one's. Wait for one mark before making another. */
int64_t wal_mark(struct wal *wal);

/* These are for any thread. Those that wait do the writing themselves if there is no log thread. */

/* Writes what is queued, if anything. */
bool wal_write(struct wal *wal);
void wal_write_through(struct wal *wal, uint64_t lsn);
MUST_USE enum status wal_wait(struct wal *wal, uint64_t lsn, struct error *error);
/* Waits until the log is durable up to the mark. */
MUST_USE enum status wal_wait_for_mark(struct wal *wal, struct wal_mark *mark, struct error *error);
struct wal_stats wal_stats(struct wal *wal);
