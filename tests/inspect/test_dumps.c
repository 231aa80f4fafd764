/* Any bytes come out whole, and stay text. */
#include "base/random.h"
#include "tests/inspect/inspection.h"

#include <stdio.h>
#include <stdlib.h>

static uint8_t hex_at(const char *digits)
{
    return (uint8_t)strtoul((const char[]){digits[0], digits[1], '\0'}, NULL, 16);
}

static void decode_json(const json_t *value, struct buffer *bytes)
{
    if (json_is_string(value)) {
        buffer_append(bytes, slice_of(json_string_value(value), json_string_length(value)));
        return;
    }
    const char *hex = json_string_value(json_object_get(value, "hex"));
    assert_non_null(hex);
    for (; *hex; hex += 2)
        buffer_append_byte(bytes, hex_at(hex));
}

/* As the manual tells it. Returns what follows the field. */
static const char *decode_csv(const char *at, struct buffer *bytes)
{
    bool quoted = *at == '"';
    for (at += quoted; quoted ? at[0] != '"' || at[1] == '"' : *at != ','; at++) {
        if (at[0] == '\\' && at[1] == 'x') {
            buffer_append_byte(bytes, hex_at(at + 2));
            at += 3;
        } else {
            at += *at == '\\' || *at == '"';
            buffer_append_byte(bytes, (uint8_t)*at);
        }
    }
    return at + quoted;
}

static void add_random_elements(struct phrase *request, size_t count)
{
    static const char *const pieces[] = {"=", "-",      "@",      "+",          " ",       "\"",
                                         ",", ";",      "\\",     "x41",        "\n",      "\t",
                                         "7", "\u00e9", "\uff1d", "\U0001f600", "\xc2\x9b"};
    struct random random = random_seeded(test_seed());
    for (size_t i = 0; i < count; i++) {
        struct buffer element = {0};
        for (uint64_t left = random_below(&random, 6); left > 0; left--) {
            if (random_below(&random, 5) == 0)
                buffer_append_byte(&element, (uint8_t)random_below(&random, UINT8_MAX + 1));
            else
                buffer_append(&element, slice_of_text(pieces[random_below(&random, COUNT_OF(pieces))]));
        }
        phrase_add(request, buffer_slice(&element));
        buffer_free(&element);
    }
}

static void json_and_csv_keep_any_bytes(void **state)
{
    enum {
        COUNT = 3000
    };
    struct served *served = *state;
    struct phrase request = {0};
    phrase_split(&request, "RPUSH list");
    add_random_elements(&request, COUNT);
    assert_int_equal(remote_call(served->client, &request)->integer, COUNT);

    json_t *rows = json_lines(INSPECTED("dump %s", served->node->directory));
    const char *csv = INSPECTED("dump %s --format csv", served->node->directory);
    assert_int_equal(json_array_size(rows), COUNT);
    for (size_t i = 0; i < COUNT; i++) {
        struct buffer from_json = {0}, from_csv = {0};
        const char *start = test_format("\n0,list,list,,%zu,,,", i);
        csv = strchr(csv, '\n');
        assert_memory_equal(csv, start, strlen(start));
        csv = decode_csv(csv + strlen(start), &from_csv);
        decode_json(json_object_get(json_array_get(rows, i), "value"), &from_json);
        assert_true(slice_equal(buffer_slice(&from_json), request.items[i + 2]));
        assert_true(slice_equal(buffer_slice(&from_csv), request.items[i + 2]));
        buffer_free(&from_json);
        buffer_free(&from_csv);
    }
    assert_string_equal(csv, ",\n");
    json_decref(rows);
    phrase_free(&request);
}

static void names_stay_text(void **state)
{
    static const char *const actors[] = {"\x1b", "\a", "\r", "\xff", "\xc2\x9b", "\xe2\x80\xae"};
    static const char *const verbs[] = {"keys", "prefixes", "log", "dump"};
    static const char *const formats[] = {"json", "csv", "table"};
    struct served *served = *state;
    const char *directory = served->node->directory;
    perform(served->client, "SADD '\\x1b[2J\\x07\\r\\xff:\\x00' '\\xc2\\x9b' '\\xe2\\x80\\xae'; SADD =1+1: "
                            "@SUM(1) -5 -5+1 'a\\x3b=b';"
                            "SADD '\"><script>alert(1)</script>:<b>&' +x");
    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        for (size_t j = 0; j < COUNT_OF(formats) - (strcmp(verbs[i], "dump") == 0); j++) {
            const char *output = INSPECTED("%s %s --format %s", verbs[i], directory, formats[j]);
            for (size_t k = 0; k < COUNT_OF(actors); k++)
                assert_null(strstr(output, actors[k]));
            if (j == 0)
                json_decref(json_lines(output));
        }
    }
    const char *csv = INSPECTED("dump %s --format csv", directory);
    for (const char *const *field =
             LIST(",\\x3d1+1:,", ",\\x40SUM(1),", ",-5,", ",\\x2d5+1,", ",\\x2bx,", "a\\x3b=b");
         *field; field++)
        assert_contains(csv, *field);

    const char *page = INSPECTED("report %s", directory);
    assert_contains(page, "&#60;script&#62;alert(1)");
    for (const char *const *markup = LIST("<script", "<b>", "\x1b", "\xff"); *markup; markup++)
        assert_null(strstr(page, *markup));

    struct outcome got =
        RUN_OK(test_built("venn-inspect"), "get", directory, "--escaped", "\\x1b[2J\\x07\\x0d\\xff:\\x00");
    assert_contains(got.output, "\n\\xc2\\x9b\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        served_test(json_and_csv_keep_any_bytes),
        served_test(names_stay_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
