/* Takes a store back to an earlier record, and sets the records after it aside as a tail. The work follows
 * the log since the last snapshot that stays, and not the data. docs/format/files.md has the steps. */
#pragma once

#include "storage/common/names.h"
#include "storage/io/disk.h"

struct rewind {
    struct disk *disk; /* NULL: the system's */
    const char *directory;
    uint64_t lsn;      /* the last record that stays */
    struct slice note; /* for the control file */

    /* Results. */
    struct name aside; /* the tail's directory; empty if the log ended with `lsn` */
    uint64_t last_lsn; /* where the log ended */
};

/* For a store that is closed. It waits for the disk, but for no reader: one that it disturbs fails.
 *
 * STATUS_NOT_FOUND, with nothing changed, if no sound snapshot and log reach `lsn`. After any other failure,
 * or a crash, the store opens either with all its records and the old note, or rewound with the new one. */
MUST_USE enum status store_rewind(struct rewind *rewind, struct error *error);
