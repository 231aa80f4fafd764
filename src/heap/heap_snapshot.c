#include "heap/heap_snapshot.h"

#include "base/memory.h"
#include "base/prefetch.h"
#include "base/require.h"
#include "heap/heap_internal.h"

/* Dead pages cost disk and start-up time; rewriting their neighbours costs a snapshot more than what
 * changed. Compacting keeps them under a quarter of what is stored, or less on a tight disk. */
enum {
    DEAD_SHARE_DIVISOR = 4,
    DEAD_SIZE_IGNORED = 256 * 1024,
    CHUNKS_A_STEP = 32
};

size_t heap_dirty_size(const struct heap *heap)
{
    return heap->state->dirty_size;
}

struct heap_sizes heap_sizes(const struct heap *heap)
{
    const struct heap_state *state = heap->state;
    return (struct heap_sizes){
        .dirty = state->dirty_size,
        .dirty_chunks = howmany(state->dirty_size, CHUNK_TARGET_SIZE) + state->dirty.count / CHUNK_PAGES,
        .stored = state->stored_size,
        .live = state->live_size,
    };
}

static void dirty_chunk(struct heap *heap, uint32_t number)
{
    const struct resident_chunk *chunk = heap->state->chunks[number];
    /* The chunk is freed with its last page. */
    for (uint64_t live = chunk ? chunk->live : 0; live; live &= live - 1)
        page_make_dirty(heap, chunk->pages[__builtin_ctzll(live)]);
}

static double dead_share(size_t stored_size, size_t live_size)
{
    return (double)(stored_size - live_size) / (double)stored_size;
}

/* Some chunk is always at least as sparse as the mean. */
bool heap_compact_step(struct heap *heap, struct compaction compaction)
{
    struct heap_state *state = heap->state;
    for (unsigned i = 0; i < CHUNKS_A_STEP; i++) {
        size_t dead_limit = MIN(compaction.dead_limit, state->stored_size / DEAD_SHARE_DIVISOR);
        if (state->stored_size - state->live_size <= MAX(dead_limit, DEAD_SIZE_IGNORED) ||
            state->dirty_size >= compaction.dirty_limit)
            return false;
        uint32_t number = state->next_to_compact++ % state->chunk_numbers.next;
        const struct resident_chunk *chunk = state->chunks[number];
        if (chunk && dead_share(chunk->stored_size, chunk->live_size) >=
                         dead_share(state->stored_size, state->live_size))
            dirty_chunk(heap, number);
    }
    return true;
}

void heap_forget_chunks(struct heap *heap)
{
    for (uint32_t number = 0; number < heap->state->chunk_numbers.next; number++)
        dirty_chunk(heap, number);
}

void heap_disown_chunk(struct heap *heap, uint64_t id)
{
    chunk_list_add(&heap->state->thinned, (struct chunk_use){id, 0});
}

void heap_snapshot_begin(struct heap *heap, struct chunk_sink sink)
{
    struct heap_state *state = heap->state;
    REQUIRE(!state->sink.put);
    state->sink = sink;
    state->manifest = state->thinned;
    state->thinned = (struct chunk_list){0};
    state->inherited_chunks = state->manifest.count;
    state->pending = state->dirty;
    state->dirty = (struct page_array){0};
    state->dirty_size = 0;
    /* Flipping the heap's marks turns every dirty page into a pending one without visiting any. */
    heap->dirty_mark = !heap->dirty_mark;
}

bool heap_snapshot_step(struct heap *heap)
{
    enum {
        LOOKAHEAD = 4
    };
    struct heap_state *state = heap->state;
    struct page_array *pending = &state->pending;
    size_t written = state->manifest.count;
    while (pending->count && state->manifest.count == written) {
        if (pending->count > LOOKAHEAD)
            prefetch_line(pending->pages[pending->count - 1 - LOOKAHEAD]);
        struct page *page = pending->pages[pending->count - 1];
        if (page)
            heap_copy_out(heap, page);
        pending->count--;
    }
    if (state->manifest.count == written)
        heap_write_chunk(state);
    return pending->count == 0 && state->open_pages == 0;
}

struct chunk_changes heap_snapshot_changes(const struct heap *heap)
{
    const struct heap_state *state = heap->state;
    return (struct chunk_changes){state->manifest.chunks, state->manifest.count, state->inherited_chunks};
}

/* The chunks that the snapshot wrote are gone, and what it had to tell of older ones is left to the next. */
static void take_back_snapshot(struct heap *heap)
{
    struct heap_state *state = heap->state;
    struct chunk_list *manifest = &state->manifest;
    uint64_t first_lost =
        manifest->count > state->inherited_chunks ? manifest->chunks[state->inherited_chunks].id : UINT64_MAX;
    for (uint32_t number = 0; number < state->chunk_numbers.next; number++)
        if (state->chunks[number] && state->chunks[number]->id >= first_lost)
            dirty_chunk(heap, number);
    struct chunk_list since_cut = state->thinned;
    manifest->count = state->inherited_chunks;
    for (size_t i = 0; i < since_cut.count; i++)
        if (since_cut.chunks[i].id < first_lost)
            chunk_list_add(manifest, since_cut.chunks[i]);
    state->thinned = *manifest;
    *manifest = (struct chunk_list){0};
    memory_free(since_cut.chunks);
}

void heap_snapshot_end(struct heap *heap, bool stored)
{
    struct heap_state *state = heap->state;
    REQUIRE(state->pending.count == 0 && state->open_pages == 0);
    if (!stored)
        take_back_snapshot(heap);
    memory_free(state->pending.pages);
    memory_free(state->manifest.chunks);
    buffer_free(&state->open_bytes);
    state->pending = (struct page_array){0};
    state->manifest = (struct chunk_list){0};
    state->sink = (struct chunk_sink){0};
}
