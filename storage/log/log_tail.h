/* Where the durable log ends and, while someone follows it, its last few megabytes in memory. Segments are
 * written past the page cache, so without these all that a replica is sent would be read from the disk.
 * Safe on any thread. */
#pragma once

#include "base/buffer.h"
#include "storage/common/consumer.h"

#include <pthread.h>

enum {
    LOG_TAIL_RUNS = 1024
};

/* Whole batches as they lie in a segment. */
struct log_run {
    struct log_place place;
    uint64_t salt;
    struct slice bytes;
};

/* A place between two batches, and the last record that ends before it. */
struct log_cursor {
    struct log_place place;
    uint64_t lsn;
};

struct kept_run {
    struct log_place after; /* the end of the run before, which may be in another segment */
    struct log_run run;     /* owns its bytes */
    uint64_t last_lsn;
};

struct log_tail {
    pthread_mutex_t mutex;
    struct log_cursor end;
    bool keeping;
    struct kept_run runs[LOG_TAIL_RUNS]; /* a ring */
    size_t first;
    size_t count;
    size_t size;
};

static inline bool log_place_equal(struct log_place a, struct log_place b)
{
    return a.segment == b.segment && a.offset == b.offset;
}

/* `tail` must be zeros. */
void log_tail_open(struct log_tail *tail, struct log_cursor end);
/* Starts or stops keeping runs. Stopping frees them. */
void log_tail_keep(struct log_tail *tail, bool keeping);
/* For the log's writer, once the run is durable. */
void log_tail_add(struct log_tail *tail, struct log_run run, uint64_t last_lsn);

struct log_cursor log_tail_end(struct log_tail *tail);

/* The bytes last for the call. */
typedef void log_run_visitor(void *context, struct log_run run);

/* Visits the run after the cursor and moves the cursor past it. STATUS_NOT_FOUND at the end of the log,
 * and STATUS_BUSY if that run is only on the disk. */
MUST_USE enum status log_tail_read(struct log_tail *tail, struct log_cursor *cursor, log_run_visitor *visit,
                                   void *context);
