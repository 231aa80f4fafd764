#include "types/hash/name_lists.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "tests/support/value_rig.h"

enum {
    KINDS = 300,
    KEYS = 3000,
    NAMES_SIZE = 2 + sizeof(uint32_t),
};

/* One field, whose name is the number's bytes. */
static struct slice names_of(uint32_t kind, uint8_t room[NAMES_SIZE])
{
    room[0] = 1;
    room[1] = sizeof kind;
    store_u32(room + 2, kind);
    return slice_of(room, NAMES_SIZE);
}

/* As the table of keys does when it stores a hash. */
static uint16_t store(struct name_lists *lists, uint32_t kind, uint32_t key)
{
    uint8_t room[NAMES_SIZE];
    uint16_t number = name_list_offer(lists, names_of(kind, room), key);
    if (number != NO_NAME_LIST)
        name_list_hold(lists, number);
    return number;
}

/* Returns the number that the first key to share the names gets. */
static uint16_t store_until_shared(struct name_lists *lists, uint32_t kind)
{
    uint16_t number = NO_NAME_LIST;
    for (uint32_t key = 0; number == NO_NAME_LIST && key < 1000; key++)
        number = store(lists, kind, key);
    return number;
}

struct stored_key {
    uint32_t kind;
    uint16_t number;
};

static void compare(const struct value_space *space, const struct stored_key *keys)
{
    assert_sound(name_lists_check(space->name_lists));
    bool is_held[NAME_LIST_LIMIT] = {0};
    size_t held = 0;
    for (const struct stored_key *key = keys; key < keys + KEYS; key++) {
        if (key->number == NO_NAME_LIST)
            continue;
        uint8_t room[NAMES_SIZE];
        assert_slices_equal(name_list_names(space->name_lists, key->number), names_of(key->kind, room));
        assert_int_equal(name_list_find(space->name_lists, names_of(key->kind, room)), key->number);
        held += !is_held[key->number];
        is_held[key->number] = true;
    }
    assert_int_equal(heap_page_count(space->heap), held);
}

/* Half of the keys are gone at the restart, as those of a flushed database are. */
static void compare_after_restart(struct value_rig *rig, const struct stored_key *keys)
{
    struct stored_key left[KEYS] = {0};
    memcpy(left, keys, sizeof left / 2);
    struct value_space space = rig->space;
    value_space_create(&space, heap_round_trip(&rig->store, rig->space.heap));
    assert_true(value_space_adopt(&space));
    for (size_t i = 0; i < KEYS; i++)
        if (left[i].number != NO_NAME_LIST)
            name_list_hold(space.name_lists, left[i].number);
    assert_true(value_space_finish_load(&space));
    compare(&space, left);
    left[KEYS - 1] = (struct stored_key){UINT32_MAX, store_until_shared(space.name_lists, UINT32_MAX)};
    compare(&space, left);
    value_space_destroy(&space);
}

static void test_matches_a_model_while_the_names_in_use_drift(void **state)
{
    (void)state;
    struct value_rig rig;
    value_rig_start(&rig, VALUE_HASH);
    struct name_lists *lists = rig.space.name_lists;
    struct stored_key keys[KEYS] = {0};
    for (uint32_t round = 0; round < 40; round++) {
        size_t shared = 0;
        for (size_t step = 0; step < 4 * KEYS; step++) {
            uint32_t key = (uint32_t)random_below(&rig.random, KEYS);
            uint32_t kind = round * KINDS / 2 + (uint32_t)random_below(&rig.random, KINDS);
            uint16_t number = store(lists, kind, key);
            if (keys[key].number != NO_NAME_LIST)
                name_list_release(lists, keys[key].number);
            keys[key] = (struct stored_key){kind, number};
            shared += number != NO_NAME_LIST;
            assert_true(number < 4 * KINDS);
        }
        assert_true(shared > 2 * KEYS);
        compare(&rig.space, keys);
        compare_after_restart(&rig, keys);
    }
    for (size_t i = 0; i < KEYS; i++)
        if (keys[i].number != NO_NAME_LIST)
            name_list_release(lists, keys[i].number);
    value_rig_finish(&rig);
}

static void test_names_of_one_key_take_nothing_and_crowd_out_nothing(void **state)
{
    (void)state;
    struct value_rig rig;
    value_rig_start(&rig, VALUE_HASH);
    size_t before = memory_used();
    for (uint32_t key = 1; key < 20000; key++)
        for (int rewrite = 0; rewrite < 10; rewrite++)
            assert_int_equal(store(rig.space.name_lists, key, key), NO_NAME_LIST);
    assert_int_equal(memory_used(), before);

    uint16_t number = NO_NAME_LIST;
    for (uint32_t key = 20000; number == NO_NAME_LIST; key++) {
        assert_true(key < 30000);
        number = store(rig.space.name_lists, key % 100 ? key : 0, key);
    }
    name_list_release(rig.space.name_lists, number);
    value_rig_finish(&rig);
}

static void test_a_full_table_shares_again_once_a_list_goes(void **state)
{
    (void)state;
    struct value_rig rig;
    value_rig_start(&rig, VALUE_HASH);
    struct name_lists *lists = rig.space.name_lists;
    for (uint32_t kind = 1; kind < NAME_LIST_LIMIT; kind++)
        assert_int_equal(store_until_shared(lists, kind), kind);
    assert_int_equal(store_until_shared(lists, 0), NO_NAME_LIST);
    name_list_release(lists, 77);
    assert_int_equal(store_until_shared(lists, 0), 77);
    assert_sound(name_lists_check(lists));
    for (uint32_t number = 1; number < NAME_LIST_LIMIT; number++)
        name_list_release(lists, (uint16_t)number);
    value_rig_finish(&rig);
}

static struct page *page_of(struct heap *heap, struct slice bytes)
{
    struct page *page = page_create(heap, OWNER_NAME_LISTS, PAGE_NAME_LIST, bytes.size);
    slice_copy(page->bytes, bytes);
    return page;
}

static bool is_valid(struct heap *heap, struct slice bytes)
{
    struct page *page = page_of(heap, bytes);
    bool valid = value_page_valid(page);
    page_destroy(heap, page);
    return valid;
}

static void test_golden_page_and_refusals(void **state)
{
    (void)state;
    struct value_rig rig;
    value_rig_start(&rig, VALUE_HASH);
    struct heap *heap = rig.space.heap;
    struct slice golden = SLICE("\1\0\1\4name");
    assert_int_equal(store_until_shared(rig.space.name_lists, load_u32("name")), 1);
    struct heap *loaded = heap_round_trip(&rig.store, heap);
    assert_true(heap_claim_reserved(loaded, OWNER_NAME_LISTS));
    const struct page *page = heap_adopt(loaded, OWNER_NAME_LISTS, PAGE_NAME_LIST).pages[0];
    assert_slices_equal(slice_of(page->bytes, page->size), golden);
    heap_destroy(loaded);

    for (size_t size = 0; size < golden.size; size++)
        assert_false(is_valid(heap, slice_of(golden.data, size)));
    assert_false(is_valid(heap, SLICE("\0\0\1\4name")));
    assert_false(is_valid(heap, SLICE("\0\x40\1\4name")));
    assert_false(is_valid(heap, SLICE("\1\0\0\4name")));

    struct page *twin = page_of(heap, golden);
    struct value_space space = rig.space;
    value_space_create(&space, heap_round_trip(&rig.store, heap));
    assert_false(value_space_adopt(&space));
    value_space_destroy(&space);
    page_destroy(heap, twin);
    name_list_release(rig.space.name_lists, 1);
    value_rig_finish(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_matches_a_model_while_the_names_in_use_drift),
        cmocka_unit_test(test_names_of_one_key_take_nothing_and_crowd_out_nothing),
        cmocka_unit_test(test_a_full_table_shares_again_once_a_list_goes),
        cmocka_unit_test(test_golden_page_and_refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
