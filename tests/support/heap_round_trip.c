#include "tests/support/heap_round_trip.h"

#include "base/memory.h"
#include "base/require.h"
#include "structures/dictionary/collector.h"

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
    memory_free(store->live_masks);
    *store = (struct chunk_store){0};
}

static void apply_changes(struct chunk_store *store, struct chunk_changes changes)
{
    uint64_t *masks = memory_zeroed(store->count + 1, sizeof *masks);
    slice_copy(masks, slice_of(store->live_masks, store->mask_count * sizeof *masks));
    memory_free(store->live_masks);
    store->live_masks = masks;
    store->mask_count = store->count;
    for (size_t i = 0; i < changes.count; i++) {
        struct chunk_use line = changes.lines[i];
        masks[line.id] = i < changes.older_count ? masks[line.id] & line.live_mask : line.live_mask;
    }
}

struct heap *heap_finish_and_load(struct chunk_store *store, struct heap *heap)
{
    while (!heap_snapshot_step(heap)) {
    }
    struct heap *loaded = heap_create(heap->hash_key);
    heap_load_begin(loaded, heap_id_limit(heap), value_page_valid);
    apply_changes(store, heap_snapshot_changes(heap));
    for (size_t id = 0; id < store->count; id++)
        if (store->live_masks[id])
            REQUIRE(heap_load_chunk(loaded, (struct chunk_use){id, store->live_masks[id]},
                                    buffer_slice(&store->chunks[id])));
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
    value_space_create(space, heap_round_trip(store, value->space->heap));
    REQUIRE(value_space_adopt(space));
    const struct value_class *class = value_class_of(value->type);
    struct value loaded = value_empty(space, value->type);
    if (value->object) {
        value_set_object(&loaded, value->encoding, class->adopt(space, value->encoding, value->object->id));
        REQUIRE(loaded.object);
    } else {
        REQUIRE(value_count(value) == 0 || class->flat_valid(value->encoding, value->flat));
        value_set_flat(&loaded, value->encoding, value->flat);
    }
    REQUIRE(value_space_finish_load(space));
    return loaded;
}

void collect_texts(struct value_space *space)
{
    while (collector_step(space->dictionary, 1000)) {
    }
    collector_begin(space->dictionary, SIZE_MAX);
    while (collector_step(space->dictionary, 1000)) {
    }
}

size_t pages_in_use(struct value_space *space)
{
    REQUIRE(!value_space_check(space));
    collect_texts(space);
    REQUIRE(!value_space_check(space));
    return heap_page_count(space->heap);
}
