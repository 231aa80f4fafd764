/* Finding, changing and visiting entries. hashtable_whole.c has the calls on a table as a whole. */
#include "structures/hashtable.h"

#include "base/require.h"
#include "structures/blobs.h"
#include "structures/hashtable_draft.h"
#include "structures/short_bytes.h"

enum {
    PREFETCH_BATCH = 16,
    CACHE_LINE = 64,
};

/* Hashes are spread evenly over a page's range, so the directory tells where to look, and the lines
 * around that place can be loaded together with the page's header. */
static inline size_t guess_index(struct directory_range range, uint32_t hash)
{
    uint32_t width = (uint32_t)(MIN(range.next_key - 1, UINT32_MAX) - range.key);
    float share = (float)(uint32_t)(hash - range.key) / ((float)width + 1);
    uint32_t guess = (uint32_t)(share * (float)(uint32_t)range.count);
    const uint8_t *near = range.page->bytes + sizeof(struct hashtable_header) + guess * sizeof hash;
    __builtin_prefetch(range.page);
    __builtin_prefetch(near - CACHE_LINE / 2);
    __builtin_prefetch(near + CACHE_LINE / 2);
    return guess;
}

/* Sets `*index` to the key's entry, or to where it would go. */
static inline bool find_in_page(const struct hashtable *table, struct directory_range range, uint32_t hash,
                                struct slice key, size_t *index, struct slice *value)
{
    size_t guess = guess_index(range, hash);
    struct hashtable_view view = hashtable_view_of(table->heap, range.page);
    size_t at = hashtable_view_search(&view, hash, guess);
    for (; at < view.count && view.hashes[at] == hash; at++) {
        if (hashtable_view_key_is(&view, at, key)) {
            *index = at;
            if (value)
                *value = hashtable_cell_value(table->heap, hashtable_view_cell(&view, at));
            return true;
        }
    }
    *index = at;
    return false;
}

bool hashtable_find(const struct hashtable *table, uint32_t hash, struct slice key, struct slice *value)
{
    struct directory_range range = directory_lookup(&table->directory, hash);
    size_t index;
    return range.page && find_in_page(table, range, hash, key, &index, value);
}

bool hashtable_seek(const struct hashtable *table, uint32_t hash, struct slice key,
                    struct hashtable_place *place)
{
    struct directory_cursor *cursor = &place->cursor;
    place->hash = hash;
    place->found = false;
    if (directory_seek(&table->directory, hash, cursor)) {
        struct directory_range range = {cursor->key, directory_next_key(&table->directory, cursor),
                                        cursor->page, cursor->count};
        place->found = find_in_page(table, range, hash, key, &place->index, &place->value);
    }
    return place->found;
}

static bool overlaps(struct slice a, struct slice b)
{
    return (uintptr_t)a.data < (uintptr_t)b.data + b.size && (uintptr_t)b.data < (uintptr_t)a.data + a.size;
}

static void fill_blob(struct heap *heap, uint32_t id, struct slice head, struct slice tail)
{
    slice_copy(slice_copy(blob_resize(heap, id, head.size + tail.size), head), tail);
}

static uint32_t join_in_blob(struct heap *heap, struct slice head, struct slice tail)
{
    if (head.size == 0)
        return blob_create(heap, tail);
    uint32_t id = blob_create(heap, SLICE(""));
    fill_blob(heap, id, head, tail);
    return id;
}

static void rewrite_blob(struct heap *heap, uint32_t id, struct slice head, struct slice tail)
{
    struct slice old = blob_bytes(heap, id);
    if (!overlaps(old, head) && !overlaps(old, tail)) {
        fill_blob(heap, id, head, tail);
        return;
    }
    struct buffer joined = {0};
    buffer_append(&joined, head);
    buffer_append(&joined, tail);
    blob_replace(heap, id, buffer_slice(&joined));
    buffer_free(&joined);
}

/* A cell that is about to be written, with bytes of its own: its sources may lie in the page. */
struct staged_cell {
    struct hashtable_cell cell;
    uint8_t key[HASHTABLE_INLINE_KEY];
    uint8_t value[HASHTABLE_INLINE_VALUE];
};

static void stage_key(struct staged_cell *staged, struct slice key, unsigned blobs)
{
    short_copy(staged->key, key);
    staged->cell.key = slice_of(staged->key, key.size);
    staged->cell.blobs |= blobs;
}

static void stage_value(struct staged_cell *staged, struct heap *heap, struct slice head, struct slice tail)
{
    size_t size = head.size + tail.size;
    if (size > HASHTABLE_INLINE_VALUE) {
        store_u32(staged->value, join_in_blob(heap, head, tail));
        staged->cell.value = slice_of(staged->value, sizeof(uint32_t));
        staged->cell.blobs = HASHTABLE_VALUE_IS_BLOB;
    } else {
        short_copy(short_copy(staged->value, head), tail);
        staged->cell.value = slice_of(staged->value, size);
        staged->cell.blobs = 0;
    }
}

static void insert(struct hashtable *table, struct hashtable_place *place, struct slice key,
                   struct slice head, struct slice tail)
{
    struct staged_cell staged;
    stage_value(&staged, table->heap, head, tail);
    if (key.size > HASHTABLE_INLINE_KEY) {
        uint32_t id = blob_create(table->heap, key);
        stage_key(&staged, slice_of(&id, sizeof id), HASHTABLE_KEY_IS_BLOB);
    } else {
        stage_key(&staged, key, 0);
    }
    if (place->cursor.page) {
        hashtable_page_insert(table, &place->cursor, place->index, place->hash, staged.cell);
        return;
    }
    struct draft draft;
    draft_start(&draft);
    draft_add(&draft, place->hash, staged.cell);
    draft_append(&draft, table);
}

static struct hashtable_cell cell_at(const struct hashtable *table, const struct hashtable_place *place)
{
    struct hashtable_view view = hashtable_view_of(table->heap, place->cursor.page);
    return hashtable_view_cell(&view, place->index);
}

static void overwrite(struct hashtable *table, struct hashtable_place *place, struct slice key,
                      struct slice head, struct slice tail)
{
    struct hashtable_cell old = cell_at(table, place);
    bool was_blob = old.blobs & HASHTABLE_VALUE_IS_BLOB;
    if (was_blob && head.size + tail.size > HASHTABLE_INLINE_VALUE) {
        rewrite_blob(table->heap, load_u32(old.value.data), head, tail);
        return;
    }
    struct staged_cell staged;
    stage_value(&staged, table->heap, head, tail);
    if (!was_blob && !staged.cell.blobs && staged.cell.value.size == old.value.size) {
        struct page *page = place->cursor.page;
        page_touch(table->heap, page);
        short_copy(page->bytes + (old.value.data - page->bytes), staged.cell.value);
        return;
    }
    unsigned key_blob = old.blobs & HASHTABLE_KEY_IS_BLOB;
    stage_key(&staged, key_blob ? old.key : key, key_blob);
    if (was_blob)
        blob_destroy(table->heap, load_u32(old.value.data));
    hashtable_page_overwrite(table, &place->cursor, place->index, staged.cell);
}

void hashtable_store(struct hashtable *table, struct hashtable_place *place, struct slice key,
                     struct slice head, struct slice tail)
{
    size_t size = head.size + tail.size;
    REQUIRE(table->has_values || size == 0);
    table->blob_bytes += place->found
                             ? hashtable_blob_bytes(0, size) - hashtable_blob_bytes(0, place->value.size)
                             : hashtable_blob_bytes(key.size, size);
    if (!place->found)
        insert(table, place, key, head, tail);
    else if (table->has_values)
        overwrite(table, place, key, head, tail);
}

void hashtable_erase(struct hashtable *table, struct hashtable_place *place)
{
    REQUIRE(place->found);
    struct hashtable_cell cell = cell_at(table, place);
    if (cell.blobs & HASHTABLE_KEY_IS_BLOB)
        table->blob_bytes -= blob_discard(table->heap, cell.key.data);
    if (cell.blobs & HASHTABLE_VALUE_IS_BLOB)
        table->blob_bytes -= blob_discard(table->heap, cell.value.data);
    hashtable_page_remove(table, &place->cursor, place->index);
}

bool hashtable_put(struct hashtable *table, uint32_t hash, struct slice key, struct slice value)
{
    struct hashtable_place place;
    bool found = hashtable_seek(table, hash, key, &place);
    hashtable_store(table, &place, key, SLICE(""), value);
    return !found;
}

bool hashtable_remove(struct hashtable *table, uint32_t hash, struct slice key)
{
    struct hashtable_place place;
    if (!hashtable_seek(table, hash, key, &place))
        return false;
    hashtable_erase(table, &place);
    return true;
}

/* Each round asks for the lines that the next one reads: the hashes, the ends, the entries. */
static void prefetch_batch(const struct hashtable *table, const uint32_t *hashes, size_t count)
{
    const struct page *pages[PREFETCH_BATCH];
    size_t indexes[PREFETCH_BATCH];
    for (size_t i = 0; i < count; i++) {
        struct directory_range range = directory_lookup(&table->directory, hashes[i]);
        pages[i] = range.page;
        indexes[i] = guess_index(range, hashes[i]);
    }
    size_t waiting = 0;
    for (size_t i = 0; i < count; i++) {
        struct hashtable_view view = hashtable_view_of(table->heap, pages[i]);
        size_t index = hashtable_view_search(&view, hashes[i], indexes[i]);
        if (index == view.count || view.hashes[index] != hashes[i])
            continue;
        __builtin_prefetch(view.prefix.data);
        if (view.ends) {
            __builtin_prefetch(view.ends + index);
            pages[waiting] = pages[i];
            indexes[waiting++] = index;
        } else {
            __builtin_prefetch(view.data + index * view.stride);
            __builtin_prefetch(view.data + (index + 1) * view.stride - 1);
        }
    }
    for (size_t i = 0; i < waiting; i++) {
        struct hashtable_view view = hashtable_view_of(table->heap, pages[i]);
        __builtin_prefetch(view.data + hashtable_view_offset(&view, indexes[i]));
        __builtin_prefetch(view.data + hashtable_view_offset(&view, indexes[i] + 1) - 1);
    }
}

void hashtable_prefetch(const struct hashtable *table, const uint32_t *hashes, size_t count)
{
    if (table->directory.page_count <= 1) {
        __builtin_prefetch(table->directory.root);
        return;
    }
    for (size_t done = 0; done < count; done += PREFETCH_BATCH)
        prefetch_batch(table, hashes + done, MIN(count - done, PREFETCH_BATCH));
}

void hashtable_prefetch_keys(const struct hashtable *table, const struct slice *keys, size_t count)
{
    if (table->directory.page_count <= 1)
        return;
    for (size_t done = 0; done < count; done += PREFETCH_BATCH) {
        uint32_t hashes[PREFETCH_BATCH];
        size_t batch = MIN(count - done, PREFETCH_BATCH);
        for (size_t i = 0; i < batch; i++)
            hashes[i] = hashtable_hash(table->heap, keys[done + i]);
        prefetch_batch(table, hashes, batch);
    }
}

void hashtable_at(const struct hashtable *table, uint64_t rank, struct hashtable_entry *entry)
{
    struct directory_cursor cursor;
    uint64_t index = directory_select(&table->directory, rank, &cursor);
    struct hashtable_view view = hashtable_view_of(table->heap, cursor.page);
    hashtable_view_entry(&view, index, entry);
}

void hashtable_iterate(const struct hashtable *table, uint32_t from_hash, struct hashtable_iterator *iterator)
{
    iterator->table = table;
    iterator->view = (struct hashtable_view){0};
    iterator->index = 0;
    if (!directory_seek(&table->directory, from_hash, &iterator->cursor))
        return;
    iterator->view = hashtable_view_of(table->heap, iterator->cursor.page);
    iterator->index = hashtable_view_search(&iterator->view, from_hash, 0);
    if (iterator->index == iterator->view.count)
        hashtable_next_page(iterator);
}

bool hashtable_next_page(struct hashtable_iterator *iterator)
{
    iterator->index = 0;
    if (!directory_next(&iterator->table->directory, &iterator->cursor)) {
        iterator->view = (struct hashtable_view){0};
        return false;
    }
    iterator->view = hashtable_view_of(iterator->table->heap, iterator->cursor.page);
    return true;
}

uint64_t hashtable_scan(const struct hashtable *table, uint64_t cursor, size_t count,
                        hashtable_visitor *visit, void *context)
{
    if (cursor > UINT32_MAX)
        return 0;
    struct hashtable_iterator iterator;
    struct hashtable_entry entry;
    uint32_t last_hash = 0;
    hashtable_iterate(table, (uint32_t)cursor, &iterator);
    for (size_t visited = 0; hashtable_next(&iterator, &entry); visited++) {
        if (visited >= MAX(count, 1) && entry.hash != last_hash)
            return entry.hash;
        last_hash = entry.hash;
        visit(context, &entry);
    }
    return 0;
}
