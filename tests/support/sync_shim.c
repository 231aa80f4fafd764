/* For LD_PRELOAD. Each sync waits for as long as the file in VENN_SYNC_GATE exists, and then for
 * VENN_SYNC_DELAY_US. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    GATE_POLL_US = 1000
};

static int sync_late(long call, int descriptor)
{
    const char *gate = getenv("VENN_SYNC_GATE"), *delay = getenv("VENN_SYNC_DELAY_US");
    while (gate && access(gate, F_OK) == 0)
        usleep(GATE_POLL_US);
    if (delay)
        usleep((useconds_t)strtoul(delay, NULL, 10));
    return (int)syscall(call, descriptor);
}

int fsync(int fd)
{
    return sync_late(SYS_fsync, fd);
}

int fdatasync(int fildes)
{
    return sync_late(SYS_fdatasync, fildes);
}
