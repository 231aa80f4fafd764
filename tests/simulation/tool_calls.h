/* Runs venn-backup's own verbs on frail disks. The tools build their output with system calls that a disk
 * does not have, so the linker sends those here (see rules.mk), and with them the system's disk, clock and
 * randomness. */
#pragma once

#include "tests/simulation/frail_disk.h"
#include "tools/common/cli.h"

struct tool_run {
    enum exit_code (*verb)(const struct cli_call *call);
    const char *operands[2]; /* on disks that LMDB's calls have entered */
    struct cli_call call;    /* for its options */
    int64_t now_ms;
    struct random *random;
};

/* On one thread. If the verb fails, the error has what it wrote to standard error. Runs may nest. */
MUST_USE enum status tool_run(struct tool_run run, struct error *error);
