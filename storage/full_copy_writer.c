#include "storage/full_copy_writer.h"

#include "base/memory.h"
#include "base/random.h"
#include "storage/log/segment.h"
#include "storage/recovery/data_directory.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    /* Segment 1 would let the empty generation 0 stand in for a damaged copy. */
    FIRST_SEGMENT = 2,
    DECIMAL = 10,
};

void edition_begin(struct edition *edition, const char *directory, struct identity identity)
{
    *edition = (struct edition){.disk = disk_of_system(), .identity = identity};
    edition->folder = (struct folder){&edition->disk, directory};
}

void edition_close(struct edition *edition)
{
    snapshot_writer_close(&edition->writer);
    generation_free(&edition->generation);
}

static enum status take_manifest(struct edition *edition, const struct blob *blob, struct error *error)
{
    if (blob->key.kind != BLOB_MANIFEST)
        return error_set(error, STATUS_DAMAGED, "the copy does not begin with a manifest");
    struct codec codec = {0};
    struct buffer scratch = {0};
    struct slice raw;
    enum status status = blob_unpack(&codec, blob, &scratch, &raw, error);
    if (status == STATUS_OK)
        status = manifest_decode(raw, &edition->identity, &edition->generation, error);
    codec_free(&codec);
    buffer_free(&scratch);
    if (status != STATUS_OK)
        return error_wrap(error, status, "the copy's manifest");
    edition->has_manifest = true;
    struct name name = name_of_snapshots(edition->identity.edition);
    if (!folder_remove(&edition->folder, name.text))
        return error_set(error, STATUS_IO, "cannot remove %s/%s", edition->folder.path, name.text);
    return snapshot_writer_open(&edition->writer, &edition->folder, name.text, error);
}

enum status edition_take(struct edition *edition, struct slice bytes, struct error *error)
{
    struct blob blob;
    enum status status = blob_parse(bytes, &blob, error);
    if (status != STATUS_OK)
        return error_wrap(error, status, "a part of the copy");
    if (!edition->has_manifest)
        return take_manifest(edition, &blob, error);
    const struct generation *generation = &edition->generation;
    if (blob.key.kind != BLOB_CHUNK || edition->chunks_taken == generation->chunk_count ||
        blob.key.id != generation->chunks[edition->chunks_taken].id)
        return error_set(error, STATUS_DAMAGED, "the copy has a part that its manifest does not name next");
    edition->chunks_taken++;
    edition->digest += blob.checksum;
    return snapshot_writer_put(&edition->writer, &blob, error);
}

enum status edition_rest(struct edition *edition, struct error *error)
{
    return snapshot_writer_commit(&edition->writer, error);
}

static enum status write_manifest(struct edition *edition, struct error *error)
{
    struct generation *generation = &edition->generation;
    generation->number = MAX(generation->number, 1);
    generation->place = (struct log_place){FIRST_SEGMENT, SEGMENT_FIRST_OFFSET};
    struct codec codec = {0};
    struct buffer raw = {0}, packed = {0};
    manifest_encode(generation, &edition->identity, &raw);
    struct blob blob =
        blob_pack(&codec, (struct blob_key){BLOB_MANIFEST, generation->number}, buffer_slice(&raw), &packed);
    enum status status = snapshot_writer_put(&edition->writer, &blob, error);
    codec_free(&codec);
    buffer_free(&raw);
    buffer_free(&packed);
    return status == STATUS_OK ? edition_rest(edition, error) : status;
}

/* It is only a header, so the first record begins the next. */
static enum status write_first_segment(const struct edition *edition, uint64_t number, struct error *error)
{
    struct segment_header header = {edition->identity, number, .first_lsn = edition->generation.lsn + 1};
    random_from_system(&header.salt, sizeof header.salt);
    struct buffer block = {0};
    segment_encode_header(&header, &block);
    struct name name = name_of_segment(edition->identity.edition, number);
    enum status status =
        folder_publish(&edition->folder, NAME_NEW_SEGMENT, name.text, buffer_slice(&block), error);
    buffer_free(&block);
    return status;
}

enum status edition_finish(struct edition *edition, struct error *error)
{
    if (!edition->has_manifest || edition->chunks_taken != edition->generation.chunk_count ||
        edition->digest != edition->generation.digest)
        return error_set(error, STATUS_DAMAGED, "the copy's chunks are not those of its manifest");
    enum status status = write_manifest(edition, error);
    snapshot_writer_close(&edition->writer);
    return status == STATUS_OK ? write_first_segment(edition, FIRST_SEGMENT, error) : status;
}

struct name edition_aside_name(uint64_t edition)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "diverged-%" PRIu64, edition);
    return name;
}

static struct name aside_path(uint64_t edition, const char *file)
{
    struct name path = edition_aside_name(edition);
    size_t size = strlen(path.text);
    snprintf(path.text + size, sizeof path.text - size, "/%s", file);
    return path;
}

static enum status sync_aside(const struct folder *folder, uint64_t edition, struct error *error)
{
    char *path = folder_path(folder, edition_aside_name(edition).text);
    enum status status = folder_sync(&(struct folder){folder->disk, path}, error);
    memory_free(path);
    return status;
}

/* The old control file in that folder is what tells edition_tidy to move the rest there. */
static enum status prepare_aside(const struct folder *folder, uint64_t edition, struct error *error)
{
    char *path = folder_path(folder, edition_aside_name(edition).text);
    int code = folder->disk->make_directory(folder->disk, path);
    enum status status =
        code == 0 || code == EEXIST ? STATUS_OK : error_system(error, code, "cannot create %s", path);
    memory_free(path);
    if (status == STATUS_OK)
        status = folder_link(folder, NAME_CONTROL, aside_path(edition, NAME_CONTROL).text, error);
    if (status == STATUS_OK)
        status = sync_aside(folder, edition, error);
    return status == STATUS_OK ? folder_sync(folder, error) : status;
}

enum status edition_put_in_force(struct edition *edition, struct slice note, bool set_aside,
                                 struct error *error)
{
    const struct folder *folder = &edition->folder;
    const struct generation *generation = &edition->generation;
    struct control control = {.identity = edition->identity,
                              .generation = generation->number,
                              .durable_lsn = generation->lsn,
                              .created_us = generation->time_us,
                              .note_size = note.size};
    slice_copy(control.note, note);
    if (generation->number == 0) {
        control.root_size = generation->root.size;
        slice_copy(control.root, generation->root);
    }
    uint64_t present = edition->identity.edition - 1;
    struct file lock = {0};
    enum status status = data_directory_claim(folder, &lock, error);
    /* An earlier try may have been cut short. */
    if (status == STATUS_OK)
        folder_remove(folder, aside_path(present, NAME_CONTROL).text);
    if (status == STATUS_OK && set_aside)
        status = prepare_aside(folder, present, error);
    if (status == STATUS_OK)
        status = control_create(folder, &control, error);
    file_close(&lock);
    return status;
}

enum status edition_put_empty_in_force(struct edition *edition, struct slice root, struct slice note,
                                       struct error *error)
{
    data_directory_free_placeholders(&edition->folder, false);
    generation_set_root(&edition->generation, root);
    enum status status = write_first_segment(edition, 1, error);
    return status == STATUS_OK ? edition_put_in_force(edition, note, false, error) : status;
}

struct leftovers {
    uint64_t in_force;
    struct buffer names; /* each followed by a NUL */
};

/* 0 unless it is a segment or a snapshot file. */
static uint64_t edition_of(const char *name)
{
    const char *dash = strchr(name, '-');
    uint64_t edition = dash ? strtoull(dash + 1, NULL, DECIMAL) : 0;
    return name_parse_segment(name, edition) || strcmp(name, name_of_snapshots(edition).text) == 0 ? edition
                                                                                                   : 0;
}

static void note_leftover(void *context, const char *name)
{
    struct leftovers *leftovers = context;
    uint64_t edition = edition_of(name);
    if (edition != 0 && edition != leftovers->in_force)
        buffer_append(&leftovers->names, slice_of(name, strlen(name) + 1));
}

static void clear_away(const struct folder *folder, const char *name)
{
    uint64_t edition = edition_of(name);
    struct error ignored;
    struct file control;
    enum status status =
        file_open(&control, folder, aside_path(edition, NAME_CONTROL).text, DISK_READ, &ignored);
    file_close(&control);
    if (status == STATUS_OK) {
        struct name target = aside_path(edition, name);
        /* A link that is durable before the old name goes. It may be there from before a crash. */
        folder_remove(folder, target.text);
        status = folder_link(folder, name, target.text, &ignored);
        if (status != STATUS_OK || sync_aside(folder, edition, &ignored) != STATUS_OK)
            return;
    }
    if (status == STATUS_OK || status == STATUS_NOT_FOUND)
        folder_remove(folder, name);
}

void edition_tidy(const char *directory, uint64_t in_force)
{
    struct disk disk = disk_of_system();
    struct folder folder = {&disk, directory};
    struct leftovers leftovers = {.in_force = in_force};
    struct error ignored;
    if (folder_list(&folder, note_leftover, &leftovers, &ignored) == STATUS_OK) {
        const char *names = (const char *)leftovers.names.data;
        for (size_t at = 0; at < leftovers.names.size; at += strlen(names + at) + 1)
            clear_away(&folder, names + at);
    }
    buffer_free(&leftovers.names);
}
