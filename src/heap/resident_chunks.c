/* Which clean pages lie in which stored chunk, and how a pending page gets into one. */
#include "base/bytes.h"
#include "base/memory.h"
#include "base/require.h"
#include "heap/heap_internal.h"

uint32_t heap_add_chunk(struct heap_state *state, struct resident_chunk *chunk)
{
    uint32_t number = number_pool_take(&state->chunk_numbers);
    REQUIRE(number < UINT32_MAX / CHUNK_PAGES);
    state->chunks =
        memory_grow(state->chunks, &state->chunk_capacity, (size_t)number + 1, sizeof *state->chunks);
    state->chunks[number] = chunk;
    state->stored_size += chunk->stored_size;
    return number;
}

void heap_place_page(struct heap_state *state, struct page *page, uint32_t chunk_number, unsigned index)
{
    struct resident_chunk *chunk = state->chunks[chunk_number];
    chunk->pages[index] = page;
    chunk->live |= (uint64_t)1 << index;
    chunk->live_size += page_stored_size(page);
    state->live_size += page_stored_size(page);
    page->state = PAGE_STATE_CLEAN;
    page->slot = chunk_number * CHUNK_PAGES + index;
}

void chunk_list_add(struct chunk_list *list, struct chunk_use use)
{
    list->chunks = memory_grow(list->chunks, &list->capacity, list->count + 1, sizeof *list->chunks);
    list->chunks[list->count++] = use;
}

static bool is_open(const struct heap_state *state, uint32_t chunk_number)
{
    return state->open_pages && state->open_chunk == chunk_number;
}

static void note_thinned(struct chunk_list *thinned, struct resident_chunk *chunk)
{
    if (chunk->thinned_at < thinned->count && thinned->chunks[chunk->thinned_at].id == chunk->id) {
        thinned->chunks[chunk->thinned_at].live_mask = chunk->live;
        return;
    }
    chunk->thinned_at = thinned->count;
    chunk_list_add(thinned, (struct chunk_use){chunk->id, chunk->live});
}

/* Frees the chunk if none of its pages is left in it. */
static void release_chunk(struct heap_state *state, uint32_t chunk_number)
{
    struct resident_chunk *chunk = state->chunks[chunk_number];
    if (chunk->live || is_open(state, chunk_number))
        return;
    state->stored_size -= chunk->stored_size;
    state->chunks[chunk_number] = NULL;
    number_pool_give(&state->chunk_numbers, chunk_number);
    memory_free(chunk);
}

void heap_leave_chunk(struct heap_state *state, const struct page *page)
{
    struct resident_chunk *chunk = state->chunks[page->slot / CHUNK_PAGES];
    chunk->pages[page->slot % CHUNK_PAGES] = NULL;
    chunk->live &= ~((uint64_t)1 << page->slot % CHUNK_PAGES);
    chunk->live_size -= page_stored_size(page);
    state->live_size -= page_stored_size(page);
    if (!is_open(state, page->slot / CHUNK_PAGES))
        note_thinned(&state->thinned, chunk);
    release_chunk(state, page->slot / CHUNK_PAGES);
}

void heap_write_chunk(struct heap_state *state)
{
    if (state->open_pages == 0)
        return;
    struct resident_chunk *chunk = state->chunks[state->open_chunk];
    uint64_t all_pages = UINT64_MAX >> (CHUNK_PAGES - state->open_pages);
    chunk->id = state->sink.put(state->sink.context, &state->open_bytes);
    chunk_list_add(&state->manifest, (struct chunk_use){chunk->id, all_pages});
    if (chunk->live != all_pages)
        note_thinned(&state->thinned, chunk);
    state->open_pages = 0;
    release_chunk(state, state->open_chunk);
}

void heap_copy_out(struct heap *heap, struct page *page)
{
    struct heap_state *state = heap->state;
    if (state->open_pages == CHUNK_PAGES || state->open_bytes.size + page->size > CHUNK_TARGET_SIZE)
        heap_write_chunk(state);
    if (state->open_pages == 0) {
        state->open_chunk = heap_add_chunk(state, memory_zeroed(1, sizeof(struct resident_chunk)));
        buffer_reserve(&state->open_bytes, MAX(page->size, CHUNK_TARGET_SIZE) + CHUNK_PAGE_HEADER_SIZE);
    }
    append_u32(&state->open_bytes, page->owner);
    append_u32(&state->open_bytes, page->size);
    buffer_append_byte(&state->open_bytes, page->kind);
    buffer_append(&state->open_bytes, slice_of(page->bytes, page->size));
    state->chunks[state->open_chunk]->stored_size += page_stored_size(page);
    state->stored_size += page_stored_size(page);
    state->pending.pages[page->slot] = NULL;

    unsigned index = state->open_pages++;
    if (page->state == PAGE_STATE_DOOMED)
        page_free(state, page);
    else if (page->state == PAGE_STATE_KEPT_PENDING)
        page->state = PAGE_STATE_KEPT;
    else
        heap_place_page(state, page, state->open_chunk, index);
}
