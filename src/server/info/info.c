#include "server/info/info.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void info_put_number(struct info *info, const char *name, uint64_t value)
{
    buffer_printf(&info->text, "%s:%" PRIu64 "\r\n", name, value);
}

void info_put_text(struct info *info, const char *name, const char *format, ...)
{
    char value[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value, sizeof value, format, arguments);
    va_end(arguments);
    for (char *at = value; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = ' ';
    buffer_printf(&info->text, "%s:%s\r\n", name, value);
}
