/* A store, open: the keyspace in memory, its log and its snapshots. All calls are for the data thread.
 * Reading and changing go through engine/transaction.h. */
#pragma once

#include "base/clock.h"
#include "engine/events.h"
#include "engine/transaction.h"

struct disk;
struct store;

/* They may be changed at any time, with engine_configure. */
struct engine_settings {
    struct encoding_limits limits;
    int64_t snapshot_interval_ms; /* 0: none by the clock */
    int64_t history_ms;           /* 0: no history */
    uint64_t history_max_size;
    bool sync_every_second; /* replies do not wait for the disk */
    int64_t worker_count;   /* 0: one for each core that the process may use */
};

struct engine_settings engine_default_settings(void);

struct engine_options {
    const char *directory;
    struct engine_settings settings;
    const struct clock *clock; /* NULL: the system's */
    struct disk *disk;         /* NULL: the system's */
    uint64_t seed;             /* 0: unpredictable */
    bool without_threads; /* for simulations, as in storage/store.h. The seed then decides where jobs pause */
    size_t segment_size;  /* likewise */
    bool stays_rewindable; /* no history is dropped before the first engine_set_confirmed_lsn */
    /* Optional; called often while the store is loaded, on the calling thread. */
    void (*progress)(void *context, const char *stage, uint64_t done, uint64_t total);
    void *progress_context;
};

/* Creates the store, or recovers it. Until it returns nobody else has the engine, so it may run on
 * another thread than the one that goes on to use it. */
MUST_USE enum status engine_open(const struct engine_options *options, struct engine **opened,
                                 struct error *error);

/* Makes the log durable and, if asked, takes a last snapshot. Only engine_destroy may follow. */
MUST_USE enum status engine_stop(struct engine *engine, bool snapshot, struct error *error);
void engine_destroy(struct engine *engine);

void engine_configure(struct engine *engine, const struct engine_settings *settings);
struct store *engine_store(struct engine *engine);

void engine_listen(struct engine *engine, struct engine_listener listener);

/* The event loop's side. */

/* Readable when the store's threads have news: engine_work takes it. */
int engine_wakeup_fd(const struct engine *engine);
/* Readable when workers have news, until the next clear. */
int engine_worker_fd(const struct engine *engine);
void engine_clear_worker_fd(struct engine *engine);
/* Hands the records committed so far to the log. Call once a turn, before sleeping. */
void engine_flush_log(struct engine *engine);
/* Gives jobs, expiry, freeing and snapshots their shares of a turn in which clients were served for
 * `served_ns`. Cheap when there is nothing to do. Sets how long the caller may sleep, unless the engine is
 * busy by then. A failure is final: nothing more may be acknowledged, and the process exits. */
MUST_USE enum status engine_work(struct engine *engine, int64_t served_ns, int64_t *sleep_ms,
                                 struct error *error);
bool engine_is_busy(const struct engine *engine);
/* The share of a turn for one kind of background work. */
int64_t engine_share_ns(const struct engine *engine);

/* While it is paused, reads and the sweep log no expiry, and what has expired is masked. The caller keeps new
 * writes away, and the log stands still once there are no writers. */
void engine_set_paused(struct engine *engine, bool paused);
/* While they are held, heavy commands that may write wait to begin. */
void engine_hold_heavy_writers(struct engine *engine, bool holds);
/* Between transactions: whether work that was admitted may still log a record. */
bool engine_has_writers(const struct engine *engine);

uint64_t engine_last_lsn(const struct engine *engine);
/* Replies that wait for this LSN or less may be sent. */
uint64_t engine_durable_lsn(const struct engine *engine);

/* Asks for a snapshot of all that was committed so far. It has ended, well or not, once
 * `snapshots_ended` in the figures reaches the number returned. */
uint64_t engine_request_snapshot(struct engine *engine);

/* One lookup that a pipeline is about to make. */
struct lookup_hint {
    struct slice key;
    struct slice member;
    double score; /* of a sorted set: one to add, or where a range starts */
    bool has_member;
    bool has_score;
};

/* Starts loading what the lookups will touch. Changes nothing. */
void engine_prefetch(struct engine *engine, unsigned database, const struct lookup_hint *hints, size_t count);
/* For a request whose words were copied: lookups of the copies use what was prefetched for the originals. */
void engine_prefetch_follow(struct engine *engine, const struct slice *words, const struct slice *copies,
                            size_t count);

struct engine_stats {
    struct {
        uint64_t keys;
        uint64_t keys_with_deadline;
        int64_t mean_deadline_ms; /* of those keys, or 0 */
    } databases[DATABASE_COUNT];
    uint64_t expired_keys;
    uint64_t expired_members;
    uint64_t masking_moves; /* of expired members, into the side table and out of it */
    uint64_t values_to_free;
    uint64_t dictionary_members;
    uint64_t dictionary_size;
    uint64_t records_since_snapshot;
    uint64_t snapshots_ended;
    uint64_t snapshot_lsn;
    int64_t snapshot_duration_ms;
    bool snapshot_running;      /* or asked for */
    const char *snapshot_error; /* NULL if the last one went well */
    uint64_t replay_ms;         /* an estimate, for the log after the last good snapshot */
    bool disk_full;             /* writes are refused to leave room for a snapshot */
    uint64_t data_size;      /* of the pages, but for those of a running snapshot that are not yet copied */
    uint64_t data_disk_size; /* an estimate of what those take in a snapshot */
    uint64_t disk_free_size;
    uint64_t disk_kept_size; /* of that */
    uint64_t disk_waits;     /* times that writers were made to wait for a snapshot or for space */
};

void engine_stats(const struct engine *engine, struct engine_stats *stats);
/* Of the last good snapshot, by the wall clock, or 0. */
int64_t engine_snapshot_time_ms(const struct engine *engine);
