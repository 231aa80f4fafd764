/* What snapshot_upkeep.c needs of snapshot_file.c. */
#pragma once

#include "storage/common/names.h"
#include "storage/snapshot/snapshot_file.h"

struct name snapshot_file_name(const struct snapshot_file *snapshots);

/* Checks the whole file, and notes any damage. Close the index even after a failure. */
MUST_USE enum status snapshot_file_check(struct snapshot_file *snapshots, struct lmdb_index *index,
                                         struct error *error);

/* Opens the tree, after a check of the whole file if it is not known. Unless this fails or the file is then
 * known to be damaged, the history is valid, and so is the tree if there is a file. */
MUST_USE enum status snapshot_file_enter(struct snapshot_file *snapshots, struct error *error);
/* Closes all that was opened since. After a failure it notes any damage, and the file is checked anew before
 * its next use. Returns `status`. */
enum status snapshot_file_leave(struct snapshot_file *snapshots, enum status status,
                                const struct error *error);

/* Of the file whose tree is open. */
MUST_USE enum status snapshot_file_open_writer(struct snapshot_file *snapshots, struct error *error);
uint64_t snapshot_file_size_in_use(const struct snapshot_file *snapshots);

/* Reads a chunk into `packed`, and checks that it is the one that was written. */
MUST_USE enum status snapshot_file_read_chunk(struct snapshot_file *snapshots, const struct lmdb_index *index,
                                              const struct chunk_fact *fact, struct blob *blob,
                                              struct error *error);
