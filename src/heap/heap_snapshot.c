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
    return heap->books->dirty_size;
}

struct heap_sizes heap_sizes(const struct heap *heap)
{
    const struct heap_books *books = heap->books;
    return (struct heap_sizes){
        .dirty = books->dirty_size,
        .dirty_chunks = howmany(books->dirty_size, CHUNK_TARGET_SIZE) + books->dirty.count / CHUNK_PAGES,
        .stored = books->stored_size,
        .live = books->live_size,
    };
}

static void dirty_group(struct heap *heap, uint32_t number)
{
    const struct group *group = heap->books->groups[number];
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
    struct heap_books *books = heap->books;
    for (unsigned i = 0; i < GROUPS_A_STEP; i++) {
        size_t dead_limit = MIN(compaction.dead_limit, books->stored_size / DEAD_SHARE_DIVISOR);
        if (books->stored_size - books->live_size <= MAX(dead_limit, DEAD_SIZE_IGNORED) ||
            books->dirty_size >= compaction.dirty_limit)
            return false;
        uint32_t number = books->next_to_compact++ % books->group_numbers.next;
        const struct group *group = books->groups[number];
        if (group && dead_share(group->stored_size, group->live_size) >=
                         dead_share(books->stored_size, books->live_size))
            dirty_group(heap, number);
    }
    return true;
}

void heap_forget_chunks(struct heap *heap)
{
    for (uint32_t number = 0; number < heap->books->group_numbers.next; number++)
        dirty_group(heap, number);
}

static void list_chunk(struct chunk_list *list, struct chunk_use use)
{
    list->chunks = memory_grow(list->chunks, &list->capacity, list->count + 1, sizeof *list->chunks);
    list->chunks[list->count++] = use;
}

void heap_snapshot_begin(struct heap *heap, struct chunk_sink sink)
{
    struct heap_books *books = heap->books;
    REQUIRE(!books->sink.put);
    books->sink = sink;
    for (uint32_t number = 0; number < books->group_numbers.next; number++) {
        const struct group *group = books->groups[number];
        if (group)
            list_chunk(&books->manifest, (struct chunk_use){group->chunk_id, group->live});
    }
    books->inherited_chunks = books->manifest.count;
    books->pending = books->dirty;
    books->dirty = (struct page_array){0};
    books->dirty_size = 0;
    /* Flipping the heap's marks turns every dirty page into a pending one without visiting any. */
    heap->dirty_mark = !heap->dirty_mark;
}

static void write_chunk(struct heap_books *books)
{
    if (books->chunk_pages == 0)
        return;
    uint64_t id = books->sink.put(books->sink.context, &books->chunk);
    list_chunk(&books->manifest, (struct chunk_use){id, UINT64_MAX >> (CHUNK_PAGES - books->chunk_pages)});
    books->groups[books->open_group]->chunk_id = id;
    books->chunk_pages = 0;
    heap_release_group(books, books->open_group);
}

void heap_copy_out(struct heap *heap, struct page *page)
{
    struct heap_books *books = heap->books;
    if (books->chunk_pages == CHUNK_PAGES || books->chunk.size + page->size > CHUNK_TARGET_SIZE)
        write_chunk(books);
    if (books->chunk_pages == 0) {
        books->open_group = heap_add_group(books, memory_zeroed(1, sizeof(struct group)));
        buffer_reserve(&books->chunk, MAX(page->size, CHUNK_TARGET_SIZE) + CHUNK_PAGE_HEADER_SIZE);
    }
    append_u32(&books->chunk, page->owner);
    append_u32(&books->chunk, page->size);
    buffer_append_byte(&books->chunk, page->kind);
    buffer_append(&books->chunk, slice_of(page->bytes, page->size));
    books->groups[books->open_group]->stored_size += page_stored_size(page);
    books->stored_size += page_stored_size(page);
    books->pending.pages[page->slot] = NULL;

    unsigned index = books->chunk_pages++;
    if (page->state == PAGE_STATE_DOOMED)
        pool_free(books->pool, page);
    else
        heap_place_page(books, page, books->open_group, index);
}

bool heap_snapshot_step(struct heap *heap)
{
    enum {
        LOOKAHEAD = 4
    };
    struct heap_books *books = heap->books;
    struct page_array *pending = &books->pending;
    size_t written = books->manifest.count;
    while (pending->count && books->manifest.count == written) {
        if (pending->count > LOOKAHEAD)
            prefetch_line(pending->pages[pending->count - 1 - LOOKAHEAD]);
        struct page *page = pending->pages[pending->count - 1];
        if (page)
            heap_copy_out(heap, page);
        pending->count--;
    }
    if (books->manifest.count == written)
        write_chunk(books);
    return pending->count == 0 && books->chunk_pages == 0;
}

const struct chunk_list *heap_snapshot_chunks(const struct heap *heap)
{
    return &heap->books->manifest;
}

void heap_snapshot_end(struct heap *heap, bool stored)
{
    struct heap_books *books = heap->books;
    REQUIRE(books->pending.count == 0 && books->chunk_pages == 0);
    if (!stored && books->manifest.count > books->inherited_chunks) {
        uint64_t first_lost = books->manifest.chunks[books->inherited_chunks].id;
        for (uint32_t number = 0; number < books->group_numbers.next; number++)
            if (books->groups[number] && books->groups[number]->chunk_id >= first_lost)
                dirty_group(heap, number);
    }
    memory_free(books->pending.pages);
    memory_free(books->manifest.chunks);
    buffer_free(&books->chunk);
    books->pending = (struct page_array){0};
    books->manifest = (struct chunk_list){0};
    books->sink = (struct chunk_sink){0};
}
