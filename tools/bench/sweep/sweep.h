/* The sweep: the server's CPU time for every command, and the time of every verb of the tools. Start at
 * workloads.h. */
#pragma once

#include "tools/bench/sweep/row.h"

/* Takes the rows that bench_is_chosen picks. */
struct sweep sweep_choose(char *const *patterns, size_t count);

void sweep_run(struct sweep *sweep, struct bench *bench);
void sweep_free(struct sweep *sweep);
