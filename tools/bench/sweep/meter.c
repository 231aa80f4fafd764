#include "tools/bench/sweep/meter.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/time_units.h"
#include "tools/harness/files.h"

#include <dirent.h>
#include <stdlib.h>
#include <time.h>

enum {
    GLANCE_NS = 100000,
    BACKGROUND_POLL_MS = 5,
    LONGEST_WAIT_MS = 2000,
};

static bool has_busy_thread(const struct trial *trial)
{
    char *folder = text_format("/proc/%d/task", trial->server->pid);
    DIR *threads = opendir(folder);
    if (!threads)
        trial_fail(trial, "can't read %s", folder);
    struct buffer path = {0}, text = {0};
    bool is_busy = false;
    for (const struct dirent *thread; !is_busy && (thread = readdir(threads));) {
        path.size = text.size = 0;
        buffer_printf(&path, "%s/%s/stat", folder, thread->d_name);
        if (thread->d_name[0] == '.' || !files_read((char *)path.data, &text))
            continue;
        const char *name_end = strrchr((char *)text.data, ')');
        is_busy = name_end && (name_end[2] == 'R' || name_end[2] == 'D');
    }
    closedir(threads);
    memory_free(folder);
    buffer_free(&path);
    buffer_free(&text);
    return is_busy;
}

/* The kernel brings a running thread's clock up to date only at a tick, so the clock is exact only while all
 * the threads sleep. */
static double cpu_at_rest_ns(const struct trial *trial)
{
    int64_t start_ns = clock_steady_ns();
    for (;;) {
        int64_t used_ns = trial_cpu_ns(trial);
        nanosleep(&(struct timespec){.tv_nsec = GLANCE_NS}, NULL);
        if ((!has_busy_thread(trial) && trial_cpu_ns(trial) == used_ns) ||
            milliseconds_since(start_ns) > LONGEST_WAIT_MS)
            return (double)trial_cpu_ns(trial);
    }
}

static double field(const struct response *info, const char *name)
{
    struct slice value;
    return response_info_field(info, name, &value) ? strtod((const char *)value.data, NULL) : 0;
}

/* The server's own time leaves out the last INFO. */
static struct meter read_when_done(struct trial *trial)
{
    for (;; sleep_ms(BACKGROUND_POLL_MS)) {
        double own_ns = cpu_at_rest_ns(trial);
        const struct response *info = trial_ask(trial, "INFO persistence memory cpu");
        double children = field(info, "used_cpu_sys_children") + field(info, "used_cpu_user_children");
        if (field(info, "rdb_bgsave_in_progress") + field(info, "lazyfree_pending_objects") == 0)
            return (struct meter){own_ns, children * NS_PER_SECOND, field(info, "rdb_saves")};
    }
}

struct meter meter_start(struct trial *trial)
{
    struct meter meter = read_when_done(trial);
    meter.own_ns = cpu_at_rest_ns(trial);
    return meter;
}

double meter_stop(struct trial *trial, struct meter start, bool *saw_snapshot)
{
    struct meter end = read_when_done(trial);
    *saw_snapshot = end.snapshots > start.snapshots;
    return end.own_ns - start.own_ns + end.children_ns - start.children_ns;
}
