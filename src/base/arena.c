#include "base/arena.h"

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

void *arena_allocate(struct arena *arena, size_t size)
{
    size = roundup(size, (size_t)ALIGNMENT);
    if (!arena->blocks || size > arena->blocks->size - arena->used) {
        size_t block_size = MAX(size, BLOCK_SIZE);
        struct arena_block *block = memory_allocate(sizeof *block + block_size);
        block->next = arena->blocks;
        block->size = block_size;
        *arena = (struct arena){.blocks = block};
    }
    arena->used += size;
    return arena->blocks->bytes + arena->used - size;
}

struct slice arena_copy(struct arena *arena, struct slice bytes)
{
    void *copy = arena_allocate(arena, bytes.size);
    slice_copy(copy, bytes);
    return slice_of(copy, bytes.size);
}

void arena_reset(struct arena *arena)
{
    while (arena->blocks && (arena->blocks->next || arena->blocks->size > BLOCK_SIZE)) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        memory_free(block);
    }
    arena->used = 0;
}

void arena_free(struct arena *arena)
{
    arena_reset(arena);
    memory_free(arena->blocks);
    arena->blocks = NULL;
}
