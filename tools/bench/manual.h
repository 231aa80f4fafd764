/* The figures of the manual: docs/chart.svg, and the marked parts of docs/performance.md and README.md.
 * `root` is the top of the repository. A failure ends the program with a message. */
#pragma once

#include "tools/bench/sweep/row.h"

/* The patterns of the rows that the manual shows. */
extern char *const manual_rows[];
extern const size_t manual_row_count;

/* For before a run, so that a page without its marks does not waste one. */
void manual_check(const char *root);

/* Takes a finished run of those rows, with a peer. No file changes until all three have been written aside.
 */
void manual_write(const struct bench *bench, const struct sweep *sweep, const char *root);
