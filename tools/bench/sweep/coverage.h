/* Keeps the sweep complete. */
#pragma once

#include "tools/bench/run/trial.h"

/* Asks Venn for its commands and subcommands, and its tools for their verbs. One that has neither a workload
 * nor a reason in sweep_omissions ends the benchmark. */
void coverage_check(struct trial *venn);
