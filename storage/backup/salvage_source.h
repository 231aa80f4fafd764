/* What is left of a damaged data directory or backup, for salvage. Unlike recovery, it goes on past damage,
 * so what it gives may have gaps; but all of it has passed its checksum. It changes nothing. */
#pragma once

#include "storage/backup/history_range.h"

struct salvage_source_segment {
    uint64_t file_number;
    bool has_header;
    struct segment_header header; /* without one, the number in the name and what lies where the salt did */
};

/* It points into itself, so it must not move. */
struct salvage_source {
    struct source directory; /* of a directory, as far as it could be filled in */
    struct salvage_source_segment *segments;
    size_t segment_count;
    struct backup backup;
    /* For its snapshots and history_range_blob_source only. Snapshot 0 is among them, and may have no root.
     */
    struct history_range range;
    bool end_is_known; /* whether anything still says how far the log must reach */
    bool was_erased;   /* so the log is exact only if nothing of it is lost */
};

/* `disk` may be NULL; it and `directory` are borrowed. Of a backup it takes the newest point whose file is
 * sound. Close it even after a failure. */
MUST_USE enum status salvage_source_open(struct salvage_source *salvage, struct disk *disk,
                                         const char *directory, struct error *error);
void salvage_source_close(struct salvage_source *salvage);

/* The record lasts for the call. */
typedef void salvage_source_visitor(void *context, const struct log_record *record);

/* Visits the whole records that are left, by increasing LSN. Returns the highest LSN that is known to have
 * been written, whether it is left or not. */
uint64_t salvage_source_visit_log(const struct salvage_source *salvage, salvage_source_visitor *visit,
                                  void *context);
