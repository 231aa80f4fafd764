/* A full copy of another store, built in a data directory as its next edition while the present one goes on
 * serving. One rename of the control file puts it in force, so a crash leaves one or the other, whole.
 * Every call waits for the disk, and is for one thread at a time. */
#pragma once

#include "storage/io/names.h"
#include "storage/snapshot/snapshot_writer.h"

/* It points into itself, so it must not move. */
struct edition {
    struct disk disk;
    struct folder folder;
    struct identity identity;
    struct snapshot_writer writer;
    struct generation generation; /* once its manifest has come */
    bool has_manifest;
    size_t chunks_taken;
    uint64_t digest;
};

/* No I/O. `identity` has the other store's id, and the number after the present edition's. `directory` is
 * borrowed. */
void edition_begin(struct edition *edition, const char *directory, struct identity identity);
/* Leaves the files, for edition_tidy. */
void edition_close(struct edition *edition);

/* Verifies and stores the manifest, and then each of its chunks in order. Call edition_rest before another
 * thread goes on. After a failure the edition may only be closed. */
MUST_USE enum status edition_take(struct edition *edition, struct slice blob, struct error *error);
MUST_USE enum status edition_rest(struct edition *edition, struct error *error);
/* Checks that the copy is whole, and makes it durable. */
MUST_USE enum status edition_finish(struct edition *edition, struct error *error);

/* With the store closed. If `set_aside`, the present edition becomes a data directory of its own, named
 * by edition_aside_name, instead of being removed. */
MUST_USE enum status edition_put_in_force(struct edition *edition, struct slice note, bool set_aside,
                                          struct error *error);
/* The same for an edition that has taken nothing, and becomes a new store with this root. The present one is
 * removed. It needs no free space beyond the margin. */
MUST_USE enum status edition_put_empty_in_force(struct edition *edition, struct slice root, struct slice note,
                                                struct error *error);
struct name edition_aside_name(uint64_t edition);

/* For the holder of the directory, while no copy is being built: removes the files of other editions than
 * `in_force`, or moves them to where they were set aside. What fails is left for the next call. */
void edition_tidy(const char *directory, uint64_t in_force);
