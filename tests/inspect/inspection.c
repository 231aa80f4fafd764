#include "tests/inspect/inspection.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    LINE_SIZE = 1024,
    ARGUMENT_LIMIT = 32
};

struct outcome inspect(const char *line, ...)
{
    char text[LINE_SIZE];
    va_list values;
    va_start(values, line);
    assert_true(vsnprintf(text, sizeof text, line, values) < LINE_SIZE);
    va_end(values);
    struct phrase words = {0};
    phrase_split(&words, text);
    assert_true(words.count + 1 < ARGUMENT_LIMIT);
    const char *arguments[ARGUMENT_LIMIT] = {test_built("venn-inspect")};
    for (size_t i = 0; i < words.count; i++)
        arguments[i + 1] = test_format("%.*s", (int)words.items[i].size, (const char *)words.items[i].data);
    phrase_free(&words);
    return program_run((struct child_options){.arguments = arguments});
}

json_t *json_lines(const char *output)
{
    json_t *rows = json_array();
    for (const char *end; (end = strchr(output, '\n')); output = end + 1) {
        json_error_t error;
        json_t *row =
            json_loadb(output, (size_t)(end - output), JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &error);
        if (!json_is_object(row))
            FAIL("not a JSON object (%s): %.*s", error.text, (int)(end - output), output);
        json_array_append_new(rows, row);
    }
    assert_string_equal(output, "");
    return rows;
}

static void append_value(struct buffer *text, const json_t *value)
{
    char *dumped = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
    buffer_printf(text, "%s", json_is_string(value) ? json_string_value(value) : dumped ? dumped : "-");
    free(dumped);
}

const char *picked(const char *output, const char *fields)
{
    json_t *rows = json_lines(output);
    struct phrase names = {0};
    struct buffer text = {0};
    phrase_split(&names, fields);
    buffer_printf(&text, "%s", "");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        for (size_t j = 0; j < names.count; j++) {
            const json_t *value = json_object_getn(json_array_get(rows, i), (const char *)names.items[j].data,
                                                   names.items[j].size);
            if (j == 0 && !value)
                break;
            buffer_printf(&text, "%s", j ? " " : text.size ? "|" : "");
            append_value(&text, value);
        }
    }
    const char *result = test_format("%s", (const char *)text.data);
    buffer_free(&text);
    phrase_free(&names);
    json_decref(rows);
    return result;
}

void perform(struct remote *client, const char *lines)
{
    while (*lines) {
        int size = (int)strcspn(lines, ";");
        struct response *reply = ask(client, "%.*s", size, lines);
        if (reply->kind == RESPONSE_ERROR)
            FAIL("%.*s: %s", size, lines, response_text(reply));
        lines += size + (lines[size] == ';');
    }
}

int64_t last_lsn(const char *directory)
{
    return strtoll(picked(INSPECTED("verify %s --format json", directory), "lsn"), NULL, 10);
}
