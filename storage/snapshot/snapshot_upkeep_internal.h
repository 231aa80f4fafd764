/* What the snapshot thread does to the snapshot file while no snapshot is being written: collecting what
 * history no longer needs, and reading the rest back. */
#pragma once

#include "storage/snapshot/snapshot_file.h"

/* STATUS_BUSY if a reader holds the history, and it is not
 * `pressed`; then all of it goes. */
MUST_USE enum status snapshot_file_collect(struct snapshot_file *snapshots,
                                           const struct store_settings *settings, int64_t now_us,
                                           bool pressed, struct error *error);

/* Verifies about `budget` bytes of the newest snapshot's chunks,
 * from `*next_id` on, which is 0 at the start of a pass. It stops early once `interrupted` is set. Returns
 * whether the pass goes on.
 *
 * Every later snapshot shares a chunk unread, so history is no cure for one that rots. Memory is, as long
 * as the server runs. */
bool snapshot_file_scrub(struct snapshot_file *snapshots, uint64_t *next_id, uint64_t budget,
                         const atomic_bool *interrupted);
