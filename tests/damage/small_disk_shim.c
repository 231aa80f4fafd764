/* For LD_PRELOAD. The files of the directory in VENN_DISK_DIRECTORY get VENN_DISK_BYTES in all, as on a file
 * system of that size, but with no need for the privilege to mount one. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static off_t allocated(const struct stat *facts)
{
    return facts->st_blocks * DEV_BSIZE;
}

static off_t free_bytes(void)
{
    const char *path = getenv("VENN_DISK_DIRECTORY"), *capacity = getenv("VENN_DISK_BYTES");
    DIR *directory = path && capacity ? opendir(path) : NULL;
    if (!directory)
        abort();
    off_t left = strtoll(capacity, NULL, 10);
    struct stat facts;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (fstatat(dirfd(directory), entry->d_name, &facts, 0) == 0 && S_ISREG(facts.st_mode))
            left -= allocated(&facts);
    closedir(directory);
    return MAX(left, 0);
}

static bool has_room(int descriptor, off_t offset, size_t size)
{
    struct stat facts;
    off_t end = offset + (off_t)size;
    if (fstat(descriptor, &facts) != 0 || !S_ISREG(facts.st_mode) ||
        allocated(&facts) >= MAX(facts.st_size, end))
        return true;
    off_t position = lseek(descriptor, 0, SEEK_CUR);
    off_t hole = offset < facts.st_size ? lseek(descriptor, offset, SEEK_HOLE) : offset;
    lseek(descriptor, position, SEEK_SET);
    if (end - hole <= free_bytes())
        return true;
    errno = ENOSPC;
    return false;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved */

int statvfs(const char *path, struct statvfs *facts)
{
    (void)path;
    *facts = (struct statvfs){.f_frsize = 1, .f_blocks = 1, .f_bavail = (fsblkcnt_t)free_bytes()};
    return 0;
}

int posix_fallocate(int descriptor, off_t offset, off_t size)
{
    return has_room(descriptor, offset, (size_t)size) && fallocate(descriptor, 0, offset, size) == 0 ? 0
                                                                                                     : errno;
}

ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t offset)
{
    return has_room(descriptor, offset, size) ? syscall(SYS_pwrite64, descriptor, bytes, size, offset) : -1;
}

ssize_t writev(int descriptor, const struct iovec *parts, int count)
{
    size_t size = 0;
    for (int i = 0; i < count; i++)
        size += parts[i].iov_len;
    return has_room(descriptor, lseek(descriptor, 0, SEEK_CUR), size)
               ? syscall(SYS_writev, descriptor, parts, count)
               : -1;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
