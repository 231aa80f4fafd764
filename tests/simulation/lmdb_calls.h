/* LMDB makes its own system calls. A program that links this file has them go to a simulated disk for paths
 * under FRAIL_DIRECTORY. LMDB maps a file in memory, which is kept equal to the simulated one. */
#pragma once

#include "tests/simulation/frail_disk.h"

/* A disk and the one environment that may be open on it. */
struct lmdb_calls {
    struct frail_disk *disk;
    int handle;
    int data_descriptor, meta_descriptor;
    struct lmdb_calls *outer;
};

/* These nest: calls go to the disk that was entered last. */
void lmdb_calls_enter(struct lmdb_calls *calls, struct frail_disk *disk);
void lmdb_calls_leave(struct lmdb_calls *calls);
