/* Heavy work that runs in slices on the data thread.
 *
 * A job is ordinary straight-line code on a stack of its own. It reports its work with job_spend,
 * which pauses it when its slice is used up; other commands run, and it goes on where it was. So
 * one version of each algorithm serves a job, a transaction and a replay: with a NULL job,
 * job_spend does nothing. A job always runs to its end.
 *
 * Whatever a job has borrowed must stay valid across job_spend. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    JOB_STACK_SIZE = 512 * 1024,
    JOB_SLICE_NS = 500 * 1000
};

struct job {
    int64_t credit; /* work left before the next look at the clock */
};

/* The body starts at the first job_run. */
struct job *job_create(void (*body)(struct job *job, void *argument), void *argument);
/* Runs the job for about `slice_ns`. Returns whether it has ended. */
bool job_run(struct job *job, int64_t slice_ns);
/* Runs the job to its end, if it is not there yet. */
void job_finish(struct job *job);
bool job_ended(const struct job *job);
/* The job must have ended. */
void job_destroy(struct job *job);

enum {
    JOB_COPY_PIECE = 64 * 1024
};

/* memcpy that spends as it goes. */
void job_copy(struct job *job, void *target, const void *source, size_t size);
/* The same for memset. */
void job_zero(struct job *job, void *target, size_t size);

void job_check_clock(struct job *job);

/* From inside the job. A unit of `work` is about 10 ns: one member passed, or 64 bytes copied. */
static inline void job_spend(struct job *job, size_t work)
{
    if (job && (job->credit -= (int64_t)work) < 0)
        job_check_clock(job);
}
