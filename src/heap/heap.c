/* A heap as a whole. */
#include "base/memory.h"
#include "base/require.h"
#include "heap/heap_internal.h"

struct heap *heap_create(struct hash_key hash_key)
{
    struct heap *heap = memory_zeroed(1, sizeof *heap);
    heap->hash_key = hash_key;
    heap->state = memory_zeroed(1, sizeof *heap->state);
    heap->state->ids.next = FIRST_OBJECT_ID;
    for (size_t i = 0; i < COUNT_OF(heap->state->pools); i++)
        heap->state->pools[i] = pool_create();
    return heap;
}

static void free_pages(const struct heap_state *state, struct page **pages, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (pages[i])
            page_free(state, pages[i]);
}

void heap_destroy(struct heap *heap)
{
    struct heap_state *state = heap->state;
    REQUIRE(state->viewed_size == 0);
    heap_load_abandon(heap);
    for (uint32_t i = 0; i < state->chunk_numbers.next; i++) {
        if (state->chunks[i])
            free_pages(state, state->chunks[i]->pages, CHUNK_PAGES);
        memory_free(state->chunks[i]);
    }
    free_pages(state, state->dirty.pages, state->dirty.count);
    free_pages(state, state->pending.pages, state->pending.count);
    for (size_t i = 0; i < COUNT_OF(state->pools); i++)
        pool_destroy(state->pools[i]);
    memory_free(state->dirty.pages);
    memory_free(state->pending.pages);
    memory_free(state->chunks);
    memory_free(state->chunk_numbers.unused);
    memory_free(state->ids.unused);
    memory_free(state->thinned.chunks);
    memory_free(state->manifest.chunks);
    buffer_free(&state->open_bytes);
    memory_free(state);
    for (size_t i = 0; i < OBJECT_SEGMENTS; i++)
        memory_free(heap->objects[i]);
    memory_free(heap->bookmarks);
    memory_free(heap);
}

size_t heap_largest_page(const struct heap *heap)
{
    size_t first = pool_largest_block(heap->state->pools[0]);
    size_t second = pool_largest_block(heap->state->pools[1]);
    return MAX(first, second);
}

size_t heap_page_count(const struct heap *heap)
{
    return heap->state->page_count;
}

bool heap_release_step(struct heap *heap)
{
    struct heap_state *state = heap->state;
    if (pool_release_step(state->pools[state->releasing_pool]))
        return true;
    state->releasing_pool = (state->releasing_pool + 1) % COUNT_OF(state->pools);
    return state->releasing_pool > 0;
}
