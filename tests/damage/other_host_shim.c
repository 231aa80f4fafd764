/* For LD_PRELOAD. Makes this host look like another: its pages have VENN_PAGE_SIZE bytes, its disk's sectors
 * VENN_SECTOR_SIZE, and its LMDB calls itself 0.9.VENN_LMDB_PATCH. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <lmdb.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static long setting(const char *name, long fallback)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : fallback;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved */

/* Only LMDB hears of the other size: the kernel would not agree with anyone who maps memory by it. */
long sysconf(int name)
{
    long (*real)(int) = (long (*)(int))dlsym(RTLD_NEXT, "sysconf");
    Dl_info caller;
    bool from_lmdb = dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "liblmdb");
    return from_lmdb && name == _SC_PAGESIZE ? setting("VENN_PAGE_SIZE", real(name)) : real(name);
}

ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t offset)
{
    long sector_size = setting("VENN_SECTOR_SIZE", 1);
    if ((fcntl(descriptor, F_GETFL) & O_DIRECT) && (offset % sector_size || (long)size % sector_size)) {
        errno = EINVAL;
        return -1;
    }
    return syscall(SYS_pwrite64, descriptor, bytes, size, offset);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

char *mdb_version(int *major, int *minor, int *patch)
{
    *major = MDB_VERSION_MAJOR;
    *minor = MDB_VERSION_MINOR;
    *patch = (int)setting("VENN_LMDB_PATCH", MDB_VERSION_PATCH);
    return MDB_VERSION_STRING;
}
