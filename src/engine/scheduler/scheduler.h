/* The one way in for work. All calls are for the data thread, and docs/scheduler.md has the invariants.
 *
 *     switch (scheduler_submit(work, transaction)) {
 *     case VERDICT_RUN:      run it now, in the transaction, and commit
 *     case VERDICT_JOB:      scheduler_start(work, transaction)
 *     case VERDICT_WAIT:     submit it again when scheduler_take gives it back
 *     case VERDICT_REFUSED:  answer with work->refusal
 *     }
 *     scheduler_forget(work), once it is done with
 */
#pragma once

#include "engine/scheduler/work.h"

enum {
    JOB_LIMIT = 8 /* that run at once */
};

enum verdict {
    VERDICT_RUN,
    VERDICT_JOB,
    VERDICT_WAIT,
    VERDICT_REFUSED,
};

/* The transaction has begun and has done nothing. Work that may run was admitted in it. */
enum verdict scheduler_submit(struct work *work, struct transaction *transaction);

/* Makes a job of work whose verdict was so, or of a block that is running and has found a heavy command. It
 * runs until it has its views, so that it seldom keeps a writer of its inputs waiting for a turn. The
 * transaction is the job's until scheduler_take gives that back. */
void scheduler_start(struct work *work, struct transaction *transaction);

/* NULL, or work that has waited and may be submitted again, or a job that has ended, which has a
 * `transaction`. */
struct work *scheduler_take(struct engine *engine);

/* For work that is done, or that no longer wants to wait; not for a job that is yet to be taken back. It may
 * then be used for something else. */
void scheduler_forget(struct work *work);

/* A job that holds no lock may *stand by*, for as long as the reader of its reply is slow. It takes no job's
 * place meanwhile. Call this from its `leave`. False if it has committed, or if views keep too much memory
 * alive. Once they do, those who stand by go on by themselves, oldest first. */
bool scheduler_stand_by(struct work *work);
bool scheduler_is_standing_by(const struct work *work);
/* Does nothing unless it stands by. */
void scheduler_go_on(struct work *work);

/* Runs every job to its end, and wakes all that waits. */
void scheduler_finish_all(struct engine *engine);

struct scheduler_stats {
    size_t jobs;
    size_t standing_by; /* of those */
    size_t waiting;
    size_t viewed_size; /* of memory that only views keep alive */
};

struct scheduler_stats scheduler_stats(const struct engine *engine);
