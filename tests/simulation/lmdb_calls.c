#include "tests/simulation/lmdb_calls.h"

#include "base/require.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    CLOSED = -1
};

/* A system call has no argument to carry it. */
static struct lmdb_calls *current;

void lmdb_calls_enter(struct lmdb_calls *calls, struct frail_disk *disk)
{
    *calls = (struct lmdb_calls){disk, NO_FILE, CLOSED, CLOSED, current};
    current = calls;
}

void lmdb_calls_leave(struct lmdb_calls *calls)
{
    REQUIRE(calls == current && calls->data_descriptor == CLOSED);
    current = calls->outer;
}

static bool is_simulated(int descriptor)
{
    return current && descriptor != CLOSED &&
           (descriptor == current->data_descriptor || descriptor == current->meta_descriptor);
}

static int fail_with(int code)
{
    errno = code;
    return -1;
}

static void mirror(uint64_t offset, uint64_t size)
{
    const struct buffer *shown = &current->disk->files[current->handle].shown;
    size = MIN(size, shown->size - MIN(offset, shown->size));
    if (size > 0)
        REQUIRE(syscall(SYS_pwrite64, current->data_descriptor, shown->data + offset, size, offset) ==
                (long)size);
}

/* LMDB opens its file twice: the second time with O_DSYNC, for the meta pages. */
static int open_simulated(const char *path, int flags)
{
    struct disk *disk = &current->disk->disk;
    int code = disk->open(disk, path, DISK_WRITE, &current->handle);
    if (code == ENOENT && flags & O_CREAT)
        code = disk->open(disk, path, DISK_CREATE, &current->handle);
    if (code != 0)
        return fail_with(code);
    int descriptor = memfd_create("lmdb", MFD_CLOEXEC);
    REQUIRE(descriptor >= 0);
    if (flags & O_DSYNC)
        return current->meta_descriptor = descriptor;
    current->data_descriptor = descriptor;
    mirror(0, UINT64_MAX);
    return descriptor;
}

static ssize_t write_simulated(int descriptor, struct slice bytes, uint64_t offset)
{
    struct disk *disk = &current->disk->disk;
    size_t done = 0;
    int code = disk->write(disk, current->handle, offset, bytes, &done);
    mirror(offset, bytes.size);
    if (code == 0 && descriptor == current->meta_descriptor)
        code = frail_disk_sync_as(current->disk, current->handle, "LMDB's meta page", true);
    return code == 0 ? (ssize_t)done : fail_with(code);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved */

int open(const char *path, int flags, ...)
{
    if (strstr(path, FRAIL_DIRECTORY) == path)
        return open_simulated(path, flags);
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return openat(AT_FDCWD, path, flags, mode);
}

int close(int descriptor)
{
    if (is_simulated(descriptor))
        *(descriptor == current->data_descriptor ? &current->data_descriptor : &current->meta_descriptor) =
            CLOSED;
    return (int)syscall(SYS_close, descriptor);
}

ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t offset)
{
    if (!is_simulated(descriptor))
        return syscall(SYS_pwrite64, descriptor, bytes, size, offset);
    return write_simulated(descriptor, slice_of(bytes, size), (uint64_t)offset);
}

ssize_t writev(int descriptor, const struct iovec *parts, int count)
{
    if (!is_simulated(descriptor))
        return syscall(SYS_writev, descriptor, parts, count);
    struct buffer bytes = {0};
    for (int i = 0; i < count; i++)
        buffer_append(&bytes, slice_of(parts[i].iov_base, parts[i].iov_len));
    ssize_t done =
        write_simulated(descriptor, buffer_slice(&bytes), (uint64_t)lseek(descriptor, 0, SEEK_CUR));
    buffer_free(&bytes);
    return done;
}

int fdatasync(int descriptor)
{
    if (!is_simulated(descriptor))
        return (int)syscall(SYS_fdatasync, descriptor);
    int code = frail_disk_sync_as(current->disk, current->handle, "LMDB's pages", false);
    return code == 0 ? 0 : fail_with(code);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
