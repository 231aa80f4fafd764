#include "base/memory.h"

#include "base/log.h"
#include "base/macros.h"
#include "base/threads/background.h"

#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Unmapping takes about 0.1 ms a megabyte. */
#define FREED_ASIDE (4 * MIB)
#define RELEASE_STEP (512 * KIB)   /* more than any system's page size */
#define LEAST_POPULATED (32 * KIB) /* less is likely to have been used before */
#define MAPPED_ALONE (2 * MIB)
/* Spare capacity counts against maxmemory and `ulimit -v`, so a larger array grows in smaller steps. */
#define DOUBLED_LIMIT (4 * MIB)
/* Each can split another mapping in two, and Linux allows a process 65,530. Further ones come from the heap.
 */
#define MOST_MAPPED_ALONE 8192

/* NOLINTNEXTLINE(bugprone-reserved-identifier): defined only under AddressSanitizer */
__attribute__((weak)) void __asan_init(void);

static atomic_size_t allocated;
static atomic_bool is_scarce;

bool memory_is_sanitized(void)
{
    return __asan_init != NULL;
}

void memory_avoid_copies(void)
{
    mallopt(M_MMAP_THRESHOLD, MAPPED_ALONE);
    /* Setting the first stops this from following it. */
    mallopt(M_TRIM_THRESHOLD, 2 * MAPPED_ALONE);
    mallopt(M_MMAP_MAX, MOST_MAPPED_ALONE);
}

/* Nothing is flushed on the way out: whatever was acknowledged is on disk already. */
_Noreturn static void out_of_memory(size_t size)
{
    log_warning("Out of memory: could not allocate %zu bytes", size);
    _exit(EXIT_FAILURE);
}

static void *counted(void *block, size_t size, size_t replaced)
{
    if (!block)
        out_of_memory(size);
    atomic_fetch_add_explicit(&allocated, malloc_usable_size(block) - replaced, memory_order_relaxed);
    return block;
}

void *memory_allocate(size_t size)
{
    return counted(malloc(MAX(size, 1)), size, 0);
}

void *memory_zeroed(size_t count, size_t size)
{
    return counted(calloc(MAX(count, 1), MAX(size, 1)), count * size, 0);
}

void *memory_aligned(size_t alignment, size_t size)
{
    return counted(memalign(alignment, MAX(size, 1)), size, 0);
}

void *memory_resize(void *block, size_t size)
{
    size_t replaced = malloc_usable_size(block);
    return counted(realloc(block, MAX(size, 1)), size, replaced);
}

char *memory_copy_text(const char *text)
{
    size_t size = strlen(text) + 1;
    return memcpy(memory_allocate(size), text, size);
}

size_t memory_give_back(void *start, size_t size)
{
    size_t page_size = (size_t)getpagesize(), lead = -(uintptr_t)start % page_size;
    size_t whole = (size - MIN(size, lead)) / page_size * page_size;
    if (whole == 0)
        return 0;
    madvise((char *)start + lead, whole, MADV_DONTNEED);
    return lead + whole;
}

/* The pages go back in steps first. One long munmap would keep every other thread from mapping. */
static void *free_in_steps(void *block)
{
    size_t size = malloc_usable_size(block);
    for (size_t at = 0; at + RELEASE_STEP <= size; sched_yield())
        at += memory_give_back((char *)block + at, RELEASE_STEP);
    free(block);
    return NULL;
}

void memory_set_scarce(bool scarce)
{
    is_scarce = scarce;
}

void memory_free(void *block)
{
    if (!block)
        return;
    size_t size = malloc_usable_size(block);
    atomic_fetch_sub_explicit(&allocated, size, memory_order_relaxed);
    pthread_t thread;
    if (size >= FREED_ASIDE && !is_scarce && thread_start(&thread, free_in_steps, block) == 0)
        pthread_detach(thread);
    else
        free(block);
}

void memory_trim(void)
{
    malloc_trim(0);
}

/* Two of the largest blocks that still come from the arena cover what malloc keeps at its end. */
void memory_trim_thread(void)
{
    if (is_scarce)
        return;
    size_t size = MAPPED_ALONE - 2 * (size_t)getpagesize();
    char *blocks[] = {malloc(size), malloc(size)};
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        if (blocks[i])
            memory_give_back(blocks[i], size);
        free(blocks[i]);
    }
}

void *memory_grow(void *array, size_t *capacity, size_t needed, size_t element_size)
{
    if (needed <= *capacity)
        return array;
    size_t size;
    size_t step = *capacity < DOUBLED_LIMIT / element_size ? *capacity : *capacity / 8;
    *capacity = MAX(needed, MAX(*capacity + step, 4));
    if (__builtin_mul_overflow(*capacity, element_size, &size))
        out_of_memory((size_t)-1);
    return memory_resize(array, size);
}

static char *map_zeros(uintptr_t address, size_t size, int flags)
{
    return mmap((void *)address, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

/* The kernel fills the address space from the top, so the high end is the one that touches a neighbour. */
static char *map_aligned(size_t size)
{
    char *start = map_zeros(0, 2 * size, 0);
    if (start == MAP_FAILED)
        out_of_memory(size);
    size_t lead = size - (uintptr_t)start % size;
    munmap(start, lead);
    if (lead < size)
        munmap(start + lead + size, size - lead);
    return start + lead;
}

void *memory_map(size_t size, _Atomic uintptr_t *last)
{
    /* Below 0 is an address that no process has. */
    uintptr_t wanted = atomic_fetch_sub(last, size) - size;
    char *start = map_zeros(wanted, size, MAP_FIXED_NOREPLACE);
    if ((uintptr_t)start != wanted) {
        if (start != MAP_FAILED)
            munmap(start, size);
        start = map_aligned(size);
        *last = (uintptr_t)start;
    }
    madvise(start, size, MADV_NOHUGEPAGE);
    return start;
}

void *memory_map_stack(size_t size)
{
    char *start = map_zeros(0, size, MAP_STACK);
    if (start == MAP_FAILED || mprotect(start, (size_t)getpagesize(), PROT_NONE) != 0)
        out_of_memory(size);
    return start;
}

void memory_populate(void *start, size_t size)
{
    uintptr_t first = (uintptr_t)start & -(uintptr_t)getpagesize();
    if (size >= LEAST_POPULATED)
        madvise((void *)first, (uintptr_t)start + size - first, MADV_POPULATE_WRITE);
}

void memory_count(ptrdiff_t change)
{
    atomic_fetch_add_explicit(&allocated, (size_t)change, memory_order_relaxed);
}

size_t memory_used(void)
{
    return atomic_load_explicit(&allocated, memory_order_relaxed);
}
