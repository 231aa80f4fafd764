/* Reads the log from a place to its end, across segments, and tells a torn tail from damage. It changes
 * nothing, and may run beside a server that is writing. Take either batches or records from one reader. */
#pragma once

#include "storage/log/segment.h"

/* What there is to read. */
struct log_extent {
    const struct folder *folder;
    struct identity identity;
    uint64_t last_segment; /* 0 if there is none */
    uint64_t durable_lsn;  /* a log that ends before this record is damaged */
    uint64_t rewinds;      /* the control file's count, which the last segment has and none exceeds */
    /* A log with erased values gives the right data only at its end. To other readers it is damaged. */
    bool takes_erased;
};

/* Where a log ends. */
struct log_end {
    struct segment_header header; /* of the last segment; all zeros if there is none */
    uint64_t offset;
    uint64_t torn_end;         /* above `offset` if a torn tail follows */
    uint64_t unvouched_offset; /* from here to `offset`, nothing proves that the bytes were synced */
    uint64_t last_lsn;
};

struct log_reader {
    struct log_extent extent;
    struct segment_reader segment;
    struct segment_reader successor; /* closed in the last segment */
    struct unpacker unpacker;
    struct log_end end; /* so far; final once a read has returned STATUS_NOT_FOUND */
};

/* `place` is that of a snapshot or of a batch that begins a record, and `lsn` the record before it.
 * Close the reader even after a failure. */
MUST_USE enum status log_reader_open(struct log_reader *reader, const struct log_extent *extent,
                                     struct log_place place, uint64_t lsn, struct error *error);
void log_reader_close(struct log_reader *reader);

/* Both return STATUS_NOT_FOUND at the end and STATUS_DAMAGED for a bad batch that was once durable. What
 * they give lasts until the next call. */
MUST_USE enum status log_reader_next_batch(struct log_reader *reader, struct batch *batch,
                                           struct error *error);
MUST_USE enum status log_reader_next(struct log_reader *reader, struct log_record *record,
                                     struct error *error);
