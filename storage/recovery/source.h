/* A data directory, open for reading: the one path by which the server recovers and the tools look
 * inside. It changes no byte, works on read-only media, and may run beside a server that goes on writing.
 * While it is open that server trims nothing, unless its disk is full. */
#pragma once

#include "storage/log/log_files.h"
#include "storage/log/log_reader.h"
#include "storage/recovery/replay.h"

/* It points into itself, so it must not move. */
struct source {
    struct folder folder;
    struct file control_file;
    struct control control;
    struct lmdb_index index;
    struct log_files segments; /* with no sizes */
    struct log_extent log;     /* holds every write that was acknowledged before the source was opened */
    /* The newest, and each older one whose log is still there: the first is where history begins. */
    struct snapshot_list snapshots;
};

/* `disk` may be NULL; it and `directory` are borrowed. STATUS_NOT_FOUND if there is no store. Damage that
 * leaves something to try is noted in the index. Close the source even after a failure. */
MUST_USE enum status source_open(struct source *source, struct disk *disk, const char *directory,
                                 struct error *error);
/* The same for a reader of the log alone, which waits for nothing and keeps nothing from being trimmed. The
 * source then has no index and no snapshots. */
MUST_USE enum status source_open_log(struct source *source, struct disk *disk, const char *directory,
                                     struct error *error);
void source_close(struct source *source);

/* Takes the outcome of a read. What looks like damage is STATUS_BUSY instead if the server has rewound the
 * log since the source was opened. */
MUST_USE enum status source_judge(const struct source *source, enum status status, struct error *error);

/* The time of the last record so far, or of the newest snapshot if its log has none that can be read. */
int64_t source_last_time_us(const struct source *source);

/* Opens a reader of the records after one of the source's snapshots. */
MUST_USE enum status source_read_log(const struct source *source, const struct snapshot *after,
                                     struct log_reader *reader, struct error *error);

/* The same for a reader that goes on to the log's end, and so may pass values that were erased. */
MUST_USE enum status source_read_whole_log(const struct source *source, const struct snapshot *after,
                                           struct log_reader *reader, struct error *error);

/* Delivers the store as it was at a moment. STATUS_NOT_FOUND if that is before its history; one after
 * its last record gives all that there is. `thread_limit` is at least 1. */
MUST_USE enum status source_replay(const struct source *source, struct moment until,
                                   const struct store_consumer *consumer, unsigned thread_limit,
                                   struct replay *replay, struct error *error);
