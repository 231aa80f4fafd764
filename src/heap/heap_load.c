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

struct heap_loader {
    pthread_mutex_t lock;
    uint32_t id_limit;
    struct loaded_page *loaded;
    size_t count;
    size_t capacity;

    /* After indexing: the pages by owner, then kind. Those of `id` start at `starts[id]`. */
    struct page **pages;
    uint8_t *kinds;
    uint32_t *starts;
    uint8_t *owner_marks; /* by id: UNUSABLE, and bit n once its pages of kind n were adopted */
};

enum {
    UNUSABLE = 1
};

_Static_assert(PAGE_KIND_LIMIT <= 8, "a byte holds a bit for each kind");

static bool page_valid(const struct page *page)
{
    switch (page->kind) {
    case PAGE_BLOB:
        return true;
    case PAGE_HASHTABLE:
        return hashtable_page_valid(page);
    case PAGE_INTEGERS:
        return integers_page_valid(page);
    case PAGE_SKIPLIST:
        return skiplist_page_valid(page);
    case PAGE_SKIPLIST_INDEX:
        return skiplist_index_page_valid(page);
    case PAGE_LIST:
        return list_page_valid(page);
    case PAGE_STRING:
        return string_page_valid(page);
    default:
        return false;
    }
}

uint32_t heap_id_limit(const struct heap *heap)
{
    return heap->internal->ids.next;
}

void heap_load_begin(struct heap *heap, uint32_t id_limit)
{
    struct heap_state *internal = heap->internal;
    REQUIRE(internal->ids.next == 1 && id_limit >= 1);
    internal->loader = memory_zeroed(1, sizeof *internal->loader);
    internal->loader->id_limit = id_limit;
    internal->loader->owner_marks = memory_zeroed(id_limit, 1);
    pthread_mutex_init(&internal->loader->lock, NULL);
    internal->ids.next = id_limit;
    internal->object_capacity = id_limit;
    heap->objects = memory_zeroed(id_limit, sizeof *heap->objects);
}

struct stored_page {
    uint32_t owner;
    uint8_t kind;
    struct slice bytes;
};

static bool parse_chunk(struct slice chunk, uint64_t live_mask, uint32_t id_limit,
                        struct stored_page stored[CHUNK_PAGES])
{
    struct reader reader = reader_of(chunk);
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
static void make_room(struct heap_state *internal, size_t size)
{
    if (!pool_wants_region(internal->pool, size))
        return;
    pthread_mutex_unlock(&internal->loader->lock);
    struct region *region = pool_prepare_region(internal->pool);
    pthread_mutex_lock(&internal->loader->lock);
    pool_add_region(internal->pool, region);
}

static void allocate_pages(struct heap_state *internal, struct group *group, uint64_t live_mask,
                           const struct stored_page *stored)
{
    struct heap_loader *loader = internal->loader;
    pthread_mutex_lock(&loader->lock);
    uint32_t number = heap_add_group(internal, group);
    for (; live_mask; live_mask &= live_mask - 1) {
        unsigned index = (unsigned)__builtin_ctzll(live_mask);
        make_room(internal, sizeof(struct page) + stored[index].bytes.size);
        loader->loaded =
            memory_grow(loader->loaded, &loader->capacity, loader->count + 1, sizeof *loader->loaded);
        struct page *page =
            page_allocate(internal, stored[index].owner, stored[index].kind, stored[index].bytes.size);
        heap_place_page(internal, page, number, index);
        loader->loaded[loader->count++] = (struct loaded_page){page, page->owner, page->kind};
        internal->page_count++;
    }
    pthread_mutex_unlock(&loader->lock);
}

bool heap_load_chunk(struct heap *heap, struct chunk_use use, struct slice chunk)
{
    struct heap_loader *loader = heap->internal->loader;
    struct stored_page stored[CHUNK_PAGES] = {0};
    if (use.live_mask == 0 || !parse_chunk(chunk, use.live_mask, loader->id_limit, stored))
        return false;
    struct group *group = memory_zeroed(1, sizeof *group);
    group->chunk_id = use.id;
    group->stored_size = chunk.size;
    allocate_pages(heap->internal, group, use.live_mask, stored);
    for (uint64_t live = use.live_mask; live; live &= live - 1) {
        struct page *page = group->pages[__builtin_ctzll(live)];
        slice_copy(page->bytes, stored[__builtin_ctzll(live)].bytes);
        if (page_valid(page))
            continue;
        /* A page that a job was still filling at the cut may be in any state. Nobody adopts its owner. */
        pthread_mutex_lock(&loader->lock);
        loader->owner_marks[page->owner] |= UNUSABLE;
        pthread_mutex_unlock(&loader->lock);
    }
    return true;
}

/* A counting sort by owner, fed kind by kind. */
void heap_load_index(struct heap *heap)
{
    struct heap_loader *loader = heap->internal->loader;
    loader->pages = memory_allocate(loader->count * sizeof *loader->pages);
    loader->kinds = memory_allocate(loader->count);
    loader->starts = memory_zeroed((size_t)loader->id_limit + 1, sizeof *loader->starts);
    for (size_t i = 0; i < loader->count; i++)
        loader->starts[loader->loaded[i].owner]++;
    for (uint32_t id = 0; id < loader->id_limit; id++)
        loader->starts[id + 1] += loader->starts[id];
    for (unsigned kind = PAGE_KIND_LIMIT; --kind > 0;) {
        for (size_t i = 0; i < loader->count; i++) {
            if (loader->loaded[i].kind != kind)
                continue;
            uint32_t at = --loader->starts[loader->loaded[i].owner];
            loader->pages[at] = loader->loaded[i].page;
            loader->kinds[at] = (uint8_t)kind;
        }
    }
}

/* Where the pages of `id` with at least that kind start. */
static size_t first_of_kind(const struct heap_loader *loader, uint32_t id, unsigned kind)
{
    size_t low = loader->starts[id];
    size_t high = loader->starts[id + 1];
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (loader->kinds[middle] < kind)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool heap_claim(struct heap *heap, uint32_t id, void *object)
{
    const struct heap_loader *loader = heap->internal->loader;
    if (id == 0 || id >= loader->id_limit || heap->objects[id] || loader->owner_marks[id] & UNUSABLE)
        return false;
    heap->objects[id] = object;
    return true;
}

struct page_list heap_adopt(struct heap *heap, uint32_t id, enum page_kind kind)
{
    struct heap_loader *loader = heap->internal->loader;
    loader->owner_marks[id] |= (uint8_t)(1U << kind);
    size_t first = first_of_kind(loader, id, kind);
    return (struct page_list){loader->pages + first, first_of_kind(loader, id, kind + 1) - first};
}

bool blob_claim(struct heap *heap, uint32_t id)
{
    if (id == 0 || id >= heap->internal->loader->id_limit || heap->objects[id])
        return false;
    struct page_list list = heap_adopt(heap, id, PAGE_BLOB);
    return list.count == 1 && heap_claim(heap, id, list.pages[0]);
}

void heap_load_finish(struct heap *heap)
{
    struct heap_loader *loader = heap->internal->loader;
    for (size_t i = 0; i < loader->count; i++) {
        const struct loaded_page *loaded = &loader->loaded[i];
        if (!(loader->owner_marks[loaded->owner] >> loaded->kind & 1))
            page_destroy(heap, loaded->page);
    }
    for (uint32_t id = loader->id_limit - 1; id > 0; id--)
        if (!heap->objects[id])
            number_pool_give(&heap->internal->ids, id);
    heap_load_abandon(heap);
}

void heap_load_abandon(struct heap *heap)
{
    struct heap_loader *loader = heap->internal->loader;
    if (!loader)
        return;
    pthread_mutex_destroy(&loader->lock);
    memory_free(loader->loaded);
    memory_free(loader->pages);
    memory_free(loader->kinds);
    memory_free(loader->starts);
    memory_free(loader->owner_marks);
    memory_free(loader);
    heap->internal->loader = NULL;
}
