/* Scratch memory that is given back all at once. All zeros is an empty arena. */
#pragma once

#include "base/slice.h"

struct arena {
    struct arena_block *blocks;
    size_t used;
};

/* Aligned to 16 bytes, and in place until the next reset. */
__attribute__((returns_nonnull)) void *arena_allocate(struct arena *arena, size_t size);
struct slice arena_copy(struct arena *arena, struct slice bytes);

/* Keeps one small block, so that an arena in steady use allocates nothing. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);
