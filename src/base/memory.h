/* Counted allocation, safe on any thread. Running out ends the process with a message, so no call
 * returns NULL: whoever takes a size from outside checks it against a limit first. */
#pragma once

#include <stddef.h>

__attribute__((malloc, returns_nonnull)) void *memory_allocate(size_t size);
__attribute__((malloc, returns_nonnull)) void *memory_zeroed(size_t count, size_t size);
/* `alignment` is a power of two. */
__attribute__((malloc, returns_nonnull)) void *memory_aligned(size_t alignment, size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *block, size_t size);
__attribute__((malloc, returns_nonnull)) char *memory_copy_text(const char *text);
void memory_free(void *block);

/* Returns `array`, grown by doubling if `*capacity` elements are fewer than `needed`. */
void *memory_grow(void *array, size_t *capacity, size_t needed, size_t element_size);

/* Bytes now allocated through these calls. */
size_t memory_used(void);
