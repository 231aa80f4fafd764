#include "heap/overflow.h"

#include "base/bytes.h"
#include "base/require.h"
#include "base/work.h"

enum {
    CACHE_MISS_WORK = 10
};

size_t overflow_discard(struct page_owner owner, const uint8_t *id)
{
    size_t size = overflow_bytes(owner.heap, load_u32(id)).size;
    overflow_destroy(owner, load_u32(id));
    return size;
}

static bool walk_pages(struct overflow_walk *walk, const struct page_tree *tree, overflow_finder *find)
{
    struct page_tree_cursor cursor;
    for (bool more = page_tree_first(tree, &cursor); more; more = page_tree_next(tree, &cursor)) {
        if (!find(walk, cursor.page))
            return false;
        job_spend(walk->job, CACHE_MISS_WORK);
    }
    return true;
}

static bool duplicate(struct overflow_walk *walk, struct page *page, const uint8_t *id)
{
    struct slice bytes = overflow_bytes(walk->owner.heap, load_u32(id));
    REQUIRE(page_touch(walk->owner.heap, page) == page); /* no version shares a copy under way */
    store_u32(page->bytes + (id - page->bytes), overflow_create(walk->owner, bytes));
    walk->size += bytes.size;
    job_spend(walk->job, CACHE_MISS_WORK + work_of_bytes(bytes.size));
    return true;
}

static bool destroy(struct overflow_walk *walk, struct page *page, const uint8_t *id)
{
    (void)page;
    job_spend(walk->job, CACHE_MISS_WORK + work_of_bytes(overflow_discard(walk->owner, id)));
    return true;
}

static bool measure(struct overflow_walk *walk, struct page *page, const uint8_t *id)
{
    (void)page;
    const struct page *overflow = heap_object(walk->owner.heap, load_u32(id));
    walk->size += overflow->size;
    walk->footprint += overflow_footprint((size_t)overflow->size + overflow->spare);
    return true;
}

static bool claim(struct overflow_walk *walk, struct page *page, const uint8_t *id)
{
    return overflow_claim(walk->owner.heap, load_u32(id)) && measure(walk, page, id);
}

void overflow_duplicate_all(struct page_owner owner, const struct page_tree *tree, overflow_finder *find,
                            struct job *job)
{
    walk_pages(&(struct overflow_walk){.owner = owner, .visit = duplicate, .job = job}, tree, find);
}

uint64_t overflow_duplicate_page(struct page_owner owner, struct page *page, overflow_finder *find,
                                 struct job *job)
{
    struct overflow_walk walk = {.owner = owner, .visit = duplicate, .job = job};
    find(&walk, page);
    return walk.size;
}

void overflow_destroy_all(struct page_owner owner, const struct page_tree *tree, overflow_finder *find,
                          struct job *job)
{
    walk_pages(&(struct overflow_walk){.owner = owner, .visit = destroy, .job = job}, tree, find);
}

bool overflow_claim_all(struct page_owner owner, const struct page_tree *tree, overflow_finder *find,
                        uint64_t *size)
{
    struct overflow_walk walk = {.owner = owner, .visit = claim};
    bool claimed = walk_pages(&walk, tree, find);
    *size = walk.size;
    return claimed;
}

static struct overflow_walk measure_all(struct page_owner owner, const struct page_tree *tree,
                                        overflow_finder *find)
{
    struct overflow_walk walk = {.owner = owner, .visit = measure};
    walk_pages(&walk, tree, find);
    return walk;
}

uint64_t overflow_total_size(struct page_owner owner, const struct page_tree *tree, overflow_finder *find)
{
    return measure_all(owner, tree, find).size;
}

size_t overflow_total_footprint(struct page_owner owner, const struct page_tree *tree, overflow_finder *find)
{
    return measure_all(owner, tree, find).footprint;
}
