/* A file that holds a little of the disk for snapshots. Whoever else fills the disk, the snapshot of an
 * emptied store then fits, and lets the log be trimmed. Both calls are for the snapshot thread, and a failure
 * of either only leaves things as they were. */
#pragma once

#include "storage/io/file.h"

#define RESERVE_FILE_SIZE (256 * KIB)

/* Gives the space back, if the disk is short of it. */
void reserve_file_lend(const struct folder *folder);
void reserve_file_keep(const struct folder *folder);
