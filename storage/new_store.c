#include "storage/new_store.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/require.h"
#include "storage/io/names.h"
#include "storage/log/segment.h"

#include <stdlib.h>

#define SEGMENT_SIZE (512 * KIB)

enum {
    GENERATION = 1,
    LSN = 1,
    SEGMENT = 2,
};

void new_store_begin(struct new_store *store, const char *directory, int64_t now_us)
{
    *store = (struct new_store){
        .disk = disk_of_system(),
        .control = {.identity = {.edition = 1, .timeline = 1},
                    .generation = GENERATION,
                    .durable_lsn = LSN,
                    .created_us = now_us},
    };
    store->folder = (struct folder){&store->disk, directory};
    random_from_system(store->control.identity.id.bytes, STORE_ID_SIZE);
    store->status =
        snapshot_writer_open(&store->writer, &store->folder,
                             name_of_snapshots(store->control.identity.edition).text, &store->error);
}

static uint64_t put_blob(struct new_store *store, struct blob_key key, struct slice raw)
{
    if (store->status != STATUS_OK)
        return 0;
    struct blob blob = blob_pack(&store->codec, key, raw, &store->packed);
    store->status = snapshot_writer_put(&store->writer, &blob, &store->error);
    return blob.checksum;
}

uint64_t new_store_put(struct new_store *store, struct slice chunk)
{
    uint64_t id = ((uint64_t)GENERATION << CHUNK_ID_GENERATION_SHIFT) + ++store->chunk_count;
    store->digest += put_blob(store, (struct blob_key){BLOB_CHUNK, id}, chunk);
    return id;
}

static void put_manifest(struct new_store *store, struct slice root, const struct chunk_use *chunks,
                         size_t count)
{
    REQUIRE(count == store->chunk_count);
    struct generation generation = {.number = GENERATION,
                                    .lsn = LSN,
                                    .time_us = store->control.created_us,
                                    .place = {SEGMENT, SEGMENT_FIRST_OFFSET},
                                    .root = root,
                                    .chunks = memory_zeroed(count + 1, sizeof *chunks),
                                    .chunk_count = count,
                                    .digest = store->digest};
    slice_copy(generation.chunks, slice_of(chunks, count * sizeof *chunks));
    qsort(generation.chunks, count, sizeof *chunks, chunk_id_compare);
    struct buffer raw = {0};
    manifest_encode(&generation, &store->control.identity, &raw);
    put_blob(store, (struct blob_key){BLOB_MANIFEST, GENERATION}, buffer_slice(&raw));
    buffer_free(&raw);
    memory_free(generation.chunks);
}

static enum status write_segment(const struct new_store *store, struct error *error)
{
    struct segment_header header = {
        .identity = store->control.identity, .number = SEGMENT, .first_lsn = LSN + 1};
    random_from_system(&header.salt, sizeof header.salt);
    struct buffer bytes = {0};
    segment_encode_header(&header, &bytes);
    memset(buffer_extend(&bytes, SEGMENT_SIZE - SEGMENT_FIRST_OFFSET), 0,
           SEGMENT_SIZE - SEGMENT_FIRST_OFFSET);
    enum status status =
        folder_publish(&store->folder, name_of_spare(1).text,
                       name_of_segment(header.identity.edition, SEGMENT).text, buffer_slice(&bytes), error);
    buffer_free(&bytes);
    return status;
}

enum status new_store_finish(struct new_store *store, struct slice root, const struct chunk_use *chunks,
                             size_t count, struct error *error)
{
    put_manifest(store, root, chunks, count);
    *error = store->error;
    enum status status =
        store->status == STATUS_OK ? snapshot_writer_commit(&store->writer, error) : store->status;
    snapshot_writer_close(&store->writer);
    codec_free(&store->codec);
    buffer_free(&store->packed);
    if (status == STATUS_OK)
        status = write_segment(store, error);
    return status == STATUS_OK ? control_create(&store->folder, &store->control, error) : status;
}
