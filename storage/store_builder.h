/* The files of a store that begins with data: a snapshot file that holds one snapshot, and an empty log. The
 * caller then creates the control file, which makes them a store. A call that can fail waits for the disk.
 *
 * Such a log begins with segment 2. So the store has no snapshot 0, and neither a rewind nor healing can
 * arrive at an empty state that never was. */
#pragma once

#include "storage/snapshot/snapshot_writer.h"

/* It points into itself, so it must not move. */
struct store_builder {
    struct folder folder;
    struct identity identity;
    uint64_t salt; /* of the first segment */
    struct snapshot_writer writer;
    size_t chunk_count; /* that were put */
    uint64_t digest;    /* the sum of their checksums */
};

/* `disk` and `directory` are borrowed. A NULL disk is the system's, and a seed of 0 is unpredictable. */
void store_builder_begin(struct store_builder *builder, struct disk *disk, const char *directory,
                         struct identity identity, uint64_t seed);
/* Leaves the files. It may be called more than once. */
void store_builder_close(struct store_builder *builder);

/* Begins the snapshot file, in the place of any that an earlier try has left. */
MUST_USE enum status store_builder_open(struct store_builder *builder, struct error *error);
/* By increasing id. */
MUST_USE enum status store_builder_put(struct store_builder *builder, const struct blob *chunk,
                                       struct error *error);

/* Gives the snapshot its place in the log, and writes its manifest and a first segment with `log_room` bytes
 * for records. Snapshot 0 needs no snapshot file, and its log begins with segment 1. */
MUST_USE enum status store_builder_finish(struct store_builder *builder, struct snapshot *snapshot,
                                          size_t log_room, struct error *error);
/* The control file for those files. */
struct control store_builder_control(const struct store_builder *builder, const struct snapshot *snapshot);
