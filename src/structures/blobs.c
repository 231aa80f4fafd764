#include "structures/blobs.h"

#include "base/bytes.h"

enum {
    CACHE_MISS_WORK = 10,
    BYTES_A_UNIT_OF_WORK = 64
};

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
    job_spend(walk->job, CACHE_MISS_WORK + bytes.size / BYTES_A_UNIT_OF_WORK);
    return true;
}

static bool destroy(struct blob_walk *walk, struct page *page, const uint8_t *id)
{
    (void)page;
    size_t size = blob_bytes(walk->heap, load_u32(id)).size;
    blob_destroy(walk->heap, load_u32(id));
    job_spend(walk->job, CACHE_MISS_WORK + size / BYTES_A_UNIT_OF_WORK);
    return true;
}

static bool claim(struct blob_walk *walk, struct page *page, const uint8_t *id)
{
    (void)page;
    return blob_claim(walk->heap, load_u32(id));
}

static bool measure(struct blob_walk *walk, struct page *page, const uint8_t *id)
{
    (void)page;
    walk->bytes += page_footprint(heap_object(walk->heap, load_u32(id)));
    return true;
}

void blobs_duplicate(struct heap *heap, const struct directory *directory, blob_finder *find, struct job *job)
{
    walk_pages(&(struct blob_walk){.heap = heap, .visit = duplicate, .job = job}, directory, find);
}

void blobs_destroy(struct heap *heap, const struct directory *directory, blob_finder *find, struct job *job)
{
    walk_pages(&(struct blob_walk){.heap = heap, .visit = destroy, .job = job}, directory, find);
}

bool blobs_claim(struct heap *heap, const struct directory *directory, blob_finder *find)
{
    return walk_pages(&(struct blob_walk){.heap = heap, .visit = claim}, directory, find);
}

size_t blobs_footprint(struct heap *heap, const struct directory *directory, blob_finder *find)
{
    struct blob_walk walk = {.heap = heap, .visit = measure};
    walk_pages(&walk, directory, find);
    return walk.bytes;
}
