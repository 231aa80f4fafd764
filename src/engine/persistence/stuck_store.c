#include "engine/persistence/stuck_store.h"

#include "base/memory.h"
#include "engine/engine_internal.h"
#include "engine/persistence/dead_changes.h"
#include "engine/persistence/dead_values.h"
#include "engine/persistence/loading.h"
#include "storage/recovery/data_directory.h"
#include "storage/store.h"

/* Beside a snapshot's chunks: its manifest, and the log's next segment. */
#define OVERHEAD MIB
/* What is made room for beyond that, so that the store is not stuck again by the time that it has opened. */
#define CUSHION (2 * MIB)

struct rehearsal {
    struct codec codec;
    struct buffer packed;
    uint64_t size;
    uint64_t count;
};

static uint64_t measure_chunk(void *context, struct buffer *chunk)
{
    struct rehearsal *rehearsal = context;
    /* Above the ids of all stored chunks, as the heap expects of new ones. */
    struct blob_key key = {BLOB_CHUNK, INT64_MAX + rehearsal->count++};
    rehearsal->size += blob_pack(&rehearsal->codec, key, buffer_slice(chunk), &rehearsal->packed).whole.size;
    buffer_free(chunk);
    return key.id;
}

/* Goes through a snapshot without storing it, for only that tells how well the pages compress. */
static uint64_t measure_snapshot(struct heap *heap)
{
    struct rehearsal rehearsal = {0};
    heap_snapshot_begin(heap, (struct chunk_sink){&rehearsal, measure_chunk});
    while (!heap_snapshot_step(heap))
        continue;
    heap_snapshot_end(heap, false);
    codec_free(&rehearsal.codec);
    buffer_free(&rehearsal.packed);
    return store_space_for_chunks(rehearsal.size, rehearsal.count);
}

/* What a snapshot takes, if that is more than `room`, and otherwise 0. */
static uint64_t size_beyond(struct heap *heap, uint64_t room)
{
    struct heap_sizes sizes = heap_sizes(heap);
    if (store_space_for_chunks(sizes.dirty, sizes.dirty_chunks) + OVERHEAD <= room)
        return 0;
    uint64_t size = measure_snapshot(heap) + OVERHEAD;
    return size > room ? size : 0;
}

uint64_t stuck_store_need(struct engine *engine)
{
    struct store_space space = store_space(engine->store);
    uint64_t size = size_beyond(engine->space.heap, space.available);
    return size && size + CUSHION < space.available + space.log ? size + CUSHION : 0;
}

uint64_t stuck_store_lacked_room(struct engine *engine, uint64_t room)
{
    uint64_t size = size_beyond(engine->space.heap, room - MIN(room, CUSHION));
    return size ? size + CUSHION : 0;
}

enum status stuck_store_make_room(const struct engine_options *options, uint64_t need, struct error *error)
{
    struct source source = {0};
    struct file lock = {0};
    struct erasures erasures = {0};
    struct engine *scratch = engine_create(options);
    struct folder folder = folder_at(options->disk, options->directory);
    enum status status = data_directory_claim(&folder, &lock, error);
    if (status == STATUS_OK)
        status = source_open(&source, folder.disk, folder.path, error);
    if (status == STATUS_OK)
        status = dead_values_find(&source, scratch, &erasures, error);
    if (status == STATUS_OK)
        status = dead_changes_find(&source, scratch, &erasures, error);
    engine_destroy(scratch);
    if (status == STATUS_OK)
        status = log_erase(&source, &erasures, need, error);
    memory_free(erasures.items);
    file_close(&lock);
    source_close(&source);
    return status;
}
