#include "tests/inspect/inspection.h"

#include "tests/support/holdings.h"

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

int64_t current_lsn(struct remote *client)
{
    return info_integer(client, "master_repl_offset");
}

struct slice commands_in(struct outcome outcome)
{
    return slice_of(outcome.output, outcome.output_size);
}

size_t command_size(struct slice commands)
{
    char *at = (char *)commands.data;
    assert_int_equal(*at, '*');
    for (long count = strtol(at + 1, &at, 10); count > 0; count--) {
        long size = strtol(at + strlen("\r\n$"), &at, 10);
        at += strlen("\r\n") + (size_t)size;
    }
    return (size_t)(at - (char *)commands.data) + strlen("\r\n");
}

size_t find_command(struct slice commands, const char *word)
{
    const char *spelled = test_format("$%zu\r\n%s\r\n", strlen(word), word);
    size_t at = 0;
    for (size_t size; at < commands.size; at += size) {
        size = command_size(slice_of(commands.data + at, commands.size - at));
        if (memmem(commands.data + at, size, spelled, strlen(spelled)))
            break;
    }
    return at;
}

struct outcome try_pipe_into(const struct instance *node, struct slice commands)
{
    return program_run((struct child_options){
        .arguments = LIST("redis-cli", "-h", "127.0.0.1", "-p", test_format("%d", node->port), "--pipe"),
        .input = test_file("commands.resp", commands)});
}

void pipe_into(const struct instance *node, struct slice commands)
{
    assert_contains(program_succeeded(try_pipe_into(node, commands)).output, "errors: 0,");
}

void expect_all(struct remote *client, const char *lines)
{
    while (*lines) {
        const char *arrow = strstr(lines, " => ");
        assert_non_null(arrow);
        const char *pattern = arrow + strlen(" => ");
        int size = (int)strcspn(pattern, ";");
        expect(client, test_format("%.*s", (int)(arrow - lines), lines), test_format("%.*s", size, pattern));
        lines = pattern + size + (pattern[size] == ';');
    }
}

void assert_same_holdings(struct remote *expected, struct remote *found)
{
    struct buffer texts[2] = {0};
    holdings_describe(expected, &texts[0]);
    holdings_describe(found, &texts[1]);
    holdings_expect_equal(&texts[0], &texts[1]);
}
