/* The small pieces that everything stands on. */
#include "tests/support/test.h"

#include "base/bytes.h"
#include "base/glob.h"
#include "base/hash.h"
#include "base/number.h"
#include "base/random.h"
#include "base/threads/job.h"

#include <inttypes.h>
#include <stdio.h>

/* Stored pages depend on these. They are what CPython 3.11 gives under PYTHONHASHSEED=0. */
static void the_hash_is_siphash_1_3(void **state)
{
    static const size_t sizes[] = {1, 2, 3, 4, 7, 8, 9, 16, 17};
    static const uint64_t hashes[] = {0x407448d2b89b1813, 0x555508cbc6add439, 0xc03bc3a0042630f2,
                                      0xe3d1d5fdd52aae89, 0x6db12aae9070f506, 0x3f7b849c0b8e35ea,
                                      0xf89b34a3d11eb6e5, 0x94f60d3d29e6a312, 0x61c47e6da27eaccc};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        assert_int_equal(hash_bytes(&(struct hash_key){{0, 0}}, slice_of("abcdefghijklmnopq", sizes[i])),
                         hashes[i]);
}

static void integers_and_varints_read_back(void **state)
{
    (void)state;
    struct random random = random_seeded(test_seed());
    struct buffer bytes = {0};
    for (int i = 0; i < 20000; i++) {
        int64_t value = i == 0   ? INT64_MIN
                        : i == 1 ? INT64_MAX
                                 : (int64_t)random_next(&random) >> random_below(&random, 64);
        uint8_t room[INTEGER_TEXT_SIZE];
        char expected[INTEGER_TEXT_SIZE];
        int64_t parsed = 0;
        snprintf(expected, sizeof expected, "%" PRId64, value);
        assert_true(slice_equal(integer_format(value, room), slice_of_text(expected)));
        uint8_t aligned[ALIGNED_INTEGER_SIZE];
        assert_true(slice_equal(integer_format_aligned(value, aligned), slice_of_text(expected)));
        assert_true(integer_parse(slice_of_text(expected), &parsed) && parsed == value);

        bytes.size = 0;
        append_varint(&bytes, zigzag_encode(value));
        assert_int_equal(bytes.size, varint_size(zigzag_encode(value)));
        struct reader whole = reader_of(buffer_slice(&bytes));
        assert_true(zigzag_decode(read_varint(&whole)) == value && reader_finished(&whole));
        struct reader cut = reader_of(slice_of(bytes.data, bytes.size - 1));
        assert_true(read_varint(&cut) == 0 && cut.failed);
    }
    buffer_free(&bytes);
}

static void only_canonical_integers_parse(void **state)
{
    static const char *const texts[] = {"",
                                        "-",
                                        "-0",
                                        "01",
                                        "+1",
                                        " 1",
                                        "1 ",
                                        "1.0",
                                        "9223372036854775808",
                                        "-9223372036854775809",
                                        "18446744073709551617"};
    (void)state;
    int64_t value;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_false(integer_parse(slice_of_text(texts[i]), &value));
    for (size_t size = 2; size <= 19; size++) {
        for (unsigned change = 0; change < (size - 1) * 256; change++) {
            uint8_t digits[] = "1234567890123456789", byte = (uint8_t)change;
            digits[1 + change / 256] = byte;
            assert_int_equal(integer_parse(slice_of(digits, size), &value), byte >= '0' && byte <= '9');
        }
    }
}

static void globs_match_without_backtracking_far(void **state)
{
    static const struct {
        const char *pattern, *text;
        bool matches;
    } cases[] = {
        {"", "", true},
        {"*", "", true},
        {"?", "", false},
        {"h?llo", "hello", true},
        {"h*o*", "hello", true},
        {"*l", "hello", false},
        {"h[a-f]*", "he", true},
        {"h[f-a]", "he", true},
        {"h[^e]", "he", false},
        {"[\\]]", "]", true},
        {"a\\*", "a*", true},
        {"a\\*", "ab", false},
        {"[ab", "b", true},
        {"a\\", "a\\", true},
        {"[]", "a", false},
        {"A", "a", false},
        {"*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*b",
         "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", false},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (glob_match(slice_of_text(cases[i].pattern), slice_of_text(cases[i].text), false) !=
            cases[i].matches)
            FAIL("%s against %s", cases[i].pattern, cases[i].text);
    assert_true(glob_match(SLICE("[A-C]x"), SLICE("bX"), true));
}

/* For patterns without classes or escapes. */
static bool model_matches(const char *pattern, const char *text)
{
    if (*pattern == '*')
        return model_matches(pattern + 1, text) || (*text && model_matches(pattern, text + 1));
    if (!*pattern || !*text)
        return *pattern == *text;
    return (*pattern == '?' || *pattern == *text) && model_matches(pattern + 1, text + 1);
}

static void globs_match_as_a_model_does(void **state)
{
    (void)state;
    struct random random = random_seeded(test_seed());
    for (int round = 0; round < 50000; round++) {
        char pattern[8] = "", text[10] = "";
        for (size_t i = random_below(&random, sizeof pattern); i-- > 0;)
            pattern[i] = "abc**?"[random_below(&random, 6)];
        for (size_t i = random_below(&random, sizeof text); i-- > 0;)
            text[i] = "aabc*"[random_below(&random, 5)];
        if (glob_match(slice_of_text(pattern), slice_of_text(text), round % 2) !=
            model_matches(pattern, text))
            FAIL("%s against %s", pattern, text);
        assert_int_equal(glob_prefix(slice_of_text(pattern)).size, strcspn(pattern, "*?"));
    }
}

#define EXPECT_AS_PRINTF(...)                                                                                \
    do {                                                                                                     \
        char expected[256];                                                                                  \
        int size = snprintf(expected, sizeof expected, __VA_ARGS__);                                         \
        text.size = 1;                                                                                       \
        buffer_printf(&text, __VA_ARGS__);                                                                   \
        assert_string_equal(text.data + 1, expected);                                                        \
        assert_int_equal(text.size, 1 + size);                                                               \
    } while (0)

static void a_buffer_formats_as_printf_does(void **state)
{
    (void)state;
    struct buffer text = {0};
    buffer_append_byte(&text, '>');
    struct random random = random_seeded(test_seed());
    for (unsigned shift = 0; shift < 64; shift++) {
        uint64_t number = shift ? random_below(&random, UINT64_MAX) >> shift : UINT64_MAX;
        EXPECT_AS_PRINTF("%" PRIu64 "%s, %" PRId64 " %zu", number, "", (int64_t)~number, (size_t)number);
        EXPECT_AS_PRINTF("a %d b %u c %s.", (int)number, (unsigned)number, "text");
        EXPECT_AS_PRINTF("%s %d, and then %.2f%% of %04x", "plain", -1, (double)number, shift);
    }
    buffer_free(&text);
}

static void escaping_leaves_only_text(void **state)
{
    (void)state;
    struct buffer text = {0};
    buffer_append_escaped(&text, SLICE("篮球 \x1b[0m\\\n\0\xc2\x9b\xc0\xaf\xe2\x80\xae\xe7"));
    assert_string_equal(text.data, "篮球 \\x1b[0m\\\\\\x0a\\x00\\xc2\\x9b\\xc0\\xaf\\xe2\\x80\\xae\\xe7");
    buffer_free(&text);
}

static void count_to_three(struct job *job, void *counter)
{
    for (int *count = counter; *count < 3;) {
        ++*count;
        job_spend(job, 1000000);
    }
}

static void a_job_pauses_when_its_slice_is_used(void **state)
{
    (void)state;
    int count = 0;
    struct job *job = job_create(count_to_three, &count);
    assert_false(job_run(job, 0));
    assert_int_equal(count, 1);
    assert_false(job_run(job, 0));
    assert_int_equal(count, 2);
    job_finish(job);
    assert_true(job_ended(job) && count == 3);
    job_destroy(job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_hash_is_siphash_1_3),
        cmocka_unit_test(integers_and_varints_read_back),
        cmocka_unit_test(only_canonical_integers_parse),
        cmocka_unit_test(globs_match_without_backtracking_far),
        cmocka_unit_test(globs_match_as_a_model_does),
        cmocka_unit_test(a_buffer_formats_as_printf_does),
        cmocka_unit_test(escaping_leaves_only_text),
        cmocka_unit_test(a_job_pauses_when_its_slice_is_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
