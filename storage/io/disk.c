#include "storage/io/disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static int code_of(long result)
{
    return result < 0 ? errno : 0;
}

static int system_open(struct disk *disk, const char *path, enum disk_mode mode, int *handle)
{
    static const int flags[] = {
        [DISK_READ] = O_RDONLY,
        [DISK_WRITE] = O_RDWR,
        [DISK_CREATE] = O_RDWR | O_CREAT | O_EXCL,
        [DISK_DIRECT] = O_RDWR | O_DIRECT,
        [DISK_DIRECTORY] = O_RDONLY | O_DIRECTORY,
    };
    *handle = open(path, flags[mode] | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (*handle < 0 && errno == EINVAL && mode == DISK_DIRECT)
        return system_open(disk, path, DISK_WRITE, handle);
    return code_of(*handle);
}

static void system_close(struct disk *disk, int handle)
{
    (void)disk;
    close(handle);
}

static int system_read(struct disk *disk, int handle, uint64_t offset, void *bytes, size_t size, size_t *done)
{
    (void)disk;
    ssize_t result = TEMP_FAILURE_RETRY(pread(handle, bytes, size, (off_t)offset));
    *done = result < 0 ? 0 : (size_t)result;
    return code_of(result);
}

static bool turn_off_direct_io(int handle)
{
    int flags = fcntl(handle, F_GETFL);
    return flags >= 0 && (flags & O_DIRECT) && fcntl(handle, F_SETFL, flags & ~O_DIRECT) == 0;
}

static int system_write(struct disk *disk, int handle, uint64_t offset, struct slice bytes, size_t *done)
{
    ssize_t result = TEMP_FAILURE_RETRY(pwrite(handle, bytes.data, bytes.size, (off_t)offset));
    int code = code_of(result);
    /* That is how a file system says that its sectors are larger than our blocks. Nothing was written. */
    if (code == EINVAL && turn_off_direct_io(handle))
        return system_write(disk, handle, offset, bytes, done);
    *done = result < 0 ? 0 : (size_t)result;
    return code;
}

static int system_sync(struct disk *disk, int handle)
{
    (void)disk;
    return code_of(fdatasync(handle));
}

static int system_size(struct disk *disk, int handle, uint64_t *size)
{
    (void)disk;
    struct stat facts;
    if (fstat(handle, &facts) < 0)
        return errno;
    *size = (uint64_t)facts.st_size;
    return 0;
}

static int system_allocate(struct disk *disk, int handle, uint64_t size)
{
    (void)disk;
    int code;
    do
        code = posix_fallocate(handle, 0, (off_t)size);
    while (code == EINTR);
    return code;
}

static int system_release(struct disk *disk, int handle, uint64_t offset, uint64_t size)
{
    (void)disk;
    return code_of(fallocate(handle, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)size));
}

static void system_evict(struct disk *disk, int handle)
{
    (void)disk;
    posix_fadvise(handle, 0, 0, POSIX_FADV_DONTNEED);
}

static int system_lock(struct disk *disk, int handle, enum disk_lock lock)
{
    static const int operations[] = {
        [DISK_UNLOCK] = LOCK_UN,
        [DISK_LOCK_SHARED] = LOCK_SH,
        [DISK_LOCK_EXCLUSIVE] = LOCK_EX | LOCK_NB,
    };
    (void)disk;
    return code_of(TEMP_FAILURE_RETRY(flock(handle, operations[lock])));
}

static int system_make_directory(struct disk *disk, const char *path)
{
    (void)disk;
    return code_of(mkdir(path, S_IRWXU));
}

static int system_space(struct disk *disk, const char *path, uint64_t *available)
{
    (void)disk;
    struct statvfs facts;
    if (statvfs(path, &facts) < 0)
        return errno;
    /* A file system with no limit reports no blocks at all. */
    *available = facts.f_blocks ? (uint64_t)facts.f_bavail * facts.f_frsize : INT64_MAX;
    return 0;
}

static int system_list(struct disk *disk, const char *path, disk_name_visitor *visit, void *context)
{
    (void)disk;
    DIR *directory = opendir(path);
    if (!directory)
        return errno;
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (!entry)
            break;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            visit(context, entry->d_name);
    }
    int code = errno;
    closedir(directory);
    return code;
}

static int system_rename(struct disk *disk, const char *from, const char *to)
{
    (void)disk;
    return code_of(rename(from, to));
}

static int system_link(struct disk *disk, const char *from, const char *to)
{
    (void)disk;
    return code_of(link(from, to));
}

static int system_remove(struct disk *disk, const char *path)
{
    (void)disk;
    return code_of(unlink(path));
}

struct disk *disk_or_system(struct disk *disk)
{
    static struct disk system = {
        .open = system_open,
        .close = system_close,
        .read = system_read,
        .write = system_write,
        .sync = system_sync,
        .size = system_size,
        .allocate = system_allocate,
        .release = system_release,
        .evict = system_evict,
        .lock = system_lock,
        .make_directory = system_make_directory,
        .space = system_space,
        .list = system_list,
        .rename = system_rename,
        .link = system_link,
        .remove = system_remove,
    };
    return disk ? disk : &system;
}

struct disk disk_of_system(void)
{
    return *disk_or_system(NULL);
}
