/* A store with a model beside it. A record's bytes follow from its LSN and a chunk's from its mask, so
 * whatever a store delivers can be checked in full. */
#pragma once

#include "base/time_units.h"
#include "storage/recovery/source.h"
#include "storage/store.h"
#include "tests/support/test.h"

enum {
    RIG_CHUNK_LIMIT = 256,
    RIG_SEGMENT_SIZE = 16 * 1024,
};

struct rig_clock {
    struct clock clock;
    _Atomic int64_t now_us;
};

/* What a consumer was given. */
struct delivery {
    unsigned loads;
    uint64_t snapshot;
    uint64_t snapshot_lsn;
    uint64_t last_lsn;
    int64_t last_time_us;
    struct log_place last_place;
    size_t last_size;
    struct chunk_use chunks[RIG_CHUNK_LIMIT];
    size_t chunk_count;
    atomic_size_t chunks_seen;
};

struct store_consumer rig_consumer(struct delivery *delivery);

struct rig {
    struct store_options options; /* may be changed while the store is closed */
    struct rig_clock clock;
    struct disk disk; /* skips its syncs: no power is cut here */
    struct store *store;
    struct delivery delivery; /* its chunks go on as the model of the newest snapshot */
    struct error error;
    uint64_t chunks_made;
};

/* With no threads, small segments and an hour of history. The store is not opened yet. */
void rig_prepare(struct rig *rig);
enum status rig_try_open(struct rig *rig);
void rig_open(struct rig *rig);
/* As a killed process would. */
void rig_close(struct rig *rig);
/* Closes the store if it is open, opens it, and checks that it reaches exactly this LSN. */
void rig_expect_recovery(struct rig *rig, uint64_t last_lsn);
/* Checks that it is refused as damaged, with the way out and this text, and that no file was changed. */
void rig_expect_refusal(struct rig *rig, const char *text);

/* In a turn of its own, and waiting for the log to grow. */
enum status rig_reserve(struct rig *rig, size_t size, bool only_removes, uint64_t *held);
/* Reserves and appends one record. */
enum status rig_append(struct rig *rig, size_t size, bool only_removes);
/* Makes records durable, each in a batch of its own. */
void rig_write(struct rig *rig, size_t count, size_t size);
void rig_commit(struct rig *rig);
/* Publishes the newest snapshot's chunks, less the first `dropped`, and `added` new ones. */
enum status rig_try_snapshot(struct rig *rig, size_t dropped, size_t added, size_t chunk_size);
void rig_snapshot(struct rig *rig, size_t dropped, size_t added);
/* Does all background work. */
void rig_settle(struct rig *rig);
void rig_pass_time(struct rig *rig, int64_t duration_ms);
struct store_stats rig_stats(struct rig *rig);

/* The files. Texts last until the program ends. */
const char *rig_path(const struct rig *rig, const char *name);
const char *rig_segment(const struct rig *rig, uint64_t number);
const char *rig_snapshots(const struct rig *rig);
size_t rig_count_files(const struct rig *rig, const char *pattern);
/* Of all names and contents. */
uint64_t rig_digest(const struct rig *rig);
/* Where a record's batch lies, while the store has its whole history. */
struct log_place rig_place_of(const struct rig *rig, uint64_t lsn);
/* Where a blob begins in the snapshot file. */
uint64_t rig_offset_of(const struct rig *rig, struct blob_key key);

void overwrite(const char *path, uint64_t offset, struct slice bytes);
void replace_content(const char *path, struct slice bytes);
void flip_bit(const char *path, uint64_t offset, unsigned bit);
void zero_range(const char *path, uint64_t offset, size_t size);
