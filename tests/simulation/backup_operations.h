/* The verbs of venn-backup that write. */
#pragma once

#include "tests/simulation/operation.h"

/* Whenever the power is cut, the backup verifies, and each point that was reported made and is not being
 * pruned has exactly its data. Until the first point is reported, there may be no catalog. */
extern const struct operation first_point, first_point_in_place, later_point, prune;

/* A restore, after which a server starts. Whenever the power is cut, the target is as it was, or a server
 * refuses it, or it has exactly the data; only the last once either has succeeded. "In place" is into an
 * empty directory. */
extern const struct operation restore, restore_in_place;
