#include "base/scratch.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/work.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE (2 * MIB)

enum {
    UNMAP_WORK = 10000
};

static size_t mapped_size(size_t size)
{
    return size < HUGE_PAGE / 2 ? 0 : roundup(size, HUGE_PAGE);
}

void *scratch_allocate(size_t size)
{
    size_t mapped = mapped_size(size);
    if (!mapped)
        return memory_allocate(size);
    uint8_t *start =
        mmap(NULL, mapped + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
        log_warning("Out of memory: could not map %zu bytes", size);
        _exit(EXIT_FAILURE);
    }
    size_t lead = -(uintptr_t)start % HUGE_PAGE;
    if (lead)
        munmap(start, lead);
    munmap(start + lead + mapped, HUGE_PAGE - lead);
    madvise(start + lead, mapped, MADV_HUGEPAGE);
    return start + lead;
}

void scratch_free(void *block, size_t size, struct job *job)
{
    size_t mapped = block ? mapped_size(size) : 0;
    if (!mapped)
        memory_free(block);
    for (size_t done = 0; done < mapped; done += HUGE_PAGE) {
        munmap((uint8_t *)block + done, HUGE_PAGE);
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
