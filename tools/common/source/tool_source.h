/* A tool's SOURCE: a data directory (its server stopped or running), a backup, or Redis's files (an RDB
 * file or an append-only file). Nothing here changes a byte of it, and all works on read-only media. */
#pragma once

#include "engine/persistence/loading.h"
#include "storage/backup/backup.h"
#include "storage/backup/history_range.h"
#include "tools/common/progress.h"
#include "tools/common/source/redis_load.h"

enum tool_source_kind {
    TOOL_SOURCE_DIRECTORY,
    TOOL_SOURCE_BACKUP,
    TOOL_SOURCE_RDB,  /* or an append-only file: like it, one state with no history */
    TOOL_SOURCE_TAIL, /* records and no data: only tool_source_open_log gives one */
};

/* It points into itself, so it must not move. */
struct tool_source {
    const char *path;
    enum tool_source_kind kind;
    struct source directory; /* of a directory: its control file, index and segments */
    bool is_replica;         /* so it is known to be complete only up to its last write */
    struct backup backup;
    struct redis_files redis;
    struct tail_source tail;
    const char *base_path; /* has the data on which the tail was written; NULL for the directory above it */
    /* What can be restored, oldest first: one for a directory, one for each sound point of a backup, and
     * none for an RDB file. */
    struct history_range *ranges;
    size_t range_count;
    struct progress progress;
};

/* `path` is borrowed. A running server trims no history until the source is closed, which it must be even
 * after a failure. */
MUST_USE enum status tool_source_open(struct tool_source *source, const char *path, struct error *error);
/* The same for a reader of the log, which may also be a tail that was set aside. That cannot be loaded or
 * verified. `base_path` is borrowed. */
MUST_USE enum status tool_source_open_log(struct tool_source *source, const char *path, const char *base_path,
                                          struct error *error);
void tool_source_close(struct tool_source *source);

struct source_choice {
    struct moment until;
    uint64_t point;    /* of a backup; 0 for whichever holds the moment */
    bool skip_foreign; /* in Redis's files, pass over what we cannot hold, and name it on standard error */
};

#define TOOL_SOURCE_LATEST ((struct source_choice){.until = MOMENT_LATEST})

/* Takes the texts of --until, --until-lsn and --point, any of them NULL, and prints the moment that it
 * understood on standard error. On false it has called cli_misuse. */
MUST_USE bool tool_source_parse_choice(const char *until, const char *until_lsn, const char *point,
                                       struct source_choice *choice);

/* An empty engine with no store, which shows its progress while it is loaded. */
struct engine *tool_source_create_engine(struct progress *progress);
/* For an engine that is done with as the program ends. The system takes its memory back far sooner than it
 * could be freed, which is done only where a sanitizer looks for leaks. */
void tool_source_leave_engine(struct engine *engine);

struct loaded {
    struct engine *engine; /* read it in a transaction begun at moment 0 to see nothing as expired */
    const struct history_range *range; /* NULL for an RDB file, and so is the snapshot */
    const struct snapshot *snapshot;   /* that was loaded */
    struct moment reached;             /* the last record that it includes; zeros for an RDB file */
    struct redis_load_stats rdb;
};

/* A new engine with the data as it was at that moment, for the caller to destroy; none on failure. It may
 * be called again. STATUS_NOT_FOUND, with the ranges that exist, for a moment outside the history. */
MUST_USE enum status tool_source_load(struct tool_source *source, struct source_choice choice,
                                      struct loaded *loaded, struct error *error);

/* The record lasts for the call. Any status but STATUS_OK ends the visit and is returned. */
typedef enum status record_visitor(void *context, const struct log_record *record, struct error *error);

/* Visits each retained record up to the chosen moment once, oldest first. LSNs jump where a backup has
 * a gap, and may go back where its source was replaced. An RDB file has none. */
MUST_USE enum status tool_source_visit_log(struct tool_source *source, struct source_choice choice,
                                           record_visitor *visit, void *context, struct error *error);

/* Reads all that is retained and checks every checksum: each snapshot, the log and the structure of the
 * files. It builds no data: for that, load it and call engine_check. Stops at the first damage. */
MUST_USE enum status tool_source_verify(struct tool_source *source, struct error *error);
