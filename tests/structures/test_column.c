#include "structures/text/column.h"

#include "base/memory.h"
#include "base/random.h"
#include "tests/support/shaped_text.h"

enum {
    MOST_ITEMS = 40,
    LONGEST_ITEM = 12
};

/* The bytes always have their exact size, so that ASan sees a step past them. */
struct rig {
    uint8_t *bytes;
    size_t size;
    size_t count;
    struct {
        uint8_t bytes[LONGEST_ITEM];
        size_t size;
    } model[MOST_ITEMS];
};

static struct column column_of_rig(const struct rig *rig)
{
    return column_of(rig->bytes, rig->count);
}

static struct slice model_item(const struct rig *rig, size_t index)
{
    return slice_of(rig->model[index].bytes, rig->model[index].size);
}

static void resize(struct rig *rig, size_t size)
{
    uint8_t *bytes = memory_allocate(size);
    slice_copy(bytes, slice_of(rig->bytes, MIN(size, rig->size)));
    memory_free(rig->bytes);
    rig->bytes = bytes;
}

static void insert(struct rig *rig, size_t index, struct slice item)
{
    struct column column = column_of_rig(rig);
    struct column_shape shape;
    size_t size = rig->size + column_growth(&column, item, &shape);
    resize(rig, size);
    column_insert(rig->bytes, rig->size, rig->count, index, item, shape);
    rig->size = size;
    memmove(rig->model + index + 1, rig->model + index, (rig->count++ - index) * sizeof *rig->model);
    slice_copy(rig->model[index].bytes, item);
    rig->model[index].size = item.size;
}

static void remove_run(struct rig *rig, size_t first, size_t count)
{
    rig->size = column_remove(rig->bytes, rig->size, rig->count, first, count);
    resize(rig, rig->size);
    rig->count -= count;
    memmove(rig->model + first, rig->model + first + count, (rig->count - first) * sizeof *rig->model);
}

static void compare(const struct rig *rig)
{
    struct column column = column_of_rig(rig);
    size_t references = 0;
    for (size_t i = 0; i < rig->count; i++) {
        struct text_room room;
        assert_slices_equal(column_item(&column, column_seek(&column, i), &room), model_item(rig, i));
        assert_int_equal(column_find(&column, i, model_item(rig, i)), i);
        size_t first = 0;
        while (!slice_equal(model_item(rig, first), model_item(rig, i)))
            first++;
        assert_int_equal(column_find(&column, 0, model_item(rig, i)), first);
        references += item_is_reference(model_item(rig, i));
    }
    struct slice bytes = slice_of(rig->bytes, rig->size);
    assert_int_equal(column_find(&column, 0, SLICE("absent")), rig->count);
    assert_true(column_valid(bytes, rig->count, references, TEXT_REFERENCE_SIZE));
    assert_false(column_valid(bytes, rig->count, references + 1, TEXT_REFERENCE_SIZE));
    assert_false(rig->size && column_valid(slice_of(rig->bytes, rig->size - 1), rig->count, references,
                                           TEXT_REFERENCE_SIZE));
}

/* The higher `rarity` is, the longer a column keeps its shape. */
static struct slice random_item(struct random *random, uint64_t rarity, uint8_t room[LONGEST_ITEM])
{
    for (size_t i = 0; i < LONGEST_ITEM; i++)
        room[i] = (uint8_t)('0' + (i < 6 && random_below(random, rarity) ? 0 : random_below(random, 3)));
    if (random_below(random, 4 * rarity) == 0) {
        room[0] = PACKED_NEVER_FIRST;
        return slice_of(room, TEXT_REFERENCE_SIZE);
    }
    return slice_of(room, random_below(random, rarity) ? 9 : random_below(random, LONGEST_ITEM + 1));
}

static void test_changes_follow_a_model(void **state)
{
    (void)state;
    struct random random = random_seeded(test_seed());
    for (unsigned round = 0; round < 300; round++) {
        struct rig rig = {0};
        uint64_t rarity = (uint64_t)1 << round % 9;
        for (unsigned step = 0; step < 100; step++) {
            uint8_t room[LONGEST_ITEM];
            size_t index = random_below(&random, rig.count + 1);
            if (rig.count < MOST_ITEMS && random_below(&random, 8))
                insert(&rig, index, random_item(&random, rarity, room));
            else if (index < rig.count)
                remove_run(&rig, index, 1 + random_below(&random, rig.count - index));
            compare(&rig);
        }
        memory_free(rig.bytes);
    }
}

static void assert_bytes(const struct slice *items, size_t count, struct slice expected)
{
    uint8_t bytes[64];
    struct column_shape shape;
    size_t size = column_measure(items, count, &shape);
    column_write(bytes, items, count, shape);
    assert_slices_equal(slice_of(bytes, size), expected);
}

static void test_golden_bytes(void **state)
{
    (void)state;
    assert_bytes((struct slice[]){SLICE("tag-x"), SLICE("tag-y")}, 2, SLICE("\x04\x01tag-xy"));
    assert_bytes((struct slice[]){SLICE("to"), SLICE("tour")}, 2, SLICE("\x02\xffto\x00\x02ur"));
    assert_bytes((struct slice[]){SLICE("\xff\x02\0\0\0")}, 1, SLICE("\x00\x05\xff\x02\0\0\0"));
}

static void test_unsafe_bytes_are_refused(void **state)
{
    (void)state;
    uint8_t wide[COLUMN_HEADER_SIZE + PACKED_MAX_SIZE + 1] = {1, PACKED_MAX_SIZE - 1};
    assert_true(column_valid(slice_of(wide, sizeof wide - 1), 1, 0, TEXT_REFERENCE_SIZE));
    wide[1]++;
    assert_false(column_valid(slice_of(wide, sizeof wide), 1, 0, TEXT_REFERENCE_SIZE));
    assert_true(column_valid(SLICE("\x00\x05\xff\x02\0\0\0"), 1, 1, TEXT_REFERENCE_SIZE));
    assert_false(column_valid(SLICE("\x00\x04\xff\x02\0\0"), 1, 1, TEXT_REFERENCE_SIZE));
    assert_false(column_valid(SLICE("\x01\x04\xff\x02\0\0\0"), 1, 0, TEXT_REFERENCE_SIZE));
}

static void test_an_item_that_could_be_shorter_fails_the_check(void **state)
{
    (void)state;
    struct column column = column_of(SLICE("\x00\x04user").data, 1);
    assert_non_null(column_check(&column));
}

static bool add_overflow_size(struct overflow_walk *walk, struct page *page, const uint8_t *id)
{
    (void)page;
    walk->size += overflow_bytes(walk->owner.heap, load_u32(id)).size;
    return true;
}

static void test_only_a_text_past_the_limit_is_out_of_line(void **state)
{
    (void)state;
    struct page_owner owner = {heap_create((struct hash_key){{0}}), 0};
    uint8_t text[TEXT_MAX_SIZE + 1], bytes[2 * PACKED_MAX_SIZE];
    memset(text, PACKED_NEVER_FIRST, sizeof text);
    const struct slice texts[] = {slice_of(text, TEXT_MAX_SIZE), slice_of(text, sizeof text)};
    struct text_room rooms[2];
    const struct slice items[] = {item_create(owner, texts[0], &rooms[0]),
                                  item_create(owner, texts[1], &rooms[1])};
    struct column_shape shape;
    size_t size = column_measure(items, 2, &shape);
    column_write(bytes, items, 2, shape);
    assert_true(column_valid(slice_of(bytes, size), 2, 1, TEXT_REFERENCE_SIZE));
    struct column column = column_of(bytes, 2);
    assert_sound(column_check(&column));
    for (struct column_position at = column_seek(&column, 2); at.index > 0;) {
        column_retreat(&column, &at);
        assert_slices_equal(column_text(&column, owner.heap, at, &rooms[0]), texts[at.index]);
    }
    struct overflow_walk walk = {owner, .visit = add_overflow_size};
    assert_true(column_visit_references(&column, &walk, NULL));
    assert_int_equal(walk.size, sizeof text);
    overflow_destroy(owner, load_u32(bytes + size - sizeof(uint32_t)));
    heap_destroy(owner.heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_changes_follow_a_model),
        cmocka_unit_test(test_golden_bytes),
        cmocka_unit_test(test_unsafe_bytes_are_refused),
        cmocka_unit_test(test_an_item_that_could_be_shorter_fails_the_check),
        cmocka_unit_test(test_only_a_text_past_the_limit_is_out_of_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
