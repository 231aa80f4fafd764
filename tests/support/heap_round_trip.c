#include "tests/support/heap_round_trip.h"

#include "base/memory.h"
#include "base/require.h"

static uint64_t put_chunk(void *context, struct buffer *chunk)
{
    struct chunk_store *store = context;
    store->chunks = memory_grow(store->chunks, &store->capacity, store->count + 1, sizeof *store->chunks);
    store->chunks[store->count] = *chunk;
    store->last_snapshot_size += chunk->size;
    *chunk = (struct buffer){0};
    return store->count++;
}

struct chunk_sink chunk_store_sink(struct chunk_store *store)
{
    store->last_snapshot_size = 0;
    return (struct chunk_sink){store, put_chunk};
}

void chunk_store_free(struct chunk_store *store)
{
    for (size_t i = 0; i < store->count; i++)
        buffer_free(&store->chunks[i]);
    memory_free(store->chunks);
    *store = (struct chunk_store){0};
}

struct heap *heap_finish_and_load(struct chunk_store *store, struct heap *heap)
{
    while (!heap_snapshot_step(heap)) {
    }
    struct heap *loaded = heap_create(heap->hash_key);
    heap_load_begin(loaded, heap_id_limit(heap), value_page_valid);
    const struct chunk_list *list = heap_snapshot_chunks(heap);
    for (size_t i = 0; i < list->count; i++)
        REQUIRE(heap_load_chunk(loaded, list->chunks[i], buffer_slice(&store->chunks[list->chunks[i].id])));
    heap_load_index(loaded);
    heap_snapshot_end(heap, true);
    return loaded;
}

struct heap *heap_round_trip(struct chunk_store *store, struct heap *heap)
{
    heap_snapshot_begin(heap, chunk_store_sink(store));
    return heap_finish_and_load(store, heap);
}

struct value value_round_trip(struct chunk_store *store, const struct value *value, struct value_space *space)
{
    *space = *value->space;
    space->heap = heap_round_trip(store, value->space->heap);
    const struct value_class *class = value_class_of(value->type);
    struct value loaded = value_empty(space, value->type);
    if (value->object) {
        value_set_object(&loaded, value->encoding, class->adopt(space, value->encoding, value->object->id));
        REQUIRE(loaded.object);
    } else {
        REQUIRE(value_count(value) == 0 || class->flat_valid(value->encoding, value->flat));
        value_set_flat(&loaded, value->encoding, value->flat);
    }
    heap_load_finish(space->heap);
    return loaded;
}
