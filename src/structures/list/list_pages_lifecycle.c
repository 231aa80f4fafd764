/* Copying, destroying, adopting, measuring and checking a whole list. */
#include "structures/list/list_pages.h"

#include "heap/overflow.h"
#include "structures/list/list_pages_internal.h"

static bool visit_overflow_ids(struct overflow_walk *walk, struct page *page)
{
    if (list_header_of(page)->overflow_count == 0)
        return true;
    struct series series = list_series_of(page);
    for (struct column_position at = {0}; at.index < series_count(&series); series_advance(&series, &at))
        if (series_is_reference(&series, at) && !walk->visit(walk, page, series_cell(&series, at).data + 1))
            return false;
    return true;
}

void list_pages_copy(struct list_pages *copy, const struct list_pages *list, struct job *job)
{
    page_tree_copy(&copy->tree, &list->tree, copy->heap, copy->owner, job);
    overflow_duplicate_all(list_pages_owner(copy), &copy->tree, visit_overflow_ids, job);
    copy->last_number = list->last_number;
    copy->overflow_bytes = list->overflow_bytes;
}

void list_pages_destroy(struct list_pages *list, struct job *job)
{
    overflow_destroy_all(list_pages_owner(list), &list->tree, visit_overflow_ids, job);
    page_tree_destroy(&list->tree, list_pages_owner(list), job);
    list->overflow_bytes = 0;
}

uint64_t list_pages_size_estimate(const struct list_pages *list)
{
    return list->tree.page_count * LIST_SERIES_MAX_SIZE / 2 + list->overflow_bytes;
}

size_t list_pages_footprint(const struct list_pages *list)
{
    return page_tree_footprint(&list->tree) +
           overflow_total_footprint(list_pages_owner(list), &list->tree, visit_overflow_ids);
}

bool list_page_valid(const struct page *page)
{
    if (page->size <= sizeof(struct list_header))
        return false;
    const struct list_header *header = list_header_of(page);
    /* Numbers are never used again, so they must not be about to wrap around. */
    return header->number > 0 && header->number <= INT64_MAX && header->previous <= INT64_MAX &&
           list_series_valid(list_bytes_of(page), header->count, header->overflow_count);
}

static struct page *page_under(const struct page_tree *index, uint64_t key)
{
    struct page_tree_range range = page_tree_lookup(index, key);
    return range.key == key ? range.page : NULL;
}

/* False if another page has the key. */
static bool index_page(struct page_tree *index, uint64_t key, struct page *page)
{
    if (page_under(index, key))
        return false;
    page_tree_insert(index, NO_OWNER, (struct page_tree_item){.key = key, .page = page});
    return true;
}

/* No two pages share a number or a predecessor, so the chain from one that follows none has no loop. */
static bool chain_pages(struct list_pages *list, struct page_list stored, struct page_tree *by_number,
                        struct page_tree *by_previous)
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
        page_tree_append(&list->tree,
                         (struct page_tree_item){.page = page, .count = list_header_of(page)->count});
    return list->tree.page_count == stored.count;
}

bool list_pages_adopt(struct list_pages *list)
{
    struct page_tree by_number = {0};
    struct page_tree by_previous = {0};
    bool fits =
        chain_pages(list, heap_adopt(list->heap, list->owner, PAGE_LIST), &by_number, &by_previous) &&
        overflow_claim_all(list_pages_owner(list), &list->tree, visit_overflow_ids, &list->overflow_bytes);
    page_tree_clear(&by_number, NULL);
    page_tree_clear(&by_previous, NULL);
    if (!fits) {
        page_tree_clear(&list->tree, NULL);
        list->overflow_bytes = 0;
    }
    return fits;
}

const char *list_pages_check(const struct list_pages *list)
{
    const char *broken = page_tree_check(&list->tree);
    struct page_tree_cursor cursor;
    if (broken || !page_tree_first(&list->tree, &cursor))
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
        struct series series = list_series_of(page);
        broken = series_check(&series);
        if (broken)
            return broken;
        before = header;
    } while (page_tree_next(&list->tree, &cursor));
    if (overflow_total_size(list_pages_owner(list), &list->tree, visit_overflow_ids) != list->overflow_bytes)
        return "the bytes out of line are miscounted";
    return NULL;
}
