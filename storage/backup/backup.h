/* A backup: a directory of points, the packs that hold their blobs, and a catalog that says which points
 * there must be. Every file is written whole before anything refers to it. */
#pragma once

#include "storage/backup/backup_point.h"
#include "storage/common/names.h"

#define NAME_CATALOG "catalog"

enum backup_access {
    BACKUP_READ,    /* waits for a prune */
    BACKUP_SALVAGE, /* the same, but goes by the files that are there if the catalog is lost */
    BACKUP_ADD,     /* likewise, but STATUS_BUSY beside another writer */
    BACKUP_PRUNE,   /* STATUS_BUSY beside anyone */
};

struct backup_catalog {
    uint64_t first_point;
    uint64_t next_point;
    uint64_t next_pack;
    uint64_t features; /* of all the stores that were ever added */
};

/* It points into itself, so it must not move. */
struct backup {
    struct folder folder;
    struct file directory_lock;
    struct file writer_lock;
    struct backup_catalog catalog;
    struct backup_point *points; /* those whose files are sound, oldest first */
    size_t point_count;
    size_t point_capacity;
    bool damaged;          /* some are not */
    struct error damage;   /* of the newest of those */
    uint64_t last_damaged; /* its number */
    /* Points as they were before a repair found that they had lost something, oldest first. Each is either
     * gone, or is among `points` with less history. Its lists are empty if its own file is damaged. */
    struct backup_point *asides;
    size_t aside_count;
    size_t aside_capacity;
    size_t gone_count;
};

/* Whether the directory holds a backup, or what is left of one. Here and below a NULL disk is the system's.
 */
bool backup_is_at(struct disk *disk, const char *directory);

/* Both borrow `disk` and `directory`. Close the backup even after a failure. */
MUST_USE enum status backup_open(struct backup *backup, struct disk *disk, const char *directory,
                                 enum backup_access access, struct error *error);
/* For adding to, in an empty directory that is the caller's alone. It is a backup once it has a point. */
void backup_begin(struct backup *backup, struct disk *disk, const char *directory);
void backup_close(struct backup *backup);

/* In memory only. Takes over the point, and may move the others. */
void backup_append_point(struct backup *backup, struct backup_point point);

/* The newest point; NULL if its file is damaged, or there is none yet. */
const struct backup_point *backup_newest(const struct backup *backup);

struct name name_of_pack(uint64_t number);
struct name name_of_point(uint64_t number);
struct name name_of_damaged_point(uint64_t number);
/* Each returns the file's number, or 0 if the name is not of that kind. */
uint64_t name_parse_pack(const char *text);
uint64_t name_parse_point(const char *text);
uint64_t name_parse_damaged_point(const char *text);

/* STATUS_DAMAGED if it is missing or fails a check. The blob points into `bytes`. Safe on many threads. */
MUST_USE enum status backup_read_blob(const struct backup *backup, const struct packed_blob *packed,
                                      struct buffer *bytes, struct blob *blob, struct error *error);
/* Puts the pack and the offset before the message in `error`, and returns `status`. */
MUST_USE enum status backup_blame(const struct backup *backup, uint64_t pack, uint64_t offset,
                                  enum status status, struct error *error);

/* Each replaces its file, durably. */
MUST_USE enum status backup_write_point(struct backup *backup, const struct backup_point *point,
                                        struct error *error);
/* Keeps the point's file as it is under its other name, or an empty one if it is missing. The point may then
 * be replaced or removed. */
MUST_USE enum status backup_set_aside(struct backup *backup, uint64_t number, struct error *error);
MUST_USE enum status backup_write_catalog(struct backup *backup, struct error *error);
