/* Large temporary arrays for heavy commands, grown, cleared and given back in steps that a job can pause
 * between. They avoid huge pages: on a virtual machine, faulting in one can take several milliseconds. */
#pragma once

#include "base/job.h"
#include "base/memory.h"

/* Like memory_free, for a block of `size` bytes from memory_allocate. */
void scratch_free(void *block, size_t size, struct job *job);

/* Moves a block, which may be NULL with size 0, into a larger one. */
__attribute__((returns_nonnull)) void *scratch_grow(void *block, size_t size, size_t new_size,
                                                    struct job *job);
void scratch_zero(void *block, size_t size, struct job *job);
