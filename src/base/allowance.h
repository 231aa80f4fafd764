/* How much memory and how many cores the system lets this process have, and how much memory it has taken. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Bytes. File mappings and the page cache count in neither. */
struct footprint {
    uint64_t resident; /* what the machine and a cgroup limit */
    uint64_t mapped;   /* what `ulimit -d` and `ulimit -v` limit */
};

/* Reads a few small files under `root`, which is "" but in tests. `mapped` is UINT64_MAX without a limit. */
struct footprint allowance_read(const char *root);

/* The least of its affinity and its cgroup's quota, rounded up. */
unsigned allowance_cores(const char *root);

bool allowance_limits_mapping(void);
/* The share of `ulimit -v` that `mapped` leaves for mapping a file, or UINT64_MAX. */
uint64_t allowance_for_file_map(void);

/* Under a limit on what is mapped, makes later threads take little of it. Their stacks then hold no script.
 */
void allowance_economize(void);

struct process_memory {
    struct footprint taken;
    uint64_t all_resident; /* with the pages of files */
};

/* A descriptor for allowance_measure, which the caller closes. */
int allowance_open_meter(void);
/* One system call. All zeros if /proc cannot tell. */
struct process_memory allowance_measure(int meter);
