#include "base/number.h"
#include "tests/types/set_universe.h"

/* Every `step`th member of the universe from `first` up to `end`. */
struct section {
    uint32_t first, end, step;
};

static uint32_t section_size(struct section section)
{
    return (section.end - section.first) / section.step;
}

static uint32_t section_pick(struct section section, struct random *random)
{
    return section.first + (uint32_t)random_below(random, section_size(section)) * section.step;
}

static void compare(const struct value *set, const void *context)
{
    const struct set_model *model = context;
    assert_set_matches(set, model);
    for (uint32_t i = 0; i < UNIVERSE_SIZE; i += 7)
        assert_int_equal(set_contains(set, universe_member(i)), model->has[i]);
    struct set_iterator iterator;
    struct set_entry entry;
    struct set_entry ranked;
    set_iterate(&iterator, set);
    for (uint64_t rank = 0; set_next(&iterator, &entry); rank++) {
        set_at(set, rank, &ranked);
        assert_slices_equal(ranked.member, entry.member);
        assert_true(set_contains(set, entry.member));
    }
    uint64_t read = 0;
    set_iterate(&iterator, set);
    for (struct text_batch batch, reversed; set_read(&iterator, &batch); read += batch.count) {
        uint64_t ranks[TEXT_BATCH];
        for (size_t i = 0; i < batch.count; i++)
            ranks[i] = read + batch.count - 1 - i;
        set_read_at(set, ranks, batch.count, &reversed);
        for (size_t i = 0; i < batch.count; i++) {
            set_at(set, ranks[i], &ranked);
            assert_slices_equal(reversed.texts[i], ranked.member);
            assert_slices_equal(batch.texts[batch.count - 1 - i], ranked.member);
        }
    }
    assert_int_equal(read, set_count(set));
}

static void change(struct value *set, struct set_model *model, uint32_t number, bool add)
{
    assert_int_equal((add ? set_add : set_remove)(set, universe_member(number)), model->has[number] != add);
    model->has[number] = add;
}

static void test_matches_a_model_in_every_encoding(void **state)
{
    (void)state;
    static const struct {
        struct section section;
        enum set_encoding encoding;
    } cases[] = {
        {{DENSE_IDS, NAMES, 70}, SET_INTSET},       {{SPARSE_IDS, ODD_STRINGS, 400}, SET_PACKED},
        {{DENSE_IDS, HUGE_RUNS, 12}, SET_TABLE}, /* crosses both thresholds of a bitmap */
        {{HUGE_RUNS, NAMES, 1}, SET_TABLE},         {{ODD_STRINGS, UNIVERSE_SIZE, 9}, SET_TABLE},
        {{DENSE_IDS, UNIVERSE_SIZE, 2}, SET_TABLE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct set_model model = {0};
        struct value_rig rig;
        value_rig_start(&rig, VALUE_SET);
        for (unsigned round = 0; round < 10; round++) {
            for (uint32_t step = section_size(cases[i].section); step; step--)
                change(&rig.value, &model, section_pick(cases[i].section, &rig.random),
                       random_below(&rig.random, 100) < (round % 6 < 3 ? 97U : 3U));
            value_rig_compare(&rig, compare, &model);
        }
        assert_int_equal(rig.value.encoding, cases[i].encoding);
        value_rig_finish(&rig);
    }
}

static void test_ordered_changes_and_memory_after_removals(void **state)
{
    (void)state;
    for (unsigned descending = 0; descending < 2; descending++) {
        struct set_model model = {0};
        struct value_rig rig;
        value_rig_start(&rig, VALUE_SET);
        for (uint32_t i = 0; i < NAMES; i++)
            change(&rig.value, &model, descending ? NAMES - 1 - i : i, true);
        value_rig_compare(&rig, compare, &model);
        size_t full = value_footprint(&rig.value);
        assert_in_range(full, 1, 2 * NAMES);
        for (uint32_t i = 0; i < NAMES; i++)
            change(&rig.value, &model, i, i % 100 == 0);
        value_rig_compare(&rig, compare, &model);
        assert_in_range(value_footprint(&rig.value), 1, full / 6);
        value_rig_finish(&rig);
    }
}

static void add_integer(struct value *set, int64_t integer)
{
    uint8_t text[INTEGER_TEXT_SIZE];
    set_add(set, integer_format(integer, text));
}

static void test_bytes_a_member(void **state)
{
    (void)state;
    static const struct {
        uint64_t count, bound, most_tenths;
        size_t sets; /* enough for their mean not to depend on the seed */
    } shapes[] = {{100000, 1250000, 12, 1}, {1000, 50000000, 38, 20}, {100000, INT64_MAX, 83, 1}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        struct value_rig rig;
        value_rig_start(&rig, VALUE_SET);
        size_t footprint = 0;
        for (size_t left = shapes[i].sets; left > 0; left--) {
            struct value set = value_empty(&rig.space, VALUE_SET);
            while (set_count(&set) < shapes[i].count)
                add_integer(&set, (int64_t)random_below(&rig.random, shapes[i].bound));
            footprint += value_footprint(&set);
            value_destroy(&set, NULL);
        }
        assert_in_range(footprint * 10 / shapes[i].sets / shapes[i].count, 1, shapes[i].most_tenths);
        value_rig_finish(&rig);
    }
}

static void test_an_intset_follows_its_limit(void **state)
{
    (void)state;
    static const size_t limits[] = {0, 3, 512};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        struct value_rig rig;
        value_rig_start(&rig, VALUE_SET);
        rig.space.limits.set_intset_entries = limits[i];
        for (size_t count = 1; count <= limits[i] + 1; count++) {
            add_integer(&rig.value, -(int64_t)count);
            assert_string_equal(set_class.encoding_name(&rig.value),
                                count <= limits[i] ? "intset" : "hashtable");
            assert_int_equal(set_count(&rig.value), count);
        }
        value_rig_finish(&rig);
    }
}

static void test_a_borrowed_member_can_be_removed(void **state)
{
    (void)state;
    for (uint32_t step = 1; step < 2000; step *= 40) {
        struct value_rig rig;
        value_rig_start(&rig, VALUE_SET);
        for (uint32_t i = 0; i < UNIVERSE_SIZE; i += step)
            set_add(&rig.value, universe_member(i));
        for (uint64_t size = set_count(&rig.value); size; size--) {
            struct set_entry entry;
            set_at(&rig.value, random_below(&rig.random, size), &entry);
            assert_true(set_remove(&rig.value, entry.member));
        }
        assert_int_equal(pages_in_use(&rig.space), 0);
        value_rig_finish(&rig);
    }
}

static void test_picks_are_uniform_on_a_mixed_set(void **state)
{
    (void)state;
    enum {
        STEP = 8,
        MEMBERS = UNIVERSE_SIZE / STEP
    };
    struct value_rig rig;
    value_rig_start(&rig, VALUE_SET);
    for (uint32_t i = 0; i < MEMBERS; i++)
        set_add(&rig.value, universe_member(i * STEP));
    uint64_t counts[MEMBERS] = {0};
    for (size_t i = 0; i < 60 * (size_t)MEMBERS; i++) {
        struct set_entry entry;
        set_at(&rig.value, random_below(&rig.random, MEMBERS), &entry);
        counts[universe_number(entry.member) / STEP]++;
    }
    assert_evenly_spread(counts, MEMBERS);
    value_rig_finish(&rig);
}

struct batch {
    struct set_model met;
    size_t size;
};

static void note_in_batch(void *context, struct slice member)
{
    struct batch *batch = context;
    set_model_note(&batch->met, member);
    batch->size++;
}

static void test_a_scan_meets_what_stays_in_batches_near_count(void **state)
{
    (void)state;
    const struct section changing = {1, UNIVERSE_SIZE, 2};
    for (unsigned round = 0; round < 6; round++) {
        struct set_model model = {0};
        struct value_rig rig;
        value_rig_start(&rig, VALUE_SET);
        bool grows = round % 2;
        for (uint32_t i = 0; i < UNIVERSE_SIZE; i++)
            change(&rig.value, &model, i, i % 2 ? !grows : i % (2 << round) == 0);
        size_t count = round < 2 ? 1 : round < 4 ? 10 : 300;
        struct batch batch = {0};
        uint64_t cursor = 0;
        do {
            batch.size = 0;
            cursor = scan_members(&rig.value, cursor, count, note_in_batch, &batch);
            assert_in_range(cursor, 0, INT32_MAX);
            assert_in_range(batch.size, cursor ? count : 0, 2 * count + 1);
            for (size_t i = 0; i < 2 * count; i++)
                change(&rig.value, &model, section_pick(changing, &rig.random), grows);
        } while (cursor);
        for (uint32_t i = 0; i < UNIVERSE_SIZE; i += 2)
            assert_int_equal(batch.met.has[i], model.has[i]);
        value_rig_finish(&rig);
    }
}

static void add_to_set(void *context, struct slice member)
{
    assert_true(set_add(context, member));
}

static void test_a_scan_of_huge_integers_with_any_spacing(void **state)
{
    (void)state;
    for (unsigned spacing = 0; spacing < 50; spacing += 1 + spacing / 16) {
        struct value_rig rig;
        value_rig_start(&rig, VALUE_SET);
        for (size_t i = 0; i < 3000; i++)
            add_integer(&rig.value, (1LL << 61) + (int64_t)(random_below(&rig.random, 60) << spacing) +
                                        (int64_t)(random_below(&rig.random, 60) << spacing / 2));
        for (int64_t i = 0; i <= 512; i++)
            add_integer(&rig.value, i);
        struct value met = value_empty(&rig.space, VALUE_SET);
        for (uint64_t cursor = 0; (cursor = scan_members(&rig.value, cursor, 10, add_to_set, &met));)
            assert_in_range(cursor, 1, INT32_MAX);
        assert_int_equal(set_count(&met), set_count(&rig.value));
        /* A cursor that no scan gave out still leads to the end. */
        for (uint64_t cursor = random_next(&rig.random) >> (33 - spacing % 2); cursor;) {
            value_destroy(&met, NULL);
            cursor = scan_members(&rig.value, cursor, 1000, add_to_set, &met);
        }
        value_destroy(&met, NULL);
        value_rig_finish(&rig);
    }
}

/* Of 40 members that differ for each seed. Returns whether the set has moved to pages. */
static bool fill_with_tokens(struct value *set, uint64_t seed, size_t size)
{
    struct random random = random_seeded(seed);
    for (int i = 0; i < 40; i++) {
        uint8_t token[TEXT_MAX_SIZE];
        random_fill(&random, token, size);
        assert_true(set_add(set, slice_of(token, size)));
        assert_true(set_contains(set, slice_of(token, size)));
    }
    assert_sound(set_class.check(set));
    return set->encoding == SET_TABLE;
}

static void test_small_sets_move_to_pages_if_they_share_or_grow_long(void **state)
{
    (void)state;
    enum {
        SETS = 400
    };
    struct value_rig rig;
    value_rig_start(&rig, VALUE_SET);
    unsigned moved = 0;
    for (uint64_t seed = 0; seed < SETS; seed++) {
        struct value set = value_empty(rig.value.space, VALUE_SET), twin = set;
        if (fill_with_tokens(&set, seed, 100)) {
            moved++;
            assert_true(fill_with_tokens(&twin, seed, 100));
        }
        value_destroy(&set, NULL);
        value_destroy(&twin, NULL);
    }
    assert_in_range(moved, 1, SETS / 6);
    assert_true(fill_with_tokens(&rig.value, SETS, TEXT_MAX_SIZE));
    value_rig_finish(&rig);
}

static void test_golden_flat_bytes(void **state)
{
    (void)state;
    struct value_rig rig;
    value_rig_start(&rig, VALUE_SET);
    add_integer(&rig.value, 5);
    add_integer(&rig.value, -2);
    assert_slices_equal(rig.value.flat, SLICE("\2\4\0\xfe\xff\xff\xff\x38"));
    add_integer(&rig.value, 70000);
    set_add(&rig.value, SLICE("go"));
    assert_slices_equal(rig.value.flat, SLICE("\4"
                                              "\0\xff"
                                              "\2\1\4\1"
                                              "-2"
                                              "5"
                                              "\1\1\x11\x70"
                                              "\xb7"));
    value_rig_finish(&rig);
}

static void test_malformed_flat_bytes_are_refused(void **state)
{
    (void)state;
    assert_true(set_class.flat_valid(SET_INTSET, SLICE("\2\4\0\xfe\xff\xff\xff\x38")));
    assert_true(set_class.flat_valid(SET_INTSET, SLICE("\0")));
    assert_true(set_class.flat_valid(SET_PACKED, SLICE("\2\0\1xy")));
    assert_false(set_class.flat_valid(SET_PACKED, SLICE("\3\0\1xy")));
    assert_false(set_class.flat_valid(SET_PACKED, SLICE("\1\0\5\xff\1\0\0\0")));
    assert_false(set_class.flat_valid(SET_PACKED, SLICE("\x81\0\0")));
    assert_false(set_class.flat_valid(SET_PACKED, SLICE("")));
    assert_false(set_class.flat_valid(SET_TABLE, SLICE("\2go")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_matches_a_model_in_every_encoding),
        cmocka_unit_test(test_ordered_changes_and_memory_after_removals),
        cmocka_unit_test(test_bytes_a_member),
        cmocka_unit_test(test_an_intset_follows_its_limit),
        cmocka_unit_test(test_a_borrowed_member_can_be_removed),
        cmocka_unit_test(test_picks_are_uniform_on_a_mixed_set),
        cmocka_unit_test(test_a_scan_meets_what_stays_in_batches_near_count),
        cmocka_unit_test(test_a_scan_of_huge_integers_with_any_spacing),
        cmocka_unit_test(test_small_sets_move_to_pages_if_they_share_or_grow_long),
        cmocka_unit_test(test_golden_flat_bytes),
        cmocka_unit_test(test_malformed_flat_bytes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
