/* The pages of a large set of keys: their bytes, and their behaviour in every form against a model. */
#include "structures/integers/integers.h"

#include "base/memory.h"
#include "tests/support/key_shapes.h"
#include "tests/support/value_rig.h"

static struct heap *new_heap(void)
{
    return heap_create((struct hash_key){{0}});
}

static struct page *page_of_runs(struct heap *heap, uint32_t owner, struct runs runs)
{
    struct integers_layout shape = packed_shape(runs, SIZE_MAX);
    return integers_runs_create((struct page_maker){.owner = {heap, owner}}, &shape, runs);
}

static struct page *golden_array(struct heap *heap, uint32_t owner)
{
    uint64_t keys[] = {integers_key(5), integers_key(261), integers_key(70000)};
    return page_of_runs(heap, owner, runs_of_keys(keys, COUNT_OF(keys)));
}

static struct page *golden_runs(struct heap *heap)
{
    uint64_t firsts[] = {integers_key(5), integers_key(261)},
             lasts[] = {integers_key(104), integers_key(263)};
    return page_of_runs(heap, 1, (struct runs){firsts, lasts, 2});
}

/* Bit 9, and so many more that lie 3 apart. */
static struct page *golden_bitmap(struct heap *heap, uint32_t owner, uint64_t base, size_t count)
{
    uint64_t bitmap[BITMAP_WORDS] = {0};
    for (size_t i = 0; i < count; i++)
        bitmap_flip(bitmap, 9 + 3 * i);
    return integers_bitmap_create((struct page_maker){.owner = {heap, owner}}, base, bitmap, count, true);
}

static void test_golden_pages(void **state)
{
    (void)state;
    struct heap *heap = new_heap();
    struct page *page = golden_array(heap, 1);
    assert_slices_equal(slice_of(page->bytes, page->size), SLICE("\5\0\0\0\0\0\0\x80\3\0\0\0\3\0\x11\0"
                                                                 "\0\0\0\2\xac\x45\4\0"));
    page = golden_runs(heap);
    assert_slices_equal(slice_of(page->bytes, page->size), SLICE("\5\0\0\0\0\0\0\x80\x67\0\0\0\2\0\x10\7"
                                                                 "\x63\0\2\x80\0\0\0\0"));
    page = golden_bitmap(heap, 1, integers_key(16384), 5000);
    assert_int_equal(page->size, 2064);
    assert_slices_equal(slice_of(page->bytes, 19), SLICE("\0\x40\0\0\0\0\0\x80\x88\x13\0\0\0\0\0\0"
                                                         "\0\x92\x24"));
    page = golden_bitmap(heap, 1, integers_key(16384), 5);
    assert_int_equal(page->size, 288);
    assert_slices_equal(slice_of(page->bytes, 18), SLICE("\0\x40\0\0\0\0\0\x80\5\0\0\0\2\0\0\0"
                                                         "\6\0"));
    assert_slices_equal(slice_of(page->bytes + 272, 16), SLICE("\x92\x24\0\0\0\0\0\0\0\0\0\0\0\0\0\0"));
    heap_destroy(heap);
}

static void assert_refused_with(struct page *page, size_t offset, uint8_t byte)
{
    assert_true(integers_page_valid(page));
    uint8_t original = page->bytes[offset];
    page->bytes[offset] = byte;
    assert_false(integers_page_valid(page));
    page->bytes[offset] = original;
}

static void test_malformed_pages_are_refused(void **state)
{
    (void)state;
    struct heap *heap = new_heap();
    struct page *array = golden_array(heap, 1);
    assert_refused_with(array, 8, 4);  /* count */
    assert_refused_with(array, 12, 4); /* size */
    assert_refused_with(array, 14, 0); /* width */
    assert_refused_with(array, 14, 65);
    assert_refused_with(array, 15, 17); /* no bits for an offset */
    assert_refused_with(array, 19, 0);  /* order */
    assert_refused_with(array, 22, 12); /* padding */
    assert_refused_with(array, 23, 1);
    assert_refused_with(page_of_runs(heap, 1, runs_of_keys((uint64_t[]){UINT64_MAX}, 1)), 16,
                        1); /* past the range */
    struct page *runs = golden_runs(heap);
    assert_refused_with(runs, 16, 0x62); /* a length that is not counted */
    assert_refused_with(runs, 19, 1);    /* overlap */
    store_u16(runs->bytes, 0xf0);
    assert_refused_with(runs, 1, 0x3f); /* across a bucket's end */
    struct page *bitmap = golden_bitmap(heap, 1, 0, 5000);
    assert_refused_with(bitmap, 0, 1);  /* base */
    assert_refused_with(bitmap, 16, 1); /* a bit that is not counted */
    struct page *compact = golden_bitmap(heap, 1, 0, 5);
    assert_refused_with(compact, 16, 7);     /* a byte that is not there */
    assert_refused_with(compact, 272, 0x93); /* a bit that is not counted */
    assert_refused_with(compact, 274, 1);    /* padding */
    heap_destroy(heap);
}

static void test_overlapping_pages_are_not_adopted(void **state)
{
    (void)state;
    for (unsigned overlaps = 0; overlaps < 2; overlaps++) {
        struct heap *heap = new_heap();
        uint32_t owner = heap_register(heap, heap);
        golden_array(heap, owner);
        golden_bitmap(heap, owner, integers_key(overlaps ? BITMAP_BITS : -BITMAP_BITS), 700);
        struct chunk_store store = {0};
        struct integers set = integers_empty(heap_round_trip(&store, heap), owner);
        assert_true(heap_claim(set.heap, owner, &set));
        assert_int_equal(integers_adopt(&set), !overlaps);
        assert_int_equal(integers_count(&set), overlaps ? 0 : 703);
        page_tree_clear(&set.tree, NULL);
        heap_destroy(set.heap);
        heap_destroy(heap);
        chunk_store_free(&store);
    }
}

/* Dense, sparse and 64-bit steps, above a bitmap and down to the lowest key there is. */
static void test_falling_keys_rebuild_few_pages(void **state)
{
    (void)state;
    enum {
        COUNT = 20000
    };
    static const uint64_t steps[] = {1, 37, 70001, UINT64_C(1) << 48};
    for (size_t i = 0; i < 2 * COUNT_OF(steps); i++) {
        struct heap *heap = new_heap();
        struct integers set = integers_empty(heap, heap_register(heap, heap));
        uint64_t step = steps[i / 2], lowest = i % 2 ? BITMAP_BITS : 0;
        for (uint64_t key = 0; key < lowest; key++)
            integers_add(&set, key);
        uint64_t allocated_before = heap->allocated_size;
        for (uint64_t n = COUNT; n-- > 0;)
            assert_true(integers_add(&set, lowest + n * step));
        assert_in_range((heap->allocated_size - allocated_before) / COUNT, 0, 64);
        assert_null(integers_check(&set));
        for (uint64_t n = 0; n < COUNT; n++)
            assert_int_equal(integers_at(&set, lowest + n), lowest + n * step);
        page_tree_clear(&set.tree, NULL);
        heap_destroy(heap);
    }
}

/* No page can take both the long run and one of the far keys, which must not get a page each for that. */
static void test_keys_that_fall_towards_a_full_page_share_pages(void **state)
{
    (void)state;
    struct heap *heap = new_heap();
    struct integers set = integers_empty(heap, heap_register(heap, heap));
    for (uint64_t key = 0; key < INTEGERS_PAGE_COUNT; key++)
        integers_add(&set, key);
    for (uint64_t n = 5000; n > 0; n--)
        integers_add(&set, n << 50);
    assert_null(integers_check(&set));
    assert_in_range(set.tree.page_count, 1, 60);
    page_tree_clear(&set.tree, NULL);
    heap_destroy(heap);
}

enum {
    BUCKETS = 8,
    NUMBERS = BUCKETS * BITMAP_BITS,
};

/* The key of a number is `base + number * step`. */
struct model {
    struct integers set;
    uint64_t base, step;
    uint64_t words[BUCKETS * BITMAP_WORDS];
    uint64_t keys[NUMBERS]; /* as of the last comparison */
    size_t count;
    bool met_forms[FORM_COMPACT + 1], met_lengths;
};

static void note_scanned(void *context, uint64_t key)
{
    struct model *model = context;
    if (!model->count || key != model->keys[--model->count])
        FAIL("a scan met a wrong key");
}

static void assert_scans(struct model *model, const struct integers *set, struct random *random)
{
    size_t count = model->count;
    struct integers_scan scan = {1, 1 + random_below(random, 500), note_scanned, model, random_next(random)};
    for (uint64_t cursor = integers_scan_start(); cursor;)
        cursor = integers_scan(set, cursor, &scan);
    assert_int_equal(model->count, 0);
    model->count = count;
}

static void assert_takes(const struct model *model, const struct integers *set, struct random *random)
{
    struct integers_iterator iterator;
    integers_iterate(set, 0, &iterator);
    for (size_t done = 0, count; done < model->count; done += count) {
        uint64_t keys[100];
        size_t most = 1 + random_below(random, COUNT_OF(keys));
        count = integers_take(&iterator, keys, most);
        if (count != MIN(most, model->count - done) ||
            memcmp(keys, model->keys + done, count * sizeof *keys) != 0)
            FAIL("the keys from rank %zu on differ", done);
    }
    assert_true(integers_ended(&iterator));
}

static void assert_matches(struct model *model, const struct integers *set, struct random *random)
{
    assert_null(integers_check(set));
    struct integers_iterator iterator;
    integers_iterate(set, 0, &iterator);
    model->count = 0;
    for (uint64_t number = 0, key; number < NUMBERS; number++) {
        if (!key_shapes_has(model->words, number))
            continue;
        model->met_forms[iterator.reader.layout.form] = true;
        model->met_lengths |= iterator.reader.layout.length_width > 0;
        if (!integers_next(&iterator, &key) || key != model->base + number * model->step)
            FAIL("number %zu is missing", (size_t)number);
        model->keys[model->count++] = key;
    }
    assert_true(integers_ended(&iterator));
    assert_int_equal(integers_count(set), model->count);
    for (unsigned i = 0; i < 300 && model->count; i++) {
        uint64_t rank = random_below(random, model->count), number = random_below(random, NUMBERS);
        assert_int_equal(integers_at(set, rank), model->keys[rank]);
        assert_true(integers_contains(set, model->keys[rank]));
        assert_int_equal(integers_contains(set, model->base + number * model->step),
                         key_shapes_has(model->words, number));
        integers_iterate(set, rank ? model->keys[rank - 1] + 1 : 0, &iterator);
        assert_int_equal(iterator.key, model->keys[rank]);
    }
    assert_takes(model, set, random);
    assert_scans(model, set, random);
}

/* Adds and removes what it takes, in rising, falling or scattered order. */
static void change_to(struct model *model, const uint64_t *words, struct random *random)
{
    uint64_t strides[] = {1, NUMBERS - 1, random_next(random) | 1}, stride = strides[random_below(random, 3)];
    for (uint64_t i = 0; i < NUMBERS; i++) {
        uint64_t number = i * stride % NUMBERS, key = model->base + number * model->step;
        bool adds = key_shapes_has(words, number), changes = adds != key_shapes_has(model->words, number);
        if ((changes || i % 64 == 0) && (adds ? integers_add : integers_remove)(&model->set, key) != changes)
            FAIL("a change of number %zu gave the wrong answer", (size_t)number);
    }
    memcpy(model->words, words, sizeof model->words);
}

/* From single keys, and from the pages themselves. */
static void assert_builds(struct model *model, struct random *random)
{
    for (unsigned copies = 0; copies < 2; copies++) {
        struct integers set = integers_empty(model->set.heap, model->set.owner);
        struct integers_builder builder;
        integers_build(&builder, &set, NULL);
        struct page_tree_cursor at;
        for (bool more = copies && page_tree_first(&model->set.tree, &at); more;
             more = page_tree_next(&model->set.tree, &at))
            integers_builder_add_page(&builder, at.page);
        integers_builder_add_runs(&builder, runs_of_keys(model->keys, copies ? 0 : model->count));
        integers_builder_finish(&builder);
        assert_matches(model, &set, random);
        page_tree_destroy(&set.tree, integers_owner(&set), NULL);
    }
}

static void assert_marks(const struct model *model)
{
    uint64_t words[BUCKETS * BITMAP_WORDS] = {0}, end = model->base + INTEGERS_MARK_ALIGNMENT;
    for (uint64_t from = model->base; from < end;)
        from = integers_mark(&model->set, from, model->base, end, words);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        assert_int_equal(words[i], i < INTEGERS_MARK_ALIGNMENT / 64 ? model->words[i] : 0);
}

static void test_matches_a_model_in_every_form(void **state)
{
    (void)state;
    static const uint64_t places[][2] = {
        {0, 1},       {-(uint64_t)NUMBERS, 1},  {(uint64_t)INT64_MAX + 1 - NUMBERS / 2, 1}, {12345, 3},
        {7, 1000003}, {0, UINT64_MAX / NUMBERS}};
    struct random random = random_seeded(test_seed());
    struct model *model = memory_zeroed(1, sizeof *model);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct heap *heap = new_heap();
        model->set = integers_empty(heap, heap_register(heap, heap));
        model->base = places[i][0];
        model->step = places[i][1];
        int64_t rounds = test_setting("VENN_ROUNDS", 20) / (model->step == 1 ? 1 : 4);
        for (int64_t round = rounds; round >= 0; round--) {
            uint64_t words[COUNT_OF(model->words)];
            key_shapes_fill(words, BUCKETS, round ? 1 + (uint64_t)round % 2 : UINT64_MAX, &random);
            change_to(model, words, &random);
            assert_matches(model, &model->set, &random);
            assert_builds(model, &random);
            if (model->step == 1)
                assert_marks(model);
        }
        assert_int_equal(heap_page_count(heap), 0);
        heap_destroy(heap);
    }
    assert_true(model->met_forms[FORM_BITMAP] && model->met_forms[FORM_COMPACT] && model->met_lengths);
    memory_free(model);
}

/* Runs of `length` keys, one in each `period`, added in rising and in scattered order. */
static void test_each_shape_takes_the_form_that_suits_it(void **state)
{
    (void)state;
    static const struct {
        uint64_t length, period, most_bytes;
    } shapes[] = {{1, 1, 1200},   {1000, 3000, 1400}, {6, 400, 6000},
                  {1, 300, 5000}, {1, 16, 47000},     {1, 2, 70000}};
    const uint64_t numbers = 32 * BITMAP_BITS;
    for (size_t i = 0; i < 2 * COUNT_OF(shapes); i++) {
        struct heap *heap = new_heap();
        struct integers set = integers_empty(heap, heap_register(heap, heap));
        for (uint64_t n = 0; n < numbers; n++) {
            uint64_t key = n * (i % 2 ? 324031 : 1) % numbers;
            if (key % shapes[i / 2].period < shapes[i / 2].length)
                integers_add(&set, key);
        }
        assert_in_range(page_tree_footprint(&set.tree), 1, shapes[i / 2].most_bytes * (i % 2 ? 3 : 2) / 2);
        page_tree_clear(&set.tree, NULL);
        heap_destroy(heap);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_golden_pages),
        cmocka_unit_test(test_malformed_pages_are_refused),
        cmocka_unit_test(test_overlapping_pages_are_not_adopted),
        cmocka_unit_test(test_falling_keys_rebuild_few_pages),
        cmocka_unit_test(test_keys_that_fall_towards_a_full_page_share_pages),
        cmocka_unit_test(test_matches_a_model_in_every_form),
        cmocka_unit_test(test_each_shape_takes_the_form_that_suits_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
