/* One row of the sweep, with its samples. */
#pragma once

#include "tools/bench/run/bench.h"
#include "tools/bench/sweep/workloads.h"

struct sweep_row {
    char *name;
    const char *request; /* as the table shows it */
    const char *stock;   /* what the peers ran instead; NULL if they ran the same, or nothing */
    /* It is of a command or of a tool. */
    const struct sweep_workload *workload;
    const struct tool_workload *tool;
    unsigned way; /* IN_RESP3, IN_MULTI, IN_LUA or 0 */
    bool is_of_sets;
    /* Nanoseconds of CPU for a command, and milliseconds for a tool. None for a peer that lacks it. */
    struct samples samples[MOST_CONTENDERS];
};

struct sweep {
    struct sweep_row *rows;
    size_t count, capacity, done_count;
};
