#include "base/scratch.h"

#include "base/macros.h"
#include "base/memory.h"
#include "base/work.h"

#include <string.h>
#include <sys/mman.h>

enum {
    UNMAP_WORK = 10000
};

static size_t mapped_size(size_t size)
{
    return size < MEMORY_HUGE_PAGE / 2 ? 0 : roundup(size, MEMORY_HUGE_PAGE);
}

void *scratch_allocate(size_t size)
{
    size_t mapped = mapped_size(size);
    return mapped ? memory_map(mapped, true) : memory_allocate(size);
}

void scratch_free(void *block, size_t size, struct job *job)
{
    size_t mapped = block ? mapped_size(size) : 0;
    if (!mapped)
        memory_free(block);
    for (size_t done = 0; done < mapped; done += MEMORY_HUGE_PAGE) {
        munmap((uint8_t *)block + done, MEMORY_HUGE_PAGE);
        job_spend(job, UNMAP_WORK);
    }
}

void *scratch_grow(void *block, size_t size, size_t new_size, struct job *job)
{
    uint8_t *grown = scratch_allocate(new_size);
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
