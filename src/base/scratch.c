#include "base/scratch.h"

#include "base/macros.h"
#include "base/work.h"

#include <string.h>
#include <sys/mman.h>

/* A multiple of any system's page size. */
#define RELEASE_STEP (512 * KIB)

void scratch_free(void *block, size_t size, struct job *job)
{
    /* The pages go back first, or freeing would unmap them all in one stretch. */
    for (size_t at = -(uintptr_t)block % RELEASE_STEP; block && at + RELEASE_STEP <= size;
         at += RELEASE_STEP) {
        madvise((uint8_t *)block + at, RELEASE_STEP, MADV_DONTNEED);
        job_spend(job, work_of_bytes(RELEASE_STEP));
    }
    memory_free(block);
}

void *scratch_grow(void *block, size_t size, size_t new_size, struct job *job)
{
    uint8_t *grown = memory_allocate(new_size);
    job_copy(job, grown, block, size);
    scratch_free(block, size, job);
    return grown;
}

void scratch_zero(void *block, size_t size, struct job *job)
{
    for (size_t done = 0; done < size; done += JOB_COPY_PIECE) {
        memset((uint8_t *)block + done, 0, MIN(JOB_COPY_PIECE, size - done));
        job_spend(job, 1 + work_of_bytes(MIN(JOB_COPY_PIECE, size - done)));
    }
}
