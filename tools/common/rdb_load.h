/* Fills an engine from an RDB file. */
#pragma once

#include "engine/engine.h"
#include "tools/common/progress.h"

#include <stdio.h>

struct rdb_tally {
    uint64_t keys;
    uint64_t skipped;
};

/* Deadlines are kept as they are, passed or not. What we cannot hold (foreign types, functions, databases
 * above 15) is named on standard error, and gives STATUS_INVALID unless `skip_foreign`. After a failure
 * it has the keys that came before, which no checksum vouches for. */
MUST_USE enum status rdb_load(FILE *file, struct engine *engine, bool skip_foreign, struct progress *progress,
                              struct rdb_tally *tally, struct error *error);
