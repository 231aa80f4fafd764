/* Linked with the server's own objects, this makes `stepping-server`, in which a heavy command is a job that
 * outlasts the turn of its request. That holds on any machine, and however cheap the command's work has
 * become.
 *
 * - A slice ends at the job's first look at the clock, as it would on the slowest of machines.
 * - All set algebra counts as heavy.
 * - A job pauses many times before it evaluates set algebra or copies a value. */
#include "engine/scheduler/work.h"
#include "types/set/algebra/set_algebra_internal.h"

enum {
    /* More than the slices that scheduler_start gives a job that keeps its inputs locked. */
    PAUSES = 20
};

static void dawdle(struct job *job)
{
    for (int i = 0; job && !job->is_part && i < PAUSES; i++)
        job_pause(job);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
#define WRAPPED(function) __typeof__(function) __real_##function, __wrap_##function
WRAPPED(job_run);
WRAPPED(set_algebra_estimate);
WRAPPED(set_algebra_count);
WRAPPED(set_algebra_build);
WRAPPED(value_copy);

bool __wrap_job_run(struct job *job, int64_t slice_ns)
{
    (void)slice_ns;
    return __real_job_run(job, 0);
}

uint64_t __wrap_set_algebra_estimate(const struct set_algebra *algebra, bool visits)
{
    uint64_t estimate = __real_set_algebra_estimate(algebra, visits);
    return MAX(estimate, 2 * HEAVY_WORK);
}

uint64_t __wrap_set_algebra_count(struct set_algebra *algebra, uint64_t limit)
{
    /* A STORE looks for one member before it lets go of its inputs, which is meant to be quick. */
    if (limit > 1)
        dawdle(algebra->walker.job);
    return __real_set_algebra_count(algebra, limit);
}

struct value __wrap_set_algebra_build(struct set_algebra *algebra)
{
    dawdle(algebra->walker.job);
    return __real_set_algebra_build(algebra);
}

struct value __wrap_value_copy(const struct value *value, struct job *job)
{
    dawdle(job);
    return __real_value_copy(value, job);
}
/* NOLINTEND(bugprone-reserved-identifier) */
