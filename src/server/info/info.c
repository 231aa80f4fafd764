#include "server/info/info.h"

static void put_name(struct info *info, const char *name)
{
    struct slice text = slice_of_text(name);
    *short_copy(buffer_extend(&info->text, text.size + 1), text) = ':';
}

void info_put_number(struct info *info, const char *name, uint64_t value)
{
    put_name(info, name);
    buffer_append_decimal(&info->text, value);
    buffer_append(&info->text, SLICE("\r\n"));
}

void info_put_text(struct info *info, const char *name, const char *format, ...)
{
    put_name(info, name);
    size_t start = info->text.size;
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&info->text, format, arguments);
    va_end(arguments);
    for (uint8_t *at = info->text.data + start, *end = info->text.data + info->text.size; at < end; at++)
        *at = *at < ' ' || *at == 0x7f ? ' ' : *at;
    buffer_append(&info->text, SLICE("\r\n"));
}
