/* One line of a snapshot's manifest: the heap makes them, and storage keeps them. */
#pragma once

#include <stdint.h>

struct chunk_use {
    uint64_t id;
    uint64_t live_mask; /* bit n: the chunk's nth page belongs to the snapshot */
};
