#include "engine/format1/old_pages_internal.h"

#include "base/bytes.h"
#include "base/memory.h"

#include <stdlib.h>

#define OVERFLOW_LIMIT (512 * MIB)
#define LEAST_TRIM_STEP (4 * MIB)

enum {
    PAGES_A_CHUNK = 64,
    TRIM_STEPS = 32,
};

static void add_page(struct old_pages *pages, struct old_page page, struct slice bytes)
{
    page.bytes = memory_allocate(bytes.size);
    slice_copy(page.bytes, bytes);
    pthread_mutex_lock(&pages->lock);
    pages->all.pages = memory_grow(pages->all.pages, &pages->capacity, pages->all.count + 1, sizeof page);
    pages->all.pages[pages->all.count++] = page;
    pages->size += bytes.size;
    pthread_mutex_unlock(&pages->lock);
}

bool old_pages_add(struct old_pages *pages, uint64_t live_mask, struct slice chunk)
{
    struct reader reader = reader_of(chunk);
    for (unsigned index = 0; index < PAGES_A_CHUNK && reader.rest.size; index++, live_mask >>= 1) {
        struct old_page page = {0};
        page.owner = read_u32(&reader);
        page.size = read_u32(&reader);
        page.kind = read_u8(&reader);
        struct slice bytes = read_bytes(&reader, page.size);
        if (reader.failed || page.owner == 0 || page.kind == 0 || page.kind >= OLD_KIND_LIMIT)
            return false;
        if (live_mask & 1)
            add_page(pages, page, bytes);
    }
    return reader_finished(&reader) && live_mask == 0;
}

static int compare_numbers(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

static uint64_t place_of(uint32_t owner, unsigned kind)
{
    return (uint64_t)owner * OLD_KIND_LIMIT + kind;
}

static int compare_places(const void *left, const void *right)
{
    const struct old_page *a = left, *b = right;
    return compare_numbers(place_of(a->owner, a->kind), place_of(b->owner, b->kind));
}

void old_pages_index(struct old_pages *pages)
{
    if (pages->all.count > 1)
        qsort(pages->all.pages, pages->all.count, sizeof(struct old_page), compare_places);
}

void old_pages_free(struct old_pages *pages)
{
    for (size_t i = 0; i < pages->all.count; i++)
        memory_free(pages->all.pages[i].bytes);
    memory_free(pages->all.pages);
    if (pages->size >= LEAST_TRIM_STEP)
        memory_trim();
}

static size_t count_before(struct old_run all, uint64_t place)
{
    size_t low = 0, high = all.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (place_of(all.pages[middle].owner, all.pages[middle].kind) < place)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct old_run old_pages_take(struct old_pages *pages, uint32_t owner, enum old_page_kind kind)
{
    size_t first = count_before(pages->all, place_of(owner, kind)), end = first;
    for (; end < pages->all.count; end++) {
        struct old_page *page = &pages->all.pages[end];
        if (page->owner != owner || page->kind != kind || page->is_taken)
            break;
        page->is_taken = true;
    }
    return (struct old_run){end > first ? &pages->all.pages[first] : NULL, end - first};
}

struct old_page *old_pages_take_overflow(struct old_pages *pages, struct slice reference)
{
    struct reader reader = reader_of(reference);
    struct old_run run = old_pages_take(pages, read_u32(&reader), OLD_OVERFLOW);
    return run.pages && run.count == 1 && run.pages->size <= OVERFLOW_LIMIT ? run.pages : NULL;
}

/* The new pages come from a pool of their own, which cannot use what the old ones leave in the allocator. */
void old_pages_release(struct old_pages *pages, struct old_page *page)
{
    if (!page)
        return;
    memory_free(page->bytes);
    page->bytes = NULL;
    pages->released_size += page->size;
    if (pages->released_size - pages->trimmed_size >= MAX(pages->size / TRIM_STEPS, LEAST_TRIM_STEP)) {
        pages->trimmed_size = pages->released_size;
        memory_trim();
    }
    if (pages->observer.progress)
        pages->observer.progress(pages->observer.context, "converting the data of Venn 0.1.0",
                                 pages->released_size, pages->size);
}

static int compare_orders(const void *left, const void *right)
{
    return compare_numbers(((const struct old_page *)left)->order, ((const struct old_page *)right)->order);
}

void old_run_sort(struct old_run run, uint64_t (*order_of)(struct slice bytes))
{
    for (size_t i = 0; i < run.count; i++)
        run.pages[i].order = order_of(old_page_bytes(&run.pages[i]));
    if (run.count > 1)
        qsort(run.pages, run.count, sizeof *run.pages, compare_orders);
}

struct old_page *old_run_find(struct old_run run, uint64_t order)
{
    return bsearch(&(struct old_page){.order = order}, run.pages, run.count, sizeof *run.pages,
                   compare_orders);
}
