#include "heap/heap_load.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "base/require.h"
#include "heap/heap_internal.h"

#include <pthread.h>

/* A page's owner and kind, kept beside it so that sorting touches no page. */
struct loaded_page {
    struct page *page;
    uint32_t owner;
    uint8_t kind;
};

struct heap_load {
    pthread_mutex_t lock;
    page_validator *valid;
    uint32_t id_limit;
    struct loaded_page *loaded;
    size_t count;
    size_t capacity;

    /* After indexing: the pages by owner, then kind. Those of `id` start at `starts[id]`. */
    struct page **pages;
    uint8_t *kinds;
    uint32_t *starts;
    uint16_t *owner_marks; /* by id: UNUSABLE, and bit n once its pages of kind n were adopted */
};

enum {
    UNUSABLE = 1
};

_Static_assert(PAGE_KIND_LIMIT <= 16, "an owner's marks have a bit for each kind");

uint32_t heap_id_limit(const struct heap *heap)
{
    return heap->state->ids.next;
}

void heap_load_begin(struct heap *heap, uint32_t id_limit, page_validator *valid)
{
    struct heap_state *state = heap->state;
    REQUIRE(state->ids.next == FIRST_OBJECT_ID);
    id_limit = MAX(id_limit, FIRST_OBJECT_ID);
    state->load = memory_zeroed(1, sizeof *state->load);
    state->load->valid = valid;
    state->load->id_limit = id_limit;
    state->load->owner_marks = memory_zeroed(id_limit, sizeof *state->load->owner_marks);
    pthread_mutex_init(&state->load->lock, NULL);
    state->ids.next = id_limit;
    heap_reserve_ids(heap, id_limit);
}

struct stored_page {
    uint32_t owner;
    uint8_t kind;
    struct slice bytes;
};

static bool parse_chunk(struct slice bytes, uint64_t live_mask, uint32_t id_limit,
                        struct stored_page stored[CHUNK_PAGES])
{
    struct reader reader = reader_of(bytes);
    for (unsigned index = 0; index < CHUNK_PAGES && reader.rest.size; index++, live_mask >>= 1) {
        struct stored_page *page = &stored[index];
        page->owner = read_u32(&reader);
        uint32_t size = read_u32(&reader);
        page->kind = read_u8(&reader);
        page->bytes = read_bytes(&reader, size);
        if (page->owner == 0 || page->owner >= id_limit || page->kind == 0 || page->kind >= PAGE_KIND_LIMIT)
            return false;
    }
    return reader_finished(&reader) && live_mask == 0;
}

/* Called with the lock, which it may give up for a while. */
static void make_room(struct heap_state *state, struct pool *pool, size_t size)
{
    if (!pool_wants_region(pool, size))
        return;
    pthread_mutex_unlock(&state->load->lock);
    struct region *region = pool_prepare_region(pool);
    pthread_mutex_lock(&state->load->lock);
    pool_add_region(pool, region);
}

static void allocate_pages(struct heap_state *state, struct resident_chunk *chunk, uint64_t live_mask,
                           const struct stored_page *stored)
{
    struct heap_load *load = state->load;
    pthread_mutex_lock(&load->lock);
    uint32_t number = heap_add_chunk(state, chunk);
    for (; live_mask; live_mask &= live_mask - 1) {
        unsigned index = (unsigned)__builtin_ctzll(live_mask);
        make_room(state, pool_for(state, stored[index].kind), sizeof(struct page) + stored[index].bytes.size);
        load->loaded = memory_grow(load->loaded, &load->capacity, load->count + 1, sizeof *load->loaded);
        struct page *page =
            page_allocate(state, stored[index].owner, stored[index].kind, stored[index].bytes.size);
        heap_place_page(state, page, number, index);
        load->loaded[load->count++] = (struct loaded_page){page, page->owner, page->kind};
        state->page_count++;
    }
    pthread_mutex_unlock(&load->lock);
}

bool heap_load_chunk(struct heap *heap, struct chunk_use use, struct slice bytes)
{
    struct heap_load *load = heap->state->load;
    struct stored_page stored[CHUNK_PAGES] = {0};
    if (use.live_mask == 0 || !parse_chunk(bytes, use.live_mask, load->id_limit, stored))
        return false;
    struct resident_chunk *chunk = memory_zeroed(1, sizeof *chunk);
    chunk->id = use.id;
    chunk->stored_size = bytes.size;
    allocate_pages(heap->state, chunk, use.live_mask, stored);
    for (uint64_t live = use.live_mask; live; live &= live - 1) {
        struct page *page = chunk->pages[__builtin_ctzll(live)];
        slice_copy(page->bytes, stored[__builtin_ctzll(live)].bytes);
        if (load->valid(page))
            continue;
        /* A page that a job was still filling at the cut may be in any state. Nobody adopts its owner. */
        pthread_mutex_lock(&load->lock);
        load->owner_marks[page->owner] |= UNUSABLE;
        pthread_mutex_unlock(&load->lock);
    }
    return true;
}

/* A counting sort by owner, fed kind by kind. */
void heap_load_index(struct heap *heap)
{
    struct heap_load *load = heap->state->load;
    load->pages = memory_allocate(load->count * sizeof *load->pages);
    load->kinds = memory_allocate(load->count);
    load->starts = memory_zeroed((size_t)load->id_limit + 1, sizeof *load->starts);
    for (size_t i = 0; i < load->count; i++)
        load->starts[load->loaded[i].owner]++;
    for (uint32_t id = 0; id < load->id_limit; id++)
        load->starts[id + 1] += load->starts[id];
    for (unsigned kind = PAGE_KIND_LIMIT; --kind > 0;) {
        for (size_t i = 0; i < load->count; i++) {
            if (load->loaded[i].kind != kind)
                continue;
            uint32_t at = --load->starts[load->loaded[i].owner];
            load->pages[at] = load->loaded[i].page;
            load->kinds[at] = (uint8_t)kind;
        }
    }
}

/* Where the pages of `id` with at least that kind start. */
static size_t first_of_kind(const struct heap_load *load, uint32_t id, unsigned kind)
{
    size_t low = load->starts[id];
    size_t high = load->starts[id + 1];
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (load->kinds[middle] < kind)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool heap_claim(struct heap *heap, uint32_t id, void *object)
{
    const struct heap_load *load = heap->state->load;
    if (id < FIRST_OBJECT_ID || id >= load->id_limit || heap_object(heap, id) ||
        load->owner_marks[id] & UNUSABLE)
        return false;
    heap_set_object(heap, id, object);
    return true;
}

bool heap_claim_reserved(struct heap *heap, enum reserved_owner id)
{
    return !(heap->state->load->owner_marks[id] & UNUSABLE);
}

struct page_list heap_adopt(struct heap *heap, uint32_t id, enum page_kind kind)
{
    struct heap_load *load = heap->state->load;
    load->owner_marks[id] |= (uint16_t)(1U << kind);
    size_t first = first_of_kind(load, id, kind);
    return (struct page_list){load->pages + first, first_of_kind(load, id, kind + 1) - first};
}

bool overflow_claim(struct heap *heap, uint32_t id)
{
    if (id < FIRST_OBJECT_ID || id >= heap->state->load->id_limit || heap_object(heap, id))
        return false;
    struct page_list list = heap_adopt(heap, id, PAGE_OVERFLOW);
    return list.count == 1 && heap_claim(heap, id, list.pages[0]);
}

void heap_load_finish(struct heap *heap)
{
    struct heap_load *load = heap->state->load;
    for (size_t i = 0; i < load->count; i++) {
        const struct loaded_page *loaded = &load->loaded[i];
        if (!(load->owner_marks[loaded->owner] >> loaded->kind & 1))
            page_destroy(heap, loaded->page);
    }
    for (uint32_t id = load->id_limit - 1; id >= FIRST_OBJECT_ID; id--)
        if (!heap_object(heap, id))
            number_pool_give(&heap->state->ids, id);
    heap_load_abandon(heap);
}

void heap_load_abandon(struct heap *heap)
{
    struct heap_load *load = heap->state->load;
    if (!load)
        return;
    pthread_mutex_destroy(&load->lock);
    memory_free(load->loaded);
    memory_free(load->pages);
    memory_free(load->kinds);
    memory_free(load->starts);
    memory_free(load->owner_marks);
    memory_free(load);
    heap->state->load = NULL;
}
