/* Heavy work that runs in slices on the data thread.
 *
 * A job is ordinary straight-line code on a stack of its own. It reports its work with job_spend,
 * which pauses it when its slice is used up; other commands run, and it goes on where it was. So
 * one version of each algorithm serves a job, a transaction and a replay: with a NULL job,
 * job_spend does nothing. A job always runs to its end.
 *
 * Whatever a job has borrowed must stay valid across job_spend and job_split. */
#pragma once

#include "base/random.h"
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    JOB_STACK_SIZE = 512 * 1024,
    JOB_SLICE_NS = 500 * 1000
};

struct job {
    int64_t credit; /* work left before the next look at the clock */

    /* Optional; set them before it runs. */
    struct worker_pool *workers; /* without any, the job runs its parts itself */
    struct random *pauses;       /* for simulations: it pauses by chance, and not by the clock */
    uint64_t part_work;          /* for tests: parts are this small, and work is split even without workers */

    bool is_part; /* it stands for a part on a worker */
};

typedef void job_body(struct job *job, void *argument);

/* The body starts at the first job_run. */
struct job *job_create(job_body *body, void *argument);
/* Gives a job that has ended a new body, which costs far less than a new job. */
void job_restart(struct job *job, job_body *body, void *argument);
/* False while it waits for its workers, whose pool's wakeup tells of the end of that. */
bool job_can_run(struct job *job);
/* Runs the job for about `slice_ns`, or until it has to wait for its workers. If it is waiting for them
 * already, so does the caller. Returns whether it has ended. */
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
/* The same for memory_populate. */
void job_populate(struct job *job, void *target, size_t size);

/* How many parts can run at once: 1 for a NULL job. */
unsigned job_width(struct job *job);

/* About the work that one part should have, which is a millisecond's. */
uint64_t job_part_work(const struct job *job);
/* Whether the job splits work at all: a NULL job, a job without workers and a part do not. */
bool job_may_split(struct job *job);
/* Into how many parts to split that much work. It is 0 if the job had better do the work itself. */
size_t job_part_count(struct job *job, uint64_t work);
/* The most parts of one split that have started and are not yet collected. */
size_t job_parts_under_way(struct job *job);

/* Where a part begins among `size` things that `count` parts share evenly. Part `count` gives the end. */
static inline uint64_t part_start(uint64_t size, size_t count, size_t part)
{
    return size / count * part + size % count * part / count;
}

/* `job` is what to spend on. On a worker it stands for the part, which cannot pause: spending then lets other
 * threads have the core. */
typedef void part_runner(void *context, size_t part, struct job *job);

/* Runs in the job itself, and may spend. Returns whether the split goes on. */
typedef bool part_collector(void *context, size_t part);

/* From inside the job: runs the parts from 0 to `count` on workers, and pauses meanwhile. A part should take
 * about a millisecond. It may read only what nobody changes, and write only what is its own.
 *
 * `collect`, which may be NULL, is called for each part in order once it has run, and only a few parts a
 * worker run ahead of it. If it stops the split, some later parts may have run all the same. */
void job_split(struct job *job, size_t count, part_runner *run, part_collector *collect, void *context);
/* The same for a few milliseconds' work at most, of which waking a worker and being woken would take much.
 * The job stands in for one of the workers. A part that it runs may pause, as the job does, wherever it
 * spends. */
void job_split_brief(struct job *job, size_t count, part_runner *run, part_collector *collect, void *context);

/* For a part whose size was only estimated, and that has more to do. If this is true, it has spent a few
 * parts' worth or is no longer wanted, and must return. It is then collected, and run again for the rest. */
bool job_part_breaks_off(struct job *job);

typedef void range_runner(void *context, uint64_t from, uint64_t to, struct job *job);

/* Runs over the numbers below `size`, which is `work` in all: in parts, or else in one call. */
void job_split_range(struct job *job, uint64_t size, uint64_t work, range_runner *run, void *context);

/* From inside the job: ends its slice now. */
void job_pause(struct job *job);

void job_check_clock(struct job *job);

/* From inside the job. A unit of `work` is about 10 ns: one member passed, or 64 bytes copied. */
static inline void job_spend(struct job *job, size_t work)
{
    if (job && (job->credit -= (int64_t)work) < 0)
        job_check_clock(job);
}
