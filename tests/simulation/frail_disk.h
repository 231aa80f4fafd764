/* A disk in memory that holds one data directory, and keeps no more promises than docs/recovery.md assumes.
 * Its owner sees each call before it takes effect, and may fail it or copy the disk as a crash would leave
 * it. */
#pragma once

#include "storage/common/names.h"
#include "storage/io/disk.h"
#include "tests/simulation/frail_file.h"

#define FRAIL_DIRECTORY "/simulated/data"

enum call_kind {
    CALL_LOOKS, /* changes nothing */
    CALL_CHANGES,
    CALL_WRITES,
    CALL_SYNCS,
};

struct disk_call {
    enum call_kind kind;
    /* What it does. A sync's tells its place in the code, as in "sync spare header". */
    const char *name;
};

/* Besides an errno value. */
enum ruling {
    RULING_GO_ON = 0,
    RULING_SKIP = -1,  /* a sync does nothing, and succeeds */
    RULING_SHORT = -2, /* a write does about half */
};

struct disk_watcher {
    int (*judge)(struct disk_watcher *watcher, struct disk_call call);
};

enum {
    NO_FILE = -1,
};

struct directory {
    struct directory_entry {
        struct name name;
        int file;
    } * entries;
    size_t count;
    size_t capacity;
};

struct frail_disk {
    struct disk disk;
    struct disk_watcher *watcher;
    struct random random;
    bool exists, exists_durably; /* the directory */
    struct directory shown, durable;
    /* Each takes effect as a whole or not at all, whatever becomes of the others. */
    struct name_change {
        struct name removed, added; /* either may be empty */
        int file;
    } * unsynced;
    size_t unsynced_count, unsynced_capacity;
    struct frail_file *files; /* a handle is an index */
    size_t file_count, file_capacity;
    char last_change[NAME_CAPACITY];
};

struct frail_disk *frail_disk_create(uint64_t seed);
void frail_disk_destroy(struct frail_disk *disk);

/* A new disk, as the next process would find this one: after the death of this one, or after a power cut. */
struct frail_disk *frail_disk_after_kill(const struct frail_disk *disk, uint64_t seed);
struct frail_disk *frail_disk_after_power_cut(const struct frail_disk *disk, uint64_t seed);

/* NULL if there is none. */
struct frail_file *frail_disk_find(const struct frail_disk *disk, const char *name);

/* A sync under a name of the caller's, of the whole file or of its last write. */
int frail_disk_sync_as(struct frail_disk *disk, int handle, const char *name, bool only_last);
