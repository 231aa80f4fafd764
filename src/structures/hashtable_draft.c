#include "structures/hashtable_draft.h"

#include "base/memory.h"
#include "base/require.h"
#include "structures/short_bytes.h"

enum {
    /* A table built in bulk leaves its pages room to grow before they split. */
    BUILT_PAGE_ENTRIES = HASHTABLE_PAGE_ENTRIES * 7 / 8,
    BUILT_PAGE_BYTES = HASHTABLE_PAGE_SIZE * 7 / 8,
};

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
    draft->items[count] = (struct draft_item){(uint16_t)offset, (uint16_t)key_size, (uint16_t)cell.value.size,
                                              (uint16_t)cell.blobs};
    short_copy(short_copy(short_copy(draft->data + offset, prefix), cell.key), cell.value);
}

void draft_add(struct draft *draft, uint32_t hash, struct hashtable_cell cell)
{
    add_prefixed(draft, hash, SLICE(""), cell);
}

void draft_add_range(struct draft *draft, const struct hashtable_view *view, size_t from, size_t to)
{
    for (size_t i = from; i < to; i++) {
        struct hashtable_cell cell = hashtable_view_cell(view, i);
        add_prefixed(draft, view->hashes[i], cell.blobs & HASHTABLE_KEY_IS_BLOB ? SLICE("") : view->prefix,
                     cell);
    }
}

/* How a run of a draft would lie in one page. */
struct plan {
    struct hashtable_header header;
    const uint8_t *prefix;
    size_t size;
};

static struct plan plan_page(const struct draft *draft, size_t from, size_t to, bool has_values)
{
    const struct draft_item *first = &draft->items[from];
    struct slice prefix = {0};
    size_t inline_keys = 0;
    size_t blob_count = 0;
    size_t cell_bytes = 0;
    size_t first_size = (size_t)first->key_size + first->value_size;
    bool same_size = true;
    for (const struct draft_item *item = first; item < draft->items + to; item++) {
        size_t size = (size_t)item->key_size + item->value_size;
        cell_bytes += size + has_values;
        same_size &= size == first_size;
        if (item->blobs) {
            blob_count += hashtable_blobs_in(item->blobs);
            if (item->blobs & HASHTABLE_KEY_IS_BLOB)
                continue;
        }
        const uint8_t *key = draft->data + item->offset;
        if (inline_keys++ == 0)
            prefix = slice_of(key, HASHTABLE_MAX_PREFIX);
        prefix.size = MIN(prefix.size, item->key_size);
        while (!short_equal(prefix.data, key, prefix.size))
            prefix.size--;
    }
    bool uniform = same_size && blob_count == 0;
    struct hashtable_header header = {
        .count = (uint16_t)(to - from),
        .stride = (uint16_t)(uniform ? first_size + has_values - prefix.size : 0),
        .prefix_size = (uint8_t)prefix.size,
        .flags = (uint8_t)((has_values ? HASHTABLE_HAS_VALUES : 0) | (uniform ? HASHTABLE_UNIFORM : 0)),
        .blob_count = (uint16_t)blob_count};
    return (struct plan){header, prefix.data,
                         hashtable_data_start(&header) + cell_bytes - inline_keys * prefix.size};
}

static struct page *write_page(const struct draft *draft, size_t from, const struct plan *plan,
                               const struct hashtable *table)
{
    struct hashtable_header header = plan->header;
    REQUIRE(plan->size <= HASHTABLE_END_OFFSET && header.count <= HASHTABLE_PAGE_ENTRIES);
    struct page *page = page_create(table->heap, table->owner, PAGE_HASHTABLE, plan->size);
    uint8_t *hashes = page->bytes + hashtable_hashes_start(&header);
    store_u32(hashes - sizeof(uint32_t), 0); /* the prefix's padding */
    slice_copy(slice_copy(page->bytes, slice_of(&header, sizeof header)),
               slice_of(plan->prefix, header.prefix_size));
    uint8_t *ends = slice_copy(hashes, slice_of(draft->hashes + from, header.count * sizeof(uint32_t)));
    uint8_t *data = page->bytes + hashtable_data_start(&header);
    uint8_t *at = data;
    for (size_t i = 0; i < header.count; i++) {
        struct draft_item item = draft->items[from + i];
        size_t skipped = item.blobs & HASHTABLE_KEY_IS_BLOB ? 0 : header.prefix_size;
        if (header.flags & HASHTABLE_HAS_VALUES)
            *at++ = (uint8_t)(item.key_size - skipped);
        at = short_copy(at, slice_of(draft->data + item.offset + skipped,
                                     (size_t)item.key_size + item.value_size - skipped));
        if (!(header.flags & HASHTABLE_UNIFORM))
            store_u16(ends + i * sizeof(uint16_t), (uint16_t)((size_t)(at - data) | item.blobs));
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

/* The first page takes the place of `replaced`, unless that is NULL. A page's range starts at its first
 * hash, but that of the table's first page at 0. */
static void pack(const struct draft *draft, size_t from, size_t to, struct hashtable *table,
                 struct directory_cursor *replaced)
{
    struct plan plan = {0};
    bool fits = to - from <= HASHTABLE_PAGE_ENTRIES;
    if (fits) {
        plan = plan_page(draft, from, to, table->has_values);
        fits = plan.size <= HASHTABLE_PAGE_SIZE;
    }
    size_t middle = fits ? from : split_point(draft, from, to);
    if (middle > from) {
        pack(draft, from, middle, table, replaced);
        pack(draft, middle, to, table, NULL);
        return;
    }
    REQUIRE(plan.size > 0);
    struct page *page = write_page(draft, from, &plan, table);
    table->shape = hashtable_shape_of(page);
    uint64_t key = table->directory.page_count > 0 ? draft->hashes[from] : 0;
    if (replaced)
        directory_update(&table->directory, replaced, page, to - from);
    else
        directory_insert(&table->directory, (struct directory_item){key, page, to - from});
}

void draft_append(const struct draft *draft, struct hashtable *table)
{
    pack(draft, 0, draft->count, table, NULL);
}

void draft_replace(const struct draft *draft, struct hashtable *table, struct directory_cursor *cursor)
{
    page_destroy(table->heap, cursor->page);
    pack(draft, 0, draft->count, table, cursor);
}

struct hashtable_builder {
    struct hashtable *table;
    struct draft draft;
};

struct hashtable_builder *hashtable_build(struct hashtable *table)
{
    REQUIRE(hashtable_count(table) == 0);
    struct hashtable_builder *builder = memory_allocate(sizeof *builder);
    builder->table = table;
    draft_start(&builder->draft);
    return builder;
}

/* Packs what has gathered if that fills a page and `hash` may start the next. */
static inline void make_room(struct hashtable_builder *builder, uint32_t hash)
{
    struct draft *draft = &builder->draft;
    if (draft->count == 0)
        return;
    uint32_t last_hash = draft->hashes[draft->count - 1];
    REQUIRE(hash >= last_hash);
    bool full =
        draft->count >= BUILT_PAGE_ENTRIES || draft->size + draft->count * sizeof hash >= BUILT_PAGE_BYTES;
    if (full && hash != last_hash) {
        draft_append(draft, builder->table);
        draft_start(draft);
    }
}

void hashtable_builder_add(struct hashtable_builder *builder, uint32_t hash, struct slice key,
                           struct slice value)
{
    struct hashtable_cell cell = {key, value, 0};
    uint32_t key_id;
    uint32_t value_id;
    if (key.size > HASHTABLE_INLINE_KEY) {
        key_id = blob_create(builder->table->heap, key);
        cell.key = slice_of(&key_id, sizeof key_id);
        cell.blobs |= HASHTABLE_KEY_IS_BLOB;
    }
    if (value.size > HASHTABLE_INLINE_VALUE) {
        value_id = blob_create(builder->table->heap, value);
        cell.value = slice_of(&value_id, sizeof value_id);
        cell.blobs |= HASHTABLE_VALUE_IS_BLOB;
    }
    builder->table->blob_bytes += hashtable_blob_bytes(key.size, value.size);
    make_room(builder, hash);
    draft_add(&builder->draft, hash, cell);
}

void hashtable_builder_add_keys(struct hashtable_builder *builder, const struct hashtable_view *view,
                                size_t from, size_t to)
{
    for (size_t i = from; i < to; i++) {
        struct slice key = hashtable_view_cell(view, i).key;
        if (view->ends && (view->ends[i] & HASHTABLE_KEY_IS_BLOB)) {
            hashtable_builder_add(builder, view->hashes[i], blob_bytes(view->heap, load_u32(key.data)),
                                  SLICE(""));
        } else {
            make_room(builder, view->hashes[i]);
            add_prefixed(&builder->draft, view->hashes[i], view->prefix, (struct hashtable_cell){.key = key});
        }
    }
}

void hashtable_builder_finish(struct hashtable_builder *builder)
{
    if (builder->draft.count > 0)
        draft_append(&builder->draft, builder->table);
    memory_free(builder);
}
