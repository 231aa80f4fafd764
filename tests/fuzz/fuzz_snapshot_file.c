/* The input as an LMDB file, which has no checksums to get past, and as the raw bytes of a manifest. */
#include "base/require.h"
#include "storage/snapshot/snapshot_reader.h"
#include "tests/fuzz/fuzz.h"

/* A disk on which every name is the input. */
struct input_disk {
    struct disk disk;
    struct slice bytes;
};

static int open_input(struct disk *disk, const char *path, enum disk_mode mode, int *handle)
{
    (void)disk, (void)path;
    REQUIRE(mode == DISK_READ);
    *handle = 0;
    return 0;
}

static void close_input(struct disk *disk, int handle)
{
    (void)disk, (void)handle;
}

static int read_input(struct disk *disk, int handle, uint64_t offset, void *bytes, size_t size, size_t *done)
{
    (void)handle;
    struct slice input = CONTAINER_OF(disk, struct input_disk, disk)->bytes;
    *done = offset < input.size ? MIN(size, input.size - offset) : 0;
    if (*done > 0)
        memcpy(bytes, input.data + offset, *done);
    return 0;
}

static int measure_input(struct disk *disk, int handle, uint64_t *size)
{
    (void)handle;
    *size = CONTAINER_OF(disk, struct input_disk, disk)->bytes.size;
    return 0;
}

static void read_as_file(struct slice bytes)
{
    struct input_disk input = {
        {.open = open_input, .close = close_input, .read = read_input, .size = measure_input}, bytes};
    struct lmdb_index index;
    struct error error;
    struct buffer stored = {0};
    REQUIRE(lmdb_index_open(&index, &(struct folder){&input.disk, "fuzz"}, "input", &error) == STATUS_OK);
    for (size_t i = 0; i < index.blob_count; i++) {
        struct blob blob;
        struct blob_key key = index.blobs[i].key;
        REQUIRE(lmdb_index_find(&index, key) == &index.blobs[i]);
        REQUIRE(snapshot_read_blob(&index, key, &stored, &blob, &error) != STATUS_IO);
    }
    buffer_free(&stored);
    lmdb_index_close(&index);
}

static void read_as_manifest(struct slice bytes)
{
    struct reader reader = reader_of(bytes);
    struct identity identity = {.id = store_id_read(&reader)};
    struct snapshot snapshot;
    struct error error;
    if (manifest_decode(bytes, &identity, &snapshot, &error) != STATUS_OK)
        return;
    for (size_t i = 0; i < snapshot.chunk_count; i++)
        REQUIRE(snapshot_uses(&snapshot, snapshot.chunks[i].id));
    snapshot_free(&snapshot);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_as_file(slice_of(data, size));
    read_as_manifest(slice_of(data, size));
    return 0;
}
