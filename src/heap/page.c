#include "heap/page.h"

#include "base/memory.h"
#include "base/require.h"
#include "heap/heap_internal.h"
#include "heap/version_chain_internal.h"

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
    struct page *page = pool_allocate(pool_for(state, kind), sizeof *page + size);
    *page = (struct page){.owner = owner, .size = (uint32_t)size, .kind = kind};
    return page;
}

static struct version_chain *chain_of_page(struct heap *heap, const struct page *page)
{
    return chain_of((struct page_owner){heap, page->owner});
}

static inline struct page *create(struct heap *heap, uint32_t owner, uint8_t kind, size_t size)
{
    struct page *page = page_allocate(heap->state, owner, kind, size);
    join_dirty(heap, page);
    heap->state->page_count++;
    struct version_chain *chain = chain_of_page(heap, page);
    if (chain)
        chain_note_birth(chain, (uintptr_t)page);
    return page;
}

struct page *page_create(struct heap *heap, uint32_t owner, enum page_kind kind, size_t size)
{
    heap->allocated_size += size;
    return create(heap, owner, (uint8_t)kind, size);
}

/* Takes the page out of every snapshot that has not begun. */
static void withdraw(struct heap *heap, struct page *page)
{
    heap->state->page_count--;
    bool pending = is_pending(heap, page);
    if (page->state == PAGE_STATE_CLEAN)
        heap_leave_chunk(heap->state, page);
    else if (!pending)
        leave_dirty(heap->state, page);
    page->state = pending ? PAGE_STATE_KEPT_PENDING : PAGE_STATE_KEPT;
}

void page_free_withdrawn(struct heap *heap, struct page *page)
{
    if (page->state == PAGE_STATE_KEPT_PENDING)
        page->state = PAGE_STATE_DOOMED;
    else
        page_free(heap->state, page);
}

/* Returns whether the page is gone. If not, a version keeps it. */
static bool let_go(struct heap *heap, struct version_chain *chain, uint64_t key, struct page *page,
                   enum item_kind kind)
{
    withdraw(heap, page);
    if (chain && chain_keep(chain, key, (struct kept_item){page, .size = page_footprint(page), .kind = kind}))
        return false;
    page_free_withdrawn(heap, page);
    return true;
}

void page_destroy(struct heap *heap, struct page *page)
{
    let_go(heap, chain_of_page(heap, page), (uintptr_t)page, page, ITEM_PAGE);
}

struct page *page_make_writable(struct heap *heap, struct page *page)
{
    const struct version_chain *chain = chain_of_page(heap, page);
    if (chain && chain_shares(chain, (uintptr_t)page)) {
        struct page *copy = create(heap, page->owner, page->kind, page->size);
        memcpy(copy->bytes, page->bytes, page->size);
        page_destroy(heap, page);
        return copy;
    }
    if (page->state != heap->dirty_mark)
        page_make_dirty(heap, page);
    return page;
}

/* For a page that was touched. */
static struct page *set_capacity(struct heap *heap, struct page *page, size_t kept, size_t capacity)
{
    uintptr_t address = (uintptr_t)page;
    page = pool_resize(pool_for(heap->state, page->kind), page, sizeof *page + kept, sizeof *page + capacity);
    heap->state->dirty.pages[page->slot] = page;
    struct version_chain *chain = chain_of_page(heap, page);
    if (chain)
        chain_note_move(chain, address, (uintptr_t)page);
    return page;
}

struct page *page_trim(struct heap *heap, struct page *page)
{
    if (page->spare == 0)
        return page;
    page = page_touch(heap, page);
    page = set_capacity(heap, page, page->size, page->size);
    page->spare = 0;
    return page;
}

struct page *page_resize(struct heap *heap, struct page *page, size_t size)
{
    REQUIRE(size <= UINT32_MAX);
    page = page_touch(heap, page);
    size_t capacity = (size_t)page->size + page->spare;
    heap->state->dirty_size += size - page->size;
    heap->allocated_size += size - MIN(size, page->size);
    if (size > capacity || capacity - size > MIN(SHRINK_SLACK, size / 2 + GROWTH_ROOM / 2)) {
        /* Room that would not hold another such step is no use. */
        bool gets_room = size > capacity && size - page->size <= GROWTH_ROOM;
        capacity = size + (gets_room ? MIN(GROWTH_ROOM, size / SMALL_PAGE_ROOM_DIVISOR) : 0);
        page = set_capacity(heap, page, MIN(size, page->size), capacity);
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

/* An overflow page moves as it changes, so it goes by its id. No address of an item is odd. */
static uint64_t overflow_key(uint32_t id)
{
    return 2 * (uint64_t)id + 1;
}

uint32_t overflow_allocate(struct page_owner owner, size_t size)
{
    struct page *page = page_create(owner.heap, 0, PAGE_OVERFLOW, size);
    page->owner = heap_register(owner.heap, page);
    struct version_chain *chain = chain_of(owner);
    if (chain)
        chain_note_birth(chain, overflow_key(page->owner));
    return page->owner;
}

bool overflow_is_shared(struct page_owner owner, uint32_t id)
{
    const struct version_chain *chain = chain_of(owner);
    return chain && chain_shares(chain, overflow_key(id));
}

uint32_t overflow_create(struct page_owner owner, struct slice bytes)
{
    uint32_t id = overflow_allocate(owner, bytes.size);
    slice_copy(((struct page *)heap_object(owner.heap, id))->bytes, bytes);
    return id;
}

void overflow_replace(struct heap *heap, uint32_t id, struct slice bytes)
{
    slice_copy(overflow_resize(heap, id, bytes.size), bytes);
}

uint8_t *overflow_resize(struct heap *heap, uint32_t id, size_t size)
{
    struct page *page = page_resize(heap, heap_object(heap, id), size);
    heap_set_object(heap, id, page);
    return page->bytes;
}

void overflow_destroy(struct page_owner owner, uint32_t id)
{
    if (let_go(owner.heap, chain_of(owner), overflow_key(id), heap_object(owner.heap, id), ITEM_OVERFLOW))
        heap_unregister(owner.heap, id);
}
