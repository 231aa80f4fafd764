/* Measures a row of a command. */
#pragma once

#include "tools/bench/sweep/dataset.h"
#include "tools/bench/sweep/row.h"

/* There is a trial for each contender, with the data loaded. An error, a miss where a hit is due or a
 * difference between the answers ends the benchmark. */
void commands_measure(struct sweep_row *row, const struct dataset *dataset, struct trial *trials);
