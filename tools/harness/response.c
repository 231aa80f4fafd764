#include "tools/harness/response.h"

#include <inttypes.h>
#include <stdlib.h>

bool response_is_aggregate(const struct response *response)
{
    return response->kind == RESPONSE_ARRAY || response->kind == RESPONSE_MAP ||
           response->kind == RESPONSE_SET || response->kind == RESPONSE_PUSH;
}

int response_compare(const struct response *a, const struct response *b)
{
    if (a->marker != b->marker)
        return a->marker - b->marker;
    if (a->kind != b->kind)
        return (int)a->kind - (int)b->kind;
    if (a->count != b->count)
        return a->count < b->count ? -1 : 1;
    int order = slice_compare(a->text, b->text);
    for (size_t i = 0; order == 0 && i < a->count; i++)
        order = response_compare(&a->items[i], &b->items[i]);
    return order;
}

static int compare_items(const void *a, const void *b)
{
    return response_compare(a, b);
}

void response_sort(struct response *response, size_t width)
{
    if (response->count > width)
        qsort(response->items, response->count / width, width * sizeof *response->items, compare_items);
}

static void describe_items(const struct response *response, struct buffer *out)
{
    bool is_map = response->kind == RESPONSE_MAP;
    if (response->kind == RESPONSE_SET || response->kind == RESPONSE_PUSH)
        buffer_printf(out, "%c", response->marker);
    buffer_printf(out, is_map ? "{" : "[");
    for (size_t i = 0; i < response->count; i++) {
        if (i > 0)
            buffer_printf(out, is_map && i % 2 ? ": " : ", ");
        response_describe(&response->items[i], out);
    }
    buffer_printf(out, is_map ? "}" : "]");
}

void response_describe(const struct response *response, struct buffer *out)
{
    if (response_is_aggregate(response)) {
        describe_items(response, out);
        return;
    }
    switch (response->kind) {
    case RESPONSE_NIL:
        buffer_printf(out, response->marker == RESPONSE_ARRAY ? "null array" : "null");
        break;
    case RESPONSE_INTEGER:
        buffer_printf(out, "%" PRId64, response->integer);
        break;
    case RESPONSE_BOOLEAN:
        buffer_printf(out, response->integer ? "true" : "false");
        break;
    case RESPONSE_ERROR:
        buffer_printf(out, "error ");
        buffer_append_escaped(out, response->text);
        break;
    default:
        if (response->kind != RESPONSE_TEXT)
            buffer_printf(out, "%c", response->marker);
        buffer_printf(out, "\"");
        buffer_append_escaped(out, response->text);
        buffer_printf(out, "\"");
    }
}

bool response_info_field(const struct response *info, const char *field, struct slice *value)
{
    size_t size = strlen(field);
    for (const char *line = response_text(info); line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (strncmp(line, field, size) == 0 && line[size] == ':') {
            *value = slice_of(line + size + 1, strcspn(line + size + 1, "\r\n"));
            return true;
        }
    }
    return false;
}
