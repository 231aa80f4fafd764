/* The manifest of an append-only file (AOF) of Redis 7 or later, or of Valkey. It lists the parts, a line
 * each:
 *
 *     file appendonly.aof.2.base.rdb seq 2 type b
 *     file "append only.aof.5.incr.aof" seq 5 type i
 *
 * The base (b) holds the data at the last rewrite, and the increments (i) the commands since. A part of
 * type h is history that awaits deletion. */
#pragma once

#include "base/slice.h"
#include "base/status.h"

struct aof_manifest {
    char **names; /* in the order of their replay; each is a name in the manifest's own directory */
    size_t count;
    int64_t last_sequence; /* of the increments; 0 if there is none */
};

/* STATUS_INVALID names the line. Free the manifest even then. */
MUST_USE enum status aof_manifest_parse(struct slice text, struct aof_manifest *manifest,
                                        struct error *error);
void aof_manifest_free(struct aof_manifest *manifest);

bool aof_manifest_lists(const struct aof_manifest *manifest, const char *name);
