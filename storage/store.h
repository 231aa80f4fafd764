/* A data directory, open for writing: its log, its snapshots and its history. Tools, which only read,
 * use storage/recovery/source.h instead. docs/format/files.md has the bytes and docs/recovery.md the cases.
 *
 * All calls are for one thread at a time, the data thread, and none waits for the disk unless it says so. */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"
#include "storage/common/consumer.h"
#include "storage/common/settings.h"
#include "storage/common/space.h"
#include "storage/io/disk.h"

struct store;

struct store_options {
    const char *directory;
    struct store_settings settings;
    struct slice first_root;   /* the root of snapshot 0, if the store has to be created */
    const struct clock *clock; /* NULL: the system's */
    struct disk *disk;         /* NULL: the system's */
    uint64_t seed;             /* 0: unpredictable */
    bool without_threads;      /* the caller drives the background work with store_step */
    size_t segment_size;       /* for tests: a fixed size, in whole blocks, at least two. 0: automatic */
    bool stays_rewindable;     /* no history is dropped before the first store_keep_rewindable */
    /* Optional. For a store without features, it is called with the consumer's context once all is delivered
     * and before any file is changed. `room` is what a snapshot could take. A failure is that of store_open.
     */
    enum status (*check_room)(void *context, uint64_t room, struct error *error);
};

/* Creates the store or recovers it. Either way `consumer` gets a snapshot and the records after it,
 * all of which are durable on return. STATUS_BUSY if another process has the directory. */
MUST_USE enum status store_open(const struct store_options *options, const struct store_consumer *consumer,
                                struct store **opened, struct error *error);

/* Waits until all that was appended is durable and the control file says so. For a clean stop. */
MUST_USE enum status store_sync(struct store *store, struct error *error);

/* base/features.h. A store of Venn 0.1.0 has none, and until it gets one it drops no history, even on a full
 * disk. */
uint64_t store_features(const struct store *store);
/* Waits until the control file has them, after which a release that lacks one refuses the store. */
MUST_USE enum status store_add_features(struct store *store, uint64_t features, struct error *error);

/* Reads the newest snapshot back from the disk, and waits for that. Damage makes the store want a snapshot.
 * It also happens in the background, a little at a time. Not while a snapshot is being taken. */
void store_scrub(struct store *store);

/* Writes nothing more: records that are not yet durable and a snapshot in progress may be lost. */
void store_close(struct store *store);

void store_configure(struct store *store, const struct store_settings *settings);

/* Readable when the durable LSN has moved, the snapshot queue has room again, a snapshot has ended,
 * a question about space is answered or the store has failed. */
int store_wakeup_fd(const struct store *store);

/* Call once a turn, before looking at what a wakeup may tell: clears it, with no system call if there
 * was none. A failure is final: nothing more may be acknowledged. */
MUST_USE enum status store_poll(struct store *store, struct error *error);

/* The log. */

/* Sets disk space aside for a record, or for part of one, and adds it to `*held`, which starts at 0 and is
 * the caller's own: any number may be open at once. It takes a few instructions. If the log has to grow
 * first, that begins in the background and the result is STATUS_BUSY: try again after the next wakeup.
 * STATUS_NO_SPACE if the disk has just proved full, STATUS_TOO_BIG if `*held` would pass STORE_RECORD_LIMIT.
 */
MUST_USE enum status store_reserve(struct store *store, size_t size, bool only_removes, uint64_t *held);
/* Whether that would be STATUS_BUSY. It sets nothing aside. */
bool store_reserve_must_wait(struct store *store, size_t size, bool only_removes);
/* For a caller that cannot try again, such as a script. Unless the disk is known to be full, it waits for the
 * log to grow. */
MUST_USE enum status store_reserve_at_once(struct store *store, size_t size, bool only_removes,
                                           uint64_t *held);
/* Gives back `*held` and zeroes it, after the record was appended or if there is none. */
void store_release(struct store *store, uint64_t *held);
/* Gives back what was added to `*held` since it was `before`, but for what `size` bytes of a record need. */
void store_release_unused(struct store *store, uint64_t before, size_t size, uint64_t *held);

/* Copies a record into the open batch and returns its LSN. A record larger than what was reserved for it
 * is still logged. On a full disk 2 KiB are left for such records, and more than that fails the store. */
uint64_t store_append(struct store *store, struct slice record);
/* The same, but takes over a large record's memory rather than copy it. Leaves `record` empty. */
uint64_t store_append_buffer(struct store *store, struct buffer *record);

/* Stamps the open batch with the time and hands it to the log thread. Call it before replies go out, even if
 * there is no batch: a write that comes after a refusal is then judged anew. */
void store_flush(struct store *store);

/* A caller with nothing else to do can save two thread hops by writing the batch itself. */

/* Whether there is an open batch, it is small, somebody waits for it and recent syncs were fast. */
bool store_write_is_quick(const struct store *store);
/* As store_flush, but wakes nobody: pass the LSN that it returns to store_write_log. */
MUST_USE uint64_t store_flush_quietly(struct store *store);
/* Returns once that LSN is durable or the store has failed; no wakeup may come for it. Unlike the other
 * calls, this one may run beside the data thread. */
void store_write_log(struct store *store, uint64_t lsn);

uint64_t store_last_lsn(const struct store *store);
uint64_t store_durable_lsn(const struct store *store);
/* Whether so much is waiting to be written that writers should pause until the next wakeup. */
bool store_log_is_behind(const struct store *store);

/* Disk space. The caller decides what it is for, as only it knows how much a snapshot would write. */

struct store_space store_space(struct store *store);
/* Whether `available` was measured for this turn, as it must be to refuse a write. If not, that begins in the
 * background, and a wakeup follows. */
bool store_space_is_fresh(struct store *store);
/* Whether the log is being grown or the disk measured, for one of the calls that say so. */
bool store_is_asking_for_space(const struct store *store);
/* Waits until that has ended. */
void store_await_space(struct store *store);
/* Looks at the file system again, and waits for that. */
void store_measure_space(struct store *store);
/* The most that chunks with so many raw bytes in all take in the snapshot file. */
uint64_t store_space_for_chunks(uint64_t raw_size, uint64_t count);
/* A count that grows by at least what each record adds to the log. */
uint64_t store_log_charges(const struct store *store);
/* What can be reserved for added data without taking more of the disk. */
uint64_t store_log_room(const struct store *store);

/* History, and space prepared for the log, take only a share of what is available beyond this. */
void store_keep_room(struct store *store, uint64_t size);
/* Gives up the surplus, in the background, even beside a reader. */
void store_press(struct store *store);

/* For replication. */

/* A replica's log has its primary's times. While it follows, its time stands still but for these calls, each
 * of which gives the time of the records that are appended next. */
void store_set_following(struct store *store, bool following);
void store_set_time(struct store *store, int64_t time_us);

/* Keeps what storage/rewind.h needs for this LSN and any later one, whatever the settings say of history: the
 * newest snapshot that is not after it, and the log since. Only a full disk takes them. UINT64_MAX keeps
 * nothing. It takes a few instructions. */
void store_keep_rewindable(struct store *store, uint64_t lsn);

/* It lasts as long as the store. */
struct log_tail *store_log_tail(struct store *store);
/* The control file's note, as it was when the store was opened. */
struct slice store_first_note(const struct store *store);
/* Both are durable within a second, or after store_sync. */
void store_set_note(struct store *store, struct slice note, uint64_t timeline);

/* Snapshots, one at a time: begin, put the new chunks, publish, and ask for the result until it has come. */

/* Cuts at the last LSN appended. */
void store_snapshot_begin(struct store *store);
/* Whether the queue is short. If not, this waits if it may, and otherwise a wakeup comes when it is. */
bool store_snapshot_has_room(struct store *store, bool wait);
/* Whether the queue is so long that writers should pause until the next wakeup. Nothing else bounds it. */
bool store_snapshot_is_behind(const struct store *store);
/* Takes over the chunk's memory, leaves it empty, and returns its id, which is above all earlier ones.
 * It never waits. After a failure chunks are dropped; the result tells. */
uint64_t store_snapshot_put(struct store *store, struct buffer *chunk);
/* The changes are from the last snapshot that was published or loaded. Both arguments are copied. */
void store_snapshot_publish(struct store *store, struct slice root, struct chunk_changes changes);
/* STATUS_BUSY until it has ended, unless `wait`. After a failure the last good snapshot stands and
 * this snapshot's chunks are gone. STATUS_DAMAGED says that the older chunks are gone too: the next
 * snapshot must use none of them. */
MUST_USE enum status store_snapshot_result(struct store *store, bool wait, struct error *error);
/* Whether a snapshot would help although little has changed: to replace a damaged file or an erased log, or
 * to let the log be trimmed on a full disk. It stays true after a failed one, so pause between tries. */
bool store_wants_snapshot(struct store *store);

/* Without threads. Calls that wait do the steps that they wait for themselves. */

enum store_thread {
    STORE_THREAD_LOG,      /* write and sync all that was flushed */
    STORE_THREAD_SNAPSHOT, /* take one chunk from the queue, or publish, or trim history */
    STORE_THREAD_UPKEEP,   /* answer a question about space, prepare a segment, update the control file */
};

/* Returns whether there was anything to do. */
bool store_step(struct store *store, enum store_thread thread);

struct store_stats {
    struct store_id id;
    uint64_t file_set;
    uint64_t timeline;
    uint64_t features;
    bool disk_full; /* writes are being refused */

    /* Since the store was opened. */
    uint64_t log_raw_bytes;
    uint64_t log_written_bytes;
    uint64_t syncs;
    uint64_t sync_total_us;
    uint64_t sync_last_us;
    uint64_t sync_max_us;

    uint64_t segments;
    uint64_t log_size; /* on disk, with the space prepared ahead */

    /* The newest snapshot. */
    uint64_t snapshot_lsn;
    int64_t snapshot_time_us;
    uint64_t snapshot_size;          /* of its chunks, compressed */
    uint64_t snapshot_written_bytes; /* what it added, if it was taken since the store was opened */
    uint64_t snapshot_count;

    /* The earliest point that can be restored, and what keeping it costs. */
    uint64_t history_lsn;
    int64_t history_time_us;
    uint64_t history_size;
};

void store_stats(struct store *store, struct store_stats *stats);
