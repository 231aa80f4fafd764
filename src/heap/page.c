#include "heap/page.h"

#include "base/memory.h"
#include "base/require.h"
#include "heap/heap_internal.h"

/* A growing page gets this much room, so that it is not moved for every member. */
enum {
    GROWTH_ROOM = 96,
    SMALL_PAGE_ROOM_DIVISOR = 8,
    SHRINK_SLACK = 2 * GROWTH_ROOM
};

uint32_t number_pool_take(struct number_pool *pool)
{
    if (pool->unused_count)
        return pool->unused[--pool->unused_count];
    REQUIRE(pool->next < UINT32_MAX);
    return pool->next++;
}

void number_pool_give(struct number_pool *pool, uint32_t number)
{
    pool->unused =
        memory_grow(pool->unused, &pool->unused_capacity, pool->unused_count + 1, sizeof *pool->unused);
    pool->unused[pool->unused_count++] = number;
}

void page_array_push(struct page_array *array, struct page *page)
{
    array->pages = memory_grow(array->pages, &array->capacity, array->count + 1, sizeof *array->pages);
    array->pages[array->count++] = page;
}

struct heap *heap_create(struct hash_key hash_key)
{
    struct heap *heap = memory_zeroed(1, sizeof *heap);
    heap->hash_key = hash_key;
    heap->internal = memory_zeroed(1, sizeof *heap->internal);
    heap->internal->ids.next = 1;
    heap->internal->pool = pool_create();
    return heap;
}

static void free_pages(struct pool *pool, struct page **pages, size_t count)
{
    for (size_t i = 0; i < count; i++)
        pool_free(pool, pages[i]);
}

void heap_destroy(struct heap *heap)
{
    struct heap_state *internal = heap->internal;
    heap_load_abandon(heap);
    for (uint32_t i = 0; i < internal->group_numbers.next; i++) {
        if (internal->groups[i])
            free_pages(internal->pool, internal->groups[i]->pages, CHUNK_PAGES);
        memory_free(internal->groups[i]);
    }
    free_pages(internal->pool, internal->dirty.pages, internal->dirty.count);
    free_pages(internal->pool, internal->pending.pages, internal->pending.count);
    pool_destroy(internal->pool);
    memory_free(internal->dirty.pages);
    memory_free(internal->pending.pages);
    memory_free(internal->groups);
    memory_free(internal->group_numbers.unused);
    memory_free(internal->ids.unused);
    memory_free(internal->manifest.chunks);
    buffer_free(&internal->chunk);
    memory_free(internal);
    memory_free(heap->objects);
    memory_free(heap->bookmarks);
    memory_free(heap);
}

size_t heap_largest_page(const struct heap *heap)
{
    return pool_largest_block(heap->internal->pool);
}

size_t heap_page_count(const struct heap *heap)
{
    return heap->internal->page_count;
}

bool heap_release_step(struct heap *heap)
{
    return pool_release_step(heap->internal->pool);
}

uint32_t heap_register(struct heap *heap, void *object)
{
    uint32_t id = number_pool_take(&heap->internal->ids);
    heap->objects =
        memory_grow(heap->objects, &heap->internal->object_capacity, (size_t)id + 1, sizeof *heap->objects);
    heap->objects[id] = object;
    return id;
}

void heap_unregister(struct heap *heap, uint32_t id)
{
    heap->objects[id] = NULL;
    number_pool_give(&heap->internal->ids, id);
}

uint32_t heap_add_group(struct heap_state *internal, struct group *group)
{
    uint32_t number = number_pool_take(&internal->group_numbers);
    REQUIRE(number < UINT32_MAX / CHUNK_PAGES);
    internal->groups = memory_grow(internal->groups, &internal->group_capacity, (size_t)number + 1,
                                   sizeof *internal->groups);
    internal->groups[number] = group;
    internal->stored_size += group->stored_size;
    return number;
}

void heap_place_page(struct heap_state *internal, struct page *page, uint32_t group_number, unsigned index)
{
    struct group *group = internal->groups[group_number];
    group->pages[index] = page;
    group->live |= (uint64_t)1 << index;
    group->live_size += page_stored_size(page);
    internal->live_size += page_stored_size(page);
    page->state = PAGE_STATE_CLEAN;
    page->slot = group_number * CHUNK_PAGES + index;
}

void heap_release_group(struct heap_state *internal, uint32_t group_number)
{
    struct group *group = internal->groups[group_number];
    if (group->live || (internal->chunk_pages && internal->open_group == group_number))
        return;
    internal->stored_size -= group->stored_size;
    internal->groups[group_number] = NULL;
    number_pool_give(&internal->group_numbers, group_number);
    memory_free(group);
}

static void leave_group(struct heap_state *internal, const struct page *page)
{
    struct group *group = internal->groups[page->slot / CHUNK_PAGES];
    group->pages[page->slot % CHUNK_PAGES] = NULL;
    group->live &= ~((uint64_t)1 << page->slot % CHUNK_PAGES);
    group->live_size -= page_stored_size(page);
    internal->live_size -= page_stored_size(page);
    heap_release_group(internal, page->slot / CHUNK_PAGES);
}

static bool is_pending(const struct heap *heap, const struct page *page)
{
    return page->state == !heap->dirty_mark;
}

static void join_dirty(struct heap *heap, struct page *page)
{
    struct heap_state *internal = heap->internal;
    REQUIRE(internal->dirty.count < UINT32_MAX);
    page->state = heap->dirty_mark;
    page->slot = (uint32_t)internal->dirty.count;
    page_array_push(&internal->dirty, page);
    internal->dirty_size += page_stored_size(page);
}

static void leave_dirty(struct heap_state *internal, const struct page *page)
{
    struct page *last = internal->dirty.pages[--internal->dirty.count];
    internal->dirty.pages[page->slot] = last;
    last->slot = page->slot;
    internal->dirty_size -= page_stored_size(page);
}

void page_make_dirty(struct heap *heap, struct page *page)
{
    if (is_pending(heap, page))
        heap_copy_out(heap, page);
    leave_group(heap->internal, page);
    join_dirty(heap, page);
}

struct page *page_allocate(struct heap_state *internal, uint32_t owner, uint8_t kind, size_t size)
{
    REQUIRE(size <= UINT32_MAX);
    struct page *page = pool_allocate(internal->pool, sizeof *page + size);
    *page = (struct page){.owner = owner, .size = (uint32_t)size, .kind = kind};
    return page;
}

struct page *page_create(struct heap *heap, uint32_t owner, enum page_kind kind, size_t size)
{
    struct page *page = page_allocate(heap->internal, owner, (uint8_t)kind, size);
    join_dirty(heap, page);
    heap->internal->page_count++;
    heap->allocated_size += size;
    return page;
}

void page_destroy(struct heap *heap, struct page *page)
{
    heap->internal->page_count--;
    if (is_pending(heap, page)) {
        page->state = PAGE_STATE_DOOMED;
        return;
    }
    if (page->state == PAGE_STATE_CLEAN)
        leave_group(heap->internal, page);
    else
        leave_dirty(heap->internal, page);
    pool_free(heap->internal->pool, page);
}

struct page *page_resize(struct heap *heap, struct page *page, size_t size)
{
    REQUIRE(size <= UINT32_MAX);
    page_touch(heap, page);
    size_t capacity = (size_t)page->size + page->spare;
    heap->internal->dirty_size += size - page->size;
    heap->allocated_size += size - MIN(size, page->size);
    if (size > capacity || capacity - size > MIN(SHRINK_SLACK, size / 2 + GROWTH_ROOM / 2)) {
        capacity = size + (size > capacity ? MIN(GROWTH_ROOM, size / SMALL_PAGE_ROOM_DIVISOR) : 0);
        page = pool_resize(heap->internal->pool, page, sizeof *page + MIN(size, page->size),
                           sizeof *page + capacity);
        heap->internal->dirty.pages[page->slot] = page;
    }
    page->size = (uint32_t)size;
    page->spare = (uint16_t)(capacity - size);
    return page;
}

/* The heap has a pointer to each page, and another to each blob. */
static size_t footprint_of_size(size_t size)
{
    return pool_block_size(sizeof(struct page) + size) + sizeof(struct page *);
}

size_t page_footprint(const struct page *page)
{
    return footprint_of_size((size_t)page->size + page->spare);
}

size_t blob_footprint(size_t size)
{
    return footprint_of_size(size) + sizeof(void *);
}

uint32_t blob_allocate(struct heap *heap, size_t size)
{
    struct page *page = page_create(heap, 0, PAGE_BLOB, size);
    page->owner = heap_register(heap, page);
    return page->owner;
}

uint32_t blob_create(struct heap *heap, struct slice bytes)
{
    uint32_t id = blob_allocate(heap, bytes.size);
    slice_copy(((struct page *)heap_object(heap, id))->bytes, bytes);
    return id;
}

void blob_replace(struct heap *heap, uint32_t id, struct slice bytes)
{
    slice_copy(blob_resize(heap, id, bytes.size), bytes);
}

uint8_t *blob_resize(struct heap *heap, uint32_t id, size_t size)
{
    struct page *page = page_resize(heap, heap_object(heap, id), size);
    heap->objects[id] = page;
    return page->bytes;
}

void blob_destroy(struct heap *heap, uint32_t id)
{
    page_destroy(heap, heap_object(heap, id));
    heap_unregister(heap, id);
}
