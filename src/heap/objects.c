/* The table from ids to objects. */
#include "base/memory.h"
#include "heap/heap_internal.h"
#include "heap/version_chain_internal.h"

void heap_reserve_ids(struct heap *heap, uint64_t limit)
{
    while (heap->state->object_capacity < limit) {
        struct object_place place = object_place_of((uint32_t)heap->state->object_capacity);
        size_t count = (size_t)1 << place.segment_bits;
        heap->objects[place.segment] = memory_zeroed(count, sizeof(void *));
        heap->state->object_capacity += count;
    }
}

void heap_set_object(struct heap *heap, uint32_t id, void *object)
{
    struct object_place place = object_place_of(id);
    heap->objects[place.segment][place.index] = object;
}

uint32_t heap_register(struct heap *heap, void *object)
{
    uint32_t id = number_pool_take(&heap->state->ids);
    heap_reserve_ids(heap, (uint64_t)id + 1);
    heap_set_object(heap, id, object);
    return id;
}

void heap_unregister(struct heap *heap, uint32_t id)
{
    struct version_chain *chain = chain_of((struct page_owner){heap, id});
    if (chain)
        chain_disown(chain);
    heap_set_object(heap, id, NULL);
    number_pool_give(&heap->state->ids, id);
}
