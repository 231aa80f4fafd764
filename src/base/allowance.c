#include "base/allowance.h"

#include "base/macros.h"

#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* Of the program, its libraries and its first stack. */
#define CODE_SIZE (16 * MIB)
#define SMALL_STACK_SIZE MIB

static uint64_t soft_limit(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur : UINT64_MAX;
}

/* LMDB maps the whole snapshot file while it writes one, and that may be a little larger than the data. */
static uint64_t share_for_data(uint64_t address_space)
{
    return address_space == UINT64_MAX ? UINT64_MAX : address_space / 32 * 15;
}

static uint64_t mapped_allowance(void)
{
    return MIN(soft_limit(RLIMIT_DATA), share_for_data(soft_limit(RLIMIT_AS)));
}

bool allowance_limits_mapping(void)
{
    return mapped_allowance() != UINT64_MAX;
}

uint64_t allowance_for_file_map(void)
{
    uint64_t address_space = soft_limit(RLIMIT_AS);
    if (address_space == UINT64_MAX)
        return UINT64_MAX;
    return address_space - MIN(address_space, mapped_allowance() + CODE_SIZE);
}

/* The number at that place among the file's words. A file that is missing, "max" and -1 set no limit. */
static uint64_t read_limit(const char *directory, const char *name, unsigned place)
{
    char path[PATH_MAX + NAME_MAX], text[64] = "", *end = text;
    snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return UINT64_MAX;
    const char *word = fgets(text, sizeof text, file);
    fclose(file);
    word = word && place ? strchr(word, ' ') : word;
    uint64_t limit = word ? strtoull(word, &end, 10) : 0;
    return word && end > word ? limit : UINT64_MAX;
}

/* What a cgroup limits, and how that is read from a group's directory in either version. */
struct resource {
    const char *controller;
    uint64_t (*limit)(const char *directory, bool is_version_2);
};

static uint64_t memory_limit(const char *directory, bool is_version_2)
{
    if (!is_version_2)
        return read_limit(directory, "memory.limit_in_bytes", 0);
    return MIN(read_limit(directory, "memory.max", 0), read_limit(directory, "memory.high", 0));
}

static uint64_t core_limit(const char *directory, bool is_version_2)
{
    uint64_t quota = read_limit(directory, is_version_2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
    uint64_t period = read_limit(directory, is_version_2 ? "cpu.max" : "cpu.cfs_period_us", is_version_2);
    return quota == UINT64_MAX || quota == 0 || period == 0 ? UINT64_MAX : (quota - 1) / period + 1;
}

/* Going up to the mount also finds the limit in a container that sees only its own part of the tree. */
static uint64_t least_limit(const char *root, const char *mount, const char *group, struct resource resource)
{
    char directory[PATH_MAX];
    snprintf(directory, sizeof directory, "%s/sys/fs/cgroup/%s%s", root, mount, group);
    const char *top = strchr(directory, '\0') - MIN(strlen(group), strlen(directory) - 1);
    uint64_t least = UINT64_MAX;
    for (char *end = strchr(directory, '\0'); end && end >= top; end = strrchr(directory, '/')) {
        *end = '\0';
        uint64_t limit = resource.limit(directory, !*mount);
        least = MIN(least, limit);
    }
    return least;
}

/* The line is "number:controllers:path", with no controllers in version 2. */
static uint64_t limit_of_line(const char *root, char *line, struct resource resource)
{
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    const char *group = strsep(&line, "\n");
    if (!group)
        return UINT64_MAX;
    if (!*controllers)
        return least_limit(root, "", group, resource);
    for (const char *controller; (controller = strsep(&controllers, ","));)
        if (strcmp(controller, resource.controller) == 0)
            return least_limit(root, controller, group, resource);
    return UINT64_MAX;
}

static uint64_t within_cgroups(const char *root, struct resource resource, uint64_t most)
{
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *groups = fopen(line, "re");
    if (!groups)
        return most;
    while (fgets(line, sizeof line, groups)) {
        uint64_t limit = limit_of_line(root, line, resource);
        most = MIN(most, limit);
    }
    fclose(groups);
    return most;
}

struct footprint allowance_read(const char *root)
{
    uint64_t physical = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    return (struct footprint){within_cgroups(root, (struct resource){"memory", memory_limit}, physical),
                              mapped_allowance()};
}

unsigned allowance_cores(const char *root)
{
    cpu_set_t cores;
    int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    return (unsigned)within_cgroups(root, (struct resource){"cpu", core_limit}, (uint64_t)count);
}

/* By default each thread maps 8 MiB for its stack and 64 MiB for an arena of malloc's. */
void allowance_economize(void)
{
    if (!allowance_limits_mapping())
        return;
    mallopt(M_ARENA_MAX, 1);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SMALL_STACK_SIZE);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

int allowance_open_meter(void)
{
    return open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
}

struct process_memory allowance_measure(int meter)
{
    enum {
        RESIDENT = 1,
        SHARED = 2,
        DATA = 5,
    };
    char line[128] = "", *rest = line;
    uint64_t sizes[DATA + 1];
    if (pread(meter, line, sizeof line - 1, 0) <= 0)
        return (struct process_memory){0};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        sizes[i] = (uint64_t)strtoull(rest, &rest, 10) * (uint64_t)getpagesize();
    return (struct process_memory){{sizes[RESIDENT] - sizes[SHARED], sizes[DATA]}, sizes[RESIDENT]};
}
