/* LMDB makes its own system calls. A program that links this file has them go to a simulated disk for paths
 * under FRAIL_PREFIX. LMDB maps a file in memory, which holds all that it wrote to the simulated one. Readers
 * do not use LMDB, and need only the disk. */
#pragma once

#include "tests/simulation/frail_disk.h"

enum {
    /* An environment takes two. */
    LMDB_DESCRIPTOR_LIMIT = 16
};

/* A disk that LMDB can reach, and the environments that are open on it. It must not move. */
struct lmdb_calls {
    struct frail_disk *disk;
    struct lmdb_descriptor {
        int number, handle;
        bool writes_meta;
    } descriptors[LMDB_DESCRIPTOR_LIMIT];
    size_t descriptor_count;
    struct lmdb_calls *earlier;
};

/* Any number of disks may be entered. An environment is opened on the disk whose root its path begins with,
 * or if there are several on the one that was entered last, and it stays on that disk. */
void lmdb_calls_enter(struct lmdb_calls *calls, struct frail_disk *disk);
/* In any order, once its environments are closed. */
void lmdb_calls_leave(struct lmdb_calls *calls);

/* The disk on which that path would be opened. NULL for a real path. */
struct frail_disk *lmdb_calls_disk_of(const char *path);
