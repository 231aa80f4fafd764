#include "structures/integers/intset.h"

#include "base/memory.h"
#include "base/random.h"
#include "tests/support/shaped_text.h"
#include "tests/support/test.h"

enum {
    MOST = 300
};

static bool change(struct buffer *bytes, uint64_t key, bool adds)
{
    struct integers_layout layout = intset_layout(buffer_slice(bytes));
    struct packed_edit edit;
    if (!(adds ? packed_plan_add : packed_plan_remove)(&layout, key, &edit))
        return false;
    intset_apply(bytes, &edit);
    return true;
}

static void test_golden_bytes(void **state)
{
    (void)state;
    struct buffer bytes = {0};
    change(&bytes, integers_key(-2), true);
    change(&bytes, integers_key(5), true);
    assert_slices_equal(buffer_slice(&bytes), SLICE("\2\4\0"
                                                    "\xfe\xff\xff\xff"
                                                    "\x38"));
    bytes.size = 0;
    change(&bytes, integers_key(1000), true);
    for (int64_t integer = 2000; integer < 2007; integer++)
        change(&bytes, integers_key(integer), true);
    assert_slices_equal(buffer_slice(&bytes), SLICE("\xcc\4\0"
                                                    "\x08\0"
                                                    "\xe8\3"
                                                    "\0\xc0\xe8\3"));
    buffer_free(&bytes);
}

static void test_malformed_bytes_are_refused(void **state)
{
    (void)state;
    assert_true(intset_valid(SLICE("")));
    assert_true(intset_valid(SLICE("\2\4\0\xfe\xff\xff\xff\x38")));
    struct integers_layout single = intset_layout(SLICE("\xd4\xfe"));
    assert_int_equal(packed_run(&single, 0).first, integers_key(-300));
    assert_false(
        intset_valid(SLICE("\2\4\0\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x38"))); /* a base of 9 bytes */
    assert_false(intset_valid(SLICE("\2\4\0\xfe\xff\xff\xff\x07")));            /* order */
    assert_false(intset_valid(SLICE("\2\4\0\xfe\xff\xff\xff\x78")));            /* padding */
    assert_false(intset_valid(SLICE("\x3c\0\0\1\0\0\0\0\0\0\0")));              /* a width of 61 */
    assert_false(intset_valid(SLICE("\xcc\4\0\x09\0\xe8\3\0\xc0\xe8\3")));      /* count */
    assert_false(intset_valid(SLICE("\xcc\4\0\x08\0\x16\x3c\0\xc0\xe8\3")));    /* across a bucket's end */
}

/* From a copy of its exact size, so that the sanitizer sees a read outside it. */
static void assert_holds(struct slice bytes, const uint64_t *keys, size_t count)
{
    uint8_t *copy = memory_allocate(bytes.size);
    slice_copy(copy, bytes);
    assert_true(intset_valid(slice_of(copy, bytes.size)));
    struct integers_layout layout = intset_layout(slice_of(copy, bytes.size));
    assert_int_equal(layout.count, count);
    struct integers_iterator iterator;
    integers_iterate_layout(layout, 0, &iterator);
    for (size_t i = 0; i < count; i++) {
        uint64_t key;
        if (!integers_next(&iterator, &key) || key != keys[i] || integers_layout_at(&layout, i) != key ||
            !integers_layout_contains(&layout, key))
            FAIL("member %zu is wrong", i);
    }
    assert_true(integers_ended(&iterator));
    memory_free(copy);
}

static void change_both(struct buffer *bytes, uint64_t *keys, size_t *count, uint64_t key, bool adds)
{
    size_t at = 0;
    while (at < *count && keys[at] < key)
        at++;
    bool changes = (at < *count && keys[at] == key) != adds;
    assert_int_equal(change(bytes, key, adds), changes);
    if (changes && adds) {
        memmove(keys + at + 1, keys + at, ((*count)++ - at) * sizeof *keys);
        keys[at] = key;
    } else if (changes) {
        memmove(keys + at, keys + at + 1, (--*count - at) * sizeof *keys);
    }
}

/* Keys of every width, around zero, the ends of the range and anywhere, often beside earlier ones. */
static void test_matches_a_model(void **state)
{
    (void)state;
    struct random random = random_seeded(test_seed());
    for (int64_t round = test_setting("VENN_ROUNDS", 256); round > 0; round--) {
        uint64_t centres[] = {integers_key(0), 0, random_next(&random)}, spread = UINT64_MAX >> round % 64;
        uint64_t centre = centres[random_below(&random, 3)] - spread / 2 * random_below(&random, 2);
        uint64_t keys[MOST], clinging = random_below(&random, 11);
        struct buffer bytes = {0};
        size_t count = 0;
        for (unsigned step = 0; step < 2 * MOST; step++) {
            bool adds = step < MOST ? random_below(&random, 8) : !random_below(&random, 4);
            uint64_t key = centre + (random_next(&random) & spread);
            if (count && (!adds || random_below(&random, 10) < clinging))
                key = keys[random_below(&random, count)] + random_below(&random, 3) - 1;
            change_both(&bytes, keys, &count, key, adds && count < MOST);
            if (step < 20 || step % 16 == 0)
                assert_holds(buffer_slice(&bytes), keys, count);
        }
        while (count)
            change_both(&bytes, keys, &count, keys[count / 2], false);
        assert_int_equal(bytes.size, 0);
        buffer_free(&bytes);
    }
}

static void test_consecutive_integers_take_a_few_bytes_in_any_order(void **state)
{
    (void)state;
    struct buffer bytes = {0};
    for (int64_t i = 0; i < 512; i++)
        change(&bytes, integers_key(1000000 + i * 201 % 512), true);
    assert_in_range(bytes.size, 8, 12);
    buffer_free(&bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_golden_bytes),
        cmocka_unit_test(test_malformed_bytes_are_refused),
        cmocka_unit_test(test_matches_a_model),
        cmocka_unit_test(test_consecutive_integers_take_a_few_bytes_in_any_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
