/* The file system, as storage sees it. All of our file I/O goes through a disk, so that a test can
 * drop, tear, delay or fail it. LMDB alone makes its own calls, on the path of the snapshot file.
 *
 * Every call returns 0 or an errno value, and may be made on any thread. storage/io/file.h is the
 * convenient way to call them. */
#pragma once

#include "base/slice.h"

enum {
    DISK_BLOCK_SIZE = 4096
};

enum disk_mode {
    DISK_READ,
    DISK_WRITE,  /* read and write a file that exists */
    DISK_CREATE, /* the same on a new, private one: EEXIST if the name is taken */
    /* For writing only, past the page cache where the file system allows. Offsets, sizes and addresses
     * are multiples of DISK_BLOCK_SIZE. */
    DISK_DIRECT,
    DISK_DIRECTORY, /* for `sync` and `lock` */
};

enum disk_lock {
    DISK_UNLOCK,
    DISK_LOCK_SHARED,    /* waits */
    DISK_LOCK_EXCLUSIVE, /* EWOULDBLOCK rather than wait */
};

typedef void disk_name_visitor(void *context, const char *name);

struct disk {
    int (*open)(struct disk *disk, const char *path, enum disk_mode mode, int *handle);
    void (*close)(struct disk *disk, int handle);
    /* Either may do less than asked. A read of nothing is the end of the file. */
    int (*read)(struct disk *disk, int handle, uint64_t offset, void *bytes, size_t size, size_t *done);
    int (*write)(struct disk *disk, int handle, uint64_t offset, struct slice bytes, size_t *done);
    /* Makes a file's bytes and size durable, or a directory's names. */
    int (*sync)(struct disk *disk, int handle);
    int (*size)(struct disk *disk, int handle, uint64_t *size);
    /* Sets space aside for the first `size` bytes, growing the file with zeros if it is shorter. */
    int (*allocate)(struct disk *disk, int handle, uint64_t size);
    /* Gives a range's space back. It then reads as zeros; the file keeps its size. */
    int (*release)(struct disk *disk, int handle, uint64_t offset, uint64_t size);
    /* Drops what is cached of a file, so that reads come from the medium. */
    void (*evict)(struct disk *disk, int handle);
    /* The lock belongs to the handle. */
    int (*lock)(struct disk *disk, int handle, enum disk_lock lock);

    int (*make_directory)(struct disk *disk, const char *path);
    /* The free bytes of the file system that holds `path`. */
    int (*space)(struct disk *disk, const char *path, uint64_t *available);
    int (*list)(struct disk *disk, const char *path, disk_name_visitor *visit, void *context);
    int (*rename)(struct disk *disk, const char *from, const char *to);
    int (*link)(struct disk *disk, const char *from, const char *to);
    int (*remove)(struct disk *disk, const char *path);
};

/* The real one. It has no state and its handles are file descriptors, so a test may copy it and
 * replace some of its calls. */
struct disk disk_of_system(void);
/* The real one if `disk` is NULL. Nobody may change that. */
struct disk *disk_or_system(struct disk *disk);
