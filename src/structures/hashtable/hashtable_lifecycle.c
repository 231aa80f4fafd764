/* Copying, destroying, adopting, measuring and checking a whole hashtable. */
#include "structures/hashtable/hashtable.h"

#include "heap/blobs.h"
#include "structures/hashtable/hashtable_draft.h"
#include "structures/hashtable/hashtable_prefetch.h"

static bool visit_page_blobs(struct blob_walk *walk, struct page *page)
{
    if (hashtable_header_of(page)->blob_count == 0)
        return true;
    struct hashtable_view view = hashtable_view_of(walk->heap, page);
    for (size_t i = 0; i < view.count; i++) {
        struct hashtable_cell cell = hashtable_view_cell(&view, i);
        if ((cell.blobs & HASHTABLE_KEY_IS_BLOB) && !walk->visit(walk, page, cell.key.data))
            return false;
        if ((cell.blobs & HASHTABLE_VALUE_IS_BLOB) && !walk->visit(walk, page, cell.value.data))
            return false;
    }
    return true;
}

void hashtable_copy(struct hashtable *copy, const struct hashtable *table, struct job *job)
{
    directory_copy(&copy->directory, &table->directory, copy->heap, copy->owner, job);
    blobs_duplicate(copy->heap, &copy->directory, visit_page_blobs, job);
    copy->blob_bytes = table->blob_bytes;
    copy->shape = table->shape;
}

void hashtable_destroy(struct hashtable *table, struct job *job)
{
    forget_prefetch_hints(table);
    blobs_destroy(table->heap, &table->directory, visit_page_blobs, job);
    table->blob_bytes = 0;
    directory_destroy(&table->directory, table->heap, job);
}

uint64_t hashtable_size_estimate(const struct hashtable *table)
{
    return table->directory.page_count * HASHTABLE_PAGE_SIZE + table->blob_bytes;
}

size_t hashtable_footprint(const struct hashtable *table)
{
    return directory_footprint(&table->directory) +
           blobs_footprint(table->heap, &table->directory, visit_page_blobs);
}

size_t hashtable_entry_footprint(size_t key_size, size_t value_size)
{
    enum {
        FIXED_SIZE = sizeof(uint32_t) + sizeof(uint16_t) + 1, /* the hash, the end and the key's size */
        OVERHEAD_DIVISOR = 12, /* for its share of the page's header, room to grow and directory */
    };
    bool long_key = key_size > HASHTABLE_INLINE_KEY, long_value = value_size > HASHTABLE_INLINE_VALUE;
    size_t in_page =
        FIXED_SIZE + (long_key ? sizeof(uint32_t) : key_size) + (long_value ? sizeof(uint32_t) : value_size);
    return in_page + in_page / OVERHEAD_DIVISOR + (long_key ? blob_footprint(key_size) : 0) +
           (long_value ? blob_footprint(value_size) : 0);
}

/* A scratch directory sorts the pages. Its keys hold each page's last hash and then its first, so that
 * a page is read only once. */
static bool gather_pages(struct hashtable *table, struct page_list list, struct directory *by_last_hash)
{
    for (size_t i = 0; i < list.count; i++) {
        struct hashtable_view view = hashtable_view_of(table->heap, list.pages[i]);
        if (view.has_values != table->has_values)
            return false;
        table->shape = hashtable_shape_of(list.pages[i]);
        directory_insert(by_last_hash,
                         (struct directory_item){(uint64_t)view.hashes[view.count - 1] << 32 | view.hashes[0],
                                                 list.pages[i], view.count});
    }
    return true;
}

static bool link_pages(struct hashtable *table, const struct directory *by_last_hash)
{
    struct directory_cursor cursor;
    uint64_t free_from = 0;
    for (bool more = directory_first(by_last_hash, &cursor); more;
         more = directory_next(by_last_hash, &cursor)) {
        uint64_t first_hash = (uint32_t)cursor.key;
        if (first_hash < free_from)
            return false;
        directory_append(&table->directory,
                         (struct directory_item){free_from ? first_hash : 0, cursor.page, cursor.count});
        free_from = (cursor.key >> 32) + 1;
    }
    return true;
}

bool hashtable_adopt(struct hashtable *table)
{
    struct directory by_last_hash = {0};
    bool fits = gather_pages(table, heap_adopt(table->heap, table->owner, PAGE_HASHTABLE), &by_last_hash) &&
                link_pages(table, &by_last_hash) &&
                blobs_claim(table->heap, &table->directory, visit_page_blobs, &table->blob_bytes);
    directory_clear(&by_last_hash, NULL);
    if (!fits)
        hashtable_abandon(table);
    return fits;
}

void hashtable_abandon(struct hashtable *table)
{
    forget_prefetch_hints(table);
    directory_clear(&table->directory, NULL);
    table->blob_bytes = 0;
}

static const char *check_entry(const struct hashtable_view *view, size_t index)
{
    struct hashtable_entry entry;
    hashtable_view_entry(view, index, &entry);
    unsigned blobs = (entry.key.size > HASHTABLE_INLINE_KEY ? HASHTABLE_KEY_IS_BLOB : 0) |
                     (entry.value.size > HASHTABLE_INLINE_VALUE ? HASHTABLE_VALUE_IS_BLOB : 0);
    if (hashtable_view_cell(view, index).blobs != blobs)
        return "a short key or value is out of line";
    if (hashtable_hash(view->heap, entry.key) != entry.hash)
        return "a key does not have its stored hash";
    for (size_t i = index + 1; i < view->count && view->hashes[i] == entry.hash; i++)
        if (hashtable_view_key_is(view, i, entry.key))
            return "a key is there twice";
    return NULL;
}

static const char *check_page(const struct hashtable *table, const struct directory_cursor *cursor)
{
    const struct page *page = cursor->page;
    if (page->owner != table->owner || page->kind != PAGE_HASHTABLE || !hashtable_page_valid(page))
        return "a hashtable page is malformed";
    struct hashtable_view view = hashtable_view_of(table->heap, page);
    if (view.count != cursor->count || view.has_values != table->has_values)
        return "a hashtable page does not match its table";
    if (view.hashes[0] < cursor->key ||
        view.hashes[view.count - 1] >= directory_next_key(&table->directory, cursor))
        return "a hash lies outside its page's range";
    const char *broken = NULL;
    for (size_t i = 0; i < view.count && !broken; i++)
        broken = check_entry(&view, i);
    return broken;
}

const char *hashtable_check(const struct hashtable *table)
{
    const char *broken = directory_check(&table->directory);
    struct directory_cursor cursor;
    if (broken || !directory_first(&table->directory, &cursor))
        return broken;
    if (cursor.key != 0)
        return "the first page's range does not start at 0";
    do
        broken = check_page(table, &cursor);
    while (!broken && directory_next(&table->directory, &cursor));
    if (!broken && blobs_size(table->heap, &table->directory, visit_page_blobs) != table->blob_bytes)
        return "the bytes out of line are miscounted";
    return broken;
}
