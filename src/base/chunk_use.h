/* One line of a snapshot's manifest: the heap makes them, and storage keeps them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct chunk_use {
    uint64_t id;
    uint64_t live_mask; /* bit n: the chunk's nth page belongs to the snapshot */
};

/* How a snapshot differs from the one before. The first `older_count` lines are of that one's chunks which
 * have lost pages, in no order. A chunk may have several, and keeps the pages that all its masks have; one
 * that is left with none is dropped. The other lines are of the new chunks, by increasing id. */
struct chunk_changes {
    const struct chunk_use *lines;
    size_t count;
    size_t older_count;
};
