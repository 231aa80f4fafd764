#include "structures/heap_load.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "base/require.h"
#include "structures/heap_books.h"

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
    uint8_t *adopted_kinds; /* by id, a bit a kind */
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
    return heap->books->ids.next;
}

void heap_load_begin(struct heap *heap, uint32_t id_limit)
{
    struct heap_books *books = heap->books;
    REQUIRE(books->ids.next == 1 && id_limit >= 1);
    books->loader = memory_zeroed(1, sizeof *books->loader);
    books->loader->id_limit = id_limit;
    pthread_mutex_init(&books->loader->lock, NULL);
    books->ids.next = id_limit;
    books->object_capacity = id_limit;
    heap->objects = memory_zeroed(id_limit, sizeof *heap->objects);
}

static void add_group(struct heap_books *books, struct group *group)
{
    struct heap_loader *loader = books->loader;
    pthread_mutex_lock(&loader->lock);
    uint32_t number = heap_add_group(books, group);
    loader->loaded =
        memory_grow(loader->loaded, &loader->capacity, loader->count + CHUNK_PAGES, sizeof *loader->loaded);
    for (unsigned index = 0; index < CHUNK_PAGES; index++) {
        struct page *page = group->pages[index];
        if (!page)
            continue;
        heap_place_page(books, page, number, index);
        loader->loaded[loader->count++] = (struct loaded_page){page, page->owner, page->kind};
        books->page_count++;
    }
    heap_release_group(books, number);
    pthread_mutex_unlock(&loader->lock);
}

bool heap_load_chunk(struct heap *heap, struct chunk_use use, struct slice chunk)
{
    struct group *group = memory_zeroed(1, sizeof *group);
    group->chunk_id = use.id;
    group->stored_size = chunk.size;
    struct reader reader = reader_of(chunk);
    bool valid = true;
    for (unsigned index = 0; valid && index < CHUNK_PAGES && reader.rest.size; index++, use.live_mask >>= 1) {
        uint32_t owner = read_u32(&reader);
        uint32_t size = read_u32(&reader);
        uint8_t kind = read_u8(&reader);
        struct slice bytes = read_bytes(&reader, size);
        if (reader.failed || !(use.live_mask & 1))
            continue;
        valid = owner != 0 && owner < heap->books->loader->id_limit && kind < PAGE_KIND_LIMIT;
        if (!valid)
            break;
        group->pages[index] = page_allocate(owner, kind, size);
        slice_copy(group->pages[index]->bytes, bytes);
        /* A page that a job was still filling at the cut may be in any state. Nobody adopts it. */
        if (!page_valid(group->pages[index]))
            group->pages[index]->kind = PAGE_UNUSABLE;
    }
    add_group(heap->books, group);
    return valid && reader_finished(&reader) && use.live_mask == 0;
}

/* A counting sort by owner, fed kind by kind. */
void heap_load_index(struct heap *heap)
{
    struct heap_loader *loader = heap->books->loader;
    loader->pages = memory_allocate(loader->count * sizeof *loader->pages);
    loader->kinds = memory_allocate(loader->count);
    loader->starts = memory_zeroed((size_t)loader->id_limit + 1, sizeof *loader->starts);
    loader->adopted_kinds = memory_zeroed(loader->id_limit, 1);
    for (size_t i = 0; i < loader->count; i++)
        loader->starts[loader->loaded[i].owner]++;
    for (uint32_t id = 0; id < loader->id_limit; id++)
        loader->starts[id + 1] += loader->starts[id];
    for (unsigned kind = PAGE_KIND_LIMIT; kind-- > 0;) {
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
    const struct heap_loader *loader = heap->books->loader;
    if (id == 0 || id >= loader->id_limit || heap->objects[id] ||
        first_of_kind(loader, id, PAGE_UNUSABLE + 1) != loader->starts[id])
        return false;
    heap->objects[id] = object;
    return true;
}

struct page_list heap_adopt(struct heap *heap, uint32_t id, enum page_kind kind)
{
    struct heap_loader *loader = heap->books->loader;
    loader->adopted_kinds[id] |= (uint8_t)(1U << kind);
    size_t first = first_of_kind(loader, id, kind);
    return (struct page_list){loader->pages + first, first_of_kind(loader, id, kind + 1) - first};
}

bool blob_claim(struct heap *heap, uint32_t id)
{
    if (id == 0 || id >= heap->books->loader->id_limit || heap->objects[id])
        return false;
    struct page_list list = heap_adopt(heap, id, PAGE_BLOB);
    return list.count == 1 && heap_claim(heap, id, list.pages[0]);
}

void heap_load_finish(struct heap *heap)
{
    struct heap_loader *loader = heap->books->loader;
    for (size_t i = 0; loader->pages && i < loader->count; i++) {
        const struct loaded_page *loaded = &loader->loaded[i];
        if (!(loader->adopted_kinds[loaded->owner] >> loaded->kind & 1))
            page_destroy(heap, loaded->page);
    }
    for (uint32_t id = loader->id_limit - 1; id > 0; id--)
        if (!heap->objects[id])
            number_pool_give(&heap->books->ids, id);
    heap_load_abandon(heap);
}

void heap_load_abandon(struct heap *heap)
{
    struct heap_loader *loader = heap->books->loader;
    if (!loader)
        return;
    pthread_mutex_destroy(&loader->lock);
    memory_free(loader->loaded);
    memory_free(loader->pages);
    memory_free(loader->kinds);
    memory_free(loader->starts);
    memory_free(loader->adopted_kinds);
    memory_free(loader);
    heap->books->loader = NULL;
}
