#include "types/hash/hash.h"

#include "base/number.h"
#include "tests/support/value_rig.h"

enum {
    MOST_FIELDS = 1000,
    ABSENT = -1
};

struct model {
    enum shape shape;
    uint32_t field_count;
    int32_t values[MOST_FIELDS];
};

static void count_entry(void *context, const struct hashtable_entry *entry)
{
    (void)entry;
    ++*(uint64_t *)context;
}

static void compare_batches(const struct value *hash, unsigned parts)
{
    struct hash_iterator batches, entries;
    struct hashtable_entry entry;
    hash_iterate(hash, &batches);
    hash_iterate(hash, &entries);
    for (struct text_batch batch; hash_read(&batches, parts, &batch);) {
        for (const struct slice *text = batch.texts; text < batch.texts + batch.count;) {
            assert_true(hash_next(&entries, &entry));
            assert_slices_equal(text[0], parts & HASH_FIELDS ? entry.key : entry.value);
            if (parts == (HASH_FIELDS | HASH_VALUES))
                assert_slices_equal(text[1], entry.value);
            text += __builtin_popcount(parts);
        }
    }
    assert_false(hash_next(&entries, &entry));
}

static void compare(const struct value *hash, const void *context)
{
    const struct model *model = context;
    struct shaped_text room;
    struct slice value;
    struct text_room value_room;
    uint64_t count = 0;
    for (uint32_t i = 0; i < model->field_count; i++) {
        bool found = hash_get(hash, shaped_text(model->shape, i, &room), &value, &value_room);
        assert_int_equal(found, model->values[i] != ABSENT);
        if (found)
            assert_slices_equal(value, shaped_text(model->shape, (uint32_t)model->values[i], &room));
        count += found;
    }
    assert_int_equal(hash_count(hash), count);
    struct hash_iterator iterator;
    struct hashtable_entry entry;
    struct hashtable_entry ranked;
    uint64_t rank = 0;
    for (hash_iterate(hash, &iterator); hash_next(&iterator, &entry); rank++) {
        hash_at(hash, rank, &ranked, &value_room);
        assert_slices_equal(ranked.value, entry.value);
        assert_slices_equal(ranked.key, entry.key);
        assert_true(hash_get(hash, entry.key, &value, &value_room));
        assert_slices_equal(entry.value, value);
    }
    assert_int_equal(rank, count);
    compare_batches(hash, (unsigned)(1 + count % (HASH_FIELDS | HASH_VALUES)));
    uint64_t scanned = 0;
    for (uint64_t cursor = 0; (cursor = hash_scan(hash, cursor, 7, count_entry, &scanned)) != 0;)
        assert_true(scanned < count);
    assert_int_equal(scanned, count);
}

static void change_at_random(struct value_rig *rig, struct model *model, unsigned set_percent)
{
    struct shaped_text field_room;
    struct shaped_text value_room;
    uint32_t number = (uint32_t)random_below(&rig->random, model->field_count);
    struct slice field = shaped_text(model->shape, number, &field_room);
    bool was_absent = model->values[number] == ABSENT;
    if (random_below(&rig->random, 100) < set_percent) {
        uint32_t value = (uint32_t)random_below(&rig->random, MOST_FIELDS);
        model->values[number] = (int32_t)value;
        assert_int_equal(hash_set(&rig->value, field, shaped_text(model->shape, value, &value_room)),
                         was_absent);
    } else {
        model->values[number] = ABSENT;
        assert_int_equal(hash_remove(&rig->value, field), !was_absent);
    }
}

static void test_matches_a_model(void **state)
{
    (void)state;
    static const uint32_t field_counts[] = {2, 128, 300, MOST_FIELDS};
    static const uint8_t encodings[] = {HASH_FLAT, HASH_FLAT, HASH_SECTIONED, HASH_TABLE};
    for (size_t variant = 0; variant < SHAPE_COUNT * COUNT_OF(field_counts); variant++) {
        struct model model = {.shape = variant % SHAPE_COUNT,
                              .field_count = field_counts[variant / SHAPE_COUNT]};
        memset(model.values, ABSENT, sizeof model.values);
        struct value_rig rig;
        value_rig_start(&rig, VALUE_HASH);
        for (unsigned round = 0; round < 16; round++) {
            for (uint32_t step = 0; step < model.field_count; step++)
                change_at_random(&rig, &model, round % 8 < 4 ? 90 : 10);
            value_rig_compare(&rig, compare, &model);
        }
        if (model.shape != SHAPE_MIXED)
            assert_int_equal(rig.value.encoding, encodings[variant / SHAPE_COUNT]);
        value_rig_finish(&rig);
    }
}

static void test_integers_of_every_size_come_back(void **state)
{
    (void)state;
    for (unsigned bit = 0; bit < 64; bit++) {
        struct value_rig rig;
        value_rig_start(&rig, VALUE_HASH);
        uint64_t power = (uint64_t)1 << bit;
        const uint64_t integers[] = {power - 1, power, -power, -power - 1, 100 + bit};
        for (size_t i = 0; i < COUNT_OF(integers); i++) {
            uint8_t digits[INTEGER_TEXT_SIZE];
            struct slice text = integer_format((int64_t)integers[i], digits);
            hash_set(&rig.value, text, text);
            struct slice value;
            struct text_room room;
            assert_true(hash_get(&rig.value, text, &value, &room));
            assert_slices_equal(value, text);
        }
        assert_sound(hash_class.check(&rig.value));
        value_rig_finish(&rig);
    }
}

static void test_golden_flat_bytes(void **state)
{
    (void)state;
    struct value_rig rig;
    value_rig_start(&rig, VALUE_HASH);
    hash_set(&rig.value, SLICE("name"), SLICE("Ada"));
    hash_set(&rig.value, SLICE(""), SLICE("-300"));
    hash_set(&rig.value, SLICE("7"), SLICE("anna@gmail.com"));
    struct slice golden = SLICE("\3"
                                "\4\0\x87name"
                                "\3\x42\x4b"
                                "Ada\xd4\xfe\x9c\xd2\x85");
    assert_slices_equal(rig.value.flat, golden);
    assert_true(hash_class.flat_valid(HASH_FLAT, golden));
    assert_false(hash_class.flat_valid(HASH_TABLE, golden));
    for (size_t size = 0; size < golden.size; size++)
        assert_false(hash_class.flat_valid(HASH_FLAT, slice_of(golden.data, size)));
    value_rig_finish(&rig);
}

/* Adds numbered fields until the encoding changes, and returns how many there are then. */
static uint64_t fill_encoding(struct value *hash, struct slice value)
{
    uint8_t digits[INTEGER_TEXT_SIZE];
    for (uint8_t encoding = hash->encoding; hash->encoding == encoding;)
        assert_true(hash_set(hash, integer_format((int64_t)hash_count(hash), digits), value));
    assert_sound(hash_class.check(hash));
    return hash_count(hash);
}

static void test_sections_end_at_a_count_or_a_size(void **state)
{
    (void)state;
    static const uint8_t unpackable[65] = {0};
    for (size_t size = 0; size <= 64; size += 64) {
        struct value_rig rig;
        value_rig_start(&rig, VALUE_HASH);
        assert_int_equal(fill_encoding(&rig.value, slice_of(unpackable, size)), 129);
        assert_string_equal(hash_class.encoding_name(&rig.value), "hashtable");
        struct value copy = value_copy(&rig.value, NULL);
        assert_false(hash_set(&copy, SLICE("0"), slice_of(unpackable, sizeof unpackable)));
        assert_int_equal(copy.encoding, HASH_TABLE);
        assert_int_equal(hash_count(&copy), 129);
        value_destroy(&copy, NULL);
        /* With the long values, the first 128 fields take 66 bytes each and later ones 68. */
        assert_int_equal(fill_encoding(&rig.value, slice_of(unpackable, size)), size ? 365 : 513);
        value_rig_finish(&rig);
    }
}

static void test_golden_sections(void **state)
{
    (void)state;
    struct value_rig rig;
    value_rig_start(&rig, VALUE_HASH);
    hash_set(&rig.value, SLICE("name"), SLICE("Ada"));
    hash_set(&rig.value, SLICE("age"), SLICE("36"));
    uint8_t digits[INTEGER_TEXT_SIZE];
    for (int64_t left = (int64_t)fill_encoding(&rig.value, SLICE("")); left > 2; left--)
        assert_true(hash_remove(&rig.value, integer_format(left - 1, digits)));
    struct slice golden = SLICE("\2\0"
                                "\x22\0\x28\0\x28\0\x28\0\x28\0\x32\0\x32\0\x32\0"
                                "\x32\0\x32\0\x32\0\x32\0\x32\0\x32\0\x32\0\x32\0"
                                "\1\3age\xa4"
                                "\1\4name\3Ada");
    assert_slices_equal(rig.value.flat, golden);
    assert_true(hash_class.flat_valid(HASH_SECTIONED, golden));
    for (size_t size = 0; size < golden.size; size++)
        assert_false(hash_class.flat_valid(HASH_SECTIONED, slice_of(golden.data, size)));
    for (size_t at = 0; at < 34; at++) {
        uint8_t damaged[64];
        slice_copy(damaged, golden);
        damaged[at] ^= 1;
        assert_false(hash_class.flat_valid(HASH_SECTIONED, slice_of(damaged, golden.size)));
    }
    value_rig_finish(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_matches_a_model),   cmocka_unit_test(test_integers_of_every_size_come_back),
        cmocka_unit_test(test_golden_flat_bytes), cmocka_unit_test(test_sections_end_at_a_count_or_a_size),
        cmocka_unit_test(test_golden_sections),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
