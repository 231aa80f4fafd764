#include "storage/new_store.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/require.h"
#include "storage/log/segment.h"

#define SEGMENT_SIZE (512 * KIB)

enum {
    SNAPSHOT = 1,
    LSN = 1,
};

void new_store_begin(struct new_store *store, struct disk *disk, const char *directory, int64_t now_us,
                     uint64_t seed)
{
    struct identity identity = {.file_set = 1, .timeline = 1};
    random_from_seed(seed, identity.id.bytes, STORE_ID_SIZE);
    *store = (struct new_store){.created_us = now_us};
    pthread_mutex_init(&store->mutex, NULL);
    pthread_cond_init(&store->turn_has_passed, NULL);
    store_builder_begin(&store->builder, disk, directory, identity, seed);
    store->status = store_builder_open(&store->builder, &store->error);
}

static void pack_lot(struct chunk_lot *lot)
{
    for (size_t i = 0; i < lot->count; i++) {
        struct buffer raw = lot->bytes[i];
        lot->bytes[i] = (struct buffer){0};
        lot->blobs[i] = blob_pack(&lot->codec, lot->blobs[i].key, buffer_slice(&raw), &lot->bytes[i]);
        buffer_free(&raw);
    }
}

static void *pack_and_write(void *context)
{
    struct chunk_lot *lot = context;
    struct new_store *store = lot->store;
    pack_lot(lot);
    pthread_mutex_lock(&store->mutex);
    while (store->turn != lot->number)
        pthread_cond_wait(&store->turn_has_passed, &store->mutex);
    for (size_t i = 0; i < lot->count; i++) {
        if (store->status == STATUS_OK)
            store->status = store_builder_put(&store->builder, &lot->blobs[i], &store->error);
        buffer_free(&lot->bytes[i]);
    }
    store->turn++;
    pthread_cond_broadcast(&store->turn_has_passed);
    pthread_mutex_unlock(&store->mutex);
    return NULL;
}

static void await_lot(struct chunk_lot *lot)
{
    side_task_await(&lot->task);
    *lot = (struct chunk_lot){.codec = lot->codec};
}

static void send_lot(struct new_store *store)
{
    struct chunk_lot *lot = &store->lots[store->filling % NEW_STORE_LOTS];
    lot->store = store;
    lot->number = store->filling++;
    side_task_start(&lot->task, pack_and_write, lot);
    await_lot(&store->lots[store->filling % NEW_STORE_LOTS]);
}

uint64_t new_store_put(struct new_store *store, struct buffer *chunk)
{
    uint64_t id = ((uint64_t)SNAPSHOT << CHUNK_ID_SNAPSHOT_SHIFT) + ++store->chunk_count;
    if (store->status != STATUS_OK) {
        buffer_free(chunk);
        return id;
    }
    struct chunk_lot *lot = &store->lots[store->filling % NEW_STORE_LOTS];
    lot->raw_size += chunk->size;
    lot->blobs[lot->count].key = (struct blob_key){BLOB_CHUNK, id};
    lot->bytes[lot->count++] = *chunk;
    *chunk = (struct buffer){0};
    if (lot->count == NEW_STORE_LOT_CHUNKS || lot->raw_size >= SNAPSHOT_TRANSACTION_SIZE)
        send_lot(store);
    return id;
}

enum status new_store_finish(struct new_store *store, struct slice root, const struct chunk_use *chunks,
                             size_t count, struct error *error)
{
    struct store_builder *builder = &store->builder;
    REQUIRE(count == store->chunk_count);
    send_lot(store);
    for (size_t i = 0; i < COUNT_OF(store->lots); i++) {
        await_lot(&store->lots[i]);
        codec_free(&store->lots[i].codec);
    }
    pthread_cond_destroy(&store->turn_has_passed);
    pthread_mutex_destroy(&store->mutex);
    if (store->status != STATUS_OK) {
        store_builder_close(builder);
        *error = store->error;
        return store->status;
    }
    struct snapshot snapshot = {.number = SNAPSHOT,
                                .lsn = LSN,
                                .time_us = store->created_us,
                                .root = root,
                                .chunks = memory_zeroed(count + 1, sizeof *chunks),
                                .chunk_count = count,
                                .digest = builder->digest};
    slice_copy(snapshot.chunks, slice_of(chunks, count * sizeof *chunks));
    snapshot_sort_chunks(&snapshot);
    enum status status = store_builder_finish(builder, &snapshot, SEGMENT_SIZE - SEGMENT_FIRST_OFFSET, error);
    struct control control = store_builder_control(builder, &snapshot);
    memory_free(snapshot.chunks);
    return status == STATUS_OK ? control_create(&builder->folder, &control, error) : status;
}
