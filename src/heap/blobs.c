#include "heap/blobs.h"

#include "base/bytes.h"
#include "base/work.h"

enum {
    CACHE_MISS_WORK = 10
};

size_t blob_discard(struct heap *heap, const uint8_t *id)
{
    size_t size = blob_bytes(heap, load_u32(id)).size;
    blob_destroy(heap, load_u32(id));
    return size;
}

static bool walk_pages(struct blob_walk *walk, const struct directory *directory, blob_finder *find)
{
    struct directory_cursor cursor;
    for (bool more = directory_first(directory, &cursor); more; more = directory_next(directory, &cursor)) {
        if (!find(walk, cursor.page))
            return false;
        job_spend(walk->job, CACHE_MISS_WORK);
    }
    return true;
}

static bool duplicate(struct blob_walk *walk, struct page *page, const uint8_t *id)
{
    struct slice bytes = blob_bytes(walk->heap, load_u32(id));
    page_touch(walk->heap, page);
    store_u32(page->bytes + (id - page->bytes), blob_create(walk->heap, bytes));
    job_spend(walk->job, CACHE_MISS_WORK + work_of_bytes(bytes.size));
    return true;
}

static bool destroy(struct blob_walk *walk, struct page *page, const uint8_t *id)
{
    (void)page;
    job_spend(walk->job, CACHE_MISS_WORK + work_of_bytes(blob_discard(walk->heap, id)));
    return true;
}

static bool measure(struct blob_walk *walk, struct page *page, const uint8_t *id)
{
    (void)page;
    const struct page *blob = heap_object(walk->heap, load_u32(id));
    walk->size += blob->size;
    walk->footprint += blob_footprint((size_t)blob->size + blob->spare);
    return true;
}

static bool claim(struct blob_walk *walk, struct page *page, const uint8_t *id)
{
    return blob_claim(walk->heap, load_u32(id)) && measure(walk, page, id);
}

void blobs_duplicate(struct heap *heap, const struct directory *directory, blob_finder *find, struct job *job)
{
    walk_pages(&(struct blob_walk){.heap = heap, .visit = duplicate, .job = job}, directory, find);
}

void blobs_destroy(struct heap *heap, const struct directory *directory, blob_finder *find, struct job *job)
{
    walk_pages(&(struct blob_walk){.heap = heap, .visit = destroy, .job = job}, directory, find);
}

bool blobs_claim(struct heap *heap, const struct directory *directory, blob_finder *find, uint64_t *size)
{
    struct blob_walk walk = {.heap = heap, .visit = claim};
    bool claimed = walk_pages(&walk, directory, find);
    *size = walk.size;
    return claimed;
}

static struct blob_walk measure_all(struct heap *heap, const struct directory *directory, blob_finder *find)
{
    struct blob_walk walk = {.heap = heap, .visit = measure};
    walk_pages(&walk, directory, find);
    return walk;
}

uint64_t blobs_size(struct heap *heap, const struct directory *directory, blob_finder *find)
{
    return measure_all(heap, directory, find).size;
}

size_t blobs_footprint(struct heap *heap, const struct directory *directory, blob_finder *find)
{
    return measure_all(heap, directory, find).footprint;
}
