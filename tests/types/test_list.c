#include "types/list/list.h"

#include "tests/support/value_rig.h"

enum {
    MOST_ELEMENTS = 6000,
    DISTINCT = 40
};

struct model {
    enum shape shape;
    size_t count;
    uint32_t numbers[MOST_ELEMENTS];
};

static void compare_from(const struct value *list, const struct model *model, size_t index,
                         enum list_end toward)
{
    struct list_iterator iterator;
    struct shaped_text room;
    struct slice element;
    list_iterate(list, index, toward, &iterator);
    for (; index < model->count; index = toward == LIST_TAIL ? index + 1 : index - 1) {
        assert_true(list_next(&iterator, &element));
        assert_slices_equal(element, shaped_text(model->shape, model->numbers[index], &room));
    }
    assert_false(list_next(&iterator, &element));
}

static void compare(const struct value *list, const void *context)
{
    const struct model *model = context;
    assert_int_equal(list_count(list), model->count);
    compare_from(list, model, 0, LIST_TAIL);
    compare_from(list, model, model->count / 3, LIST_HEAD);
    compare_from(list, model, model->count - 1, LIST_TAIL);
}

static void cut_model(struct model *model, size_t index, size_t count)
{
    model->count -= count;
    memmove(model->numbers + index, model->numbers + index + count,
            (model->count - index) * sizeof *model->numbers);
}

/* Either end is as likely as the whole middle. */
static size_t pick_index(struct random *random, size_t last)
{
    uint64_t where = random_below(random, 3);
    return where == 0 ? 0 : where == 1 ? last : random_below(random, last + 1);
}

static void grow(struct value_rig *rig, struct model *model)
{
    struct shaped_text room;
    uint32_t number = (uint32_t)random_below(&rig->random, DISTINCT);
    struct slice element = shaped_text(model->shape, number, &room);
    size_t index = pick_index(&rig->random, model->count);
    if (index < model->count && random_below(&rig->random, 5) == 0) {
        list_set(&rig->value, index, element);
    } else {
        list_insert(&rig->value, index, element);
        memmove(model->numbers + index + 1, model->numbers + index, (model->count++ - index) * sizeof number);
    }
    model->numbers[index] = number;
    assert_slices_equal(list_get(&rig->value, index), element);
}

static void remove_equal(struct value_rig *rig, struct model *model)
{
    struct shaped_text room;
    uint32_t number = (uint32_t)random_below(&rig->random, DISTINCT);
    enum list_end end = random_below(&rig->random, 2) ? LIST_HEAD : LIST_TAIL;
    uint64_t limit = 1 + random_below(&rig->random, model->count / DISTINCT + 2);
    uint64_t removed = 0;
    for (size_t passed = 0; passed < model->count && removed < limit;) {
        size_t index = end == LIST_HEAD ? passed : model->count - 1 - passed;
        if (model->numbers[index] == number) {
            cut_model(model, index, 1);
            removed++;
        } else {
            passed++;
        }
    }
    uint64_t searched;
    assert_int_equal(
        list_remove_equal(&rig->value, end, shaped_text(model->shape, number, &room), limit, &searched, NULL),
        removed);
}

static void shrink(struct value_rig *rig, struct model *model)
{
    uint64_t choice = random_below(&rig->random, 100);
    if (choice < 20) {
        remove_equal(rig, model);
        return;
    }
    size_t count = 1 + (choice < 23 ? random_below(&rig->random, model->count / 4 + 1) : 0);
    size_t index = pick_index(&rig->random, model->count - count);
    list_remove_range(&rig->value, index, count, NULL);
    cut_model(model, index, count);
}

static void test_matches_an_array(void **state)
{
    (void)state;
    static const size_t lengths[] = {1,    0,   12,   3, 15, 0, MOST_ELEMENTS, 5990, 3000,
                                     3010, 300, 2000, 1, 0,  50};
    for (enum shape shape = 0; shape < SHAPE_COUNT; shape++) {
        struct model model = {.shape = shape};
        struct value_rig rig;
        value_rig_start(&rig, VALUE_LIST);
        for (size_t i = 0; i < COUNT_OF(lengths); i++) {
            while (model.count < lengths[i])
                grow(&rig, &model);
            while (model.count > lengths[i])
                shrink(&rig, &model);
            value_rig_compare(&rig, compare, &model);
        }
        assert_int_equal(rig.value.encoding, LIST_PAGED);
        value_rig_finish(&rig);
    }
}

static void test_a_small_change_dirties_only_its_neighbourhood(void **state)
{
    (void)state;
    enum {
        LENGTH = 50000,
        THREE_PAGES = 3 * 2200
    };
    struct value_rig rig;
    struct shaped_text room;
    value_rig_start(&rig, VALUE_LIST);
    for (uint32_t i = 0; i < LENGTH; i++)
        list_push(&rig.value, i % 2 ? LIST_HEAD : LIST_TAIL, shaped_text(SHAPE_NAMES, i, &room));
    assert_true(value_footprint(&rig.value) < LENGTH * 20);
    snapshot_size(&rig.store, rig.space.heap);
    for (size_t i = 1; i < 8; i++) {
        list_insert(&rig.value, i * LENGTH / 8, SLICE("an element that does not fit a full page"));
        assert_in_range(snapshot_size(&rig.store, rig.space.heap), 1, THREE_PAGES);
    }
    list_remove_range(&rig.value, LENGTH / 3, LENGTH / 100, NULL);
    assert_in_range(snapshot_size(&rig.store, rig.space.heap), 1, THREE_PAGES);
    value_rig_finish(&rig);
}

static void test_golden_bytes(void **state)
{
    (void)state;
    struct value_rig rig;
    value_rig_start(&rig, VALUE_LIST);
    list_push(&rig.value, LIST_TAIL, SLICE("job"));
    list_push(&rig.value, LIST_HEAD, SLICE(""));
    struct slice golden = SLICE("\2\0\0\0\3job\3");
    assert_slices_equal(rig.value.flat, golden);
    assert_true(list_class.flat_valid(LIST_FLAT, golden));
    for (size_t size = 0; size < golden.size; size++)
        assert_false(list_class.flat_valid(LIST_FLAT, slice_of(golden.data, size)));
    assert_false(list_class.flat_valid(LIST_FLAT, SLICE("\1\0\xff\2\0\0\0\xff")));

    uint8_t large[LIST_INLINE_ELEMENT + 1] = {0};
    list_push(&rig.value, LIST_TAIL, slice_of(large, sizeof large));
    struct list_iterator iterator;
    list_iterate(&rig.value, 0, LIST_TAIL, &iterator);
    assert_slices_equal(slice_of(iterator.cursor.page->bytes, iterator.cursor.page->size),
                        SLICE("\1\0\0\0\0\0\0\0"
                              "\0\0\0\0\0\0\0\0"
                              "\3\0\0\0\1\0\0\0"
                              "\0\0\3job\3\xff\x09\0\0\0\xff"));
    value_rig_finish(&rig);
}

static void test_a_broken_chain_is_refused(void **state)
{
    (void)state;
    struct value_rig rig;
    struct shaped_text room;
    value_rig_start(&rig, VALUE_LIST);
    for (uint32_t i = 0; i < 1000; i++)
        list_push(&rig.value, LIST_TAIL, shaped_text(SHAPE_NAMES, i, &room));
    struct list_iterator iterator;
    list_iterate(&rig.value, 500, LIST_TAIL, &iterator);
    store_u64(iterator.cursor.page->bytes, INT64_MAX);
    struct value_space space = {.heap = heap_round_trip(&rig.store, rig.space.heap)};
    assert_null(list_class.adopt(&space, LIST_PAGED, rig.value.object->id));
    heap_load_finish(space.heap);
    heap_destroy(space.heap);
    value_rig_finish(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_matches_an_array),
        cmocka_unit_test(test_a_small_change_dirties_only_its_neighbourhood),
        cmocka_unit_test(test_golden_bytes),
        cmocka_unit_test(test_a_broken_chain_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
