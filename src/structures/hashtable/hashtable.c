/* Finding, changing and visiting entries. hashtable_lifecycle.c has the calls on a table as a whole. */
#include "structures/hashtable/hashtable.h"

#include "base/require.h"
#include "heap/overflow.h"
#include "structures/hashtable/hashtable_draft_internal.h"
#include "structures/hashtable/hashtable_prefetch_internal.h"
#include "structures/short_bytes.h"

/* Goes through the entries that have the hash, from `*index`. Leaves that at the key's entry, or where it
 * would go. */
__attribute__((always_inline)) static inline bool match(const struct hashtable_layout *layout, uint32_t hash,
                                                        struct slice key, size_t *index, struct slice *value)
{
    for (; *index < layout->count && layout->hashes[*index] == hash; ++*index) {
        if (hashtable_layout_key_is(layout, *index, key)) {
            if (value)
                *value = hashtable_cell_value(layout->heap, hashtable_layout_cell(layout, *index));
            return true;
        }
    }
    return false;
}

/* Asks for the lines where the hash is likely to be, and returns that index. */
static inline size_t prefetch_guess(const struct hashtable *table, struct page_tree_range range,
                                    uint32_t hash)
{
    size_t guess = guess_index(range, hash);
    prefetch_hashes(table, range.page, guess);
    prefetch_cell(table, range.page, range.count, guess);
    return guess;
}

__attribute__((always_inline)) static inline bool find_in_page(const struct hashtable *table,
                                                               struct page_tree_range range, uint32_t hash,
                                                               struct slice key, size_t *index,
                                                               struct slice *value)
{
    size_t guess = prefetch_guess(table, range, hash);
    struct hashtable_layout layout = hashtable_layout_of(table->heap, range.page);
    *index = hashtable_layout_search(&layout, hash, guess);
    return match(&layout, hash, key, index, value);
}

bool hashtable_find(const struct hashtable *table, uint32_t hash, struct slice key, struct slice *value)
{
    size_t index;
    const struct prefetch_hint *hint = fresh_hint(table, key);
    if (hint && hint->hash == hash) {
        struct hashtable_layout layout = hashtable_layout_of(table->heap, hint->page);
        index = hint->index;
        return match(&layout, hash, key, &index, value);
    }
    struct page_tree_range range = page_tree_lookup(&table->tree, hash);
    return range.page && find_in_page(table, range, hash, key, &index, value);
}

NOT_INLINED static bool seek_hashed(const struct hashtable *table, uint32_t hash, struct slice key,
                                    struct hashtable_place *place)
{
    struct page_tree_cursor *cursor = &place->cursor;
    place->hash = hash;
    place->found = false;
    place->has_path = true;
    place->next.size = 0;
    if (page_tree_seek(&table->tree, hash, cursor)) {
        struct page_tree_range range = {cursor->key, page_tree_next_key(&table->tree, cursor), cursor->page,
                                        cursor->count};
        place->found = find_in_page(table, range, hash, key, &place->index, &place->value);
    }
    return place->found;
}

NOT_INLINED static bool seek_without_hint(const struct hashtable *table, struct slice key,
                                          struct hashtable_place *place)
{
    return seek_hashed(table, hashtable_hash(table->heap, key), key, place);
}

/* The key is not at the place that a hint gave, which may have been for another. */
NOT_INLINED static bool seek_past_hint(const struct hashtable *table, struct slice key,
                                       const struct prefetch_hint *hint, struct hashtable_place *place)
{
    const struct absent_key *absent = &table->heap->absent_keys[hint->absent_key];
    bool is_known = key.size > 0 && short_slice_equal(key, slice_of(absent->bytes, absent->size));
    uint32_t hash = is_known ? absent->hash : hashtable_hash(table->heap, key);
    return hash != place->hash && seek_hashed(table, hash, key, place);
}

bool hashtable_seek(const struct hashtable *table, struct slice key, struct hashtable_place *place)
{
    const struct prefetch_hint *hint = fresh_hint(table, key);
    if (!hint)
        return seek_without_hint(table, key, place);
    struct hashtable_layout layout = hashtable_layout_of(table->heap, hint->page);
    place->hash = hint->hash;
    place->index = hint->index;
    place->has_path = false;
    place->next = hint->next;
    place->cursor.page = hint->page;
    place->found = match(&layout, hint->hash, key, &place->index, &place->value);
    /* Finding the key proves that the hint was for it. */
    return place->found || seek_past_hint(table, key, hint, place);
}

/* For a change that the page tree will hear of. A seek that followed a hint has yet to find its path. */
static void begin_move(struct hashtable *table, struct hashtable_place *place)
{
    if (!place->has_path)
        page_tree_seek(&table->tree, place->hash, &place->cursor);
    void_hints_of_page(table, place->cursor.page);
}

/* A change that shifts a page's bytes reads much of it, and the next request is likely to do the same. */
static void prefetch_for_shift(const struct hashtable *table, const struct hashtable_place *place)
{
    if (place->cursor.page)
        prefetch_page(table, place->cursor.page, hashtable_header_of(place->cursor.page)->count);
    prefetch_extent(place->next);
}

/* Most changes of a value leave its page where it is, and so the page tree and the hints as they are. */
static void note_page(struct hashtable *table, struct hashtable_place *place, struct page *page)
{
    if (page == place->cursor.page)
        return;
    begin_move(table, place);
    page_tree_update(&table->tree, hashtable_owner(table), &place->cursor, page, place->cursor.count);
}

static bool overlaps(struct slice a, struct slice b)
{
    return (uintptr_t)a.data < (uintptr_t)b.data + b.size && (uintptr_t)b.data < (uintptr_t)a.data + a.size;
}

static void fill_overflow(struct heap *heap, uint32_t id, struct slice head, struct slice tail)
{
    slice_copy(slice_copy(overflow_resize(heap, id, head.size + tail.size), head), tail);
}

static uint32_t join_in_overflow(struct page_owner owner, struct slice head, struct slice tail)
{
    uint32_t id = overflow_allocate(owner, head.size + tail.size);
    fill_overflow(owner.heap, id, head, tail);
    return id;
}

static void rewrite_overflow(struct heap *heap, uint32_t id, struct slice head, struct slice tail)
{
    struct slice old = overflow_bytes(heap, id);
    if (!overlaps(old, head) && !overlaps(old, tail)) {
        fill_overflow(heap, id, head, tail);
        return;
    }
    struct buffer joined = {0};
    buffer_append(&joined, head);
    buffer_append(&joined, tail);
    overflow_replace(heap, id, buffer_slice(&joined));
    buffer_free(&joined);
}

/* A cell that is about to be written, with bytes of its own: its sources may lie in the page. */
struct staged_cell {
    struct hashtable_cell cell;
    struct text_room key;
    uint8_t value[HASHTABLE_INLINE_VALUE];
};

/* The bytes may lie in the stage's own room already. */
static void stage_key(struct staged_cell *staged, struct slice key, unsigned overflows, bool is_packed)
{
    if (key.data != staged->key.bytes)
        short_copy(staged->key.bytes, key);
    staged->cell.key = slice_of(staged->key.bytes, key.size);
    staged->cell.overflows |= overflows;
    staged->cell.is_packed = is_packed;
}

static void stage_value(struct staged_cell *staged, struct hashtable *table, struct slice head,
                        struct slice tail)
{
    size_t size = head.size + tail.size;
    if (size > HASHTABLE_INLINE_VALUE) {
        table->overflow_bytes += size;
        store_u32(staged->value, join_in_overflow(hashtable_owner(table), head, tail));
        staged->cell.value = slice_of(staged->value, sizeof(uint32_t));
        staged->cell.overflows = HASHTABLE_VALUE_OVERFLOWS;
    } else {
        short_copy(short_copy(staged->value, head), tail);
        staged->cell.value = slice_of(staged->value, size);
        staged->cell.overflows = 0;
    }
}

static void insert(struct hashtable *table, struct hashtable_place *place, struct slice key,
                   struct slice head, struct slice tail)
{
    prefetch_for_shift(table, place);
    begin_move(table, place);
    struct staged_cell staged;
    stage_value(&staged, table, head, tail);
    if (key.size > HASHTABLE_INLINE_KEY) {
        uint32_t id = overflow_create(hashtable_owner(table), key);
        table->overflow_bytes += key.size;
        stage_key(&staged, slice_of(&id, sizeof id), HASHTABLE_KEY_OVERFLOWS, false);
    } else {
        struct hashtable_cell cell = hashtable_cell_of_key(key, &staged.key);
        stage_key(&staged, cell.key, 0, cell.is_packed);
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

static void overwrite(struct hashtable *table, struct hashtable_place *place, struct slice head,
                      struct slice tail)
{
    struct hashtable_layout layout = hashtable_layout_of(table->heap, place->cursor.page);
    struct hashtable_cell old = hashtable_layout_cell(&layout, place->index);
    bool overflowed = old.overflows & HASHTABLE_VALUE_OVERFLOWS;
    if (overflowed && head.size + tail.size > HASHTABLE_RETURNING_VALUE &&
        !overflow_is_shared(hashtable_owner(table), load_u32(old.value.data))) {
        table->overflow_bytes += head.size + tail.size - place->value.size;
        rewrite_overflow(table->heap, load_u32(old.value.data), head, tail);
        return;
    }
    struct staged_cell staged;
    stage_value(&staged, table, head, tail);
    if (!overflowed && !staged.cell.overflows && staged.cell.value.size == old.value.size) {
        ptrdiff_t offset = old.value.data - place->cursor.page->bytes;
        struct page *page = page_touch(table->heap, place->cursor.page);
        short_copy(page->bytes + offset, staged.cell.value);
        note_page(table, place, page);
        return;
    }
    prefetch_extent(place->next);
    unsigned key_flag = old.overflows & HASHTABLE_KEY_OVERFLOWS;
    stage_key(&staged, key_flag ? old.key : hashtable_stored_key(&layout, old, &staged.key), key_flag,
              old.is_packed);
    if (overflowed)
        table->overflow_bytes -= overflow_discard(hashtable_owner(table), old.value.data);
    struct page *page = hashtable_page_overwrite(table, place->cursor.page, place->index, staged.cell);
    if (page) {
        note_page(table, place, page);
        return;
    }
    begin_move(table, place);
    hashtable_page_rewrite(table, &place->cursor, place->index, place->index + 1, place->hash, staged.cell);
}

void hashtable_store(struct hashtable *table, struct hashtable_place *place, struct slice key,
                     struct slice head, struct slice tail)
{
    if (!place->found)
        insert(table, place, key, head, tail);
    else
        overwrite(table, place, head, tail);
}

void hashtable_erase(struct hashtable *table, struct hashtable_place *place)
{
    REQUIRE(place->found);
    prefetch_for_shift(table, place);
    begin_move(table, place);
    struct hashtable_layout layout = hashtable_layout_of(table->heap, place->cursor.page);
    struct hashtable_cell cell = hashtable_layout_cell(&layout, place->index);
    if (cell.overflows & HASHTABLE_KEY_OVERFLOWS)
        table->overflow_bytes -= overflow_discard(hashtable_owner(table), cell.key.data);
    if (cell.overflows & HASHTABLE_VALUE_OVERFLOWS)
        table->overflow_bytes -= overflow_discard(hashtable_owner(table), cell.value.data);
    hashtable_page_remove(table, &place->cursor, place->index);
}

bool hashtable_put(struct hashtable *table, uint32_t hash, struct slice key, struct slice value)
{
    struct hashtable_place place;
    bool found = seek_hashed(table, hash, key, &place);
    hashtable_store(table, &place, key, SLICE(""), value);
    return !found;
}

bool hashtable_remove(struct hashtable *table, uint32_t hash, struct slice key)
{
    struct hashtable_place place;
    if (!seek_hashed(table, hash, key, &place))
        return false;
    hashtable_erase(table, &place);
    return true;
}

void hashtable_at(const struct hashtable *table, uint64_t rank, struct hashtable_entry *entry)
{
    struct page_tree_cursor cursor;
    uint64_t index = page_tree_select(&table->tree, rank, &cursor);
    prefetch_hashes(table, cursor.page, index);
    prefetch_cell(table, cursor.page, cursor.count, index);
    struct hashtable_layout layout = hashtable_layout_of(table->heap, cursor.page);
    hashtable_layout_entry(&layout, index, entry);
}

void hashtable_iterate(const struct hashtable *table, uint32_t from_hash, struct hashtable_iterator *iterator)
{
    iterator->table = table;
    iterator->layout = (struct hashtable_layout){0};
    iterator->index = 0;
    if (!page_tree_seek(&table->tree, from_hash, &iterator->cursor))
        return;
    iterator->layout = hashtable_layout_of(table->heap, iterator->cursor.page);
    iterator->index = hashtable_layout_search(&iterator->layout, from_hash, 0);
    if (iterator->index == iterator->layout.count)
        hashtable_next_page(iterator);
}

bool hashtable_next_page(struct hashtable_iterator *iterator)
{
    iterator->index = 0;
    if (!page_tree_next(&iterator->table->tree, &iterator->cursor)) {
        iterator->layout = (struct hashtable_layout){0};
        return false;
    }
    struct page_tree_item ahead = page_tree_peek(&iterator->table->tree, &iterator->cursor);
    if (ahead.page)
        prefetch_page(iterator->table, ahead.page, ahead.count);
    iterator->layout = hashtable_layout_of(iterator->table->heap, iterator->cursor.page);
    return true;
}
