/* The reports of a run: results.md, sweep.md and chart.svg. They hold the rows that are done, so they may be
 * written while it goes on. A failure to write ends the program with a message. */
#pragma once

#include "tools/bench/sweep/row.h"

void results_save(const struct bench *bench, const struct sweep *sweep, const char *folder);

/* To standard output, with all of the sweep's rows. */
void results_print(const struct bench *bench, const struct sweep *sweep);
