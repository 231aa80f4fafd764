/* Fills an engine from Redis's or Valkey's files: an RDB file, the commands of an append-only file (AOF),
 * or the one and then the other. */
#pragma once

#include "tools/common/source/redis_files.h"
#include "tools/common/source/unsupported.h"

struct redis_load_options {
    bool skip_foreign;
    bool salvages; /* take a part of an AOF alone, and whatever comes before damage or a missing part */
    struct progress *progress;
};

struct redis_load_stats {
    uint64_t skipped;
    bool was_torn;
    bool was_fragment;   /* only when it salvages */
    bool stopped_in_rdb; /* a failure came before the checksum that vouches for the keys */
};

/* Deadlines are kept as they are, passed or not. What we cannot hold is named on standard error, and gives
 * STATUS_INVALID unless it may be skipped. A torn end is left out, and said there too. It may be called again
 * with another engine, unless the file is a pipe. */
MUST_USE enum status redis_load(struct redis_files *files, struct engine *engine,
                                struct redis_load_options options, struct redis_load_stats *stats,
                                struct error *error);
