/* Changing and reading a long list. list_pages_lifecycle.c has the calls on a list as a whole. */
#include "structures/list/list_pages.h"

#include "base/memory.h"
#include "base/require.h"
#include "base/work.h"
#include "heap/overflow.h"
#include "structures/list/list_pages_internal.h"

enum {
    /* A change at the head moves the whole page, so only a few long elements may fill a large one. */
    FEW_ELEMENTS = 32,
    /* A page that is a quarter full joins a neighbour, if together they fill three quarters at most. */
    SMALL_QUARTERS = 1,
    MERGED_QUARTERS = 3,
    FULL_QUARTERS = 4,
    PAGE_WORK = 20,
};

static bool fits(size_t count, size_t size, size_t quarters)
{
    size_t largest = (size_t)LIST_SERIES_MAX_SIZE >> (count > FEW_ELEMENTS) >> (count > 2 * FEW_ELEMENTS);
    return count <= LIST_SERIES_MAX_COUNT * quarters / FULL_QUARTERS &&
           size <= largest * quarters / FULL_QUARTERS;
}

/* As page_tree_select. Most changes are at an end, which is found without counting. */
static inline size_t select_page(const struct list_pages *list, uint64_t index,
                                 struct page_tree_cursor *cursor)
{
    if (index == 0 && page_tree_first(&list->tree, cursor))
        return 0;
    if (index + 1 == list_pages_count(list) && page_tree_last(&list->tree, cursor))
        return cursor->count - 1;
    return page_tree_select(&list->tree, index, cursor);
}

static uint8_t *series_bytes(struct page *page)
{
    return page->bytes + sizeof(struct list_header);
}

/* The items of a page, and of another if there is one. The caller frees them. */
static struct slice *items_of(const struct page *page, const struct page *next)
{
    struct series first = list_series_of(page), second = next ? list_series_of(next) : series_empty();
    size_t count = series_count(&first) + series_count(&second), first_size = series_items_size(&first);
    uint8_t *room;
    struct slice *items = items_create(count, first_size + series_items_size(&second), &room);
    series_items(&first, room, items);
    series_items(&second, room + first_size, items + series_count(&first));
    return items;
}

/* Sets all of a page but its numbers. */
static void write_items(struct page *page, const struct slice *items, size_t count,
                        const struct series_shape *shape)
{
    struct list_header *header = list_header_of(page);
    header->count = (uint32_t)count;
    header->overflow_count = 0;
    for (size_t i = 0; i < count; i++)
        header->overflow_count += item_is_reference(items[i]);
    series_write(series_bytes(page), items, count, shape);
}

static struct page *create_blank_page(struct list_pages *list, uint64_t previous, size_t size)
{
    struct page *page = page_create(list->heap, list->owner, PAGE_LIST, sizeof(struct list_header) + size);
    *list_header_of(page) = (struct list_header){.number = ++list->last_number, .previous = previous};
    return page;
}

static struct page_tree_item create_page(struct list_pages *list, uint64_t previous,
                                         const struct slice *items, size_t count)
{
    struct series_shape shape;
    struct page *page = create_blank_page(list, previous, series_measure(items, count, &shape));
    write_items(page, items, count, &shape);
    return (struct page_tree_item){.page = page, .count = count};
}

/* The items lie elsewhere. */
static void rewrite_page(struct list_pages *list, struct page_tree_cursor *cursor, const struct slice *items,
                         size_t count)
{
    struct series_shape shape;
    size_t size = series_measure(items, count, &shape);
    struct page *page = page_resize(list->heap, cursor->page, sizeof(struct list_header) + size);
    write_items(page, items, count, &shape);
    page_tree_update(&list->tree, list_pages_owner(list), cursor, page, count);
}

static void set_previous(struct list_pages *list, struct page_tree_cursor *cursor, uint64_t previous)
{
    list_header_of(page_tree_touch(&list->tree, list_pages_owner(list), cursor))->previous = previous;
}

static void set_previous_of_next(struct list_pages *list, struct page_tree_cursor cursor, uint64_t previous)
{
    if (page_tree_next(&list->tree, &cursor))
        set_previous(list, &cursor, previous);
}

static void link_after(struct list_pages *list, const struct page_tree_cursor *cursor,
                       struct page_tree_item item)
{
    set_previous_of_next(list, *cursor, list_header_of(item.page)->number);
    page_tree_insert_after(&list->tree, list_pages_owner(list), cursor, item);
}

/* Leaves the page's overflow pages alone. */
static void drop_page(struct list_pages *list, const struct page_tree_cursor *cursor)
{
    struct page_tree_cursor before = *cursor;
    if (page_tree_previous(&list->tree, &before))
        set_previous_of_next(list, *cursor, list_header_of(cursor->page)->previous);
    page_destroy(list->heap, cursor->page);
    page_tree_remove(&list->tree, list_pages_owner(list), cursor);
}

/* False if the page has no room for the item. */
static bool add_item(struct list_pages *list, struct page_tree_cursor *cursor, size_t index,
                     struct slice item)
{
    struct series_shape shape;
    size_t old_size = list_bytes_of(cursor->page).size;
    size_t size = series_size_with(list_bytes_of(cursor->page), cursor->count, item, &shape);
    if (!fits(cursor->count + 1, size, FULL_QUARTERS))
        return false;
    struct page *page =
        page_resize(list->heap, cursor->page, sizeof(struct list_header) + MAX(size, old_size));
    series_insert(series_bytes(page), old_size, cursor->count, index, item, &shape);
    if (size < old_size)
        page = page_resize(list->heap, page, sizeof(struct list_header) + size);
    struct list_header *header = list_header_of(page);
    header->count++;
    header->overflow_count += item_is_reference(item);
    page_tree_update(&list->tree, list_pages_owner(list), cursor, page, header->count);
    return true;
}

/* What a page has lost. */
struct loss {
    size_t count;
    size_t overflow_count;
};

/* Shortens a page whose series now has that size, or drops it. Returns whether it is still there. */
static bool shrink_page(struct list_pages *list, struct page_tree_cursor *cursor, size_t size,
                        struct loss lost)
{
    if (lost.count == cursor->count) {
        drop_page(list, cursor);
        return false;
    }
    struct page *page = page_resize(list->heap, cursor->page, sizeof(struct list_header) + size);
    struct list_header *header = list_header_of(page);
    header->count -= (uint32_t)lost.count;
    header->overflow_count -= (uint32_t)lost.overflow_count;
    page_tree_update(&list->tree, list_pages_owner(list), cursor, page, header->count);
    return true;
}

static void split_page(struct list_pages *list, struct page_tree_cursor *cursor)
{
    struct slice *items = items_of(cursor->page, NULL);
    size_t kept = cursor->count / 2;
    struct page_tree_item half =
        create_page(list, list_header_of(cursor->page)->number, items + kept, cursor->count - kept);
    rewrite_page(list, cursor, items, kept);
    link_after(list, cursor, half);
    memory_free(items);
}

/* Joins the cursor's page and the next, if one is small and they fit well. Cursors are then stale. */
static bool merge_with_next(struct list_pages *list, struct page_tree_cursor left)
{
    struct page_tree_cursor right = left;
    if (!page_tree_next(&list->tree, &right))
        return false;
    size_t left_size = list_bytes_of(left.page).size;
    size_t right_size = list_bytes_of(right.page).size;
    size_t count = left.count + right.count;
    if (!(fits(left.count, left_size, SMALL_QUARTERS) || fits(right.count, right_size, SMALL_QUARTERS)) ||
        !fits(count, left_size + right_size, MERGED_QUARTERS))
        return false;
    /* Together they may share less than each does alone. */
    struct slice *items = items_of(left.page, right.page);
    bool merges = fits(count, series_measure(items, count, &(struct series_shape){0}), FULL_QUARTERS);
    if (merges) {
        rewrite_page(list, &left, items, count);
        drop_page(list, &right);
    }
    memory_free(items);
    return merges;
}

static bool merge_with_previous(struct list_pages *list, struct page_tree_cursor cursor)
{
    return page_tree_previous(&list->tree, &cursor) && merge_with_next(list, cursor);
}

void list_pages_start(struct list_pages *list, struct slice series, size_t count)
{
    REQUIRE(list_pages_count(list) == 0);
    if (count == 0)
        return;
    struct page *page = create_blank_page(list, 0, series.size);
    list_header_of(page)->count = (uint32_t)count;
    slice_copy(series_bytes(page), series);
    page_tree_append(&list->tree, (struct page_tree_item){.page = page, .count = count});
}

/* A full page at either end gets a new neighbour, so that pushing fills pages completely; one in the
 * middle is split. */
void list_pages_insert(struct list_pages *list, uint64_t index, struct slice element)
{
    struct list_item_room room;
    struct slice item = list_item_create(list_pages_owner(list), element, &room);
    list->overflow_bytes += item_is_reference(item) ? element.size : 0;
    uint64_t count = list_pages_count(list);
    if (count == 0) {
        page_tree_append(&list->tree, create_page(list, 0, &item, 1));
        return;
    }
    for (;;) {
        bool at_tail = index == count;
        struct page_tree_cursor cursor;
        size_t within = select_page(list, index - at_tail, &cursor) + at_tail;
        if (add_item(list, &cursor, within, item))
            return;
        page_tree_update(&list->tree, list_pages_owner(list), &cursor, page_trim(list->heap, cursor.page),
                         cursor.count);
        if (at_tail) {
            link_after(list, &cursor, create_page(list, list_header_of(cursor.page)->number, &item, 1));
            return;
        }
        if (index == 0) {
            struct page_tree_item first = create_page(list, 0, &item, 1);
            set_previous(list, &cursor, list_header_of(first.page)->number);
            page_tree_prepend(&list->tree, list_pages_owner(list), first);
            return;
        }
        split_page(list, &cursor);
    }
}

/* Destroys the overflow pages of a run of elements, and returns how many there were. */
static size_t destroy_overflow(struct list_pages *list, const struct page *page, size_t first, size_t count)
{
    if (list_header_of(page)->overflow_count == 0)
        return 0;
    size_t destroyed = 0;
    struct series series = list_series_of(page);
    for (struct column_position at = series_seek(&series, first); at.index < first + count;
         series_advance(&series, &at)) {
        if (series_is_reference(&series, at)) {
            list->overflow_bytes -=
                overflow_discard(list_pages_owner(list), series_cell(&series, at).data + 1);
            destroyed++;
        }
    }
    return destroyed;
}

static void remove_run(struct list_pages *list, struct page_tree_cursor *cursor, size_t first, size_t count)
{
    struct loss lost = {count, destroy_overflow(list, cursor->page, first, count)};
    size_t size = 0;
    if (count < cursor->count) {
        struct page *page = page_tree_touch(&list->tree, list_pages_owner(list), cursor);
        size = series_remove(series_bytes(page), list_bytes_of(page).size, cursor->count, first, count);
    }
    shrink_page(list, cursor, size, lost);
}

void list_pages_remove_range(struct list_pages *list, uint64_t index, uint64_t count, struct job *job)
{
    struct page_tree_cursor cursor;
    while (count > 0) {
        size_t within = select_page(list, index, &cursor);
        size_t run = MIN(count, cursor.count - within);
        uint64_t overflow_bytes = list->overflow_bytes;
        remove_run(list, &cursor, within, run);
        count -= run;
        job_spend(job, PAGE_WORK + work_of_bytes(overflow_bytes - list->overflow_bytes));
    }
    /* A page at an end is left to drain or fill. */
    if (index > 0 && index < list_pages_count(list)) {
        select_page(list, index, &cursor);
        if (!merge_with_next(list, cursor))
            merge_with_previous(list, cursor);
    }
}

/* Returns how many it removed. */
static size_t remove_from_page(struct list_pages *list, struct page_tree_cursor *cursor, bool backward,
                               const struct sought_text *sought, uint64_t limit)
{
    struct series series = list_series_of(cursor->page);
    size_t matches = list_series_count_equal(&series, list->heap, sought);
    size_t removed = MIN(matches, limit);
    if (removed == 0)
        return 0;
    struct page *page = page_tree_touch(&list->tree, list_pages_owner(list), cursor);
    size_t size =
        list_series_remove_equal(list_pages_owner(list), series_bytes(page), list_bytes_of(page).size,
                                 cursor->count, sought, backward ? matches - removed : 0, removed);
    struct loss lost = {removed, sought->text.size > LIST_INLINE_ELEMENT ? removed : 0};
    list->overflow_bytes -= lost.overflow_count * sought->text.size;
    /* Only with a page that was passed already, so that the search goes on at a page's edge. */
    if (shrink_page(list, cursor, size, lost))
        (backward ? merge_with_next : merge_with_previous)(list, *cursor);
    return removed;
}

uint64_t list_pages_remove_equal(struct list_pages *list, bool backward, struct slice element, uint64_t limit,
                                 uint64_t *searched, struct job *job)
{
    struct sought_text sought;
    sought_text_start(&sought, element);
    uint64_t removed = 0;
    uint64_t passed = 0;
    while (removed < limit && passed < list_pages_count(list)) {
        struct page_tree_cursor cursor;
        select_page(list, backward ? list_pages_count(list) - 1 - passed : passed, &cursor);
        struct list_header page = *list_header_of(cursor.page);
        size_t taken = remove_from_page(list, &cursor, backward, &sought, limit - removed);
        removed += taken;
        passed += page.count - taken;
        job_spend(job,
                  PAGE_WORK * (1 + taken) + page.count + work_of_bytes(page.overflow_count * element.size));
    }
    *searched = passed + removed;
    return removed;
}

struct series list_pages_find(const struct list_pages *list, uint64_t *index)
{
    struct page_tree_cursor cursor;
    *index = select_page(list, *index, &cursor);
    return list_series_of(cursor.page);
}

void list_pages_iterate(const struct list_pages *list, uint64_t index, bool backward,
                        struct list_iterator *iterator)
{
    size_t within = select_page(list, index, &iterator->cursor);
    list_series_iterate(list->heap, list_series_of(iterator->cursor.page), within + backward, backward,
                        iterator);
    iterator->list = list;
}

void list_series_iterate(const struct heap *heap, struct series series, size_t index, bool backward,
                         struct list_iterator *iterator)
{
    iterator->heap = heap;
    iterator->series = series;
    iterator->at = series_seek(&series, index);
    iterator->backward = backward;
    iterator->list = NULL;
}

static NOT_INLINED bool enter_next_page(struct list_iterator *iterator)
{
    if (!iterator->list ||
        !(iterator->backward ? page_tree_previous : page_tree_next)(&iterator->list->tree, &iterator->cursor))
        return false;
    iterator->series = list_series_of(iterator->cursor.page);
    iterator->at = series_seek(&iterator->series, iterator->backward ? iterator->cursor.count : 0);
    return true;
}

static inline bool has_next(struct list_iterator *iterator)
{
    return iterator->at.index != (iterator->backward ? 0 : series_count(&iterator->series)) ||
           enter_next_page(iterator);
}

bool list_iterator_next(struct list_iterator *iterator, struct slice *element)
{
    if (!has_next(iterator))
        return false;
    struct column_position at = series_step(&iterator->series, &iterator->at, iterator->backward);
    *element = series_text(&iterator->series, iterator->heap, at, &iterator->room);
    return true;
}

bool list_iterator_read(struct list_iterator *iterator, uint64_t most, struct text_batch *batch)
{
    if (most == 0 || !has_next(iterator))
        return false;
    series_read(&iterator->series, iterator->heap, &iterator->at, iterator->backward, most, batch);
    return true;
}

size_t list_iterator_search(struct list_iterator *iterator, uint64_t most, const struct sought_text *sought,
                            bool *found)
{
    *found = false;
    if (!has_next(iterator))
        return 0;
    size_t start = iterator->at.index;
    /* Comparing a long text may take any time. */
    *found = series_search(&iterator->series, iterator->heap, &iterator->at, iterator->backward,
                           sought->text.size > LIST_INLINE_ELEMENT ? MIN(most, 1) : most, sought);
    return iterator->backward ? start - iterator->at.index : iterator->at.index - start;
}
