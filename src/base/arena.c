#include "base/arena.h"

#include "base/bytes.h"
#include "base/macros.h"
#include "base/memory.h"

#include <stdalign.h>

enum {
    BLOCK_SIZE = 16 * 1024,
    ALIGNMENT = 16
};

struct arena_block {
    struct arena_block *next;
    size_t size;
    alignas(ALIGNMENT) uint8_t bytes[];
};

NOT_INLINED static void add_block(struct arena *arena, size_t size)
{
    struct arena_block *block = memory_allocate(sizeof *block + size);
    block->next = arena->blocks;
    block->size = size;
    *arena = (struct arena){.blocks = block};
}

inline void *arena_allocate(struct arena *arena, size_t size)
{
    size = roundup(size, (size_t)ALIGNMENT);
    if (!arena->blocks || size > arena->blocks->size - arena->used)
        add_block(arena, MAX(size, BLOCK_SIZE));
    arena->used += size;
    return arena->blocks->bytes + arena->used - size;
}

struct slice arena_copy(struct arena *arena, struct slice bytes)
{
    void *copy = arena_allocate(arena, bytes.size);
    short_copy(copy, bytes);
    return slice_of(copy, bytes.size);
}

static inline bool has_spare_block(const struct arena *arena)
{
    return arena->blocks && (arena->blocks->next || arena->blocks->size > BLOCK_SIZE);
}

NOT_INLINED static void free_spare_blocks(struct arena *arena)
{
    do {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        memory_free(block);
    } while (has_spare_block(arena));
}

inline void arena_reset(struct arena *arena)
{
    if (has_spare_block(arena))
        free_spare_blocks(arena);
    arena->used = 0;
}

void arena_free(struct arena *arena)
{
    arena_reset(arena);
    memory_free(arena->blocks);
    arena->blocks = NULL;
}
