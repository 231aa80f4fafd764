/* Changing and reading a long list. list_pages_lifecycle.c has the calls on a list as a whole. */
#include "structures/list/list_pages.h"

#include "base/require.h"
#include "base/work.h"
#include "heap/overflow.h"
#include "structures/list/list_pages_internal.h"

enum {
    /* A page below the first size joins a neighbour, if together they stay within the second. */
    SMALL_RUN = LIST_PAGE_RUN / 4,
    MERGED_RUN = 3 * SMALL_RUN,
    PAGE_WORK = 20,
};

/* Whole elements, with what a header says of them. */
struct piece {
    struct slice run;
    size_t count;
    size_t overflow_count;
};

static struct piece piece_of_page(const struct page *page)
{
    return (struct piece){list_run_of(page), list_header_of(page)->count,
                          list_header_of(page)->overflow_count};
}

/* The elements from `from` up to `to`. */
static struct piece piece_between(const struct page *page, size_t from, size_t to)
{
    struct piece whole = piece_of_page(page);
    size_t start = list_run_offset(whole.run, whole.count, from);
    struct slice rest = slice_of(whole.run.data + start, whole.run.size - start);
    struct piece piece = {slice_of(rest.data, list_run_offset(rest, whole.count - from, to - from)),
                          to - from, 0};
    if (whole.overflow_count > 0)
        for (size_t at = 0; at < piece.run.size; at += list_cell_size(piece.run.data[at]))
            piece.overflow_count += piece.run.data[at] == LIST_OVERFLOW_TAG;
    return piece;
}

static struct page_tree_item create_page(struct list_pages *list, uint64_t previous, struct piece piece)
{
    struct page *page =
        page_create(list->heap, list->owner, PAGE_LIST, sizeof(struct list_header) + piece.run.size);
    *list_header_of(page) = (struct list_header){++list->last_number, previous, (uint32_t)piece.count,
                                                 (uint32_t)piece.overflow_count};
    slice_copy(page->bytes + sizeof(struct list_header), piece.run);
    return (struct page_tree_item){.page = page, .count = piece.count};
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

/* The piece lies elsewhere, and goes to that offset of the run. */
static void add_piece(struct list_pages *list, struct page_tree_cursor *cursor, size_t offset,
                      struct piece piece)
{
    size_t after = list_run_of(cursor->page).size - offset;
    struct page *page = page_resize(list->heap, cursor->page, cursor->page->size + piece.run.size);
    uint8_t *at = page->bytes + sizeof(struct list_header) + offset;
    memmove(at + piece.run.size, at, after);
    slice_copy(at, piece.run);
    struct list_header *header = list_header_of(page);
    header->count += (uint32_t)piece.count;
    header->overflow_count += (uint32_t)piece.overflow_count;
    page_tree_update(&list->tree, list_pages_owner(list), cursor, page, header->count);
}

/* Shortens a page whose run has lost that much, or drops it. Returns whether it is still there. */
static bool shrink_page(struct list_pages *list, struct page_tree_cursor *cursor, struct piece lost)
{
    if (lost.count == cursor->count) {
        drop_page(list, cursor);
        return false;
    }
    struct page *page = page_resize(list->heap, cursor->page, cursor->page->size - lost.run.size);
    struct list_header *header = list_header_of(page);
    header->count -= (uint32_t)lost.count;
    header->overflow_count -= (uint32_t)lost.overflow_count;
    page_tree_update(&list->tree, list_pages_owner(list), cursor, page, header->count);
    return true;
}

/* The piece lies in the cursor's page. */
static void cut_piece(struct list_pages *list, struct page_tree_cursor *cursor, struct piece piece)
{
    struct page *page = cursor->page;
    if (piece.count < cursor->count) {
        size_t start = (size_t)(piece.run.data - page->bytes);
        size_t end = start + piece.run.size;
        page = page_tree_touch(&list->tree, list_pages_owner(list), cursor);
        memmove(page->bytes + start, page->bytes + end, page->size - end);
    }
    shrink_page(list, cursor, piece);
}

static void split_page(struct list_pages *list, struct page_tree_cursor *cursor)
{
    struct piece half = piece_between(cursor->page, cursor->count / 2, cursor->count);
    struct page_tree_item item = create_page(list, list_header_of(cursor->page)->number, half);
    cut_piece(list, cursor, half);
    link_after(list, cursor, item);
}

/* Joins the cursor's page and the next, if one is small and they fit well. Cursors are then stale. */
static bool merge_with_next(struct list_pages *list, struct page_tree_cursor left)
{
    struct page_tree_cursor right = left;
    if (!page_tree_next(&list->tree, &right))
        return false;
    size_t left_size = list_run_of(left.page).size;
    size_t right_size = list_run_of(right.page).size;
    if (MIN(left_size, right_size) >= SMALL_RUN || left_size + right_size > MERGED_RUN)
        return false;
    add_piece(list, &left, left_size, piece_of_page(right.page));
    drop_page(list, &right);
    return true;
}

static bool merge_with_previous(struct list_pages *list, struct page_tree_cursor cursor)
{
    return page_tree_previous(&list->tree, &cursor) && merge_with_next(list, cursor);
}

void list_pages_start(struct list_pages *list, struct slice run, size_t count)
{
    REQUIRE(list_pages_count(list) == 0 && run.size <= LIST_PAGE_RUN);
    if (count > 0)
        page_tree_append(&list->tree, create_page(list, 0, (struct piece){run, count, 0}));
}

/* A full page at either end gets a new neighbour, so that pushing fills pages completely; one in the
 * middle is split. */
void list_pages_insert(struct list_pages *list, uint64_t index, struct slice element)
{
    uint8_t room[LIST_MAX_CELL];
    struct piece piece = {list_cell_create(list_pages_owner(list), element, room), 1,
                          element.size > LIST_INLINE_ELEMENT};
    list->overflow_bytes += piece.overflow_count * element.size;
    uint64_t count = list_pages_count(list);
    if (count == 0) {
        page_tree_append(&list->tree, create_page(list, 0, piece));
        return;
    }
    for (;;) {
        bool at_tail = index == count;
        struct page_tree_cursor cursor;
        size_t within = page_tree_select(&list->tree, index - at_tail, &cursor) + at_tail;
        struct slice run = list_run_of(cursor.page);
        if (run.size + piece.run.size <= LIST_PAGE_RUN) {
            add_piece(list, &cursor, list_run_offset(run, cursor.count, within), piece);
        } else if (at_tail) {
            link_after(list, &cursor, create_page(list, list_header_of(cursor.page)->number, piece));
        } else if (index == 0) {
            struct page_tree_item item = create_page(list, 0, piece);
            set_previous(list, &cursor, list_header_of(item.page)->number);
            page_tree_prepend(&list->tree, list_pages_owner(list), item);
        } else {
            split_page(list, &cursor);
            continue;
        }
        return;
    }
}

/* Returns their bytes. */
static uint64_t destroy_overflow(struct page_owner owner, struct piece piece)
{
    uint64_t size = 0;
    if (piece.overflow_count > 0)
        for (size_t at = 0; at < piece.run.size; at += list_cell_size(piece.run.data[at]))
            if (piece.run.data[at] == LIST_OVERFLOW_TAG)
                size += overflow_discard(owner, piece.run.data + at + 1);
    return size;
}

void list_pages_remove_range(struct list_pages *list, uint64_t index, uint64_t count, struct job *job)
{
    struct page_tree_cursor cursor;
    while (count > 0) {
        size_t within = page_tree_select(&list->tree, index, &cursor);
        struct piece piece = piece_between(cursor.page, within, within + MIN(count, cursor.count - within));
        uint64_t freed = destroy_overflow(list_pages_owner(list), piece);
        list->overflow_bytes -= freed;
        cut_piece(list, &cursor, piece);
        count -= piece.count;
        job_spend(job, PAGE_WORK + work_of_bytes(freed));
    }
    /* A page at an end is left to drain or fill. */
    if (index > 0 && index < list_pages_count(list)) {
        page_tree_select(&list->tree, index, &cursor);
        if (!merge_with_next(list, cursor))
            merge_with_previous(list, cursor);
    }
}

/* Returns how many it removed. */
static size_t remove_from_page(struct list_pages *list, struct page_tree_cursor *cursor, bool backward,
                               struct slice element, uint64_t limit)
{
    struct slice run = list_run_of(cursor->page);
    size_t matches = list_run_count_equal(list->heap, run, element);
    size_t removed = MIN(matches, limit);
    if (removed == 0)
        return 0;
    page_tree_touch(&list->tree, list_pages_owner(list), cursor);
    size_t size =
        list_run_remove_equal(list_pages_owner(list), cursor->page->bytes + sizeof(struct list_header),
                              run.size, element, backward ? matches - removed : 0, removed);
    struct piece lost = {
        {.size = run.size - size}, removed, element.size > LIST_INLINE_ELEMENT ? removed : 0};
    list->overflow_bytes -= lost.overflow_count * element.size;
    /* Only with a page that was passed already, so that the search goes on at a page's edge. */
    if (shrink_page(list, cursor, lost))
        (backward ? merge_with_next : merge_with_previous)(list, *cursor);
    return removed;
}

uint64_t list_pages_remove_equal(struct list_pages *list, bool backward, struct slice element, uint64_t limit,
                                 uint64_t *searched, struct job *job)
{
    uint64_t removed = 0;
    uint64_t passed = 0;
    while (removed < limit && passed < list_pages_count(list)) {
        struct page_tree_cursor cursor;
        page_tree_select(&list->tree, backward ? list_pages_count(list) - 1 - passed : passed, &cursor);
        struct piece page = piece_of_page(cursor.page);
        size_t taken = remove_from_page(list, &cursor, backward, element, limit - removed);
        removed += taken;
        passed += page.count - taken;
        job_spend(job, PAGE_WORK + page.count + work_of_bytes(page.overflow_count * element.size));
    }
    *searched = passed + removed;
    return removed;
}

void list_pages_iterate(const struct list_pages *list, uint64_t index, bool backward,
                        struct list_iterator *iterator)
{
    size_t within = page_tree_select(&list->tree, index, &iterator->cursor);
    struct piece page = piece_of_page(iterator->cursor.page);
    list_run_iterate(list->heap, page.run, page.count, within, backward, iterator);
    iterator->list = list;
}

void list_run_iterate(const struct heap *heap, struct slice run, size_t count, size_t index, bool backward,
                      struct list_iterator *iterator)
{
    size_t offset = list_run_offset(run, count, index + backward);
    iterator->heap = heap;
    iterator->rest = backward ? slice_of(run.data, offset) : slice_of(run.data + offset, run.size - offset);
    iterator->backward = backward;
    iterator->list = NULL;
}

bool list_iterator_next(struct list_iterator *iterator, struct slice *element)
{
    struct slice *rest = &iterator->rest;
    if (rest->size == 0) {
        if (!iterator->list || !(iterator->backward ? page_tree_previous : page_tree_next)(
                                   &iterator->list->tree, &iterator->cursor))
            return false;
        *rest = list_run_of(iterator->cursor.page);
    }
    size_t size = list_cell_size(rest->data[iterator->backward ? rest->size - 1 : 0]);
    rest->size -= size;
    *element = list_cell_element(iterator->heap, rest->data + (iterator->backward ? rest->size : 0));
    if (!iterator->backward)
        rest->data += size;
    return true;
}
