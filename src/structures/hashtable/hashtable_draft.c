#include "structures/hashtable/hashtable_draft_internal.h"

#include "base/require.h"
#include "structures/short_bytes.h"

static inline void add_prefixed(struct draft *draft, uint32_t hash, struct slice prefix,
                                struct hashtable_cell cell)
{
    size_t offset = draft->size;
    size_t key_size = prefix.size + cell.key.size;
    size_t count = draft->count;
    draft->size += key_size + cell.value.size;
    REQUIRE(count < DRAFT_ENTRIES && draft->size <= DRAFT_SIZE);
    draft->count++;
    draft->hashes[count] = hash;
    draft->items[count] = (struct draft_item){(uint16_t)offset, (uint8_t)key_size, cell.is_packed,
                                              (uint16_t)cell.value.size, (uint16_t)cell.overflows};
    short_copy(short_copy(short_copy(draft->data + offset, prefix), cell.key), cell.value);
}

void draft_add(struct draft *draft, uint32_t hash, struct hashtable_cell cell)
{
    add_prefixed(draft, hash, SLICE(""), cell);
}

void draft_add_range(struct draft *draft, const struct hashtable_layout *layout, size_t from, size_t to)
{
    for (size_t i = from; i < to; i++) {
        struct hashtable_cell cell = hashtable_layout_cell(layout, i);
        add_prefixed(draft, layout->hashes[i],
                     cell.overflows & HASHTABLE_KEY_OVERFLOWS ? SLICE("") : layout->prefix, cell);
    }
}

/* How a run of a draft would lie in one page. */
struct plan {
    struct hashtable_header header;
    const uint8_t *prefix;
    size_t size;
};

static struct plan plan_page(const struct draft *draft, size_t from, size_t to)
{
    const struct draft_item *first = &draft->items[from];
    struct slice prefix = {0};
    size_t inline_keys = 0;
    size_t overflow_count = 0;
    size_t cell_bytes = 0;
    size_t first_size = (size_t)first->key_size + first->value_size;
    bool same_size = true;
    for (const struct draft_item *item = first; item < draft->items + to; item++) {
        size_t size = (size_t)item->key_size + item->value_size;
        cell_bytes += 1 + size;
        same_size &= size == first_size;
        if (item->overflows) {
            overflow_count += hashtable_overflow_count(item->overflows);
            if (item->overflows & HASHTABLE_KEY_OVERFLOWS)
                continue;
        }
        const uint8_t *key = draft->data + item->offset;
        if (inline_keys++ == 0)
            prefix = slice_of(key, HASHTABLE_MAX_PREFIX);
        prefix.size = MIN(prefix.size, item->key_size);
        while (!short_equal(prefix.data, key, prefix.size))
            prefix.size--;
    }
    bool uniform = same_size && overflow_count == 0;
    struct hashtable_header header = {.count = (uint8_t)(to - from),
                                      .stride = (uint16_t)(uniform ? 1 + first_size - prefix.size : 0),
                                      .prefix_size = (uint8_t)prefix.size,
                                      .overflow_count = (uint16_t)overflow_count};
    return (struct plan){header, prefix.data,
                         hashtable_data_start(&header) + cell_bytes - inline_keys * prefix.size};
}

/* Leaves the ends and the cells to be written. */
static struct page *start_page(struct hashtable *table, const struct plan *plan, const uint32_t *hashes)
{
    const struct hashtable_header *header = &plan->header;
    REQUIRE(plan->size <= HASHTABLE_END_OFFSET && header->count <= HASHTABLE_PAGE_ENTRIES);
    struct page *page = page_create(table->heap, table->owner, PAGE_HASHTABLE, plan->size);
    uint8_t *first_hash = page->bytes + hashtable_hashes_start(header);
    store_u32(first_hash - sizeof(uint32_t), 0); /* the prefix's padding */
    slice_copy(slice_copy(page->bytes, slice_of(header, sizeof *header)),
               slice_of(plan->prefix, header->prefix_size));
    memcpy(first_hash, hashes, header->count * sizeof *hashes);
    return page;
}

static struct page *write_page(const struct draft *draft, size_t from, const struct plan *plan,
                               struct hashtable *table)
{
    struct hashtable_header header = plan->header;

    struct page *page = start_page(table, plan, draft->hashes + from);
    uint8_t *ends = page->bytes + hashtable_hashes_start(&header) + header.count * sizeof(uint32_t);
    uint8_t *data = page->bytes + hashtable_data_start(&header);
    uint8_t *at = data;
    for (size_t i = 0; i < header.count; i++) {
        struct draft_item item = draft->items[from + i];
        size_t skipped = item.overflows & HASHTABLE_KEY_OVERFLOWS ? 0 : header.prefix_size;
        *at++ = hashtable_key_mark(item.key_size - skipped, item.is_packed);
        at = short_copy(at, slice_of(draft->data + item.offset + skipped,
                                     (size_t)item.key_size + item.value_size - skipped));
        if (!header.stride)
            store_u16(ends + i * sizeof(uint16_t), (uint16_t)((size_t)(at - data) | item.overflows));
    }
    return page;
}

/* A place near the middle where the hash changes, or `from` if it never does. */
static size_t split_point(const struct draft *draft, size_t from, size_t to)
{
    size_t middle = from + (to - from) / 2;
    for (size_t at = MAX(middle, from + 1); at < to; at++)
        if (draft->hashes[at] != draft->hashes[at - 1])
            return at;
    while (middle > from && draft->hashes[middle] == draft->hashes[middle - 1])
        middle--;
    return middle;
}

/* The page takes the place of `replaced`, unless that is NULL. A new page's range starts at its first
 * hash, but that of the table's first page at 0. */
static void install(struct hashtable *table, struct page *page, struct page_tree_cursor *replaced)
{
    struct hashtable_layout layout = hashtable_layout_of(table->heap, page);
    uint64_t key = table->tree.page_count > 0 ? layout.hashes[0] : 0;
    table->shape = hashtable_shape_of(page);
    if (replaced)
        page_tree_update(&table->tree, hashtable_owner(table), replaced, page, layout.count);
    else
        page_tree_insert(&table->tree, hashtable_owner(table),
                         (struct page_tree_item){key, page, layout.count});
}

static void write_pages(const struct draft *draft, size_t from, size_t to, struct hashtable *table,
                        struct page_tree_cursor *replaced)
{
    struct plan plan = {0};
    bool fits = to - from <= HASHTABLE_PAGE_ENTRIES;
    if (fits) {
        plan = plan_page(draft, from, to);
        fits = plan.size <= HASHTABLE_PAGE_SIZE;
    }
    size_t middle = fits ? from : split_point(draft, from, to);
    if (middle > from) {
        write_pages(draft, from, middle, table, replaced);
        write_pages(draft, middle, to, table, NULL);
        return;
    }
    REQUIRE(plan.size > 0);
    install(table, write_page(draft, from, &plan, table), replaced);
}

void draft_append(const struct draft *draft, struct hashtable *table)
{
    write_pages(draft, 0, draft->count, table, NULL);
}

void draft_replace(const struct draft *draft, struct hashtable *table, struct page_tree_cursor *cursor)
{
    page_destroy(table->heap, cursor->page);
    write_pages(draft, 0, draft->count, table, cursor);
}
