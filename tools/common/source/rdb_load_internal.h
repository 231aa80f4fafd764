/* Fills an engine from an RDB file. */
#pragma once

#include "rdb/rdb.h"
#include "tools/common/source/unsupported.h"

/* Reads up to RDB_END, with a reader that builds its values in the transaction's space. Deadlines are kept
 * as they are, passed or not. `size` is for showing progress. After a failure the engine has the keys that
 * came before, which no checksum vouches for. */
MUST_USE enum status rdb_load(struct rdb_reader *reader, uint64_t size, struct transaction *transaction,
                              struct unsupported *unsupported, struct error *error);
