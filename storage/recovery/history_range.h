/* An unbroken stretch of one store's history: generations, and the log from the first of them on. A data
 * directory holds one, and so does each point of a backup. This reads both alike. */
#pragma once

#include "storage/backup/backup_log.h"
#include "storage/recovery/source.h"
#include "storage/snapshot/blob_source.h"

/* It borrows the source or the backup. */
struct span {
    const struct source *source; /* or else the next two */
    const struct backup *backup;
    const struct backup_point *point;
    struct identity identity;
    const struct generations *generations; /* oldest first; never empty */
    /* It holds every write acknowledged up to this time. A directory's log may go past this LSN. */
    struct moment last;
};

/* The source holds every write that was acknowledged up to `complete_us`. */
struct span span_of_source(const struct source *source, int64_t complete_us);
struct span span_of_point(const struct backup *backup, const struct backup_point *point);

struct moment span_first(const struct span *span);

/* The chunks of one of its generations. It borrows the span. */
struct blob_shelf span_shelf(const struct span *span);

/* Delivers one of its generations, on all cores. */
MUST_USE enum status span_load(const struct span *span, const struct generation *generation,
                               const struct store_consumer *consumer, struct error *error);

/* Take either batches or records from one. The places of a point's are a pack and an offset in it. */
struct span_reader {
    const struct span *span;
    struct log_reader log;
    struct point_reader point;
};

/* Reads the log after one of the span's generations, as storage/log/log_reader.h does. Close the reader even
 * after a failure. */
MUST_USE enum status span_reader_open(struct span_reader *reader, const struct span *span,
                                      const struct generation *after, struct error *error);
void span_reader_close(struct span_reader *reader);
MUST_USE enum status span_reader_next_batch(struct span_reader *reader, struct batch *batch,
                                            struct error *error);
MUST_USE enum status span_reader_next(struct span_reader *reader, struct log_record *record,
                                      struct error *error);

/* As source_replay, for a moment that is not before the span. */
MUST_USE enum status span_replay(const struct span *span, struct moment until,
                                 const struct store_consumer *consumer, struct replay *replay,
                                 struct error *error);

/* Reads each generation and the whole log, and checks every checksum. `sound` is NULL, or a point of the same
 * backup that has passed: the chunks that it shares are not read again. `progress` is a consumer's. */
MUST_USE enum status span_verify(const struct span *span, const struct backup_point *sound,
                                 void (*progress)(void *context, const char *stage, uint64_t done,
                                                  uint64_t total),
                                 void *context, struct error *error);
