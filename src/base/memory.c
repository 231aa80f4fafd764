#include "base/memory.h"

#include "base/log.h"
#include "base/macros.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static atomic_size_t allocated;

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

void memory_free(void *block)
{
    if (!block)
        return;
    atomic_fetch_sub_explicit(&allocated, malloc_usable_size(block), memory_order_relaxed);
    free(block);
}

void *memory_grow(void *array, size_t *capacity, size_t needed, size_t element_size)
{
    if (needed <= *capacity)
        return array;
    size_t size;
    *capacity = MAX(needed, MAX(2 * *capacity, 4));
    if (__builtin_mul_overflow(*capacity, element_size, &size))
        out_of_memory((size_t)-1);
    return memory_resize(array, size);
}

void *memory_map(size_t size, bool on_huge_pages)
{
    char *start =
        mmap(NULL, size + MEMORY_HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        out_of_memory(size);
    size_t lead = -(uintptr_t)start % MEMORY_HUGE_PAGE;
    if (lead)
        munmap(start, lead);
    munmap(start + lead + size, MEMORY_HUGE_PAGE - lead);
    madvise(start + lead, size, on_huge_pages ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    return start + lead;
}

void memory_count(ptrdiff_t change)
{
    atomic_fetch_add_explicit(&allocated, (size_t)change, memory_order_relaxed);
}

size_t memory_used(void)
{
    return atomic_load_explicit(&allocated, memory_order_relaxed);
}
