#include "storage/recovery/data_directory.h"

#include "base/log.h"
#include "base/memory.h"
#include "storage/common/names.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

enum status data_directory_claim(const struct folder *folder, struct file *lock, struct error *error)
{
    struct disk *disk = folder->disk;
    int made = disk->make_directory(disk, folder->path);
    int handle;
    int code = disk->open(disk, folder->path, DISK_DIRECTORY, &handle);
    if (code == ENOENT && made != 0)
        return error_system(error, made, "cannot create the data directory %s", folder->path);
    if (code != 0)
        return error_system(error, code, "cannot open the data directory %s", folder->path);
    *lock = (struct file){disk, handle, memory_copy_text(folder->path)};
    enum status status = file_lock(lock, DISK_LOCK_EXCLUSIVE, error);
    if (status == STATUS_BUSY)
        return error_set(error, status, "the data directory %s is in use by another process", folder->path);
    return status;
}

/* What says that a directory without a store is not meant to get an empty one. */
struct strangers {
    char of_redis[NAME_MAX + 1];
    bool has_staging;
};

static void note_stranger(void *context, const char *name)
{
    struct strangers *found = context;
    if (name_is_of_redis(name) && strcmp(name, found->of_redis) > 0)
        snprintf(found->of_redis, sizeof found->of_redis, "%s", name);
    found->has_staging |= strcmp(name, NAME_STAGING) == 0;
}

enum status data_directory_create_store(const struct folder *folder, const struct control *control,
                                        struct error *error)
{
    struct strangers found = {0};
    enum status status = folder_list(folder, note_stranger, &found, error);
    if (status == STATUS_OK && found.of_redis[0])
        return error_set(
            error, STATUS_INVALID,
            "%s holds Redis's %s and no Venn store. Convert it with `venn-backup import %s NEW_DIR` "
            "and serve NEW_DIR, or choose another directory",
            folder->path, found.of_redis, folder->path);
    if (status == STATUS_OK && found.has_staging)
        return error_set(
            error, STATUS_INVALID,
            "%s holds no store, but what `venn-backup` had begun to write there when it was cut short. Run "
            "that again, or remove %s/" NAME_STAGING " to begin with no data",
            folder->path, folder->path);
    if (status == STATUS_OK)
        status = folder_sync_parent(folder, error);
    return status == STATUS_OK ? control_create(folder, control, error) : status;
}

static enum status copy_torn_tail(const struct folder *folder, const struct log_end *end, const char *name,
                                  struct error *error)
{
    struct file segment;
    size_t size = end->torn_end - end->offset;
    uint8_t *bytes = memory_allocate(size);
    enum status status =
        file_open(&segment, folder, name_of_segment(end->header.identity.file_set, end->header.number).text,
                  DISK_READ, error);
    if (status == STATUS_OK)
        status = file_read(&segment, end->offset, bytes, size, error);
    if (status == STATUS_OK)
        status = folder_publish(folder, NAME_NEW_TORN, name, slice_of(bytes, size), error);
    file_close(&segment);
    memory_free(bytes);
    return status;
}

void data_directory_set_aside(const struct folder *folder, const struct log_end *end)
{
    if (end->torn_end <= end->offset)
        return;
    struct name name =
        name_of_torn(end->header.identity.file_set, (struct log_place){end->header.number, end->offset});
    struct error error;
    if (copy_torn_tail(folder, end, name.text, &error) == STATUS_OK)
        log_notice("the log ends after LSN %" PRIu64 " with %" PRIu64
                   " bytes of a write that was cut off; they are kept in %s/%s",
                   end->last_lsn, end->torn_end - end->offset, folder->path, name.text);
    else
        log_warning("the log ends after LSN %" PRIu64
                    " with a write that was cut off; it stays in its segment, with no copy: %s",
                    end->last_lsn, error.text);
}

struct placeholders {
    const struct folder *folder;
    bool removes;
    uint64_t size;
};

static void take_placeholder(void *context, const char *name)
{
    struct placeholders *placeholders = context;
    if (!name_parse_spare(name) && strcmp(name, NAME_RESERVE_FILE) != 0 &&
        strcmp(name, NAME_NEW_SEGMENT) != 0)
        return;
    struct file file;
    struct error ignored;
    uint64_t size = 0;
    if (file_open(&file, placeholders->folder, name, DISK_READ, &ignored) == STATUS_OK &&
        file_size(&file, &size, &ignored) == STATUS_OK)
        placeholders->size += size;
    file_close(&file);
    if (placeholders->removes)
        folder_remove(placeholders->folder, name);
}

uint64_t data_directory_free_placeholders(const struct folder *folder, bool only_measures)
{
    struct placeholders placeholders = {folder, !only_measures, 0};
    struct error ignored;
    return folder_list(folder, take_placeholder, &placeholders, &ignored) == STATUS_OK ? placeholders.size
                                                                                       : 0;
}
