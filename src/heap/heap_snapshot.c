#include "heap/heap_snapshot.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "base/prefetch.h"
#include "base/require.h"
#include "heap/heap_internal.h"

/* Dead pages cost disk and start-up time; rewriting their neighbours costs a snapshot more than what
 * changed. Compacting keeps them under a quarter of what is stored, or less on a tight disk. */
enum {
    DEAD_SHARE_DIVISOR = 4,
    DEAD_SIZE_IGNORED = 256 * 1024,
    GROUPS_A_STEP = 32
};

size_t heap_dirty_size(const struct heap *heap)
{
    return heap->internal->dirty_size;
}

struct heap_sizes heap_sizes(const struct heap *heap)
{
    const struct heap_state *internal = heap->internal;
    return (struct heap_sizes){
        .dirty = internal->dirty_size,
        .dirty_chunks =
            howmany(internal->dirty_size, CHUNK_TARGET_SIZE) + internal->dirty.count / CHUNK_PAGES,
        .stored = internal->stored_size,
        .live = internal->live_size,
    };
}

static void dirty_group(struct heap *heap, uint32_t number)
{
    const struct group *group = heap->internal->groups[number];
    /* The group is freed with its last page. */
    for (uint64_t live = group ? group->live : 0; live; live &= live - 1)
        page_make_dirty(heap, group->pages[__builtin_ctzll(live)]);
}

static double dead_share(size_t stored_size, size_t live_size)
{
    return (double)(stored_size - live_size) / (double)stored_size;
}

/* Some chunk is always at least as sparse as the mean. */
bool heap_compact_step(struct heap *heap, struct compaction compaction)
{
    struct heap_state *internal = heap->internal;
    for (unsigned i = 0; i < GROUPS_A_STEP; i++) {
        size_t dead_limit = MIN(compaction.dead_limit, internal->stored_size / DEAD_SHARE_DIVISOR);
        if (internal->stored_size - internal->live_size <= MAX(dead_limit, DEAD_SIZE_IGNORED) ||
            internal->dirty_size >= compaction.dirty_limit)
            return false;
        uint32_t number = internal->next_to_compact++ % internal->group_numbers.next;
        const struct group *group = internal->groups[number];
        if (group && dead_share(group->stored_size, group->live_size) >=
                         dead_share(internal->stored_size, internal->live_size))
            dirty_group(heap, number);
    }
    return true;
}

void heap_forget_chunks(struct heap *heap)
{
    for (uint32_t number = 0; number < heap->internal->group_numbers.next; number++)
        dirty_group(heap, number);
}

static void list_chunk(struct chunk_list *list, struct chunk_use use)
{
    list->chunks = memory_grow(list->chunks, &list->capacity, list->count + 1, sizeof *list->chunks);
    list->chunks[list->count++] = use;
}

void heap_snapshot_begin(struct heap *heap, struct chunk_sink sink)
{
    struct heap_state *internal = heap->internal;
    REQUIRE(!internal->sink.put);
    internal->sink = sink;
    for (uint32_t number = 0; number < internal->group_numbers.next; number++) {
        const struct group *group = internal->groups[number];
        if (group)
            list_chunk(&internal->manifest, (struct chunk_use){group->chunk_id, group->live});
    }
    internal->inherited_chunks = internal->manifest.count;
    internal->pending = internal->dirty;
    internal->dirty = (struct page_array){0};
    internal->dirty_size = 0;
    /* Flipping the heap's marks turns every dirty page into a pending one without visiting any. */
    heap->dirty_mark = !heap->dirty_mark;
}

static void write_chunk(struct heap_state *internal)
{
    if (internal->chunk_pages == 0)
        return;
    uint64_t id = internal->sink.put(internal->sink.context, &internal->chunk);
    list_chunk(&internal->manifest,
               (struct chunk_use){id, UINT64_MAX >> (CHUNK_PAGES - internal->chunk_pages)});
    internal->groups[internal->open_group]->chunk_id = id;
    internal->chunk_pages = 0;
    heap_release_group(internal, internal->open_group);
}

void heap_copy_out(struct heap *heap, struct page *page)
{
    struct heap_state *internal = heap->internal;
    if (internal->chunk_pages == CHUNK_PAGES || internal->chunk.size + page->size > CHUNK_TARGET_SIZE)
        write_chunk(internal);
    if (internal->chunk_pages == 0) {
        internal->open_group = heap_add_group(internal, memory_zeroed(1, sizeof(struct group)));
        buffer_reserve(&internal->chunk, MAX(page->size, CHUNK_TARGET_SIZE) + CHUNK_PAGE_HEADER_SIZE);
    }
    append_u32(&internal->chunk, page->owner);
    append_u32(&internal->chunk, page->size);
    buffer_append_byte(&internal->chunk, page->kind);
    buffer_append(&internal->chunk, slice_of(page->bytes, page->size));
    internal->groups[internal->open_group]->stored_size += page_stored_size(page);
    internal->stored_size += page_stored_size(page);
    internal->pending.pages[page->slot] = NULL;

    unsigned index = internal->chunk_pages++;
    if (page->state == PAGE_STATE_DOOMED)
        pool_free(internal->pool, page);
    else
        heap_place_page(internal, page, internal->open_group, index);
}

bool heap_snapshot_step(struct heap *heap)
{
    enum {
        LOOKAHEAD = 4
    };
    struct heap_state *internal = heap->internal;
    struct page_array *pending = &internal->pending;
    size_t written = internal->manifest.count;
    while (pending->count && internal->manifest.count == written) {
        if (pending->count > LOOKAHEAD)
            prefetch_line(pending->pages[pending->count - 1 - LOOKAHEAD]);
        struct page *page = pending->pages[pending->count - 1];
        if (page)
            heap_copy_out(heap, page);
        pending->count--;
    }
    if (internal->manifest.count == written)
        write_chunk(internal);
    return pending->count == 0 && internal->chunk_pages == 0;
}

const struct chunk_list *heap_snapshot_chunks(const struct heap *heap)
{
    return &heap->internal->manifest;
}

void heap_snapshot_end(struct heap *heap, bool stored)
{
    struct heap_state *internal = heap->internal;
    REQUIRE(internal->pending.count == 0 && internal->chunk_pages == 0);
    if (!stored && internal->manifest.count > internal->inherited_chunks) {
        uint64_t first_lost = internal->manifest.chunks[internal->inherited_chunks].id;
        for (uint32_t number = 0; number < internal->group_numbers.next; number++)
            if (internal->groups[number] && internal->groups[number]->chunk_id >= first_lost)
                dirty_group(heap, number);
    }
    memory_free(internal->pending.pages);
    memory_free(internal->manifest.chunks);
    buffer_free(&internal->chunk);
    internal->pending = (struct page_array){0};
    internal->manifest = (struct chunk_list){0};
    internal->sink = (struct chunk_sink){0};
}
