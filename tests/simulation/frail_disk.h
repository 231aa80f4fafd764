/* A disk in memory, with directories, hard links and locks, that keeps no more promises than docs/recovery.md
 * assumes. Its owner may see each call before it takes effect, and fail it or copy the disk as a crash would
 * leave it. It is for one thread.
 *
 * LMDB reaches it only through lmdb_calls.h. frail_machine.h puts the two together for a simulated server. */
#pragma once

#include "storage/io/disk.h"
#include "tests/simulation/frail_directory.h"
#include "tests/simulation/frail_file.h"

/* Every simulated path begins with this. A disk's root follows, which always exists and is empty at first. */
#define FRAIL_PREFIX "/simulated/"
#define FRAIL_ROOT FRAIL_PREFIX "disk"
#define FRAIL_DATA "data"
#define FRAIL_DIRECTORY FRAIL_ROOT "/" FRAIL_DATA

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
    /* The whole name of the file or directory; of a rename or a link, the new one. */
    const char *subject;
    bool of_directory; /* a sync */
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
    ROOT_NODE = 0,
};

struct frail_node {
    struct name name; /* that it was created with, or last renamed to */
    int parent;
    bool is_directory;
    bool was_linked;
    struct frail_file file;
    struct frail_directory directory;
};

struct frail_disk {
    struct disk disk;
    struct disk_watcher *watcher; /* may be NULL; a copy of the disk has none */
    uint64_t available;           /* the free space that it reports, whatever it holds */
    struct name root;
    struct random random;
    struct frail_node *nodes;
    size_t node_count, node_capacity;
    struct frail_handle {
        int node; /* NO_NODE once it is closed */
        enum disk_lock lock;
    } * handles;
    size_t handle_count, handle_capacity;
    char last_change[NAME_CAPACITY];
};

/* At FRAIL_ROOT. */
struct frail_disk *frail_disk_create(uint64_t seed);
struct frail_disk *frail_disk_create_at(const char *root, uint64_t seed);
void frail_disk_destroy(struct frail_disk *disk);

/* A new disk with the same root, as the next process would find this one: after the death of this one, or
 * after a power cut. Nothing on it is open or locked. */
struct frail_disk *frail_disk_after_kill(const struct frail_disk *disk, uint64_t seed);
struct frail_disk *frail_disk_after_power_cut(const struct frail_disk *disk, uint64_t seed);

/* The watcher sees none of the next five. A result lasts until the next file or directory is created. */

bool frail_disk_holds(const struct frail_disk *disk, const char *path);
/* NULL if there is none. */
struct frail_node *frail_disk_node_at(const struct frail_disk *disk, const char *path);
struct frail_node *frail_disk_node_of(const struct frail_disk *disk, int handle);
/* By a path from the data directory. NULL if there is none. */
struct frail_file *frail_disk_find(const struct frail_disk *disk, const char *name);
/* Where an open directory is now. The caller frees it. */
char *frail_disk_path_of(const struct frail_disk *disk, int handle);

/* A sync under a name of the caller's, of the whole file or of its last write. */
int frail_disk_sync_as(struct frail_disk *disk, int handle, const char *name, bool only_last);
/* As rmdir, which storage never needs. */
int frail_disk_remove_directory(struct frail_disk *disk, const char *path);
