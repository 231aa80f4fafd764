/* Files and folders on a disk: whole reads and writes, and errors that name the path. A missing file is
 * STATUS_NOT_FOUND; any other failure is STATUS_NO_SPACE or STATUS_IO. */
#pragma once

#include "base/status.h"
#include "storage/io/disk.h"

/* Borrows both. */
struct folder {
    struct disk *disk;
    const char *path;
};

/* All zeros is a closed file. */
struct file {
    struct disk *disk;
    int handle;
    char *path;
};

/* A NULL disk is the system's. */
struct folder folder_at(struct disk *disk, const char *path);
/* The caller frees it. */
char *folder_path(const struct folder *folder, const char *name);
MUST_USE enum status folder_list(const struct folder *folder, disk_name_visitor *visit, void *context,
                                 struct error *error);
MUST_USE enum status folder_sync(const struct folder *folder, struct error *error);
/* Makes the folder's own name durable. */
MUST_USE enum status folder_sync_parent(const struct folder *folder, struct error *error);
MUST_USE enum status folder_space(const struct folder *folder, uint64_t *available, struct error *error);
MUST_USE enum status folder_rename(const struct folder *folder, const char *from, const char *to,
                                   struct error *error);
MUST_USE enum status folder_link(const struct folder *folder, const char *from, const char *to,
                                 struct error *error);
/* Returns whether the name is gone. A file that stays does no harm, and the next start tries again. */
bool folder_remove(const struct folder *folder, const char *name);
/* Writes and syncs `temporary`, replacing any leftover, renames it to `name` and syncs the folder. */
MUST_USE enum status folder_publish(const struct folder *folder, const char *temporary, const char *name,
                                    struct slice bytes, struct error *error);

/* Leaves `file` closed on failure. */
MUST_USE enum status file_open(struct file *file, const struct folder *folder, const char *name,
                               enum disk_mode mode, struct error *error);
void file_close(struct file *file);
/* What lies past the end of the file reads as zeros. */
MUST_USE enum status file_read(const struct file *file, uint64_t offset, void *bytes, size_t size,
                               struct error *error);
MUST_USE enum status file_write(const struct file *file, uint64_t offset, struct slice bytes,
                                struct error *error);
MUST_USE enum status file_sync(const struct file *file, struct error *error);
/* Writes a range back as it reads, and syncs: after a failed sync, the page cache may hold bytes that
 * it no longer means to write. */
MUST_USE enum status file_settle(const struct file *file, uint64_t from, uint64_t to, struct error *error);
MUST_USE enum status file_size(const struct file *file, uint64_t *size, struct error *error);
MUST_USE enum status file_allocate(const struct file *file, uint64_t size, struct error *error);
/* STATUS_BUSY if an exclusive lock would have to wait. */
MUST_USE enum status file_lock(const struct file *file, enum disk_lock lock, struct error *error);
void file_unlock(const struct file *file);

/* Puts the path and the offset before the message in `error`, and returns `status`. */
MUST_USE enum status file_blame(const struct file *file, uint64_t offset, enum status status,
                                struct error *error);
/* Returns STATUS_DAMAGED, with the path and the offset before the message. */
MUST_USE PRINTF_LIKE(4) enum status
    file_damaged(const struct file *file, uint64_t offset, struct error *error, const char *format, ...);
