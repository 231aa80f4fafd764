/* The stored form of a set's integers. Their behaviour is tested through sets. */
#include "structures/integers/integers.h"

#include "tests/support/value_rig.h"

static const uint64_t golden_keys[] = {0x8000000000000005, 0x8000000000000105, 0x8000000000011170};

static struct heap *new_heap(void)
{
    return heap_create((struct hash_key){{0}});
}

static struct page *golden_bitmap(struct heap *heap, uint32_t owner, uint64_t base)
{
    uint64_t bitmap[BITMAP_WORDS] = {0};
    for (uint64_t bit = 9; bit < 9 + 700; bit++)
        bitmap_flip(bitmap, bit);
    return integers_bitmap_create((struct page_maker){.owner = {heap, owner}}, base, bitmap, 700);
}

static void test_golden_pages(void **state)
{
    (void)state;
    struct heap *heap = new_heap();
    struct page *page =
        integers_array_create((struct page_maker){.owner = {heap, 1}}, golden_keys, COUNT_OF(golden_keys));
    assert_slices_equal(slice_of(page->bytes, page->size), SLICE("\5\0\0\0\0\0\0\x80\3\0\3\0\0\0\0\0"
                                                                 "\0\0\0"
                                                                 "\0\1\0"
                                                                 "\x6b\x11\1"));
    page = golden_bitmap(heap, 1, integers_key(16384));
    assert_int_equal(page->size, 2064);
    assert_slices_equal(slice_of(page->bytes, 19), SLICE("\0\x40\0\0\0\0\0\x80\xbc\2\0\0\0\0\0\0"
                                                         "\0\xfe\xff"));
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
    struct page *array =
        integers_array_create((struct page_maker){.owner = {heap, 1}}, golden_keys, COUNT_OF(golden_keys));
    assert_refused_with(array, 8, 4);  /* count */
    assert_refused_with(array, 10, 0); /* width */
    assert_refused_with(array, 10, 9);
    assert_refused_with(array, 21, 2); /* order */
    struct page *top =
        integers_array_create((struct page_maker){.owner = {heap, 1}}, (uint64_t[]){UINT64_MAX}, 1);
    assert_refused_with(top, 16, 1); /* a key past the range */
    struct page *bitmap = golden_bitmap(heap, 1, 0);
    assert_refused_with(bitmap, 0, 1);  /* base */
    assert_refused_with(bitmap, 16, 1); /* a bit that is not counted */
    heap_destroy(heap);
}

static void test_overlapping_pages_are_not_adopted(void **state)
{
    (void)state;
    for (unsigned overlaps = 0; overlaps < 2; overlaps++) {
        struct heap *heap = new_heap();
        uint32_t owner = heap_register(heap, heap);
        integers_array_create((struct page_maker){.owner = {heap, owner}}, golden_keys,
                              COUNT_OF(golden_keys));
        golden_bitmap(heap, owner, integers_key(overlaps ? BITMAP_BITS : -BITMAP_BITS));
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_golden_pages),
        cmocka_unit_test(test_malformed_pages_are_refused),
        cmocka_unit_test(test_overlapping_pages_are_not_adopted),
        cmocka_unit_test(test_falling_keys_rebuild_few_pages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
