/* Counted allocation, safe on any thread. Running out ends the process with a message, so no call
 * returns NULL: whoever takes a size from outside checks it against a limit first. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

__attribute__((malloc, returns_nonnull)) void *memory_allocate(size_t size);
__attribute__((malloc, returns_nonnull)) void *memory_zeroed(size_t count, size_t size);
/* `alignment` is a power of two. */
__attribute__((malloc, returns_nonnull)) void *memory_aligned(size_t alignment, size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *block, size_t size);
__attribute__((malloc, returns_nonnull)) char *memory_copy_text(const char *text);
/* A block of many megabytes goes back to the system on another thread, so this is quick. */
void memory_free(void *block);
/* While memory is scarce, a large block is back with the system by the time that memory_free returns. */
void memory_set_scarce(bool scarce);

/* Gives the system back the pages that lie between small blocks. It takes long, with many of those. */
void memory_trim(void);
/* The same for what the calling thread has freed at the end of its own arena, which that does not reach. */
void memory_trim_thread(void);

/* Whether AddressSanitizer watches the allocations. */
bool memory_is_sanitized(void);

/* For a program's start. From then on a large block is resized by moving its pages, not its bytes, and large
 * blocks cannot use up the kernel's mappings. */
void memory_avoid_copies(void);

/* Returns `array`, grown geometrically if `*capacity` elements are fewer than `needed`. */
void *memory_grow(void *array, size_t *capacity, size_t needed, size_t element_size);

/* Zeroed memory straight from the system, for munmap to free. It is aligned to `size`, a power of two, and
 * is not counted. It avoids huge pages: in a virtual machine the first touch of one can take 6 ms.
 *
 * If there is room it lies just below `*last`, so that the kernel joins the two in one mapping. That is 0 at
 * first, and is kept by this call. */
__attribute__((malloc, returns_nonnull)) void *memory_map(size_t size, _Atomic uintptr_t *last);
/* Likewise uncounted and for munmap, with a first page that cannot be touched. */
__attribute__((malloc, returns_nonnull)) void *memory_map_stack(size_t size);
/* Takes the page faults of memory that is about to be written all in one go, which costs half as much. */
void memory_populate(void *start, size_t size);
/* Gives the system back the whole pages within a range whose bytes are no longer needed. Returns where in the
 * range the last of them ends, or 0 if there is none. */
size_t memory_give_back(void *start, size_t size);
/* For those who hand out parts of a mapping. */
void memory_count(ptrdiff_t change);

/* Bytes now allocated through these calls. */
size_t memory_used(void);
