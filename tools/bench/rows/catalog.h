/* All the workloads. */
#pragma once

#include "tools/bench/run/workload.h"

/* In the order in which they run. NULL ends the list. */
extern const struct workload *const catalog[];
