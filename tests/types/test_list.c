#include "types/list/list.h"

#include "tests/support/id_texts.h"
#include "tests/support/value_rig.h"

enum {
    MOST_ELEMENTS = 6000,
    DISTINCT = 40
};

/* A style is a shape, a kind of id, or this. */
enum {
    STYLE_ANY = SHAPE_COUNT + ID_KIND_COUNT,
    LONGEST = LIST_INLINE_ELEMENT + 2,
};

struct element_room {
    struct shaped_text shaped;
    uint8_t bytes[LONGEST];
};

static struct slice text_of(unsigned style, uint32_t number, struct element_room *room)
{
    /* On either side of each limit. */
    static const size_t long_sizes[] = {TEXT_MAX_SIZE,       TEXT_MAX_SIZE + 1, 1100,
                                        LIST_INLINE_ELEMENT, LONGEST - 1,       LONGEST};
    if (style == STYLE_ANY && number < COUNT_OF(long_sizes))
        return slice_of(memset(room->bytes, 'x', long_sizes[number]), long_sizes[number]);
    if (style == STYLE_ANY)
        style = number % STYLE_ANY;
    return style < SHAPE_COUNT ? shaped_text(style, number, &room->shaped)
                               : id_text(style - SHAPE_COUNT, number, &room->shaped);
}

struct model {
    unsigned style;
    size_t count;
    uint32_t numbers[MOST_ELEMENTS];
};

static void compare_from(const struct value *list, const struct model *model, size_t index,
                         enum list_end toward)
{
    struct list_iterator iterator;
    struct element_room room;
    struct slice element;
    list_iterate(list, index, toward, &iterator);
    for (; index < model->count; index = toward == LIST_TAIL ? index + 1 : index - 1) {
        assert_true(list_next(&iterator, &element));
        assert_slices_equal(element, text_of(model->style, model->numbers[index], &room));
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
    struct element_room room;
    uint32_t number = (uint32_t)random_below(&rig->random, DISTINCT);
    struct slice element = text_of(model->style, number, &room);
    size_t index = pick_index(&rig->random, model->count);
    if (index < model->count && random_below(&rig->random, 5) == 0) {
        list_set(&rig->value, index, element);
    } else {
        list_insert(&rig->value, index, element);
        memmove(model->numbers + index + 1, model->numbers + index, (model->count++ - index) * sizeof number);
    }
    model->numbers[index] = number;
    assert_slices_equal(list_get(&rig->value, index, &(struct text_room){0}), element);
}

static void remove_equal(struct value_rig *rig, struct model *model)
{
    struct element_room room;
    uint32_t number = (uint32_t)random_below(&rig->random, DISTINCT);
    enum list_end end = random_below(&rig->random, 2) ? LIST_HEAD : LIST_TAIL;
    uint64_t limit = 1 + random_below(&rig->random, model->count / DISTINCT + 2);
    uint64_t removed = 0;
    bool is_equal[DISTINCT];
    struct element_room other;
    struct slice element = text_of(model->style, number, &room);
    for (uint32_t i = 0; i < DISTINCT; i++)
        is_equal[i] = slice_equal(text_of(model->style, i, &other), element);
    for (size_t passed = 0; passed < model->count && removed < limit;) {
        size_t index = end == LIST_HEAD ? passed : model->count - 1 - passed;
        if (is_equal[model->numbers[index]]) {
            cut_model(model, index, 1);
            removed++;
        } else {
            passed++;
        }
    }
    uint64_t searched;
    assert_int_equal(list_remove_equal(&rig->value, end, element, limit, &searched, NULL), removed);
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
    for (unsigned style = 0; style <= STYLE_ANY; style++) {
        struct model model = {.style = style};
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
    assert_true(value_footprint(&rig.value) < LENGTH * 5);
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
    struct slice golden = SLICE("\2\0\7\0\1\1\xff\xfe\0\3job");
    assert_slices_equal(rig.value.flat, golden);
    assert_true(list_class.flat_valid(LIST_FLAT, golden));
    for (size_t size = 0; size < golden.size; size++)
        assert_false(list_class.flat_valid(LIST_FLAT, slice_of(golden.data, size)));
    assert_false(list_class.flat_valid(LIST_FLAT, SLICE("\1\0\7\0\1\0\5\xff\2\0\0\0")));

    uint8_t large[LIST_INLINE_ELEMENT + 1] = {0};
    list_push(&rig.value, LIST_TAIL, slice_of(large, sizeof large));
    struct list_iterator iterator;
    list_iterate(&rig.value, 0, LIST_TAIL, &iterator);
    const struct page *page = iterator.cursor.page;
    assert_slices_equal(slice_of(page->bytes, page->size - sizeof(uint32_t)),
                        SLICE("\1\0\0\0\0\0\0\0"
                              "\0\0\0\0\0\0\0\0"
                              "\3\0\0\0\1\0\0\0"
                              "\1\0\xff\1\4\5\xfe\xfejob\xff"));
    assert_int_equal(
        overflow_bytes(rig.space.heap, load_u32(page->bytes + page->size - sizeof(uint32_t))).size,
        sizeof large);
    value_rig_finish(&rig);
}

static void push_copies(struct value *list, size_t count, struct slice element)
{
    while (count--)
        list_push(list, LIST_TAIL, element);
}

static void test_the_encoding_goes_by_unpacked_sizes(void **state)
{
    (void)state;
    struct value_rig rig;
    uint64_t searched;
    struct slice id = SLICE("12345678901234"); /* 64 of them just fit */
    value_rig_start(&rig, VALUE_LIST);
    push_copies(&rig.value, 64, id);
    list_remove_range(&rig.value, 3, 2, NULL);
    list_remove_equal(&rig.value, LIST_TAIL, id, 3, &searched, NULL);
    push_copies(&rig.value, 5, id);
    assert_string_equal(list_class.encoding_name(&rig.value), "listpack");
    push_copies(&rig.value, 1, SLICE(""));
    assert_string_equal(list_class.encoding_name(&rig.value), "quicklist");
    assert_null(rig.value.object);
    list_remove_range(&rig.value, 1, 64, NULL);
    assert_string_equal(list_class.encoding_name(&rig.value), "quicklist");

    /* One wide integer among small ones makes them larger than they were as text. */
    value_destroy(&rig.value, NULL);
    push_copies(&rig.value, 330, SLICE("1"));
    push_copies(&rig.value, 1, SLICE("9000000000000000000"));
    assert_string_equal(list_class.encoding_name(&rig.value), "listpack");

    uint8_t zeros[255] = {0};
    value_destroy(&rig.value, NULL);
    push_copies(&rig.value, 1, slice_of(zeros, sizeof zeros - 1));
    assert_string_equal(list_class.encoding_name(&rig.value), "listpack");
    push_copies(&rig.value, 1, slice_of(zeros, sizeof zeros));
    assert_string_equal(list_class.encoding_name(&rig.value), "quicklist");
    value_rig_finish(&rig);
}

static void test_a_broken_chain_is_refused(void **state)
{
    (void)state;
    struct value_rig rig;
    struct shaped_text room;
    value_rig_start(&rig, VALUE_LIST);
    for (uint32_t i = 0; i < 2000; i++)
        list_push(&rig.value, LIST_TAIL, shaped_text(SHAPE_NAMES, i, &room));
    struct list_iterator iterator;
    list_iterate(&rig.value, 1000, LIST_TAIL, &iterator);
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
        cmocka_unit_test(test_the_encoding_goes_by_unpacked_sizes),
        cmocka_unit_test(test_a_broken_chain_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
