/* Mends the older points of a backup, so that damage to them does not make it fail its checks for good. */
#pragma once

#include "storage/backup/backup_add.h"

/* Call once the addition has succeeded. A damaged chunk is replaced by the new point's copy. A point that
 * still lacks something keeps the history that it can, or is gone; its former file and packs are kept until
 * it is pruned. Each of those is told as a warning. A kill at any moment loses nothing that was readable.
 *
 * A large backup is looked through in parts, another on each run, and whole if that part is damaged. */
MUST_USE enum status backup_repair(struct backup *backup, const struct backup_addition *addition,
                                   struct error *error);
