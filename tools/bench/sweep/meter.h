/* The CPU time that a server spends between two moments: that of all its threads and child processes, with
 * the work that it leaves for the background. */
#pragma once

#include "tools/bench/run/trial.h"

struct meter {
    double own_ns, children_ns;
    double snapshots;
};

/* Each first waits until the server is at rest. */
struct meter meter_start(struct trial *trial);
/* Returns nanoseconds, and tells whether they include any part of a snapshot. */
double meter_stop(struct trial *trial, struct meter start, bool *saw_snapshot);
