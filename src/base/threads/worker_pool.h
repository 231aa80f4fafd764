/* The threads that run the parts of jobs. All calls are for one thread, the data thread.
 *
 * Splits take turns a part at a time, so a short job is not stuck behind a long one. */
#pragma once

#include "base/linked_list.h"
#include "base/status.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    WORKER_LIMIT = 256
};

struct worker_pool;

/* Work in numbered parts, which start in order. */
struct split {
    /* False if the part must be run again, after others had a turn. */
    bool (*run)(void *context, size_t part, bool on_worker);
    void *context;
    size_t count;
    size_t vacancies; /* for workers. The pool counts them down and up as those take parts and end them. */

    /* The pool's. */
    struct link link;
    size_t allowed; /* parts below this may start */
    size_t started;
    size_t finished; /* all below this have */
    size_t awaited;
    bool *is_done;
    size_t *repeats; /* started, and waiting to be run again */
    size_t repeat_count;
};

/* It has no workers yet. */
MUST_USE enum status worker_pool_create(struct worker_pool **created, struct error *error);
/* No split may be open. */
void worker_pool_destroy(struct worker_pool *pool);

/* The threads start when there is first work for them. It waits for the parts of those that it stops. */
void worker_pool_resize(struct worker_pool *pool, unsigned size);
/* Starts them, and returns how many there are. */
unsigned worker_pool_start(struct worker_pool *pool);

/* Readable once parts that were awaited have finished, until the next clear. */
int worker_pool_wakeup_fd(const struct worker_pool *pool);
void worker_pool_clear_wakeup(struct worker_pool *pool);

/* Lets the parts below `allowed` run, and asks for a wakeup when those below `awaited` have finished. The
 * first call opens the split. */
void split_advance(struct worker_pool *pool, struct split *split, size_t allowed, size_t awaited);
/* Runs a part on this thread. False if the awaited parts have finished, or none may start. */
bool split_help(struct worker_pool *pool, struct split *split);
/* Runs the last awaited part again, once it has finished. */
void split_repeat(struct worker_pool *pool, struct split *split, size_t part);
/* For a split with no part to be run again. Starts no further part, and awaits those that have started. */
void split_stop(struct worker_pool *pool, struct split *split);
/* Whether the awaited parts have finished. With `wait`, it blocks until they have. */
bool split_has_arrived(struct worker_pool *pool, struct split *split, bool wait);
/* Once it was stopped and has arrived. */
void split_close(struct split *split);
