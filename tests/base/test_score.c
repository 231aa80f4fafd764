#include "base/bytes.h"
#include "base/random.h"
#include "base/score.h"
#include "tests/support/test.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char *spell(double value, uint8_t room[SCORE_TEXT_SIZE])
{
    struct slice alone = score_format(value, room), in_batch;
    struct score_room batch_room;
    scores_format(&value, 1, &in_batch, &batch_room);
    assert_true(slice_equal(in_batch, alone));
    room[alone.size] = 0;
    return (const char *)room;
}

static void scores_are_spelled_as_redis_does(void **state)
{
    (void)state;
    static const char *const spellings[] = {
        "0",
        "-0",
        "1",
        "-17",
        "inf",
        "-inf",
        "0.1",
        "27.5",
        "-2.5",
        "1000000000000000000",
        "4611686018427387904",
        "4611686018427389000",
        "5e+18",
        "12345678901234567000",
        "12345678901230000000",
        "1.2345678901e+19",
        "1e+21",
        "1.2345678901234568e+24",
        "0.000001",
        "1e-7",
        "1.5e-6",
        "0.000015",
        "1.23456e-4",
        "0.00123456",
        "1234.5678901234",
        "1.2345678901234e+4",
        "1700000000.123456",
        "1.7000000001234567e+9",
        "0.30000000000000004",
        "5e-324",
        "1.7976931348623157e+308",
        "-2.2250738585072014e-308",
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        double value;
        uint8_t room[SCORE_TEXT_SIZE];
        assert_true(score_parse(slice_of_text(spellings[i]), &value));
        assert_string_equal(spell(value, room), spellings[i]);
    }
}

static void bad_scores_are_refused(void **state)
{
    (void)state;
    const struct slice never[] = {SLICE("nan"), SLICE("-"),     SLICE("."),  SLICE("-."),  SLICE("1e"),
                                  SLICE("1 "),  SLICE("1.2.3"), SLICE("1-"), SLICE("1\0"), SLICE("--1")};
    const struct slice only_as_bounds[] = {SLICE(""), SLICE(" 1"), SLICE("1e400"), SLICE("1e-400")};
    double value;
    for (size_t i = 0; i < COUNT_OF(never); i++)
        assert_false(score_parse(never[i], &value) || score_parse_bound(never[i], &value));
    for (size_t i = 0; i < COUNT_OF(only_as_bounds); i++)
        assert_true(!score_parse(only_as_bounds[i], &value) && score_parse_bound(only_as_bounds[i], &value));
}

static void assert_parsed_like_strtod(const char *text)
{
    double value;
    double wanted = strtod(text, NULL);
    assert_true(score_parse(slice_of_text(text), &value));
    assert_int_equal(load_u64(&value), load_u64(&wanted));
}

static void scores_are_parsed_like_strtod(void **state)
{
    (void)state;
    static const char *const texts[] = {".5",   "5.",   "+3",       "007",
                                        "-0.0", "0x10", "Infinity", "9007199254740993"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_parsed_like_strtod(texts[i]);
    assert_parsed_like_strtod(test_format("%0200d.25", 1));
    struct random random = random_seeded(test_seed());
    for (int i = 0; i < 20000; i++) {
        char text[64];
        snprintf(text, sizeof text, "%.*f", i % 18, ldexp((double)(int64_t)random_next(&random), -(i % 70)));
        assert_parsed_like_strtod(text);
    }
}

static int significant_digits(const char *text)
{
    int count = 0;
    int last_nonzero = 0;
    for (; *text && *text != 'e'; text++) {
        count += *text >= (count ? '0' : '1');
        last_nonzero = *text > '0' ? count : last_nonzero;
    }
    return last_nonzero;
}

static void assert_shortest(double value)
{
    uint8_t room[SCORE_TEXT_SIZE];
    const char *text = spell(value, room);
    if (strtod(text, NULL) != value)
        FAIL("%a does not read back from %s", value, text);
    /* Whole numbers up to 2^62 are spelled in full. */
    int digits = significant_digits(text);
    if (digits < 2 || (fabs(value) > 0x1p53 && fabs(value) <= 0x1p62))
        return;
    char other[64];
    snprintf(other, sizeof other, "%.*e", digits - 2, value);
    if (strtod(other, NULL) == value)
        FAIL("%s is shorter than %s", other, text);
    snprintf(other, sizeof other, "%.*e", digits - 1, value);
    if (strtod(other, NULL) == value && strtold(other, NULL) != strtold(text, NULL))
        FAIL("%s is nearer than %s", other, text);
}

static void spellings_are_shortest_and_read_back(void **state)
{
    (void)state;
    for (int exponent = DBL_MIN_EXP - DBL_MANT_DIG; exponent < DBL_MAX_EXP; exponent++) {
        assert_shortest(ldexp(1, exponent));
        assert_shortest(nextafter(ldexp(1, exponent), 0));
    }
    struct random random = random_seeded(test_seed());
    for (int64_t i = test_setting("VENN_SCORE_ROUNDS", 15000); i > 0; i--) {
        uint64_t bits = random_next(&random);
        if (isfinite(load_double(&bits)))
            assert_shortest(load_double(&bits));
        assert_shortest(ldexp((double)(bits >> i % 60), -(int)random_below(&random, 100)));
        assert_shortest((double)(bits >> (10 + i % 50)) / pow(10, (double)random_below(&random, 12)));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scores_are_spelled_as_redis_does),
        cmocka_unit_test(bad_scores_are_refused),
        cmocka_unit_test(scores_are_parsed_like_strtod),
        cmocka_unit_test(spellings_are_shortest_and_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
