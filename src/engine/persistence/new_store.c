/* Writes all of an engine's data as a new store. */
#include "engine/persistence/loading.h"

#include "engine/engine_internal.h"
#include "heap/heap_snapshot.h"
#include "storage/new_store.h"

static uint64_t put_chunk(void *store, struct buffer *chunk)
{
    return new_store_put(store, chunk);
}

enum status engine_write_store(struct engine *engine, struct disk *disk, const char *directory, uint64_t seed,
                               struct error *error)
{
    struct heap *heap = engine->space.heap;
    garbage_finish(&engine->garbage);
    reclaim_finish(engine, GARBAGE_SUSPECTED);
    heap_forget_chunks(heap);
    struct root root = root_of(engine);
    struct buffer root_bytes = {0};
    root_encode(&root, &root_bytes);
    size_t size = heap_dirty_size(heap);

    struct new_store store;
    new_store_begin(&store, disk, directory, engine->clock->wall_us(engine->clock), seed);
    heap_snapshot_begin(heap, (struct chunk_sink){&store, put_chunk});
    while (!heap_snapshot_step(heap))
        if (engine->progress)
            engine->progress(engine->progress_context, "writing the store",
                             MIN(store.chunk_count * CHUNK_TARGET_SIZE, size), size);
    struct chunk_changes changes = heap_snapshot_changes(heap);
    enum status status =
        new_store_finish(&store, buffer_slice(&root_bytes), changes.lines + changes.older_count,
                         changes.count - changes.older_count, error);
    heap_snapshot_end(heap, status == STATUS_OK);
    buffer_free(&root_bytes);
    return status;
}
