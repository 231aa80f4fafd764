#include "tests/support/heap_round_trip.h"

#include "base/memory.h"
#include "base/require.h"

static uint64_t shelve(void *context, struct buffer *chunk)
{
    struct chunk_shelf *shelf = context;
    shelf->chunks = memory_grow(shelf->chunks, &shelf->capacity, shelf->count + 1, sizeof *shelf->chunks);
    shelf->chunks[shelf->count] = *chunk;
    shelf->last_snapshot_size += chunk->size;
    *chunk = (struct buffer){0};
    return shelf->count++;
}

struct chunk_sink chunk_shelf_sink(struct chunk_shelf *shelf)
{
    shelf->last_snapshot_size = 0;
    return (struct chunk_sink){shelf, shelve};
}

void chunk_shelf_free(struct chunk_shelf *shelf)
{
    for (size_t i = 0; i < shelf->count; i++)
        buffer_free(&shelf->chunks[i]);
    memory_free(shelf->chunks);
    *shelf = (struct chunk_shelf){0};
}

struct heap *heap_finish_and_load(struct chunk_shelf *shelf, struct heap *heap)
{
    while (!heap_snapshot_step(heap)) {
    }
    struct heap *loaded = heap_create(heap->hash_key);
    heap_load_begin(loaded, heap_id_limit(heap));
    const struct chunk_list *list = heap_snapshot_chunks(heap);
    for (size_t i = 0; i < list->count; i++)
        REQUIRE(heap_load_chunk(loaded, list->chunks[i], buffer_slice(&shelf->chunks[list->chunks[i].id])));
    heap_load_index(loaded);
    heap_snapshot_end(heap, true);
    return loaded;
}

struct heap *heap_round_trip(struct chunk_shelf *shelf, struct heap *heap)
{
    heap_snapshot_begin(heap, chunk_shelf_sink(shelf));
    return heap_finish_and_load(shelf, heap);
}

struct value value_round_trip(struct chunk_shelf *shelf, const struct value *value, struct value_space *space)
{
    *space = *value->space;
    space->heap = heap_round_trip(shelf, value->space->heap);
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
