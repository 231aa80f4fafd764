/* Texts that are read out of a structure together. That overlaps their cache misses, and each is written well
 * before it is read. */
#pragma once

#include "structures/text/packing.h"

enum {
    TEXT_BATCH = 32
};

/* A text lies in the room of its index, or in the structure. Only the count needs initializing. */
struct text_batch {
    size_t count;
    struct slice texts[TEXT_BATCH];
    struct text_room rooms[TEXT_BATCH];
};
