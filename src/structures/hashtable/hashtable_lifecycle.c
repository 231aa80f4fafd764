/* Copying, destroying, adopting, measuring and checking a whole hashtable. */
#include "structures/hashtable/hashtable.h"

#include "heap/overflow.h"
#include "structures/hashtable/hashtable_draft_internal.h"
#include "structures/hashtable/hashtable_prefetch_internal.h"

static bool visit_overflow_ids(struct overflow_walk *walk, struct page *page)
{
    if (hashtable_header_of(page)->overflow_count == 0)
        return true;
    struct hashtable_layout layout = hashtable_layout_of(walk->owner.heap, page);
    for (size_t i = 0; i < layout.count; i++) {
        struct hashtable_cell cell = hashtable_layout_cell(&layout, i);
        if ((cell.overflows & HASHTABLE_KEY_OVERFLOWS) && !walk->visit(walk, page, cell.key.data))
            return false;
        if ((cell.overflows & HASHTABLE_VALUE_OVERFLOWS) && !walk->visit(walk, page, cell.value.data))
            return false;
    }
    return true;
}

void hashtable_copy(struct hashtable *copy, const struct hashtable *table, struct job *job)
{
    page_tree_copy(&copy->tree, &table->tree, copy->heap, copy->owner, job);
    overflow_duplicate_all(hashtable_owner(copy), &copy->tree, visit_overflow_ids, job);
    copy->overflow_bytes = table->overflow_bytes;
    copy->shape = table->shape;
}

void hashtable_destroy(struct hashtable *table, struct job *job)
{
    heap_void_hints(table->heap);
    overflow_destroy_all(hashtable_owner(table), &table->tree, visit_overflow_ids, job);
    table->overflow_bytes = 0;
    page_tree_destroy(&table->tree, hashtable_owner(table), job);
}

uint64_t hashtable_size_estimate(const struct hashtable *table)
{
    return table->tree.page_count * HASHTABLE_PAGE_SIZE + table->overflow_bytes;
}

size_t hashtable_footprint(const struct hashtable *table)
{
    return page_tree_footprint(&table->tree) +
           overflow_total_footprint(hashtable_owner(table), &table->tree, visit_overflow_ids);
}

size_t hashtable_entry_footprint(struct slice key, size_t value_size)
{
    enum {
        FIXED_SIZE = sizeof(uint32_t) + sizeof(uint16_t) + 1, /* the hash, the end and the key's size */
        OVERHEAD_DIVISOR = 12, /* for its share of the page's header, room to grow and page tree */
    };
    struct text_room room;
    bool long_key = key.size > HASHTABLE_INLINE_KEY, long_value = value_size > HASHTABLE_INLINE_VALUE;
    size_t in_page = FIXED_SIZE + (long_key ? sizeof(uint32_t) : hashtable_cell_of_key(key, &room).key.size) +
                     (long_value ? sizeof(uint32_t) : value_size);
    return in_page + in_page / OVERHEAD_DIVISOR + (long_key ? overflow_footprint(key.size) : 0) +
           (long_value ? overflow_footprint(value_size) : 0);
}

/* A scratch page tree sorts the pages. Its keys hold each page's last hash and then its first, so that
 * a page is read only once. */
static void gather_pages(struct hashtable *table, struct page_list list, struct page_tree *by_last_hash)
{
    for (size_t i = 0; i < list.count; i++) {
        struct hashtable_layout layout = hashtable_layout_of(table->heap, list.pages[i]);
        table->shape = hashtable_shape_of(list.pages[i]);
        page_tree_insert(
            by_last_hash, NO_OWNER,
            (struct page_tree_item){(uint64_t)layout.hashes[layout.count - 1] << 32 | layout.hashes[0],
                                    list.pages[i], layout.count});
    }
}

static bool link_pages(struct hashtable *table, const struct page_tree *by_last_hash)
{
    struct page_tree_cursor cursor;
    uint64_t free_from = 0;
    for (bool more = page_tree_first(by_last_hash, &cursor); more;
         more = page_tree_next(by_last_hash, &cursor)) {
        uint64_t first_hash = (uint32_t)cursor.key;
        if (first_hash < free_from)
            return false;
        page_tree_append(&table->tree,
                         (struct page_tree_item){free_from ? first_hash : 0, cursor.page, cursor.count});
        free_from = (cursor.key >> 32) + 1;
    }
    return true;
}

bool hashtable_adopt(struct hashtable *table)
{
    struct page_tree by_last_hash = {0};
    gather_pages(table, heap_adopt(table->heap, table->owner, PAGE_HASHTABLE), &by_last_hash);
    bool fits =
        link_pages(table, &by_last_hash) &&
        overflow_claim_all(hashtable_owner(table), &table->tree, visit_overflow_ids, &table->overflow_bytes);
    page_tree_clear(&by_last_hash, NULL);
    if (!fits)
        hashtable_abandon(table);
    return fits;
}

void hashtable_abandon(struct hashtable *table)
{
    heap_void_hints(table->heap);
    page_tree_clear(&table->tree, NULL);
    table->overflow_bytes = 0;
}

static const char *check_entry(const struct hashtable_layout *layout, size_t index)
{
    struct hashtable_entry entry;
    hashtable_layout_entry(layout, index, &entry);
    unsigned overflows = hashtable_layout_cell(layout, index).overflows;
    if ((overflows & HASHTABLE_KEY_OVERFLOWS && entry.key.size <= HASHTABLE_INLINE_KEY) ||
        (overflows & HASHTABLE_VALUE_OVERFLOWS && entry.value.size <= HASHTABLE_RETURNING_VALUE))
        return "a short key or value is out of line";
    if (hashtable_hash(layout->heap, entry.key) != entry.hash)
        return "a key does not have its stored hash";
    for (size_t i = index + 1; i < layout->count && layout->hashes[i] == entry.hash; i++)
        if (hashtable_layout_key_is(layout, i, entry.key))
            return "a key is there twice";
    return NULL;
}

static const char *check_page(const struct hashtable *table, const struct page_tree_cursor *cursor)
{
    const struct page *page = cursor->page;
    if (page->owner != table->owner || page->kind != PAGE_HASHTABLE || !hashtable_page_valid(page))
        return "a hashtable page is malformed";
    struct hashtable_layout layout = hashtable_layout_of(table->heap, page);
    if (layout.count != cursor->count)
        return "a hashtable page does not match its table";
    if (layout.hashes[0] < cursor->key ||
        layout.hashes[layout.count - 1] >= page_tree_next_key(&table->tree, cursor))
        return "a hash lies outside its page's range";
    const char *broken = NULL;
    for (size_t i = 0; i < layout.count && !broken; i++)
        broken = check_entry(&layout, i);
    return broken;
}

const char *hashtable_check(const struct hashtable *table)
{
    const char *broken = page_tree_check(&table->tree);
    struct page_tree_cursor cursor;
    if (broken || !page_tree_first(&table->tree, &cursor))
        return broken;
    if (cursor.key != 0)
        return "the first page's range does not start at 0";
    do
        broken = check_page(table, &cursor);
    while (!broken && page_tree_next(&table->tree, &cursor));
    if (!broken && overflow_total_size(hashtable_owner(table), &table->tree, visit_overflow_ids) !=
                       table->overflow_bytes)
        return "the bytes out of line are miscounted";
    return broken;
}
