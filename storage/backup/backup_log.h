/* Reads the log of a backup's point, as storage/log/log_reader.h reads that of a directory. */
#pragma once

#include "storage/backup/backup.h"

struct point_reader {
    const struct backup *backup;
    const struct backup_point *point;
    uint64_t after_lsn;
    uint64_t last_lsn;
    size_t next_run;
    struct log_place place; /* of the run: its pack, and its offset */
    struct buffer stored;
    struct buffer raw;
    struct reader run;
    struct unpacker unpacker;
};

/* It gives what follows `lsn`, which is that of one of the point's snapshots. */
struct point_reader point_reader_of(const struct backup *backup, const struct backup_point *point,
                                    uint64_t lsn);
void point_reader_close(struct point_reader *reader);

/* Both return STATUS_NOT_FOUND at the end. What they give lasts until the next call. */
MUST_USE enum status point_reader_next_batch(struct point_reader *reader, struct batch *batch,
                                             struct error *error);
MUST_USE enum status point_reader_next(struct point_reader *reader, struct log_record *record,
                                       struct error *error);
