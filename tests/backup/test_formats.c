/* Times as they are typed, and the bytes of a backup. */
#include "tests/support/test.h"

#include "storage/backup/backup.h"
#include "tools/common/time_text.h"

#include <stdlib.h>
#include <time.h>

static const int64_t NOW_US = 1772373900000000; /* 2026-03-01T14:05:00Z */

static void reads_times(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"2026-03-01T14:05:09Z", "2026-03-01T14:05:09.000000Z"},
        {" 2026-03-01t14:05:09.25z\r\n", "2026-03-01T14:05:09.250000Z"},
        {"2026-03-01 15:05:09,123456789+01:00", "2026-03-01T14:05:09.123456Z"},
        {"2026-03-01 08:35 -0530", "2026-03-01T14:05:00.000000Z"},
        {"2026-03-01 16:05:00+02", "2026-03-01T14:05:00.000000Z"},
        {"2026-03-01 16:05 GMT+2", "2026-03-01T14:05:00.000000Z"},
        {"2026/3/1 9:05 UTC", "2026-03-01T09:05:00.000000Z"},
        {"20260301T140509Z", "2026-03-01T14:05:09.000000Z"},
        {"2026-03-01T15:05", "2026-03-01T14:05:00.000000Z"},
        {"2026-07-01 16:05:00.5", "2026-07-01T14:05:00.500000Z"},
        {"2026-03-01", "2026-02-28T23:00:00.000000Z"},
        {"now", "2026-03-01T14:05:00.000000Z"},
        {"10m", "2026-03-01T13:55:00.000000Z"},
        {"1h30m", "2026-03-01T12:35:00.000000Z"},
        {"1.5 Hours ago", "2026-03-01T12:35:00.000000Z"},
        {"-90s", "2026-03-01T14:03:30.000000Z"},
        {"1d 250ms", "2026-02-28T14:04:59.750000Z"},
        {"99999999999w", "1970-01-01T00:00:00.000000Z"},
        {"@1772373909.5", "2026-03-01T14:05:09.500000Z"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct parsed_time parsed;
        struct error error;
        if (time_parse(cases[i][0], NOW_US, &parsed, &error) != STATUS_OK)
            FAIL("%s", error.text);
        assert_string_equal(time_format(parsed.time_us).text, cases[i][1]);
    }
}

static void refuses_what_is_no_one_moment(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "not a time"},
        {"10", "not a time"},
        {"1772373909", "not a time"},
        {"1M", "not a time"},
        {"14:05", "not a time"},
        {"01/03/2026", "not a time"},
        {"2026-03-01 2:05 PM", "not a time"},
        {"2026-03-01 14:05 EST", "not a time"},
        {"2026-03-01T14:05+25:00", "not a time"},
        {"2026-02-29T00:00Z", "calendar"},
        {"2026-03-01T14:60Z", "calendar"},
        {"2026-03-29 02:30", "does not exist"},
        {"2026-10-25 02:30", "twice"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct parsed_time parsed;
        struct error error;
        assert_int_equal(time_parse(cases[i][0], NOW_US, &parsed, &error), STATUS_INVALID);
        assert_contains(error.text, cases[i][1]);
    }
}

#define U64(byte) byte "\0\0\0\0\0\0\0"

static void pins_a_point_and_a_run(void **state)
{
    (void)state;
    /* clang-format off */
    struct slice golden = SLICE(
        "0123456789abcdef" U64("\2") U64("\3") U64("\x09") U64("\5") U64("\7") "\1"
        "\1" "\x5b" "0123456789abcdef" U64("\2") U64("\1") U64("\x08") U64("\4") U64("\1") "\0\x10\0\0\0\0\0\0"
            U64("\x21") U64("\1") "\1r" "\6" U64("\3")
        "\1" "\6" U64("\x21") "\1\0\x40"
        "\1" "\x09" U64("\x22") "\2\x40\x30");
    /* clang-format on */
    struct backup_point point;
    struct error error;
    assert_int_equal(backup_point_decode(golden, &point, &error), STATUS_OK);
    assert_true(point.line == 3 && point.last_lsn == 9 && point.time_us == 5 && point.fingerprint == 7);
    assert_true(point.snapshots.items[0].lsn == 8 && point.chunks.items[0].size == 0x40);
    assert_true(point.log.items[0].id == 9 && point.log.items[0].pack == 2 &&
                point.log.items[0].offset == 0x40);
    struct buffer bytes = {0};
    backup_point_encode(&point, &bytes);
    assert_true(slice_equal(buffer_slice(&bytes), golden));
    backup_point_free(&point);

    bytes.size = 0;
    log_run_append(&bytes, &(struct batch){0, 1, 2, .first_lsn = 9, .time_us = 5, .stored = SLICE("\1x")});
    assert_true(slice_equal(buffer_slice(&bytes), SLICE("\0\0\1\0\2\0\0\0" U64("\x09") U64("\5") "\2\1x")));
    buffer_free(&bytes);
}

static void pins_the_catalog_and_refuses_a_newer_one(void **state)
{
    (void)state;
    const char *directory = test_directory();
    struct backup backup;
    struct error error;
    backup_begin(&backup, NULL, directory);
    backup.catalog = (struct backup_catalog){2, 3, 4, 1};
    assert_int_equal(backup_write_catalog(&backup, &error), STATUS_OK);
    struct slice written = test_read(test_format("%s/catalog", directory));
    assert_int_equal(written.size, 64);
    assert_memory_equal(written.data, "VENNBKUP" U64("\2") U64("\1") U64("\2") U64("\3") U64("\4") U64("\0"),
                        56);

    uint8_t *newer = (uint8_t *)written.data;
    newer[16] = 3;
    store_u64(newer + 56, checksum_of(slice_of(newer, 56), 0));
    assert_int_equal(folder_publish(&backup.folder, "new", "catalog", written, &error), STATUS_OK);
    assert_int_equal(backup_open(&backup, NULL, directory, BACKUP_SALVAGE, &error), STATUS_TOO_NEW);
    assert_contains(error.text, "(streams)");
    backup_close(&backup);
}

int main(void)
{
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    tzset();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_times),
        cmocka_unit_test(refuses_what_is_no_one_moment),
        cmocka_unit_test(pins_a_point_and_a_run),
        cmocka_unit_test(pins_the_catalog_and_refuses_a_newer_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
