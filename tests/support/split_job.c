#include "tests/support/split_job.h"

#include "base/threads/worker_pool.h"
#include "tests/support/test.h"

size_t run_split_job(unsigned workers, uint64_t part_work, job_body *body, void *argument)
{
    struct job *job = job_create(body, argument);
    struct error error;
    assert_int_equal(worker_pool_create(&job->workers, &error), STATUS_OK);
    worker_pool_resize(job->workers, workers);
    job->part_work = part_work;
    size_t pauses = 0;
    while (!job_run(job, 0))
        pauses++;
    worker_pool_destroy(job->workers);
    job_destroy(job);
    return pauses;
}
