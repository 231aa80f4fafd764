#include "storage/store_builder.h"

#include "base/features.h"
#include "base/random.h"
#include "base/require.h"
#include "storage/common/names.h"
#include "storage/log/segment.h"

void store_builder_begin(struct store_builder *builder, struct disk *disk, const char *directory,
                         struct identity identity, uint64_t seed)
{
    *builder = (struct store_builder){.folder = folder_at(disk, directory), .identity = identity};
    random_from_seed(seed, &builder->salt, sizeof builder->salt);
}

void store_builder_close(struct store_builder *builder)
{
    snapshot_writer_close(&builder->writer);
}

enum status store_builder_open(struct store_builder *builder, struct error *error)
{
    struct name name = name_of_snapshots(builder->identity.file_set);
    if (!folder_remove(&builder->folder, name.text))
        return error_set(error, STATUS_IO, "cannot remove %s/%s", builder->folder.path, name.text);
    return snapshot_writer_open(&builder->writer, &builder->folder, name.text, error);
}

enum status store_builder_put(struct store_builder *builder, const struct blob *chunk, struct error *error)
{
    builder->chunk_count++;
    builder->digest += chunk->checksum;
    return snapshot_writer_put(&builder->writer, chunk, error);
}

static enum status write_manifest(struct store_builder *builder, const struct snapshot *snapshot,
                                  struct error *error)
{
    struct codec codec = {0};
    struct buffer raw = {0}, packed = {0};
    manifest_encode(snapshot, &builder->identity, &raw);
    struct blob blob =
        blob_pack(&codec, (struct blob_key){BLOB_MANIFEST, snapshot->number}, buffer_slice(&raw), &packed);
    enum status status = snapshot_writer_put(&builder->writer, &blob, error);
    buffer_free(&raw);
    buffer_free(&packed);
    codec_free(&codec);
    return status == STATUS_OK ? snapshot_writer_commit(&builder->writer, error) : status;
}

static enum status write_segment(const struct store_builder *builder, const struct snapshot *snapshot,
                                 size_t room, struct error *error)
{
    struct segment_header header = {builder->identity, snapshot->place.segment,
                                    .first_lsn = snapshot->lsn + 1, .salt = builder->salt};
    struct buffer bytes = {0};
    segment_encode_header(&header, &bytes);
    memset(buffer_extend(&bytes, room), 0, room);
    struct name name = name_of_segment(builder->identity.file_set, header.number);
    enum status status =
        folder_publish(&builder->folder, NAME_NEW_SEGMENT, name.text, buffer_slice(&bytes), error);
    buffer_free(&bytes);
    return status;
}

enum status store_builder_finish(struct store_builder *builder, struct snapshot *snapshot, size_t log_room,
                                 struct error *error)
{
    bool has_data = snapshot->number > 0;
    snapshot->place = (struct log_place){has_data ? 2 : 1, SEGMENT_FIRST_OFFSET};
    enum status status = has_data ? write_manifest(builder, snapshot, error) : STATUS_OK;
    store_builder_close(builder);
    return status == STATUS_OK ? write_segment(builder, snapshot, log_room, error) : status;
}

struct control store_builder_control(const struct store_builder *builder, const struct snapshot *snapshot)
{
    struct control control = {.identity = builder->identity,
                              .snapshot = snapshot->number,
                              .durable_lsn = snapshot->lsn,
                              .created_us = snapshot->time_us,
                              .features = FEATURES_OF_NEW_STORE};
    if (snapshot->number == 0) {
        REQUIRE(snapshot->root.size <= STORE_FIRST_ROOT_LIMIT);
        control.root_size = snapshot->root.size;
        slice_copy(control.root, snapshot->root);
    }
    return control;
}
