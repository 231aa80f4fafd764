/* Adding and removing one key. Most changes are made in place. The others take the page out, and hand its
 * members to a builder, which alone chooses forms. */
#include "base/require.h"
#include "structures/integers/integers.h"

enum {
    /* How many members a page gains or loses between looks at whether a bucket should change its form. */
    REVIEW_INTERVAL = 32,
    PLAIN_REVIEW_INTERVAL = 128,
    /* A page with so few runs joins a neighbour, if the two together have no more than the second. */
    MERGE_BELOW = 64,
    MERGED_RUNS = INTEGERS_PAGE_BYTES / sizeof(uint64_t) * 3 / 4,
};

static uint8_t *data_of(struct page *page)
{
    return (uint8_t *)(integers_header_of(page) + 1);
}

static void drop_page(struct integers *set, const struct page_tree_cursor *cursor)
{
    struct page *page = cursor->page;
    set->weight -= integers_page_weight(page);
    page_tree_remove(&set->tree, integers_owner(set), cursor);
    page_destroy(set->heap, page);
}

static void begin_pages(struct integers_builder *builder, struct integers *set, int direction)
{
    integers_build(builder, set, NULL);
    builder->inserts = true;
    builder->direction = direction;
}

/* For buckets that no page has. */
NOT_INLINED static void put_runs(struct integers *set, struct runs runs, int direction)
{
    struct integers_builder builder;
    begin_pages(&builder, set, direction);
    integers_builder_add_runs(&builder, runs);
    integers_builder_finish(&builder);
}

/* Gives the cursor's page the size and count of a layout, keeping its leading bytes, and returns its data. */
static inline uint8_t *resize(struct integers *set, struct page_tree_cursor *cursor,
                              const struct integers_layout *layout)
{
    size_t size = integers_page_size(layout), old_size = cursor->page->size;
    struct page *page =
        size == old_size ? page_touch(set->heap, cursor->page) : page_resize(set->heap, cursor->page, size);
    if (size > old_size) /* by one word */
        store_u64(page->bytes + old_size, 0);
    integers_header_of(page)->count = layout->count;
    integers_header_of(page)->size = (uint16_t)layout->size;
    page_tree_update(&set->tree, integers_owner(set), cursor, page, layout->count);
    return data_of(page);
}

/* Joins the cursor's page and the next, if they are small enough. */
static bool merge_with_next(struct integers *set, const struct page_tree_cursor *cursor)
{
    struct page_tree_cursor next = *cursor;
    if (!page_tree_next(&set->tree, &next) || cursor->count + next.count > INTEGERS_PAGE_COUNT)
        return false;
    struct integers_layout left = integers_layout_of(cursor->page), right = integers_layout_of(next.page);
    if (left.form != FORM_RUNS || right.form != FORM_RUNS || left.size + right.size > MERGED_RUNS)
        return false;
    uint64_t firsts[MERGED_RUNS], lasts[MERGED_RUNS];
    struct runs runs = {firsts, lasts, 0};
    packed_unpack(&left, 0, left.size, &runs);
    packed_unpack(&right, 0, right.size, &runs);
    drop_page(set, cursor);
    REQUIRE(page_tree_seek(&set->tree, next.key, &next));
    drop_page(set, &next);
    put_runs(set, runs, 0);
    return true;
}

static void merge_with_neighbour(struct integers *set, uint64_t key)
{
    struct page_tree_cursor cursor;
    if (page_tree_seek(&set->tree, key, &cursor) && !merge_with_next(set, &cursor) &&
        page_tree_previous(&set->tree, &cursor))
        merge_with_next(set, &cursor);
}

NOT_INLINED static void repack(struct integers *set, const struct page_tree_cursor *cursor,
                               const struct packed_edit *edit)
{
    struct integers_layout layout = integers_layout_of(cursor->page);
    uint64_t firsts[INTEGERS_PAGE_RUNS + 1], lasts[INTEGERS_PAGE_RUNS + 1];
    struct runs runs = {firsts, lasts, 0};
    packed_unpack_edited(&layout, edit, &runs);
    bool grows = edit->count > layout.count;
    bool rises = grows && edit->index + edit->added == edit->size &&
                 page_tree_next_key(&set->tree, cursor) == UINT64_MAX;
    drop_page(set, cursor);
    put_runs(set, runs, rises ? 1 : grows && edit->index == 0 ? -1 : 0);
}

static bool bucket_is_crowded(const struct integers_layout *layout, uint64_t key)
{
    size_t from = packed_search(layout, 0, bucket_first(key)), to = packed_search_beyond(layout, from, key);
    return to - from >= INTEGERS_FEW_RUNS &&
           integers_prefers_bitmap(packed_count(layout, from, to), to - from, false);
}

static void edit_runs(struct integers *set, struct page_tree_cursor *cursor,
                      const struct integers_layout *before, const struct packed_edit *edit, uint64_t key)
{
    struct integers_layout after = {.count = edit->count, edit->size, FORM_RUNS, before->width, 0};
    if (edit->repacks || !after.size || !integers_runs_fit(&after) ||
        (after.size > before->size && after.size % REVIEW_INTERVAL == 0 && bucket_is_crowded(before, key))) {
        repack(set, cursor, edit);
        return;
    }
    set->weight += after.size - before->size;
    if (after.size >= before->size) {
        packed_apply(before, edit, resize(set, cursor, &after));
    } else {
        packed_apply(before, edit, data_of(page_tree_touch(&set->tree, integers_owner(set), cursor)));
        resize(set, cursor, &after);
    }
    if (edit->index == 0 && edit->added != edit->removed && integers_item_of(cursor->page).key != cursor->key)
        page_tree_set_key(&set->tree, integers_owner(set), cursor, integers_item_of(cursor->page).key);
    if (after.size < before->size && after.size <= MERGE_BELOW && powerof2(after.size))
        merge_with_neighbour(set, key);
}

static bool keeps_form(const struct integers_layout *layout, const uint64_t *bitmap)
{
    const struct kernel *kernel = kernel_fastest();
    if (!integers_prefers_bitmap(layout->count, kernel->count_runs(bitmap, INTEGERS_MANY_RUNS), true))
        return false;
    if (layout->form == FORM_COMPACT)
        return layout->size <= INTEGERS_MOST_COMPACT_BYTES;
    uint64_t summary[SUMMARY_WORDS];
    return kernel->summarize(bitmap, summary) > INTEGERS_COMPACT_BYTES;
}

NOT_INLINED static void review_bitmap(struct integers *set, const struct page_tree_cursor *cursor)
{
    struct integers_layout layout = integers_layout_of(cursor->page);
    uint64_t room[BITMAP_WORDS];
    const uint64_t *bitmap = integers_layout_bitmap(&layout, room);
    if (keeps_form(&layout, bitmap))
        return;
    memmove(room, bitmap, BITMAP_SIZE);
    drop_page(set, cursor);
    struct integers_builder builder;
    begin_pages(&builder, set, 0);
    integers_builder_add_bitmap(&builder, layout.base, room, layout.count);
    integers_builder_finish(&builder);
    merge_with_neighbour(set, layout.base);
}

/* `layout` has the new count, and gets the new size. */
static void flip_compact(struct integers *set, struct page_tree_cursor *cursor,
                         struct integers_layout *layout, uint64_t key, size_t offset)
{
    size_t end = SUMMARY_SIZE + layout->size;
    uint8_t bit = (uint8_t)(1 << key % 8), *data;
    if (!compact_has_byte(layout, key)) {
        layout->size++;
        data = resize(set, cursor, layout);
        memmove(data + offset + 1, data + offset, end - offset);
        data[offset] = bit;
    } else if (layout->data[offset] == bit) {
        data = data_of(page_tree_touch(&set->tree, integers_owner(set), cursor));
        memmove(data + offset, data + offset + 1, end - offset - 1);
        data[end - 1] = 0;
        layout->size--;
        data = resize(set, cursor, layout);
    } else {
        resize(set, cursor, layout)[offset] ^= bit;
        return;
    }
    bitmap_flip((void *)data, key % BITMAP_BITS / 8);
}

/* For a key of the bitmap's bucket. */
static bool change_bitmap(struct integers *set, struct page_tree_cursor *cursor, uint64_t key, bool adds)
{
    struct integers_layout layout = integers_layout_of(cursor->page);
    bool is_compact = layout.form == FORM_COMPACT;
    size_t offset = is_compact ? compact_offset(&layout, key) : key % BITMAP_BITS / 8;
    if (((!is_compact || compact_has_byte(&layout, key)) && layout.data[offset] >> key % 8 & 1) == adds)
        return false;
    layout.count += adds ? 1 : UINT32_MAX;
    if (!layout.count) {
        drop_page(set, cursor);
        return true;
    }
    if (is_compact)
        flip_compact(set, cursor, &layout, key, offset);
    else
        bitmap_flip((void *)resize(set, cursor, &layout), key);
    uint32_t since_review =
        is_compact ? layout.count % REVIEW_INTERVAL : layout.count % PLAIN_REVIEW_INTERVAL;
    if (!since_review || layout.size > INTEGERS_MOST_COMPACT_BYTES)
        review_bitmap(set, cursor);
    return true;
}

/* Finds the page that should take the key: the one with its bucket, or else the nearer runs beside it. */
static bool seek_home(const struct integers *set, uint64_t key, struct page_tree_cursor *cursor)
{
    if (!page_tree_seek(&set->tree, key, cursor))
        return false;
    struct integers_layout layout = integers_layout_of(cursor->page);
    bool is_runs = layout.form == FORM_RUNS;
    uint64_t next_key = is_runs ? page_tree_next_key(&set->tree, cursor) : 0;
    if (next_key == UINT64_MAX)
        return true;
    uint64_t high = integers_layout_high(&layout);
    if (key <= high)
        return is_runs || key >= layout.base;
    if (is_runs && key - high <= next_key - key)
        return true;
    struct page_tree_cursor next = *cursor;
    if (!page_tree_next(&set->tree, &next) || integers_layout_of(next.page).form != FORM_RUNS)
        return is_runs;
    *cursor = next;
    return true;
}

bool integers_add(struct integers *set, uint64_t key)
{
    struct page_tree_cursor cursor;
    if (!seek_home(set, key, &cursor)) {
        put_runs(set, runs_of_keys(&key, 1), 0);
        return true;
    }
    struct integers_layout layout = integers_layout_of(cursor.page);
    if (layout.form != FORM_RUNS)
        return change_bitmap(set, &cursor, key, true);
    struct packed_edit edit;
    if (!packed_plan_add(&layout, key, &edit))
        return false;
    edit_runs(set, &cursor, &layout, &edit, key);
    return true;
}

bool integers_remove(struct integers *set, uint64_t key)
{
    struct page_tree_cursor cursor;
    if (!page_tree_seek(&set->tree, key, &cursor))
        return false;
    struct integers_layout layout = integers_layout_of(cursor.page);
    if (layout.form != FORM_RUNS)
        return layout.base == bucket_first(key) && change_bitmap(set, &cursor, key, false);
    struct packed_edit edit;
    if (!packed_plan_remove(&layout, key, &edit))
        return false;
    edit_runs(set, &cursor, &layout, &edit, key);
    return true;
}
