#include "base/status.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void add_cause(struct error *error, const char *cause)
{
    size_t size = strlen(error->text);
    if (snprintf(error->text + size, sizeof error->text - size, ": %s", cause) < 0)
        error->text[size] = '\0';
}

/* Through a copy, as an argument may be the old message. */
__attribute__((format(printf, 2, 0))) static void format_message(struct error *error, const char *format,
                                                                 va_list arguments)
{
    struct error message;
    vsnprintf(message.text, sizeof message.text, format, arguments);
    *error = message;
}

enum status error_set(struct error *error, enum status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    format_message(error, format, arguments);
    va_end(arguments);
    return status;
}

enum status error_wrap(struct error *error, enum status status, const char *format, ...)
{
    struct error cause = *error;
    va_list arguments;
    va_start(arguments, format);
    format_message(error, format, arguments);
    va_end(arguments);
    add_cause(error, cause.text);
    return status;
}

enum status error_system(struct error *error, int code, const char *format, ...)
{
    char meaning[128];
    va_list arguments;
    va_start(arguments, format);
    format_message(error, format, arguments);
    va_end(arguments);
    add_cause(error, strerror_r(code, meaning, sizeof meaning));
    return code == ENOSPC || code == EDQUOT || code == EFBIG ? STATUS_NO_SPACE : STATUS_IO;
}
