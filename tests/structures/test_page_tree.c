#include "heap/page_tree.h"

#include "base/memory.h"
#include "base/random.h"
#include "heap/version.h"
#include "tests/support/shaped_text.h"

enum {
    MOST_PAGES = 7000 /* enough for three levels */
};

/* The page tree never reads a page, so distinct addresses stand for them. */
struct model {
    struct page_owner owner;
    struct page_tree tree;
    struct page_tree_item items[MOST_PAGES];
    size_t count;
    struct page *addresses;
    size_t made;
    struct random random;
};

enum placement {
    BY_KEY,
    AT_FRONT,
    AT_BACK,
    AFTER_A_PAGE,
    PLACEMENT_COUNT,
};

static void expect_item(const struct page_tree_cursor *cursor, struct page_tree_item item)
{
    assert_ptr_equal(cursor->page, item.page);
    assert_int_equal(cursor->key, item.key);
    assert_int_equal(cursor->count, item.count);
}

static void compare_seek(const struct model *model, uint64_t key, size_t near)
{
    while (near > 0 && model->items[near].key > key)
        near--;
    while (near + 1 < model->count && model->items[near + 1].key <= key)
        near++;
    struct page_tree_cursor cursor;
    assert_true(page_tree_seek(&model->tree, key, &cursor));
    expect_item(&cursor, model->items[near]);
    uint64_t next_key = near + 1 < model->count ? model->items[near + 1].key : UINT64_MAX;
    struct page_tree_range range = page_tree_lookup(&model->tree, key);
    assert_ptr_equal(range.page, cursor.page);
    assert_true(range.key == cursor.key && range.count == cursor.count && range.next_key == next_key);
    struct page_tree_range batch[2];
    const struct page_tree *trees[] = {&model->tree, &model->tree};
    page_tree_lookup_batch(trees, (uint64_t[]){0, key}, COUNT_OF(batch), batch);
    assert_memory_equal(&batch[1], &range, sizeof range);
    assert_int_equal(page_tree_next_key(&model->tree, &cursor), next_key);
}

static void compare(struct model *model)
{
    const struct page_tree *tree = &model->tree;
    assert_sound(page_tree_check(tree));
    assert_int_equal(tree->page_count, model->count);
    struct page_tree_cursor cursor;
    uint64_t rank = 0;
    for (size_t i = 0; i < model->count; i++) {
        assert_true((i ? page_tree_next : page_tree_first)(tree, &cursor));
        expect_item(&cursor, model->items[i]);
        struct page_tree_cursor selected;
        uint64_t within = random_below(&model->random, cursor.count);
        assert_int_equal(page_tree_select(tree, rank + within, &selected), within);
        expect_item(&selected, model->items[i]);
        if (i % (model->count / 50 + 1) == 0)
            compare_seek(model, cursor.key - 1 + random_below(&model->random, 3), i);
        rank += cursor.count;
    }
    assert_false((model->count ? page_tree_next : page_tree_first)(tree, &cursor));
    assert_int_equal(tree->total, rank);
    for (size_t i = model->count; i-- > 0;) {
        assert_true((i + 1 < model->count ? page_tree_previous : page_tree_last)(tree, &cursor));
        expect_item(&cursor, model->items[i]);
    }
    if (model->count > 0) {
        assert_false(page_tree_previous(tree, &cursor));
        compare_seek(model, 0, 0);
        compare_seek(model, UINT64_MAX, 0);
    }
}

/* Returns the page's place in the model. */
static size_t pick(struct model *model, enum placement placement, struct page_tree_cursor *cursor)
{
    uint64_t total = model->tree.total;
    uint64_t rank = placement == AT_FRONT  ? 0
                    : placement == AT_BACK ? total - 1
                                           : random_below(&model->random, total);
    page_tree_select(&model->tree, rank, cursor);
    size_t at = placement == AT_BACK ? model->count - 1 : 0;
    while (model->items[at].page != cursor->page)
        at++;
    return at;
}

static void add(struct model *model, enum placement placement)
{
    struct page_tree_item item = {random_next(&model->random) / 2 + UINT32_MAX,
                                  model->addresses + model->made++, 1 + random_below(&model->random, 9)};
    size_t at = 0;
    struct page_tree_cursor cursor;
    if (placement == BY_KEY || model->count == 0) {
        while (at < model->count && model->items[at].key <= item.key)
            at++;
        page_tree_insert(&model->tree, model->owner, item);
    } else if (placement == AT_FRONT) {
        item.key = model->items[0].key - random_below(&model->random, 3);
        page_tree_prepend(&model->tree, model->owner, item);
    } else {
        at = pick(model, placement, &cursor) + 1;
        item.key = cursor.key + (placement == AT_BACK ? random_below(&model->random, 3) : 0);
        if (placement == AT_BACK && !model->owner.heap)
            page_tree_append(&model->tree, item);
        else
            page_tree_insert_after(&model->tree, model->owner, &cursor, item);
    }
    memmove(model->items + at + 1, model->items + at, (model->count++ - at) * sizeof item);
    model->items[at] = item;
}

static void drop(struct model *model, enum placement placement)
{
    struct page_tree_cursor cursor;
    size_t at = pick(model, placement, &cursor);
    page_tree_remove(&model->tree, model->owner, &cursor);
    memmove(model->items + at, model->items + at + 1, (--model->count - at) * sizeof *model->items);
}

static void alter(struct model *model, enum placement placement)
{
    struct page_tree_cursor cursor;
    struct page_tree_item *item = &model->items[pick(model, placement, &cursor)];
    item->count = 1 + random_below(&model->random, 9);
    item->page = model->addresses + model->made++;
    page_tree_update(&model->tree, model->owner, &cursor, item->page, item->count);
    item->key -= item == model->items || item[-1].key < item->key;
    page_tree_set_key(&model->tree, model->owner, &cursor, item->key);
    expect_item(&cursor, *item);
}

static void test_matches_a_sorted_array(void **state)
{
    (void)state;
    struct model *model = memory_zeroed(1, sizeof *model);
    model->addresses = memory_zeroed(2 * MOST_PAGES, sizeof *model->addresses);
    model->random = random_seeded(test_seed());
    size_t memory = memory_used();
    for (enum placement placement = 0; placement < PLACEMENT_COUNT; placement++) {
        for (model->made = 0; model->count < MOST_PAGES;) {
            add(model, placement);
            if (model->count % 4 == 0)
                alter(model, placement);
            if (model->count < 70 || model->count % 1000 == 0)
                compare(model);
        }
        assert_int_equal(model->tree.height, 3);
        while (model->count > 0) {
            drop(model, (placement + 1) % PLACEMENT_COUNT);
            if (model->count < 70 || model->count % 1000 == 0)
                compare(model);
            if (model->count == 1)
                assert_int_equal(memory_used(), memory);
        }
    }
    memory_free(model->addresses);
    memory_free(model);
}

/* Compares and releases the version that `then` is the model of, if there is one, and takes another. */
static struct version *renew(struct version *version, struct model *then, const struct model *model)
{
    if (version) {
        compare(then);
        version_release(version, NULL);
    }
    *then = *model;
    return version_take(model->owner, slice_of(&model->tree, sizeof model->tree));
}

static void test_versions_stay_as_they_were(void **state)
{
    (void)state;
    enum {
        VERSIONS = 3,
        INTERVAL = 100
    };
    struct model *model = memory_zeroed(1 + VERSIONS, sizeof *model), *thens = model + 1;
    struct heap *heap = heap_create((struct hash_key){{1, 2}});
    model->owner = (struct page_owner){heap, heap_register(heap, model)};
    model->addresses = memory_zeroed(3 * MOST_PAGES, sizeof *model->addresses);
    model->random = random_seeded(test_seed());
    struct version *versions[VERSIONS] = {0};
    for (size_t step = 0; step < 2 * MOST_PAGES; step++) {
        (step < MOST_PAGES ? add : drop)(model,
                                         (enum placement)random_below(&model->random, PLACEMENT_COUNT));
        if (model->count > 0)
            alter(model, BY_KEY);
        size_t chosen = random_below(&model->random, VERSIONS);
        if (model->count < 10 || step % INTERVAL == 0)
            versions[chosen] = renew(versions[chosen], &thens[chosen], model);
    }
    for (size_t i = 0; i < VERSIONS; i++)
        version_release(renew(versions[i], &thens[i], model), NULL);
    assert_int_equal(heap_viewed_size(heap), 0);
    heap_destroy(heap);
    memory_free(model->addresses);
    memory_free(model);
}

static void test_memory_follows_the_pages_under_skew(void **state)
{
    (void)state;
    struct page page;
    struct page_tree tree = {0};
    size_t memory = memory_used();
    for (uint64_t i = 0; i < MOST_PAGES; i++)
        page_tree_insert(&tree, NO_OWNER, (struct page_tree_item){i < 64 ? (uint64_t)1 << i : i, &page, 1});
    assert_sound(page_tree_check(&tree));
    assert_true(memory_used() - memory < MOST_PAGES * 64);
    page_tree_clear(&tree, NULL);
    assert_int_equal(memory_used(), memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_matches_a_sorted_array),
        cmocka_unit_test(test_versions_stay_as_they_were),
        cmocka_unit_test(test_memory_follows_the_pages_under_skew),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
