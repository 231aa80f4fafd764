#include "structures/text/packing.h"

#include "base/memory.h"
#include "base/random.h"
#include "structures/text/quick_packing.h"
#include "tests/support/shaped_text.h"

#include <stdio.h>
#include <stdlib.h>

#define UUID "123e4567-e89b-42d3-a456-426614174000"
#define UUID_BYTES "\x12\x3e\x45\x67\xe8\x9b\x42\xd3\xa4\x56\x42\x66\x14\x17\x40\x00"

/* The argument has its exact size, so that ASan sees a read past it. */
static struct slice convert(struct slice (*function)(struct slice, struct text_room *), struct slice bytes,
                            struct text_room *room)
{
    uint8_t *copy = memory_allocate(bytes.size);
    slice_copy(copy, bytes);
    struct slice result = function(slice_of(copy, bytes.size), room);
    memory_free(copy);
    return result;
}

/* Returns the packed size. */
static size_t round_trip(struct slice text)
{
    struct text_room rooms[2];
    struct slice packed = convert(text_pack, text, &rooms[0]);
    assert_slices_equal(convert(text_unpack, packed, &rooms[1]), text);
    assert_true(packed.size <= text.size + 1);
    assert_true(packed.size == 0 || packed.data[0] != PACKED_NEVER_FIRST);
    return packed.size;
}

static void test_golden_bytes(void **state)
{
    (void)state;
    const struct slice cases[][2] = {
        {SLICE(""), SLICE("")},
        {SLICE("X-999"), SLICE("X-999")},
        {SLICE("0042"), SLICE("\x00\x00\x2a")},
        {SLICE("-0"), SLICE("-0")},
        {SLICE("user:1234567"), SLICE("\x8e:\x03\x12\xd6\x87")},
        {SLICE("9999999999999999999"), SLICE("\x0f\x8a\xc7\x23\x04\x89\xe7\xff\xff")},
        {SLICE("99999999999999999997"), SLICE("\x0f\x8a\xc7\x23\x04\x89\xe7\xff\xff\x37")},
        {SLICE("session:" UUID), SLICE("\x8f:\x10" UUID_BYTES)},
        {SLICE("123E4567-E89B-42D3-A456-426614174000"), SLICE("\x11" UUID_BYTES)},
        {SLICE("00c0ffee1234"), SLICE("\x12\x06\x00\xc0\xff\xee\x12\x34")},
        {SLICE("00C0FFEE1234F"), SLICE("\x13\x06\x00\xc0\xff\xee\x12\x34\x46")},
        {SLICE("10.0.255.7:80"), SLICE("\x14\x0a\x00\xff\x07:80")},
        {SLICE("anna@gmail.com"), SLICE("\x9c\xd2\x85")},
        {SLICE("{\"k\":\"x\"}"), SLICE("\x15k\x19x\x16")},
        {SLICE("Z\xc3\xbc 1234"), SLICE("Z\xfe\xc3\xbc 1234")},
        {SLICE("\xff"), SLICE("\xfe\xff")},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct text_room room;
        assert_slices_equal(text_pack(cases[i][0], &room), cases[i][1]);
        round_trip(cases[i][0]);
    }
}

/* The manual lists the symbols in the order of their codes, each followed by a bar. */
static void test_symbols_are_those_of_the_manual(void **state)
{
    (void)state;
    const char *line = (const char *)test_read("docs/format/text.md").data;
    size_t count = 0;
    while ((line = strstr(line + 1, "\n    0x"))) {
        char *text;
        uint8_t code = (uint8_t)strtoul(line, &text, 16);
        for (text += strlen("  "); *text != '\n'; code++, count++) {
            struct text_room room;
            struct slice symbol = slice_of(text, strcspn(text, "|"));
            assert_slices_equal(text_pack(symbol, &room), slice_of(&code, 1));
            round_trip(symbol);
            text += symbol.size + 1;
        }
    }
    assert_int_equal(count, 138);
}

static void test_texts_that_nearly_pack_come_back(void **state)
{
    (void)state;
    const char *const texts[] = {
        UUID,
        "123E4567-E89B-42D3-A456-426614174000",
        "00000000-0000-0000-0000-000000000000",
        "da39a3ee5e6b4b0d3255bfef95601890afd80709",
        "DA39A3EE5E6B4B0D3255",
        "192.168.0.255",
        "-9223372036854775808",
        "user:00000000042",
        "ann.lee@hotmail.com",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct slice text = slice_of_text(texts[i]);
        assert_true(round_trip(text) <= 2 + text.size / 2);
        for (size_t at = 0; at < text.size; at++) {
            round_trip(slice_of(text.data, at));
            round_trip(slice_of(text.data + at, text.size - at));
            uint8_t changed[TEXT_MAX_SIZE];
            slice_copy(changed, text);
            for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
                changed[at] = (uint8_t)byte;
                round_trip(slice_of(changed, text.size));
            }
        }
    }
}

static void test_runs_of_every_length_come_back(void **state)
{
    (void)state;
    for (const char *byte = "09aF."; *byte; byte++) {
        uint8_t text[TEXT_MAX_SIZE];
        memset(text, *byte, sizeof text);
        for (size_t size = 0; size <= sizeof text; size++)
            round_trip(slice_of(text, size));
    }
}

static void test_mixtures_come_back(void **state)
{
    (void)state;
    const char *const pieces[] = {UUID, "0",  "00", "1",    "25",   "255",        "256",    "12345678",
                                  ".",  "1.", "-",  "beef", "BEEF", "@gmail.com", "\": \"", "\xc3\xa9"};
    struct random random = random_seeded(test_seed());
    for (unsigned round = 0; round < 50000; round++) {
        uint8_t text[TEXT_MAX_SIZE + sizeof UUID];
        size_t size = random_below(&random, TEXT_MAX_SIZE + 1);
        for (uint8_t *end = text; end < text + size;)
            end = slice_copy(end, slice_of_text(pieces[random_below(&random, COUNT_OF(pieces))]));
        round_trip(slice_of(text, size));
    }
}

static void test_any_bytes_unpack_within_the_limit(void **state)
{
    (void)state;
    struct random random = random_seeded(test_seed());
    for (unsigned round = 0; round < 50000; round++) {
        uint8_t bytes[2 * PACKED_MAX_SIZE];
        struct text_room room;
        size_t size = random_below(&random, sizeof bytes + 1);
        random_fill(&random, bytes, size);
        assert_true(convert(text_unpack, slice_of(bytes, size), &room).size <= TEXT_MAX_SIZE);
    }
}

static void test_a_uuid_is_spelt_only_by_its_own_text(void **state)
{
    (void)state;
    static const char *const labels[] = {"", "x", "session:", "user:token:name:time:"};
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        char bytes[64];
        struct slice text =
            slice_of(bytes, (size_t)snprintf(bytes, sizeof bytes, "%s3f2b8c1e-7a4d-4e09-b1c6-52d9e0a7f813",
                                             labels[i]));
        struct text_room room;
        struct slice packed = text_pack(text, &room);
        for (size_t shared = 0; shared <= packed.size; shared++) {
            struct slice prefix = slice_of(packed.data, shared),
                         cell = slice_of(packed.data + shared, packed.size - shared);
            assert_int_equal(packed_spells_uuid(prefix, cell, text), cell.size >= 16);
            assert_false(packed_spells_uuid(prefix, cell, slice_of(bytes, text.size - 1)));
            assert_false(packed_spells_uuid(prefix, cell, slice_of(bytes, text.size + 1)));
            for (size_t at = 0; at < text.size; at++) {
                bytes[at] ^= 'a' ^ 'A';
                assert_false(packed_spells_uuid(prefix, cell, text));
                bytes[at] ^= 'a' ^ 'A';
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_golden_bytes),
        cmocka_unit_test(test_symbols_are_those_of_the_manual),
        cmocka_unit_test(test_texts_that_nearly_pack_come_back),
        cmocka_unit_test(test_runs_of_every_length_come_back),
        cmocka_unit_test(test_mixtures_come_back),
        cmocka_unit_test(test_any_bytes_unpack_within_the_limit),
        cmocka_unit_test(test_a_uuid_is_spelt_only_by_its_own_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
