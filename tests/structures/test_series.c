/* The quick packing against plain texts, and series against an array of them. */
#include "structures/text/series_order.h"

#include "base/memory.h"
#include "tests/support/id_texts.h"

static int sign_of(int order)
{
    return (order > 0) - (order < 0);
}

static void assert_packs_soundly(struct slice text)
{
    struct text_room rooms[2];
    struct slice item = quick_pack(text, &rooms[0]);
    assert_slices_equal(quick_unpack(item, &rooms[1]), text);
    assert_slices_equal(text_unpack(item, &rooms[1]), text);
    if (!item_is_plain(item))
        assert_slices_equal(text_pack(text, &rooms[1]), item);
    int64_t wanted = 0, found = 0;
    bool is_integer = integer_parse(text, &wanted);
    assert_int_equal(quick_unpack_integer(item, &found), is_integer);
    if (is_integer) {
        uint8_t room[PACKED_INTEGER_MAX_SIZE];
        assert_true(found == wanted);
        assert_slices_equal(quick_pack_integer(wanted, room), item);
    }
}

static void assert_ordered_alike(struct slice a, struct slice b)
{
    struct text_room rooms[2];
    struct slice items[] = {quick_pack(a, &rooms[0]), quick_pack(b, &rooms[1])};
    int order = sign_of(slice_compare(a, b));
    assert_int_equal(sign_of(quick_compare(items[0], items[1])), order);
    /* Alone, an item is all prefix. Beside the other, it is split where they differ. */
    for (size_t count = 1; count <= COUNT_OF(items); count++) {
        struct series_shape shape;
        uint8_t bytes[sizeof rooms];
        size_t size = series_measure(items, count, &shape);
        series_write(bytes, items, count, &shape);
        struct series series = series_of(slice_of(bytes, size), count);
        struct series_probe probe = series_probe_of(&series, items[1]);
        assert_int_equal(sign_of(series_compare(&series, series_seek(&series, 0), &probe)), order);
    }
    struct text_room text_rooms[COUNT_OF(items)];
    quick_unpack_items(items, COUNT_OF(items), text_rooms);
    assert_slices_equal(items[0], a);
    assert_slices_equal(items[1], b);
}

static void chosen_texts_come_back_and_keep_their_order(void **state)
{
    (void)state;
    static const char *const texts[] = {
        // clang-format off
        "", "0", "-0", "-", "00", "007", "0007", "-0007", "7", "+7", "10", "9", "999", "1000", "9999", "10000",
        "-9", "-10", "-1000", "9223372036854775807", "9223372036854775808", "-9223372036854775808",
        "-9223372036854775809", "9999999999999999999", "10000000000000000000", "user:9", "user:10000", "user",
        "9.0.0.1", "10.0.0.1", "0123456789ab", "0123456789AB", "0123456789abcd", "0123456789abc",
        "123e4567-e89b-12d3-a456-426614174000", "123E4567-E89B-12D3-A456-426614174000",
        "123e4567-E89B-12d3-a456-426614174000", "123e4567-e89b-12d3-a456-42661417400g",
        "123e4567-e89b-12d3-a456-4266141740000", "123e4567_e89b-12d3-a456-426614174000",
        // clang-format on
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_packs_soundly(slice_of_text(texts[i]));
        for (size_t k = 0; k < COUNT_OF(texts); k++)
            assert_ordered_alike(slice_of_text(texts[i]), slice_of_text(texts[k]));
    }
}

static void near_ids_come_back_and_keep_their_order(void **state)
{
    (void)state;
    struct random random = random_seeded(test_seed());
    for (size_t round = 0; round < 60000; round++) {
        struct shaped_text rooms[2];
        enum id_kind kind = MIN(round % 8, IDS_NEARLY);
        uint32_t number = (uint32_t)random_next(&random);
        struct slice text = id_text(kind, number, &rooms[0]);
        assert_packs_soundly(text);
        assert_ordered_alike(text, id_text(kind, number ^ (uint32_t)random_below(&random, 24), &rooms[1]));
    }
}

enum {
    MOST_ITEMS = 60,
    LONGEST_ITEM = 1 + SHAPED_TEXT_SIZE,
};

static const struct series_limits LIMITS = {LONGEST_ITEM, TEXT_REFERENCE_SIZE};

static const struct heap no_pages; /* for series without references */

struct model {
    size_t count;
    struct {
        uint8_t bytes[LONGEST_ITEM];
        size_t size;
    } items[MOST_ITEMS];
    uint8_t *bytes; /* of exactly the series' size, for the sanitizers */
    size_t size;
};

static struct slice item_at(const struct model *model, size_t index)
{
    return slice_of(model->items[index].bytes, model->items[index].size);
}

static void insert(struct model *model, size_t index, struct slice text)
{
    memmove(model->items + index + 1, model->items + index, (model->count - index) * sizeof *model->items);
    uint8_t *bytes = model->items[index].bytes;
    struct text_room room;
    bytes[0] = PLAIN_TEXT;
    uint8_t *end =
        text.size > TEXT_MAX_SIZE ? slice_copy(bytes + 1, text) : slice_copy(bytes, quick_pack(text, &room));
    model->items[index].size = (size_t)(end - bytes);

    struct series_shape shape;
    size_t size =
        series_size_with(slice_of(model->bytes, model->size), model->count, item_at(model, index), &shape);
    model->bytes = memory_resize(model->bytes, MAX(size, model->size));
    series_insert(model->bytes, model->size, model->count++, index, item_at(model, index), &shape);
    model->bytes = memory_resize(model->bytes, model->size = size);
}

static void remove_run(struct model *model, size_t first, size_t count)
{
    model->size = series_remove(model->bytes, model->size, model->count, first, count);
    model->bytes = memory_resize(model->bytes, model->size);
    model->count -= count;
    memmove(model->items + first, model->items + first + count,
            (model->count - first) * sizeof *model->items);
}

static void assert_holds_the_model(struct slice bytes, const struct model *model)
{
    size_t references;
    assert_true(series_valid(bytes, model->count, LIMITS, &references) && references == 0);
    struct series series = series_of(bytes, model->count);
    assert_sound(series_check(&series));
    struct column_position forward = {0}, backward = series_seek(&series, model->count);
    struct text_room rooms[2];
    struct sought_text sought;
    sought_text_start(&sought, quick_unpack(item_at(model, model->count / 2), &rooms[1]));
    for (size_t i = 0; i < model->count; i++) {
        struct text_room room;
        struct column_position at = series_step(&series, &forward, false);
        assert_int_equal(at.offset, series_seek(&series, i).offset);
        struct slice text = quick_unpack(item_at(model, i), &rooms[0]);
        assert_slices_equal(series_text(&series, &no_pages, at, &room), text);
        assert_int_equal(series_holds(&series, &no_pages, at, &sought), slice_equal(text, sought.text));
        at = series_step(&series, &backward, true);
        assert_slices_equal(series_item(&series, at, &room), item_at(model, model->count - 1 - i));
    }
}

/* Also takes it apart, and writes it again. */
static void assert_matches(const struct model *model)
{
    struct slice bytes = slice_of(model->bytes, model->size), items[MOST_ITEMS];
    assert_holds_the_model(bytes, model);
    struct series series = series_of(bytes, model->count);
    uint8_t *room = memory_allocate(series_items_size(&series));
    series_items(&series, room, items);
    struct series_shape shape;
    size_t size = series_measure(items, model->count, &shape);
    uint8_t *again = memory_allocate(size);
    series_write(again, items, model->count, &shape);
    assert_holds_the_model(slice_of(again, size), model);
    memory_free(again);
    memory_free(room);
}

static void a_series_matches_an_array(void **state)
{
    (void)state;
    struct random random = random_seeded(test_seed());
    struct model *model = memory_zeroed(1, sizeof *model);
    bool forms_seen[SERIES_LONG + 1] = {0};
    for (size_t round = 0; round < 200; round++) {
        for (size_t step = 0; step < MOST_ITEMS; step++) {
            struct shaped_text room;
            uint32_t number = (uint32_t)random_next(&random);
            bool is_stranger = random_below(&random, 50) == 0;
            insert(model, random_below(&random, model->count + 1),
                   is_stranger || round % 5 == ID_KIND_COUNT ? shaped_text(round % SHAPE_COUNT, number, &room)
                                                             : id_text(round % 5, number, &room));
            assert_matches(model);
            forms_seen[model->bytes[0]] = true;
            size_t first = random_below(&random, model->count);
            if (random_below(&random, 8) == 0)
                remove_run(model, first, 1 + random_below(&random, model->count - first));
        }
        remove_run(model, 0, model->count);
        assert_int_equal(model->size, 0);
    }
    assert_true(forms_seen[SERIES_INTEGERS] && forms_seen[SERIES_COLUMN] && forms_seen[SERIES_LONG]);
    memory_free(model->bytes);
    memory_free(model);
}

/* Whatever the validator accepts must be safe to read. */
static void assert_damage_is_refused_or_harmless(const struct model *model)
{
    size_t references;
    for (size_t bit = 0; bit < 8 * model->size; bit++) {
        struct slice bytes = slice_of(model->bytes, model->size);
        assert_false(series_valid(slice_of(bytes.data, bit / 8), model->count, LIMITS, &references));
        model->bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
        if (series_valid(bytes, model->count, LIMITS, &references) && references == 0) {
            struct series series = series_of(bytes, model->count);
            struct column_position at = {0};
            for (struct text_room room; at.index < model->count; series_advance(&series, &at))
                assert_in_range(series_text(&series, &no_pages, at, &room).size, 0, LONGEST_ITEM);
            assert_ptr_equal(series.column.cells + at.offset, bytes.data + bytes.size);
        }
        model->bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
}

static void each_form_has_its_golden_bytes(void **state)
{
    (void)state;
    struct model *model = memory_zeroed(1, sizeof *model);
    insert(model, 0, SLICE("1000"));
    insert(model, 1, SLICE("-3"));
    assert_slices_equal(slice_of(model->bytes, model->size),
                        SLICE("\x00\x00\x02\xf3\x81\xff\xff\xff\xff\xff\x7f\xf5\x81\x0a\x7e"));
    assert_damage_is_refused_or_harmless(model);

    insert(model, 2, SLICE("job"));
    assert_slices_equal(slice_of(model->bytes, model->size),
                        SLICE("\x01\x00\xff\x03\x02\x04\x00\x03\xe8-3\xfejob"));
    assert_damage_is_refused_or_harmless(model);

    uint8_t zeros[TEXT_MAX_SIZE + 1] = {0};
    insert(model, 3, slice_of(zeros, sizeof zeros));
    struct slice start = SLICE("\x02\x03\x00\x02\x00\x04\x00\xfc\x00\x00\x03\xe8-3\xfejob\xfe");
    assert_int_equal(model->size, start.size + sizeof zeros);
    assert_slices_equal(slice_of(model->bytes, start.size), start);
    assert_damage_is_refused_or_harmless(model);
    memory_free(model->bytes);
    memory_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chosen_texts_come_back_and_keep_their_order),
        cmocka_unit_test(near_ids_come_back_and_keep_their_order),
        cmocka_unit_test(a_series_matches_an_array),
        cmocka_unit_test(each_form_has_its_golden_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
