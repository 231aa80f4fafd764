/* A full copy of another store, built in a data directory as its next file set while the present one goes on
 * serving. One rename of the control file puts it in force, so a crash leaves one or the other, whole.
 * Every call waits for the disk, and is for one thread at a time. */
#pragma once

#include "storage/common/names.h"
#include "storage/store_builder.h"

/* It points into itself, so it must not move. */
struct full_copy_writer {
    struct store_builder builder;
    struct snapshot snapshot; /* once its manifest has come */
    bool has_manifest;
    struct name aside; /* once it is in force: where the former file set goes, if that is set aside */
};

/* No I/O. `identity` has the other store's id, and the number after the present file set's. The rest is as
 * for store_builder_begin. */
void full_copy_begin(struct full_copy_writer *writer, struct disk *disk, const char *directory,
                     struct identity identity, uint64_t seed);
/* Leaves the files, for full_copy_tidy. */
void full_copy_close(struct full_copy_writer *writer);

/* Verifies and stores the manifest, and then each of its chunks in order. Call full_copy_rest before another
 * thread goes on. After a failure the writer may only be closed. */
MUST_USE enum status full_copy_take(struct full_copy_writer *writer, struct slice blob, struct error *error);
MUST_USE enum status full_copy_rest(struct full_copy_writer *writer, struct error *error);
/* Checks that the copy is whole, and makes it durable. */
MUST_USE enum status full_copy_finish(struct full_copy_writer *writer, struct error *error);

/* With the store closed. If `set_aside`, the present file set becomes a data directory of its own, named
 * in `aside`, instead of being removed. */
MUST_USE enum status full_copy_put_in_force(struct full_copy_writer *writer, struct slice note,
                                            bool set_aside, struct error *error);
/* The same for a writer that has taken nothing: it makes a new store with this root. The present file set is
 * removed. It needs no free space beyond the reserve file. */
MUST_USE enum status full_copy_put_empty_in_force(struct full_copy_writer *writer, struct slice root,
                                                  struct slice note, struct error *error);

/* For the holder of the directory, while no copy is being built: removes the files of other file sets than
 * `in_force`, or moves them to where they were set aside. What fails is left for the next call. `disk` may be
 * NULL. */
void full_copy_tidy(struct disk *disk, const char *directory, uint64_t in_force);
