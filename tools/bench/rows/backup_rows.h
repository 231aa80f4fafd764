/* venn-backup and venn-inspect on the store of the snapshot rows, against a peer's load of its RDB file. */
#pragma once

#include "tools/bench/run/trial.h"

void measure_backup(struct trial *trial);
