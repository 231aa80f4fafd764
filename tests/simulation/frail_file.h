/* One file of a simulated disk: what reads show, what is surely on the medium, and the writes between. */
#pragma once

#include "base/buffer.h"
#include "base/random.h"

/* A sector is written whole or not at all. */
enum {
    SECTOR_SIZE = 512
};

/* All zeros is an empty file. */
struct frail_file {
    struct buffer shown;
    struct buffer durable;
    uint64_t size, durable_size; /* what lies past each buffer is zeros, and takes no memory */
    struct unsynced_write {
        uint64_t offset;
        struct buffer bytes; /* whole sectors */
    } * unsynced;
    size_t unsynced_count;
    size_t unsynced_capacity;
};

void frail_file_free(struct frail_file *file);
/* Returns how much there was. */
size_t frail_file_read(const struct frail_file *file, uint64_t offset, void *bytes, size_t size);
void frail_file_write(struct frail_file *file, uint64_t offset, struct slice bytes);
void frail_file_grow(struct frail_file *file, uint64_t size);
void frail_file_zero(struct frail_file *file, uint64_t offset, uint64_t size);

void frail_file_sync(struct frail_file *file);
/* Syncs the last write alone, as O_DSYNC does. */
void frail_file_sync_last(struct frail_file *file);
/* As Linux may: some of the writes arrive, and the rest are still shown but will never be written. */
void frail_file_fail_sync(struct frail_file *file, struct random *random);

struct frail_file frail_file_copy(const struct frail_file *file);
/* Each unsynced write is kept, dropped or torn, and the file may have its old size or end in junk. */
struct frail_file frail_file_after_power_cut(const struct frail_file *file, struct random *random);
