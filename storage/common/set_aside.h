/* The directories `diverged-N` of a data directory. Each holds a tail or a whole former store, and a higher
 * number is a later one. Every call waits for the disk. */
#pragma once

#include "storage/common/names.h"
#include "storage/io/file.h"

struct set_aside {
    uint64_t count;
    struct name newest;     /* empty if there is none */
    uint64_t newest_number; /* or 0 */
};

/* It lists the folder and each of those directories, and reads no file. An empty one does not count, so the
 * number after the newest is free. */
MUST_USE enum status set_aside_list(const struct folder *folder, struct set_aside *found,
                                    struct error *error);

/* The newest that has the control file of that file set. `*number` is 0 if none has. */
MUST_USE enum status set_aside_find_store(const struct folder *folder, uint64_t file_set, uint64_t *number,
                                          struct error *error);

/* Gives the folder's file `from` a second name `to` in that directory, durably. It makes the directory if
 * that is missing, and replaces what an earlier try has left under that name. */
MUST_USE enum status set_aside_link(const struct folder *folder, const char *from, uint64_t number,
                                    const char *to, struct error *error);
