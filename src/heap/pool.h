/* Memory for pages: blocks of up to a few kilobytes that change size often, cut from 2 MiB regions.
 *
 * Unlike malloc, it gives memory back to the system one region at a time, where malloc_trim would stop
 * the data thread for all of it at once.
 *
 * Blocks are aligned to 16 bytes and counted in memory_used. One thread at a time may use a pool. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct pool;
struct region;

struct pool *pool_create(void);
/* Every block must have been freed. */
void pool_destroy(struct pool *pool);

/* For threads that fill one pool under a lock. When a block of `size` would need a new region, one of them
 * prepares it outside the lock, and so takes all its page faults at once and beside the others. */
bool pool_wants_region(const struct pool *pool, size_t size);
struct region *pool_prepare_region(struct pool *pool);
void pool_add_region(struct pool *pool, struct region *region);

/* Any size: a large block comes from malloc, as does every block under AddressSanitizer. */
__attribute__((malloc, returns_nonnull)) void *pool_allocate(struct pool *pool, size_t size);
/* Keeps the first `kept` bytes. */
__attribute__((returns_nonnull)) void *pool_resize(struct pool *pool, void *bytes, size_t kept, size_t size);
/* NULL is fine. */
void pool_free(struct pool *pool, void *bytes);

/* About what a block of `size` takes, with its header and padding. */
size_t pool_block_size(size_t size);
/* No block of more than a few kilobytes is larger than this, and one is at least half as large. */
size_t pool_largest_block(const struct pool *pool);

/* One step of a pass that gives unused memory back to the system. Returns whether the pass goes on. */
bool pool_release_step(struct pool *pool);
