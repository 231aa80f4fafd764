#include "storage/snapshot/blob.h"

#include "base/memory.h"
#include "base/radix_sort.h"
#include "base/require.h"
#include "storage/log/segment.h"

#include <stdlib.h>

enum {
    AT_VERSION = 8,
    AT_KIND = 12,
    AT_ID = 16,
    AT_RAW_SIZE = 24,
    AT_STORED_SIZE = 28,
    SMALLEST_CHUNK_USE = 1 + sizeof(uint64_t),
};

static uint64_t blob_checksum(struct slice whole)
{
    return checksum_of(slice_of(whole.data + AT_VERSION, whole.size - AT_VERSION), 0);
}

struct blob blob_pack(struct codec *codec, struct blob_key key, struct slice raw, struct buffer *target)
{
    REQUIRE(raw.size <= STORE_CHUNK_LIMIT);
    target->size = 0;
    uint8_t *header = buffer_reserve(target, BLOB_HEADER_SIZE + raw.size);
    size_t stored_size = codec_pack(codec, raw, 1, header + BLOB_HEADER_SIZE);
    target->size = BLOB_HEADER_SIZE + stored_size;
    store_u32(header + AT_VERSION, FORMAT_VERSION);
    store_u32(header + AT_KIND, key.kind);
    store_u64(header + AT_ID, key.id);
    store_u32(header + AT_RAW_SIZE, (uint32_t)raw.size);
    store_u32(header + AT_STORED_SIZE, (uint32_t)stored_size);
    store_u64(header, blob_checksum(buffer_slice(target)));
    return (struct blob){key, load_u64(header), raw.size, buffer_slice(target)};
}

enum status blob_parse(struct slice bytes, struct blob *blob, struct error *error)
{
    const uint8_t *header = bytes.data;
    if (bytes.size < BLOB_HEADER_SIZE || load_u32(header + AT_STORED_SIZE) > bytes.size - BLOB_HEADER_SIZE)
        return error_set(error, STATUS_DAMAGED, "it is cut short");
    *blob = (struct blob){
        .key = {(enum blob_kind)load_u32(header + AT_KIND), load_u64(header + AT_ID)},
        .checksum = load_u64(header),
        .raw_size = load_u32(header + AT_RAW_SIZE),
        .whole = slice_of(header, BLOB_HEADER_SIZE + (size_t)load_u32(header + AT_STORED_SIZE)),
    };
    if (blob->checksum != blob_checksum(blob->whole) || blob->raw_size > STORE_CHUNK_LIMIT)
        return error_set(error, STATUS_DAMAGED, "it fails its checksum");
    return version_check(load_u32(header + AT_VERSION), FORMAT_VERSION, error);
}

enum status blob_unpack(struct codec *codec, const struct blob *blob, struct buffer *scratch,
                        struct slice *raw, struct error *error)
{
    struct slice stored = slice_of(blob->whole.data + BLOB_HEADER_SIZE, blob->whole.size - BLOB_HEADER_SIZE);
    if (!codec_unpack(codec, stored, blob->raw_size, scratch, raw))
        return error_set(error, STATUS_DAMAGED, "it cannot be decompressed");
    return STATUS_OK;
}

void manifest_encode(const struct snapshot *snapshot, const struct identity *identity, struct buffer *raw)
{
    store_id_append(raw, &identity->id);
    append_u64(raw, identity->timeline);
    append_u64(raw, snapshot->number);
    append_u64(raw, snapshot->lsn);
    append_i64(raw, snapshot->time_us);
    append_u64(raw, snapshot->place.segment);
    append_u64(raw, snapshot->place.offset);
    append_u64(raw, snapshot->digest);
    append_u64(raw, snapshot->chunk_count);
    append_sized(raw, snapshot->root);
    uint64_t previous = 0;
    for (size_t i = 0; i < snapshot->chunk_count; i++) {
        append_varint(raw, snapshot->chunks[i].id - previous);
        append_u64(raw, snapshot->chunks[i].live_mask);
        previous = snapshot->chunks[i].id;
    }
}

static bool read_chunks(struct reader *fields, uint64_t count, struct snapshot *snapshot)
{
    if (count > fields->rest.size / SMALLEST_CHUNK_USE)
        return false;
    snapshot->chunks = memory_zeroed(count + 1, sizeof *snapshot->chunks);
    snapshot->chunk_count = count;
    uint64_t previous = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t id = previous + read_varint(fields);
        if (id <= previous)
            return false;
        snapshot->chunks[i] = (struct chunk_use){id, read_u64(fields)};
        previous = id;
    }
    return reader_finished(fields);
}

enum status manifest_decode(struct slice raw, const struct identity *identity, struct snapshot *snapshot,
                            struct error *error)
{
    struct reader fields = reader_of(raw);
    *snapshot = (struct snapshot){0};
    if (!store_id_equal(store_id_read(&fields), identity->id))
        return error_set(error, STATUS_DAMAGED, "it belongs to another store than the control file");
    snapshot->timeline = read_u64(&fields);
    snapshot->number = read_u64(&fields);
    snapshot->lsn = read_u64(&fields);
    snapshot->time_us = (int64_t)read_u64(&fields);
    snapshot->place.segment = read_u64(&fields);
    snapshot->place.offset = read_u64(&fields);
    snapshot->digest = read_u64(&fields);
    uint64_t count = read_u64(&fields);
    struct slice root = read_sized(&fields);
    if (root.size > STORE_ROOT_LIMIT || snapshot->place.offset < SEGMENT_FIRST_OFFSET ||
        !read_chunks(&fields, count, snapshot)) {
        snapshot_free(snapshot);
        return error_set(error, STATUS_DAMAGED, "it is malformed");
    }
    snapshot_set_root(snapshot, root);
    return STATUS_OK;
}

struct snapshot snapshot_first(const struct control *control)
{
    struct snapshot snapshot = {
        .timeline = 1, .time_us = control->created_us, .place = {1, SEGMENT_FIRST_OFFSET}};
    snapshot_set_root(&snapshot, slice_of(control->root, control->root_size));
    return snapshot;
}

void snapshot_set_root(struct snapshot *snapshot, struct slice root)
{
    uint8_t *copy = memory_allocate(root.size + 1);
    slice_copy(copy, root);
    snapshot->root = slice_of(copy, root.size);
}

int chunk_id_compare(const void *left, const void *right)
{
    uint64_t a = load_u64(left), b = load_u64(right);
    return (a > b) - (a < b);
}

void snapshot_sort_chunks(struct snapshot *snapshot)
{
    struct sort_item *items = memory_allocate((snapshot->chunk_count + 1) * sizeof *items);
    for (size_t i = 0; i < snapshot->chunk_count; i++)
        items[i] = (struct sort_item){snapshot->chunks[i].id, snapshot->chunks[i].live_mask};
    radix_sort(items, snapshot->chunk_count, NULL);
    for (size_t i = 0; i < snapshot->chunk_count; i++)
        snapshot->chunks[i] = (struct chunk_use){items[i].key, items[i].value};
    memory_free(items);
}

bool snapshot_uses(const struct snapshot *snapshot, uint64_t chunk_id)
{
    return snapshot->chunk_count > 0 && bsearch(&chunk_id, snapshot->chunks, snapshot->chunk_count,
                                                sizeof *snapshot->chunks, chunk_id_compare);
}

void snapshot_free(struct snapshot *snapshot)
{
    memory_free((void *)snapshot->root.data);
    memory_free(snapshot->chunks);
    *snapshot = (struct snapshot){0};
}

void snapshot_list_add(struct snapshot_list *list, struct snapshot snapshot)
{
    list->items = memory_grow(list->items, &list->capacity, list->count + 1, sizeof snapshot);
    list->items[list->count++] = snapshot;
}

void snapshot_list_drop(struct snapshot_list *list, size_t index)
{
    snapshot_free(&list->items[index]);
    list->count--;
    memmove(list->items + index, list->items + index + 1, (list->count - index) * sizeof *list->items);
}

void snapshot_list_free(struct snapshot_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        snapshot_free(&list->items[i]);
    memory_free(list->items);
    *list = (struct snapshot_list){0};
}
