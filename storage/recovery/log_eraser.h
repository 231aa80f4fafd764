/* Makes room on a disk that the log has filled so far that the snapshot which would replace it does not fit.
 *
 * Values and changes that later records overwrite are replaced by zeros, which compress to nothing, one
 * segment at a time. Every record stays, so after any crash the log still leads to the same data. The moments
 * on the way there are no longer true, and readers refuse them. */
#pragma once

#include "storage/recovery/source.h"

/* Bytes of a record that do not matter to the data at the end of the log. */
struct erasure {
    uint64_t lsn;
    uint32_t offset;
    uint32_t size;
};

/* All zeros is an empty list. Its owner frees `items`. */
struct erasures {
    struct erasure *items;
    size_t count;
    size_t capacity;
};

/* `bytes` lie within the record. */
void erasures_add(struct erasures *list, const struct log_record *record, struct slice bytes);

/* For the holder of the directory, with the store closed. The erasures are after the source's newest
 * snapshot, and get sorted. It stops once `wanted` bytes are free, and returns STATUS_NO_SPACE, with
 * nothing changed, if it could not get there. */
MUST_USE enum status log_erase(const struct source *source, struct erasures *erasures, uint64_t wanted,
                               struct error *error);
