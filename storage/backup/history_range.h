/* An unbroken stretch of one store's history: snapshots, and the log from the first of them on. A data
 * directory holds one, and so does each point of a backup. This reads both alike, and a tail too, whose one
 * snapshot is only a moment and cannot be loaded. */
#pragma once

#include "storage/backup/backup_log.h"
#include "storage/log/tail_file.h"
#include "storage/recovery/source.h"
#include "storage/snapshot/blob_source.h"

/* A directory that holds a tail. It points into itself, so it must not move. */
struct tail_source {
    struct folder folder;
    struct tail_header header;
    struct snapshot start;
    struct snapshot_list snapshots;
};

/* It borrows what the folder does, and needs no closing. */
MUST_USE enum status tail_source_open(struct tail_source *tail, struct folder folder, struct error *error);

/* It borrows the source, the tail or the backup. */
struct history_range {
    const struct source *source; /* or else the tail, or else the next two */
    const struct tail_source *tail;
    const struct backup *backup;
    const struct backup_point *point;
    struct identity identity;
    uint64_t rewinds;
    uint64_t features;                     /* of its directory; 0 for a tail */
    const struct snapshot_list *snapshots; /* oldest first; never empty */
    /* It holds every write acknowledged up to this time. A directory's log may go past this LSN. */
    struct moment last;
};

/* The source holds every write that was acknowledged up to `complete_us`. */
struct history_range history_range_of_source(const struct source *source, int64_t complete_us);
struct history_range history_range_of_tail(const struct tail_source *tail, int64_t complete_us);
struct history_range history_range_of_point(const struct backup *backup, const struct backup_point *point);

struct moment history_range_first(const struct history_range *range);

/* The chunks of one of its snapshots. It borrows the range. */
struct blob_source history_range_blob_source(const struct history_range *range);

/* Delivers one of its snapshots, on all cores. */
MUST_USE enum status history_range_load(const struct history_range *range, const struct snapshot *snapshot,
                                        const struct store_consumer *consumer, struct error *error);

/* Take either batches or records from one. The places of a point's are a pack and an offset in it. */
struct history_range_reader {
    const struct history_range *range;
    struct log_reader log;
    struct tail_reader tail;
    struct point_reader point;
};

/* Reads the log after one of the range's snapshots, as storage/log/log_reader.h does. Close the
 * reader even after a failure. */
MUST_USE enum status history_range_reader_open(struct history_range_reader *reader,
                                               const struct history_range *range,
                                               const struct snapshot *after, struct error *error);
void history_range_reader_close(struct history_range_reader *reader);
MUST_USE enum status history_range_reader_next_batch(struct history_range_reader *reader, struct batch *batch,
                                                     struct error *error);
MUST_USE enum status history_range_reader_next(struct history_range_reader *reader, struct log_record *record,
                                               struct error *error);

/* As source_replay, for a moment that is not before the range. */
MUST_USE enum status history_range_replay(const struct history_range *range, struct moment until,
                                          const struct store_consumer *consumer, struct replay *replay,
                                          struct error *error);

/* The second half of that: the records after `replay->snapshot`. */
MUST_USE enum status history_range_replay_log(const struct history_range *range, struct moment until,
                                              const struct store_consumer *consumer, struct replay *replay,
                                              struct error *error);

/* Reads each snapshot and the whole log, and checks every checksum. `sound` is NULL, or a point of the same
 * backup that has passed: the chunks that it shares are not read again. `progress` is a consumer's. */
MUST_USE enum status history_range_verify(const struct history_range *range, const struct backup_point *sound,
                                          void (*progress)(void *context, const char *stage, uint64_t done,
                                                           uint64_t total),
                                          void *context, struct error *error);
