/* An unbroken stretch of one store's history: snapshots, and the log from the first of them on. A data
 * directory holds one, and so does each point of a backup. This reads both alike. */
#pragma once

#include "storage/backup/backup_log.h"
#include "storage/recovery/source.h"
#include "storage/snapshot/blob_source.h"

/* It borrows the source or the backup. */
struct history_range {
    const struct source *source; /* or else the next two */
    const struct backup *backup;
    const struct backup_point *point;
    struct identity identity;
    const struct snapshot_list *snapshots; /* oldest first; never empty */
    /* It holds every write acknowledged up to this time. A directory's log may go past this LSN. */
    struct moment last;
};

/* The source holds every write that was acknowledged up to `complete_us`. */
struct history_range history_range_of_source(const struct source *source, int64_t complete_us);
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

/* Reads each snapshot and the whole log, and checks every checksum. `sound` is NULL, or a point of the same
 * backup that has passed: the chunks that it shares are not read again. `progress` is a consumer's. */
MUST_USE enum status history_range_verify(const struct history_range *range, const struct backup_point *sound,
                                          void (*progress)(void *context, const char *stage, uint64_t done,
                                                           uint64_t total),
                                          void *context, struct error *error);
