/* Applies the commands of an append-only file to an engine, through the server's command table.
 *
 * Nothing expires meanwhile. Redis logs each expiry as a deletion, so a key whose deadline has passed by now
 * was still there for every command that the file holds. */
#pragma once

#include "commands/table.h"
#include "tools/common/source/aof_reader_internal.h"
#include "tools/common/source/unsupported.h"

struct aof_replay {
    struct transaction *transaction;
    struct unsupported *unsupported;
    struct command_table *table;
    int64_t began_ms;
    struct buffer reply;
    struct value noted_databases; /* a set of those above 15 that were named */
    const char *path;
    int64_t database;
};

/* Both are borrowed. */
void aof_replay_open(struct aof_replay *replay, struct transaction *transaction,
                     struct unsupported *unsupported);
void aof_replay_close(struct aof_replay *replay);

/* Applies all that the reader has; `path` is for naming what is unsupported. Gives STATUS_INVALID, with its
 * name and offset, for a command that cannot be applied. */
MUST_USE enum status aof_replay_file(struct aof_replay *replay, struct aof_reader *reader, const char *path,
                                     struct error *error);
