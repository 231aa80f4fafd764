/* Copying, destroying, adopting, measuring and checking a whole list. */
#include "structures/list/list_pages.h"

#include "heap/blobs.h"
#include "structures/list/list_page.h"

static bool visit_page_blobs(struct blob_walk *walk, struct page *page)
{
    if (list_header_of(page)->blob_count == 0)
        return true;
    struct slice run = list_run_of(page);
    for (size_t at = 0; at < run.size; at += list_cell_size(run.data[at]))
        if (run.data[at] == LIST_BLOB_TAG && !walk->visit(walk, page, run.data + at + 1))
            return false;
    return true;
}

void list_pages_copy(struct list_pages *copy, const struct list_pages *list, struct job *job)
{
    directory_copy(&copy->directory, &list->directory, copy->heap, copy->owner, job);
    blobs_duplicate(copy->heap, &copy->directory, visit_page_blobs, job);
    copy->last_number = list->last_number;
    copy->blob_bytes = list->blob_bytes;
}

void list_pages_destroy(struct list_pages *list, struct job *job)
{
    blobs_destroy(list->heap, &list->directory, visit_page_blobs, job);
    directory_destroy(&list->directory, list->heap, job);
    list->blob_bytes = 0;
}

uint64_t list_pages_size_estimate(const struct list_pages *list)
{
    return list->directory.page_count * LIST_PAGE_RUN + list->blob_bytes;
}

size_t list_pages_footprint(const struct list_pages *list)
{
    return directory_footprint(&list->directory) +
           blobs_footprint(list->heap, &list->directory, visit_page_blobs);
}

bool list_page_valid(const struct page *page)
{
    if (page->size <= sizeof(struct list_header) || list_run_of(page).size > LIST_PAGE_RUN)
        return false;
    const struct list_header *header = list_header_of(page);
    /* Numbers are never used again, so they must not be about to wrap around. */
    return header->number > 0 && header->number <= INT64_MAX && header->previous <= INT64_MAX &&
           list_run_valid(list_run_of(page), header->count, header->blob_count);
}

static struct page *page_under(const struct directory *index, uint64_t key)
{
    struct directory_range range = directory_lookup(index, key);
    return range.key == key ? range.page : NULL;
}

/* False if another page has the key. */
static bool index_page(struct directory *index, uint64_t key, struct page *page)
{
    if (page_under(index, key))
        return false;
    directory_insert(index, (struct directory_item){.key = key, .page = page});
    return true;
}

/* No two pages share a number or a predecessor, so the chain from one that follows none has no loop. */
static bool chain_pages(struct list_pages *list, struct page_list stored, struct directory *by_number,
                        struct directory *by_previous)
{
    for (size_t i = 0; i < stored.count; i++) {
        const struct list_header *header = list_header_of(stored.pages[i]);
        if (!index_page(by_number, header->number, stored.pages[i]) ||
            !index_page(by_previous, header->previous, stored.pages[i]))
            return false;
        list->last_number = MAX(list->last_number, MAX(header->number, header->previous));
    }
    struct page *page = NULL;
    for (size_t i = 0; i < stored.count && !page; i++)
        if (!page_under(by_number, list_header_of(stored.pages[i])->previous))
            page = stored.pages[i];
    for (; page; page = page_under(by_previous, list_header_of(page)->number))
        directory_append(&list->directory,
                         (struct directory_item){.page = page, .count = list_header_of(page)->count});
    return list->directory.page_count == stored.count;
}

bool list_pages_adopt(struct list_pages *list)
{
    struct directory by_number = {0};
    struct directory by_previous = {0};
    bool fits = chain_pages(list, heap_adopt(list->heap, list->owner, PAGE_LIST), &by_number, &by_previous) &&
                blobs_claim(list->heap, &list->directory, visit_page_blobs, &list->blob_bytes);
    directory_clear(&by_number, NULL);
    directory_clear(&by_previous, NULL);
    if (!fits) {
        directory_clear(&list->directory, NULL);
        list->blob_bytes = 0;
    }
    return fits;
}

const char *list_pages_check(const struct list_pages *list)
{
    const char *broken = directory_check(&list->directory);
    struct directory_cursor cursor;
    if (broken || !directory_first(&list->directory, &cursor))
        return broken;
    const struct list_header *before = NULL;
    do {
        const struct page *page = cursor.page;
        if (page->owner != list->owner || page->kind != PAGE_LIST || !list_page_valid(page))
            return "a list page is malformed";
        const struct list_header *header = list_header_of(page);
        if (header->count != cursor.count || MAX(header->number, header->previous) > list->last_number)
            return "a list page does not match its list";
        if (before && header->previous != before->number)
            return "a list page does not name the one before it";
        before = header;
    } while (directory_next(&list->directory, &cursor));
    if (blobs_size(list->heap, &list->directory, visit_page_blobs) != list->blob_bytes)
        return "the bytes out of line are miscounted";
    return NULL;
}
