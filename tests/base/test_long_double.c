#include "base/long_double.h"

#include "base/random.h"
#include "tests/support/shaped_text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void assert_printed_as_by_printf(long double value)
{
    char expected[LONG_DOUBLE_TEXT_SIZE];
    int size = snprintf(expected, sizeof expected, "%.17Lf", fabsl(value) < 5e-18L ? 0 : value);
    while (expected[size - 1] == '0')
        size--;
    size -= expected[size - 1] == '.';
    uint8_t room[LONG_DOUBLE_TEXT_SIZE];
    assert_slices_equal(long_double_format(value, room), slice_of(expected, (size_t)size));
}

static void test_printing_matches_the_c_library(void **state)
{
    (void)state;
    struct random random = random_seeded(test_seed());
    for (int round = 0; round < 30000; round++) {
        /* Few bits make ties, and nearly all of them make carries. */
        uint64_t bits = random_next(&random) >> random_below(&random, 64);
        long double value =
            ldexpl((long double)(round % 4 ? bits : ~bits), 8 - (int)random_below(&random, 150));
        assert_printed_as_by_printf(round % 3 ? value : -value);
    }
}

static void test_parsing_matches_the_c_library(void **state)
{
    (void)state;
    static const char alphabet[] = "0123456789012345678901234567890123456789..-";
    struct random random = random_seeded(test_seed());
    for (int round = 0; round < 30000; round++) {
        char text[24] = {0};
        size_t size = 1 + random_below(&random, sizeof text - 2);
        for (size_t i = 0; i < size; i++)
            text[i] = alphabet[random_below(&random, sizeof alphabet - 1)];
        char *end;
        long double expected = strtold(text, &end), value;
        assert_int_equal(long_double_parse(slice_of(text, size), &value), end == text + size);
        if (end == text + size)
            assert_true(value == expected && !signbit(value) == !signbit(expected));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_printing_matches_the_c_library),
        cmocka_unit_test(test_parsing_matches_the_c_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
