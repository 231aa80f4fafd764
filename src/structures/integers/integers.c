#include "structures/integers/integers.h"

#include "base/prefetch.h"

#include <stdlib.h>

bool integers_contains(const struct integers *set, uint64_t key)
{
    const struct page *page = page_tree_lookup(&set->tree, key).page;
    if (!page)
        return false;
    struct integers_layout layout = integers_layout_of(page);
    return integers_layout_contains(&layout, key);
}

/* The range may reach past the page, which a prefetch is free to do. */
static void prefetch_data(const struct page *page, size_t from, size_t to)
{
    uintptr_t data = (uintptr_t)page->bytes + sizeof(struct integers_header);
    for (uintptr_t at = (data + from) & -(uintptr_t)CACHE_LINE; at <= data + to; at += CACHE_LINE)
        prefetch_line((const void *)at); /* NOLINT(performance-no-int-to-ptr) */
}

/* It guesses the form from the page tree, as if the keys were scattered, so that nothing waits for the page.
 */
void integers_prefetch(const struct integers *set, uint64_t key)
{
    enum {
        BITMAP_COUNT = 2048,
        COMPACT_COUNT = 200,
    };
    struct page_tree_range range = page_tree_lookup(&set->tree, key);
    if (!range.page)
        return;
    prefetch_line(range.page);
    size_t byte = key % BITMAP_BITS / 8;
    uint64_t span = range.next_key - range.key;
    if (range.key != bucket_first(key) ||
        range.count < (span == BITMAP_BITS ? COMPACT_COUNT : INTEGERS_PAGE_RUNS)) {
        size_t width = (size_t)(64 - __builtin_clzll(span | 1));
        prefetch_data(range.page, 0,
                      MIN(MIN(range.count, INTEGERS_PAGE_RUNS) * width / 8, INTEGERS_PAGE_BYTES));
        return;
    }
    if (range.count >= INTEGERS_MOST_COMPACT_BYTES)
        prefetch_data(range.page, byte, byte);
    if (range.count < BITMAP_COUNT + BITMAP_COUNT / 2) {
        size_t stored = range.count * BITMAP_SIZE / (BITMAP_SIZE + range.count / 2);
        size_t guess = SUMMARY_SIZE + stored * byte / BITMAP_SIZE;
        prefetch_data(range.page, 0, byte / 8);
        prefetch_data(range.page, guess - CACHE_LINE / 2, guess + CACHE_LINE / 2);
    }
}

uint64_t integers_at(const struct integers *set, uint64_t rank)
{
    struct page_tree_cursor cursor;
    size_t index = page_tree_select(&set->tree, rank, &cursor);
    struct integers_layout layout = integers_layout_of(cursor.page);
    return integers_layout_at(&layout, index);
}

struct run integers_range(const struct integers *set)
{
    struct page_tree_cursor first, last;
    page_tree_first(&set->tree, &first);
    page_tree_last(&set->tree, &last);
    struct integers_layout layout = integers_layout_of(last.page);
    return (struct run){first.key, integers_layout_high(&layout)};
}

void integers_copy(struct integers *copy, const struct integers *set, struct job *job)
{
    page_tree_copy(&copy->tree, &set->tree, copy->heap, copy->owner, job);
    copy->weight = set->weight;
}

static bool precedes(const struct page *page, uint64_t next_low)
{
    struct integers_layout layout = integers_layout_of(page);
    return integers_layout_high(&layout) < next_low;
}

static int compare_pages(const void *left, const void *right)
{
    uint64_t a = integers_item_of(*(struct page *const *)left).key;
    uint64_t b = integers_item_of(*(struct page *const *)right).key;
    return (a > b) - (a < b);
}

bool integers_adopt(struct integers *set)
{
    struct page_list list = heap_adopt(set->heap, set->owner, PAGE_INTEGERS);
    if (list.count > 1)
        qsort(list.pages, list.count, sizeof *list.pages, compare_pages);
    for (size_t i = 0; i < list.count; i++) {
        struct page_tree_item item = integers_item_of(list.pages[i]);
        if (i && !precedes(list.pages[i - 1], item.key)) {
            page_tree_clear(&set->tree, NULL);
            return false;
        }
        page_tree_append(&set->tree, item);
        set->weight += integers_page_weight(item.page);
    }
    return true;
}

const char *integers_check(const struct integers *set)
{
    const struct page *previous = NULL;
    uint32_t weight = 0;
    struct page_tree_cursor cursor;
    for (bool more = page_tree_first(&set->tree, &cursor); more; more = page_tree_next(&set->tree, &cursor)) {
        struct page *page = cursor.page;
        if (page->kind != PAGE_INTEGERS || page->owner != set->owner || !integers_page_valid(page))
            return "a page of integers is malformed";
        struct page_tree_item item = integers_item_of(page);
        if (cursor.key != item.key || cursor.count != item.count)
            return "the page tree disagrees with a page of integers";
        if (previous && !precedes(previous, item.key))
            return "pages of integers overlap";
        previous = page;
        weight += integers_page_weight(page);
    }
    return weight == set->weight ? page_tree_check(&set->tree) : "a set's weight is wrong";
}
