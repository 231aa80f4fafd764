/* How a store stands on its disk, in bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct store_space {
    uint64_t available; /* on the file system, as it was measured after the store last changed it */
    uint64_t reusable;  /* free pages of the snapshot file, where the file system cannot take them back */
    uint64_t surplus;   /* what pressing would free, at most: history, and the other free pages */
    uint64_t log;       /* what the log has grown by since the newest snapshot */
    uint64_t snapshot;  /* the newest snapshot's chunks */
    uint64_t taken;     /* raw bytes of the running snapshot that have their space, or more once all do */
    bool collecting;    /* what a snapshot or pressing has made obsolete is still being removed */
};
