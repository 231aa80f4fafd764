#include "structures/integers/integers.h"

#include "base/prefetch.h"
#include "base/require.h"

#include <limits.h>
#include <stdlib.h>

enum {
    /* How many members an array gains between looks at whether a bucket has become dense. */
    DENSITY_INTERVAL = 16,
    /* An array this small joins a neighbour, if the two together are no more than the second. */
    MERGE_BELOW = 64,
    MERGED_COUNT = INTEGERS_ARRAY_SIZE / sizeof(uint64_t) * 3 / 4,
};

static struct integers_header *header_of(struct page *page)
{
    return (void *)page->bytes;
}

struct placing {
    bool at_end;           /* of a set that is being filled; otherwise by key */
    struct buffer *images; /* if so, the set stays as it is */
};

#define BY_KEY ((struct placing){0})
#define AT_END ((struct placing){.at_end = true})

static struct page_maker maker_of(const struct integers *set, struct placing place)
{
    return (struct page_maker){integers_owner(set), place.images};
}

static void place_page(struct integers *set, struct page *page, struct placing place)
{
    struct page_tree_item item = {header_of(page)->base, page, header_of(page)->count};
    if (place.images)
        return;
    if (place.at_end)
        page_tree_append(&set->tree, item);
    else
        page_tree_insert(&set->tree, integers_owner(set), item);
}

/* Stores ascending keys, of a range that no page covers, in as many arrays as they need. */
static void put_keys(struct integers *set, const uint64_t *keys, size_t count, struct placing place)
{
    if (!count)
        return;
    if (integers_array_fits(count, integers_width_for(keys[count - 1] - keys[0]))) {
        place_page(set, integers_array_create(maker_of(set, place), keys, count), place);
        return;
    }
    put_keys(set, keys, count / 2, place);
    put_keys(set, keys + count / 2, count - count / 2, place);
}

static void drop_page(struct integers *set, const struct page_tree_cursor *cursor)
{
    struct page *page = cursor->page;
    page_tree_remove(&set->tree, integers_owner(set), cursor);
    page_destroy(set->heap, page);
}

/* Removes the cursor's page, and returns how many keys it wrote. */
static size_t take_keys(struct integers *set, const struct page_tree_cursor *cursor, uint64_t *keys)
{
    struct integers_layout layout = integers_layout_of(cursor->page);
    if (layout.width)
        integers_layout_unpack(&layout, 0, layout.count, keys);
    else
        kernel_fastest()->extract(integers_layout_bitmap(&layout), layout.base, keys);
    drop_page(set, cursor);
    return layout.count;
}

static bool layout_find(const struct integers_layout *layout, uint64_t key, size_t *index)
{
    if (!layout->width)
        return bucket_first(key) == layout->base && bitmap_test(integers_layout_bitmap(layout), key);
    *index = integers_layout_search(layout, 0, key);
    return *index < layout->count && integers_layout_key(layout, *index) == key;
}

bool integers_contains(const struct integers *set, uint64_t key)
{
    const struct page *page = page_tree_lookup(&set->tree, key).page;
    if (!page)
        return false;
    struct integers_layout layout = integers_layout_of(page);
    size_t index;
    return layout_find(&layout, key, &index);
}

/* The page tree alone tells the forms apart, nearly always, so nothing here waits for the page. */
void integers_prefetch(const struct integers *set, uint64_t key)
{
    struct page_tree_range range = page_tree_lookup(&set->tree, key);
    if (!range.page)
        return;
    uintptr_t data = (uintptr_t)range.page->bytes + sizeof(struct integers_header);
    prefetch_line(range.page);
    if (range.key == bucket_first(key) && range.count >= INTEGERS_SPARSE) {
        prefetch_line(range.page->bytes + sizeof(struct integers_header) + key % BITMAP_BITS / 8);
        return;
    }
    size_t size = MIN(range.count * integers_width_for(range.next_key - range.key), INTEGERS_ARRAY_SIZE);
    for (size_t offset = 0; offset < size; offset += CACHE_LINE)
        prefetch_line((const void *)(data + offset)); /* NOLINT(performance-no-int-to-ptr) */
}

uint64_t integers_at(const struct integers *set, uint64_t rank)
{
    struct page_tree_cursor cursor;
    size_t index = page_tree_select(&set->tree, rank, &cursor);
    struct integers_layout layout = integers_layout_of(cursor.page);
    if (layout.width)
        return integers_layout_key(&layout, index);
    return layout.base + kernel_fastest()->select(integers_layout_bitmap(&layout), index);
}

static void recount(struct integers *set, struct page_tree_cursor *cursor, struct page *page, size_t count)
{
    header_of(page)->count = (uint16_t)count;
    page_tree_update(&set->tree, integers_owner(set), cursor, page, count);
}

static void flip_bit(struct integers *set, struct page_tree_cursor *cursor, uint64_t key, size_t count)
{
    page_tree_touch(&set->tree, integers_owner(set), cursor);
    bitmap_flip((void *)(header_of(cursor->page) + 1), key);
    recount(set, cursor, cursor->page, count);
}

/* Finds the last page that reaches into the key's bucket. */
static bool seek_overlap(const struct integers *set, uint64_t key, struct page_tree_cursor *cursor)
{
    if (!page_tree_seek(&set->tree, bucket_last(key), cursor) || cursor->key > bucket_last(key))
        return false;
    struct integers_layout layout = integers_layout_of(cursor->page);
    return integers_layout_last(&layout) >= bucket_first(key);
}

/* For a bucket that lies in arrays. */
static size_t count_bucket(const struct integers *set, uint64_t key)
{
    size_t count = 0;
    struct page_tree_cursor cursor;
    for (bool more = seek_overlap(set, key, &cursor); more;) {
        struct integers_layout layout = integers_layout_of(cursor.page);
        if (!layout.width)
            break;
        size_t from = integers_layout_search(&layout, 0, bucket_first(key));
        count += integers_layout_search_above(&layout, from, bucket_last(key)) - from;
        more = from == 0 && page_tree_previous(&set->tree, &cursor);
    }
    return count;
}

/* Moves the key's bucket out of the arrays that hold it. */
static void make_bitmap(struct integers *set, uint64_t key)
{
    uint64_t bitmap[BITMAP_WORDS] = {0};
    size_t total = 0;
    for (struct page_tree_cursor cursor; seek_overlap(set, key, &cursor);) {
        uint64_t keys[INTEGERS_ARRAY_COUNT];
        struct integers_layout layout = integers_layout_of_keys(keys, take_keys(set, &cursor, keys));
        size_t from = integers_layout_search(&layout, 0, bucket_first(key));
        size_t to = integers_layout_search_above(&layout, from, bucket_last(key));
        for (size_t i = from; i < to; i++)
            bitmap_flip(bitmap, keys[i]);
        total += to - from;
        put_keys(set, keys, from, BY_KEY);
        put_keys(set, keys + to, layout.count - to, BY_KEY);
    }
    place_page(set, integers_bitmap_create(maker_of(set, BY_KEY), bucket_first(key), bitmap, total), BY_KEY);
}

/* For an array that was just made anew, with a lower first key. Lowers its base as far as its width and the
 * page before it allow, so that falling keys do not rebuild it one by one. */
static void leave_room_below(struct integers *set, uint64_t key)
{
    struct page_tree_cursor cursor, before;
    REQUIRE(page_tree_seek(&set->tree, key, &cursor));
    before = cursor;
    uint64_t lowest = 0;
    if (page_tree_previous(&set->tree, &before)) {
        struct integers_layout previous = integers_layout_of(before.page);
        lowest = integers_layout_last(&previous) + 1;
    }
    struct page *page = cursor.page;
    struct integers_layout layout = integers_layout_of(page);
    uint64_t largest_offset = UINT64_MAX >> CHAR_BIT * (sizeof(uint64_t) - layout.width);
    uint64_t room = MIN(key - lowest, (largest_offset - (integers_layout_last(&layout) - key)) / 2);
    uint8_t *at = (uint8_t *)(header_of(page) + 1);
    for (size_t i = 0; i < layout.count; i++, at += layout.width) {
        uint64_t offset = integers_layout_key(&layout, i) - key + room;
        memcpy(at, &offset, layout.width);
    }
    page_tree_remove(&set->tree, integers_owner(set), &cursor);
    header_of(page)->base -= room;
    place_page(set, page, BY_KEY);
}

static void insert_into_array(struct integers *set, struct page_tree_cursor *cursor, size_t index,
                              uint64_t key)
{
    struct integers_layout layout = integers_layout_of(cursor->page);
    uint64_t offset = key - layout.base;
    if (key < layout.base || integers_width_for(offset) > layout.width ||
        !integers_array_fits(layout.count + 1, layout.width)) {
        uint64_t keys[INTEGERS_ARRAY_COUNT + 1];
        take_keys(set, cursor, keys);
        memmove(keys + index + 1, keys + index, (layout.count - index) * sizeof *keys);
        keys[index] = key;
        put_keys(set, keys, layout.count + 1, BY_KEY);
        if (index == 0)
            leave_room_below(set, key);
    } else {
        struct page *page = page_resize(set->heap, cursor->page, cursor->page->size + layout.width);
        uint8_t *at = (uint8_t *)(header_of(page) + 1) + index * layout.width;
        memmove(at + layout.width, at, (layout.count - index) * layout.width);
        memcpy(at, &offset, layout.width);
        recount(set, cursor, page, layout.count + 1);
    }
    if (layout.count % DENSITY_INTERVAL == 0 && count_bucket(set, key) >= INTEGERS_DENSE)
        make_bitmap(set, key);
}

/* Finds the page that should take the key: its bucket's bitmap, or an array beside it. */
static bool seek_home(const struct integers *set, uint64_t key, struct page_tree_cursor *cursor)
{
    if (!page_tree_seek(&set->tree, key, cursor))
        return false;
    if (header_of(cursor->page)->width || cursor->key == bucket_first(key))
        return true;
    return cursor->key < key && page_tree_next(&set->tree, cursor) && header_of(cursor->page)->width;
}

bool integers_add(struct integers *set, uint64_t key)
{
    struct page_tree_cursor cursor;
    if (!seek_home(set, key, &cursor)) {
        put_keys(set, &key, 1, BY_KEY);
        return true;
    }
    struct integers_layout layout = integers_layout_of(cursor.page);
    size_t index = 0;
    if (layout_find(&layout, key, &index))
        return false;
    if (layout.width)
        insert_into_array(set, &cursor, index, key);
    else
        flip_bit(set, &cursor, key, layout.count + 1);
    return true;
}

/* Joins the cursor's page and the next, if they are small enough. No bitmap is. */
static bool merge_with_next(struct integers *set, const struct page_tree_cursor *cursor)
{
    struct page_tree_cursor next = *cursor;
    if (!page_tree_next(&set->tree, &next) || cursor->count + next.count > MERGED_COUNT)
        return false;
    uint64_t keys[MERGED_COUNT];
    size_t count = take_keys(set, cursor, keys);
    REQUIRE(page_tree_seek(&set->tree, next.key, &next));
    count += take_keys(set, &next, keys + count);
    put_keys(set, keys, count, BY_KEY);
    return true;
}

static void remove_from_array(struct integers *set, struct page_tree_cursor *cursor, size_t index)
{
    struct integers_layout layout = integers_layout_of(cursor->page);
    if (layout.count == 1) {
        drop_page(set, cursor);
        return;
    }
    page_tree_touch(&set->tree, integers_owner(set), cursor);
    uint8_t *at = (uint8_t *)(header_of(cursor->page) + 1) + index * layout.width;
    memmove(at, at + layout.width, (layout.count - index - 1) * layout.width);
    recount(set, cursor, page_resize(set->heap, cursor->page, cursor->page->size - layout.width),
            layout.count - 1);
    if (layout.count <= MERGE_BELOW && !merge_with_next(set, cursor) &&
        page_tree_previous(&set->tree, cursor))
        merge_with_next(set, cursor);
}

bool integers_remove(struct integers *set, uint64_t key)
{
    struct page_tree_cursor cursor;
    if (!page_tree_seek(&set->tree, key, &cursor))
        return false;
    struct integers_layout layout = integers_layout_of(cursor.page);
    size_t index = 0;
    if (!layout_find(&layout, key, &index))
        return false;
    if (layout.width) {
        remove_from_array(set, &cursor, index);
        return true;
    }
    flip_bit(set, &cursor, key, layout.count - 1);
    if (layout.count == INTEGERS_SPARSE) {
        uint64_t keys[INTEGERS_SPARSE];
        put_keys(set, keys, take_keys(set, &cursor, keys), BY_KEY);
    }
    return true;
}

void integers_build(struct integers_builder *builder, struct integers *set, struct buffer *images)
{
    builder->set = set;
    builder->images = images;
    builder->count = 0;
}

static struct placing placing_of(const struct integers_builder *builder)
{
    return (struct placing){true, builder->images};
}

void integers_append_image(struct integers *set, const struct page *image)
{
    place_page(set, page_from_image(integers_owner(set), image), AT_END);
}

void integers_builder_finish(struct integers_builder *builder)
{
    put_keys(builder->set, builder->waiting, builder->count, placing_of(builder));
    builder->count = 0;
}

/* Leaves fewer keys waiting than fill an array. */
static void put_full_arrays(struct integers_builder *builder)
{
    size_t left = builder->count % INTEGERS_ARRAY_COUNT;
    size_t full = builder->count - left;
    if (!full)
        return;
    put_keys(builder->set, builder->waiting, full, placing_of(builder));
    memcpy(builder->waiting, builder->waiting + full, left * sizeof *builder->waiting);
    builder->count = left;
}

void integers_builder_add_bitmap(struct integers_builder *builder, uint64_t base, const uint64_t *bitmap,
                                 size_t count)
{
    struct integers *set = builder->set;
    if (count >= INTEGERS_DENSE) {
        integers_builder_finish(builder);
        struct placing place = placing_of(builder);
        place_page(set, integers_bitmap_create(maker_of(set, place), base, bitmap, count), place);
        return;
    }
    kernel_fastest()->extract(bitmap, base, builder->waiting + builder->count);
    builder->count += count;
    put_full_arrays(builder);
}

void integers_builder_add(struct integers_builder *builder, const uint64_t *keys, size_t count)
{
    struct integers_layout layout = integers_layout_of_keys(keys, count);
    for (size_t from = 0, to; from < count; from = to) {
        /* Whole buckets, up to the one that the key so far ahead lies in. */
        size_t ahead = from + INTEGERS_DENSE - 1;
        to = ahead < count ? integers_layout_search(&layout, from, bucket_first(keys[ahead])) : count;
        if (to > from) {
            memcpy(builder->waiting + builder->count, keys + from, (to - from) * sizeof *keys);
            builder->count += to - from;
            put_full_arrays(builder);
            continue;
        }
        to = integers_layout_search_above(&layout, ahead, bucket_last(keys[from]));
        uint64_t bitmap[BITMAP_WORDS];
        bitmap_fill(bitmap, keys + from, to - from);
        integers_builder_add_bitmap(builder, bucket_first(keys[from]), bitmap, to - from);
    }
}

static bool precedes(const struct page *page, const struct page *next)
{
    struct integers_layout layout = integers_layout_of(page);
    return integers_layout_last(&layout) < integers_layout_of(next).base;
}

static int compare_bases(const void *left, const void *right)
{
    uint64_t a = header_of(*(struct page *const *)left)->base;
    uint64_t b = header_of(*(struct page *const *)right)->base;
    return (a > b) - (a < b);
}

bool integers_adopt(struct integers *set)
{
    struct page_list list = heap_adopt(set->heap, set->owner, PAGE_INTEGERS);
    if (list.count)
        qsort(list.pages, list.count, sizeof *list.pages, compare_bases);
    for (size_t i = 1; i < list.count; i++)
        if (!precedes(list.pages[i - 1], list.pages[i]))
            return false;
    for (size_t i = 0; i < list.count; i++)
        place_page(set, list.pages[i], AT_END);
    return true;
}

const char *integers_check(const struct integers *set)
{
    const struct page *previous = NULL;
    struct page_tree_cursor cursor;
    for (bool more = page_tree_first(&set->tree, &cursor); more; more = page_tree_next(&set->tree, &cursor)) {
        struct page *page = cursor.page;
        if (page->kind != PAGE_INTEGERS || page->owner != set->owner || !integers_page_valid(page))
            return "a page of integers is malformed";
        if (cursor.key != header_of(page)->base || cursor.count != header_of(page)->count)
            return "the page tree disagrees with a page of integers";
        if (previous && !precedes(previous, page))
            return "pages of integers overlap";
        previous = page;
    }
    return page_tree_check(&set->tree);
}
