#include "storage/backup/backup_point.h"

#include "base/memory.h"

#include <stdlib.h>

void packed_blobs_add(struct packed_blobs *list, struct packed_blob blob)
{
    list->items = memory_grow(list->items, &list->capacity, list->count + 1, sizeof blob);
    list->items[list->count++] = blob;
}

const struct packed_blob *packed_blobs_find(const struct packed_blobs *list, uint64_t id)
{
    return list->count ? bsearch(&id, list->items, list->count, sizeof *list->items, chunk_id_compare) : NULL;
}

static void encode_blobs(const struct packed_blobs *list, struct buffer *raw)
{
    append_varint(raw, list->count);
    uint64_t previous = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct packed_blob *blob = &list->items[i];
        append_varint(raw, blob->id - previous);
        append_u64(raw, blob->checksum);
        append_varint(raw, blob->pack);
        append_varint(raw, blob->offset);
        append_varint(raw, blob->size);
        previous = blob->id;
    }
}

void backup_point_encode(const struct backup_point *point, struct buffer *raw)
{
    store_id_append(raw, &point->identity.id);
    append_u64(raw, point->identity.timeline);
    append_u64(raw, point->line);
    append_u64(raw, point->last_lsn);
    append_i64(raw, point->time_us);
    append_u64(raw, point->fingerprint);
    buffer_append_byte(raw, point->continues);
    append_varint(raw, point->snapshots.count);
    for (size_t i = 0; i < point->snapshots.count; i++) {
        const struct snapshot *snapshot = &point->snapshots.items[i];
        struct buffer manifest = {0};
        manifest_encode(snapshot, &(struct identity){point->identity.id, 0, snapshot->timeline}, &manifest);
        append_sized(raw, buffer_slice(&manifest));
        buffer_free(&manifest);
    }
    encode_blobs(&point->chunks, raw);
    encode_blobs(&point->log, raw);
    if (point->rewinds > 0)
        append_varint(raw, point->rewinds);
}

static void decode_blobs(struct reader *fields, struct packed_blobs *list)
{
    uint64_t previous = 0;
    for (uint64_t count = read_varint(fields); count > 0 && !fields->failed; count--) {
        struct packed_blob blob = {.id = previous + read_varint(fields)};
        blob.checksum = read_u64(fields);
        blob.pack = read_varint(fields);
        blob.offset = read_varint(fields);
        blob.size = read_varint(fields);
        fields->failed |= blob.id < previous || blob.size < BLOB_HEADER_SIZE ||
                          blob.size > BLOB_HEADER_SIZE + STORE_CHUNK_LIMIT;
        packed_blobs_add(list, blob);
        previous = blob.id;
    }
}

static bool snapshots_fit(const struct backup_point *point)
{
    uint64_t lsn = 0;
    for (size_t i = 0; i < point->snapshots.count; i++) {
        const struct snapshot *snapshot = &point->snapshots.items[i];
        if (snapshot->lsn < lsn)
            return false;
        lsn = snapshot->lsn;
        for (size_t j = 0; j < snapshot->chunk_count; j++)
            if (!packed_blobs_find(&point->chunks, snapshot->chunks[j].id))
                return false;
    }
    return point->snapshots.count > 0 && lsn <= point->last_lsn;
}

enum status backup_point_decode(struct slice raw, struct backup_point *point, struct error *error)
{
    struct reader fields = reader_of(raw);
    *point = (struct backup_point){.identity.id = store_id_read(&fields)};
    point->identity.timeline = read_u64(&fields);
    point->line = read_u64(&fields);
    point->last_lsn = read_u64(&fields);
    point->time_us = (int64_t)read_u64(&fields);
    point->fingerprint = read_u64(&fields);
    point->continues = read_u8(&fields) != 0;
    for (uint64_t count = read_varint(&fields); count > 0; count--) {
        struct snapshot snapshot;
        enum status status = manifest_decode(read_sized(&fields), &point->identity, &snapshot, error);
        if (status != STATUS_OK)
            return error_wrap(error, status, "one of its manifests");
        snapshot_list_add(&point->snapshots, snapshot);
    }
    decode_blobs(&fields, &point->chunks);
    decode_blobs(&fields, &point->log);
    point->rewinds = fields.rest.size > 0 ? read_varint(&fields) : 0;
    if (!reader_finished(&fields) || !snapshots_fit(point))
        return error_set(error, STATUS_DAMAGED, "it is malformed");
    return STATUS_OK;
}

void backup_point_free(struct backup_point *point)
{
    snapshot_list_free(&point->snapshots);
    memory_free(point->chunks.items);
    memory_free(point->log.items);
    *point = (struct backup_point){0};
}

void backup_point_add_snapshot(struct backup_point *point, const struct snapshot *snapshot)
{
    struct snapshot copy = *snapshot;
    snapshot_set_root(&copy, snapshot->root);
    copy.chunks = memory_zeroed(copy.chunk_count + 1, sizeof *copy.chunks);
    slice_copy(copy.chunks, slice_of(snapshot->chunks, copy.chunk_count * sizeof *copy.chunks));
    snapshot_list_add(&point->snapshots, copy);
}

size_t backup_point_seek(const struct backup_point *point, uint64_t lsn)
{
    size_t index = 0;
    /* A run that begins with the very record that is wanted may begin in the middle of it. */
    while (index + 1 < point->log.count && point->log.items[index + 1].id <= lsn)
        index++;
    return index;
}

size_t backup_point_first_run(const struct backup_point *point, const struct snapshot *snapshot)
{
    return snapshot->lsn == point->last_lsn ? point->log.count : backup_point_seek(point, snapshot->lsn);
}

void backup_point_narrow(struct backup_point *point, size_t index)
{
    for (size_t i = point->snapshots.count; i-- > 0;)
        if (i != index)
            snapshot_list_drop(&point->snapshots, i);
    const struct snapshot *snapshot = point->snapshots.items;
    size_t kept = 0;
    for (size_t i = 0; i < point->chunks.count; i++)
        if (snapshot_uses(snapshot, point->chunks.items[i].id))
            point->chunks.items[kept++] = point->chunks.items[i];
    point->chunks.count = kept;
    size_t first = backup_point_first_run(point, snapshot);
    point->log.count -= first;
    for (size_t i = 0; i < point->log.count; i++)
        point->log.items[i] = point->log.items[first + i];
    point->continues = false;
}

uint64_t backup_point_size(const struct backup_point *point)
{
    uint64_t size = 0;
    for (size_t i = 0; i < point->chunks.count; i++)
        size += point->chunks.items[i].size;
    for (size_t i = 0; i < point->log.count; i++)
        size += point->log.items[i].size;
    return size;
}

void log_run_append(struct buffer *run, const struct batch *batch)
{
    append_u16(run, batch->flags);
    append_u16(run, batch->record_count);
    append_u32(run, batch->raw_size);
    append_u64(run, batch->first_lsn);
    append_i64(run, batch->time_us);
    append_sized(run, batch->stored);
}

bool log_run_next(struct reader *run, struct batch *batch)
{
    *batch = (struct batch){.flags = read_u16(run)};
    batch->record_count = read_u16(run);
    batch->raw_size = read_u32(run);
    batch->first_lsn = read_u64(run);
    batch->time_us = (int64_t)read_u64(run);
    batch->stored = read_sized(run);
    return !run->failed && batch->raw_size <= BATCH_RAW_LIMIT && batch->stored.size <= batch->raw_size;
}
