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

static void page_array_push(struct page_array *array, struct page *page)
{
    array->pages = memory_grow(array->pages, &array->capacity, array->count + 1, sizeof *array->pages);
    array->pages[array->count++] = page;
}

uint32_t heap_register(struct heap *heap, void *object)
{
    uint32_t id = number_pool_take(&heap->state->ids);
    heap->objects =
        memory_grow(heap->objects, &heap->state->object_capacity, (size_t)id + 1, sizeof *heap->objects);
    heap->objects[id] = object;
    return id;
}

void heap_unregister(struct heap *heap, uint32_t id)
{
    heap->objects[id] = NULL;
    number_pool_give(&heap->state->ids, id);
}

static bool is_pending(const struct heap *heap, const struct page *page)
{
    return page->state == !heap->dirty_mark;
}

static void join_dirty(struct heap *heap, struct page *page)
{
    struct heap_state *state = heap->state;
    REQUIRE(state->dirty.count < UINT32_MAX);
    page->state = heap->dirty_mark;
    page->slot = (uint32_t)state->dirty.count;
    page_array_push(&state->dirty, page);
    state->dirty_size += page_stored_size(page);
}

static void leave_dirty(struct heap_state *state, const struct page *page)
{
    struct page *last = state->dirty.pages[--state->dirty.count];
    state->dirty.pages[page->slot] = last;
    last->slot = page->slot;
    state->dirty_size -= page_stored_size(page);
}

void page_make_dirty(struct heap *heap, struct page *page)
{
    if (is_pending(heap, page))
        heap_copy_out(heap, page);
    heap_leave_chunk(heap->state, page);
    join_dirty(heap, page);
}

struct page *page_allocate(struct heap_state *state, uint32_t owner, uint8_t kind, size_t size)
{
    REQUIRE(size <= UINT32_MAX);
    struct page *page = pool_allocate(state->pool, sizeof *page + size);
    *page = (struct page){.owner = owner, .size = (uint32_t)size, .kind = kind};
    return page;
}

struct page *page_create(struct heap *heap, uint32_t owner, enum page_kind kind, size_t size)
{
    struct page *page = page_allocate(heap->state, owner, (uint8_t)kind, size);
    join_dirty(heap, page);
    heap->state->page_count++;
    heap->allocated_size += size;
    return page;
}

void page_destroy(struct heap *heap, struct page *page)
{
    heap->state->page_count--;
    if (is_pending(heap, page)) {
        page->state = PAGE_STATE_DOOMED;
        return;
    }
    if (page->state == PAGE_STATE_CLEAN)
        heap_leave_chunk(heap->state, page);
    else
        leave_dirty(heap->state, page);
    pool_free(heap->state->pool, page);
}

struct page *page_resize(struct heap *heap, struct page *page, size_t size)
{
    REQUIRE(size <= UINT32_MAX);
    page_touch(heap, page);
    size_t capacity = (size_t)page->size + page->spare;
    heap->state->dirty_size += size - page->size;
    heap->allocated_size += size - MIN(size, page->size);
    if (size > capacity || capacity - size > MIN(SHRINK_SLACK, size / 2 + GROWTH_ROOM / 2)) {
        capacity = size + (size > capacity ? MIN(GROWTH_ROOM, size / SMALL_PAGE_ROOM_DIVISOR) : 0);
        page = pool_resize(heap->state->pool, page, sizeof *page + MIN(size, page->size),
                           sizeof *page + capacity);
        heap->state->dirty.pages[page->slot] = page;
    }
    page->size = (uint32_t)size;
    page->spare = (uint16_t)(capacity - size);
    return page;
}

/* The heap has a pointer to each page, and another to each overflow page. */
static size_t footprint_of_size(size_t size)
{
    return pool_block_size(sizeof(struct page) + size) + sizeof(struct page *);
}

size_t page_footprint(const struct page *page)
{
    return footprint_of_size((size_t)page->size + page->spare);
}

size_t overflow_footprint(size_t size)
{
    return footprint_of_size(size) + sizeof(void *);
}

uint32_t overflow_allocate(struct heap *heap, size_t size)
{
    struct page *page = page_create(heap, 0, PAGE_OVERFLOW, size);
    page->owner = heap_register(heap, page);
    return page->owner;
}

uint32_t overflow_create(struct heap *heap, struct slice bytes)
{
    uint32_t id = overflow_allocate(heap, bytes.size);
    slice_copy(((struct page *)heap_object(heap, id))->bytes, bytes);
    return id;
}

void overflow_replace(struct heap *heap, uint32_t id, struct slice bytes)
{
    slice_copy(overflow_resize(heap, id, bytes.size), bytes);
}

uint8_t *overflow_resize(struct heap *heap, uint32_t id, size_t size)
{
    struct page *page = page_resize(heap, heap_object(heap, id), size);
    heap->objects[id] = page;
    return page->bytes;
}

void overflow_destroy(struct heap *heap, uint32_t id)
{
    page_destroy(heap, heap_object(heap, id));
    heap_unregister(heap, id);
}
