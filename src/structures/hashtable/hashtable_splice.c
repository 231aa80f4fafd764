/* Changes one entry of a hashtable's page: in place if the page's shape allows, else through a draft. */
#include "structures/hashtable/hashtable_draft_internal.h"
#include "structures/short_bytes.h"

enum {
    /* A page below a quarter of both limits joins a neighbour, if they fill no more than three quarters. */
    SMALL_SIZE = HASHTABLE_PAGE_SIZE / 4,
    SMALL_ENTRIES = HASHTABLE_PAGE_ENTRIES / 4,
    MERGED_SIZE = 3 * SMALL_SIZE,
    MERGED_ENTRIES = 3 * SMALL_ENTRIES,
};

/* Where the three parts of one entry lie in its page. */
struct offsets {
    size_t hash;
    size_t end;
    size_t cell;
    size_t end_size;
    size_t data_start;
};

static struct offsets offsets_of(const struct page *page, const struct hashtable_layout *layout, size_t index)
{
    const struct hashtable_header *header = hashtable_header_of(page);
    size_t end_size = hashtable_end_size(header);
    size_t data_start = hashtable_data_start(header);
    return (struct offsets){.hash = hashtable_hashes_start(header) + index * sizeof(uint32_t),
                            .end = hashtable_hashes_start(header) + layout->count * sizeof(uint32_t) +
                                   index * end_size,
                            .cell = data_start + hashtable_layout_offset(layout, index),
                            .end_size = end_size,
                            .data_start = data_start};
}

static struct hashtable_header *writable_header(struct page *page)
{
    return (void *)page->bytes;
}

/* The change may wrap around, to subtract. */
static void shift_ends(uint8_t *first, size_t count, size_t change)
{
    uint16_t lanes __attribute__((vector_size(16))), *ends = (void *)first;
    for (; count >= sizeof lanes / sizeof *ends; count -= sizeof lanes / sizeof *ends) {
        memcpy(&lanes, ends, sizeof lanes);
        lanes += (uint16_t)change;
        ends = mempcpy(ends, &lanes, sizeof lanes);
    }
    for (size_t i = 0; i < count; i++)
        ends[i] = (uint16_t)(ends[i] + change);
}

static size_t cell_size(struct hashtable_cell cell)
{
    return 1 + cell.key.size + cell.value.size;
}

static void write_cell(uint8_t *at, struct hashtable_cell cell)
{
    *at++ = hashtable_key_mark(cell.key.size, cell.is_packed);
    short_copy(short_copy(at, cell.key), cell.value);
}

/* Takes the page's prefix off the cell's key. False if the page cannot hold the cell as it is shaped. */
static bool fit_cell(const struct hashtable_layout *layout, struct hashtable_cell *cell)
{
    size_t shared = layout->prefix.size;
    if (shared > 0 && !(cell->overflows & HASHTABLE_KEY_OVERFLOWS)) {
        if (cell->key.size < shared || !short_equal(cell->key.data, layout->prefix.data, shared))
            return false;
        cell->key = slice_of(cell->key.data + shared, cell->key.size - shared);
    }
    return layout->ends || (!cell->overflows && cell_size(*cell) == layout->stride);
}

void hashtable_page_rewrite(struct hashtable *table, struct page_tree_cursor *cursor, size_t from, size_t to,
                            uint32_t hash, struct hashtable_cell cell)
{
    struct hashtable_layout layout = hashtable_layout_of(table->heap, cursor->page);
    struct draft draft;
    draft_start(&draft);
    draft_add_range(&draft, &layout, 0, from);
    draft_add(&draft, hash, cell);
    draft_add_range(&draft, &layout, to, layout.count);
    draft_replace(&draft, table, cursor);
}

void hashtable_page_insert(struct hashtable *table, struct page_tree_cursor *cursor, size_t index,
                           uint32_t hash, struct hashtable_cell cell)
{
    struct hashtable_layout layout = hashtable_layout_of(table->heap, cursor->page);
    struct offsets at = offsets_of(cursor->page, &layout, index);
    struct hashtable_cell fitted = cell;
    bool fits = fit_cell(&layout, &fitted);
    size_t old_size = cursor->page->size;
    size_t size = cell_size(fitted);
    size_t fixed = sizeof hash + at.end_size;
    if (!fits || layout.count == HASHTABLE_PAGE_ENTRIES || old_size + fixed + size > HASHTABLE_PAGE_SIZE) {
        hashtable_page_rewrite(table, cursor, index, index, hash, cell);
        return;
    }
    struct page *page = page_resize(table->heap, cursor->page, old_size + fixed + size);
    uint8_t *bytes = page->bytes;
    memmove(bytes + at.cell + fixed + size, bytes + at.cell, old_size - at.cell);
    memmove(bytes + at.end + fixed, bytes + at.end, at.cell - at.end);
    memmove(bytes + at.hash + sizeof hash, bytes + at.hash, at.end - at.hash);
    store_u32(bytes + at.hash, hash);
    write_cell(bytes + at.cell + fixed, fitted);
    if (at.end_size) {
        store_u16(bytes + at.end + sizeof hash,
                  (uint16_t)((at.cell - at.data_start + size) | cell.overflows));
        shift_ends(bytes + at.end + fixed, layout.count - index, size);
    }
    struct hashtable_header *header = writable_header(page);
    header->count++;
    header->overflow_count = (uint16_t)(header->overflow_count + hashtable_overflow_count(cell.overflows));
    page_tree_update(&table->tree, hashtable_owner(table), cursor, page, header->count);
}

struct page *hashtable_page_overwrite(struct hashtable *table, struct page *page, size_t index,
                                      struct hashtable_cell cell)
{
    struct hashtable_layout layout = hashtable_layout_of(table->heap, page);
    struct hashtable_cell old = hashtable_layout_cell(&layout, index);
    struct offsets at = offsets_of(page, &layout, index);
    struct hashtable_cell fitted = cell;
    bool fits = fit_cell(&layout, &fitted);
    size_t old_end = at.cell + cell_size(old);
    size_t end = at.cell + cell_size(fitted);
    size_t after = page->size - old_end;
    if (!fits || end + after > HASHTABLE_PAGE_SIZE)
        return NULL;
    if (end > old_end)
        page = page_resize(table->heap, page, end + after);
    page = page_touch(table->heap, page);
    memmove(page->bytes + end, page->bytes + old_end, after);
    write_cell(page->bytes + at.cell, fitted);
    if (at.end_size) {
        shift_ends(page->bytes + at.end, layout.count - index, end - old_end);
        store_u16(page->bytes + at.end, (uint16_t)((end - at.data_start) | cell.overflows));
    }
    struct hashtable_header *header = writable_header(page);
    header->overflow_count = (uint16_t)(header->overflow_count + hashtable_overflow_count(cell.overflows) -
                                        hashtable_overflow_count(old.overflows));
    return end < old_end ? page_resize(table->heap, page, end + after) : page;
}

/* The page's range goes to the one before it or, for the first page, to the one after. */
static void drop_page(struct hashtable *table, const struct page_tree_cursor *cursor)
{
    heap_void_hints(table->heap);
    page_destroy(table->heap, cursor->page);
    page_tree_remove(&table->tree, hashtable_owner(table), cursor);
    struct page_tree_cursor first;
    if (cursor->key == 0 && page_tree_first(&table->tree, &first))
        page_tree_set_key(&table->tree, hashtable_owner(table), &first, 0);
}

static bool merge_pages(struct hashtable *table, const struct page_tree_cursor *left,
                        const struct page_tree_cursor *right)
{
    if (left->count + right->count > MERGED_ENTRIES || left->page->size + right->page->size > MERGED_SIZE)
        return false;
    struct draft draft;
    draft_start(&draft);
    struct hashtable_layout layout = hashtable_layout_of(table->heap, left->page);
    draft_add_range(&draft, &layout, 0, layout.count);
    layout = hashtable_layout_of(table->heap, right->page);
    draft_add_range(&draft, &layout, 0, layout.count);
    drop_page(table, right);
    struct page_tree_cursor merged;
    page_tree_seek(&table->tree, left->key, &merged);
    draft_replace(&draft, table, &merged);
    return true;
}

static void merge_if_small(struct hashtable *table, const struct page_tree_cursor *cursor)
{
    if (cursor->count >= SMALL_ENTRIES || cursor->page->size >= SMALL_SIZE)
        return;
    struct page_tree_cursor other = *cursor;
    if (page_tree_next(&table->tree, &other) && merge_pages(table, cursor, &other))
        return;
    other = *cursor;
    if (page_tree_previous(&table->tree, &other))
        merge_pages(table, &other, cursor);
}

void hashtable_page_remove(struct hashtable *table, struct page_tree_cursor *cursor, size_t index)
{
    struct page *page = cursor->page;
    struct hashtable_layout layout = hashtable_layout_of(table->heap, page);
    if (layout.count == 1) {
        drop_page(table, cursor);
        return;
    }
    struct hashtable_cell cell = hashtable_layout_cell(&layout, index);
    struct offsets at = offsets_of(page, &layout, index);
    size_t size = cell_size(cell);
    size_t fixed = sizeof(uint32_t) + at.end_size;
    page = page_touch(table->heap, page);
    uint8_t *bytes = page->bytes;
    if (at.end_size)
        shift_ends(bytes + at.end + at.end_size, layout.count - index - 1, -size);
    memmove(bytes + at.hash, bytes + at.hash + sizeof(uint32_t), at.end - at.hash - sizeof(uint32_t));
    memmove(bytes + at.end - sizeof(uint32_t), bytes + at.end + at.end_size, at.cell - at.end - at.end_size);
    memmove(bytes + at.cell - fixed, bytes + at.cell + size, page->size - at.cell - size);
    struct hashtable_header *header = writable_header(page);
    header->count--;
    header->overflow_count = (uint16_t)(header->overflow_count - hashtable_overflow_count(cell.overflows));
    page = page_resize(table->heap, page, page->size - fixed - size);
    page_tree_update(&table->tree, hashtable_owner(table), cursor, page, layout.count - 1);
    merge_if_small(table, cursor);
}
