#include "storage/io/file.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/require.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define SETTLE_STEP (256 * KIB)

static enum status outcome(int code, const char *verb, const char *path, struct error *error)
{
    if (code == 0)
        return STATUS_OK;
    enum status status = error_system(error, code, "cannot %s %s", verb, path);
    return code == ENOENT ? STATUS_NOT_FOUND : status;
}

struct folder folder_at(struct disk *disk, const char *path)
{
    return (struct folder){disk_or_system(disk), path};
}

char *folder_path(const struct folder *folder, const char *name)
{
    return text_format("%s/%s", folder->path, name);
}

enum status folder_list(const struct folder *folder, disk_name_visitor *visit, void *context,
                        struct error *error)
{
    return outcome(folder->disk->list(folder->disk, folder->path, visit, context), "list", folder->path,
                   error);
}

static int sync_directory(struct disk *disk, const char *path)
{
    int handle;
    int code = disk->open(disk, path, DISK_DIRECTORY, &handle);
    if (code == 0) {
        code = disk->sync(disk, handle);
        disk->close(disk, handle);
    }
    return code;
}

enum status folder_sync(const struct folder *folder, struct error *error)
{
    return outcome(sync_directory(folder->disk, folder->path), "sync", folder->path, error);
}

enum status folder_sync_parent(const struct folder *folder, struct error *error)
{
    char *path = folder_path(folder, "..");
    int code = sync_directory(folder->disk, path);
    memory_free(path);
    /* A parent that we may not read, or that nobody can write, got its entry from someone else. */
    bool is_not_ours = code == EACCES || code == EPERM || code == EINVAL || code == EROFS;
    return outcome(is_not_ours ? 0 : code, "sync the directory above", folder->path, error);
}

enum status folder_space(const struct folder *folder, uint64_t *available, struct error *error)
{
    return outcome(folder->disk->space(folder->disk, folder->path, available), "measure the free space of",
                   folder->path, error);
}

static enum status give_name(const struct folder *folder, const char *from, const char *to, bool keep_old,
                             struct error *error)
{
    struct disk *disk = folder->disk;
    char *from_path = folder_path(folder, from);
    char *to_path = folder_path(folder, to);
    int code = (keep_old ? disk->link : disk->rename)(disk, from_path, to_path);
    enum status status = outcome(code, keep_old ? "link" : "rename", from_path, error);
    memory_free(from_path);
    memory_free(to_path);
    return status;
}

enum status folder_rename(const struct folder *folder, const char *from, const char *to, struct error *error)
{
    return give_name(folder, from, to, false, error);
}

enum status folder_link(const struct folder *folder, const char *from, const char *to, struct error *error)
{
    return give_name(folder, from, to, true, error);
}

bool folder_remove(const struct folder *folder, const char *name)
{
    char *path = folder_path(folder, name);
    int code = folder->disk->remove(folder->disk, path);
    memory_free(path);
    return code == 0 || code == ENOENT;
}

enum status folder_publish(const struct folder *folder, const char *temporary, const char *name,
                           struct slice bytes, struct error *error)
{
    struct file file;
    folder_remove(folder, temporary);
    enum status status = file_open(&file, folder, temporary, DISK_CREATE, error);
    if (status == STATUS_OK)
        status = file_write(&file, 0, bytes, error);
    if (status == STATUS_OK)
        status = file_sync(&file, error);
    file_close(&file);
    if (status == STATUS_OK)
        status = folder_rename(folder, temporary, name, error);
    if (status == STATUS_OK)
        return folder_sync(folder, error);
    folder_remove(folder, temporary);
    return status;
}

enum status file_open(struct file *file, const struct folder *folder, const char *name, enum disk_mode mode,
                      struct error *error)
{
    char *path = folder_path(folder, name);
    int handle;
    int code = folder->disk->open(folder->disk, path, mode, &handle);
    if (code == 0) {
        *file = (struct file){folder->disk, handle, path};
        return STATUS_OK;
    }
    enum status status = outcome(code, mode == DISK_CREATE ? "create" : "open", path, error);
    memory_free(path);
    *file = (struct file){0};
    return status;
}

void file_close(struct file *file)
{
    if (file->disk)
        file->disk->close(file->disk, file->handle);
    memory_free(file->path);
    *file = (struct file){0};
}

enum status file_read(const struct file *file, uint64_t offset, void *bytes, size_t size, struct error *error)
{
    uint8_t *at = bytes;
    while (size > 0) {
        size_t done = 0;
        int code = file->disk->read(file->disk, file->handle, offset, at, size, &done);
        if (code != 0)
            return error_system(error, code, "cannot read %s at offset %" PRIu64, file->path, offset);
        if (done == 0)
            break;
        at += done;
        offset += done;
        size -= done;
    }
    if (size > 0)
        memset(at, 0, size);
    return STATUS_OK;
}

enum status file_write(const struct file *file, uint64_t offset, struct slice bytes, struct error *error)
{
    while (bytes.size > 0) {
        size_t done = 0;
        int code = file->disk->write(file->disk, file->handle, offset, bytes, &done);
        if (code != 0 || done == 0)
            return error_system(error, code ? code : EIO, "cannot write %s at offset %" PRIu64, file->path,
                                offset);
        bytes = slice_of(bytes.data + done, bytes.size - done);
        offset += done;
    }
    return STATUS_OK;
}

enum status file_sync(const struct file *file, struct error *error)
{
    REQUIRE(file->disk);
    return outcome(file->disk->sync(file->disk, file->handle), "sync", file->path, error);
}

enum status file_settle(const struct file *file, uint64_t from, uint64_t to, struct error *error)
{
    uint8_t *bytes = memory_allocate(SETTLE_STEP);
    enum status status = STATUS_OK;
    for (uint64_t offset = from; offset < to && status == STATUS_OK; offset += SETTLE_STEP) {
        size_t size = MIN(SETTLE_STEP, to - offset);
        status = file_read(file, offset, bytes, size, error);
        if (status == STATUS_OK)
            status = file_write(file, offset, slice_of(bytes, size), error);
    }
    memory_free(bytes);
    return status == STATUS_OK ? file_sync(file, error) : status;
}

enum status file_size(const struct file *file, uint64_t *size, struct error *error)
{
    return outcome(file->disk->size(file->disk, file->handle, size), "measure", file->path, error);
}

enum status file_allocate(const struct file *file, uint64_t size, struct error *error)
{
    return outcome(file->disk->allocate(file->disk, file->handle, size), "allocate", file->path, error);
}

enum status file_lock(const struct file *file, enum disk_lock lock, struct error *error)
{
    int code = file->disk->lock(file->disk, file->handle, lock);
    enum status status = outcome(code, "lock", file->path, error);
    return code == EWOULDBLOCK ? STATUS_BUSY : status;
}

void file_unlock(const struct file *file)
{
    file->disk->lock(file->disk, file->handle, DISK_UNLOCK);
}

enum status file_blame(const struct file *file, uint64_t offset, enum status status, struct error *error)
{
    return error_wrap(error, status, "%s at offset %" PRIu64, file->path, offset);
}

enum status file_damaged(const struct file *file, uint64_t offset, struct error *error, const char *format,
                         ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    return file_blame(file, offset, STATUS_DAMAGED, error);
}
