/* Finds blobs in a snapshot file whose tree no longer leads to them. For salvage only. */
#pragma once

#include "storage/snapshot/lmdb_index.h"

/* Adds to a damaged index each blob that lies on consecutive pages and passes its checksum. Some may
 * have been deleted, so they can be of snapshots that are no longer whole. */
void salvage_scan(struct lmdb_index *index);
