#include "tools/inspect/output/resp.h"

#define MULTI SLICE("*1\r\n$5\r\nMULTI\r\n")
#define EXEC SLICE("*1\r\n$4\r\nEXEC\r\n")

static void append_header(struct buffer *out, uint8_t kind, size_t count)
{
    buffer_append_byte(out, kind);
    buffer_append(out, INTEGER_TEXT(count));
    buffer_append(out, SLICE("\r\n"));
}

static void append_word(struct buffer *out, struct slice bytes)
{
    append_header(out, '$', bytes.size);
    buffer_append(out, bytes);
    buffer_append(out, SLICE("\r\n"));
}

void arguments_add(struct arguments *arguments, struct slice bytes)
{
    append_word(&arguments->text, bytes);
    arguments->count++;
}

void arguments_add_all(struct arguments *arguments, const struct arguments *more)
{
    buffer_append(&arguments->text, buffer_slice(&more->text));
    arguments->count += more->count;
}

bool arguments_are_full(const struct arguments *arguments)
{
    return arguments->text.size >= BATCH_SIZE || arguments->items >= BATCH_ITEMS;
}

void arguments_clear(struct arguments *arguments)
{
    arguments->text.size = arguments->count = arguments->items = 0;
}

void arguments_free(struct arguments *arguments)
{
    buffer_free(&arguments->text);
    arguments_clear(arguments);
}

static void put_multi_before_group(struct resp *resp)
{
    size_t size = resp->text.size - resp->group_start;
    buffer_extend(&resp->text, MULTI.size);
    uint8_t *start = resp->text.data + resp->group_start;
    memmove(start + MULTI.size, start, size);
    slice_copy(start, MULTI);
}

static void select_database(struct resp *resp)
{
    if (resp->has_selected && resp->selected == resp->database)
        return;
    append_header(&resp->text, '*', 2);
    append_word(&resp->text, SLICE("SELECT"));
    append_word(&resp->text, INTEGER_TEXT(resp->database));
    resp->has_selected = true;
    resp->selected = resp->database;
}

void resp_send(struct resp *resp, const struct slice *words, size_t count, struct arguments *rest)
{
    if (resp->group == GROUP_OF_ONE) {
        put_multi_before_group(resp);
        resp->group = GROUP_OF_MANY;
    }
    if (resp->text.size >= BATCH_SIZE)
        sink_write(resp->sink, &resp->text);
    select_database(resp);
    if (resp->group == GROUP_EMPTY) {
        resp->group_start = resp->text.size;
        resp->group = GROUP_OF_ONE;
    }
    append_header(&resp->text, '*', count + (rest ? rest->count : 0));
    for (size_t i = 0; i < count; i++)
        append_word(&resp->text, words[i]);
    if (rest) {
        buffer_append(&resp->text, buffer_slice(&rest->text));
        arguments_clear(rest);
    }
}

void resp_open_group(struct resp *resp)
{
    resp->group = GROUP_EMPTY;
}

void resp_close_group(struct resp *resp)
{
    if (resp->group == GROUP_OF_MANY)
        buffer_append(&resp->text, EXEC);
    resp->group = GROUP_NONE;
}

void resp_end(struct resp *resp)
{
    if (resp->group == GROUP_OF_ONE)
        resp->text.size = resp->group_start;
    sink_write(resp->sink, &resp->text);
    buffer_free(&resp->text);
}
