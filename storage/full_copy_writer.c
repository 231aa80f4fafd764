#include "storage/full_copy_writer.h"

#include "base/memory.h"
#include "storage/common/set_aside.h"
#include "storage/recovery/data_directory.h"

#include <stdlib.h>

enum {
    DECIMAL = 10
};

void full_copy_begin(struct full_copy_writer *writer, struct disk *disk, const char *directory,
                     struct identity identity, uint64_t seed)
{
    *writer = (struct full_copy_writer){0};
    store_builder_begin(&writer->builder, disk, directory, identity, seed);
}

void full_copy_close(struct full_copy_writer *writer)
{
    store_builder_close(&writer->builder);
    snapshot_free(&writer->snapshot);
}

static enum status take_manifest(struct full_copy_writer *writer, const struct blob *blob,
                                 struct error *error)
{
    if (blob->key.kind != BLOB_MANIFEST)
        return error_set(error, STATUS_DAMAGED, "the copy does not begin with a manifest");
    struct codec codec = {0};
    struct buffer scratch = {0};
    struct slice raw;
    enum status status = blob_unpack(&codec, blob, &scratch, &raw, error);
    if (status == STATUS_OK)
        status = manifest_decode(raw, &writer->builder.identity, &writer->snapshot, error);
    codec_free(&codec);
    buffer_free(&scratch);
    if (status != STATUS_OK)
        return error_wrap(error, status, "the copy's manifest");
    writer->has_manifest = true;
    return store_builder_open(&writer->builder, error);
}

enum status full_copy_take(struct full_copy_writer *writer, struct slice bytes, struct error *error)
{
    struct blob blob;
    enum status status = blob_parse(bytes, &blob, error);
    if (status != STATUS_OK)
        return error_wrap(error, status, "a part of the copy");
    if (!writer->has_manifest)
        return take_manifest(writer, &blob, error);
    const struct snapshot *snapshot = &writer->snapshot;
    if (blob.key.kind != BLOB_CHUNK || writer->builder.chunk_count == snapshot->chunk_count ||
        blob.key.id != snapshot->chunks[writer->builder.chunk_count].id)
        return error_set(error, STATUS_DAMAGED, "the copy has a part that its manifest does not name next");
    return store_builder_put(&writer->builder, &blob, error);
}

enum status full_copy_rest(struct full_copy_writer *writer, struct error *error)
{
    return snapshot_writer_commit(&writer->builder.writer, error);
}

enum status full_copy_finish(struct full_copy_writer *writer, struct error *error)
{
    if (!writer->has_manifest || writer->builder.chunk_count != writer->snapshot.chunk_count ||
        writer->builder.digest != writer->snapshot.digest)
        return error_set(error, STATUS_DAMAGED, "the copy's chunks are not those of its manifest");
    writer->snapshot.number = MAX(writer->snapshot.number, 1);
    /* The segment is only a header, so the first record begins the next. */
    return store_builder_finish(&writer->builder, &writer->snapshot, 0, error);
}

/* An earlier try may have been cut short. If a power cut brought its link back, full_copy_tidy would set
 * aside what is left of a file set that it has begun to remove. */
static enum status forget_aside(const struct folder *folder, uint64_t file_set, struct error *error)
{
    uint64_t number;
    struct set_aside found;
    enum status status = set_aside_find_store(folder, file_set, &number, error);
    if (status == STATUS_OK)
        status = set_aside_list(folder, &found, error);
    if (status != STATUS_OK)
        return status;
    if (number && !folder_remove(folder, name_in_aside(number, NAME_CONTROL).text))
        return error_set(error, STATUS_IO, "cannot remove %s/%s", folder->path,
                         name_in_aside(number, NAME_CONTROL).text);
    /* A link that is gone already has left an empty directory, which has the next number. */
    char *path = folder_path(folder, name_of_aside(number ? number : found.newest_number + 1).text);
    status = folder_sync(&(struct folder){folder->disk, path}, error);
    memory_free(path);
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

/* The old control file in that folder is what tells full_copy_tidy to move the rest there. */
static enum status prepare_aside(const struct folder *folder, struct name *aside, struct error *error)
{
    struct set_aside found;
    enum status status = set_aside_list(folder, &found, error);
    uint64_t number = found.newest_number + 1;
    *aside = name_of_aside(number);
    return status == STATUS_OK ? set_aside_link(folder, NAME_CONTROL, number, NAME_CONTROL, error) : status;
}

enum status full_copy_put_in_force(struct full_copy_writer *writer, struct slice note, bool set_aside,
                                   struct error *error)
{
    const struct folder *folder = &writer->builder.folder;
    struct control control = store_builder_control(&writer->builder, &writer->snapshot);
    control.note_size = note.size;
    slice_copy(control.note, note);
    uint64_t present = writer->builder.identity.file_set - 1;
    struct file lock = {0};
    enum status status = data_directory_claim(folder, &lock, error);
    if (status == STATUS_OK)
        status = forget_aside(folder, present, error);
    if (status == STATUS_OK && set_aside)
        status = prepare_aside(folder, &writer->aside, error);
    if (status == STATUS_OK)
        status = control_create(folder, &control, error);
    file_close(&lock);
    return status;
}

enum status full_copy_put_empty_in_force(struct full_copy_writer *writer, struct slice root,
                                         struct slice note, struct error *error)
{
    data_directory_free_placeholders(&writer->builder.folder, false);
    snapshot_set_root(&writer->snapshot, root);
    enum status status = store_builder_finish(&writer->builder, &writer->snapshot, 0, error);
    return status == STATUS_OK ? full_copy_put_in_force(writer, note, false, error) : status;
}

struct leftovers {
    uint64_t in_force;
    struct buffer names; /* each followed by a NUL */
};

/* 0 unless it is a segment or a snapshot file. */
static uint64_t file_set_of(const char *name)
{
    const char *dash = strchr(name, '-');
    uint64_t file_set = dash ? strtoull(dash + 1, NULL, DECIMAL) : 0;
    return name_parse_segment(name, file_set) || strcmp(name, name_of_snapshots(file_set).text) == 0
               ? file_set
               : 0;
}

static void note_leftover(void *context, const char *name)
{
    struct leftovers *leftovers = context;
    uint64_t file_set = file_set_of(name);
    if (file_set != 0 && file_set != leftovers->in_force)
        buffer_append(&leftovers->names, slice_of(name, strlen(name) + 1));
}

static void clear_away(const struct folder *folder, const char *name)
{
    uint64_t number;
    struct error ignored;
    enum status status = set_aside_find_store(folder, file_set_of(name), &number, &ignored);
    if (status == STATUS_OK && number)
        status = set_aside_link(folder, name, number, name, &ignored);
    if (status == STATUS_OK)
        folder_remove(folder, name);
}

static void count_name(void *count, const char *name)
{
    (void)name;
    ++*(size_t *)count;
}

/* A copy that never came into force may have left a link to the control file, alone, which would pass for a
 * store that was set aside. A directory with more in it is the operator's. */
static void clear_lone_link(const struct folder *folder, uint64_t in_force)
{
    uint64_t number;
    struct error ignored;
    if (set_aside_find_store(folder, in_force, &number, &ignored) != STATUS_OK || !number)
        return;
    char *path = folder_path(folder, name_of_aside(number).text);
    struct folder aside = {folder->disk, path};
    size_t count = 0;
    if (folder_list(&aside, count_name, &count, &ignored) == STATUS_OK && count == 1)
        folder_remove(&aside, NAME_CONTROL);
    memory_free(path);
}

void full_copy_tidy(struct disk *disk, const char *directory, uint64_t in_force)
{
    struct folder folder = folder_at(disk, directory);
    struct leftovers leftovers = {.in_force = in_force};
    struct error ignored;
    if (folder_list(&folder, note_leftover, &leftovers, &ignored) == STATUS_OK) {
        const char *names = (const char *)leftovers.names.data;
        for (size_t at = 0; at < leftovers.names.size; at += strlen(names + at) + 1)
            clear_away(&folder, names + at);
    }
    buffer_free(&leftovers.names);
    clear_lone_link(&folder, in_force);
}
