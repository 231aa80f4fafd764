/* Reads a running store's files for a replica: the newest snapshot's blobs and the durable log, as they
 * are stored and verified on the way. Every call but the unpinning waits for the disk, and is for one
 * thread at a time. Only a copy keeps history from being trimmed. */
#pragma once

#include "storage/log/log_tail.h"
#include "storage/recovery/source.h"

/* It points into itself, so it must not move. */
struct replica_reader {
    struct log_cursor cursor; /* what was shipped ends here */
    struct source source;     /* its log's extent stays when it is closed */
    size_t blobs_read;
    struct buffer blob;
};

/* `reader` must be zeros or have failed to begin. `disk` may be NULL, and it and `directory` are borrowed.
 * Unpin it even after a failure. Begins with the batch that holds the record after `lsn`; STATUS_NOT_FOUND if
 * that was trimmed. */
MUST_USE enum status replica_reader_begin_after(struct replica_reader *reader, struct disk *disk,
                                                const char *directory, uint64_t lsn, struct log_cursor end,
                                                struct error *error);
/* Begins with a copy of the newest snapshot. */
MUST_USE enum status replica_reader_begin_copy(struct replica_reader *reader, struct disk *disk,
                                               const char *directory, struct error *error);
/* Lets history be trimmed again after a copy; the log may still be read. It also frees everything. */
void replica_reader_unpin(struct replica_reader *reader);

/* The manifest, and then each chunk; it lasts until the next call. STATUS_NOT_FOUND ends the copy. */
MUST_USE enum status replica_reader_next_blob(struct replica_reader *reader, struct slice *blob,
                                              struct error *error);

/* Visits about `budget` bytes of batches from the cursor on, and none past `end`. */
MUST_USE enum status replica_reader_read_log(struct replica_reader *reader, struct log_cursor end,
                                             size_t budget, log_run_visitor *visit, void *context,
                                             struct error *error);
