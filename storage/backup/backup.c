#include "storage/backup/backup.h"

#include "base/features.h"
#include "base/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define CATALOG_MAGIC "VENNBKUP"
#define NAME_WRITER_LOCK "writer.lock"
#define NAME_UNFINISHED "unfinished.new"

enum {
    CATALOG_SIZE = 64,
    DECIMAL = 10,
    /* Far more than a store can gather, so that a wrong catalog is not tried for ever. */
    POINT_LIMIT = 1000 * 1000,
};

static struct name numbered(const char *kind, uint64_t number)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "%s-%06" PRIu64, kind, number);
    return name;
}

static uint64_t number_in(const char *kind, const char *text)
{
    const char *dash = strchr(text, '-');
    uint64_t number = dash ? strtoull(dash + 1, NULL, DECIMAL) : 0;
    return number <= INT64_MAX && strcmp(text, numbered(kind, number).text) == 0 ? number : 0;
}

struct name name_of_pack(uint64_t number)
{
    return numbered("pack", number);
}

struct name name_of_point(uint64_t number)
{
    return numbered("point", number);
}

struct name name_of_damaged_point(uint64_t number)
{
    return numbered("damaged", number);
}

uint64_t name_parse_damaged_point(const char *text)
{
    return number_in("damaged", text);
}

uint64_t name_parse_pack(const char *text)
{
    return number_in("pack", text);
}

uint64_t name_parse_point(const char *text)
{
    return number_in("point", text);
}

/* Widens a catalog that starts as zeros to take in the file. */
static void note_file(void *context, const char *name)
{
    struct backup_catalog *seen = context;
    uint64_t point = name_parse_point(name), pack = name_parse_pack(name);
    if (point) {
        seen->first_point = seen->first_point ? MIN(seen->first_point, point) : point;
        seen->next_point = MAX(seen->next_point, point + 1);
    }
    if (pack)
        seen->next_pack = MAX(seen->next_pack, pack + 1);
}

bool backup_is_at(struct disk *disk, const char *directory)
{
    struct folder folder = folder_at(disk, directory);
    struct backup_catalog seen = {0};
    struct error ignored;
    return folder_list(&folder, note_file, &seen, &ignored) == STATUS_OK &&
           (seen.next_point || seen.next_pack);
}

/* For a file that must be there. */
static enum status open_required(const struct backup *backup, const char *name, struct file *file,
                                 uint64_t *size, struct error *error)
{
    enum status status = file_open(file, &backup->folder, name, DISK_READ, error);
    if (status == STATUS_NOT_FOUND)
        return error_set(error, STATUS_DAMAGED, "%s/%s is missing", backup->folder.path, name);
    return status == STATUS_OK ? file_size(file, size, error) : status;
}

static bool catalog_valid(const struct backup_catalog *catalog)
{
    return catalog->first_point > 0 && catalog->first_point < catalog->next_point &&
           catalog->next_point - catalog->first_point <= POINT_LIMIT;
}

static enum status decode_catalog(struct slice block, struct backup_catalog *catalog, struct error *error)
{
    struct reader fields;
    enum status status = seal_open(block, CATALOG_MAGIC, &fields, &catalog->features, error);
    if (status != STATUS_OK)
        return status;
    catalog->first_point = read_u64(&fields);
    catalog->next_point = read_u64(&fields);
    catalog->next_pack = read_u64(&fields);
    return catalog_valid(catalog) ? STATUS_OK : error_set(error, STATUS_DAMAGED, "it is malformed");
}

static enum status read_catalog(struct backup *backup, struct error *error)
{
    struct file file;
    uint64_t size;
    uint8_t block[CATALOG_SIZE];
    enum status status = open_required(backup, NAME_CATALOG, &file, &size, error);
    if (status == STATUS_OK)
        status = file_read(&file, 0, block, sizeof block, error);
    if (status == STATUS_OK) {
        status = decode_catalog(slice_of(block, sizeof block), &backup->catalog, error);
        status = status == STATUS_OK ? status : file_blame(&file, 0, status, error);
    }
    file_close(&file);
    return status;
}

/* Leaves `error` as it is unless that works. */
static enum status guess_catalog(struct backup *backup, const struct error *error)
{
    struct error ignored;
    backup->catalog = (struct backup_catalog){.features = FEATURES_OF_NEW_STORE};
    backup->damaged = true;
    backup->damage = *error;
    enum status status = folder_list(&backup->folder, note_file, &backup->catalog, &ignored);
    return status == STATUS_OK && catalog_valid(&backup->catalog) ? STATUS_OK : STATUS_DAMAGED;
}

static enum status decode_point(struct slice bytes, uint64_t number, struct backup_point *point,
                                struct error *error)
{
    struct blob blob;
    struct codec codec = {0};
    struct buffer scratch = {0};
    struct slice raw;
    enum status status = blob_parse(bytes, &blob, error);
    if (status == STATUS_OK && (blob.key.kind != BLOB_POINT || blob.key.id != number))
        status = error_set(error, STATUS_DAMAGED, "another is in its place");
    if (status == STATUS_OK)
        status = blob_unpack(&codec, &blob, &scratch, &raw, error);
    if (status == STATUS_OK)
        status = backup_point_decode(raw, point, error);
    point->number = number;
    buffer_free(&scratch);
    codec_free(&codec);
    return status;
}

static enum status read_whole(const struct backup *backup, const char *name, struct file *file,
                              struct buffer *bytes, struct error *error)
{
    uint64_t size = 0;
    enum status status = open_required(backup, name, file, &size, error);
    size = MIN(size, BLOB_HEADER_SIZE + STORE_CHUNK_LIMIT);
    return status == STATUS_OK ? file_read(file, 0, buffer_extend(bytes, size), size, error) : status;
}

static enum status read_point(const struct backup *backup, const char *name, uint64_t number,
                              struct backup_point *point, struct error *error)
{
    struct file file;
    struct buffer bytes = {0};
    enum status status = read_whole(backup, name, &file, &bytes, error);
    if (status == STATUS_OK) {
        status = decode_point(buffer_slice(&bytes), number, point, error);
        status = status == STATUS_OK ? status : file_blame(&file, 0, status, error);
    }
    buffer_free(&bytes);
    file_close(&file);
    return status;
}

void backup_append_point(struct backup *backup, struct backup_point point)
{
    backup->points =
        memory_grow(backup->points, &backup->point_capacity, backup->point_count + 1, sizeof point);
    backup->points[backup->point_count++] = point;
}

static bool has_file(const struct backup *backup, const char *name)
{
    struct file file;
    struct error ignored;
    enum status status = file_open(&file, &backup->folder, name, DISK_READ, &ignored);
    file_close(&file);
    return status != STATUS_NOT_FOUND;
}

/* Returns whether there is one. */
static bool read_aside(struct backup *backup, uint64_t number)
{
    struct name name = name_of_damaged_point(number);
    if (!has_file(backup, name.text))
        return false;
    struct backup_point point = {0};
    struct error ignored;
    if (read_point(backup, name.text, number, &point, &ignored) != STATUS_OK) {
        backup_point_free(&point);
        point = (struct backup_point){.number = number};
    }
    backup->asides =
        memory_grow(backup->asides, &backup->aside_capacity, backup->aside_count + 1, sizeof point);
    backup->asides[backup->aside_count++] = point;
    return true;
}

static enum status read_points(struct backup *backup, struct error *error)
{
    for (uint64_t number = backup->catalog.first_point; number < backup->catalog.next_point; number++) {
        struct backup_point point = {0};
        struct name name = name_of_point(number);
        enum status status = read_point(backup, name.text, number, &point, error);
        bool is_aside = read_aside(backup, number);
        if (status == STATUS_OK) {
            backup_append_point(backup, point);
            continue;
        }
        backup_point_free(&point);
        if (status != STATUS_DAMAGED)
            return status;
        if (is_aside && !has_file(backup, name.text)) {
            backup->gone_count++;
            continue;
        }
        backup->damaged = true;
        backup->damage = *error;
        backup->last_damaged = number;
    }
    return STATUS_OK;
}

static enum status lock(struct backup *backup, enum backup_access access, struct error *error)
{
    const struct folder *folder = &backup->folder;
    enum status status = file_open(&backup->directory_lock, folder, ".", DISK_DIRECTORY, error);
    if (status == STATUS_OK)
        status = file_lock(&backup->directory_lock,
                           access == BACKUP_PRUNE ? DISK_LOCK_EXCLUSIVE : DISK_LOCK_SHARED, error);
    if (status == STATUS_OK && access == BACKUP_ADD) {
        status = file_open(&backup->writer_lock, folder, NAME_WRITER_LOCK, DISK_WRITE, error);
        if (status == STATUS_NOT_FOUND)
            status = file_open(&backup->writer_lock, folder, NAME_WRITER_LOCK, DISK_CREATE, error);
        if (status == STATUS_OK)
            status = file_lock(&backup->writer_lock, DISK_LOCK_EXCLUSIVE, error);
    }
    if (status == STATUS_BUSY)
        return error_set(error, status, "the backup %s is in use by another process", folder->path);
    return status;
}

void backup_begin(struct backup *backup, struct disk *disk, const char *directory)
{
    *backup = (struct backup){.folder = folder_at(disk, directory), .catalog = {1, 1, 1, 0}};
}

enum status backup_open(struct backup *backup, struct disk *disk, const char *directory,
                        enum backup_access access, struct error *error)
{
    backup_begin(backup, disk, directory);
    enum status status = lock(backup, access, error);
    /* The run that made the first point may have died before the backup's name was durable. */
    if (status == STATUS_OK && access == BACKUP_ADD)
        status = folder_sync_parent(&backup->folder, error);
    if (status == STATUS_OK)
        status = read_catalog(backup, error);
    if (status == STATUS_DAMAGED && (access == BACKUP_SALVAGE || access == BACKUP_ADD))
        status = guess_catalog(backup, error);
    return status == STATUS_OK ? read_points(backup, error) : status;
}

void backup_close(struct backup *backup)
{
    for (size_t i = 0; i < backup->point_count; i++)
        backup_point_free(&backup->points[i]);
    for (size_t i = 0; i < backup->aside_count; i++)
        backup_point_free(&backup->asides[i]);
    memory_free(backup->asides);
    memory_free(backup->points);
    file_close(&backup->writer_lock);
    file_close(&backup->directory_lock);
    *backup = (struct backup){0};
}

const struct backup_point *backup_newest(const struct backup *backup)
{
    const struct backup_point *last = backup->point_count ? &backup->points[backup->point_count - 1] : NULL;
    return last && last->number + 1 == backup->catalog.next_point ? last : NULL;
}

enum status backup_blame(const struct backup *backup, uint64_t pack, uint64_t offset, enum status status,
                         struct error *error)
{
    return error_wrap(error, status, "%s/%s at offset %" PRIu64, backup->folder.path, name_of_pack(pack).text,
                      offset);
}

/* A point may use more packs than a process may keep open, so each read opens its own. */
enum status backup_read_blob(const struct backup *backup, const struct packed_blob *packed,
                             struct buffer *bytes, struct blob *blob, struct error *error)
{
    struct file file;
    uint64_t size = 0;
    bytes->size = 0;
    enum status status = open_required(backup, name_of_pack(packed->pack).text, &file, &size, error);
    if (status == STATUS_OK && (packed->offset > size || packed->size > size - packed->offset))
        status = file_damaged(&file, size, error, "the file is cut short");
    if (status == STATUS_OK)
        status = file_read(&file, packed->offset, buffer_extend(bytes, packed->size), packed->size, error);
    file_close(&file);
    if (status != STATUS_OK)
        return status;
    status = blob_parse(buffer_slice(bytes), blob, error);
    if (status == STATUS_OK && blob->checksum != packed->checksum)
        status = error_set(error, STATUS_DAMAGED, "another is in its place");
    if (status == STATUS_OK)
        return status;
    status = error_wrap(error, status, "a blob of %" PRIu64 " bytes", packed->size);
    return backup_blame(backup, packed->pack, packed->offset, status, error);
}

enum status backup_write_point(struct backup *backup, const struct backup_point *point, struct error *error)
{
    struct codec codec = {0};
    struct buffer raw = {0}, packed = {0};
    backup_point_encode(point, &raw);
    struct blob blob =
        blob_pack(&codec, (struct blob_key){BLOB_POINT, point->number}, buffer_slice(&raw), &packed);
    enum status status = folder_publish(&backup->folder, NAME_UNFINISHED, name_of_point(point->number).text,
                                        blob.whole, error);
    buffer_free(&raw);
    buffer_free(&packed);
    codec_free(&codec);
    return status;
}

enum status backup_set_aside(struct backup *backup, uint64_t number, struct error *error)
{
    struct name name = name_of_damaged_point(number);
    if (has_file(backup, name.text))
        return STATUS_OK;
    struct file file;
    struct buffer bytes = {0};
    enum status status = read_whole(backup, name_of_point(number).text, &file, &bytes, error);
    if (status == STATUS_OK || status == STATUS_DAMAGED)
        status = folder_publish(&backup->folder, NAME_UNFINISHED, name.text, buffer_slice(&bytes), error);
    file_close(&file);
    buffer_free(&bytes);
    return status;
}

enum status backup_write_catalog(struct backup *backup, struct error *error)
{
    struct buffer block = {0};
    seal_begin(&block, CATALOG_MAGIC, backup->catalog.features);
    append_u64(&block, backup->catalog.first_point);
    append_u64(&block, backup->catalog.next_point);
    append_u64(&block, backup->catalog.next_pack);
    seal_end(&block, CATALOG_SIZE);
    enum status status =
        folder_publish(&backup->folder, NAME_UNFINISHED, NAME_CATALOG, buffer_slice(&block), error);
    buffer_free(&block);
    return status;
}
