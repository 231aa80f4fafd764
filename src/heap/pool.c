#include "heap/pool.h"

#include "base/allowance.h"
#include "base/macros.h"
#include "base/memory.h"
#include "base/require.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

enum {
    GRAIN = 16,
    LARGEST_BLOCK = 32 * 1024,
    /* A bin for each size of free block, and a last one for all that are larger. */
    BINS = LARGEST_BLOCK / GRAIN + 1,
    BIN_WORDS = BINS / 64 + 1,
    /* A small store pays for its memory only as it touches it. */
    LAZY_REGIONS = 2,
    REGIONS_A_STEP = 256,
    /* A gap among the regions costs one of the 65,530 mappings that Linux allows, so it is at least this
     * long. */
    GAP_REGIONS = 16,
    IS_FREE = 1,
    FOLLOWS_FREE = 2,
};

/* Blocks lie end to end in their region, and no two free ones touch. */
struct block {
    uint32_t previous_size; /* if that block is free. One in use has its last bytes here */
    uint32_t size; /* with this header, and the flags; 0 for the region's end, and for a block from malloc */
    struct block *next_free;
    struct block *previous_free;
};

enum {
    HEADER_SIZE = offsetof(struct block, next_free),
    OVERHEAD = HEADER_SIZE - offsetof(struct block, size),
    SMALLEST_BLOCK = 2 * GRAIN
};

struct region {
    size_t used;
    size_t peak; /* of `used`, since memory was last given back */
    size_t padding;
};

#define REGION_SIZE (2 * MIB)
#define REGION_ROOM (REGION_SIZE - sizeof(struct region) - HEADER_SIZE)
_Static_assert((sizeof(struct region) + HEADER_SIZE) % GRAIN == 0, "the first block is aligned");

struct pool {
    uint64_t filled_bins[BIN_WORDS];
    struct block *bins[BINS];
    struct region **regions; /* the highest first */
    size_t region_count;
    size_t region_capacity;
    size_t next_to_release;
    _Atomic uintptr_t last_mapped;
    struct large_class {
        size_t count;
        size_t peak; /* the largest size since the count was 0 */
    } large[64];     /* the blocks from malloc, by the highest bit of their size */
};

static struct block *block_at(void *base, ptrdiff_t offset)
{
    return (struct block *)(void *)((char *)base + offset);
}

static uint32_t size_of(const struct block *block)
{
    return block->size & ~(uint32_t)(IS_FREE | FOLLOWS_FREE);
}

static struct block *after(struct block *block)
{
    return block_at(block, size_of(block));
}

static struct region *region_of(struct block *block)
{
    return (struct region *)block_at(block, -(ptrdiff_t)((uintptr_t)block % REGION_SIZE));
}

static struct block *first_block(struct region *region)
{
    return block_at(region, sizeof *region);
}

static size_t bin_of(size_t size)
{
    return MIN(size / GRAIN, BINS - 1);
}

/* NULL unless there is a free block just before it. */
static struct block *free_before(struct block *block)
{
    return block->size & FOLLOWS_FREE ? block_at(block, -(ptrdiff_t)block->previous_size) : NULL;
}

static void list_free(struct pool *pool, struct block *block, size_t size)
{
    size_t bin = bin_of(size);
    block->size = (uint32_t)size | IS_FREE;
    after(block)->previous_size = (uint32_t)size;
    after(block)->size |= FOLLOWS_FREE;
    block->previous_free = NULL;
    block->next_free = pool->bins[bin];
    if (block->next_free)
        block->next_free->previous_free = block;
    pool->bins[bin] = block;
    pool->filled_bins[bin / 64] |= (uint64_t)1 << bin % 64;
}

/* Returns its size. */
static size_t unlist(struct pool *pool, struct block *block)
{
    size_t bin = bin_of(size_of(block));
    *(block->previous_free ? &block->previous_free->next_free : &pool->bins[bin]) = block->next_free;
    if (block->next_free)
        block->next_free->previous_free = block->previous_free;
    if (!pool->bins[bin])
        pool->filled_bins[bin / 64] &= ~((uint64_t)1 << bin % 64);
    return size_of(block);
}

struct region *pool_prepare_region(struct pool *pool)
{
    struct region *region = memory_map(REGION_SIZE, &pool->last_mapped);
    madvise(region, REGION_SIZE, MADV_POPULATE_WRITE);
    return region;
}

void pool_add_region(struct pool *pool, struct region *region)
{
    pool->regions =
        memory_grow(pool->regions, &pool->region_capacity, pool->region_count + 1, sizeof *pool->regions);
    size_t at = pool->region_count++;
    for (; at > 0 && (uintptr_t)pool->regions[at - 1] < (uintptr_t)region; at--)
        pool->regions[at] = pool->regions[at - 1];
    pool->regions[at] = region;
    list_free(pool, first_block(region), REGION_ROOM);
}

static struct block *best_fit(const struct pool *pool, size_t size)
{
    size_t bin = bin_of(size);
    uint64_t mask = UINT64_MAX << bin % 64;
    for (size_t word = bin / 64; word < BIN_WORDS; word++, mask = UINT64_MAX)
        if (pool->filled_bins[word] & mask)
            return pool->bins[word * 64 + (size_t)__builtin_ctzll(pool->filled_bins[word] & mask)];
    return NULL;
}

static void count_use(struct block *block, ptrdiff_t change)
{
    struct region *region = region_of(block);
    region->used += (size_t)change;
    region->peak = MAX(region->peak, region->used);
    memory_count(change);
}

/* Makes a block of `size` from `room` bytes, of which `counted` were in use already. */
static void *occupy(struct pool *pool, struct block *block, size_t room, size_t size, size_t counted)
{
    if (room - size < SMALLEST_BLOCK)
        size = room;
    block->size = (uint32_t)size | (block->size & FOLLOWS_FREE);
    if (room > size)
        list_free(pool, after(block), room - size);
    else
        after(block)->size &= ~(uint32_t)FOLLOWS_FREE;
    count_use(block, (ptrdiff_t)(size - counted));
    return block_at(block, HEADER_SIZE);
}

size_t pool_block_size(size_t size)
{
    return MAX(roundup(size + OVERHEAD, (size_t)GRAIN), SMALLEST_BLOCK);
}

static struct large_class *class_of(struct pool *pool, size_t size)
{
    return &pool->large[63 - __builtin_clzll(size | 1)];
}

static void forget_large(struct pool *pool, const size_t *base)
{
    struct large_class *class = class_of(pool, *base);
    if (--class->count == 0)
        class->peak = 0;
}

/* `base` may be NULL. The size comes before the header, which keeps malloc's alignment. */
static void *resize_large(struct pool *pool, size_t *base, size_t size)
{
    if (base)
        forget_large(pool, base);
    base = memory_resize(base, GRAIN + size);
    *base = size;
    struct large_class *class = class_of(pool, size);
    class->count++;
    class->peak = MAX(class->peak, size);
    char *bytes = (char *)base + GRAIN;
    memset(bytes - HEADER_SIZE, 0, HEADER_SIZE);
    return bytes;
}

static size_t *base_of_large(void *bytes)
{
    return (size_t *)bytes - GRAIN / sizeof(size_t);
}

size_t pool_largest_block(const struct pool *pool)
{
    size_t largest = 0;
    for (size_t i = 0; i < COUNT_OF(pool->large); i++)
        largest = MAX(largest, pool->large[i].peak);
    return largest;
}

static bool is_for_malloc(size_t size)
{
    return pool_block_size(size) > LARGEST_BLOCK || memory_is_sanitized();
}

bool pool_wants_region(const struct pool *pool, size_t size)
{
    return pool->region_count >= LAZY_REGIONS && !is_for_malloc(size) &&
           !best_fit(pool, pool_block_size(size));
}

void *pool_allocate(struct pool *pool, size_t size)
{
    if (is_for_malloc(size))
        return resize_large(pool, NULL, size);
    struct block *block = best_fit(pool, pool_block_size(size));
    if (!block) {
        struct region *region = memory_map(REGION_SIZE, &pool->last_mapped);
        pool_add_region(pool, region);
        block = first_block(region);
    }
    return occupy(pool, block, unlist(pool, block), pool_block_size(size), 0);
}

void pool_free(struct pool *pool, void *bytes)
{
    if (!bytes)
        return;
    struct block *block = block_at(bytes, -HEADER_SIZE);
    size_t size = size_of(block);
    if (size == 0) {
        forget_large(pool, base_of_large(bytes));
        memory_free(base_of_large(bytes));
        return;
    }
    REQUIRE(!(block->size & IS_FREE) && !(after(block)->size & FOLLOWS_FREE));
    count_use(block, -(ptrdiff_t)size);
    if (after(block)->size & IS_FREE)
        size += unlist(pool, after(block));
    struct block *before = free_before(block);
    if (before) {
        size += unlist(pool, before);
        block = before;
    }
    list_free(pool, block, size);
}

/* A block that shrinks always moves. It then fills a small hole and leaves a larger one, so a store
 * that loses most of its members draws together by itself. */
void *pool_resize(struct pool *pool, void *bytes, size_t kept, size_t size)
{
    struct block *block = block_at(bytes, -HEADER_SIZE);
    size_t old_size = size_of(block);
    size_t new_size = pool_block_size(size);
    if (old_size == 0 && is_for_malloc(size))
        return resize_large(pool, base_of_large(bytes), size);
    if (new_size == old_size)
        return bytes;
    if (old_size && new_size > old_size && after(block)->size & IS_FREE &&
        old_size + size_of(after(block)) >= new_size)
        return occupy(pool, block, old_size + unlist(pool, after(block)), new_size, old_size);
    /* Blocks that all grow leave holes too small for any of them, unless each slides into the one before it.
     */
    struct block *before = free_before(block);
    size_t following = old_size && after(block)->size & IS_FREE ? size_of(after(block)) : 0;
    if (old_size && new_size > old_size && !is_for_malloc(size) && before &&
        size_of(before) + old_size + following >= new_size) {
        size_t available = old_size + (following ? unlist(pool, after(block)) : 0) + unlist(pool, before);
        memmove(block_at(before, HEADER_SIZE), bytes, kept);
        return occupy(pool, before, available, new_size, old_size);
    }
    void *moved = memcpy(pool_allocate(pool, size), bytes, kept);
    pool_free(pool, bytes);
    return moved;
}

struct pool *pool_create(void)
{
    return memory_zeroed(1, sizeof(struct pool));
}

void pool_destroy(struct pool *pool)
{
    for (size_t i = 0; i < pool->region_count; i++) {
        REQUIRE(pool->regions[i]->used == 0);
        munmap(pool->regions[i], REGION_SIZE);
    }
    memory_free(pool->regions);
    memory_free(pool);
}

static void release_holes(struct region *region)
{
    for (struct block *block = first_block(region); size_of(block); block = after(block))
        if (block->size & IS_FREE)
            memory_give_back(block + 1, size_of(block) - sizeof *block);
    region->peak = region->used;
}

static bool touches_next(const struct pool *pool, size_t index)
{
    return index + 1 < pool->region_count &&
           (uintptr_t)pool->regions[index] - (uintptr_t)pool->regions[index + 1] == REGION_SIZE;
}

/* An empty region goes if that makes no new gap, or a long one, or if addresses are scarce. Any other keeps
 * its addresses, and gives back only its memory. */
static bool may_unmap(const struct pool *pool, size_t index)
{
    if (pool->regions[index]->used > 0)
        return false;
    if (index == 0 || !touches_next(pool, index - 1) || allowance_limits_mapping())
        return true;
    for (size_t last = index; last + 1 < index + GAP_REGIONS && touches_next(pool, last); last++)
        if (pool->regions[last + 1]->used > 0)
            return false;
    return true;
}

static void unmap_region(struct pool *pool, size_t index)
{
    struct region **place = &pool->regions[index];
    unlist(pool, first_block(*place));
    munmap(*place, REGION_SIZE);
    memmove(place, place + 1, (--pool->region_count - index) * sizeof *place);
    pool->last_mapped = 0; /* so that the gaps are filled first */
}

bool pool_release_step(struct pool *pool)
{
    for (unsigned i = 0; i < REGIONS_A_STEP; i++) {
        if (pool->next_to_release >= pool->region_count) {
            pool->next_to_release = 0;
            return false;
        }
        struct region *region = pool->regions[pool->next_to_release];
        if (may_unmap(pool, pool->next_to_release)) {
            unmap_region(pool, pool->next_to_release);
            break;
        }
        pool->next_to_release++;
        if (region->used < REGION_SIZE / 4 * 3 && region->peak - region->used > region->peak / 8) {
            release_holes(region);
            break;
        }
    }
    return true;
}
