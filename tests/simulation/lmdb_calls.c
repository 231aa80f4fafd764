#include "tests/simulation/lmdb_calls.h"

#include "base/require.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* The disks that were entered, from the last. A system call has no argument to carry them. */
static struct lmdb_calls *latest;

void lmdb_calls_enter(struct lmdb_calls *calls, struct frail_disk *disk)
{
    *calls = (struct lmdb_calls){.disk = disk, .earlier = latest};
    latest = calls;
}

void lmdb_calls_leave(struct lmdb_calls *calls)
{
    REQUIRE(calls->descriptor_count == 0);
    struct lmdb_calls **link = &latest;
    while (*link != calls)
        link = &(*link)->earlier;
    *link = calls->earlier;
}

static struct lmdb_calls *calls_for(const char *path)
{
    if (strstr(path, FRAIL_PREFIX) != path)
        return NULL;
    struct lmdb_calls *calls = latest;
    while (calls && !frail_disk_holds(calls->disk, path))
        calls = calls->earlier;
    REQUIRE(calls);
    return calls;
}

struct frail_disk *lmdb_calls_disk_of(const char *path)
{
    const struct lmdb_calls *calls = calls_for(path);
    return calls ? calls->disk : NULL;
}

/* All zeros for a real one. */
struct simulated {
    struct lmdb_calls *calls;
    struct lmdb_descriptor *descriptor;
};

static struct simulated find(int number)
{
    for (struct lmdb_calls *calls = latest; calls; calls = calls->earlier)
        for (size_t i = 0; i < calls->descriptor_count; i++)
            if (calls->descriptors[i].number == number)
                return (struct simulated){calls, &calls->descriptors[i]};
    return (struct simulated){0};
}

static int fail_with(int code)
{
    errno = code;
    return -1;
}

/* Copies a range of the file to each descriptor of it that LMDB may have mapped. */
static void mirror(const struct lmdb_calls *calls, int handle, uint64_t offset, uint64_t size)
{
    const struct frail_node *node = frail_disk_node_of(calls->disk, handle);
    const struct buffer *shown = &node->file.shown;
    size = MIN(size, shown->size - MIN(offset, shown->size));
    for (size_t i = 0; i < calls->descriptor_count && size > 0; i++) {
        const struct lmdb_descriptor *each = &calls->descriptors[i];
        if (!each->writes_meta && frail_disk_node_of(calls->disk, each->handle) == node)
            REQUIRE(syscall(SYS_pwrite64, each->number, shown->data + offset, size, offset) == (long)size);
    }
}

/* LMDB opens its file twice: the second time with O_DSYNC, for the meta pages. */
static int open_simulated(struct lmdb_calls *calls, const char *path, int flags)
{
    struct disk *disk = &calls->disk->disk;
    struct lmdb_descriptor opened = {.writes_meta = flags & O_DSYNC};
    int code = disk->open(disk, path, DISK_WRITE, &opened.handle);
    if (code == ENOENT && flags & O_CREAT)
        code = disk->open(disk, path, DISK_CREATE, &opened.handle);
    if (code != 0)
        return fail_with(code);
    opened.number = memfd_create("lmdb", MFD_CLOEXEC);
    REQUIRE(opened.number >= 0 && calls->descriptor_count < LMDB_DESCRIPTOR_LIMIT);
    calls->descriptors[calls->descriptor_count++] = opened;
    if (!opened.writes_meta) {
        REQUIRE(ftruncate(opened.number, (off_t)frail_disk_node_of(calls->disk, opened.handle)->file.size) ==
                0);
        mirror(calls, opened.handle, 0, UINT64_MAX);
    }
    return opened.number;
}

static ssize_t write_simulated(struct simulated file, struct slice bytes, uint64_t offset)
{
    struct frail_disk *disk = file.calls->disk;
    int handle = file.descriptor->handle;
    size_t done = 0;
    int code = disk->disk.write(&disk->disk, handle, offset, bytes, &done);
    mirror(file.calls, handle, offset, bytes.size);
    if (code == 0 && file.descriptor->writes_meta)
        code = frail_disk_sync_as(disk, handle, "LMDB's meta page", true);
    return code == 0 ? (ssize_t)done : fail_with(code);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved */

int open(const char *path, int flags, ...)
{
    struct lmdb_calls *calls = calls_for(path);
    if (calls)
        return open_simulated(calls, path, flags);
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return openat(AT_FDCWD, path, flags, mode);
}

int close(int descriptor)
{
    struct simulated file = find(descriptor);
    if (file.calls) {
        struct disk *disk = &file.calls->disk->disk;
        disk->close(disk, file.descriptor->handle);
        *file.descriptor = file.calls->descriptors[--file.calls->descriptor_count];
    }
    return (int)syscall(SYS_close, descriptor);
}

ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t offset)
{
    struct simulated file = find(descriptor);
    if (!file.calls)
        return syscall(SYS_pwrite64, descriptor, bytes, size, offset);
    return write_simulated(file, slice_of(bytes, size), (uint64_t)offset);
}

ssize_t writev(int descriptor, const struct iovec *parts, int count)
{
    struct simulated file = find(descriptor);
    if (!file.calls)
        return syscall(SYS_writev, descriptor, parts, count);
    struct buffer bytes = {0};
    for (int i = 0; i < count; i++)
        buffer_append(&bytes, slice_of(parts[i].iov_base, parts[i].iov_len));
    ssize_t done = write_simulated(file, buffer_slice(&bytes), (uint64_t)lseek(descriptor, 0, SEEK_CUR));
    buffer_free(&bytes);
    return done;
}

int fdatasync(int descriptor)
{
    struct simulated file = find(descriptor);
    if (!file.calls)
        return (int)syscall(SYS_fdatasync, descriptor);
    int code = frail_disk_sync_as(file.calls->disk, file.descriptor->handle, "LMDB's pages", false);
    return code == 0 ? 0 : fail_with(code);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
