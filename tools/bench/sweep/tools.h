/* The verbs of venn-backup and venn-inspect, beside what a user of Redis would run instead. */
#pragma once

#include "tools/bench/sweep/dataset.h"
#include "tools/bench/sweep/row.h"

/* Command lines, with semicolons between them. These words stand for something:
 *
 *   @store   the server's data directory     @backup    a backup of Venn's, with two points
 *   @rdb     an RDB file of the data         @aof       a peer's append-only file, of all its writes
 *   @port    the server's port               @diverged  a copy of Venn's store that has had other writes
 *   @new     a path where nothing is         LOAD       a second server's start from the RDB file
 *   @loaded  an LSN, 1,000 writes ago        REPLAY     the server's start from its append-only files */
struct tool_workload {
    const char *name; /* NULL ends the table */
    const char *ours;
    const char *theirs;                    /* NULL if they have no such thing */
    const char *our_before, *their_before; /* not timed; may be NULL */
};

extern const struct tool_workload tool_workloads[];

/* Gives a server that has just been loaded a short history, and makes the files that the lines name. */
void tools_prepare(struct trial *trial, const struct dataset *dataset);

/* There is a trial for each contender. A line that fails ends the benchmark. */
void tools_measure(struct sweep_row *row, struct trial *trials);

/* Runs lines as above, and appends what they print. */
void tools_read_output(struct trial *trial, const char *lines, struct buffer *output);
