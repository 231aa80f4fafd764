/* Removes old points from a backup, and gives back the space that only they used. */
#pragma once

#include "storage/backup/backup.h"

struct pruning {
    uint64_t points_removed;
    uint64_t size_before; /* of all the packs */
    uint64_t size_after;
};

/* The backup is open for pruning, and may only be closed afterwards. `keep` is at least 1, and does not
 * count points that were set aside. STATUS_DAMAGED,
 * with nothing removed, if a point that would stay is damaged. A kill at any moment leaves those whole. */
MUST_USE enum status backup_prune(struct backup *backup, uint64_t keep, struct pruning *pruning,
                                  struct error *error);
