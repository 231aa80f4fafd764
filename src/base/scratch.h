/* Large temporary arrays for heavy commands. A large one is mapped by itself, on huge pages where the
 * system has them, because faulting in small pages would cost as much as the work done in them. */
#pragma once

#include "base/job.h"

/* The contents are undefined. Running out ends the process, as with any allocation. */
__attribute__((malloc, returns_nonnull)) void *scratch_allocate(size_t size);
/* `size` is the one that was asked for. NULL is fine. */
void scratch_free(void *block, size_t size, struct job *job);

/* Moves a block, which may be NULL with size 0, into a larger one. */
__attribute__((returns_nonnull)) void *scratch_grow(void *block, size_t size, size_t new_size,
                                                    struct job *job);
void scratch_zero(void *block, size_t size, struct job *job);
